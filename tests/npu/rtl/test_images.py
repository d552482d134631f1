import numpy as np
import pytest

from wavetank.npu.rtl import images
from wavetank.npu.rtl.comparison import Tolerance
from wavetank.support.errors import FileError


def read(tmp_path, data, kind=images.SCALES, **options):
    (tmp_path / "a.hex").write_bytes(data)
    return images.read_image(tmp_path / "a.hex", kind, 16, **options)


def test_element_0_is_the_last_digits_and_the_first_bytes(tmp_path):
    word = np.arange(0x100, 0x108, dtype=np.uint16)[None]
    for name in ("a.hex", "a.BIN"):
        images.write(tmp_path / name, word, images.WORDS)
        assert np.array_equal(images.read_stream(tmp_path / name, images.WORDS), word)
    assert (tmp_path / "a.hex").read_text() == "01070106010501040103010201010100\n"
    assert (tmp_path / "a.BIN").read_bytes()[:4] == b"\x00\x01\x01\x01"


def test_all_that_readmemh_allows(tmp_path):
    image = read(tmp_path, b"\xef\xbb\xbf// 0x0\r\n1 3F_80\t0xAb/* 7\r\n7 */@5 00c0 // 9\r\n@0\r\n2")
    assert image.rows.ravel().tolist() == [2, 0x3F80, 0xAB, 0, 0, 0xC0]
    assert image.given.tolist() == [True, True, True, False, False, True]
    with pytest.raises(FileError, match="leaves out scale 0x3"):
        images.read_stream(tmp_path / "a.hex", images.SCALES)


def test_a_dump_may_have_unknown_digits(tmp_path):
    assert read(tmp_path, b"xxxx 0x12 00zZ 0x0012 1", dump=True).unknown == {0: "xxxx", 1: "0x12", 2: "00zz"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"1\n 12345", "2:2: '12345' is too long for one scale of 16 bits"),
        (b"1, 2", "1:1: '1,' is not a hex number"),
        (b"-1", "not a hex number"),
        (b"/*\n*/ 12xx", "2:4: '12xx' has unknown"),
        (b"@10 1", "1:5: address 0x10 is past the last scale"),
        (b"@" + b"f" * 99, "too long for an address"),
        (b"1 /* 2", "1:3: this comment is never closed"),
    ],
)
def test_bad_hex(tmp_path, text, message):
    with pytest.raises(FileError, match=message):
        read(tmp_path, text)


def test_bad_binary_and_suffix(tmp_path):
    (tmp_path / "a.bin").write_bytes(bytes(40))
    with pytest.raises(FileError, match="no whole number of 16-byte words"):
        images.read_image(tmp_path / "a.bin", images.WORDS, 9)
    with pytest.raises(FileError, match="at most 9 fit"):
        images.read_image(tmp_path / "a.bin", images.SCALES, 9)
    with pytest.raises(FileError, match="suffix"):
        images.read_stream(tmp_path / "a.dat", images.WORDS)


@pytest.mark.parametrize(
    ("tolerance", "ours", "theirs", "agrees"),
    [
        (Tolerance(), 0x0000, 0x8000, False),
        (Tolerance(ulps=1), 0x0000, 0x8000, True),
        (Tolerance(ulps=2), 0x0001, 0x8001, True),
        (Tolerance(ulps=1), 0x3F80, 0x3F82, False),
        (Tolerance(ulps=1), 0x7F7F, 0x7F80, False),  # Infinity is near nothing.
        (Tolerance(ulps=1), 0x7FC0, 0x7FC0, True),
        (Tolerance(absolute=0.5), 0x3F80, 0x3FC0, True),
        (Tolerance(relative=0.4), 0x3F80, 0x3FC0, False),
    ],
)
def test_tolerances(tolerance, ours, theirs, agrees):
    assert tolerance.agrees(np.array([ours], np.uint16), np.array([theirs], np.uint16)) == [agrees]
