"""Long batches of tiny pictures go to processes, since they take more Python, which threads share, than scanning."""

import contextlib
import itertools
import multiprocessing
import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Any, TypeVar

from vj.errors import VjError
from vj.parallel import Workers, in_order

Result = TypeVar("Result")

_TRIED_ON_THREADS = 64
_QUICK_SECONDS = 0.012
"""Of processor time for a picture."""
_WORTH_STARTING = 2000
"""Pictures. A process takes half a second to start."""
_MOST_PROCESSES = 16
"""Each takes 0.15 GB."""
_PER_TASK = 32
_TASKS_AHEAD = 3


def map_pictures(examine: Callable[[str], Result], paths: Iterator[str], workers: Workers) -> Iterator[Result]:
    """Like `workers.map`, for a function that can be pickled."""
    yield from workers.map(examine, itertools.islice(paths, _TRIED_ON_THREADS))  # These may load or compile kernels.
    started = time.process_time()
    yield from workers.map(examine, itertools.islice(paths, _TRIED_ON_THREADS))
    are_quick = time.process_time() - started < _QUICK_SECONDS * _TRIED_ON_THREADS

    upcoming = list(itertools.islice(paths, _WORTH_STARTING if are_quick and workers.jobs > 1 else 0))
    rest = itertools.chain(upcoming, paths)
    pool = None
    if len(upcoming) == _WORTH_STARTING:
        with contextlib.suppress(OSError, NotImplementedError):  # Some hosts have no semaphores.
            spawning = multiprocessing.get_context("spawn")  # A fork would copy the locks that our threads hold.
            pool = ProcessPoolExecutor(min(workers.jobs, _MOST_PROCESSES), spawning, _start, (pickle.dumps(examine),))
    yield from _on_processes(pool, rest, workers.jobs) if pool else workers.map(examine, rest)


def _on_processes(pool: ProcessPoolExecutor, paths: Iterator[str], jobs: int) -> Iterator[Any]:
    others = set(multiprocessing.active_children())
    tasks = iter(lambda: list(itertools.islice(paths, _PER_TASK)), [])
    try:
        for results in in_order(lambda task: pool.submit(_examine_all, task), tasks, _TASKS_AHEAD * jobs):
            yield from results
    except BrokenProcessPool:
        raise VjError("a process of this run has died, perhaps for lack of memory; try fewer --jobs") from None
    finally:
        for process in set(multiprocessing.active_children()) - others:
            process.terminate()  # They write nothing, and Ctrl-C should not wait for their tasks.
        pool.shutdown(cancel_futures=True)


_examine: Callable[[str], Any]
"""In each of the processes."""


def _start(pickled: bytes) -> None:
    global _examine
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the command to answer.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _examine = pickle.loads(pickled)


def _end_with_parent() -> None:
    """After a kill, nobody would tell this process to stop."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _examine_all(paths: list[str]) -> list[Any]:
    return list(map(_examine, paths))
