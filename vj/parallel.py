"""Threads over kernels that release the GIL. Results keep their order, so no outcome depends on the thread count."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self, TypeVar

from vj.errors import SettingError

Task = TypeVar("Task")
Result = TypeVar("Result")

MAX_JOBS = 1024


def usable_cores() -> int:
    """The cores that this process may run on, which in a container or a job array are not all."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """A pool of `jobs` threads, by default one for each usable core. With one job it runs on the caller's."""

    def __init__(self, jobs: int | None = None) -> None:
        self.jobs = usable_cores() if jobs is None else jobs
        if not 1 <= self.jobs <= MAX_JOBS:
            raise SettingError(f"jobs must be from 1 to {MAX_JOBS}, not {jobs}")
        self._start_pool()

    def _start_pool(self) -> None:
        self._pool = ThreadPoolExecutor(self.jobs)  # It starts its threads on first use.
        self._process = os.getpid()

    def _submit(self, function: Callable[[Task], Result], task: Task) -> Future[Result]:
        if self._process != os.getpid():  # A fork copies the pool, but not its threads.
            self._start_pool()
        return self._pool.submit(function, task)

    def map(self, function: Callable[[Task], Result], tasks: Iterable[Task], ahead: int = 16) -> Iterator[Result]:
        """Like `map`, working at most `ahead` tasks a thread in front of the reader."""
        if self.jobs == 1:
            yield from map(function, tasks)
            return
        pending: deque[Future[Result]] = deque()
        try:
            for task in tasks:
                pending.append(self._submit(function, task))
                if len(pending) >= ahead * self.jobs:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()

    def split(self, function: Callable[[slice], object], count: int, multiple: int = 1) -> None:
        """Call `function` on one slice of range(count) a thread. The slices' results must not depend on each other."""
        length = max(math.ceil(count / (self.jobs * multiple)), 1) * multiple
        first, *others = [slice(start, min(start + length, count)) for start in range(0, max(count, 1), length)]
        pending = [self._submit(function, part) for part in others]
        function(first)
        for future in pending:
            future.result()

    def __reduce__(self) -> tuple[type["Workers"], tuple[int]]:
        return Workers, (self.jobs,)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)
