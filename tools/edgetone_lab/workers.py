"""Spreads seeded jobs over all cores, with a progress bar. Results do not depend on the cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from typing import TypeVar

from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits

Job = TypeVar("Job")
Result = TypeVar("Result")


def run_all(work: Callable[[Job], Result], jobs: Sequence[Job], label: str) -> list[Result]:
    """`work` must be importable, or a `functools.partial` of something that is."""
    futures = [_pool().submit(work, job) for job in jobs]
    try:
        return [future.result() for future in track(futures, label, console=Console(stderr=True))]
    finally:
        for future in futures:
            future.cancel()


@cache
def _pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(os.cpu_count(), get_context("spawn"), _one_thread)


def _one_thread() -> None:
    import scipy.linalg  # noqa: F401  (the limit holds only for libraries that are already loaded)

    threadpool_limits(1)
