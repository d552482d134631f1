"""No command replaces a file that is not its own earlier output."""

from pathlib import Path

import numpy as np
import pytest

LAUNCH = "{examples}/saxpy.hip -g 1 -b 64 -a 2.0 -a f32[64]=ones -a f32[64] -a 64"
THEIRS = {
    "test_a.py": b'print("a")\n',
    "package.json": b'{"format": "theirs"}\n',
    "index.html": b"<!DOCTYPE html>\n<p>Mine\n",
    "data.bin": bytes(range(16)),
    "prog.s": b"; written by hand\n",
}


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("check --json test_a.py test_b.py", "test_a.py"),
        ("check --sarif package.json test_b.py", "package.json"),
        ("run --json test_a.py python test_a.py", "test_a.py"),
        ("profile --html index.html test_b.py", "index.html"),
        ("profile --trace test_a.py test_b.py", "test_a.py"),
        (f"run {LAUNCH} --json package.json", "package.json"),
        (f"run {LAUNCH} --json package.json --overwrite", "package.json"),
        (f"run {LAUNCH} --save y=data.bin", "data.bin"),
        (f"tune {LAUNCH} -o data.bin", "data.bin"),
        (f"compare {LAUNCH} -d vega64,mi210 --json package.json", "package.json"),
        ("demo --html index.html", "index.html"),
        ("devices --json package.json", "package.json"),
        ("occupancy --vgprs 8 --json test_a.py", "test_a.py"),
        ("npu asm prog.s -o data.bin", "data.bin"),
        ("npu disasm data.bin -o prog.s", "prog.s"),
    ],
)
def test_a_users_file_survives_and_nothing_runs(refused, line, name):
    for each, data in THEIRS.items():
        Path(each).write_bytes(data)
    Path("test_b.py").write_text("open('ran', 'w')")
    assert f"cannot write {name}: a file of that name exists, and is not" in refused(line)
    assert Path(name).read_bytes() == THEIRS[name]
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "line",
    [
        f"run {LAUNCH} --json out --save y=y.npy --save x=x.bin",
        f"check {LAUNCH} --json out --sarif out.sarif",
        f"profile {LAUNCH} --no-advice --json out --trace out.pftrace --html out.html",
    ],
)
def test_a_command_can_be_repeated(command, line):
    assert [command(line).status for _ in range(2)] == [0, 0]


def test_a_saved_profile_gives_way_only_to_another(command, refused):
    for name in ("a.json", "b.json", "c.json"):
        assert command(f"profile {LAUNCH} --no-advice --json {name}").status == 0
    before = Path("a.json").read_bytes()
    assert "cannot write a.json" in refused("compare --json a.json b.json c.json")
    assert Path("a.json").read_bytes() == before


def test_overwrite_lets_save_replace_a_users_array(command, refused):
    np.save("y.npy", np.arange(3))
    assert "add --overwrite" in refused(f"run {LAUNCH} --save y=y.npy")
    assert command(f"run {LAUNCH} --save y=y.npy --overwrite").status == 0
    assert np.load("y.npy").tolist() == [2.0] * 64
