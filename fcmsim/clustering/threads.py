"""Threads of our own, with BLAS held to one each so that no result depends on their number."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any, TypeAlias

from threadpoolctl import ThreadpoolController

# Like the built-in `map`, which is the one-thread case: results come in the order given.
Map: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    limit: AbstractContextManager[object] = _controller().limit(limits=1, user_api="blas")
    return limit


@contextmanager
def thread_map(jobs: int | None) -> Iterator[Map]:
    """A `map` over `jobs` threads (default: all cores). No thread starts until it is used."""
    jobs = jobs or cores()
    with one_blas_thread(), ThreadPoolExecutor(jobs) as pool:
        yield map if jobs == 1 else pool.map
