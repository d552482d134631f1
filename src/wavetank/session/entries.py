"""The entries that a program's launches get in its record."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from wavetank.record import schema
from wavetank.session.tally import outline

if TYPE_CHECKING:
    from wavetank.runtime import Launch, Profile

ADVISED_KERNELS = 3
_KEPT_PROFILES = 8  # Each holds a copy of its inputs.
_ADVISED_SHARE = 0.05
_KNOWN_SHAPES = 1000
_LONGER = 1.25
_COPIED_REPEATS = 16
_CHEAP_BYTES = 8 << 20


class Entries:
    """A full entry takes longer to draw up than a small launch takes to time, so repeats get an outline."""

    def __init__(self, keeps_profiles: bool) -> None:
        self._keeps_profiles = keeps_profiles
        self._outlines: dict[object, schema.Launch] = {}  # By kernel and shape.
        self._repeats: Counter[object] = Counter()
        self._longest: dict[object, int] = {}  # Of a kernel's full entries.
        self._seconds: dict[object, float] = defaultdict(float)
        self._profiles: dict[object, Profile] = {}

    def wants_inputs(self, launch: "Launch") -> bool:
        """Advice needs a copy of them. One for each repeat of a small launch would take most of the time."""
        if not self._keeps_profiles:
            return False
        if self._repeats[_shape(launch)] < _COPIED_REPEATS:
            return True
        return sum(each.size for each in launch.device.memory.allocations) <= _CHEAP_BYTES

    def record(self, launch: "Launch", profile: "Profile") -> schema.Record:
        kernel, shape = (launch.kernel.info.name, launch.device.name), (_shape(launch), profile.sampled)
        can_lead = not self._keeps_profiles or self.wants_inputs(launch)
        self._repeats[shape[0]] += 1
        self._seconds[kernel] += profile.seconds
        like, longest = self._outlines.get(shape), self._longest.get(kernel, 0)
        if like is not None and not (can_lead and profile.cycles > longest * _LONGER):
            entry = replace(like, cycles=profile.cycles, instructions=profile.instructions)
            return schema.Record(launches=[replace(entry, counters=dict(profile.counters))])
        entry = replace(profile.record.launches[0])
        if len(self._outlines) == _KNOWN_SHAPES:
            self._outlines.clear()
            self._repeats.clear()
        self._outlines[shape] = replace(outline(entry), units=entry.units)  # Streams overlap by its units.
        if profile.cycles > longest:
            self._longest[kernel] = profile.cycles
            self._keep(kernel, profile)
        return replace(profile.record, launches=[entry])

    def advised(self, what_ifs: bool) -> Iterator[schema.Launch]:
        """The longest launch of each of the main kernels, with its advice."""
        least = _ADVISED_SHARE * sum(self._seconds.values())
        profiles, self._profiles = self._profiles, {}
        for kernel in sorted(profiles, key=self._seconds.__getitem__, reverse=True)[:ADVISED_KERNELS]:
            if self._seconds[kernel] >= least:
                profiles[kernel].advise(what_ifs)
                yield profiles[kernel].record.launches[0]

    def _keep(self, kernel: object, profile: "Profile") -> None:
        if self._keeps_profiles:
            self._profiles[kernel] = profile
            if len(self._profiles) > _KEPT_PROFILES:
                del self._profiles[min(self._profiles, key=self._seconds.__getitem__)]


def _shape(launch: "Launch") -> object:
    """Kernels of one name may differ in their code, as Triton's configurations do, and so may chips."""
    info = launch.kernel.info
    return info.name, info.descriptor, launch.device.chip, launch.geometry, launch.lds_bytes


def guess(launch: "Launch", instructions: int) -> schema.Launch:
    """For timers under `check`: each SIMD that has a wave issues an instruction a cycle."""
    chip, geometry, wave = launch.device.chip, launch.geometry, launch.kernel.info.descriptor.wave
    simds = min(chip.cus * chip.simds_per_cu, geometry.group_count * -(-geometry.group_size // wave))
    return schema.Launch(
        kernel=launch.kernel.name,
        chip=schema.Chip(name=chip.name, clock_mhz=chip.clock_mhz),
        grid=geometry.grid,
        block=geometry.block,
        wave_size=wave,
        resources=schema.Resources(),
        occupancy=schema.Occupancy(waves_per_simd=0, max_waves_per_simd=0, threads_per_lane=0, limiter=""),
        cycles=chip.launch_cycles + instructions // max(simds, 1) + 1,
        instructions=instructions,
    )
