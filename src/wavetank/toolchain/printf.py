"""The one function behind device printf, so that printf and assert need no device library.

The compiler calls __printf_alloc(bytes) for room in the printf buffer, whose address is a hidden argument.
The buffer starts with two 32-bit words, the bytes used and the bytes available, and the records follow.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from wavetank.support import cache
from wavetank.toolchain import includes
from wavetank.toolchain.commands import DEVICE
from wavetank.toolchain.inputs import toolchain_key
from wavetank.toolchain.source import Source
from wavetank.toolchain.tools import Workspace

FUNCTION = "__printf_alloc"

_READS_RESULT = re.compile(rb"(?:[=(,+]|\breturn\s)\s*(?:std)?(?:::)?printf\s*\(")

_IR = """
target triple = "amdgcn-amd-amdhsa"

define weak hidden ptr addrspace(1) @__printf_alloc(i32 %bytes) alwaysinline nounwind {{
entry:
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %slot = getelementptr i8, ptr addrspace(4) %hidden, i64 {offset}
  %buffer = load ptr addrspace(1), ptr addrspace(4) %slot
  %limit = getelementptr i8, ptr addrspace(1) %buffer, i64 4
  %size = load i32, ptr addrspace(1) %limit
  %first = load atomic i32, ptr addrspace(1) %buffer syncscope("agent") monotonic, align 4
  br label %check
check:
  %used = phi i32 [ %first, %entry ], [ %seen, %claim ]
  %end = add i32 %used, %bytes
  %total = add i32 %end, 8
  %fits = icmp ule i32 %total, %size
  br i1 %fits, label %claim, label %full
claim:
  %result = cmpxchg ptr addrspace(1) %buffer, i32 %used, i32 %end syncscope("agent") monotonic monotonic
  %seen = extractvalue {{ i32, i1 }} %result, 0
  %won = extractvalue {{ i32, i1 }} %result, 1
  br i1 %won, label %granted, label %check
granted:
  %start = add i32 %used, 8
  %record = getelementptr i8, ptr addrspace(1) %buffer, i32 %start
  ret ptr addrspace(1) %record
full:
  ret ptr addrspace(1) null
}}
"""


def kind_flag(source: Source, included: Mapping[str, bytes | None]) -> str:
    """Only through hostcalls, as from AMD's hipcc, does printf return its count of bytes, and not 0."""
    return f"-mprintf-kind={'hostcall' if includes.mention(_READS_RESULT, source, included) else 'buffered'}"


def bitcode(new_workspace: Workspace, version: int) -> str:
    """The path of the function's bitcode, for a code object version."""
    text = _IR.format(offset=24 if version < 5 else 72)
    key = cache.key(text, toolchain_key())
    if (data := cache.read("support", key)) is not None:
        return new_workspace.write("printf.bc", data)
    output = str(new_workspace.folder / "printf.bc")
    source = new_workspace.write("printf.ll", text.encode())
    new_workspace.run(
        "clang",
        [DEVICE, "-nogpulib", "-c", "-emit-llvm", "-Xclang", "-disable-llvm-passes", source, "-o", output],
    )
    cache.write("support", key, Path(output).read_bytes())
    return output
