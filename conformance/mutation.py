"""Takes each wait and barrier out of the compiled examples in turn."""

import contextlib
import copy
import io
import re
import runpy
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import wavetank as wt
from wavetank import binary

_SCRIPTS = (Path(__file__).parents[1] / "examples").glob("*.py")
EXAMPLES = sorted(path for path in _SCRIPTS if path.with_suffix(".hip").exists())
NOP = 0xBF800000  # s_nop 0, which keeps every address and wait state.
_WIDE = 704  # Work-items: enough waves for unrolled loops over them, and some left over.
_MUTATED = re.compile(r"s_waitcnt|s_wait_(?:[a-z]+cnt|alu)|s_barrier")


class Call(NamedTuple):
    launch: wt.Launch
    arguments: list
    findings: list


def calls(example, device):
    """Run an example, which verifies its own results, with each launch under `check`."""
    made = []

    def checked(launch, *arguments):
        made.append(Call(launch, copy.deepcopy(list(arguments)), launch.check(*arguments)))
        return wt.Result(0)

    with (
        mock.patch.object(wt.Launch, "__call__", checked),
        mock.patch.object(sys, "argv", [str(example), device]),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        runpy.run_path(str(example), run_name="__main__")
    return made


def _patched(kernel, address, word):
    code = kernel.code
    function = next(each for each in code.functions if each.address == kernel.info.entry)
    start = code.data.index(code.image(0)[function.address :][: function.size]) - function.address
    data = code.data[: start + address] + word.to_bytes(4, "little") + code.data[start + address + 4 :]
    return kernel.module.device.load(binary.CodeObject(data, code.name, code.sources))[kernel.info.name]


def _instructions(kernel):
    """Those of a kernel that has run, with their addresses."""
    return sorted(zip(kernel.program.addresses, kernel.program.instructions, strict=True))


def mutants(kernel):
    """The address, text and kernel of each."""
    for address, instruction in _instructions(kernel):
        if _MUTATED.match(instruction.mnemonic):
            yield address, kernel.program.text(address), _patched(kernel, address, NOP)


def shortened_nops(kernel):
    for address, instruction in _instructions(kernel):
        if instruction.mnemonic == "s_nop" and (count := instruction.modifiers.get("simm16", 0)) > 1:
            yield f"{address:#x}", _patched(kernel, address, NOP + count - 1)


def widened(made):
    """The same launches with larger workgroups, where those are correct too. They reach more of the code."""
    for launch, arguments, _ in made:
        if launch.geometry.block[1:] == (1, 1):
            wide = launch.kernel[launch.geometry.grid, _WIDE]
            if not wide.check(*copy.deepcopy(arguments)):
                yield Call(wide, arguments, [])


def _counter_names(chip):
    if chip.has("split_barriers"):
        return {"load": "loadcnt", "store": "storecnt", "lds": "dscnt", "scalar": "kmcnt"}
    store = "vscnt" if chip.has("vscnt") else "vmcnt"
    return {"load": "vmcnt", "store": store, "lds": "lgkmcnt", "scalar": "lgkmcnt"}


def _counters(text, names):
    """Those that an instruction adds to, by its name. The examples' flat accesses never go to LDS."""
    name = text.split()[0]
    if name.startswith(("ds_", "s_load")):
        return [names["lds" if name.startswith("ds_") else "scalar"]]
    if not name.startswith(("global_", "flat_", "buffer_", "scratch_")) or "_inv" in name:
        return []
    returns = "load" in name or "glc" in text or "_RETURN" in text
    return [names["load" if returns else "store"], "vm_vsrc"]


def _limits(text):
    name, *_, last = text.split() * 2
    if name == "s_waitcnt_vscnt" or re.fullmatch(r"s_wait_\w+cnt", name):
        named = reversed(name.split("_")[2:])  # Of two, the first has the upper byte.
        return {each: int(last, 0) >> 8 * place & 0xFF for place, each in enumerate(named)}
    if text == "s_wait_alu depctr_sa_sdst(0)":
        return {"sa_sdst": 0}  # `_ScalarWrites` sees to it.
    return {name: int(limit) for name, limit in re.findall(r"(vmcnt|lgkmcnt|vm_vsrc)\((\d+)\)", text)}


def _sgprs(text):
    spans = re.findall(r"\bs\[?(\d+)(?::(\d+))?", re.sub(r"(cbranch_)?vcc\w*", " s106", text))
    return {number for low, high in spans for number in range(int(low), int(high or low) + 1)}


class _ScalarWrites:
    """RDNA 4 needs sa_sdst before a read of what the SALU wrote to a pair that the VALU had read.

    Mesa's compiler says which instructions imply that wait.
    """

    def __init__(self):
        self.pairs, self.fresh, self.guards = set(), set(), {}

    def step(self, pc, text):
        """Returns the waits on which this instruction depends."""
        name, _, operands = text.partition(" ")
        first, _, rest = (
            ("", "", text) if re.match("s_cmp|s_bitcmp|s_cbr|v_cmpx", name) else operands.partition(",")
        )
        needed = {self.guards[number] for number in _sgprs(rest) & self.guards.keys()}
        is_valu = name.startswith("v_")
        self.pairs |= {number // 2 for number in _sgprs(rest) if is_valu}
        writes_mask = is_valu and _sgprs(first + (rest.split(",")[0] if "_co_" in name else ""))
        if writes_mask or re.match("global_|flat_|scratch_|buffer_|s_load|s_cbranch_[sv]cc", name):
            self.fresh, self.guards = set(), {}
        elif "sa_sdst" in text:
            self.fresh, self.guards = set(), dict.fromkeys(self.fresh, pc)
        elif name.startswith("s_"):
            self.fresh |= {number for number in _sgprs(first) if number // 2 in self.pairs}
        return needed if name.startswith(("s_", "v_")) and not name.startswith("s_load") else set()


def activity(made):
    """The addresses that ran, and the waits among them that ever had anything to wait for.

    This is the evidence that a mutant is harmless. It counts from a trace, and uses none of the checks.
    """
    ran, needed = set(), set()
    for launch, arguments, _ in made:
        outstanding, names = defaultdict(Counter), _counter_names(launch.device.chip)
        scalars = defaultdict(_ScalarWrites)
        with launch.debug(*copy.deepcopy(arguments)) as debugger:
            trace = debugger.trace(10**7)
            assert debugger.stop.reason == "finished"
        for site in (each.site for each in trace):
            ran.add(site.pc)
            counts, text = outstanding[site.workgroup, site.wave], site.instruction
            needed |= scalars[site.workgroup, site.wave].step(site.pc, text)
            if text.startswith("v_"):
                counts["vm_vsrc"] = 0
            elif not _MUTATED.match(text):
                counts.update(_counters(text, names))
            elif limits := _limits(text):
                for name, limit in limits.items():
                    needed |= {site.pc} if counts[name] > limit else set()
                    counts[name] = min(counts[name], limit)
            else:
                needed.add(site.pc)
    return ran, needed


def verdicts(example, device):
    """For each mutant: "reported", "not reached", "nothing to wait for" or "MISSED", and which it is."""
    made = calls(example, device)
    for kernel in dict.fromkeys(call.launch.kernel for call in made):
        own = [call for call in made if call.launch.kernel is kernel]
        own += list(widened(own))
        evidence = None
        for address, text, mutant in mutants(kernel):
            verdict = "reported"
            if not any(_findings(mutant, call) for call in own):
                ran, needed = evidence = evidence or activity(own)
                verdict = (
                    "MISSED"
                    if address in needed
                    else "nothing to wait for"
                    if address in ran
                    else "not reached"
                )
            yield verdict, f"{kernel.name} {address:#x}: {text}"


def _findings(mutant, call):
    return wt.Launch(mutant, call.launch.geometry, call.launch.lds_bytes).check(
        *copy.deepcopy(call.arguments)
    )
