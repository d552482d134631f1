"""The targets, as data: their features, and the tables that say where they differ by more than yes or no.

Code outside `isa` asks a target for a feature or a table, and never tests its name. The data is in tables/:
processors.txt, the features in features.txt and errata.txt, and the tables in targets.txt and hazards.txt.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeVar

from wavetank.isa import tables
from wavetank.support.errors import ChipError

T = TypeVar("T")
_SUFFIXES = {"xnack+", "xnack-", "sramecc+", "sramecc-"}
_NOT_SIMULATED = "-"


class Field(NamedTuple):
    """Some adjacent bits of a number."""

    first: int
    width: int

    @classmethod
    def parse(cls, text: str) -> "Field":
        first, width = text.split(":")
        return cls(int(first), int(width))

    @property
    def mask(self) -> int:
        """Its highest value."""
        return (1 << self.width) - 1

    def of(self, bits: int) -> int:
        return bits >> self.first & self.mask


class Table(Mapping[str, T]):
    """One table of one target. Asking for a key that it lacks is an error that names them all."""

    def __init__(self, target: str, name: str, entries: dict[str, T]) -> None:
        self._target, self._name, self._entries = target, name, entries

    def __getitem__(self, key: str) -> T:
        if key not in self._entries:
            raise ChipError(f"{self._target} is not supported here: its {self._name} table has no {key}")
        return self._entries[key]

    def __contains__(self, key: object) -> bool:
        return key in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


@dataclass(frozen=True)
class Processor:
    """Any processor that a code object may name, whether or not it is simulated."""

    name: str
    base: str  # Which of `BASES` it decodes as.
    generation: int

    def table(self, name: str) -> Table[str]:
        """One of the tables of tables/targets.txt. A processor that has no row in it is refused."""
        return _table(self, name)

    def numbers(self, name: str) -> Table[int]:
        """A table whose values are all integers."""
        return _numbers(self, name)

    def fields(self, name: str) -> Table[Field]:
        """A table whose values are all fields of bits."""
        return _fields(self, name)

    def has_table(self, name: str) -> bool:
        return bool(_rows(self, name))

    @property
    def version(self) -> tuple[int, int, int]:
        """Major, minor and stepping, for runtimes to report. A generic target has no such version."""
        return self.generation, int(self.name[-2], 16), int(self.name[-1], 16)

    @property
    def is_generic(self) -> bool:
        """Whether it stands for a family, and is no chip itself."""
        return self.name.endswith("-generic")


@dataclass(frozen=True)
class Target(Processor):
    """A processor that is simulated, such as gfx1012. docs/disassembly.md describes features and tables."""

    waves: tuple[int, ...]  # Its wave sizes, the default first.
    features: frozenset[str]

    def has(self, feature: str) -> bool:
        """Whether it has a feature. One that tables/features.txt does not list is an error."""
        if feature not in FEATURES:
            raise ValueError(f"there is no feature called {feature!r}")
        return feature in self.features

    @property
    def cus_per_wgp(self) -> int:
        """1 where there are no WGPs."""
        return int(self.table("waves")["cus_per_wgp"])


def _read_features() -> tuple[tuple[str, ...], dict[str, str], dict[str, frozenset[str]]]:
    """The bases, each feature's meaning, and the features of each base."""
    (_, (bases,)), *groups = tables.sections("features", "errata")
    rows = [row for _, group in groups for row in group]
    for name, *marks in rows:
        if len(marks) <= len(bases) or not {"x", "-"}.issuperset(marks[: len(bases)]):
            raise ValueError(f"the feature {name} needs x or - for each of {', '.join(bases)}, and a meaning")
    meanings = {row[0]: " ".join(row[len(bases) + 1 :]) for row in rows}
    having = {base: frozenset(row[0] for row in rows if row[n] == "x") for n, base in enumerate(bases, 1)}
    return tuple(bases), meanings, having


BASES, FEATURES, _FEATURES_OF = _read_features()
_ROWS = {
    name: (int(heading.removeprefix("gfx")), int(machine, 16), base, changes)
    for heading, rows in tables.sections("processors")
    for name, machine, base, *changes in rows
}
NAMES = tuple(name for name, (_, _, base, _) in _ROWS.items() if base != _NOT_SIMULATED)
PROCESSORS = {machine: name for name, (_, machine, _, _) in _ROWS.items()}  # By EF_AMDGPU_MACH.


def target(name: "str | Target") -> Target:
    """The target that LLVM calls `name`. Suffixes such as ":xnack-" do not change the instruction set."""
    return name if isinstance(name, Target) else _named(str(name))


@cache
def _named(name: str) -> Target:
    own, *suffixes = name.strip().lower().split(":")
    if own not in NAMES:
        raise ChipError(f"unknown target {name!r}; the known ones are {', '.join(NAMES)}")
    if not _SUFFIXES.issuperset(suffixes):
        raise ChipError(
            f"unknown suffix in target {name!r}; the known ones are {', '.join(sorted(_SUFFIXES))}"
        )
    generation, _, base, changes = _ROWS[own]
    gained, lost = ({change[1:] for change in changes if change[0] == sign} for sign in "+-")
    waves = tuple(map(int, processor(own).table("waves")["sizes"].split(",")))
    return Target(own, base, generation, waves, (_FEATURES_OF[base] | gained) - lost)


def processor(name: str) -> Processor:
    """Enough of a processor to read its code objects. One that is not simulated is its own base."""
    if name not in _ROWS:
        raise ChipError(f"unknown processor {name!r}")
    generation, _, base, _ = _ROWS[name]
    return Processor(name, name if base == _NOT_SIMULATED else base, generation)


def runs_on(binary_target: "str | Target", chip_target: "str | Target") -> bool:
    """Whether a chip accepts a binary: one built for it, or for the generic target of its family."""
    chip = target(chip_target)
    try:
        binary = target(binary_target)
    except ChipError:
        return False  # A fat binary may hold code for targets that we do not know.
    return binary.name == chip.name or binary.name in chip.table("family").values()


def generation_of(name: str) -> int:
    """8 for gfx803, 10 for gfx1030 and for gfx10-3-generic. It goes by the name, so it need not be known."""
    digits, _, generic = name.removeprefix("gfx").partition("-")
    return int(digits if generic else digits[:-2])


def name_in(identifier: str) -> str | None:
    """The processor in a target ID such as amdgcn-amd-amdhsa--gfx90a:xnack-, whether or not it is known."""
    _, prefix, rest = identifier.partition("-gfx")
    return prefix[1:] + rest.partition(":")[0] if prefix else None


def representative(name: "str | Target") -> str:
    """The name under which relatives share what is built for any of them."""
    return target(name).base


def are_relatives(one: "str | Target", other: "str | Target") -> bool:
    """Whether two targets decode as the same base."""
    return target(one).base == target(other).base


@cache
def all_tables() -> dict[str, list[list[str]]]:
    """The rows of each table, each starting with its tags."""
    return dict(tables.sections("targets", "hazards", "matrices"))


def _rows(processor: Processor, name: str) -> list[list[str]]:
    if name not in all_tables():
        raise ValueError(f"there is no table called {name!r}")
    own = {f"gfx{processor.generation}", processor.base, processor.name}
    return [words for tags, *words in all_tables()[name] if own.intersection(tags.split(","))]


@cache
def _table(processor: Processor, name: str) -> Table[str]:
    if not (rows := _rows(processor, name)):
        raise ChipError(f"{processor.name} is not supported here: it has no {name} table")
    words = (word.partition("=") for row in rows for word in row)
    return Table(processor.name, name, {key: value for key, _, value in words})


@cache
def _numbers(processor: Processor, name: str) -> Table[int]:
    return Table(processor.name, name, {key: int(text, 0) for key, text in _table(processor, name).items()})


@cache
def _fields(processor: Processor, name: str) -> Table[Field]:
    entries = {key: Field.parse(text) for key, text in _table(processor, name).items()}
    return Table(processor.name, name, entries)
