"""LLVM 22's disassembler and assembler, for many rows at once."""

import ctypes
import faulthandler
import os
import re
import subprocess
import tempfile

LIBRARY = "libLLVM-22.so"  # What llvm-mc-22 itself runs. Its C API says how long each instruction is.
ASSEMBLER = "llvm-mc-22"


def _disassemble_into(results, rows, target, wave):
    llvm = ctypes.CDLL(LIBRARY)
    for part in ("TargetInfo", "Target", "TargetMC", "Disassembler"):
        getattr(llvm, f"LLVMInitializeAMDGPU{part}")()
    create, read = llvm.LLVMCreateDisasmCPUFeatures, llvm.LLVMDisasmInstruction
    create.restype = ctypes.c_void_p
    read.argtypes = [
        ctypes.c_void_p,
        ctypes.c_char_p,
        *[ctypes.c_uint64] * 2,
        ctypes.c_char_p,
        ctypes.c_size_t,
    ]
    context = create(b"amdgcn", target.encode(), b"+wavefrontsize%d" % wave, None, 0, None, None)
    text = ctypes.create_string_buffer(1024)
    for row in rows:
        size = read(context, row, len(row), 0, text, len(text))
        os.write(results, b"%d %s\n" % (size, text.value.strip().replace(b"\n", b" ") if size else b""))


def disassemble(rows, target, wave):
    """The bytes and text of the instruction that starts each row, where one does."""
    found, done = {}, 0
    while done < len(rows):
        # A few rows crash the disassembler, so it runs in a child, and the next child starts after that row.
        with tempfile.TemporaryFile() as results:
            if not (child := os.fork()):
                try:
                    faulthandler.disable()
                    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
                    _disassemble_into(results.fileno(), rows[done:], target, wave)
                finally:
                    os._exit(0)
            os.waitpid(child, 0)
            results.seek(0)
            for line in results:
                size, _, text = line.decode().strip().partition(" ")
                if int(size):
                    found[rows[done][: int(size)]] = " ".join(text.split())
                done += 1
            done += 1
    return found


def assemble(texts, target, wave):
    """The bytes of those texts that are valid instructions."""
    command = [ASSEMBLER, "-triple=amdgcn", f"-mcpu={target}", f"-mattr=+wavefrontsize{wave}"]
    result = subprocess.run(
        [*command, "-show-encoding"], input="\n".join(texts), capture_output=True, text=True, check=False
    )
    codes = re.findall(r"; encoding: \[([0-9a-fx,]+)\]", result.stdout)
    return [bytes.fromhex(re.sub("0x|,", "", code)) for code in codes]
