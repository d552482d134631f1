"""A sweep on a two-worker Dask cluster, which the test starts on loopback."""

import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import wavetank as wt
from tests.studies.sweeps.test_sweep import calls, folder, saxpy, wait_until
from wavetank.session.python import attached
from wavetank.session.session import Session
from wavetank.session.settings import Settings
from wavetank.studies.sweeps import cluster as clusters

__all__ = ["folder"]

distributed = pytest.importorskip("distributed", reason="needs the dask extra")

AXES = {"groups": [1, 2, 3, 4, 5], "fate": ["fine", "raise"]}


@pytest.fixture
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "scheduler_port": 0}
    with distributed.LocalCluster(**options, dashboard_address="127.0.0.1:0") as running:
        yield running


def test_the_same_rows_locally_and_on_a_cluster_that_loses_a_worker(cluster):
    address = cluster.scheduler_address
    wt.sweep_file("sweep.toml", output="local.csv", workers=1)
    wt.sweep_file("sweep.toml", output="cluster.csv", cluster=address)
    assert Path("cluster.csv").read_bytes() == Path("local.csv").read_bytes()

    expected = wt.sweep(saxpy, AXES, workers=1).rows
    Path("calls").unlink()
    holds = [Path(f"hold{groups}") for groups in AXES["groups"]]
    for hold in holds:
        hold.touch()
    with ThreadPoolExecutor(1) as pool:
        sweeping = pool.submit(wt.sweep, saxpy, AXES, cluster=address)
        try:
            # Each worker is then held in the middle of a point.
            wait_until(lambda: len(list(Path().glob("held*"))) == 2)
            os.kill(cluster.workers[0].pid, signal.SIGKILL)
        finally:
            for hold in holds:
                hold.unlink()
        assert sweeping.result(300).rows == expected
    assert len(calls()) > len(expected)  # The lost point ran again.


def by_module(gpu):
    import settings

    return saxpy(gpu, settings.GROUPS * int(os.environ.get("FACTOR", "1")))


def test_a_cluster_resumes_by_what_its_workers_see(cluster, monkeypatch):
    monkeypatch.syspath_prepend(".")

    def sweep():
        results = wt.sweep(by_module, device=["rx5700xt", "mi210"], output="rows.csv", cluster=client)
        return results.resumed, {row["counters.workgroups"] for row in results}

    with distributed.Client(cluster) as client:
        Path("settings.py").write_text("GROUPS = 2")
        assert [sweep(), sweep()] == [(0, {2}), (2, {2})]
        # The processes that imported the old module are still alive.
        Path("settings.py").write_text("GROUPS = 10")
        assert sweep() == (0, {10})
        monkeypatch.setenv("FACTOR", "7")
        assert sweep() == (2, {10})
        client.run(lambda: os.environ.update(FACTOR="3"))
        assert sweep() == (0, {30})


def test_a_point_fails_if_its_worker_had_another_file(cluster, monkeypatch):
    check = clusters.Cluster._checked

    def with_another_source(self, outcome):
        Path("saxpy.hip").write_text("// Not what the worker compiled.")
        return check(self, outcome)

    monkeypatch.setattr(clusters.Cluster, "_checked", with_another_source)
    (row,) = wt.sweep(saxpy, {"groups": 1}, cluster=cluster.scheduler_address)
    assert row["reason"] == "the worker's saxpy.hip differs from the one here"


def test_a_scheduler_that_does_not_answer(monkeypatch):
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # It is ours, and it never listens.
        with pytest.raises(wt.Error, match="cannot reach a Dask scheduler"):
            wt.sweep_file("sweep.toml", cluster=f"tcp://127.0.0.1:{closed.getsockname()[1]}")


def test_a_check_names_a_cluster_that_it_does_not_watch(cluster):
    with attached.using(Session(Settings("check"))) as session:
        wt.sweep(saxpy, {key: values[:1] for key, values in AXES.items()}, cluster=cluster.scheduler_address)
    assert session.tally.unchecked == {"a sweep ran on a cluster that the program did not start": 1}
