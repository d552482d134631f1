"""The agents, their instruction sets and their caches. Attributes are numbered as in AMD's headers."""

import functools
import os
import platform
from dataclasses import dataclass, field

from wavetank import isa
from wavetank.chips import Chip
from wavetank.chips.residency import MAX_GROUP_SIZE
from wavetank.frontends.hsa import aql, timestamps
from wavetank.frontends.hsa.calls import images, system
from wavetank.frontends.hsa.process import U32, Process, call, flags, text, u16, u32, u64
from wavetank.frontends.hsa.topology import HOST, Agent
from wavetank.frontends.transport.wire import require
from wavetank.runtime import properties
from wavetank.semantics.scalar.hardware_registers import REAL_TIME_KHZ
from wavetank.support.errors import ChipError
from wavetank.system.loader import MAX_SCRATCH_BYTES

_PREFIX = "amdgcn-amd-amdhsa--"
_MAX_GRID = 2**32 - 1
_NEAREST = 2  # Of the rounding modes.
_FULL_PROFILE = 1
_IS_APU = 1  # Its place among the flags of memory.
_MEMORY_AVAILABLE, _HDP_FLUSH, _CLOCK_COUNTERS = 0xA015, 0xA00E, 0xA118
_CACHES, _WAVEFRONTS = 0xCA_0000, 0xFA_0000  # The bases of handles.


@dataclass
class Settings:
    """What the program has set, and can ask for again."""

    process: Process
    coherency: dict[Agent, int] = field(default_factory=dict)
    isas: dict[str, int] = field(default_factory=dict)  # Handles by name.
    flush_registers: int = 0


def isa_handle(process: Process, name: str = "") -> int:
    """By default, of the chip's own."""
    isas = process.part(Settings).isas
    name = name or _PREFIX + properties.of(process.chip)["gcnArchName"].decode()
    if name not in isas:
        isas[name] = process.keep(name)
    return isas[name]


def _cache_sizes(chip: Chip) -> list[int]:
    return [
        size
        for size in (
            (chip.l0_kib or chip.l1_kib) << 10,
            chip.l2_kib << 10,
            int(chip.infinity_cache_mib * 2**20),
        )
        if size
    ]


def _common(agent: Agent) -> dict[int, bytes]:
    return {
        3: u32(1),  # The large machine model.
        5: u32(_NEAREST),
        15: u32(0),  # Queues take several producers.
        16: u32(agent.node),
        17: u32(agent.is_gpu),
        21: u16(1),  # The major and the minor version.
        22: u16(1),
        23: u32(1 << _NEAREST),
        24: flags(agent.is_gpu),  # Fast halves.
        0xA004: u32(agent.node),
        0xA113: u64(HOST.handle),  # The nearest CPU.
        **dict.fromkeys((0xA114, 0xA115), bytes(8)),  # It is no APU, and has no extensions of AQL.
        # The PCI id, the domain, the revision, the family, firmware versions, xGMI engines and the IOMMU.
        **dict.fromkeys((0xA000, 0xA00F, 0xA012, 0xA107, 0xA108, 0xA109, 0xA10B, 0xA110), u32(0)),
    }


@functools.cache
def _of_host() -> dict[int, bytes]:
    name = text(f"{platform.machine()} host")
    unused = (2, 6, 8, 10, 11, 12, 13, 14, 0xA003, *range(0xA005, 0xA009), *range(0xA00A, 0xA00E), 0xA014)
    return (
        _common(HOST)
        | images.attributes(None)
        | {
            **dict.fromkeys((*unused, 0xA10A, 0xA111, 0xA112), u32(0)),
            0: name,
            1: text("CPU"),
            4: u32(_FULL_PROFILE),
            7: u16(0, 0, 0),
            9: u32(0, 0, 0),
            18: u32(0, 0, 0, 0),
            19: u64(0),
            20: system.extensions([]),
            0xA001: u32(64),
            0xA002: u32(os.cpu_count() or 1),
            0xA009: name,
            0xA010: flags(False),
            0xA011: text("CPU-XX"),
            0xA013: flags(True),
        }
    )


@functools.cache
def _of_gpu(chip: Chip, agent: Agent, number: int) -> dict[int, bytes]:
    hip = properties.of(chip)
    return (
        _common(agent)
        | images.attributes(chip)
        | {
            0: text(chip.target),
            1: text("AMD"),
            2: u32(1),  # It dispatches kernels.
            4: u32(0),  # The base profile.
            6: u32(chip.default_wave),
            7: u16(*[MAX_GROUP_SIZE] * 3),
            8: u32(MAX_GROUP_SIZE),
            9: u32(*hip["maxGridSize"]),
            10: u32(_MAX_GRID),
            11: u32(32),  # Fine-grained barriers: the least that HSA allows.
            12: u32(aql.MAX_QUEUES),
            13: u32(aql.MIN_PACKETS),
            14: u32(aql.MAX_PACKETS),
            18: u32(*[*_cache_sizes(chip), 0, 0, 0][:4]),
            20: system.extensions(system.GPU_EXTENSIONS),
            0xA001: u32(chip.l2_line),
            **dict.fromkeys((0xA002, 0xA014), u32(chip.cus)),
            0xA003: u32(round(chip.clock_mhz)),
            0xA005: u32(0),  # A debugger's watch points.
            0xA006: u32(properties.pci_bus(number) << 8),
            0xA007: u32(chip.dram_bus_bits),
            0xA008: u32(hip["memoryClockRate"] // 1000),
            0xA009: text(hip["name"].decode(errors="ignore")),
            0xA00A: u32(chip.simds_per_cu * chip.wave_slots),
            0xA00B: u32(chip.simds_per_cu),
            0xA00C: u32(chip.shader_engines),
            0xA00D: u32(chip.arrays_per_engine),
            0xA010: flags(hip["cooperativeLaunch"]),
            0xA011: text(f"GPU-{properties.uuid(chip, number)}"),
            0xA013: flags(False),  # The host has no direct way to its memory.
            0xA016: u64(REAL_TIME_KHZ * 1000),
            0xA10A: u32(chip.copy_engines),
            0xA111: u32(chip.dies),
            0xA112: u32(number + 1),
            0xA114: u64(chip.integrated << _IS_APU),
            **dict.fromkeys((0xA116, 0xA117), u64(MAX_SCRATCH_BYTES * MAX_GROUP_SIZE)),
        }
    )


def _clock_counters(process: Process) -> bytes:
    """The GPU's, the CPU's and the system's, at one moment, and the last one's rate."""
    now = process.time
    return u64(now * REAL_TIME_KHZ // 10**6, now, now, timestamps.FREQUENCY)


@call("hsa_iterate_agents")
def iterate_agents(process: Process, page: int, first: int) -> None:
    process.give_page(page, first, (agent.handle for agent in process.topology.agents))


@call("hsa_agent_get_info")
def get_info(process: Process, handle: int, attribute: U32, out: int) -> None:
    agent = process.topology.agent(handle)
    if not agent.is_gpu:
        process.answer(out, attribute, _of_host())
        return
    number, settings = agent.gpu, process.part(Settings)
    if attribute == _HDP_FLUSH and not settings.flush_registers:
        settings.flush_registers = process.arena.address + process.arena.take(1) + 8
    changing = {
        19: u64(isa_handle(process)),
        _HDP_FLUSH: u64(settings.flush_registers, settings.flush_registers + 4),  # There is nothing to flush.
        _MEMORY_AVAILABLE: u64(process.available(number)),
        _CLOCK_COUNTERS: _clock_counters(process),
    }
    process.answer(out, attribute, _of_gpu(process.chip, agent, number) | changing)


@call("hsa_agent_get_exception_policies")
def exception_policies(process: Process, handle: int, profile: U32, out: int) -> None:
    process.topology.agent(handle)
    require(profile <= _FULL_PROFILE)
    process.client.write(out, u16(0))


@call("hsa_amd_coherency_set_type")
def set_coherency(process: Process, handle: int, kind: U32) -> None:
    """It is for the shared memory of old APUs, and changes nothing on a card."""
    require(kind <= 1)
    process.part(Settings).coherency[process.topology.gpu(handle)] = kind


@call("hsa_amd_coherency_get_type")
def get_coherency(process: Process, handle: int, out: int) -> None:
    process.client.give_int(out, process.part(Settings).coherency.get(process.topology.gpu(handle), 0))


@call("hsa_agent_iterate_caches")
def iterate_caches(process: Process, page: int, first: int, handle: int) -> None:
    levels = len(_cache_sizes(process.chip)) if process.topology.agent(handle).is_gpu else 0
    process.give_page(page, first, range(_CACHES, _CACHES + levels))


@call("hsa_cache_get_info")
def cache_info(process: Process, handle: int, attribute: U32, out: int) -> None:
    sizes, index = _cache_sizes(process.chip), handle - _CACHES
    require(0 <= index < len(sizes), "INVALID_CACHE")
    name = f"{process.chip.target} L{index + 1}"
    process.answer(
        out, attribute, {0: u32(len(name)), 1: text(name), 2: bytes([index + 1]), 3: u32(sizes[index])}
    )


@call("hsa_agent_iterate_isas")
def iterate_isas(process: Process, page: int, first: int, handle: int) -> None:
    process.give_page(page, first, [isa_handle(process)] if process.topology.agent(handle).is_gpu else [])


def _target(process: Process, handle: int) -> isa.Target:
    return isa.target(process.find(handle, str, "INVALID_ISA").removeprefix(_PREFIX).partition(":")[0])


@call("hsa_isa_from_name")
def isa_from_name(process: Process, address: int, out: int) -> None:
    name = process.client.string(address).decode(errors="replace")
    require(name.startswith(_PREFIX), "INVALID_ISA_NAME")
    try:
        _target(process, handle := isa_handle(process, name))
    except ChipError:
        require(False, "INVALID_ISA_NAME")
    process.client.give_word(out, handle)


@call("hsa_isa_get_info_alt")
def isa_info(process: Process, handle: int, attribute: U32, out: int) -> None:
    name, chip = process.find(handle, str, "INVALID_ISA"), process.chip
    known = {
        0: u32(len(name) + 1),
        1: name.encode() + b"\0",
        2: u32(1),  # One calling convention, with these waves.
        3: u32(chip.default_wave),
        4: u32(chip.simds_per_cu * chip.wave_slots),
        5: flags(False, True),  # The machine models, the profiles and the rounding modes.
        6: flags(True, False),
        **dict.fromkeys((7, 8), flags(False, False, True)),
        9: flags(True),
        12: u16(*[MAX_GROUP_SIZE] * 3),
        13: u32(MAX_GROUP_SIZE),
        14: u32(*properties.of(chip)["maxGridSize"]),
        16: u64(_MAX_GRID),
        17: u32(32),
    }
    process.answer(out, attribute, known)


@call("hsa_isa_get_info")
def isa_info_by_index(process: Process, handle: int, attribute: U32, index: U32, out: int) -> None:
    require(not index, "INVALID_INDEX")
    isa_info(process, handle, attribute, out)


@call("hsa_isa_compatible")
def isa_compatible(process: Process, code: int, agent: int, out: int) -> None:
    process.client.write(out, flags(isa.runs_on(_target(process, code), _target(process, agent))))


@call("hsa_isa_iterate_wavefronts")
def iterate_wavefronts(process: Process, page: int, first: int, handle: int) -> None:
    _target(process, handle)
    process.give_page(page, first, [_WAVEFRONTS])


@call("hsa_wavefront_get_info")
def wavefront_info(process: Process, handle: int, attribute: U32, out: int) -> None:
    require(handle == _WAVEFRONTS, "INVALID_WAVEFRONT")
    process.answer(out, attribute, {0: u32(process.chip.default_wave)})
