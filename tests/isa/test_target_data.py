"""Targets as data: a new one is rows of the tables, and is refused wherever it has none."""

from types import SimpleNamespace

import pytest

from wavetank import chips, isa
from wavetank.binary import descriptor
from wavetank.isa import counters, encodings, formats, images, operand_codes, targets
from wavetank.isa.decoder import InstructionSet
from wavetank.isa.instruction import Scalar
from wavetank.isa.syntax.immediates import STYLES
from wavetank.isa.targets import BASES, FEATURES, NAMES, Target
from wavetank.sanitizer.hazards import search
from wavetank.semantics import targets as asking
from wavetank.semantics.memory import lds  # noqa: F401  It defines the instructions that are asked about.
from wavetank.support.errors import ChipError

# It has all the features of the newest target, so only the lack of tables can stop it.
MADE_UP = Target("gfx9900", "gfx9900", 99, (32, 64), isa.target("gfx1100").features)
# The tables that a target needs only if it has a feature or an instruction.
ONLY_WITH = {
    **dict.fromkeys(("mfma_units", "mfma_passes", "mfma_wait_states"), lambda target: target.has("mfma")),
    "hazard_windows": lambda target: target.has("valu_trans_use_hazard"),
    **dict.fromkeys(("matrix_sums", "matrix_cores"), lambda target: target.has("mfma") or target.has("wmma")),
    "dot_sums": lambda target: target.has("wmma"),
    "eight_bit_floats": lambda target: target.has("fp8"),
    "image_descriptor": lambda target: target.has("images"),
    "format_numbers": lambda target: target.has("unified_formats"),
    "depctr": lambda target: {"s_waitcnt_depctr", "s_wait_alu"} & set(isa.mnemonics(target)),
    "system_messages": lambda target: "SYSMSG" in target.table("messages"),
}


@pytest.fixture
def add_row(monkeypatch):
    """Adds a row to processors.txt. Each test uses a name of its own, since targets are cached."""

    def add(name, generation, base, *changes):
        monkeypatch.setitem(targets._ROWS, name, (generation, 0xFF, base, list(changes)))
        monkeypatch.setitem(targets._FEATURES_OF, base, targets._FEATURES_OF.get(base, MADE_UP.features))
        monkeypatch.setattr(targets, "NAMES", (*NAMES, name))

    return add


def test_a_feature_or_table_that_does_not_exist_is_an_error():
    with pytest.raises(ValueError, match="no feature called 'wave128'"):
        chips.load("rx5700xt").has("wave128")
    with pytest.raises(ValueError, match="no table called 'colours'"):
        isa.target("gfx900").table("colours")
    with pytest.raises(ChipError, match=r"gfx900 is not supported.*counter_limits table has no vscnt"):
        counters.limit("vscnt", isa.target("gfx900"))


@pytest.mark.parametrize("table", targets.all_tables())
def test_no_table_has_a_row_for_every_target(table):
    with pytest.raises(ChipError, match=f"gfx9900 is not supported here: it has no {table} table"):
        MADE_UP.table(table)


@pytest.mark.parametrize(
    "use",
    [
        InstructionSet,
        encodings.layouts,
        operand_codes.scalar_numbers,
        operand_codes.specials,
        formats.pairs,
        images.tiling_modes,
        lambda target: counters.unpack(0, target),
        lambda target: STYLES["hwreg"](1, target),
        lambda target: STYLES["message"](1, target),
        lambda target: search.find(SimpleNamespace(target=target), chips.load("rx7900xtx")),
    ],
)
def test_a_made_up_target_takes_no_other_one_s_path(use):
    with pytest.raises(ChipError, match="gfx9900"):
        use(MADE_UP)


def test_a_new_generation_is_refused_until_it_has_tables(add_row):
    add_row("gfx9901", 99, "gfx9901")
    with pytest.raises(ChipError, match="no waves table"):
        isa.target("gfx9901")
    with pytest.raises(ChipError, match="no kernel_descriptor table"):
        descriptor.parse(bytes(64), 0, "gfx9901")


def test_a_new_base_does_not_inherit_the_hazards_of_its_generation(add_row):
    add_row("gfx9f0", 9, "gfx9f0")
    target = isa.target("gfx9f0")
    assert counters.limit("vmcnt", target) == 63
    with pytest.raises(ChipError, match="no wait_states table"):
        search.find(SimpleNamespace(target=target), chips.load("mi300x"))


def test_a_new_relative_is_one_row(add_row):
    add_row("gfx11f0", 11, "gfx1100", "-valu_trans_use_hazard")
    target = isa.target("gfx11f0")
    assert isa.target("gfx1100").features - target.features == {"valu_trans_use_hazard"}
    assert isa.disassemble(bytes.fromhex("f70389bf"), target) == ["s_waitcnt vmcnt(0)"]


@pytest.mark.parametrize("base", BASES)
def test_every_base_has_the_tables_that_it_needs(base):
    target = isa.target(base)
    needed = [name for name in targets.all_tables() if name not in ONLY_WITH or ONLY_WITH[name](target)]
    assert [name for name in needed if not target.has_table(name)] == []


def test_rows_name_only_processors_and_features_that_exist():
    processors = [targets.processor(name) for name in targets.PROCESSORS.values()]
    tags = {tag for each in processors for tag in (each.name, f"gfx{each.generation}")}
    used = {tag for rows in targets.all_tables().values() for row in rows for tag in row[0].split(",")}
    assert used - tags == set()
    assert {change[1:] for *_, changes in targets._ROWS.values() for change in changes} <= set(FEATURES)


@pytest.mark.parametrize("base", BASES)
def test_tables_agree_with_features_and_with_each_other(base):
    target = isa.target(base)
    highest, limits = counters.unpack(0xFFFF, target), dict(target.numbers("counter_limits"))
    if "s_wait_loadcnt" not in isa.mnemonics(target):
        assert limits == highest | ({"vscnt": 63} if target.has("vscnt") else {})
    assert (target.cus_per_wgp > 1) == target.has("wgp")
    assert ("accum_offset" in target.table("kernel_descriptor")) == target.has("unified_register_file")
    assert (Scalar.NULL in operand_codes.scalar_numbers(target)) == target.has("null_register")
    assert ("DEALLOC_VGPRS" in target.table("messages")) == target.has("dealloc_vgprs")


@pytest.mark.parametrize("base", BASES)
def test_the_scratch_descriptor_is_a_swizzled_buffer_of_dwords(base):
    target = isa.target(base)
    words, fields = target.numbers("scratch_descriptor"), target.fields("buffer_descriptor")
    values = {name: field.of(words["word1"] << 32 | words["word3"] << 96) for name, field in fields.items()}
    assert formats.pairs(target)[values["format"] & 0x7F][1] == formats.NUMBER_FORMATS.index("UINT")
    assert (values["swizzle"], values["add_tid"], values["selectors"]) == (1, 1, 0o7654)


def test_targets_share_a_handler_only_if_they_agree_on_what_it_asks():
    assert asking.agreeing_on("lds_limit_in_m0") == (("gfx803",), BASES[1:])
    context = SimpleNamespace(form=SimpleNamespace(name="ds_write_b32", target="gfx900"))
    assert not asking.has(context, "lds_limit_in_m0")
    with pytest.raises(ValueError, match="asks for wgp, in which the targets of one handler differ"):
        asking.has(context, "wgp")
