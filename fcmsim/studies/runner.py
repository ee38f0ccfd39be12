"""The trial runner: blocks of every cell, from storage where they are known, to a precision."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from fcmsim.common import Array
from fcmsim.core.blocks import Runs, Spreads, Task
from fcmsim.core.space import Space
from fcmsim.studies.limits import MOST_ROWS
from fcmsim.studies.settings import MonteCarlo
from fcmsim.studies.statistics import t_quantile
from fcmsim.studies.study import Context
from fcmsim.studies.workers import on_dask, on_this_machine

LEAST_FOR_PRECISION = 30  # trials; fewer say too little about their own scatter


def collect(
    settings: MonteCarlo,
    cells: Sequence[Spreads] | Sequence[Runs],
    space: Space | None,
    context: Context,
    keep: Callable[[Task, Array], None],
    largest_sd: Callable[[], float],
    known: Callable[[Task], Array | None] = lambda task: None,
) -> tuple[int, list[str]]:
    """Hand every block's result to `keep`, in any order. Gives the trials made, and any note.

    A block that `--precision` has made longer is handed over again.
    """
    trials, done, journal = settings.trials, 0, context.journal
    if settings.precision:
        trials = max(trials, LEAST_FOR_PRECISION)
    cap = min(settings.max_trials, MOST_ROWS // len(cells))
    workers = (
        on_dask(space, settings.scheduler, context.say)
        if settings.scheduler
        else on_this_machine(space, settings.jobs)
    )
    with workers as run:
        while True:
            tasks, reused = [], 0
            for task in _tasks(cells, done, trials):
                result = known(task)
                if result is None and journal:
                    result = journal.get(repr(task))
                if result is None:
                    tasks.append(task)
                else:
                    keep(task, result)
                    reused += task.trials
            if reused and not done:
                context.say(f"Carrying on from {reused:,} finished trials, over all settings.")
            made, total = 0, sum(task.trials for task in tasks)
            for task, result in run(tasks):
                keep(task, result)
                if journal:
                    journal.put(repr(task), task.block * task.cell.size + task.trials, result)
                context.progress("Trials", made := made + task.trials, total)
            if settings.precision is None:
                return trials, []

            half = t_quantile(trials) * largest_sd() / math.sqrt(trials)
            if half <= settings.precision:
                return trials, [f"{trials:,} trials put every mean within ±{settings.precision:g}."]
            wanted = trials * min(half / settings.precision, 1e9) ** 2
            if trials >= cap:
                return trials, [
                    f"Stopped by the cap at {trials:,} trials, with an interval of "
                    f"±{half:.2g}, not ±{settings.precision:g}. "
                    f"That needs about {float(f'{wanted:.2g}'):,.0f}."
                ]
            # A little beyond the estimate, but not far on the word of a few trials.
            done, trials = trials, min(cap, 20 * trials, math.ceil(1.05 * wanted))


def _tasks(cells: Sequence[Spreads] | Sequence[Runs], done: int, trials: int) -> list[Task]:
    """All cells advance together, so that the time left is estimated from a fair mix."""
    tasks = [
        Task(cell, block, min(cell.size, trials - block * cell.size))
        for cell in cells
        for block in range(done // cell.size, math.ceil(trials / cell.size))
    ]
    return sorted(tasks, key=lambda task: task.block * task.cell.size)


def in_order(blocks: dict[int, Array]) -> Array:
    return np.concatenate([blocks[number] for number in range(len(blocks))])
