"""The targets: seven instruction sets, and the near relatives that decode as one of them."""

from dataclasses import dataclass
from functools import cache

from wavetank.support.errors import ChipError


@dataclass(frozen=True)
class Target:
    """An LLVM processor, such as gfx1012. docs/disassembly.md lists the features."""

    name: str
    base: str  # Which of `BASES` it decodes as.
    generation: int
    waves: tuple[int, ...]  # Its wave sizes, the default first.
    features: frozenset[str]


BASES = ("gfx803", "gfx900", "gfx90a", "gfx942", "gfx1010", "gfx1030", "gfx1100")

_GCN = "cmpx_writes_sdst flat_scratch_register sdwa"
_SINCE_GFX9 = "aperture_registers global_memory packed_f16"
_CDNA = (
    f"{_GCN} {_SINCE_GFX9} agprs aligned_vgprs dot dpp64 fma_mix kernarg_preload mfma packed_f32"
    " packed_work_item_ids"
)
_RDNA = f"{_SINCE_GFX9} dpp8 fma_mix gds images null_register vop3_literal vscnt wgp"
_BASE_FACTS = {
    "gfx803": (8, f"{_GCN} gds images lds_limit_in_m0 unpacked_d16"),
    "gfx900": (9, f"{_GCN} {_SINCE_GFX9} gds images mad_mix"),
    "gfx90a": (9, f"{_CDNA} images"),
    "gfx942": (9, f"{_CDNA} architected_scratch fp8 scope_bits xf32"),
    "gfx1010": (10, f"{_RDNA} sdwa"),
    "gfx1030": (10, f"{_RDNA} dot sdwa"),
    "gfx1100": (11, f"{_RDNA} architected_scratch dot packed_work_item_ids true16 vopd wmma"),
}

# Names, their base, and the features in which they differ from it.
_RELATIVES = (
    ("gfx902 gfx909 gfx90c", "gfx900", ""),
    ("gfx904", "gfx900", "mad_mix fma_mix"),
    ("gfx906", "gfx900", "mad_mix fma_mix dot"),
    ("gfx9-generic", "gfx900", "mad_mix"),
    ("gfx9-4-generic", "gfx942", "fp8 xf32"),
    ("gfx1011 gfx1012", "gfx1010", "dot"),
    ("gfx1013 gfx10-1-generic", "gfx1010", ""),
    ("gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 gfx10-3-generic", "gfx1030", ""),
    ("gfx1101 gfx1102 gfx1103 gfx11-generic", "gfx1100", ""),
)
_KNOWN = {base: (base, "") for base in BASES} | {
    name: (base, changes) for names, base, changes in _RELATIVES for name in names.split()
}
NAMES = tuple(_KNOWN)
_SUFFIXES = {"xnack+", "xnack-", "sramecc+", "sramecc-"}


def target(name: "str | Target") -> Target:
    """The target that LLVM calls `name`. Suffixes such as ":xnack-" do not change the instruction set."""
    return name if isinstance(name, Target) else _named(str(name))


@cache
def _named(name: str) -> Target:
    processor, *suffixes = name.strip().lower().split(":")
    if processor not in _KNOWN:
        raise ChipError(f"unknown target {name!r}; the known ones are {', '.join(_KNOWN)}")
    if not _SUFFIXES.issuperset(suffixes):
        raise ChipError(
            f"unknown suffix in target {name!r}; the known ones are {', '.join(sorted(_SUFFIXES))}"
        )
    base, changes = _KNOWN[processor]
    generation, features = _BASE_FACTS[base]
    waves = (32, 64) if generation >= 10 else (64,)
    return Target(processor, base, generation, waves, frozenset(features.split()) ^ set(changes.split()))


def runs_on(binary_target: "str | Target", chip_target: "str | Target") -> bool:
    """Whether a chip accepts a binary: one built for it, or for the generic target of its family."""
    chip = target(chip_target)
    try:
        binary = target(binary_target)
    except ChipError:
        return False  # A fat binary may hold code for targets that we do not know.
    return binary.name == chip.name or (binary.name.endswith("-generic") and binary.base == chip.base)
