"""Where blocks run: in this process, in a pool of processes, or on a Dask cluster."""

import importlib.metadata
import logging
import os
import pickle
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

from fcmsim.clustering.space import Space
from fcmsim.clustering.threads import cores, thread_map
from fcmsim.common import Array, InputError, RunError, install_hint, listing
from fcmsim.montecarlo import remote
from fcmsim.montecarlo.blocks import Task
from fcmsim.version import __version__

Finished = Iterator[tuple[Task, Array]]
Runner = Callable[[list[Task]], Finished]

WORTH_A_POOL = 1.0  # seconds of work left; starting the processes takes about a third of that
MOST_COPIED = 64_000_000  # bytes; larger data stay in this process, whose threads share them
CONNECT_SECONDS = 5
DASK_TASKS = 512  # in flight at a time


def _as_they_finish(
    submit: Callable[[Task], Future[Array]],
    tasks: list[Task],
    ahead: Callable[[], int],
    here: Callable[[Task], Array] | None = None,
) -> Finished:
    """Keep only a few tasks in flight, so that memory does not grow with the study.

    With `here`, this process runs tasks too, in the time that it would spend waiting.
    """
    waiting = iter(tasks)
    flying: dict[Future[Array], Task] = {}
    while True:
        flying |= {submit(task): task for task in islice(waiting, max(0, ahead() - len(flying)))}
        if not flying:
            return
        if here and (own := next(waiting, None)):
            yield own, here(own)
            finished = {future for future in flying if future.done()}
        else:
            finished = wait(flying, timeout=1, return_when=FIRST_COMPLETED).done
        for future in finished:
            yield flying.pop(future), future.result()


def _in_pool(space: Space | None, tasks: list[Task], jobs: int) -> Finished:
    # Processes, because a block is many short NumPy calls, and threads would queue for the GIL.
    # Unlike multiprocessing's, loky's workers do not import the caller's script.
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(
        jobs - 1,
        initializer=remote.become_worker,
        initargs=(space, os.getpid()),
        env={"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
    )
    ahead = max(1, min(3, len(tasks) // (4 * jobs))) * (jobs - 1)  # few tasks are shared evenly
    try:
        yield from _as_they_finish(
            partial(pool.submit, remote.in_worker), tasks, lambda: ahead, lambda t: t.run(space)
        )
    except BrokenExecutor as error:
        raise RunError("A worker process was killed. The same command carries on.") from error
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def on_this_machine(space: Space | None, jobs: int | None) -> Iterator[Runner]:
    width = jobs or cores()
    may_copy = width > 1 and (space is None or space.points.nbytes <= MOST_COPIED)

    def run(tasks: list[Task]) -> Finished:
        began = time.perf_counter()
        for done, task in enumerate(tasks):
            left = len(tasks) - done
            if (
                may_copy
                and left > 1
                and (time.perf_counter() - began) * left > WORTH_A_POOL * done > 0
            ):
                yield from _in_pool(space, tasks[done:], min(width, left))
                return
            yield task, task.run(space, spread)

    with thread_map(width) as spread:
        yield run


@contextmanager
def on_dask(space: Space | None, address: str, say: Callable[[str], None]) -> Iterator[Runner]:
    try:
        from distributed import Client, KilledWorker
        from distributed.utils import silence_logging_cmgr
    except ImportError:
        raise InputError(install_hint("--scheduler", "dask")) from None

    lost = f"Lost the Dask scheduler at {address} or its workers. The same command carries on."
    with silence_logging_cmgr(logging.CRITICAL):  # what matters is raised, once and in our words
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
        with client:
            _check_versions(client.run(importlib.metadata.version, "fcmsim", on_error="return"))
            say(f"Running on {address}{'' if client.nthreads() else ', once workers join it'}.")
            # A task, not scattered data: the scheduler can then give it again to new workers.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                shared = client.submit(pickle.loads, pickle.dumps(space))
            pool = client.get_executor(pure=False)

            def submit(task: Task) -> Any:
                return pool.submit(remote.on_cluster, shared, pickle.dumps(task), __version__)

            def ahead() -> int:
                if client.status != "running":
                    raise RunError(lost)
                return DASK_TASKS

            try:
                yield lambda tasks: _as_they_finish(submit, tasks, ahead)
            except (CancelledError, KilledWorker) as error:
                raise RunError(lost) from error
            finally:
                pool.shutdown(wait=False)


def _check_versions(answers: dict[str, object]) -> None:
    others = [
        f"{worker} has {version if isinstance(version, str) else 'none'}"
        for worker, version in answers.items()
        if version != __version__
    ]
    if others:
        raise InputError(f"The Dask workers need fcmsim {__version__}, but {listing(others, 4)}.")
