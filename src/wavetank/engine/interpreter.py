"""The interpreter, and the order in which waves run when there is no timing.

One workgroup runs at a time, for the sake of the host's caches. One that takes long, or sleeps, makes way
for the others that the chip would hold, so spin-waits between resident groups finish. The order depends only
on instruction counts, so even a kernel with races gives the same result on every run.
"""

from wavetank.engine.dispatch import barrier
from wavetank.engine.dispatch.execution import Execution
from wavetank.engine.dispatch.resumable import Resumable
from wavetank.engine.dispatch.waves import Plan, start_group
from wavetank.engine.jit.tier import Tier
from wavetank.native import Array, Struct, compiled
from wavetank.native.primitives import call_address
from wavetank.semantics.state import Group, Op, Status, Wave

# In instructions.
_WAVE_TURN = 4096
# A load to LDS lands here at once, and on a card hundreds of cycles later. Tuned kernels count on that,
# and start one while other waves have yet to read what it replaces. `check` reports that race, but
# with their waves in step they give a card's results.
_IN_STEP = 4
_GROUP_TURN = 32_768
LONG_TURN = 1 << 24  # For groups that seem not to wait for each other, until one of them uses it up.


@compiled
def run_wave(wave: Wave, limit: int) -> int:
    """Execute until the wave's status changes, or for `limit` instructions. Returns how many it did."""
    op, count = wave.op, 0
    while count < limit:
        if not op.handler:
            wave.status = Status.UNTRANSLATED
            break
        following = call_address(op.handler, wave.address, op.address)
        if not following:
            return count + (wave.status < Status.UNTRANSLATED)
        op = Op.at(following)
        count += 1
    wave.op = op
    return count


@compiled
def step(wave: Wave) -> bool:
    """Execute the next instruction of a READY wave. False if the host must serve the wave first."""
    return run_wave(wave, 1) == 1


class Scheduler(Struct):
    """Whose turn it is. A driver with its own inner loop calls `next_wave` and `charge`."""

    plan: Plan
    resident: Array[Group | None]
    slot_count: int
    slot: int
    wave: int
    wave_left: int
    group_left: int
    started: int
    finished: int
    executed: int
    stop: int  # It runs the groups before this one.
    turn: int  # Of a group.
    wave_turn: int
    tier: Tier | None

    @compiled
    def restart(self, until: int) -> Wave | None:
        """After all groups have ended, `advance` from the first again."""
        self.slot = self.wave = self.started = self.finished = self.executed = 0
        return self.advance(until)

    @compiled
    def advance(self, until: int) -> Wave | None:
        """Run until that many instructions are done or a wave needs the host. Returns the current wave."""
        while True:
            wave = self.next_wave()
            if wave is None:
                return None
            limit, tier = min(self.wave_left, until - self.executed), self.tier
            self.charge(wave, run_wave(wave, limit) if tier is None else tier.run_wave(wave, limit))
            if wave.status >= Status.UNTRANSLATED or self.executed >= until:
                return wave

    @compiled
    def next_wave(self) -> Wave | None:
        """The READY wave whose turn it is, for `wave_left` instructions. None once all have ended."""
        while self.finished < self.stop:
            group = self.resident[self.slot]
            if group is None:
                self._fill_slot()
                continue
            wave = group.waves[self.wave]
            assert wave is not None
            if wave.status == Status.READY and self.wave_left > 0:
                return wave
            self.wave, self.wave_left = self.wave + 1, self.wave_turn
            if self.wave == group.wave_count:
                self._end_round(group)
        return None

    @compiled
    def charge(self, wave: Wave, count: int) -> None:
        self.executed += count
        self.wave_left -= count
        self.group_left -= count
        wave.clock += count

    @compiled
    def _fill_slot(self) -> None:
        if self.started == self.stop:
            self._next_slot()
            return
        self.resident[self.slot] = start_group(self.plan, self.slot, self.started)
        self.started += 1
        self.wave_left, self.group_left = self.wave_turn, self.turn

    @compiled
    def _next_slot(self) -> None:
        self.slot, self.group_left = (self.slot + 1) % self.slot_count, _GROUP_TURN

    @compiled
    def _end_round(self, group: Group) -> None:
        """Each wave has had a turn."""
        self.wave, seen = 0, 0
        for index in range(group.wave_count):
            wave = group.waves[index]
            assert wave is not None
            seen |= 1 << wave.status
        if seen == 1 << Status.ENDED:
            self.resident[self.slot] = None
            self.finished += 1
            return
        running = seen & (1 << Status.READY | 1 << Status.YIELDED)
        barrier.release(group)
        for index in range(group.wave_count if seen & 1 << Status.YIELDED else 0):
            wave = group.waves[index]
            assert wave is not None
            if wave.status == Status.YIELDED:
                wave.status = Status.READY
        if self.group_left <= 0 or running == 1 << Status.YIELDED:
            self.turn, self.stop = _GROUP_TURN, self.plan.group_count
            self._next_slot()


def wave_turn(execution: Execution) -> int:
    return _IN_STEP if execution.program.loads_to_lds else _WAVE_TURN


def new_scheduler(execution: Execution) -> Scheduler:
    plan, resident = execution.plan, Array.zeros(Group | None, execution.slots)
    turn = LONG_TURN if plan.group_count > 1 and execution.program.is_independent else _GROUP_TURN
    return Scheduler(
        plan=plan,
        resident=resident,
        slot_count=execution.slots,
        stop=plan.group_count,
        turn=turn,
        wave_turn=wave_turn(execution),
    )


class Interpretation(Resumable):
    """A launch on this thread alone."""

    _plan: Plan | None = None

    @property
    def executed(self) -> int:
        return self._executed

    @property
    def finished_groups(self) -> int:
        return self.scheduler.finished

    def _set_up(self) -> None:
        self._executed = 0  # The scheduler's, which is slow to read.
        self._is_spent = self._plan is self.execution.plan
        if not self._is_spent:
            self.scheduler: Scheduler = new_scheduler(self.execution)
            self._plan = self.execution.plan

    def _run(self, until: int) -> Wave | None:
        wave = self.scheduler.restart(until) if self._is_spent else self.scheduler.advance(until)
        self._executed, self._is_spent = self.scheduler.executed, False
        return wave
