import pytest

from tests.record import samples
from wavetank import report
from wavetank.record import storage
from wavetank.report import protobuf
from wavetank.support.errors import FileError


def test_json_reloads(tmp_path):
    report.save(samples.record(), tmp_path / "a profile.JSON")
    assert storage.load(tmp_path / "a profile.JSON") == samples.record()


def test_a_trace_names_tracks_and_spans(tmp_path):
    """conformance/test_perfetto.py reads traces with Perfetto's own schema."""
    report.save(samples.record(), str(tmp_path / "run.pftrace"))
    data = (tmp_path / "run.pftrace").read_bytes()
    assert data[0] == 0x0A  # Trace.packet, by which Perfetto recognises the format.
    assert data.count(b"\x12\x06SIMD 0") == 2  # TrackDescriptor.name: two waves overlap, so two lanes.
    assert data.count(b"\xba\x01\x06wave ") == 3  # TrackEvent.name.


def test_wire_format_matches_the_examples_in_the_protobuf_guide():
    assert protobuf.integer(1, 150).hex() == "089601"
    assert protobuf.string(2, "testing").hex() == "120774657374696e67"
    assert protobuf.message(3, protobuf.integer(1, 150)).hex() == "1a03089601"
    assert protobuf.integer(1, -2).hex() == "08feffffffffffffffff01"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("no/r.html", "there is no folder"),
        ("r.txt", "must be .html, .json or .pftrace"),
        ("r", "must be"),
        ("no/r.json", "there is no folder"),
    ],
)
def test_bad_paths(tmp_path, name, message):
    with pytest.raises(FileError, match=message):
        report.save(samples.record(), tmp_path / name)
    assert not list(tmp_path.iterdir())
