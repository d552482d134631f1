import io
import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.npu.llm import tiny_models
from tests.npu.support import EXAMPLE_WORDS
from wavetank.npu import NPU, to_bf16
from wavetank.support.errors import FileError

EXAMPLES = Path(__file__).parents[3] / "examples" / "npu"
RUN = "npu run dot.s --host host.hex --gemv-weights weights.hex --gemv-scales scales.hex"
RESULT = "0" * 24 + "c0ccbfb8"


@pytest.fixture(autouse=True)
def example(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)


def test_asm_and_disasm(command):
    listing = "".join(f"{word:016x}\n" for word in EXAMPLE_WORDS)
    assert command("npu asm dot.s").out == listing
    command("npu asm dot.s -o dot.bin")
    assert np.fromfile("dot.bin", "<u8").tolist() == EXAMPLE_WORDS
    command("npu disasm dot.bin --encoding -o again.s")
    command("npu asm again.s -o again.hex")
    assert Path("again.hex").read_text() == listing
    assert "flags=align|scale|update" in command("npu disasm again.hex").out


def test_run(command):
    views = "--json p.json --trace p.pftrace --html p.html"
    outcome = command(f"{RUN} --dump-host out.hex --dump-l2 out.bin {views}")
    assert (
        outcome.status == 0 and "(15 cycles)" in outcome.words and "0x00000 -1.4375 -6.375 0" in outcome.words
    )
    lines = Path("out.hex").read_text().splitlines()
    assert (lines[0], len(lines)) == (RESULT, 131_072)
    assert np.fromfile("out.bin", "<u2").reshape(114_688, 8)[1, :2].tolist() == [0xBFB8, 0xC0CC]
    assert json.loads(Path("p.json").read_text())["npu_runs"][0]["cycles"] == 15
    assert Path("p.pftrace").stat().st_size
    assert "<title>dot.s on " in Path("p.html").read_text()


def test_another_chip(command):
    Path("slow.toml").write_text(command("npu chip --set host_port_bits=16").out)
    (run,) = json.loads(command(f"{RUN} --chip slow.toml --set lanes=1 --json -").out)["npu_runs"]
    assert (run["chip"]["name"], run["cycles"]) == ("slow", 1 + 1 + 14 + 8 + 14)


@pytest.mark.parametrize(
    ("dump", "options", "status", "message"),
    [
        (RESULT, "", 0, "matches the host window in all 1 words"),
        (
            "c0cdbfb8",
            "",
            1,
            "Element 1 is -6.375 (0xC0CC) in ours and -6.40625 (0xC0CD) in theirs, 1 ulp apart",
        ),
        ("c0cdbfb8", "", 1, "written by instruction 4 (dot.s:14): MEMCPY from=npu, to=host"),
        ("c0cdbfb8", "", 1, "computed by instruction 3 (dot.s:13): GEMV"),
        ("c0cdbfb8", "--ulps 1", 0, "within the tolerance"),
        ("c0cdbfb8", "--atol 0.03", 1, "differs"),
        ("c0cdbfb8", "--rtol 0.005", 0, "within the tolerance"),
        (f"{RESULT} @20 1 2", "", 1, "in 2 of 3 words. The first is word 0x00020"),
        (f"{RESULT} @20 1 2", "", 1, "No instruction wrote it"),
        (f"{RESULT} xx", "", 0, "matches"),
        ("c0ccbfbx 0", "--ulps 99", 1, "theirs c0ccbfbx"),
        ("@5 0", "", 1, "none of the words that the program wrote"),
        ("@5 x", "", 1, "only unknown"),
    ],
)
def test_expect(command, dump, options, status, message):
    Path("dump.hex").write_text(dump)
    outcome = command(f"{RUN} -q --expect dump.hex {options}")
    assert outcome.status == status and message in outcome.words


def test_expect_l2(command):
    Path("dump.hex").write_text("3ec0c0203f80 c0cc3fb8")
    assert "instruction 3 (dot.s:13): GEMV" in command(f"{RUN} --expect l2=dump.hex").words


def test_a_fault_names_its_line_and_dumps_the_state_before_it(command):
    outcome = command("npu run dot.s --host host.hex --gemv-weights weights.hex --dump-l2 l2.hex")
    assert outcome.status == 1
    assert (
        "dot.s:13: weights fault at instruction 3" in outcome.err and "no --gemv-scales file" in outcome.err
    )
    assert [int(line, 16) for line in Path("l2.hex").read_text().split()[:2]] == [0x3EC0C0203F80, 0]


def test_unused_weights_are_pointed_out(command):
    Path("weights.hex").write_text("1 2 3")
    assert "left 1 of the beats in weights.hex unused" in command(RUN).err


@pytest.mark.parametrize("form", ["hex", "bin"])
def test_a_recording_exports_files_that_run_alike(command, form):
    npu, random = NPU(), np.random.default_rng(0)
    npu.memset_shape(entry=5, a=8, b=1, c=1)
    npu.l2[900] = 3
    with npu.record() as program:
        npu.memcpy_div_2_host(dest=900, src=900, shape_ptr=5)
        y = npu.linear(random.standard_normal((16, 70)))(random.standard_normal((3, 70)))
    program.save("layer.wtnpu")
    assert command(f"npu run layer.wtnpu --export v {'--binary' * (form == 'bin')}").status == 0
    names = ("host", "l2", "gemv_weights", "gemv_scales", "gemm_weights", "gemm_scales")
    options = " ".join(f"--{name.replace('_', '-')} v/{name}.{form}" for name in names)
    outcome = command(
        f"npu run v/program.{form} {options} --dump-host out.bin --expect l2=v/l2_expected.{form}"
    )
    assert (outcome.status, outcome.err) == (0, "")
    assert Path("out.bin").read_bytes() == npu.host.tobytes()
    assert np.array_equal(npu.host[27:33].reshape(3, 16), to_bf16(y))


def test_a_recording_that_no_image_can_hold(refused):
    layer = NPU().linear([[1.0]])
    with layer.npu.record() as program:
        layer([1]), layer([2])
    program.save("twice.wtnpu")
    assert "the host rewrites word 0x00000" in refused("npu run twice.wtnpu --export v")
    assert "holds its own data" in refused("npu run twice.wtnpu --host host.hex")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("npu asm host.hex", "host.hex:2:1: unknown instruction"),
        ("npu asm dot.s -o dot.s", "would replace the input"),
        ("npu asm dot.s -o dot.o", "suffix"),
        ("npu disasm weights.hex", "weights.hex:2:1: '00000000000000000000000000000321' is too long"),
        ("npu run mlp.py", "suffix"),
        ("npu run absent.s", "cannot read absent.s"),
        (f"{RUN} --dump-host host.hex", "would replace the input"),
        (f"{RUN} --export .", "would replace the input host.hex"),
        (f"{RUN} --ulps 1", "--expect"),
        (f"{RUN} --expect host.hex --atol nan", "--atol must be"),
        (f"{RUN} --set lanes=0", "lanes must be"),
        (f"{RUN} --trace p.json", ".pftrace"),
        ("npu generate -m ./absent/model hello", "there is no folder"),
    ],
)
def test_bad_input(refused, line, message):
    assert message in refused(line)


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_generate(command, refused, tmp_path, monkeypatch, family):
    tiny_models.make(tmp_path / "tiny", family, eos_token_id=None)
    outcome = command("npu generate --model tiny 'Once upon' -n 5 --bits 4 --json p.json")
    assert outcome.status == 0 and outcome.out.startswith("Once upon")
    for words in ("Where the cycles went", "vocabulary", "simulated tokens a second", "Host time"):
        assert words in outcome.words
    counters = json.loads(Path("p.json").read_text())["npu_runs"][0]["counters"]
    assert (counters["prompt_tokens"], counters["generated_tokens"]) == (9, 5)
    cycles = json.loads(Path("p.json").read_text())["npu_runs"][0]["cycles"]
    assert counters["first_token_seconds"] + 4 / counters["tokens_per_second"] == pytest.approx(
        cycles / 400e6
    )
    assert "context of tiny holds 64" in refused(f"npu generate --model tiny {'a' * 65}")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"a" * 62 + b"\r\n")))
    assert "end of the context" in command("npu generate --model tiny -q -").err


def test_generate_with_unusual_input(command, refused, tmp_path, monkeypatch):
    tiny_models.make(tmp_path / "tiny", "llama", num_hidden_layers=1, my_note=1)
    assert "my_note = 1, which wavetank would ignore" in refused("npu generate -m tiny hi")
    line = "npu generate -m tiny --ignore-key my_note -q -n 1"
    outcome = command(f"{line} hi")
    assert outcome.status == 0 and outcome.err.startswith("wavetank: tiny stores the tensor 'layers.1.")
    tiny_models.make(tmp_path / "tiny", "llama")
    monkeypatch.setattr("wavetank.npu.llm.tensors.Tensors.read", None)
    for size, message in (1 << 20, "has at least"), (65 << 20, "no context holds"):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"a" * size)))
        assert message in refused(f"{line} -")


def test_generate_changes_no_byte_of_its_text(command, refused, tmp_path, monkeypatch):
    tiny_models.make(tmp_path / "tiny", "gpt2")
    Path("old.txt").write_bytes(b"caf\xe9 au lait")
    assert "old.txt has bytes that are not UTF-8" in refused("npu generate -m tiny --calibration old.txt hi")
    assert "not valid Unicode" in refused("npu generate -m tiny caf\udce9")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"caf\xe9")))
    assert "the prompt has bytes that are not UTF-8" in refused("npu generate -m tiny -")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("café \ufffd".encode())))
    assert command("npu generate -m tiny -q -n 1 -").out.startswith("café \ufffd")


@pytest.mark.parametrize(
    ("option", "name"),
    [
        ("--dump-host mine.hex", "mine.hex"),
        ("--dump-l2 mine.bin", "mine.bin"),
        ("--export out", "out/l2_expected.hex"),
        ("--export out --binary", "out/listing.txt"),
    ],
)
def test_only_our_own_files_are_replaced(command, refused, option, name):
    Path("out").mkdir()
    Path(name).write_text("0123\n")
    assert "a file of that name exists" in refused(f"{RUN} {option}")
    assert Path(name).read_text() == "0123\n" and len(list(Path("out").iterdir())) <= 1
    Path(name).unlink()
    assert [command(f"{RUN} {option}").status for _ in range(2)] == [0, 0]


def test_a_recording_replaces_only_a_recording(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with NPU().record() as program:
        pass
    Path("mine.wtnpu").write_text("notes")
    with pytest.raises(FileError, match="is not a recorded NPU program"):
        program.save("mine.wtnpu")
    assert Path("mine.wtnpu").read_text() == "notes"
    for _ in range(2):
        program.save("new.wtnpu")


def test_the_python_example(capsys):
    runpy.run_path(str(EXAMPLES / "mlp.py"))
    assert "four weight ports" in capsys.readouterr().out
