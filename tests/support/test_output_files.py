"""An output replaces only our own earlier file of its kind."""

import errno
import os

import numpy as np
import pytest

import wavetank as wt
from wavetank.support import output_files
from wavetank.support.errors import FileError
from wavetank.support.output_files import ARRAY, MAKE_RULES, NPU_LISTING


@pytest.fixture(params=["attributes", "no attributes"])
def folder(request, tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    if request.param == "no attributes":
        monkeypatch.setattr(os, "setxattr", unsupported, raising=False)
    return tmp_path


def test_a_stamp_holds_for_one_kind_and_until_the_file_is_edited(folder):
    path = folder / "out"
    output_files.write(path, ARRAY, b"first")
    output_files.write(path, ARRAY, b"second")
    with pytest.raises(FileError, match="is not an NPU listing"):
        output_files.write(path, NPU_LISTING, b"third")
    assert path.read_bytes() == b"second"
    path.write_bytes(b"edited")
    with pytest.raises(FileError, match="choose another name, or delete that file"):
        output_files.write(path, ARRAY, b"fourth")
    assert path.read_bytes() == b"edited"


def test_links_lead_to_the_file_that_is_judged(folder):
    (folder / "link").symlink_to(folder / "out")
    for data in (b"first", b"second"):
        output_files.write(folder / "link", ARRAY, data)
    assert (folder / "out").read_bytes() == b"second"
    (folder / "out").write_bytes(b"theirs")
    assert not output_files.may_replace(folder / "link", ARRAY)


def test_an_empty_file_holds_nothing_to_lose(tmp_path):
    (tmp_path / "made by mktemp").touch()
    output_files.write(tmp_path / "made by mktemp", ARRAY, b"new")
    assert (tmp_path / "made by mktemp").read_bytes() == b"new"


def test_an_open_descriptor_is_written_to_where_it_stands(tmp_path):
    log = tmp_path / "log"
    log.write_bytes(b"earlier\n")
    with open(log, "ab") as stream:
        output_files.write(f"/dev/fd/{stream.fileno()}", ARRAY, b"later\n")
    assert log.read_bytes() == b"earlier\nlater\n"


@pytest.mark.parametrize(
    ("text", "is_rules"),
    [
        ("a.o: a.hip \\\n  my\\ folder/a.h\n\nmy\\ folder/a.h:\n", True),
        ("a.o: \\\n a.hip\n", True),
        ("".join(f"a.o: header{number}.h\n" for number in range(9999)), True),
        ("app: a.o\n\thipcc a.o -o app\n", False),
        ("CC := hipcc\n", False),
        ("// Author: someone\nint x;\n", False),
        ("#define N 4\n", False),
    ],
    ids=range(7),
)
def test_lists_of_dependencies_are_told_from_makefiles_and_headers(tmp_path, text, is_rules):
    (tmp_path / "file").write_text(text)
    assert output_files.may_replace(tmp_path / "file", MAKE_RULES) == is_rules


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("p.json", b'{"name": "my-package"}'),
        ("p.html", b'<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n<title>Mine</title>'),
        ("p.pftrace", b"\x0a\x04\x50\x02\x40\x01"),
    ],
)
def test_a_profile_replaces_an_earlier_one_and_no_other_file_of_its_format(tmp_path, name, theirs):
    launch = wt.Device().compile("__global__ void k(int* x) { *x = 1; }", lang="hip")["k"][1, 1]
    profile, path = launch.profile(np.zeros(1, np.int32)), tmp_path / name
    profile.save(path)
    (tmp_path / f"copy of {name}").write_bytes(path.read_bytes())
    profile.save(tmp_path / f"copy of {name}")
    path.write_bytes(theirs)
    with pytest.raises(FileError, match="from wavetank"):
        profile.save(path)
    assert path.read_bytes() == theirs


@pytest.mark.parametrize("name", ["picture.png", "picture.npy"])
def test_an_image_replaces_a_users_file_only_when_told_to(tmp_path, name):
    image, path = wt.Device().image(np.zeros((2, 2, 4), np.uint8)), tmp_path / name
    path.write_bytes(b"theirs")
    with pytest.raises(FileError, match="as wavetank saved it"):
        image.save(path)
    assert path.read_bytes() == b"theirs"
    image.save(path, overwrite=True)
    image.save(path)
    assert path.read_bytes()[1:4] in (b"PNG", b"NUM")
