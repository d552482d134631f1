"""A trace in Perfetto's own trace processor: the WebAssembly build that its web page runs.

Set WAVETANK_PERFETTO_ENGINE to the engine_bundle.js of a build of Perfetto's UI. Chromium runs it.
"""

import base64
import functools
import http.server
import os
import threading
from pathlib import Path

import numpy as np
import pytest

import wavetank as wt
from tests.record import samples
from tests.report import browser
from wavetank.report import perfetto

REASON = "needs WAVETANK_PERFETTO_ENGINE, Chromium and the oracles extra (perfetto, protobuf)"
protos = pytest.importorskip("perfetto.trace_processor.protos", reason=REASON)
platform = pytest.importorskip("perfetto.trace_processor.platform", reason=REASON)
ENGINE = os.environ.get("WAVETANK_PERFETTO_ENGINE")
pytestmark = pytest.mark.skipif(not (ENGINE and browser.find()), reason=REASON)

START = """{
    const { port1, port2 } = new MessageChannel();
    new Worker("engine_bundle.js").postMessage(port2, [port2]);
    window.call = (request) => new Promise((done) => {
        port1.onmessage = ({ data }) => done(btoa(String.fromCharCode(...data)));
        port1.postMessage(Uint8Array.from(atob(request), (char) => char.charCodeAt(0)));
    });
}"""


class Processor:
    def __init__(self, tab):
        self._tab, self._messages = tab, protos.ProtoFactory(platform.PlatformDelegate())

    def call(self, method, **fields):
        stream = self._messages.TraceProcessorRpcStream()
        stream.msg.add(request=method, **fields)
        reply = self._tab.evaluate(f"call('{base64.b64encode(stream.SerializeToString()).decode()}')")
        (answer,) = self._messages.TraceProcessorRpcStream.FromString(base64.b64decode(reply)).msg
        return answer

    def load(self, trace):
        assert not self.call("TPM_APPEND_TRACE_DATA", append_trace_data=trace).append_result.error
        self.call("TPM_FINALIZE_TRACE_DATA")

    def values(self, query):
        """The first column of a query's rows."""
        result = self.call("TPM_QUERY_STREAMING", query_args={"sql_query": query}).query_result
        assert not result.error
        (batch,) = result.batch
        return [*batch.varint_cells, *batch.float64_cells, *batch.string_cells.split("\0")[:-1]]


@pytest.fixture
def processor(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=Path(ENGINE).parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        tab = browser.Browser(browser.find(), tmp_path)
        try:
            tab.open(f"http://127.0.0.1:{server.server_port}/manifest.json")
            tab.evaluate(START)
            yield Processor(tab)
        finally:
            tab.close()
            server.shutdown()


def test_a_trace_opens_without_errors_and_has_every_span(processor):
    kernel = wt.Device("rx5700xt").compile(Path(__file__).parents[1] / "examples" / "saxpy.hip")["saxpy"]
    x, y = np.ones((2, 40 * 256), np.float32)
    (launch,) = kernel[40, 256].profile(2, x, y, len(x)).record.launches
    record = samples.program()
    record.launches.append(launch)
    processor.load(perfetto.trace(record))

    assert processor.values("select name from stats where severity != 'info' and value > 0") == []
    assert processor.values("select count(*) from slice where dur < 0") == [0]  # Each has its end.
    runs = [*record.launches, *record.npu_runs]
    spans = sum(len(track.spans) for run in runs for track in run.timeline.tracks)
    queued = 3 + 1 + 2 + 1  # Launches that are no sums, the copy, the commands and the NPU run.
    assert processor.values("select count(*) from slice") == [spans + queued]
    points = sum(len(series.points) for run in runs for series in run.timeline.series)
    assert processor.values("select count(*) from counter") == [points]

    waves = """from slice join track on track.id = track_id join track unit on unit.id = track.parent_id
        join track chip on chip.id = unit.parent_id
        where chip.name = 'rx5700xt' and track.name like 'SIMD%'"""
    assert processor.values(f"select count(*) {waves}") == [320]
    lifetimes = processor.values(f"select sum(extract_arg(arg_set_id, 'debug.cycles')) {waves}")
    assert lifetimes == [launch.wave_cycles]
    assert processor.values("select dur from slice where name = 'decompress'") == [500]
