"""The headers of GCC's C++ library, for code that must fit other libraries on a machine with no g++."""

from wavetank.support.errors import CompileError
from wavetank.toolchain import device_libraries, host, paths

# What it compiles runs with the libstdc++ of GCC 12 and later, and mostly with earlier ones.
_PACKAGE = device_libraries.Package(
    "libstdcxx-devel_linux-64-12.4.0-h1762d19_102.conda",
    "5e86d884d6877ce428d90a484cdc66d5968bf81dc189393239c43fe9b831da7d",
    "vector",
    ("lib/gcc/*/*/include/c++",),
    "noarch",
)


def flags() -> list[str]:
    """For the bundled compiler. The first call downloads them."""
    try:
        folder = device_libraries.unpacked(_PACKAGE)
    except device_libraries.Unavailable as cause:
        raise CompileError(f"there is no g++ to give the headers of its C++ library, and {cause}") from None
    own = [folder, *folder.glob("x86_64-*"), folder / "backward", paths.HEADERS / "gnu"]
    return [*(word for each in own for word in ("-idirafter", str(each))), *host.bundled().flags(cxx=False)]
