"""The same batch on a Dask cluster. Its workers need vj, and the files at the same paths.

Tasks are calls of the standard library on plain bytes, so that the scheduler needs no vj.
"""

import contextlib
import itertools
import logging
import operator
import os
import pickle
import pkgutil
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

import vj
from vj.batch.runner import FileEnd, Job, Result
from vj.errors import VjError

_FILES_PER_TASK = 8
_TASKS_PER_THREAD = 4
_SECONDS_TO_ANSWER = 10
"""For the scheduler to answer, and for a first or a restarted worker to join."""
_SECONDS_BETWEEN_CHECKS = 1


@dataclass(frozen=True)
class _Task:
    """Runs on a worker, whose working folder is its own."""

    job: Job[Any]
    folder: str

    def __call__(self, paths: list[str]) -> bytes:
        results = [
            result._replace(path=path) for path in paths for result in self.job.results(os.path.join(self.folder, path))
        ]
        return pickle.dumps(results)


def run_on_cluster(job: Job[Any], paths: Iterable[str], address: str) -> Iterator[Result]:
    """In order. Dask runs a lost worker's tasks again elsewhere."""
    try:
        from distributed import Client
    except ImportError:
        raise VjError("--scheduler needs Dask: pip install distributed, or install vj with its 'dask' extra") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)  # What goes wrong gets one line of ours.
    try:
        client = Client(address, timeout=_SECONDS_TO_ANSWER, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise VjError(f"{address}: cannot reach a Dask scheduler there ({error})") from None
    try:
        cluster = _Cluster(client, address)
        cluster.require_same_vj()
        yield from cluster.results(_Task(job.with_jobs(1), os.getcwd()), iter(paths))
    except VjError:
        raise
    except (Exception, CancelledError) as error:  # Dask passes on whatever went wrong on another machine.
        cause = " ".join(str(error).split())[:200] if client.status == "running" else "the scheduler has gone"
        raise VjError(f"{address}: the cluster failed: {cause or type(error).__name__}") from None
    finally:
        with contextlib.suppress(Exception):
            client.close(timeout=_SECONDS_BETWEEN_CHECKS)


class _Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._address = address

    def require_same_vj(self) -> None:
        self._threads()
        for worker, version in self._client.run(pkgutil.resolve_name, "vj:__version__", on_error="return").items():
            if version != vj.__version__:
                installed = f"vj {version}" if isinstance(version, str) else "no vj"
                raise VjError(
                    f"{self._address}: the worker {worker} has {installed}; install vj {vj.__version__} there"
                )

    def results(self, task: _Task, paths: Iterator[str]) -> Iterator[Result]:
        from distributed import KilledWorker

        # A task's result, unlike scattered data, is made again if the workers that hold it die.
        shared = self._client.submit(pickle.loads, pickle.dumps(task))

        def submit(chunk: list[str]) -> Any:
            return self._client.submit(operator.call, shared, chunk, pure=False)

        pending: deque[tuple[list[str], Any]] = deque()
        while True:
            for _ in range(_TASKS_PER_THREAD * self._threads() - len(pending)):
                if chunk := list(itertools.islice(paths, _FILES_PER_TASK)):
                    pending.append((chunk, submit(chunk)))
            if not pending:
                return
            chunk, future = pending.popleft()
            try:
                yield from self._results_of(future)
            except KilledWorker:
                # Dask blames all that a worker had in hand. Only with the cluster to itself is a picture to blame.
                for _, other in pending:
                    self._wait_for(other)
                for path in chunk:
                    try:
                        yield from self._results_of(submit([path]))
                    except KilledWorker:
                        yield FileEnd(path, f"{path}: workers keep dying on it")

    def _results_of(self, future: Any) -> list[Result]:
        self._wait_for(future)
        return pickle.loads(future.result())

    def _wait_for(self, future: Any) -> None:
        while not future.done():
            with contextlib.suppress(TimeoutError, CancelledError):
                future.exception(timeout=_SECONDS_BETWEEN_CHECKS)
                return
            self._threads()

    def _threads(self) -> int:
        """Of all workers together. Raises an error if the scheduler or the last worker is gone."""
        deadline = time.monotonic() + _SECONDS_TO_ANSWER
        while self._client.status == "running":
            if threads := sum(self._client.nthreads(callback_timeout=_SECONDS_TO_ANSWER).values()):
                return threads
            if time.monotonic() > deadline:
                raise VjError(f"{self._address}: the cluster has no workers; start some with: dask worker ADDRESS")
            time.sleep(_SECONDS_BETWEEN_CHECKS / 5)
        raise VjError(f"{self._address}: the cluster failed: the scheduler has gone")
