"""Running one function over many chunks, on this machine's cores or on a Dask cluster."""

import logging
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import cv2
from tqdm import tqdm

from curation.core.errors import UsageError, require_extra

Job = TypeVar("Job")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Engine:
    """Where chunks run. It changes how long a step takes, never what it writes."""

    workers: int | None = None  # threads on this machine; all its cores by default
    scheduler: str | None = None  # the address of a dask.distributed scheduler

    def map(self, function: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        """Results in the order of `jobs`, with only a few chunks in memory at a time."""
        with self._on_cluster(self.scheduler) if self.scheduler else self._on_threads() as (executor, slots):
            running: deque[Future[Result]] = deque()
            for job in jobs:
                running.append(executor.submit(function, job))
                if len(running) > 2 * slots:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()

    @contextmanager
    def _on_threads(self) -> Iterator[tuple[Executor, int]]:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        executor = ThreadPoolExecutor(self.workers or cores)
        opencv_threads = cv2.getNumThreads()
        cv2.setNumThreads(1)  # our threads fill the cores already
        try:
            yield executor, self.workers or cores
        finally:
            executor.shutdown(cancel_futures=True)
            cv2.setNumThreads(opencv_threads)

    @contextmanager
    def _on_cluster(self, address: str) -> Iterator[tuple[Executor, int]]:
        require_extra("cluster", "distributed")
        from distributed import Client

        try:
            client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"No Dask scheduler answers at {address}: {error}") from error
        with client:
            try:
                client.wait_for_workers(1, timeout=60)
            except TimeoutError as error:
                raise UsageError(f'The scheduler has no workers. Start some with "dask worker {address}".') from error
            yield client.get_executor(pure=False), max(sum(client.nthreads().values()), 1)


LOCAL = Engine()


def progress(description: str, total: int | None, unit: str = "image") -> Any:
    """A bar on stderr, shown when the `curation` logger is at INFO. Off a terminal it is redrawn seldom."""
    shown = logging.getLogger("curation").isEnabledFor(logging.INFO) and total != 0
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(desc=description, total=total, unit=unit, disable=not shown, mininterval=interval, maxinterval=60)
