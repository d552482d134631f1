"""AMD's device libraries, which hold OpenCL's built-ins and most of the maths: finding or fetching them."""

import os
from pathlib import Path
from typing import NamedTuple

from wavetank.support import cache_folder, cached_folders, progress
from wavetank.support.errors import CompileError


class Package(NamedTuple):
    """A conda-forge package. We use only its bitcode and headers, so one build serves every platform."""

    file: str
    sha256: str
    landmark: str  # a file that we need from it
    folders: tuple[str, ...]  # where that lies: first in the package, then in other installs
    platform: str = "linux-64"


BITCODE = Package(
    "rocm-device-libs-6.4.3-hc43e286_0.conda",
    "40ffc06c3bd954d703d98287ef7c9d412684b5cbf6466d012accbed6d9cff1af",
    "ocml.bc",
    ("lib/amdgcn/bitcode", "amdgcn/bitcode", "bitcode", "", "lib/llvm/lib/clang/*/lib/amdgcn/bitcode"),
)
OPENCL_HEADERS = Package(
    "clang-22-22.1.6-default_h99862b1_1.conda",
    "c0a92dc4a8b0502ae3526e8912ab69df3eb42a5baae3f5860f85490fb62e8e7c",
    "opencl-c-base.h",
    ("lib/clang/*/include", "lib/llvm/lib/clang/*/include", "include", ""),
)
DOWNLOAD_SECONDS = 60
SECTION = "device-libs"

_DEFAULT_ROCM = "/opt/rocm"


class Libraries(NamedTuple):
    bitcode: Path
    headers: Path | None  # only for OpenCL
    unpinned_files: frozenset[str]  # The bitcode of an install, which may change.


class Unavailable(Exception):
    """Its text ends a sentence about a package's files."""


def find(reason: str, opencl: bool) -> Libraries:
    """`reason` says why they are needed, for the error."""
    try:
        bitcode, pinned = _locate(BITCODE)
        unpinned = frozenset(() if pinned else map(str, bitcode.glob("*.bc")))
        return Libraries(bitcode, _locate(OPENCL_HEADERS)[0] if opencl else None, unpinned)
    except Unavailable as cause:
        raise CompileError(
            f"{reason}, which needs AMD's device libraries, and {cause}.\n"
            "Run once with a network, or set WAVETANK_DEVICE_LIBS to a ROCm install, or to a folder that "
            f"holds these two files from conda-forge's linux-64:\n  {BITCODE.file}\n  {OPENCL_HEADERS.file}"
        ) from None


def first_function(symbols: list[str]) -> str | None:
    """The first of these that the libraries would define."""
    return next((name for name in symbols if name.startswith(("__ocml_", "__ockl_"))), None)


def are_at_hand() -> bool:
    """Whether the bitcode can be had with no download."""
    unpacked = cache_folder.directory() / SECTION / BITCODE.file.removesuffix(".conda")
    return any(_search(root, BITCODE) for root in (unpacked, *_installs()))


def installed() -> list[Path | None]:
    """Where installs have them now. What was compiled before one appeared must be compiled again."""
    return [_search(root, package) for root in _installs() for package in (BITCODE, OPENCL_HEADERS)]


def _installs() -> list[Path]:
    named = (os.environ.get("WAVETANK_DEVICE_LIBS"), os.environ.get("ROCM_PATH") or _DEFAULT_ROCM)
    return [root for name in named if name and (root := Path(name).expanduser()).is_dir()]


def _locate(package: Package) -> tuple[Path, bool]:
    """The folder with a package's files, and whether it is the pinned version."""
    archive = None
    if chosen := os.environ.get("WAVETANK_DEVICE_LIBS"):
        root = Path(chosen).expanduser().absolute()
        if found := _search(root, package):
            return found, False
        if (root / package.file).is_file():
            archive = root / package.file
        elif package == BITCODE:
            raise Unavailable(f"WAVETANK_DEVICE_LIBS names {chosen}, which has no {package.landmark}")
    if not archive and (found := _search(Path(os.environ.get("ROCM_PATH") or _DEFAULT_ROCM), package)):
        return found, False
    return unpacked(package, archive), True


def unpacked(package: Package, archive: Path | None = None) -> Path:
    """The folder with its landmark, in the cache. Without an `archive`, it is downloaded once."""
    landmark = f"{package.folders[0]}/{package.landmark}"
    root = cached_folders.kept(
        SECTION,
        package.file.removesuffix(".conda"),
        landmark,
        lambda folder: _unpack(package, archive, folder),
    )
    return next(root.glob(landmark)).parent


def _search(root: Path, package: Package) -> Path | None:
    for folder in package.folders:
        if found := sorted(root.glob(os.path.join(folder, package.landmark))):
            return found[-1].parent.absolute()
    return None


def _unpack(package: Package, archive: Path | None, folder: Path) -> None:
    import hashlib

    from rattler.package_streaming import extract

    data = archive.read_bytes() if archive else _download(package)
    if hashlib.sha256(data).hexdigest() != package.sha256:
        raise Unavailable(f"{archive or f'the downloaded {package.file}'} has the wrong SHA-256")
    checked = folder / package.file
    checked.write_bytes(data)
    extract(checked, folder)
    checked.unlink()


def _download(package: Package) -> bytes:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    from rattler import Channel, Client
    from rattler.package_streaming import download_bytes

    async def fetch() -> bytes:
        url = f"{Channel('conda-forge').base_url}{package.platform}/{package.file}"
        return await asyncio.wait_for(download_bytes(Client(), url), DOWNLOAD_SECONDS)

    # A notebook's thread already runs an event loop, so ours gets a thread of its own.
    pool = ThreadPoolExecutor(1)
    try:
        with progress.task(f"Fetching {package.file}"):
            return pool.submit(lambda: asyncio.run(fetch())).result()
    except Exception as error:  # rattler's errors share no base class.
        cause = str(error).partition("\n")[0] or f"no answer in {DOWNLOAD_SECONDS} s"
        raise Unavailable(f"they could not be downloaded ({cause})") from None
    finally:
        pool.shutdown(wait=False)
