"""The processor and code object version in an ELF header (LLVM's AMDGPUUsage, "ELF Code Object")."""

from wavetank.binary.elf import ET_DYN, ET_REL, Elf
from wavetank.isa.targets import PROCESSORS

EM_AMDGPU = 224
VERSIONS = range(4, 7)


_OS_ABI_HSA = 64
_OTHER_OS_ABIS = {0: "no runtime", 65: "PAL (graphics)", 66: "Mesa"}


def identify(elf: Elf) -> tuple[str, int]:
    """The target and version of a code object that we can load."""
    if elf.machine != EM_AMDGPU:
        raise elf.error(f"it is not an AMD GPU code object (its ELF machine is {elf.machine})")
    if elf.os_abi != _OS_ABI_HSA:
        built_for = _OTHER_OS_ABIS.get(elf.os_abi, f"OS ABI {elf.os_abi}")
        raise elf.error(f"it was built for {built_for}; build it for amdgcn-amd-amdhsa")
    version = elf.abi_version + 2
    if version not in VERSIONS:
        raise elf.error(
            f"it is a code object v{version}, and only v{VERSIONS[0]} to v{VERSIONS[-1]} load; "
            "rebuild it with -mcode-object-version=5"
        )
    if elf.type not in (ET_REL, ET_DYN):
        raise elf.error(f"it is neither a shared nor a relocatable object (its ELF type is {elf.type})")
    number = elf.flags & 0xFF
    return PROCESSORS.get(number, f"unknown-{number:#x}"), version
