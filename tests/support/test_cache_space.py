"""The cache is private to its user, stays within its limit, and can be shown and cleared."""

import os
import stat
import time

import pytest

from wavetank import toolchain
from wavetank.cli import main
from wavetank.support import cache, cached_folders, eviction
from wavetank.support.errors import Error

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it uses owners and modes")
as_root = pytest.mark.skipif(os.name != "posix" or os.geteuid(), reason="only root can give a file away")

STRANGER = 54321
KEY = cache.key("a name")


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("WAVETANK_CACHE", str(tmp_path / "cache"))
    earlier = os.umask(0)
    yield tmp_path / "cache"
    os.umask(earlier)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def program(text):
    return (
        cached_folders.kept("programs", KEY, "main", lambda folder: (folder / "main").write_text(text))
        / "main"
    )


def age(path, hours):
    os.utime(path, (0, time.time() - 3600 * hours))


def test_a_sources_text_is_private_in_the_cache(root):
    toolchain.compile("s_nop 0 ; my secret", lang="asm", target="gfx900")
    (entry,) = (path for path in root.rglob("*") if path.is_file() and b"my secret" in path.read_bytes())
    assert [mode(path) for path in (entry, entry.parent, root)] == [0o600, 0o700, 0o700]


def test_a_cache_that_was_open_to_all_is_closed(root):
    for name in ("kernels", "debug"):
        (root / name).mkdir(0o777, parents=True)
    assert cache.read("kernels", KEY) is None
    assert [mode(path) for path in (root, root / "kernels", root / "debug")] == [0o755, 0o700, 0o700]


@as_root
@pytest.mark.parametrize("given", [".", "kernels", f"kernels/{KEY}"])
def test_another_users_entry_is_never_read(root, given):
    cache.write("kernels", KEY, b"theirs")
    os.chown(root / given, STRANGER, STRANGER)
    assert cache.read("kernels", KEY) is None


@as_root
@pytest.mark.parametrize("given", [".", "programs", f"programs/{KEY}", f"programs/{KEY}/main"])
def test_another_users_program_is_never_run(root, given, capsys):
    program("theirs")
    os.chown(root / given, STRANGER, STRANGER)
    assert program("ours").read_text() == "ours"
    assert capsys.readouterr().err.count("belongs to another user") == (KEY not in given)


def test_a_link_in_an_entrys_place_leads_no_write_out_of_the_cache(root, tmp_path):
    (root / "kernels").mkdir(parents=True)
    (tmp_path / "mine").write_text("mine")
    (root / "kernels" / KEY).symlink_to(tmp_path / "mine")
    cache.write("kernels", KEY, b"entry")
    assert ((tmp_path / "mine").read_text(), cache.read("kernels", KEY)) == ("mine", b"entry")


def test_what_was_used_longest_ago_gives_way(root, monkeypatch):
    monkeypatch.setenv(eviction.VARIABLE, "1")
    download = cached_folders.kept("device-libs", "pinned", "a", lambda folder: (folder / "a").touch())
    old_program, names = program("old"), [cache.key(str(number)) for number in range(100)]
    for path in (download, old_program.parent):
        age(path, 1000)
    for number, name in enumerate(names):
        cache.write("kernels", name, bytes(30_000))
        age(root / "kernels" / name, 200 - number)
        assert cache.read("kernels", names[0])
        assert sum(path.stat().st_size for path in root.rglob("*") if path.is_file()) <= 1 << 20
    assert [(root / "kernels" / names[number]).exists() for number in (0, 1, 90)] == [True, False, True]
    assert download.exists() and not old_program.exists()


def test_a_lower_limit_applies_at_the_next_write(root, monkeypatch):
    cache.write("native/cpu", KEY, bytes(2 << 20))
    monkeypatch.setenv(eviction.VARIABLE, "1")
    cache.write("kernels", KEY, b"")
    assert cache.read("native/cpu", KEY) is None


@pytest.mark.parametrize("text", ["2G", "0", "-1", "1.5"])
def test_a_bad_limit_is_named(monkeypatch, text):
    monkeypatch.setenv(eviction.VARIABLE, text)
    with pytest.raises(Error, match=f"WAVETANK_CACHE_MIB is '{text}'"):
        cache.write("kernels", KEY, b"")


def test_the_command_shows_and_clears_only_what_is_ours(root, capsys):
    def command(*words):
        with pytest.raises(SystemExit) as stop:
            main(["cache", *words])
        assert not stop.value.code
        return " ".join(capsys.readouterr().out.split())

    assert "holds 0 B" in command() and not root.exists()
    cache.write("kernels", KEY, bytes((1 << 20) - 32))
    built = program("built")
    theirs = [root / "notes.txt", root / "kernels" / "saxpy.hip", root / "programs" / "mine" / "main.hip"]
    for path in theirs:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    assert "1 MiB compiled kernels (1) 8 KiB HIP programs (1)" in command("info")
    assert command("clear") == f"Removed 1.01 MiB from {root}."
    assert cache.read("kernels", KEY) is None and not built.exists()
    assert all(path.exists() for path in theirs)
