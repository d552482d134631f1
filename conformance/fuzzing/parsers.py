"""Damaged input for each parser of ours. A case takes a seeded generator, and may raise only `wt.Error`."""

import functools
import re
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np

import wavetank as wt
from tests.binary import samples
from wavetank import binary, chips, isa, npu, report
from wavetank.binary import elf
from wavetank.cli.arguments import sweep_file, values
from wavetank.code.flow import Flow
from wavetank.code.liveness import Liveness
from wavetank.isa.targets import BASES
from wavetank.record import storage

ROOT = Path(__file__).parents[2]
EDGES = [
    0,
    1,
    2,
    3,
    4,
    8,
    63,
    64,
    255,
    256,
    4096,
    2**16 - 1,
    2**24,
    2**31 - 1,
    2**31,
    2**32 - 1,
    2**63,
    2**64 - 1,
]
NUMBERS = [
    *map(str, EDGES),
    "-1",
    "-0",
    "0.5",
    "1e308",
    "1e-320",
    "1e999",
    "nan",
    "inf",
    "0x",
    "9" * 5000,
    "٣",
    "1_0",
]
PIECES = [
    *"[](){},=\"'#;:.@-+*/<>%\\\n\t \0é\ufeff",
    "**",
    "<<",
    "[]",
    "{}",
    '""',
    "true",
    "(" * 3000,
    "[" * 3000,
]
TOKEN = re.compile(r"\w+(?:\.\d+)?|\s+|.", re.DOTALL)


def damaged_bytes(rng, data, spans=()):
    """Mostly whole fields set to edge values, in one of `spans` if there are any."""
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 4))):
        span = rng.choice(spans) if spans and rng.random() < 0.9 else range(len(data))
        width = rng.choice((1, 1, 2, 4, 8))
        place = rng.choice(span) // width * width
        old = int.from_bytes(data[place : place + width], "little")
        new = rng.choice(
            (rng.choice(EDGES), rng.getrandbits(64), old + 1, old - 1, old ^ 1 << rng.randrange(8 * width))
        )
        data[place : place + width] = (new % 256**width).to_bytes(width, "little")
    return bytes(data[: rng.randrange(len(data))] if rng.random() < 0.05 else data)


def damaged_text(rng, text):
    tokens = TOKEN.findall(text)
    numbers = [place for place, token in enumerate(tokens) if token[0].isdigit()]
    for _ in range(rng.choice((1, 1, 2, 3))):
        if numbers and rng.random() < 0.5:
            tokens[rng.choice(numbers)] = rng.choice(NUMBERS[: len(EDGES)] if rng.random() < 0.5 else NUMBERS)
        else:
            place = rng.randrange(len(tokens))
            new = rng.choice((rng.choice(PIECES), rng.choice(tokens), ""))
            tokens[place] = rng.choice((new, new + tokens[place]))
    return "".join(tokens)


@functools.cache
def _device():
    return wt.Device(instruction_budget=2000, threads=1)


@functools.cache
def _objects():
    """A linked object with types and lines, and a relocatable one, each with the spans of its parts."""
    text = samples.kernel("s_getpc_b64 s[0:1]\ns_add_u32 s0, s0, x@rel32@lo", rest=".data\nx: .quad k")
    found = []
    for data in (samples.hip(flags=["-g"]).data, samples.assemble(text, Path(), "-g")):
        (table,) = struct.unpack_from("<Q", data, 40)
        sections = [each for each in elf.Elf(data, "").sections if each.size and each.type != elf.SHT_NOBITS]
        spans = [range(each.offset, each.offset + each.size) for each in sections]
        essential = [span for span, each in zip(spans, sections, strict=True) if "debug" not in each.name]
        found.append((data, [range(64), *[range(table, len(data))] * 4, *spans, *essential]))
    return found


def code_object(rng):
    data, spans = _objects()[rng.random() < 0.25]
    (code,) = binary.read(damaged_bytes(rng, data, spans), "fuzz")
    for attribute in ("printf_formats", "functions", "variables"):
        with suppress(wt.Error):
            getattr(code, attribute)
    for info in code.kernels.values():
        _ = info.signature, [each.dtype for each in info.arguments or ()], code.line(info.entry)
        Liveness(Flow(code, info))
    if not code.relocatable:  # Loading one would only fuzz the linker.
        for kernel in _device().load(code).kernels:
            launch, x = kernel[1, 32], np.ones(32, np.float32)
            str(rng.choice((launch, launch.check, launch.profile))(bytes(8), x, x.copy()))


def bundle(rng):
    data = samples.bundle({"hipv4-amdgcn-amd-amdhsa--gfx1010": _objects()[1][0]})
    if rng.random() < 0.7:
        data = damaged_bytes(rng, data, [range(160)])
    if rng.random() < 0.6:
        data = samples.compressed(data, rng.randint(1, 3), rng.randint(0, 1))
        data = damaged_bytes(rng, data, [range(48)]) if rng.random() < 0.7 else data
    for code in binary.read(data + bytes(rng.randrange(9)) + data * rng.randrange(2), "fuzz"):
        _ = code.kernels


def decoder(rng):
    target, wave = rng.choice(BASES), rng.choice((32, 64))
    sparse = rng.getrandbits(2048) & rng.choice((rng.getrandbits(2048), -1))
    data = (sparse | sum(rng.getrandbits(9) << bit for bit in range(23, 2048, 64))).to_bytes(256, "little")
    data = data[: rng.randrange(200, 257)]
    assert isa.disassemble(data, target, wave)
    for offset in range(0, len(data), 4):
        with suppress(wt.Error):
            assert offset + isa.decode(data, offset, target, wave).size <= len(data)


def npu_assembly(rng):
    words = npu.assemble(damaged_text(rng, (ROOT / "examples/npu/dot.s").read_text()))
    assert npu.assemble(npu.disassemble(words)) == words
    with suppress(wt.Error):
        npu.NPU().run(words)


def npu_words(rng):
    machine, words = npu.NPU(), npu.assemble((ROOT / "examples/npu/dot.s").read_text())
    words = [
        word ^ rng.getrandbits(64) & rng.getrandbits(64) & rng.getrandbits(64) & -rng.randrange(2)
        for word in words
    ]
    assert npu.assemble(npu.disassemble(words)) == words
    for word in words:
        with suppress(wt.Error):
            machine.run([word])
    str(machine.profile())


@functools.cache
def _saxpy(target):
    return wt.Device(_preset_of(target)).compile(ROOT / "examples/saxpy.hip").codes[0]


def _preset_of(target):
    return next(name for name in chips.presets() if chips.load(name).target == target)


def chip_file(rng):
    """A chip that is accepted must also profile a kernel."""
    preset = rng.choice(("rx5700xt", "vega64"))
    chip = chips.load(preset)
    keys = rng.sample([key for key, value in chip.as_dict().items() if isinstance(value, int | float)], 3)
    lines = [f"{key} = {rng.choice((getattr(chip, key), *EDGES[:11]))}".lower() for key in keys]
    text = f'base = "{preset}"\n' + "\n".join(lines)
    Path("chip.toml").write_text(damaged_text(rng, text) if rng.random() < 0.3 else text)
    x = np.ones(512, np.float32)
    gpu = wt.Device("chip.toml", threads=1)
    profile = gpu.load(_saxpy(chip.target))["saxpy"][4, 128].profile(2, x, x, 512)
    assert set(x) == {3}
    str(profile)


ARGUMENTS = [
    *("f32[4,4]=random(-5,5)", "bf16[3]=normal(0,1)", "i32[4]=3,1,4,1", "u8[8]=arange", "bool[2]=random"),
    *("u32=512", "f16=1,2", "1,2.5,3", "2.0f", "a.npy", "u8[4]=@a.npy", "i64[2]=random(0,9)", "f64[2x2]=2.5"),
]


def argument(rng):
    np.save("a.npy", np.arange(4))
    if rng.random() < 0.2:
        Path("a.npy").write_bytes(damaged_bytes(rng, Path("a.npy").read_bytes()))
        values.parse_all(["a.npy"], 0)
    text = damaged_text(rng, rng.choice(ARGUMENTS))
    if not re.search(r"\[[^\]]*(\d{8}|\d{4}\D+\d{4})", text):  # Gigabytes are allowed, and take their time.
        values.parse_all([text], 0)


SWEEP = """
format = 1
source = "chip.toml"
device = ["rx5700xt", "vega64"]
wave = [32, 64]
block = [64, [8, 8], "TILE, TILE"]
grid = "cdiv(N, block_x), 2 ** 3 if N > 5 else 1 << 2"
lds = "4 * N"
args = ["f32[{N}]=random", 2.5, "{N // 2}"]
where = "1 <= TILE < 9 and not N % 2"
samples = 5
seed = 1
budget = 1e6
timeout = 10
plot = { x = "TILE" }
parameters = { N = 256 }
defines = { TILE = [4, 8], NAME = "a" }
chip = { clock_mhz = [1000, 1500.5] }
"""


def sweep(rng):
    Path("chip.toml").touch()
    Path("sweep.toml").write_text(damaged_text(rng, SWEEP))
    plan = sweep_file.plan("sweep.toml")
    for point in plan.points[:20]:
        with suppress(wt.Error):
            plan.job(point).identity()


@functools.cache
def _profile():
    x = np.ones(32, np.float32)
    return storage.to_json(_device().load(_saxpy("gfx1010"))["saxpy"][1, 32].profile(2, x, x, 32).record)


def saved_profile(rng):
    tokens = TOKEN.findall(_profile())
    numbers = [place for place, token in enumerate(tokens) if token[0].isdigit()]
    for place in rng.sample(numbers, rng.choice((1, 4, 16))):
        tokens[place] = rng.choice(("0", "0", "1", "1", str(2**31), str(2**63), "-1"))
    Path("profile.json").write_text("".join(tokens))
    record = storage.load("profile.json")
    report.text(record)
    str(wt.compare(record, record))


CASES = [code_object, bundle, decoder, npu_assembly, npu_words, chip_file, argument, sweep, saved_profile]
