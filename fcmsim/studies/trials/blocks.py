"""Run blocks of trials, the units of work, on threads or on a Dask cluster.

A block depends on nothing but its cell and number, so where it runs changes no result.
"""

import logging
import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np

from fcmsim.common import Array, InputError, RunError, install_hint, threads
from fcmsim.core.engine.prepared import PreparedData
from fcmsim.core.engine.random_streams import stream, trials_in_a_block
from fcmsim.core.search.own_starts import OwnStart, draw_own
from fcmsim.core.search.starts import MEMBERSHIP_STARTS
from fcmsim.version import __version__

# Up to so many values in the data, each thread runs trials of its own. With more, those would
# crowd each other out of the cache, so the threads share each pass of one trial.
MAX_VALUES_PER_THREAD = 2_000_000
BUILD = f"fcmsim {__version__} on NumPy {np.__version__}"  # trials of two builds are never mixed
CONNECT_SECONDS = 5  # a wrong address should fail soon; Dask's own default is 30
DASK_TASKS = 512  # in flight at a time


class Problem(NamedTuple):
    """What all the trials on one data set share. It goes to each Dask worker once."""

    data: PreparedData
    classes: Array | None = None  # each sample's true class from 0; negative where it is not known
    scores: Sequence[str] = ()  # of each trial against them


class Block(NamedTuple):
    """What a block of trials gave."""

    trials: Array  # a record for each, with a field for each measure
    totals: Array = np.zeros(0)  # records of sums over runs of them, where a study needs any
    curves: Array = np.zeros(0)  # a record for each pass of the few trials that are followed


class Cell(Protocol):
    """One setting of a study."""

    @property
    def start(self) -> object:
        """What draws each trial's beginning."""

    @property
    def size(self) -> int:
        """The trials in a block."""

    def run(self, problem: Any, block: int, count: int) -> Block:
        """The first `count` trials of a block. The `problem` is None where there are no data."""


class MatrixCell(NamedTuple):
    """A cell of Table 1, whose trials draw a starting matrix and measure its spread r."""

    start: str | OwnStart
    K: int
    n: int
    levels: int | None
    seed: int

    @property
    def size(self) -> int:
        return trials_in_a_block(self.K, self.n)

    def draw(self, block: int, count: int) -> tuple[Array, float]:
        """Give the first `count` trials of a block side by side, and the draws that they took.

        Those are counted only by a start that rejects some.
        """
        if isinstance(self.start, OwnStart):
            X, first = np.empty((self.n, 0)), block * self.size
            each = (draw_own(self.start, X, self.K, self.seed, first + t) for t in range(count))
            return np.hstack([U[0] for U, *_ in each if U is not None]), np.nan
        rng = stream(self.seed, self.start, self.K, self.n, block)
        U, attempts = MEMBERSHIP_STARTS[self.start](rng, self.K, self.size * self.n, self.levels)
        wanted = count * self.n
        return U[:, :wanted], np.nan if attempts is None else attempts[:wanted].sum()

    def run(self, problem: None, block: int, count: int) -> Block:
        """The totals are the draws made, and each cluster's Σ (u − M) and Σ (u − M)²."""
        U, attempts = self.draw(block, count)
        U -= 1 / self.K
        by_trial = U.reshape(self.K, count, self.n)
        squares = np.vecdot(by_trial, by_trial)
        fields = [("attempts", float), ("offsets", float, self.K), ("squares", float, self.K)]
        totals = np.array([(attempts, U.sum(axis=1), squares.sum(axis=1))], fields)
        return Block(squares.sum(axis=0).view([("r", float)]), totals)


class Task(NamedTuple):
    cell: Cell
    block: int
    trials: int  # how many of the block's trials are wanted

    @property
    def rows(self) -> slice:
        """Its place among the cell's trials."""
        return slice(self.block * self.cell.size, self.block * self.cell.size + self.trials)

    def run(self, problem: Problem | None) -> Block:
        return self.cell.run(problem, self.block, self.trials)


Finished = Iterator[tuple[Task, Block]]
Executor = Callable[[list[Task]], Finished]


def _as_they_finish(
    submit: Callable[[Task], Future[Block]], ahead: Callable[[], int], tasks: list[Task]
) -> Finished:
    """Keep only a few tasks in flight, so that memory does not grow with the study."""
    waiting = iter(tasks)
    flying: dict[Future[Block], Task] = {}
    while True:
        flying |= {submit(task): task for task in islice(waiting, max(0, ahead() - len(flying)))}
        if not flying:
            return
        for future in wait(flying, timeout=1, return_when=FIRST_COMPLETED).done:
            yield flying.pop(future), future.result()


@contextmanager
def on_this_machine(problem: Problem | None, jobs: int | None) -> Iterator[Executor]:
    with threads.using(jobs), threads.one_blas_thread():
        count = threads.jobs()
        if count == 1 or (problem is not None and problem.data.panels.size > MAX_VALUES_PER_THREAD):
            yield lambda tasks: ((task, task.run(problem)) for task in tasks)
            return
        pool = ThreadPoolExecutor(count)
        try:
            yield partial(
                _as_they_finish, lambda task: pool.submit(task.run, problem), lambda: 3 * count
            )
        finally:
            pool.shutdown(cancel_futures=True)


def on_a_worker(problem: Problem | None, task: bytes, build: str) -> Block:
    """The build is checked with every task, since workers may join at any time."""
    if build != BUILD:
        raise InputError(f"The Dask workers need {build}, but one has {BUILD}.")
    with threads.one_blas_thread():
        block: Block = pickle.loads(task).run(problem)
    return block


@contextmanager
def on_dask(
    problem: Problem | None, address: str, say: Callable[[str], None]
) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
        from distributed.utils import silence_logging_cmgr
    except ImportError:
        raise InputError(install_hint("--scheduler", "dask")) from None

    lost = f"Lost the Dask scheduler at {address} or its workers. The same command carries on."
    with silence_logging_cmgr(logging.CRITICAL):  # what matters is raised, once and in our words
        try:
            with warnings.catch_warnings(action="ignore"):  # of versions, which we check ourselves
                client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
        with client:
            _check_dask(client.get_versions(packages=["fcmsim"]))
            say(f"Running on {address}{'' if client.nthreads() else ', once workers join it'}.")
            # A task, not scattered data: the scheduler can then give it again to new workers.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                shared = client.submit(pickle.loads, pickle.dumps(problem))
            pool = client.get_executor(pure=False)

            def submit(task: Task) -> Any:
                return pool.submit(on_a_worker, shared, pickle.dumps(task), BUILD)

            def ahead() -> int:
                if client.status != "running":
                    raise RunError(lost)
                return DASK_TASKS

            try:
                yield partial(_as_they_finish, submit, ahead)
            except (CancelledError, KilledWorker) as error:
                raise RunError(lost) from error
            finally:
                pool.shutdown(wait=False)


def _check_dask(versions: dict[str, Any]) -> None:
    """Tasks travel as pickles, which another Dask or Python fails on as if it had gone away."""

    def installed(machine: dict[str, Any]) -> dict[str, str]:
        packages = machine["packages"]
        python = ".".join(packages["python"].split(".")[:2])
        return {"Python": python, "Dask": packages["distributed"], "fcmsim": packages["fcmsim"]}

    ours = installed(versions["client"])
    machines = {f"The worker {name}": installed(x) for name, x in versions["workers"].items()}
    # The scheduler runs no trial, so it needs no fcmsim.
    machines["The scheduler"] = installed(versions["scheduler"]) | {"fcmsim": ours["fcmsim"]}
    for name, machine in machines.items():
        for package, version in machine.items():
            if version != ours[package]:
                raise InputError(
                    f"{name} has {package} {version or 'missing'}, but this machine has "
                    f"{ours[package]}. Install the same version on all."
                )
