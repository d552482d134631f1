"""Every opcode has effects, and they agree with its signature, its definition, LLVM and AMD's manuals."""

import dataclasses

import pytest

from tests.timing import rig
from wavetank import isa
from wavetank.code.flow import Flow
from wavetank.isa import Pipe, effect_words, memory_model, opcodes, registers, tables
from wavetank.isa.effects import (
    Access,
    Atomic,
    Barrier,
    Cache,
    Control,
    Event,
    Logic,
    Operation,
    Scope,
    Space,
)
from wavetank.isa.targets import BASES, NAMES
from wavetank.semantics import state
from wavetank.semantics.vector import matrix
from wavetank.support.errors import ChipError

CHIPS = ("rx590", "vega64", "mi210", "mi300x", "rx5700xt", "rx6900xt", "rx7900xtx")
IN_BRANCH_PIPE = set(Control) - {Control.NEXT, Control.SLEEP, Control.HALT, Control.END, Control.TRAP}


def every_opcode(target):
    return [each for table in opcodes.opcodes(isa.target(target)).values() for each in table.values()]


@pytest.mark.parametrize("target", NAMES)
def test_every_opcode_has_effects_that_the_memory_model_can_count(target):
    model, found = memory_model.of(isa.target(target)), every_opcode(target)
    assert len(found) > 1000
    for mnemonic, form in found:
        returns = any(slot.role == "dst" for slot in form.slots)
        effects = model.resolve(form.effects, form.pipe, {}, returns)
        assert effects[:4] != isa.Effects()[:4], mnemonic
        assert effects.counters or not effects.touches_memory, mnemonic


@pytest.mark.parametrize("target", BASES)
def test_effects_agree_with_the_signatures_that_llvm_gives(target):
    for mnemonic, form in every_opcode(target):
        effects, roles = form.effects, {slot.role for slot in form.slots}
        direct = "lds=always" in form.traits
        assert (form.pipe is Pipe.BRANCH) == (effects.control in IN_BRANCH_PIPE), mnemonic
        assert (form.pipe is Pipe.MATRIX) == (effects.operation is Operation.MATRIX), mnemonic
        assert effects.two_addresses == ("two_offsets" in form.traits), mnemonic
        assert effects.sampled == ("sampler" in roles), mnemonic
        if form.pipe in (Pipe.SMEM, Pipe.VMEM):
            assert (effects.access is Access.ATOMIC) == ("atomic" in form.traits), mnemonic
        if form.pipe in (Pipe.SMEM, Pipe.VMEM, Pipe.LDS):
            assert effects.access is not Access.NONE or effects.warms, mnemonic
        if form.pipe in (Pipe.TRANS, Pipe.DOUBLE_TRANS):
            assert effects.operation is Operation.TRANSCENDENTAL, mnemonic
        if form.encoding == "VOPC":
            assert effects.operation is Operation.COMPARE, mnemonic
        if effects.access is Access.LOAD:
            assert "data" not in roles and ("dst" in roles or direct), mnemonic
        if effects.access is Access.STORE:
            assert "dst" not in roles and ("data" in roles or direct), mnemonic


@pytest.mark.parametrize("target", BASES)
def test_effects_agree_with_the_definitions(target):
    for mnemonic, form in every_opcode(target):
        effects = form.effects
        if effects.shape:
            theirs = matrix.Shape.of(mnemonic)
            assert effects.shape[:3] == (theirs.size, theirs.size, theirs.depth), mnemonic
            assert effects.result == theirs.result, mnemonic
            assert effects.type == theirs.formats[0] or "formats" in form.traits, mnemonic
        if effects.shape and form.traits & {
            "mfma",
            "smfmac",
        }:  # The result fills its registers in all 64 lanes.
            elements = form.slots[0].dwords * 64 // (2 if effects.result == "f64" else 1)
            assert effects.shape.m * effects.shape.n * effects.shape.blocks == elements, mnemonic


def test_a_mnemonic_has_the_same_kind_of_effect_on_every_target():
    kinds = {}
    for target in BASES:
        for mnemonic, form in every_opcode(target):
            assert kinds.setdefault(mnemonic, form.effects[:4]) == form.effects[:4], (mnemonic, target)


@pytest.mark.parametrize(
    ("words", "encoding", "message"),
    [
        ("", "VOP1", "lack an operation"),
        ("f32 partial", "VOP1", "lack an operation"),
        ("lod", "DS", "'lod' is no effect"),
        ("atomic=nand", "DS", "is no effect"),
        ("compare f32 condition=near", "VOPC", "is no effect"),
        ("add", "VOP2", "lack a type"),
        ("compare f32", "VOPC", "lack a condition"),
        ("conditional_branch", "SOPP", "lack a condition"),
        ("matrix f16", "VOP3P", "lack a shape"),
        ("atomic", "DS", "lack the kind of atomic"),
        ("cache", "MUBUF", "lack the caches"),
        ("load", "SMEM", "lack a space"),
    ],
)
def test_a_row_that_leaves_something_unsaid_is_refused(words, encoding, message):
    with pytest.raises(ValueError, match=message):
        effect_words.parse(words, encoding)


def test_a_row_without_effects_is_refused(monkeypatch):
    monkeypatch.setattr(tables, "sections", lambda name: [("SOPP:", [["s_new", *"0" * len(BASES)]])])
    with pytest.raises(ValueError, match="s_new has no effects"):
        opcodes.opcodes.__wrapped__(isa.target("gfx900"))


def test_a_target_without_a_memory_model_is_refused():
    with pytest.raises(ChipError, match="no counters or policies or assembly for gfx1300"):
        memory_model.of(dataclasses.replace(isa.target("gfx1100"), base="gfx1300"))


@pytest.mark.parametrize("name", BASES)
def test_the_memory_model_agrees_with_the_features(name):
    target = isa.target(name)
    model = memory_model.of(target)
    assert set(model.counters) == set(target.table("counter_limits"))
    assert (model.counter(Event.STORE) != model.counter(Event.LOAD)) == target.has("vscnt")
    assert model.is_in_order(Event.FLAT_LDS) == target.has("flat_counts_in_order")
    assert {model.counter(event) for event in Event if event is not Event.GDS} <= {*model.counters, None}


def test_the_truth_tables():
    functions = {
        Logic.AND: lambda a, b: a & b,
        Logic.OR: lambda a, b: a | b,
        Logic.XOR: lambda a, b: a ^ b,
        Logic.NAND: lambda a, b: ~(a & b),
        Logic.NOR: lambda a, b: ~(a | b),
        Logic.XNOR: lambda a, b: ~(a ^ b),
        Logic.NOT: lambda a, b: ~a,
        Logic.AND_NOT0: lambda a, b: ~a & b,
        Logic.AND_NOT1: lambda a, b: a & ~b,
        Logic.OR_NOT0: lambda a, b: ~a | b,
        Logic.OR_NOT1: lambda a, b: a | ~b,
    }
    pairs = (0, 0), (0, 1), (1, 0), (1, 1)
    assert all(logic.of(a, b) == functions[logic](a, b) & 1 for logic in Logic for a, b in pairs)


def test_registers_are_numbered_as_a_wave_keeps_them():
    assert registers.FIRST_VGPR == state.SCALAR_SLOTS


# What the manuals say of each instruction.
MANUAL = {
    "vega64": {
        "global_store_dword v[0:1], v2, off": {"counters": ("vmcnt",), "space": Space.GLOBAL},
        "flat_load_sbyte v2, v[0:1]": {"counters": ("vmcnt", "lgkmcnt"), "signed": True},
        "s_waitcnt vmcnt(17)": {"waits": {"vmcnt": 17}},
        "buffer_wbinvl1_vol": {"invalidates": Cache.VECTOR, "counters": ("vmcnt",)},
        "ds_add_u32 v0, v1 gds": {"space": Space.GDS, "events": (Event.GDS,), "atomic": Atomic.ADD},
        "s_memtime s[4:5]": {"reads_timer": True, "counters": ("lgkmcnt",)},
        "s_barrier": {"barrier": Barrier.ARRIVE | Barrier.WAIT},
    },
    "mi300x": {
        "buffer_inv": {"invalidates": Cache.NONE, "scope": Scope.WAVE},
        "buffer_inv sc0": {"invalidates": Cache.NONE, "scope": Scope.WORKGROUP},
        "buffer_inv sc1": {"invalidates": Cache.VECTOR | Cache.L2, "scope": Scope.DEVICE},
        "buffer_wbl2 sc0 sc1": {"writes_back": Cache.L2, "scope": Scope.SYSTEM},
        "global_load_dword v2, v[0:1], off sc0": {"scope": Scope.WORKGROUP, "bypasses": Cache.NONE},
        "global_atomic_add v2, v[0:1], v2, off sc0": {"scope": Scope.DEVICE, "events": (Event.LOAD,)},
        "global_load_lds_dword v[0:1], off": {"direct_lds": True, "access": Access.LOAD},
    },
    "rx6900xt": {
        "global_store_dword v[0:1], v2, off": {"counters": ("vscnt",)},
        "global_atomic_add v[0:1], v2, off": {"counters": ("vscnt",)},
        "global_atomic_fcmpswap v2, v[0:1], v[2:3], off glc": {
            "counters": ("vmcnt",),
            "atomic": Atomic.COMPARE_SWAP,
        },
        "buffer_load_dword off, s[0:3], 0 lds": {"counters": ("vmcnt",), "direct_lds": True},
        "global_load_dword v2, v[0:1], off glc dlc": {"bypasses": Cache.VECTOR | Cache.ARRAY},
        "s_waitcnt_vscnt null, 2": {"waits": {"vscnt": 2}},
        "s_wait_idle": {"waits": {"vmcnt": 0, "vscnt": 0, "lgkmcnt": 0, "expcnt": 0}},
        "s_getreg_b32 s4, hwreg(HW_REG_SHADER_CYCLES)": {"reads_timer": True},
        "s_getreg_b32 s4, hwreg(HW_REG_MODE)": {"reads_timer": False},
    },
    "rx7900xtx": {
        "global_load_b32 v2, v[0:1], off dlc": {"bypasses": Cache.NONE, "is_volatile": False},
        "s_sendmsg_rtn_b64 s[4:5], sendmsg(MSG_RTN_GET_REALTIME)": {
            "reads_timer": True,
            "counters": ("lgkmcnt",),
        },
        "ds_storexchg_rtn_b32 v2, v0, v1": {"access": Access.ATOMIC, "atomic": Atomic.SWAP},
        "s_and_not1_saveexec_b32 s4, s5": {"logic": Logic.AND_NOT1, "saves_exec": True},
    },
}


@pytest.mark.parametrize("chip", MANUAL)
def test_what_the_manuals_say(chip):
    (kernel,) = rig.assemble(rig.device(chip), ["\n".join(MANUAL[chip])])
    *lines, end = Flow(kernel.code, kernel.info).lines[-1 - len(MANUAL[chip]) :]
    for line, (text, expected) in zip(lines, MANUAL[chip].items(), strict=True):
        assert {name: getattr(line.effects, name) for name in expected} == expected, text
    assert end.effects.control is Control.END and set(end.effects.waits.values()) == {0}


ORDERED = """
#define KERNEL extern "C" __global__ void
KERNEL plain(int* p) { p[threadIdx.x + 64] = p[threadIdx.x]; }
KERNEL streaming(int* p) { p[threadIdx.x + 64] = __builtin_nontemporal_load(p + threadIdx.x); }
KERNEL acquire(int* p) {
    p[threadIdx.x + 64] = __hip_atomic_load(p + threadIdx.x, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT);
}
KERNEL release(int* p) {
    p[threadIdx.x] = 1;
    __hip_atomic_store(p + 64 + threadIdx.x, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
}
"""


@pytest.mark.parametrize("chip", CHIPS)
def test_llvms_memory_model_reads_back_as_it_was_asked_for(chip):
    module = rig.device(chip).compile(ORDERED, lang="hip")

    def from_first(access, name):
        lines = Flow(module[name].code, module[name].info).lines
        first = next(n for n, line in enumerate(lines) if line.is_vmem and line.effects.access is access)
        return [line.effects for line in lines[first:]]

    def awaits(effects):
        """Whether the first is waited for, on the counter that we say counts it, before the next store."""
        store = next(n for n, each in enumerate(effects) if n and each.access is Access.STORE)
        return any(each.waits.get(effects[0].counters[0]) == 0 for each in effects[:store])

    plain, streaming, acquire = (from_first(Access.LOAD, name) for name in ("plain", "streaming", "acquire"))
    assert not plain[0].is_volatile and not plain[0].streams and awaits(plain)
    assert streaming[0].streams and streaming[0].scope is Scope.WAVE
    assert acquire[0].scope is Scope.DEVICE and Cache.VECTOR in acquire[0].bypasses
    assert any(Cache.VECTOR in each.invalidates for each in acquire)
    assert any(each.invalidates and each.scope is Scope.DEVICE for each in acquire)
    assert awaits(from_first(Access.STORE, "release"))
