"""The trial runner: blocks of every cell, from storage where they are known, to a precision."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fcmsim.clustering.prepared import PreparedData
from fcmsim.common import Array
from fcmsim.config.limits import MOST_ROWS
from fcmsim.config.studies import MonteCarlo
from fcmsim.context import Context
from fcmsim.montecarlo.blocks import Block, Cell, Task
from fcmsim.montecarlo.executors import Executor, Finished, on_dask, on_this_machine
from fcmsim.montecarlo.statistics import t_quantile

LEAST_FOR_PRECISION = 30  # trials; fewer say too little about their own scatter


class Collected(NamedTuple):
    trials: Array  # cells × trials records
    totals: list[Array]  # for each cell, its blocks' records of totals, in order
    notes: list[str]


def _tasks(cells: Sequence[Cell], done: int, trials: int) -> list[Task]:
    """All cells advance together, so that the time left is estimated from a fair mix."""
    tasks = [
        Task(cell, block, min(cell.size, trials - block * cell.size))
        for cell in cells
        for block in range(done // cell.size, math.ceil(trials / cell.size))
    ]
    return sorted(tasks, key=lambda task: task.rows.start)


def _results(
    tasks: list[Task], execute: Executor, context: Context, earlier: dict[Cell, Array]
) -> Finished:
    """Each task's block: from the `earlier` trials or the journal, or else from the executor."""
    journal, left, reused = context.journal, [], 0
    for task in tasks:
        block = None
        if len(known := earlier.get(task.cell, np.zeros(0))[task.rows]) == task.trials:
            block = Block(known)
        elif journal and (kept := journal.get(repr(task))):
            block = Block(*kept)
        if block is None:
            left.append(task)
        else:
            reused += task.trials
            yield task, block
    if reused:
        context.say(f"Carrying on from {reused:,} finished trials, over all settings.")
    made, total = 0, sum(task.trials for task in left)
    for task, block in execute(left):
        if journal:
            journal.put(repr(task), task.rows.stop, block)
        context.progress("Trials", made := made + task.trials, total)
        yield task, block


def _half_width(values: Array) -> float:
    """Of the widest 95% interval among the cells' means."""
    trials = values.shape[1]
    variance = max(float(cell.var(ddof=1)) for cell in values)
    if not (values[:, :LEAST_FOR_PRECISION] % 1).any():
        variance = max(variance, 3 / trials)  # n equal counts leave room for 3/n of all to differ
    return t_quantile(trials) * math.sqrt(variance / trials)


def _next_count(settings: MonteCarlo, values: Array) -> tuple[int, list[str]]:
    """How many trials `--precision` calls for, and what is to be said if it calls for no more."""
    cells, trials = values.shape
    if (goal := settings.precision) is None:
        return trials, []
    if (half := _half_width(values)) <= goal:
        return trials, [f"{trials:,} trials put every mean within ±{goal:g}."]
    wanted = trials * min(half / goal, 1e9) ** 2
    if trials >= (cap := min(settings.max_trials, MOST_ROWS // cells)):
        return trials, [
            f"Stopped by the cap at {trials:,} trials, with an interval of ±{half:.2g}, "
            f"not ±{goal:g}. That needs about {float(f'{wanted:.2g}'):,.0f}."
        ]
    # A little beyond the estimate, but not far on the word of a few trials.
    return min(cap, 20 * trials, math.ceil(1.05 * wanted)), []


def collect(
    settings: MonteCarlo,
    cells: Sequence[Cell],
    data: PreparedData | None,
    context: Context,
    record: np.dtype,
    earlier: dict[Cell, Array] | None = None,
) -> Collected:
    """Run a study whose trials each give a `record`. `--precision` applies to its first field."""
    count = max(settings.trials, LEAST_FOR_PRECISION if settings.precision else 0)
    number = {cell: i for i, cell in enumerate(cells)}
    trials = np.empty((len(cells), 0), record)
    totals: list[dict[int, Array]] = [{} for _ in cells]
    executor = (
        on_dask(data, settings.scheduler, context.say)
        if settings.scheduler
        else on_this_machine(data, settings.jobs)
    )
    with executor as execute:
        while count > (done := trials.shape[1]):
            trials = np.concatenate([trials, np.empty((len(cells), count - done), record)], axis=1)
            for task, block in _results(
                _tasks(cells, done, count), execute, context, earlier or {}
            ):
                trials[number[task.cell], task.rows] = block.trials
                totals[number[task.cell]][task.block] = block.totals
            count, notes = _next_count(settings, trials[next(iter(record.names or ()))])
    in_order = [np.concatenate([blocks[i] for i in sorted(blocks)]) for blocks in totals]
    return Collected(trials, in_order, notes)
