"""Run the cells of a study, and collect a record for each trial.

Trials run in blocks, each with a random stream of its own. A block that the journal or a shorter
run holds is not run again, which is how a study resumes and grows. With `--precision`, blocks are
added until every mean is known well enough.
"""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fcmsim.common import Array
from fcmsim.common.context import Context
from fcmsim.core.search.own_starts import OwnStart
from fcmsim.studies.settings import MAX_TRIALS_IN_ALL, MonteCarlo
from fcmsim.studies.statistics.intervals import t_quantile
from fcmsim.studies.trials.blocks import (
    Block,
    Cell,
    Executor,
    Finished,
    Problem,
    Task,
    on_dask,
    on_this_machine,
)

MIN_TRIALS_FOR_PRECISION = 30  # fewer say too little about their own scatter
CHECKED_TRIALS = 3  # of a stored block, run again to see whether a user's start has changed
MAX_GROWTH = 20  # times the trials so far: a scatter seen in a few says little about many more
MARGIN = 1.05  # on the trials that seem to be needed, so that one more round is usually the last

Earlier = Callable[[Task], Block | None]  # gives a block that a shorter run has stored
Parts = dict[Cell, dict[int, Array]]  # by the number of their block


class Collected(NamedTuple):
    trials: Array  # cells × trials records
    totals: list[Array]  # for each cell, its blocks' records of totals, in order
    curves: list[Array]  # and those of its curves
    notes: list[str]


def _in_order(parts: Parts) -> list[Array]:
    return [np.concatenate([own[block] for block in sorted(own)]) for own in parts.values()]


def _tasks(cells: Sequence[Cell], once: Collection[Cell], done: int, trials: int) -> list[Task]:
    """All cells advance together, so that the time left is estimated from a fair mix."""
    tasks = [
        Task(cell, block, min(cell.size, trials - block * cell.size))
        for cell in cells
        for block in range(done // cell.size, 1 if cell in once else math.ceil(trials / cell.size))
    ]
    return sorted(tasks, key=lambda task: task.rows.start)


def _stored(tasks: list[Task], context: Context, earlier: Earlier | None) -> dict[Task, Block]:
    """The blocks that the `earlier` trials or the journal hold."""
    journal, found = context.journal, {}
    for task in tasks:
        if earlier and (block := earlier(task)):
            found[task] = block
        elif journal and (kept := journal.get(repr(task))):
            found[task] = Block(*kept)
    return found


def _changed_starts(stored: dict[Task, Block], problem: Problem | None) -> Iterator[str]:
    """The users' starts that no longer give their stored trials.

    No hash shows a change in what a start imports or reads, so a few trials are run again: of each
    setting's first block, and of its last, which may be from another run.
    """
    own = [task for task in stored if isinstance(task.cell.start, OwnStart)]
    first = {task.cell: task for task in reversed(own)}
    last = {task.cell: task for task in own}
    for task in {*first.values(), *last.values()}:
        fresh = task.cell.run(problem, task.block, min(task.trials, CHECKED_TRIALS)).trials
        if not stored[task].trials.tobytes().startswith(fresh.tobytes()):
            yield str(task.cell.start)


def _results(
    tasks: list[Task], stored: dict[Task, Block], execute: Executor, context: Context
) -> Finished:
    """Each task's block: the stored one, or else the executor's."""
    if reused := sum(task.trials for task in stored):
        context.say(f"Carrying on from {reused:,} finished trials, over all settings.")
    yield from stored.items()
    left = [task for task in tasks if task not in stored]
    made, total = 0, sum(task.trials for task in left)
    for task, block in execute(left):
        if context.journal:
            context.journal.put(repr(task), task.rows.stop, block)
        context.progress("Trials", made := made + task.trials, total)
        yield task, block


def _variance(values: Array) -> float:
    """The largest among the cells. n equal counts leave room for 3/n of all to differ."""
    are_counts = not (values[:, :MIN_TRIALS_FOR_PRECISION] % 1).any()
    least = 3 / values.shape[1] if are_counts else 0
    return float(max(least, *(cell.var(ddof=1) for cell in values)))


def _next_count(goal: float, cap: int, values: Array, ceiling: float) -> tuple[int, list[str]]:
    """How many trials `--precision` calls for, and what is to be said if it calls for no more.

    A rare, slow trial can carry much of a mean, and until one is seen the scatter looks small. So
    the interval is what it would be with one more trial, as far out as the `ceiling`.
    """
    cells, trials = values.shape
    t, variance = t_quantile(trials), _variance(values)
    tail = max(0.0, ceiling - float(values.mean(axis=1).min()))
    if (half := t * math.sqrt(variance * trials + tail**2) / trials) <= goal:
        return trials, [f"{trials:,} trials put every mean within ±{goal:g}."]
    ratio = min(t / goal, 1e12)
    usual = ratio**2 * variance / 2
    wanted = usual + math.hypot(usual, ratio * tail)  # the count at which `half` is the goal
    if trials >= (cap := min(cap, MAX_TRIALS_IN_ALL // cells)):
        return trials, [
            f"Stopped by the cap at {trials:,} trials, with an interval of ±{half:.2g}, "
            f"not ±{goal:g}. That needs about {float(f'{wanted:.2g}'):,.0f}."
        ]
    return min(cap, MAX_GROWTH * trials, max(trials + 1, math.ceil(MARGIN * wanted))), []


def collect(
    settings: MonteCarlo,
    cells: Sequence[Cell],
    problem: Problem | None,
    context: Context,
    record: np.dtype,
    earlier: Earlier | None = None,
    ceiling: float = 0,
    once: Collection[Cell] = (),
) -> Collected:
    """Run a study whose trials each give a `record`. `--precision` applies to its first field.

    Where that has a heavy tail, `ceiling` is how large it may get. The cells in `once` run a
    block of one trial, which stands in the place of all.
    """
    count = max(settings.trials, MIN_TRIALS_FOR_PRECISION if settings.precision else 0)
    trials = np.empty((len(cells), 0), record)
    totals: Parts = {cell: {} for cell in cells}
    curves: Parts = {cell: {} for cell in cells}
    changed: set[str] = set()
    notes: list[str] = []
    executor = (
        on_dask(problem, settings.scheduler, context.say)
        if settings.scheduler
        else on_this_machine(problem, settings.jobs)
    )
    with executor as execute:
        while count > (done := trials.shape[1]):
            trials = np.concatenate([trials, np.empty((len(cells), count - done), record)], axis=1)
            rows = dict(zip(cells, trials, strict=True))
            tasks = _tasks(cells, once, done, count)
            stored = _stored(tasks, context, earlier)
            for name in sorted({*_changed_starts(stored, problem)} - changed):
                context.say(f"The start {name} no longer gives its stored trials. All run again.")
                changed.add(name)
            stored = {task: x for task, x in stored.items() if str(task.cell.start) not in changed}
            for task, block in _results(tasks, stored, execute, context):
                rows[task.cell][task.rows] = block.trials
                totals[task.cell][task.block] = block.totals
                curves[task.cell][task.block] = block.curves
            for cell in once:
                rows[cell][1:] = rows[cell][0]
            if settings.precision and len(once) < len(cells):
                first_field = next(iter(record.names or ()))
                values = trials[first_field]
                count, notes = _next_count(settings.precision, settings.max_trials, values, ceiling)
    return Collected(trials, _in_order(totals), _in_order(curves), notes)
