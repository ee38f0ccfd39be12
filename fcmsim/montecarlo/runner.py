"""The trial runner: blocks of every cell, from storage where they are known, to a precision."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from fcmsim.clustering.space import Space
from fcmsim.common import Array
from fcmsim.config.limits import MOST_ROWS
from fcmsim.config.studies import MonteCarlo
from fcmsim.context import Context
from fcmsim.montecarlo.blocks import Runs, Spreads, Task
from fcmsim.montecarlo.statistics import t_quantile
from fcmsim.montecarlo.workers import Finished, Runner, on_dask, on_this_machine

LEAST_FOR_PRECISION = 30  # trials; fewer say too little about their own scatter


Cells = Sequence[Spreads] | Sequence[Runs]


def _tasks(cells: Cells, done: int, trials: int) -> list[Task]:
    """All cells advance together, so that the time left is estimated from a fair mix."""
    tasks = [
        Task(cell, block, min(cell.size, trials - block * cell.size))
        for cell in cells
        for block in range(done // cell.size, math.ceil(trials / cell.size))
    ]
    return sorted(tasks, key=lambda task: task.rows.start)


def _results(
    tasks: list[Task], run: Runner, context: Context, known: Callable[[Task], Array | None]
) -> Finished:
    """Each task's result, from an earlier run where there is one."""
    journal, left, reused = context.journal, [], 0
    for task in tasks:
        result = known(task)
        if result is None and journal:
            result = journal.get(repr(task))
        if result is None:
            left.append(task)
        else:
            reused += task.trials
            yield task, result
    if reused:
        context.say(f"Carrying on from {reused:,} finished trials, over all settings.")
    made, total = 0, sum(task.trials for task in left)
    for task, result in run(left):
        if journal:
            journal.put(repr(task), task.rows.stop, result)
        context.progress("Trials", made := made + task.trials, total)
        yield task, result


def _half_width(values: Array) -> float:
    """Of the widest 95% interval among the cells' means."""
    trials = values.shape[1]
    variance = max(float(cell.var(ddof=1)) for cell in values)
    if not (values[:, :LEAST_FOR_PRECISION] % 1).any():
        variance = max(variance, 3 / trials)  # n equal counts leave room for 3/n of all to differ
    return t_quantile(trials) * math.sqrt(variance / trials)


def collect(
    settings: MonteCarlo,
    cells: Cells,
    space: Space | None,
    context: Context,
    width: int,
    measures_of: Callable[[Task, Array], Array],
    known: Callable[[Task], Array | None] = lambda task: None,
) -> tuple[Array, list[str]]:
    """Run the study. Gives cells × trials × `width` measures, and any note.

    `measures_of` takes them from a block's result. `--precision` applies to the first of them,
    and a block that it has made longer is handed over again.
    """
    trials = max(settings.trials, LEAST_FOR_PRECISION if settings.precision else 0)
    cap = min(settings.max_trials, MOST_ROWS // len(cells))
    number: dict[object, int] = {cell: i for i, cell in enumerate(cells)}
    measures = np.empty((len(cells), 0, width))
    workers = (
        on_dask(space, settings.scheduler, context.say)
        if settings.scheduler
        else on_this_machine(space, settings.jobs)
    )
    with workers as run:
        while True:
            tasks = _tasks(cells, done := measures.shape[1], trials)
            measures = np.pad(measures, [(0, 0), (0, trials - done), (0, 0)], "empty")
            for task, result in _results(tasks, run, context, known):
                measures[number[task.cell], task.rows] = measures_of(task, result).reshape(
                    -1, width
                )
            if (goal := settings.precision) is None:
                return measures, []
            if (half := _half_width(measures[..., 0])) <= goal:
                return measures, [f"{trials:,} trials put every mean within ±{goal:g}."]
            wanted = trials * min(half / goal, 1e9) ** 2
            if trials >= cap:
                return measures, [
                    f"Stopped by the cap at {trials:,} trials, with an interval of ±{half:.2g}, "
                    f"not ±{goal:g}. That needs about {float(f'{wanted:.2g}'):,.0f}."
                ]
            # A little beyond the estimate, but not far on the word of a few trials.
            trials = min(cap, 20 * trials, math.ceil(1.05 * wanted))
