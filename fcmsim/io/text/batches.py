"""The rows of delimited text as sheets, a batch at a time. Reading can stop and go on later."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import IO

import numpy as np
import pandas as pd

from fcmsim.common import Array, plural
from fcmsim.io.cells import Kind
from fcmsim.io.sheet import (
    HEADER_AGAIN,
    NOWHERE,
    Places,
    Reading,
    Sheet,
    distinct_titles,
    with_numbers,
)
from fcmsim.io.text import chunks
from fcmsim.io.text.dialect import MAX_COMMENT_LINES
from fcmsim.io.text.layout import Layout
from fcmsim.io.times.date_formats import is_plain_iso
from fcmsim.io.times.seconds import Calendar, with_clock

_IN_MANIFEST = "format", "encoding", "separator", "decimal", "header", "first_line"
_PLAIN_WHOLE = re.compile(r"0|-?[1-9]\d{0,14}|")
_PLAIN_FRACTION = re.compile(r"-?\d+\.\d+")
_CODE = re.compile(r"0\d+|\d{16,}")  # digits that are an identifier: a float would change them


@dataclass(frozen=True)
class Position:
    """How far some text has been read, and what that leaves for the rows to come."""

    line: int = 1  # the next one
    empty: int = 0  # rows, in all
    comments: Places = NOWHERE
    headers: Places = NOWHERE
    holes: Places = NOWHERE
    empty_above: int = 0  # of the next row, as in a sheet
    calendar: Calendar = field(default_factory=Calendar)


def _remarks(layout: Layout, at: Position) -> list[str]:
    comments = at.comments
    headers = at.headers
    remarks = {
        f"skipped {plural(layout.skipped, 'line')} above the table": layout.skipped,
        f"skipped {plural(at.empty, 'empty row')}": at.empty,
        f"skipped {plural(comments.count, 'comment')} ({comments.where()})": comments.count,
        f"skipped the header where it is repeated ({headers.where()})": headers.count,
        f"NUL bytes stand for lost text ({at.holes.where()})": at.holes.count,
        f"text in {layout.encoding}": not layout.encoding.startswith("utf"),
        "no header": not layout.header,
        "decimal commas": layout.decimal == ",",
        "numbers in brackets are negative": layout.brackets,
    }
    return [remark for remark, holds in remarks.items() if holds]


def _is_unchanged_as_numbers(cells: Sequence[str]) -> bool:
    """Whether the cells would be written back as they are typed, if they were read as numbers."""
    if all(map(_PLAIN_WHOLE.fullmatch, cells)):
        return True
    return all(
        _PLAIN_FRACTION.fullmatch(cell) and repr(float(cell)) == cell for cell in cells if cell
    )


def _stored_index(frame: pd.DataFrame, layout: Layout) -> frozenset[str]:
    """pandas and R write their row numbers as a first column with no name."""
    unnamed = layout.header and not layout.titles[0]
    return frozenset(frame.columns[:1] if unnamed and frame.dtypes.iloc[0].kind == "i" else [])


def _are_codes(cells: tuple[str, ...]) -> bool:
    return any(map(_CODE.fullmatch, cells)) and all(cell.isdigit() for cell in cells if cell)


def _empty_above(chunk: chunks.Chunk, at: Position) -> Array:
    """For each row, and for the one that will follow the chunk."""
    row_below = chunk.rows.index.searchsorted
    above = np.bincount(row_below(chunk.empty), minlength=len(chunk.rows) + 1)
    above[0] = HEADER_AGAIN if at.empty_above == HEADER_AGAIN else above[0] + at.empty_above
    above[row_below(chunk.headers + chunk.holes)] = HEADER_AGAIN
    return above


def _after(name: str, chunk: chunks.Chunk, at: Position, empty_above: int) -> Position:
    comments = at.comments.plus(chunk.comments)
    headers = at.headers.plus(chunk.headers)
    empty = at.empty + len(chunk.empty)
    if empty > chunks.MAX_EMPTY_ROWS or comments.count + headers.count > MAX_COMMENT_LINES:
        raise chunks.too_empty(name)
    holes = at.holes.plus(chunk.holes)
    return Position(chunk.next_line, empty, comments, headers, holes, empty_above, at.calendar)


def batches(
    name: str, text: IO[str], layout: Layout, reading: Reading, at: Position
) -> Iterator[tuple[Sheet, Position]]:
    """`text` is whole lines from `at` on. A sheet may be empty; its remarks cover those before."""
    titles = distinct_titles(layout.titles)
    cells = list(zip_longest(*(row.cells for row in layout.sample), fillvalue=""))
    words = [
        i
        for i, kind in enumerate(layout.kinds)
        if kind not in (Kind.NUMBER, Kind.MISSING)
        or (kind is Kind.NUMBER and not reading.record and _are_codes(cells[i]))
    ]
    labels = reading.as_typed(titles)
    typed = [
        i
        for i, column in enumerate(cells[: len(titles)])
        if titles[i] in labels and not _is_unchanged_as_numbers(column)
    ]
    times = (i for i, kind in enumerate(layout.kinds) if kind is Kind.TIME and reading.record)
    iso = [i for i in times if is_plain_iso(cells[i]) and not reading.time_format][:1]
    columns = {
        "dtype": {i: object for i in words + typed if i not in iso},
        "parse_dates": iso,
        "date_format": "ISO8601",
        "cache_dates": False,
    }
    how = {key: getattr(layout, key) for key in _IN_MANIFEST}
    text_titles = frozenset(titles[i] for i in words)

    names = pd.Index(titles)
    as_text = {titles[i] for i in typed}
    for _ in range(layout.first_line - at.line):
        text.readline()
    at = replace(at, line=max(at.line, layout.first_line))
    with warnings.catch_warnings(action="ignore", category=pd.errors.ParserWarning):
        for chunk in chunks.chunks(name, text, at.line, layout, reading, **columns):
            rows = chunk.rows
            above = _empty_above(chunk, at)
            at = _after(name, chunk, at, int(above[-1]))
            frame = rows.set_axis(names, axis=1)
            sheet = Sheet(
                name,
                frame,
                how,
                text_titles,
                rate_notes=layout.rate_notes,
                remarks=_remarks(layout, at),
                index=_stored_index(frame, layout),
                empty_above=above[:-1] if reading.record else None,
            )
            sheet = layout.adjust(with_numbers(sheet, reading.missing, as_text))
            if reading.record and not reading.newest_first:
                sheet, calendar = with_clock(sheet, reading, at.calendar)
                at = replace(at, calendar=calendar)
            yield sheet, at
