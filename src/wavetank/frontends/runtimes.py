"""Which runtime a wrapped program gets: our HIP runtime, or AMD's own on our HSA library.

By default the HSA library is there too, for whatever brings AMD's code with it: OpenCL, OpenMP, `rocminfo`,
or a HIP runtime that an RPATH or another name puts ahead of ours.
"""

import functools
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from wavetank import chips
from wavetank.frontends.hip import calls as hip_calls
from wavetank.frontends.hip import hipcc
from wavetank.frontends.hip import library as hip_library
from wavetank.frontends.hsa import calls as hsa_calls
from wavetank.frontends.hsa import library as hsa_library
from wavetank.frontends.transport import server
from wavetank.frontends.transport.pacing import Cohort
from wavetank.session import dynamic_loader, elf_files
from wavetank.session.session import Session
from wavetank.support.errors import LaunchError
from wavetank.toolchain import host

if TYPE_CHECKING:
    from wavetank.frontends.transport.process import Process
    from wavetank.frontends.transport.wire import Client

AMDS_VARIABLE = "WAVETANK_AMD_HIP"  # For loader.c.

_HIP, _HSA, _OPENCL = "libamdhip64.so", "libhsa-runtime64.so", "libOpenCL.so"
_GET_HIP = "install ROCm, conda-forge's hip-runtime-amd or Debian's libamdhip64, on LD_LIBRARY_PATH"
_GET_OPENCL = (
    "install ROCm's OpenCL (Debian's rocm-opencl-icd), or name its libamdocl64.so in OCL_ICD_VENDORS"
)
_ALWAYS = {"HSA_NO_SCRATCH_RECLAIM": "1"}  # That is so here, and RCCL will not start on gfx942 otherwise.
# Streams that share a queue could not race, so under `check` each gets one of its own.
_FOR_CHECK = {"GPU_MAX_HW_QUEUES": "256", "DEBUG_HIP_DYNAMIC_QUEUES": "0"}


def _start(cohort: Cohort, session: Session, client: "Client") -> "Process":
    from wavetank.frontends.torch.server import calls as torch_calls
    from wavetank.frontends.transport.wire import Api

    torch_calls.load()
    is_hip = client.api == Api.HIP
    if is_hip and session.settings.runtime is None and client.caller < hip_library.OWN_CODE:
        session.notice("using wavetank's own HIP runtime; choose AMD's with --runtime rocm")
    process = hip_calls.start(session, client) if is_hip else hsa_calls.start(session, client)
    process.cohort = cohort
    return process


@contextmanager
def serving(session: Session, environment: Mapping[str, str], program: Path) -> Iterator[dict[str, str]]:
    """Serve the calls of every process that has these variables added to `environment`."""
    settings = session.settings
    if not host.is_supported():
        if settings.runtime == "rocm":
            raise LaunchError("AMD's runtime needs Linux on x86-64")
        yield {}
        return
    variables = _variables(session, environment, _chooses_amds(session, environment, program))
    if settings.device:  # So that `wavetank run --device D make test` builds for D.
        variables[hipcc.TARGET_VARIABLE] = chips.load(settings.device, **settings.overrides).target
    with server.listening(session, functools.partial(_start, Cohort())) as path:
        yield variables | {server.VARIABLE: path}


def _variables(session: Session, environment: Mapping[str, str], uses_amds: bool) -> dict[str, str]:
    variables, folders = {}, []
    if uses_amds:
        missing = f"--runtime rocm needs AMD's HIP runtime, 6 or later: {_GET_HIP}"
        variables[AMDS_VARIABLE] = _amds_hip(environment) or missing
        if (conda := environment.get("CONDA_PREFIX")) and variables[AMDS_VARIABLE].startswith(conda):
            folders.append(f"{conda}/lib")  # Its C++ library is newer than the system's.
    else:
        folders.append(variables.setdefault(hip_library.VARIABLE, str(hip_library.folder())))
    if session.settings.runtime != "builtin":
        folders.insert(0, str(hsa_library.folder()))
        # Only a preloaded library comes ahead of one that an RPATH finds, or that has another name.
        variables |= dynamic_loader.ahead(
            dynamic_loader.preloading(hsa_library.folder() / hsa_library.NAME), environment
        )
        defaults = _ALWAYS | (_FOR_CHECK if session.mode == "check" else {})
        variables |= {name: value for name, value in defaults.items() if name not in environment}
    return variables | dynamic_loader.ahead({"LD_LIBRARY_PATH": os.pathsep.join(folders)}, environment)


def _chooses_amds(session: Session, environment: Mapping[str, str], program: Path) -> bool:
    """Only an executable shows what it needs. It raises if that is AMD's and is missing."""
    asked = session.settings.runtime
    libraries = {} if asked == "builtin" else dynamic_loader.libraries(program, environment)
    if any(name.startswith(_OPENCL) for name in libraries) and not _has_amds_opencl(environment):
        if asked == "rocm":
            raise LaunchError(f"{program.name} uses OpenCL, and AMD's is not there: {_GET_OPENCL}")
        session.notice(
            f"{program.name} uses OpenCL, which reaches the simulator only through AMD's: {_GET_OPENCL}"
        )
    if not (needed := [name for name in libraries if name.startswith(_HIP)]):
        return asked == "rocm"
    is_there = all(libraries[name] and not elf_files.is_our_runtime(libraries[name]) for name in needed)
    if asked == "rocm" and not all(libraries[name] for name in needed):
        raise LaunchError(f"--runtime rocm needs AMD's {needed[0]} for {program.name}: {_GET_HIP}")
    users = [
        str(program),
        *(path for name, path in libraries.items() if path and not name.startswith((_HIP, _HSA))),
    ]
    if asked == "rocm" or not (reason := _beyond_ours(users)):
        return asked == "rocm"
    if not is_there:
        session.notice(f"{reason}; if that fails, {_GET_HIP}")
    return is_there


def _beyond_ours(paths: list[str]) -> str | None:
    """Why these files may not work with our HIP runtime."""
    for path in paths:
        names = elf_files.dynamic_names(path)
        if not any(name.startswith(_HIP) for name in names):
            continue
        if "hsa_amd_memory_pool_allocate" in names or "hsa_queue_create" in names:
            return f"{os.path.basename(path)} uses both HIP and HSA, as only AMD's runtime allows"
        if lacking := _lacking_calls(path, names):
            return f"{os.path.basename(path)} refers to {lacking[0]}, which only AMD's runtime has"
    return None


def _lacking_calls(path: str, names: set[str]) -> list[str]:
    """Those of a later HIP than we know, without which the program would not start."""
    from wavetank.frontends.hip import interface

    exported = {name for listed in interface.exports().values() for name in listed}
    unknown = {name for name in names - exported if re.match("hip[A-Z]", name)}
    return sorted(unknown & elf_files.imports(path)) if unknown else []


def _amds_hip(environment: Mapping[str, str]) -> str | None:
    """The library for programs that we have linked. Our headers have the types of HIP 6 and 7."""
    roots = (environment.get("ROCM_PATH"), environment.get("CONDA_PREFIX"), "/opt/rocm", "/usr/local", "/usr")
    folders = environment.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    folders += [f"{root}/{lib}" for root in roots if root for lib in ("lib", "lib64", "lib/x86_64-linux-gnu")]
    paths = (os.path.abspath(f"{folder}/{_HIP}.{major}") for folder in folders if folder for major in (7, 6))
    return next((path for path in paths if os.path.isfile(path) and not elf_files.is_our_runtime(path)), None)


def _has_amds_opencl(environment: Mapping[str, str]) -> bool:
    places = [
        environment.get(name, "") for name in ("OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH")
    ]
    folders = [
        *filter(None, places),
        "/etc/OpenCL/vendors",
        f"{environment.get('CONDA_PREFIX', '')}/etc/OpenCL/vendors",
    ]
    return any("amdocl" in place or any(Path(place).glob("*amdocl*.icd")) for place in folders)
