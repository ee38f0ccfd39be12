"""`verify`: run a stored experiment again, and name the cells that moved."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.context import Context
from fcmsim.results.folder import read_manifest
from fcmsim.results.stored import changed_inputs, load
from fcmsim.running.experiment import run

RELATIVE = 1e-6  # another processor rounds differently, and iterating carries that along
OF_LARGEST = 1e-9  # and a value near zero is judged by its column's largest
MOST_NAMED = 10  # cells of one table


def _moved(stored: pd.Series, fresh: pd.Series) -> Array:
    if stored.dtype.kind in "iuf" and fresh.dtype.kind == "f":
        a, b = stored.to_numpy(float), fresh.to_numpy(float)
        floor = OF_LARGEST * np.abs(b).max(where=np.isfinite(b), initial=0)
        return np.asarray(~np.isclose(a, b, rtol=RELATIVE, atol=floor, equal_nan=True))
    if stored.dtype.kind == fresh.dtype.kind != "O":
        return np.asarray(stored.to_numpy() != fresh.to_numpy())
    if fresh.dtype.kind in "iu":
        return np.asarray(pd.to_numeric(stored.astype(object), errors="coerce") != fresh)
    a, b = (x.astype(str).where(x.notna(), "").to_numpy() for x in (stored, fresh))
    if fresh.dtype.kind == "f":  # a word has got into a column of numbers
        return _moved(pd.Series(pd.to_numeric(a, errors="coerce")), fresh)
    return np.asarray(a != b)


def _differences(name: str, stored: pd.DataFrame, fresh: pd.DataFrame) -> Iterator[str]:
    if len(stored) != len(fresh):
        yield f"{name}: {len(stored):,} rows stored, {len(fresh):,} now."
        return
    if lost := list(stored.columns.symmetric_difference(fresh.columns)):
        yield f"{name}: columns {', '.join(lost[:MOST_NAMED])} are not in both."
    count = 0
    keys = [key for key in ("start", "solver", "K", "trial", "cluster", "entry") if key in fresh]
    for column in stored.columns.intersection(fresh.columns):
        rows = np.flatnonzero(_moved(stored[column], fresh[column]))
        for row in rows[: max(0, MOST_NAMED - count)]:
            which = ", ".join(f"{key} {fresh[key].iloc[row]}" for key in keys if key != column)
            place = f"row {row + 1}" + f" ({which})" * bool(which)
            before, now = stored[column].iloc[row], fresh[column].iloc[row]
            yield f"{name}, {place}, {column}: stored {before}, now {now}"
        count += len(rows)
    if count > MOST_NAMED:
        yield f"{name}: and {count - MOST_NAMED:,} more cells."


def _leaves(content: Any, place: str = "") -> Iterator[tuple[str, float, str]]:
    if isinstance(content, dict | list | tuple):
        for key, part in content.items() if isinstance(content, dict) else enumerate(content):
            yield from _leaves(part, f"{place}/{key}")
    else:
        yield (place, content, "") if isinstance(content, float) else (place, np.nan, str(content))


def verify(folder: Path, context: Context, jobs: int | None = None) -> list[str]:
    """What differs between a stored result and a fresh run of it: nothing, if it holds."""
    stored = load(folder)
    changed = changed_inputs(read_manifest(folder), stored.settings)
    found = [f"{path} has changed since the result was stored." for path in changed]
    # Always on this machine: a folder from someone else must not send data to their scheduler.
    fresh = run(stored.settings.model_copy(update={"jobs": jobs, "scheduler": None}), context)
    for name, table in fresh.tables.items():
        found += _differences(f"{name}.csv", stored.tables.get(name, pd.DataFrame()), table)
    if fresh.model:
        columns = ["entry", "number", "text"]
        before, now = (pd.DataFrame(_leaves(s.model), columns=columns) for s in (stored, fresh))
        found += _differences("model.json", before, now)
    return found
