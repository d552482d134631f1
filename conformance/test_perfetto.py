"""Our traces, read with the schema that Perfetto's own package ships."""

import random
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import wavetank as wt
from tests.record import samples
from wavetank import report
from wavetank.record import schema

protos = pytest.importorskip(
    "perfetto.protos.perfetto.trace.perfetto_trace_pb2", reason="needs the oracles extra (perfetto, protobuf)"
)


class Slice(NamedTuple):
    path: tuple
    name: str
    start: int
    end: int
    details: dict


def read(record, folder):
    """Slices and counter values, paired up by Perfetto's rules: an end closes its track's latest begin."""
    report.save(record, folder / "trace.pftrace")
    data = (folder / "trace.pftrace").read_bytes()
    trace = protos.Trace.FromString(data)
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == len(data), "some fields are not in the schema"
    paths, counters, begun, slices, time = {}, {}, defaultdict(list), [], 0
    for packet in trace.packet:
        assert packet.trusted_packet_sequence_id
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            assert track.uuid and track.uuid not in paths
            paths[track.uuid] = (*(paths[track.parent_uuid] if track.parent_uuid else ()), track.name)
            if track.HasField("counter"):
                counters[paths[track.uuid]] = []
            continue
        assert packet.HasField("timestamp") and packet.timestamp >= time
        event, time = packet.track_event, packet.timestamp
        if event.type == event.TYPE_COUNTER:
            counters[paths[event.track_uuid]].append((time, event.double_counter_value))
        elif event.type == event.TYPE_SLICE_BEGIN:
            begun[event.track_uuid].append((time, event))
        else:
            assert event.type == event.TYPE_SLICE_END
            start, begin = begun[event.track_uuid].pop()
            details = {note.name: getattr(note, note.WhichOneof("value")) for note in begin.debug_annotations}
            slices.append(Slice(paths[event.track_uuid], begin.name, start, time, details))
    assert not any(begun.values())
    return slices, counters


def test_every_span_is_on_its_track_at_its_time(tmp_path):
    slices, counters = read(samples.record(), tmp_path)
    # The GPU runs at 2 cycles a nanosecond from cycle 2,000; the NPU at 0.4 from cycle 400.
    assert sorted(item[:4] for item in slices) == [
        (("npu", "compute"), "GEMV", 1000, 8500),
        (("npu", "runs"), "mlp", 1000, 11000),
        (("toy", "WGP 0", "SIMD 0"), "wave 0", 1000, 2500),
        (("toy", "WGP 0", "SIMD 0"), "wave 1", 1500, 3000),
        (("toy", "WGP 0", "SIMD 0"), "wave 2", 2500, 3500),
        (("toy", "WGP 0", "workgroups"), "workgroup 0", 1000, 3000),
        (("toy", "compute queue"), "saxpy", 1000, 3500),
        (("toy", "copy queue"), "host to device", 0, 1000),
    ]
    assert counters == {("toy", "resident waves"): [(1000, 1.0), (1500, 2.0), (3500, 0.0)]}
    details = {item.name: item.details for item in slices}
    assert details["wave 1"] == {"share": 0.5, "ended": "normally", "start_cycle": 3000, "cycles": 3000}
    assert details["saxpy"].items() >= {"grid": "4x2", "valu_instructions": 16, "spans_left_out": 13}.items()


def test_overlapping_and_empty_spans_keep_their_own_ends(tmp_path):
    rng = random.Random(1)
    starts = [rng.randrange(500) for _ in range(2000)]
    spans = [
        schema.Span(f"行 {i}", start, start + rng.randrange(40), {"n": -i}) for i, start in enumerate(starts)
    ]
    run = schema.NpuRun(name="run", chip=schema.Chip(name="c", clock_mhz=1000), cycles=540, instructions=0)
    run.timeline.tracks.append(schema.Track(name="t", spans=spans))
    slices, _ = read(schema.Record(npu_runs=[run]), tmp_path)
    found = {
        (item.name, item.start, item.end, item.details["n"]) for item in slices if item.path == ("c", "t")
    }
    assert found == {(span.name, span.start, span.end, span.details["n"]) for span in spans}


@pytest.mark.parametrize(("device", "waves"), [("rx5700xt", 320), ("mi300x", 160)])
def test_a_real_profile_has_every_workgroup_and_wave_inside_its_launch(tmp_path, device, waves):
    kernel = wt.Device(device).compile(Path(__file__).parents[1] / "examples" / "saxpy.hip")["saxpy"]
    x, y = np.ones((2, 40 * 256), np.float32)
    profile = kernel[40, 256].profile(2, x, y, len(x))
    slices, counters = read(profile.record, tmp_path)
    (launch,) = (item for item in slices if item.path == (device, "compute queue"))
    assert launch.end - launch.start == pytest.approx(profile.seconds * 1e9, abs=1)
    assert all(launch.start <= item.start <= item.end <= launch.end for item in slices)
    assert sum(item.path[-1] == "workgroups" for item in slices) == 40
    lifetimes = [item.details["cycles"] for item in slices if item.path[-1].startswith("SIMD")]
    assert (len(lifetimes), sum(lifetimes)) == (waves, profile.record.launches[0].wave_cycles)
    assert counters


def test_commands_lie_on_their_queues_and_sums_of_calls_are_left_out(tmp_path):
    slices, _ = read(samples.program(), tmp_path)
    queued = {(item.path[1], item.name, item.start, item.end) for item in slices if "queue" in item.path[1]}
    assert queued == {
        ("copy queue", "host to device", 0, 1000),
        ("compute queue", "saxpy", 1000, 3500),
        ("compute queue", "L2 flush", 3500, 3505),
        ("compute queue", "decompress", 3505, 4005),
        ("compute queue", "saxpy", 4005, 5005),
    }
    (flush,) = (item for item in slices if item.name == "L2 flush")
    assert flush.details.items() >= {"bytes": 1024, "before": "present"}.items()
