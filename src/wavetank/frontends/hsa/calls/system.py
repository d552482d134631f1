"""Starting and ending, the system's attributes, and extensions."""

from functools import partial

from wavetank.frontends.hsa import layouts, timestamps
from wavetank.frontends.hsa.process import U8, U16, U32, Process, call, flags, u16, u32, u64
from wavetank.frontends.hsa.topology import Topology
from wavetank.frontends.transport import visibility
from wavetank.frontends.transport.wire import require
from wavetank.runtime import properties

GPU_EXTENSIONS = [layouts.IMAGES, layouts.AMD_LOADER]  # As in AMD's runtime, also where no image can exist.

_KNOWN_EXTENSIONS = (*range(4), *range(0x200, 0x204))
_MINOR_VERSIONS = {layouts.IMAGES: 0, layouts.AMD_LOADER: 3}
_TABLE_MEMBERS = {layouts.IMAGES: (10,), layouts.AMD_LOADER: (3, 5, 6, 7)}  # By minor version.
_AMD_INTERFACE = 1, 7  # That of ROCm 6.4.


@call("hsa_init")
def init(process: Process, arena: int, environ: int) -> None:
    process.client.give_word(arena, process.arena.address)
    if process.session.settings.runtime is None:
        process.session.notice("using AMD's runtime, on wavetank's HSA library")
    process.require_known_chip()
    given, uuid = visibility.variables(process.client, environ), partial(properties.uuid, process.chip)
    process.topology = Topology(visibility.through_hsa(given, len(process.devices), uuid))
    process.agents.prepare_functions()
    process.is_started = True


@call("hsa_shut_down")
def shut_down(process: Process) -> None:
    process.is_started = False


def extensions(wanted: list[int]) -> bytes:
    return sum(1 << number for number in wanted).to_bytes(128, "little")


@call("hsa_system_get_info")
def get_info(process: Process, attribute: U32, out: int) -> None:
    known = {
        0: u16(1),  # The major and the minor version.
        1: u16(1),
        2: u64(process.time),
        3: u64(timestamps.FREQUENCY),
        4: u64(2**64 - 1),  # The longest wait.
        5: u32(0),  # Little-endian.
        6: u32(1),  # The large machine model.
        7: extensions(list(layouts.TABLES)),
        # Shared virtual memory, that by default, MWAITX, DMA-BUF and XNACK.
        **dict.fromkeys((0x201, 0x202, 0x203, 0x204, 0x206), flags(False)),
        0x205: flags(True),  # Virtual memory.
        0x207: u16(_AMD_INTERFACE[0]),
        0x208: u16(_AMD_INTERFACE[1]),
    }
    process.answer(out, attribute, known)


def _supports(extension: int, major: int, minor: int = 0) -> bool:
    require(extension in _KNOWN_EXTENSIONS)
    return major == 1 and minor <= _MINOR_VERSIONS.get(extension, -1)


def has_extension(process: Process, extension: int, agent: int) -> bool:
    return process.topology.agent(agent).is_gpu and extension in GPU_EXTENSIONS


@call("hsa_system_extension_supported")
def extension_supported(process: Process, extension: U16, major: U16, minor: U16, out: int) -> None:
    process.client.write(out, flags(_supports(extension, major, minor)))


@call("hsa_system_major_extension_supported")
def major_extension_supported(process: Process, extension: U16, major: U16, minor: int, out: int) -> None:
    process.client.write(minor, u16(_MINOR_VERSIONS.get(extension, 0)))
    process.client.write(out, flags(_supports(extension, major)))


@call("hsa_agent_extension_supported")
def agent_supports(process: Process, extension: U16, agent: int, major: U16, minor: U16, out: int) -> None:
    process.client.write(
        out, flags(_supports(extension, major, minor) and has_extension(process, extension, agent))
    )


@call("hsa_agent_major_extension_supported")
def agent_supports_major(
    process: Process, extension: U16, agent: int, major: U16, minor: int, out: int
) -> None:
    process.client.write(minor, u16(_MINOR_VERSIONS.get(extension, 0)))
    agent_supports(process, extension, agent, major, 0, out)


@call("hsa_system_get_major_extension_table")
def major_table(process: Process, extension: U16, major: U16, size: int, table: int) -> None:
    """client.c fills it in."""
    require(size and table)
    require(_supports(extension, major), "ERROR")


@call("hsa_system_get_extension_table")
def table(process: Process, extension: U16, major: U16, minor: U16, table: int, size: int) -> None:
    require(table)
    require(_supports(extension, major, minor), "ERROR")
    process.client.give_word(size, 8 * _TABLE_MEMBERS[extension][minor])


@call("hsa_amd_enable_logging")
def enable_logging(process: Process, wanted: int) -> None:
    require(not any(process.client.read(wanted, 1)), "NotSupported", "the driver's log is not simulated")


@call("hsa_amd_profiling_async_copy_enable")
def profile_copies(process: Process, is_wanted: U8) -> None:
    """Every command has its timestamps. HIP asks for them whether or not the program does."""
    if is_wanted and process.queues.timestamps.follows_host:
        process.session.start_timing()
