"""A Sheet is what every reader gives: named columns, with what the file's header states.

Tables and records are both made from sheets, so neither needs to know a file format.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.common import Array, InputError, line_error, listing
from fcmsim.common.values import shown
from fcmsim.common.words import name_and_unit
from fcmsim.io.cells import (
    NUMBER,
    among,
    by_spelling,
    folded,
    has_bounds,
    holds_words,
    named_by,
    to_numbers,
    units_clash,
)
from fcmsim.io.times.clock import Clock

IGNORE_TIMES = "To ignore the times, give --time none with --rate."
MAX_COLUMNS = 50_000  # pandas takes seconds to set up more; such a file is usually transposed
HEADER_AGAIN = -1
SHOWN_LINES = 5  # in a remark


@dataclass(frozen=True)
class Reading:
    """What the user has settled about how to read a file; None is worked out from the file."""

    record: bool = False
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None  # the line of column names; 0 if there is none
    encoding: str | None = None
    sheet: str | None = None
    transpose: bool = False
    missing: Sequence[str] = ()
    channel: Sequence[str] = ()
    time: str | None = None
    time_format: str | None = None
    timezone: str | None = None
    date_order: str = ""  # such as "mdy", where other files have shown it
    newest_first: bool = False  # then the rows are turned round before their times are read
    segments: bool = False  # an LVM file has several, which are joined before it is read
    jobs: int = 1
    text_columns: Sequence[str] = ()  # they show the header of a table that has no numbers
    # Picks the titles of labels, whose cells are kept as they are typed.
    as_typed: Callable[[Sequence[str]], set[str]] = lambda titles: set()

    @property
    def uses_times(self) -> bool:
        """Whether it is a record, and --time none does not say to ignore its times."""
        return self.record and folded(self.time or "") != "none"


@dataclass(frozen=True)
class Places:
    """How often something was found, and enough of its lines for a remark."""

    count: int = 0
    lines: tuple[int, ...] = ()

    def plus(self, found: Sequence[int]) -> "Places":
        return Places(self.count + len(found), (*self.lines, *found)[:SHOWN_LINES])

    def where(self, noun: str = "line") -> str:
        more = ", ..." * (self.count > SHOWN_LINES)
        return f"{noun}{'s' * (self.count > 1)} {listing(self.lines)}{more}"


NOWHERE = Places()


class ReadAgainError(InputError):
    """A whole file is read again with these `changes` to its Reading. A growing one is refused."""

    def __init__(self, message: str, **changes: Any) -> None:
        super().__init__(message)
        self.changes = changes


@dataclass(frozen=True)
class Sheet:
    name: str
    frame: pd.DataFrame  # titles carry their units; the index holds line numbers
    how: dict[str, Any]  # how it was read, for the manifest
    words: frozenset[str] = frozenset()  # titles of the columns that are not numeric
    remarks: list[str] = field(default_factory=list)
    clock: Clock | None = None  # a record's time stamps
    rate: float | None = None  # as the file's header states it
    rate_notes: Sequence[str] = ()  # what else it states that may be the rate, for a message
    start: Clock | None = None  # when the record began, as its header states it
    index: frozenset[str] = frozenset()  # titles of the columns that were stored as an index
    # For each row of a record in text, the empty rows just above it, or HEADER_AGAIN.
    empty_above: Array | None = None

    def line_breaks(self, rows: int | None = None) -> int:
        """Count those within the quoted cells of the first rows, or of all."""
        texts = (self.frame[title].iloc[:rows].astype(str) for title in self.words if self.is_text)
        return sum(text.str.count("\n").sum() for text in texts)

    def _line(self, row: int) -> int:
        return int(self.frame.index[row] + self.line_breaks(row))

    @property
    def is_text(self) -> bool:
        return "separator" in self.how

    @property
    def row_noun(self) -> str:
        return "line" if self.is_text else "row"

    @property
    def decimal(self) -> str:
        return str(self.how.get("decimal", "."))

    def lines(self, rows: Sequence[int] | Array) -> str:
        """Where some rows are in the file, for a message."""
        return Places(len(rows), tuple(map(self._line, rows[:SHOWN_LINES]))).where(self.row_noun)

    def error(self, row: int, title: str, cause: str) -> InputError:
        return line_error(self.name, self._line(row), cause, title, self.row_noun)

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        return by_spelling(self.frame.columns)

    def find(self, wanted: str, among: Sequence[str] | None = None, noun: str = "column") -> str:
        """The title that `wanted` names, regardless of case and unit."""
        titles = self.frame.columns
        if wanted in titles:
            return wanted
        found = named_by(self._spellings, wanted)
        if len(found) == 1:
            return found[0]
        problem = f"several {noun}s that match" if found else f"no {noun}"
        there = listing(found or among or titles, 60)
        raise InputError(f"{self.name} has {problem} {wanted!r}. It has: {there}.")

    def numbers(self, title: str, missing: Sequence[str], advice: str = "") -> Array:
        """A column as floats, NaN where it is empty or marked missing. A word is refused."""
        column = self.frame[title]
        values, words = to_numbers(column, self.decimal, missing)
        if words.any():
            row = int(words.argmax())
            cell = str(column.iloc[row]).strip()
            remedy = "Mend the line or, if that marks a missing value, name it with --missing."
            if NUMBER.fullmatch(cell):
                remedy = (
                    f"The decimal mark is {self.decimal!r} (--decimal), and all of a column must "
                    "have the same currency or percent sign, or none."
                )
            remedy += advice
            raise self.error(row, title, f"{shown(cell)!r} is not a number. {remedy}")
        return without_marks(values, title, missing)


def without_marks(values: Array, title: str, missing: Sequence[str]) -> Array:
    """Blank the numbers that --missing names for all columns, or for this one as in wave=99."""
    for column, _, text in (mark.rpartition("=") for mark in missing):
        if not column or among([title], [column]):
            mark = pd.to_numeric(text.replace(",", "."), errors="coerce")
            # Loggers that store single precision round the mark too.
            marked = np.isinf(values) if np.isinf(mark) else np.isclose(values, mark, 1e-7, 0)
            values = np.where(marked, np.nan, values)
    return values


def sliced(sheet: Sheet, rows: slice | Array) -> Sheet:
    """Some of the rows, by a slice or a mask."""
    return replace(
        sheet,
        frame=sheet.frame.iloc[rows],
        clock=sheet.clock and replace(sheet.clock, seconds=sheet.clock.seconds[rows]),
        empty_above=None if sheet.empty_above is None else sheet.empty_above[rows],
    )


def joined(sheets: Sequence[Sheet], most: int | None = None) -> Sheet:
    """Batches of one file as one sheet, or the first `most` rows of that."""
    filled = [sheet for sheet in sheets if len(sheet.frame)] or [sheets[-1]]
    clocks = [sheet.clock for sheet in filled if sheet.clock]
    seconds = [clock.seconds for clock in clocks]
    above = [sheet.empty_above for sheet in filled if sheet.empty_above is not None]
    sheet = replace(
        sheets[-1],
        frame=pd.concat([sheet.frame for sheet in filled]),
        clock=replace(clocks[-1], seconds=np.concatenate(seconds)) if clocks else None,
        empty_above=np.concatenate(above) if above else None,
        index=frozenset.intersection(*(sheet.index for sheet in filled)),
    )
    return sliced(sheet, slice(most))


def unconverted(sheet: Sheet) -> set[str]:
    """List the columns that are still held as text, though they are not known to be words."""
    return {title for title, dtype in sheet.frame.dtypes.items() if dtype.kind == "O"} - sheet.words


def with_numbers(sheet: Sheet, missing: Sequence[str], as_text: Iterable[str] = ()) -> Sheet:
    """Convert the text that is all numbers. A word or a bound stays, for a message to name it."""
    frame = sheet.frame.copy(deep=False)
    for title in unconverted(sheet).difference(as_text):
        values, words = to_numbers(frame[title], sheet.decimal, missing)
        if not (words.any() or has_bounds(frame[title])):
            frame[title] = values
    return replace(sheet, frame=frame)


def with_late_words(sheet: Sheet, missing: Sequence[str]) -> Sheet:
    """The first lines may not show that a column is text, as of rare events or of codes."""
    late = {t for t in unconverted(sheet) if holds_words(sheet.frame[t], sheet.decimal, missing)}
    return replace(sheet, words=sheet.words | late)


def check_units(name: str, titles: Sequence[str], expected: Sequence[str], origin: str) -> None:
    """Refuse columns that stand for `expected` but are not the same, or state another unit."""
    if len(titles) != len(expected):
        raise InputError(f"{name} does not have all of {listing(expected)}, as {origin} does.")
    for title, other in zip(titles, expected, strict=True):
        column, ours = name_and_unit(title)
        theirs = name_and_unit(other)[1]
        if units_clash(ours, theirs):
            raise InputError(f"{name} has {column} in {ours}, but {origin} has it in {theirs}.")


def check_width(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns; the limit is {MAX_COLUMNS:,}. "
            "If its samples run along the rows, use --transpose."
        )


def distinct_titles(titles: Sequence[str]) -> list[str]:
    """Give unnamed columns their number, and number the repeats of a name."""
    named = [title or f"column{number}" for number, title in enumerate(titles, 1)]
    taken = set(named)
    seen: Counter[str] = Counter()
    result = []
    for title in named:
        seen[title] += 1
        while seen[title] > 1 and f"{title} #{seen[title]}" in taken:
            seen[title] += 1
        result.append(title if seen[title] == 1 else f"{title} #{seen[title]}")
    return result
