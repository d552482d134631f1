"""The cache is shared, interrupted, damaged and short of room, and results stay right."""

import os
import platform
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import wavetank
from wavetank.support import cache, cached_folders, files

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it uses Linux's limits and signals")

# It builds native code and assembles a kernel: both kinds of entry, at the least cost.
PROGRAM = """
import os, sys
exec(os.environ.get("PRELUDE", ""))
import wavetank as wt
from wavetank import toolchain
from wavetank.native import compiled

@compiled
def double(n: int) -> int:
    return 2 * n

@compiled
def square(n: int) -> int:
    return n * n

print(double(5), square(5))
if "assemble" in sys.argv:
    try:
        code = toolchain.compile("s_nop 0x1234", lang="asm", target="gfx900")
        print(bytes.fromhex("341280bf") in code.data)
    except wt.Error as error:
        print(error)
"""
RIGHT = "10 25\nTrue\n"

KILL_BEFORE_RENAME = "sys.addaudithook(lambda event, _: event == 'os.rename' and os.kill(os.getpid(), 9))"
# Permissions do not bind root, so the refusal is made here.
READ_ONLY = """
def refuse(event, arguments):
    writes = event in ("os.mkdir", "os.rename", "os.remove") or event == "open" and arguments[2] & 3
    if writes and str(arguments[0]).startswith(os.environ["WAVETANK_CACHE"]):
        raise OSError(30, "Read-only file system")
sys.addaudithook(refuse)
"""


def file_size_limit(size):
    """As on a full disk, a write stores what fits and then fails."""
    return f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"


class Machine:
    def __init__(self, folder):
        self.cache, self.script, self.temporary = folder / "cache", folder / "program.py", folder / "tmp"
        self.script.write_text(PROGRAM)
        self.temporary.mkdir()

    def run(self, *arguments, status=0, **variables):
        own = {"WAVETANK_CACHE": str(self.cache), "TMPDIR": str(self.temporary), "WAVETANK_PROGRESS": "0"}
        command = [sys.executable, "-B", self.script, *arguments]
        done = subprocess.run(
            command, env=os.environ | own | variables, capture_output=True, text=True, timeout=120
        )
        assert (done.returncode, done.stderr) == (status, "")
        return done.stdout

    def entries(self):
        found = (path for path in sorted(self.cache.rglob("*")) if not path.name.startswith("written-"))
        return {path: path.stat().st_ino for path in found if path.is_file()}

    def drafts(self):
        return list(self.cache.rglob(f"{files.DRAFT_PREFIX}*"))


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_two_processes_fill_one_empty_cache(machine):
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(machine.run, ["assemble"] * 2)) == [RIGHT] * 2
    built = machine.entries()
    assert machine.drafts() == []
    assert machine.run("assemble") == RIGHT
    assert machine.entries() == built


def test_a_kill_during_a_build_leaves_a_draft_that_is_ignored_and_later_swept(machine):
    machine.run(status=-signal.SIGKILL, PRELUDE=KILL_BEFORE_RENAME)
    (draft,) = machine.drafts()
    assert list(machine.entries()) == [draft]
    os.utime(draft, (0, time.time() - 3 * 24 * 3600))
    fresh = draft.with_name(f"{files.DRAFT_PREFIX}of-a-running-process")
    fresh.touch()
    assert machine.run() == "10 25\n"
    assert machine.drafts() == [fresh]


def test_a_read_only_cache_is_used_as_far_as_it_goes(machine):
    machine.run()
    built = machine.entries()
    assert machine.run("assemble", PRELUDE=READ_ONLY) == RIGHT
    assert machine.entries() == built


def test_a_full_disk_stops_only_the_compiler_and_leaves_nothing_behind(machine):
    first, error = machine.run("assemble", PRELUDE=file_size_limit(64)).split("\n", 1)
    assert first == "10 25"
    assert error.startswith("cannot ")
    assert machine.entries() == {}
    assert list(machine.temporary.iterdir()) == []
    assert machine.run("assemble") == RIGHT


def test_a_full_disk_keeps_the_old_file(machine):
    old = machine.temporary / "profile.json"
    old.write_text("old")
    machine.script.write_text(
        f"import wavetank as wt; from wavetank.support import files; {file_size_limit(64)}\n"
        f"try: files.write_bytes({str(old)!r}, bytes(100))\n"
        "except wt.FileError as error: print(error)"
    )
    assert machine.run() == f"cannot write {old}: file too large\n"
    assert [(path, path.read_text()) for path in machine.temporary.iterdir()] == [(old, "old")]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it names an x86 CPU")
def test_code_for_another_cpu_is_never_loaded(machine):
    assert machine.run(WAVETANK_CPU="x86-64") == "10 25\n"
    foreign = machine.entries()
    assert machine.run() == "10 25\n"
    own = [path for path in machine.entries() if path not in foreign]
    assert [path.name for path in own] == [path.name for path in foreign]
    for source, target in zip(foreign, own, strict=True):  # As a careless merge of two caches would.
        shutil.copyfile(source, target)
    assert machine.run() == "10 25\n"
    assert all(a.read_bytes() != b.read_bytes() for a, b in zip(foreign, own, strict=True))


def test_an_unknown_cpu_is_named(machine):
    hook = "sys.excepthook = lambda kind, error, trace: print(kind.__name__, error)"
    assert machine.run(status=1, PRELUDE=hook, WAVETANK_CPU="abacus").startswith(
        "Error WAVETANK_CPU is 'abacus'"
    )


def test_ctrl_c_while_llvmlite_frees_an_object(machine):
    interrupt = """
import signal, traceback
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background shell ignores it.
def building():
    return any(frame.name in ("_build", "_link") for frame in traceback.extract_stack())
def watch(frame, event, argument):
    caller = frame.f_back and frame.f_back.f_code.co_name
    if (event, frame.f_code.co_name, caller) == ("return", "__call__", "close") and building():
        sys.setprofile(None)
        os.kill(os.getpid(), 2)
try:
    sys.setprofile(watch)
    double(1)
except KeyboardInterrupt:
    print("interrupted")
"""
    machine.script.write_text(PROGRAM.replace("print(double", f"{interrupt}\nprint(double"))
    assert machine.run() == "interrupted\n10 25\n"


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[-1] ^= 1
    path.write_bytes(data)


DAMAGE = {
    "a flipped bit": flip_a_bit,
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-1]),
    "empty": lambda path: path.write_bytes(b""),
    "zeros": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "another file's contents": lambda path: shutil.copyfile(path.with_name("other"), path),
    "a folder": lambda path: (path.unlink(), path.mkdir()),
    "gone": lambda path: path.unlink(),
}


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WAVETANK_CACHE", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_a_miss_and_can_be_written_again(empty_cache, damage):
    cache.write("section", "entry", b"right")
    cache.write("section", "other", b"wrong")
    DAMAGE[damage](empty_cache / "section" / "entry")
    assert cache.read("section", "entry") is None
    cache.write("section", "entry", b"right")
    assert cache.read("section", "entry") == b"right"


def fill(folder):
    for name in ("landmark", "library", "other"):
        (folder / name).write_text(name)


def must_not_fill(folder):
    raise AssertionError("it was made again")


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_folder_is_made_again(empty_cache, damage):
    folder = cached_folders.kept("section", "name", "landmark", fill)
    assert cached_folders.kept("section", "name", "landmark", must_not_fill) == folder
    DAMAGE[damage](folder / "library")
    assert cached_folders.kept("section", "name", "landmark", fill) == folder
    assert (folder / "library").read_text() == "library"


def test_a_folder_without_checksums_is_made_again(empty_cache):
    (folder := empty_cache / "section" / "name").mkdir(parents=True)
    (folder / "landmark").write_text("planted")
    assert (cached_folders.kept("section", "name", "landmark", fill) / "landmark").read_text() == "landmark"


def test_a_folder_that_the_cache_has_no_room_for_is_made_elsewhere(empty_cache):
    def fill_unless_in_cache(folder):
        fill(folder)
        if folder.is_relative_to(empty_cache):
            raise OSError(28, "No space left on device")

    folder = cached_folders.kept("section", "no room", "landmark", fill_unless_in_cache)
    assert (folder / "library").read_text() == "library"
    assert list((empty_cache / "section").iterdir()) == []


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A stand-in for wavetank's own folder."""
    sources = {
        "top/code.py": "from wavetank import (\n first,\n second,\n)\ndef f():\n import wavetank.third.part",
        "first/__init__.py": "from wavetank.below.part import name",
        **dict.fromkeys(["second/a.py", "second/tables/rows.txt", "second/chip.toml", "third/part.py"], ""),
        **dict.fromkeys(["below/part.py", "unused/part.py"], ""),
    }
    for name, text in sources.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cache, "_PACKAGE", tmp_path)
    for name in ("code_key", "source_key", "_package_imports"):
        monkeypatch.setattr(cache, name, getattr(cache, name).__wrapped__)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "matters"),
    [
        *(
            (name, True)
            for name in ("top/code.py", "below/part.py", "third/part.py", "second/tables/rows.txt")
        ),
        *((name, False) for name in ("second/chip.toml", "unused/part.py")),
    ],
)
def test_the_key_of_code_covers_all_that_it_imports(package, name, matters):
    before = cache.code_key(str(package / "top/code.py"))
    with open(package / name, "a") as stream:
        stream.write("\n# An edit.")
    assert (cache.code_key(str(package / "top/code.py")) != before) == matters


def test_the_key_of_code_is_made_from_the_package_itself():
    assert Path(wavetank.__file__).parent == cache._PACKAGE
