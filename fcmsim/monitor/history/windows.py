"""The tables `windows` and `readings`: a record's `Windows` go in, and come out as they were.

A history holds what was measured, and not the result's tables. Those are made on loading, by the
code that makes them for `predict`.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from sqlite3 import Connection
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.io.times.clock import Clock
from fcmsim.monitor.history import records
from fcmsim.records.reading import piece_rows
from fcmsim.records.windows import shapes
from fcmsim.records.windows.recipe import FEATURES, Recipe
from fcmsim.records.windows.window_stats import PROBES, WindowStats, coarser, strokes
from fcmsim.records.windows.windows import CONTEXT, CONTEXT_MEAN, Windows

COUNTS = ("damage", "cycles", "residual")
SLOW = {"context": CONTEXT, "context_means": CONTEXT_MEAN}  # columns, and their keys in extras
DOUBLE, HALF = "<f8", "<f2"
MAX_STROKES = 8  # of a window's outline, which is enough for a report's figure
# The columns of a time line that are stored, and their names in the table.
TIMELINE = {
    **{name: name for name in ("id", "record", "rules", "provisional")},
    **{name: name for name in ("first_sample", "seconds", "follows")},
    "offset": "start",
    "window": "is_window",
    "reason": "set_aside",
    "channel": "faulty_channel",
}
VERDICT = ("cluster", "membership", "unfamiliar", "score", "reason", "alarm")
ARRAYS = ("bands", "strongest_line", "outline", "shapes", "probes")


def _strokes(recipe: Recipe) -> int:
    return min(MAX_STROKES, strokes(1, recipe.step))


def _write(db: Connection, table: str, columns: dict[str, Array]) -> None:
    query = f"REPLACE INTO {table} ({','.join(columns)}) VALUES ({','.join('?' * len(columns))})"
    db.executemany(query, zip(*(each.ravel().tolist() for each in columns.values()), strict=True))


def _blobs(values: Iterable[Array], present: Array) -> Array:
    """Give the bytes of each of `values` where `present` is true, and None elsewhere."""
    blobs = np.full(present.shape, None)
    blobs[present] = np.array([value.tobytes() or None for value in values], object)
    return blobs


def write(db: Connection, windows: Windows, lines: Sequence[dict[str, Any]], health: Array) -> None:
    """Store rows whose time line has their `id`, `record`, `rules` and `provisional`.

    `lines` hold each row's verdict, and `health` a word for each of its gauges.
    """
    columns = {stored: windows.timeline[name].to_numpy() for name, stored in TIMELINE.items()}
    columns |= {name: np.array([line[name] for line in lines], object) for name in VERDICT}
    for column, prefix in SLOW.items():
        if rows := pd.DataFrame(windows.slow_channels(prefix)).to_dict("records"):
            known = ({name: x for name, x in row.items() if not np.isnan(x)} for row in rows)
            columns[column] = np.array([*map(json.dumps, known)], object)
    columns["features"] = _blobs(windows.X.astype(DOUBLE), windows.usable)
    _write(db, "windows", columns)

    row, channel = np.indices(health.shape)
    readings = {"window": columns["id"][row], "channel": channel, "health": health}
    readings |= {name: windows.extras[name] for name in COUNTS if name in windows.extras}
    outline = coarser(windows.outline, pieces := _strokes(windows.recipe))
    outline = outline.repeat(pieces // outline.shape[-1], axis=-1)
    arrays = windows.bands, windows.lines, outline, windows.shapes, windows.probes
    for name, values in zip(ARRAYS, arrays, strict=True):
        kind = HALF if name == "shapes" else DOUBLE
        readings[name] = _blobs(chain(*values.astype(kind)), windows.usable[row])
    _write(db, "readings", readings | windows.stats._asdict())


def _columns(
    db: Connection, names: list[str], source: str, ids: list[int], *shape: int
) -> dict[str, Array]:
    """Read some columns, with `shape` values for each id. `source` gives them by rising id."""
    rows = db.execute(f"SELECT {','.join(names)} FROM {source}", [json.dumps(ids)])
    cells = np.fromiter(chain.from_iterable(rows), object).reshape(len(ids), *shape, len(names))
    ranks = np.argsort(ids).argsort()
    as_asked = cells[ranks]
    return {name: as_asked[..., i] for i, name in enumerate(names)}


def _extras(rows: dict[str, Array], readings: dict[str, Array]) -> dict[str, Array]:
    """Rows that were stored without them have NaN or None."""
    found = {name: readings[name].astype(float if name == "damage" else object) for name in COUNTS}
    for column, prefix in SLOW.items():
        if any(rows[column]):
            table = pd.DataFrame([json.loads(text or "{}") for text in rows[column]])
            found |= {f"{prefix}{name}": values.to_numpy(float) for name, values in table.items()}
    return found


def _with_times(db: Connection, line: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Clock]]:
    """Give the time line of several records their times, and give their clocks."""
    offset, clocks = line["offset"].to_numpy(), {}
    file, time = np.empty((2, len(line)), object)
    stamp, dated = offset.copy(), np.zeros(len(line), bool)
    rows = line.groupby("record").indices
    for record in records.numbered(db, rows):
        own = rows[record.id]
        clocks[record.name] = clock = record.clock or Clock(np.zeros(1), [])
        file[own], dated[own] = record.name, clock.dated
        time[own], stamp[own] = clock.tell(offset[own]), clock.absolute(offset[own])
    line = line.assign(file=file, time=time, clock=stamp, stamp=stamp, dated=dated)
    return line.infer_objects(), clocks


def read(db: Connection, recipe: Recipe, ids: list[int]) -> Windows:
    """Read the rows with these ids, in this order. Raise ValueError if they do not fit `recipe`."""
    channels = len(recipe.channels)
    by_row = f"windows WHERE id {records.AMONG} ORDER BY id"
    by_gauge = f"readings WHERE window {records.AMONG} ORDER BY window, channel"
    rows = _columns(db, [*TIMELINE.values(), "features", *SLOW], by_row, ids)
    readings = _columns(db, [*WindowStats._fields, *ARRAYS, *COUNTS], by_gauge, ids, channels)
    line = pd.DataFrame({name: rows[stored] for name, stored in TIMELINE.items()})
    line = line.astype({"offset": float, "seconds": float, "window": bool, "follows": bool})
    usable = rows["set_aside"] == ""
    if (usable != rows["features"].astype(bool)).any():
        raise ValueError("its windows and their features do not agree")

    def numbers(blobs: Array, *shape: int, kind: str = DOUBLE) -> Array:
        content = bytearray().join(filter(None, blobs.flat))
        return np.frombuffer(content, kind).reshape(usable.sum(), *shape)

    bands = len(FEATURES["bands"].axis(recipe.window, 1))
    width = shapes.row_width(recipe.shapes, recipe.window)
    return Windows(
        recipe,
        *_with_times(db, line),
        WindowStats(*(readings[name].astype(float) for name in WindowStats._fields)),
        numbers(rows["features"], channels * len(recipe.axis)),
        numbers(readings["bands"], channels, bands),
        numbers(readings["strongest_line"], channels, 2),
        numbers(readings["outline"], channels, 2, _strokes(recipe)),
        numbers(readings["shapes"], channels, width, kind=HALF),
        numbers(readings["probes"], channels, PROBES),
        extras=_extras(rows, readings),
    )


def in_batches(
    db: Connection, recipe: Recipe, rows: Iterator[tuple[int, ...]]
) -> Iterator[Windows]:
    """Read a few at a time, which keeps the memory flat. Each of `rows` begins with an id."""
    while ids := [row[0] for row in islice(rows, piece_rows(recipe))]:
        yield read(db, recipe, ids)


def latest(db: Connection, recipe: Recipe, record: int, count: int) -> Windows:
    """Read from `count` windows before the end of a record, going back into those before it."""
    query = "SELECT id, is_window FROM windows WHERE record <= ? ORDER BY record DESC, id DESC"
    ids = []
    for number, is_window in db.execute(query, [record]):
        ids.append(number)
        count -= is_window
        if not count:
            break
    return read(db, recipe, ids[::-1])
