import pytest

from wavetank.support import files
from wavetank.support.errors import FileError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding):
    path = tmp_path / "a file.txt"
    path.write_bytes("caf\xe9\r\nline\r".encode(encoding))
    assert files.read_text(path) == "caf\xe9\nline\n"


def test_a_byte_of_another_encoding_costs_only_its_own_character():
    assert files.decode_text("n = 4  # caf\xe9\r\nm = 5".encode("cp1252")) == "n = 4  # caf\ufffd\nm = 5"


def test_unreadable_files_name_the_cause(tmp_path):
    (tmp_path / "big").write_bytes(bytes(11))
    for name, cause in [("absent", "no such file"), (".", "not a regular file"), ("big", "limit is 10")]:
        with pytest.raises(FileError, match=cause):
            files.read_bytes(tmp_path / name, 10)


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "out"
    files.write_bytes(path, b"old")
    with pytest.raises(KeyboardInterrupt), files.replacing(path) as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    path = tmp_path / "private"
    path.touch(0o600)
    files.write_bytes(path, b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)
