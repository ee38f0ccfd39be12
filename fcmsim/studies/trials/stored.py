"""Turn a study's records into its long tables, and back again when the study is extended."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.studies.statistics.comparisons import AXES
from fcmsim.studies.trials.blocks import Block, Cell, Task
from fcmsim.studies.trials.runner import Earlier
from fcmsim.studies.trials.runs import BATCH, CURVE, RunCell

KEPT = ("trials", "time_batches", "curves")  # the tables that hold all that blocks gave
COMPACT = {"i": np.int32, "f": float, "O": "category"}  # by kind


def compact(cells: pd.DataFrame) -> pd.DataFrame:
    """Hold settings in few bytes, since each is to be repeated for up to millions of trials."""
    return cells.astype({name: COMPACT[dtype.kind] for name, dtype in cells.dtypes.items()})


def long_table(cells: pd.DataFrame, records: Array | list[Array]) -> pd.DataFrame:
    """A row for each record of each cell, after the cell's settings and the trial's number."""
    counts = [*map(len, records)]
    columns = {name: column.array.repeat(counts) for name, column in cells.items()}
    # Unless the records give a number of their own, each is a trial.
    columns["trial"] = np.concatenate([np.arange(1, n + 1, dtype=np.int32) for n in counts])
    for name in records[0].dtype.names or ():
        if isinstance(records, list):
            columns[name] = np.concatenate([own[name] for own in records])
        else:  # which may spare a copy
            columns[name] = records[name].ravel()
    return pd.DataFrame(columns, copy=False)


def _by_cell(cells: list[RunCell], table: pd.DataFrame, record: np.dtype) -> dict[Cell, Array]:
    if "dataset" in table:
        table = table[table["dataset"] == cells[0].dataset]
    records = np.rec.fromarrays([table[name] for name in record.names or ()], record)
    rows = table.groupby(AXES).indices
    return {cell: records[rows.get(tuple(cell.axes.values()), [])] for cell in cells}


def _within(records: Array, rows: slice) -> Array:
    first, last = np.searchsorted(records["trial"], [rows.start, rows.stop], "right")
    return records[first:last]


def earlier_blocks(
    cells: list[RunCell], read: Callable[[str], pd.DataFrame], record: np.dtype
) -> Earlier:
    trials = _by_cell(cells, read("trials"), record)
    batches = _by_cell(cells, read("time_batches"), BATCH)
    curves = _by_cell(cells, read("curves"), CURVE)

    def block(task: Task) -> Block | None:
        cell, rows = task.cell, task.rows
        timed = _within(batches[cell], rows)
        if not len(trials[cell][rows]) == timed["trials"].sum() == task.trials:
            return None
        return Block(trials[cell][rows], timed, _within(curves[cell], rows))

    return block
