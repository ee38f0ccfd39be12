"""Run the trials of one setting of `iterations` or `benchmark`, and check users' code first.

A trial draws a start, runs it to its end, and gives a record of iterations, objective and scores.
"""

import math
import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from fcmsim.common import Array, InputError, threads
from fcmsim.core import agreement
from fcmsim.core.algorithms.covariance import SingularError
from fcmsim.core.engine.clusters import NO_CLUSTER, assigned
from fcmsim.core.engine.loop import can_batch
from fcmsim.core.engine.method import Method, Outcome, Start
from fcmsim.core.engine.prepared import PreparedData
from fcmsim.core.engine.solving import is_light, solve
from fcmsim.core.kernels import worth_compiling
from fcmsim.core.search.diagnostics import twins
from fcmsim.core.search.own_starts import OwnStart, begin_own
from fcmsim.core.search.starts import draw_block, is_deterministic
from fcmsim.studies.statistics.comparisons import AXES
from fcmsim.studies.trials.blocks import Block, Problem

ENDING = [("iterations", np.int32), ("objective", float), ("converged", bool), ("collapsed", bool)]
# Trials that were timed together, from the one numbered `trial`. `seconds` includes their starts.
BATCH = np.dtype([("trial", int), ("trials", int), ("seconds", float), ("start_seconds", float)])
CURVE = np.dtype([("trial", int), ("iteration", int), ("objective", float)])

FIRST_BATCHES = 4  # of the first block, so that a short study's time has an interval too
# A light trial from a deterministic start is timed among copies of itself. The least time counts.
COPIES = 32
TIMINGS = 3
CLOCK_READINGS = 1000  # in a row, which take under a millisecond
MIN_ROBUST_TOL, MAX_ROBUST_M = 1e-8, 5  # beyond these, rounding may decide where a trial ends
DIGITS = 10  # of a stored objective
CURVE_PASSES = 200  # of a convergence curve; later ones would be a flat line
SCORERS: dict[str, Any] = {  # each takes the trials' counts of classes against clusters
    "ari": agreement.adjusted_rand_index,
    "nmi": agreement.normalized_mutual_information,
    "accuracy": np.vectorize(agreement.accuracy, signature="(classes,clusters)->()"),
}

_warm: set[tuple[object, ...]] = set()  # the kinds of run that this process has made


def trial_dtype(problem: Problem) -> np.dtype:
    return np.dtype([*ENDING, *((score, float) for score in problem.scores), ("failed", bool)])


@cache
def is_fine(clock: Callable[[], float]) -> bool:
    """Whether a clock can time a trial. Windows claims 100 ns for one that ticks every 15.6 ms."""
    return len({clock() for _ in range(CLOCK_READINGS)}) > 2


@np.errstate(all="ignore")
def stored_objective(data: PreparedData, objective: Array) -> Array:
    """Give J in the data's units, to ten digits.

    A small study runs in NumPy and a large one in kernels, and their J differ in the sixteenth
    digit. Rounded, they differ in about one trial in two million.
    """
    J = data.objective(objective)
    decimals = DIGITS - 1 - np.floor(np.log10(np.abs(J)))
    up, down = 10 ** np.maximum(decimals, 0), 10 ** np.maximum(-decimals, 0)
    rounded = np.round(J * up / down) * down / up
    return np.asarray(np.where(np.isfinite(rounded), rounded, J))


def numpy_work(cell: "RunCell", data: PreparedData) -> float:
    """Estimate the work of one trial in NumPy. A user's algorithm gains nothing by kernels.

    It is infinite unless the trials can share their steps, and end just as the kernels' would.
    """
    method = cell.method
    if method.algorithm.own:
        return 0
    alike = can_batch(method) and method.tol >= MIN_ROBUST_TOL and method.m <= MAX_ROBUST_M
    return data.pass_work(cell.K) if alike else math.inf


def _clock() -> Callable[[], float]:
    """Processor time, which other work disturbs least, or else wall-clock time."""
    if not is_fine(time.thread_time):
        return time.perf_counter
    # On large data, threads share one trial.
    return time.process_time if threads.jobs() > 1 else time.thread_time


def _joined(starts: Iterable[Start]) -> Iterator[Start]:
    """Neighbours of one kind go to the kernel together. A function may give either kind."""
    for _, alike in groupby(starts, lambda start: [part is None for part in start]):
        parts = zip(*alike, strict=True)
        yield Start(*(None if part[0] is None else np.concatenate(part) for part in parts))


@dataclass(frozen=True, eq=False)
class RunCell:
    start: str | OwnStart
    K: int
    method: Method
    seed: int
    size: int
    # The rows on which no center is seeded. They follow from the rest, so no key shows them.
    outliers: Array = field(repr=False)
    followed: int  # the first trials, whose objective is kept pass by pass
    dataset: str  # which tells the blocks of a benchmark apart in its journal

    @property
    def axes(self) -> dict[str, Any]:
        names = {"start": str(self.start), "algorithm": self.method.algorithm.name}
        known = vars(self.method) | names | {"K": self.K}
        return {axis: known[axis] for axis in AXES}

    @property
    def plugged_in(self) -> tuple[bool, bool]:
        """Whether the start and the algorithm are a user's, and so run in Python."""
        return isinstance(self.start, OwnStart), self.method.algorithm.own

    def _drawer(self, data: PreparedData, block: int) -> Callable[[int, int], list[Start]]:
        """What gives the starts of a block's trials, from one place in it up to another."""
        if isinstance(own := self.start, OwnStart):

            def begin(place: int) -> Start:
                trial = block * self.size + place
                return begin_own(own, data, self.K, self.method, self.seed, trial)

            return lambda first, last: [*_joined(map(begin, range(first, last)))]
        if len(self.outliers):
            weights = data.weights.copy()
            weights[self.outliers] = 0
            data = data.reweighted(weights)
        drawn = draw_block(data, own, self.K, self.size, self.seed, block)
        return lambda first, last: [drawn.only(slice(first, last))]

    def trial_start(self, data: PreparedData, trial: int) -> Start:
        block, place = divmod(trial, self.size)
        return self._drawer(data, block)(place, place + 1)[0]

    def _warm_up(self, data: PreparedData, light: bool, block: int, batch: int) -> None:
        """Loading a kernel takes as long as thousands of trials, and is no part of their time.

        Nor is what a start imports or compiles when it is first called, or what the NumPy steps
        import for a `batch` of so many trials.
        """
        copies = 1 if worth_compiling() else batch
        method = self.method.algorithm.name, self.method.solver
        kind = *method, light, str(self.start), self.K * copies
        if kind not in _warm:
            start = self.trial_start(data, block * self.size)
            short = replace(self.method, max_iter=2)
            solve(data, next(_joined([start] * copies)), short, many=True)
            if light and short.algorithm.shaped:  # a trial that fails is run again, by itself
                with suppress(SingularError):
                    solve(data, start, short)
            _warm.add(kind)

    def run(self, problem: Problem, block: int, count: int) -> Block:
        """Light trials run side by side, so they are timed in batches; others one by one."""
        data, offset, clock = problem.data, block * self.size, _clock()
        light = is_light(data, self.K, self.method)
        pieces = min(count, 1 if block else FIRST_BATCHES) if light else count
        followed = min(count, max(0, self.followed - offset))
        # Trials side by side in a kernel keep no history, so the few that are followed run twice.
        twice = light and worth_compiling()
        passes = np.zeros((count, CURVE_PASSES if followed and not twice else 0))
        self._warm_up(data, light, block, math.ceil(count / pieces))

        began = clock()
        draw = self._drawer(data, block)
        drawing = (clock() - began) / self.size  # a built-in start draws its whole block at once
        records, batches = [], []
        for first, last in pairwise(count * i // pieces for i in range(pieces + 1)):
            began = clock() - drawing * (last - first)
            starts = draw(first, last)
            drawn = clock()
            ends = _solved(problem, starts, self.method, passes[first:last])
            batches.append((offset + first + 1, last - first, clock() - began, drawn - began))
            records += [self.records(problem, end) for end in ends]
        if light and is_deterministic(self.start):
            batches = [(1, 1, *min(self._among_copies(problem) for _ in range(TIMINGS)))]
        trials, curves = np.concatenate(records), np.zeros(0, CURVE)
        if followed:
            if twice:
                passes = np.zeros((followed, CURVE_PASSES))
                short = replace(self.method, max_iter=min(self.method.max_iter, CURVE_PASSES))
                _solved(problem, draw(0, followed), short, passes)
            lengths = np.where(trials["failed"], 0, trials["iterations"])
            curves = curve_records(data, passes, lengths[:followed], offset)
        return Block(trials, np.array(batches, BATCH), curves)

    def _among_copies(self, problem: Problem) -> tuple[float, float]:
        """The seconds of a lone trial, and of its start, if it shared a call as random ones do."""
        clock = _clock()
        began = clock()
        (copies,) = _joined([self.trial_start(problem.data, 0)] * COPIES)
        starting = clock() - began
        solve(problem.data, copies, self.method, True, None, problem.classes)
        return starting + (clock() - began - starting) / COPIES, starting

    @np.errstate(invalid="ignore")
    def records(self, problem: Problem, end: Outcome) -> Array:
        """A trial that could not go on has no objective, and scores 0."""
        trials = np.zeros(len(end.objective), trial_dtype(problem))
        trials["iterations"] = end.iterations
        trials["objective"] = stored_objective(problem.data, end.objective)
        trials["converged"] = end.converged
        trials["collapsed"] = end.collapsed
        trials["failed"] = np.isnan(end.objective)
        if problem.classes is not None:
            counts = self._confusions(problem.data, problem.classes, end)
            for score in problem.scores:
                trials[score] = np.where(trials["failed"], 0, SCORERS[score](counts))
        return trials

    def _confusions(self, data: PreparedData, classes: Array, end: Outcome) -> Array:
        """Of each trial. The noise counts as one more cluster."""
        if end.confusions is not None:
            return end.confusions
        found = np.zeros((len(end.objective), int(classes.max()) + 1, self.K + 1), int)
        for t in np.flatnonzero(~np.isnan(end.objective)).tolist():
            if end.own_runs:  # which need not be able to give its memberships again
                U = end.own_runs[t].last_memberships
                labels = U.argmax(axis=1)
                labels[np.isnan(data.coordinates).all(axis=1)] = NO_CLUSTER
            else:
                U, labels, *_ = assigned(data, end.parameters(t), self.method)
            if end.collapsed[t]:
                labels = np.append(twins(U), NO_CLUSTER)[labels]
            found[t] = agreement.confusion(classes, labels - NO_CLUSTER, found[t].shape)
        return found


def _solved(problem: Problem, starts: list[Start], method: Method, passes: Array) -> list[Outcome]:
    """Run the starts. `passes` has a row for each trial, which gets its J as far as it has room."""
    ends = []
    for start in starts:
        count, _ = start.shape
        ends.append(solve(problem.data, start, method, True, passes[:count], problem.classes))
        passes = passes[count:]
    return ends


def curve_records(data: PreparedData, passes: Array, counts: Array, offset: int = 0) -> Array:
    """A record for the first `counts` of each trial's `passes`. `offset` trials came before."""
    trial, iteration = np.nonzero(np.arange(passes.shape[1]) < counts[:, None])
    objective = stored_objective(data, passes[trial, iteration])
    return np.rec.fromarrays([offset + trial + 1, iteration + 1, objective], CURVE)


def _alike(first: object, second: object) -> bool:
    return pickle.dumps(first) == pickle.dumps(second)


def check_repeatable(cells: list[RunCell], data: PreparedData) -> None:
    """Each start and each algorithm is tried in the first setting that has it.

    That is done on this thread alone, so that a mistake is laid on the right code.
    """
    for start, cell in {cell.start: cell for cell in reversed(cells)}.items():
        if isinstance(start, OwnStart) and not _alike(
            cell.trial_start(data, 0), cell.trial_start(data, 0)
        ):
            raise start.failed(
                0, "gave two results for one rng. Draw from it alone; keep no state."
            )
    for algorithm, cell in {cell.method.algorithm: cell for cell in reversed(cells)}.items():
        if algorithm.own:
            begun = cell.trial_start(data, 0)
            if not _alike(*(solve(data, begun, cell.method, many=True).centers for _ in "12")):
                raise InputError(
                    f"The algorithm {algorithm.name} gave two results from one start. "
                    "Its steps may draw nothing, and keep state only on self."
                )
