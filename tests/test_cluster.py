"""Batches in other processes: after a fork, and on Dask clusters that the tests start on loopback."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster
from platforms import IS_WINDOWS, not_on_windows

import vj
from vj.batch import cluster as on_cluster
from vj.batch.runner import FileEnd, Job

OPTIONS = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "silence_logs": 50}


@not_on_windows("fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_detector_works_after_a_fork(astronaut):
    detector = vj.Detector(jobs=2)
    image = np.tile(astronaut, (2, 2, 1))
    count = len(detector.detect(image))
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(len(detector.detect(image))), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == count > 0


def test_cluster_gives_the_same_bytes_though_a_worker_dies(run, problem):
    for copy in range(20):
        shutil.copytree(problem / "test", f"many/{copy}")
    words = ["detect", "many", "-m", problem / "model.json"]
    with LocalCluster(n_workers=2, **OPTIONS) as cluster, Client(cluster) as client:
        victim = next(iter(client.run(os.getpid).values()))
        process = subprocess.Popen(
            [sys.executable, "-m", "vj", *words, "-o", "a.csv", "--scheduler", cluster.scheduler_address]
        )
        partial = Path("a.csv.partial")
        while process.poll() is None and not (partial.exists() and partial.stat().st_size > 100):
            time.sleep(0.005)
        os.kill(victim, 9)
        assert not Path("a.csv").exists() and process.wait(120) == 0

        client.wait_for_workers(2)
        client.run(exec, "import vj; vj.__version__ = '9.9'")
        assert "has vj 9.9" in run(*words, "--scheduler", cluster.scheduler_address, code=1).stderr
    assert Path("a.csv").read_text() == run(*words).stdout


class DiesOnSmallPictures:
    needs_colour = False

    def detect(self, image):
        return os._exit(1) if len(image) < 99 else len(image)

    def with_jobs(self, jobs):
        return self


@pytest.mark.xfail(IS_WINDOWS, reason="under Wine, Dask does not restart the worker", run=False)
def test_a_picture_that_kills_workers_loses_only_itself(problem):
    import dask

    paths = [str(path) for path in sorted((problem / "test").glob("*.png"))]
    paths[3] = str(min((problem / "signs").iterdir(), key=os.path.getsize))
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=1, **OPTIONS) as cluster,
    ):
        results = list(on_cluster.run_on_cluster(Job(DiesOnSmallPictures()), paths, cluster.scheduler_address))
    ends = [result for result in results if isinstance(result, FileEnd)]
    assert [end.path for end in ends] == paths and [end.path for end in ends if end.error] == [paths[3]]


def test_a_cluster_without_workers_or_scheduler_gets_a_message(run, problem, monkeypatch):
    monkeypatch.setattr(on_cluster, "_SECONDS_TO_ANSWER", 1)
    with LocalCluster(n_workers=0, **OPTIONS) as cluster:
        words = ("detect", problem / "test", "--scheduler", cluster.scheduler_address)
        assert "has no workers" in run(*words, code=1).stderr
    assert "cannot reach" in run(*words, code=1).stderr
