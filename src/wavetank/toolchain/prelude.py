"""What the compiler reads before a HIP source: our headers, in the form that the source expects."""

import re
from collections.abc import Mapping

from wavetank.toolchain import includes
from wavetank.toolchain.options import Options
from wavetank.toolchain.source import Source

_ROCWMMA = re.compile(rb'#[ \t]*include[ \t]*[<"]rocwmma/')
_HIP_HEADER = re.compile(rb'#[ \t]*include[ \t]*[<"]hip/')
_THRUST = re.compile(rb'#[ \t]*include[ \t]*[<"](?:thrust|hipcub|rocprim)/')  # They would take nvcc's paths.
_HELPER_MATH = re.compile(rb"\bhelper_math\.h")  # Without __CUDACC__, it defines a min that we have.
_CUDA_NAME = re.compile(
    rb"\bcuda(?:Malloc|Memcpy|Error|Success|Stream|Event|Device|Get[A-Z]|Texture|Surface)"
)
# AMD's headers include <complex>, and so the streams and strings. That doubles the time to read ours.
_LIBRARY_USE = re.compile(
    rb"std::(?:complex|\w*stream|\w*string|\w+_error|sto[a-z]+|endl|ios)|namespace std\b"
)


def text(options: Options, source: Source, included: Mapping[str, bytes | None]) -> str:
    """`included` has the user's files. Their macros, such as N or T, are hidden from our headers."""
    if "-nogpuinc" in options.flags:
        return "#include <wavetank/libcxx_config.h>\n"
    flagged = re.findall(r"(?:^|\0)-D\0?(\w+)", "\0".join(options.flags))
    names = [*(name.partition("(")[0] for name, _ in options.defines), *flagged]
    hidden = [name for name in dict.fromkeys(names) if name != "NDEBUG" and not name.startswith("_")]

    def has(pattern: re.Pattern[bytes]) -> bool:
        return includes.mention(pattern, source, included)

    # nvcc defines __CUDACC__, and includes its runtime's header in every .cu file.
    is_cuda = source.path.lower().endswith(".cu") and has(_CUDA_NAME) and not has(_HIP_HEADER)
    lines = [
        *(f'#pragma push_macro("{name}")\n#undef {name}' for name in hidden),
        *(["#define __WAVETANK_HIP6_VECTORS__"] if has(_ROCWMMA) else []),
        *(["#define __WAVETANK_WITH_COMPLEX__"] if has(_LIBRARY_USE) else []),
        "#include <wavetank/prelude.h>",
        *(["#define __CUDACC__ 1"] if (is_cuda or has(_HELPER_MATH)) and not has(_THRUST) else []),
        *(["#include <cuda_runtime.h>"] if is_cuda else []),
        *(f'#pragma pop_macro("{name}")' for name in hidden),
    ]
    return "\n".join(lines) + "\n"
