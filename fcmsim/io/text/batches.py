"""The rows of delimited text as sheets, a batch at a time. Reading can stop and go on later."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, repeat
from typing import IO

import pandas as pd

from fcmsim.common import plural
from fcmsim.io.cells import Kind
from fcmsim.io.sheet import (
    Reading,
    Sheet,
    distinct_titles,
    with_numbers,
)
from fcmsim.io.text.chunks import Position, chunks
from fcmsim.io.text.dialect import columns
from fcmsim.io.text.layout import Layout
from fcmsim.io.times.date_formats import is_plain_iso
from fcmsim.io.times.seconds import with_clock

_IN_MANIFEST = "format", "encoding", "separator", "decimal", "header", "first_line"
_PLAIN_WHOLE = re.compile(r"0|-?[1-9]\d{0,14}|")
_PLAIN_FRACTION = re.compile(r"-?\d+\.\d+")
_CODE = re.compile(r"0\d+|\d{16,}")  # digits that are an identifier: a float would change them


def _remarks(layout: Layout, at: Position, joined: bool) -> list[str]:
    """If segments were `joined`, their headers have become empty rows."""
    comments = at.comments
    remarks = {
        f"skipped {plural(layout.skipped, 'line')} above the table": layout.skipped,
        f"skipped {plural(at.empty, 'empty row')}": at.empty and not joined,
        f"skipped {plural(comments.count, 'comment')} ({comments.where()})": comments.count,
        f"skipped the header where it is repeated ({at.headers.where()})": at.headers.count,
        f"NUL bytes stand for lost text ({at.holes.where()})": at.holes.count,
        f"text in {layout.encoding}": not layout.encoding.startswith("utf"),
        "no header": not layout.header,
        "decimal commas": layout.decimal == ",",
        "numbers in brackets are negative": layout.brackets,
        "its segments are joined": joined,
    }
    return [remark for remark, holds in remarks.items() if holds]


def _is_unchanged_as_numbers(cells: Sequence[str]) -> bool:
    """Whether the cells would be written back as they are typed, if they were read as numbers."""
    if all(map(_PLAIN_WHOLE.fullmatch, cells)):
        return True
    return all(
        _PLAIN_FRACTION.fullmatch(cell) and repr(float(cell)) == cell for cell in cells if cell
    )


def _are_codes(cells: tuple[str, ...]) -> bool:
    return any(map(_CODE.fullmatch, cells)) and all(cell.isdigit() for cell in cells if cell)


def batches(
    name: str, text: IO[str], layout: Layout, reading: Reading, at: Position
) -> Iterator[tuple[Sheet, Position]]:
    """`text` is whole lines from `at` on. A sheet may be empty; its remarks cover those before."""
    titles = distinct_titles(layout.titles)
    labels = reading.as_typed(titles)
    words = set()
    typed = set()  # labels that would change if they were read as numbers
    as_text = {}
    iso: list[int] = []  # the column that pandas reads as times
    samples = chain(columns(layout.sample), repeat(()))
    for i, (title, kind, cells) in enumerate(zip(titles, layout.kinds, samples, strict=False)):
        if kind in (Kind.TEXT, Kind.TIME) or (not reading.record and _are_codes(cells)):
            words.add(title)
        if title in labels and not _is_unchanged_as_numbers(cells):
            typed.add(title)
        stamps = kind is Kind.TIME and reading.record and not reading.time_format
        if stamps and not iso and is_plain_iso(cells):
            iso.append(i)
        elif title in words or title in typed:
            as_text[i] = object
    how = {key: getattr(layout, key) for key in _IN_MANIFEST}
    unnamed = layout.header and not layout.titles[0]  # as pandas and R write their row numbers

    for _ in range(layout.first_line - at.line):
        text.readline()
    start = replace(at, line=max(at.line, layout.first_line))
    calendar = at.calendar
    found = chunks(name, text, start, layout, reading, dtype=as_text, parse_dates=iso)
    with warnings.catch_warnings(action="ignore", category=pd.errors.ParserWarning):
        for rows, above, after in found:
            sheet = Sheet(
                name,
                rows.set_axis(titles, axis=1),
                how,
                frozenset(words),
                _remarks(layout, after, reading.segments),
                rate_notes=layout.rate_notes,
                index=frozenset(titles[:1] if unnamed and rows[0].dtype.kind == "i" else []),
                empty_above=above if reading.record else None,
            )
            sheet = layout.adjust(with_numbers(sheet, reading.missing, typed))
            if reading.record and not reading.newest_first:
                sheet, calendar = with_clock(sheet, reading, calendar)
            yield sheet, replace(after, calendar=calendar)
