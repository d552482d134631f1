"""Which instructions hold a wave until its counters fall, and which counter each access is in."""

import numpy as np
import pytest

from tests.timing import rig
from wavetank import chips, isa
from wavetank.isa import memory_model, opcodes
from wavetank.isa.effects import Control
from wavetank.semantics import left_out
from wavetank.support.errors import UnsupportedInstruction
from wavetank.timing.costs import Action
from wavetank.timing.describe import Describer


def chase(wait):
    """Twenty dependent loads. Each element points 1 KiB further on."""
    data = np.arange(1, 1 + 32 * 256, dtype=np.uint32) * 4 + 1020
    body = rig.repeated(f"global_load_dword v0, v0, s[0:1]\n{wait}", 20)
    return rig.run(rig.device("rx6900xt"), body, threads=1, data=data)


def test_s_wait_idle_waits_as_s_waitcnt_does():
    counted, idle = chase("s_waitcnt vmcnt(0)"), chase("s_wait_idle")
    assert idle.cycles == counted.cycles
    assert idle.counters["load_wait_cycles"] == counted.counters["load_wait_cycles"] > 20 * 100


def test_the_answer_to_a_message_is_awaited_in_lgkmcnt():
    gpu, read = rig.device("rx7900xtx"), "s_sendmsg_rtn_b64 s[4:5], sendmsg(MSG_RTN_GET_REALTIME)"
    waiting, not_waiting = (
        rig.cycles_each(gpu, f"{read}\ns_waitcnt {name}(0)") for name in ("lgkmcnt", "vmcnt")
    )
    assert waiting >= gpu.chip.cache("scalar_cache").latency > not_waiting


def bare_instructions(target):
    """Each opcode that is simulated, without operands."""
    model = memory_model.of(target)
    for encoding, table in opcodes.opcodes(target).items():
        for mnemonic, form in table.values():
            effects = model.resolve(form.effects, form.pipe, {}, False)
            if not left_out.family(mnemonic):
                yield isa.Instruction(mnemonic, encoding, 4, form.pipe, effects, (), {})


@pytest.mark.parametrize("name", chips.presets())
def test_every_opcode_is_timed_and_only_branches_as_branches(name):
    chip = rig.device(name).chip
    describer = Describer(chip, 64, 256)
    for instruction in bare_instructions(chip.isa):
        stays = instruction.effects.control in (Control.NEXT, Control.SLEEP, Control.END, Control.TRAP)
        assert (describer.fields(instruction)["action"] is not Action.BRANCH) == stays, instruction.mnemonic


def test_what_the_model_does_not_know_is_refused():
    chip = rig.device("rx7900xtx").chip
    known = {each.mnemonic: each for each in bare_instructions(chip.isa)}
    for mnemonic, change, message in [
        ("s_waitcnt", {"waits": {"kmcnt": 0}}, "the counter kmcnt"),
        ("ds_load_b32", {"counters": ("dscnt",)}, "the counter dscnt"),
        ("s_nop", {"operation": isa.effects.Operation.MOVE}, "what it does"),
    ]:
        instruction = known[mnemonic]._replace(effects=known[mnemonic].effects._replace(**change))
        with pytest.raises(
            UnsupportedInstruction, match=f"cannot time {mnemonic}: the model lacks {message}"
        ):
            Describer(chip, 32, 256).fields(instruction)
