"""Every name that the user manual shows, or has shown in a release, can still be reached."""

import importlib.util
import re
from pathlib import Path

import wavetank

ROOT = Path(__file__).parents[2]
FOR_CONTRIBUTORS = ("contributing.md", "internals.md")

# Users' code has these, so a name stays here when the manual stops showing it.
RELEASED = {
    "wavetank": (
        "BudgetExceeded ChipError Comparison CompileError Debugger Device DeviceArray Error Event "
        "FileError Finding Image Kernel KernelFault Launch LaunchError LoadError Local Module Profile "
        "Result Sampler Stream SweepResults Tuning UnsupportedInstruction __version__ check_portable "
        "compare compare_gemm isa sweep sweep_file tune"
    ),
    "wavetank.Comparison": "as_dict draw fastest ratios regressions",
    "wavetank.Debugger": (
        "break_at break_at_findings clear close exec findings instructions lds memory register resume "
        "scratch select site step step_line trace waves"
    ),
    "wavetank.Device": (
        "array clock compile empty flush_caches image instruction_budget load name runs sampler "
        "stack_bytes stream zeros"
    ),
    "wavetank.DeviceArray": "address dtype free nbytes numpy shape write",
    "wavetank.Event": "seconds since synchronize",
    "wavetank.Finding": "buffer count offset pc source",
    "wavetank.Image": (
        "address blocks copy dtype free height levels make_levels nbytes numpy save shape width write"
    ),
    "wavetank.Kernel": "name ndrange program",
    "wavetank.Launch": "check debug estimate profile",
    "wavetank.Module": "image kernels read write",
    "wavetank.Profile": "advice counters record save what_if what_ifs",
    "wavetank.Sampler": (
        "address border compare filter lod_bias max_lod min_lod mip_filter normalized reduction"
    ),
    "wavetank.Stream": (
        "barrier clear copy download fill launch place_copy place_launch present record synchronize timed "
        "upload wait write"
    ),
    "wavetank.SweepResults": "best columns draw failed label save succeeded",
    "wavetank.Tuning": "declined improved module save",
    "wavetank.analysis": "load",
    "wavetank.chips": "load occupancy presets",
    "wavetank.isa": ("Instruction Operand Target decode disassemble mnemonics runs_on target text"),
    "wavetank.isa.Instruction": "encoding mnemonic modifiers operand reads size",
    "wavetank.isa.Operand": "bits code dwords kind op_sel role select value",
    "wavetank.npu": (
        "NPU AssemblyError Fault Flags HostHazard Linear ModelError OperandError Program assemble decode "
        "disassemble encode from_bf16 linear offload to_bf16"
    ),
    "wavetank.npu.NPU": (
        "GEMM GEMV chip cycles discard_weights host instructions l2 layer linear mem_all_clear memcpy_2D "
        "memcpy_3D memcpy_div_2_div memcpy_div_2_host memcpy_host_2_div memset memset_shape memset_weight "
        "profile push_weights queued read_host record replay reset run seconds shape_ram synchronize "
        "weight_ram write_host"
    ),
    "wavetank.npu.Flags": "ALIGN SCALE UPDATE",
    "wavetank.npu.Program": "load packets save words",
    "wavetank.npu.llm": "LanguageModel",
    "wavetank.npu.llm.LanguageModel": "decode encode generate logits stream",
    "wavetank.report": "html load notebook save show text",
    "wavetank.frontends.programs": "run",
    "wavetank.frontends.settings": "Settings",
    "wavetank.frontends.settings.Settings": "advice budget device mode sample stack_bytes threads what_ifs",
    "wavetank.frontends.testing": "cycle_budget no_findings",
    "wavetank.frontends.triton": "on",
}


def resolves(name):
    """Attributes come first: importing `chips.presets` would put that folder in the function's place."""
    found = wavetank
    for part in name.split(".")[1:]:
        if hasattr(found, part):
            found = getattr(found, part)
        elif hasattr(found, "__path__") and importlib.util.find_spec(f"{found.__name__}.{part}"):
            found = importlib.import_module(f"{found.__name__}.{part}")
        else:
            return False
    return True


def missing(names):
    return [name for name in sorted(names) if not resolves(name)]


def names_in(text):
    """Those spelt from `wavetank` or `wt`, those that are imported, and the attributes of the latter."""
    attributes = r"((?:\.[A-Za-z_]\w*)+)"
    yield from (f"wavetank{path}" for path in re.findall(rf"(?<![\w/.-])(?:wavetank|wt){attributes}", text))
    for module, listed in re.findall(r"from (wavetank[\w.]*) import (\([^)]*\)|[\w, ]+)", text):
        for name, alias in re.findall(r"(\w+)(?: as (\w+))?", listed):
            # Without a call after it, report.png is the name of a file.
            paths = re.findall(rf"(?<![\w/.-]){alias or name}{attributes}\(", text)
            yield from (f"{module}.{name}{path}" for path in ("", *paths))


def test_the_released_names_are_still_there():
    assert missing(f"{owner}.{name}" for owner, names in RELEASED.items() for name in names.split()) == []


def test_the_manual_and_the_examples_show_only_names_that_exist():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.py")]
    names = {
        name
        for page in pages
        if page.name not in FOR_CONTRIBUTORS
        for name in names_in(page.read_text(encoding="utf-8"))
    }
    assert {"wavetank.Device", "wavetank.npu.NPU", "wavetank.frontends.programs.run"} <= names
    assert missing(names) == []
