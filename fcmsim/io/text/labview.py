"""Read LabVIEW's LVM, whose header states the separator, the units, the start and the time step.

By default LabVIEW saves a stream in segments, each with a header. X either carries on from one to
the next, or starts again, and then the segment's own date and time place it. The later headers
become empty lines, so that each row keeps its line.
"""

import io
import re
from dataclasses import replace
from itertools import pairwise
from typing import IO, Any

import pandas as pd

from fcmsim.common import InputError, listing
from fcmsim.common.words import name_and_unit
from fcmsim.io.cells import SECONDS, Kind, folded, matching, titled
from fcmsim.io.sheet import IGNORE_TIMES, ReadAgainError, Reading, Sheet, sliced
from fcmsim.io.text.dialect import Row, split_rows
from fcmsim.io.text.layout import ESCAPED_QUOTE, Layout, find_layout, with_units
from fcmsim.io.times.clock import Clock, rate_of_step
from fcmsim.io.times.seconds import start_at

MAX_JOINED = 500_000_000  # characters; the lines take about five times that in memory
_SHARED = ("X_Value", "Y_Unit_Label", "X_Dimension", "X_Unit_Label")  # tags, in all the segments
EPOCH = pd.Timestamp("1904-01-01")  # in UTC, from which absolute times count
MIN_ABSOLUTE = 2e9  # seconds, or 1967; LabVIEW calls times absolute even where they begin at 0
_GROWING = "which cannot be read while the file grows"

Header = dict[str, list[str]]  # each tag's values, one to a column after the first


def _unescaped(text: str) -> str:
    """LVM has no quotes. It writes a separator or a line's end in text as \\2C, \\09 or \\0A."""
    return re.sub(r"\\(09|0A|0D|22|2C|5C)", lambda found: chr(int(found[1], 16)), text, flags=re.I)


def _header(name: str, lines: list[str], separator: str) -> tuple[Header, Row]:
    """A segment's tags replace the file's. Those of a special block mean something else."""
    header: Header = {}
    special = False
    for row in split_rows(lines, separator):
        tag = row.cells[0]
        special = tag == "***Start_Special***" or (special and tag != "***End_Special***")
        if not special:
            header[tag] = [_unescaped(cell) for cell in row.cells[1:]]
        if tag == "X_Value":
            return header, row
    raise InputError(f"{name} has no X_Value line, where LabVIEW names the channels.")


def _stated(header: Header, channel: int = 0) -> dict[str, str]:
    """Give a channel's tags. One that has no cell of its own takes the first channel's."""
    values = {tag: (cells[channel:] or cells or [""])[0] for tag, cells in header.items()}
    return {tag: value for tag, value in values.items() if value}


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return float("nan")


def _x_unit(name: str, stated: dict[str, str]) -> str:
    dimension = stated.get("X_Dimension", "Time")
    label = stated.get("X_Unit_Label", "s")
    unit = folded(name_and_unit(label)[1] or label)
    if dimension.lower() != "time" or unit not in (*SECONDS, "time", "time - s"):
        raise InputError(
            f"{name} is no record in time: its X values are {dimension.lower()}, in {label}. "
            f"Leave out --window to read it as a table. {IGNORE_TIMES}"
        )
    return unit if unit in SECONDS else "s"


def _segment_start(stated: dict[str, str]) -> Any:
    """When a segment began, or NaT."""
    moment = f"{stated.get('Date')} {stated.get('Time', '').replace(',', '.')[:15]}"
    start = pd.to_datetime(moment, format="ISO8601", errors="coerce")
    return start if start.tz is None and 1970 <= start.year < 2200 else pd.NaT


def _start(
    stated: dict[str, str], first: float, title: str | None, zone: str | None
) -> Clock | None:
    """`first` is the first X in seconds. The column `title` holds it, or else only the header."""
    columns, offset = ((title,), 0.0) if title else ((), first)
    if stated.get("Time_Pref") == "Absolute" and MIN_ABSOLUTE < first < 4 * MIN_ABSOLUTE:
        return start_at(EPOCH + pd.Timedelta(seconds=offset), "UTC", columns)
    start = _segment_start(stated)
    if pd.notna(start) and abs(first) < MIN_ABSOLUTE / 2:
        return start_at(start + pd.Timedelta(seconds=offset), zone, columns)
    return None


def _on_one_time_base(sheet: Sheet, reading: Reading, header: Header, empty: set[str]) -> Sheet:
    """Keep the times of the chosen channels: the X column before each, or else its Delta_X.

    `empty` are the columns that have nothing in the first rows.
    """
    frame = sheet.frame
    axes = {}
    tags = {}
    axis = "X_Value"
    for place, title in enumerate(frame.columns[1:]):
        if title.startswith("X_Value"):
            axis = title
        elif title not in sheet.words:
            axes[title] = axis
            tags[title] = _stated(header, place)
    filled = [title for title in axes if title not in empty]
    if not (chosen := matching(axes, reading.channel) or filled):
        return sheet
    stated = tags[chosen[0]]
    times = frame[axes[chosen[0]]]
    timed = times.name not in empty
    # With an X column LabVIEW often leaves Delta_X at 1, so the column has the last word.
    steps = {_number(tags[title].get("Delta_X", "0")) for title in chosen if not timed}
    differ = len(steps) > 1 or not all(frame[axes[title]].equals(times) for title in chosen)
    if differ and reading.uses_times:
        raise InputError(
            f"{sheet.name}: its channels have different times (X_Value or Delta_X). Choose some "
            f"that agree with --channel from: {listing(filled)}."
        )
    unit = _x_unit(sheet.name, stated) if reading.uses_times else "s"
    x_title = titled("X_Value", "" if unit == "s" else unit)
    frame = frame.drop(columns=frame.filter(regex="^X_Value"))
    frame.insert(0, x_title, times)
    step = steps.pop() if len(steps) == 1 else 0
    first = _number(str(times.iloc[0]) if timed and len(times) else stated.get("X0", "0"))
    sheet = replace(
        sheet,
        frame=frame,
        rate=rate_of_step(step * SECONDS[unit]) if step > 0 else None,
        start=_start(stated, first * SECONDS[unit], x_title if timed else None, reading.timezone),
    )
    if timed:  # a channel that is shorter than the others ends with its times
        return sliced(sheet, frame[[x_title, *chosen]].notna().any(axis=1).to_numpy())
    return sheet


def _another_segment(name: str, line: int, cause: str) -> InputError:
    return ReadAgainError(
        f"{name} starts another segment near line {line}, {cause}. "
        'Save it with "One header only", or a segment to a file.',
        segments=True,
    )


def _separator_in(lines: list[str]) -> str:
    return next((line[9] for line in lines if re.match("Separator[,;]", line)), "\t")


def lvm_layout(name: str, lines: list[str], reading: Reading) -> Layout:
    lines = [line.replace('"', ESCAPED_QUOTE) for line in lines]
    separator = _separator_in(lines)
    header, row = _header(name, lines, separator)
    for number, line in enumerate(lines, 1):
        if number > row.line and line.startswith("Channels"):
            raise _another_segment(name, number, _GROWING)

    body = [""] * (row.line - 1) + lines[row.line - 1 :]
    decimal = reading.decimal or _stated(header).get("Decimal_Separator")
    decimal = decimal if decimal in (".", ",") else None
    known = replace(reading, separator=separator, decimal=decimal, header=row.line)
    layout = find_layout(name, body, known)
    titles = ["X_Value", *map(_unescaped, layout.titles[1:])]
    kinds = [Kind.TEXT if t == "Comment" else k for t, k in zip(titles, layout.kinds, strict=True)]
    empty = [kind is Kind.MISSING for kind in kinds]

    def adjust(sheet: Sheet) -> Sheet:
        first = sheet.frame["X_Value"]
        if first.dtype.kind == "O" and (again := first.isin(["Channels", "X_Value"])).any():
            raise _another_segment(name, again.idxmax(), _GROWING)
        if reading.record:
            return _on_one_time_base(sheet, reading, header, {*sheet.frame.columns[empty]})
        for title in sheet.words:
            sheet.frame[title] = sheet.frame[title].map(_unescaped, na_action="ignore")
        return sheet

    return replace(
        layout,
        format="LVM",
        quoted=False,
        titles=with_units(titles, ["", *header.get("Y_Unit_Label", [])]),
        kinds=kinds,
        header_lines=(),  # the names come again only with another segment
        adjust=adjust,
    )


def _count_x(name: str, rows: list[list[str]], header: Header) -> None:
    """Fill in a segment's X values from its header."""
    steps = {_number(cell) for cell in header.get("Delta_X", []) if cell}
    if len(steps) != 1:
        raise InputError(f"{name} has several segments, and its channels share no Delta_X.")
    first = _number(_stated(header).get("X0", "0"))
    rate = rate_of_step(steps.pop())
    for number, cells in enumerate(rows):
        cells[0] = repr(first + number / rate)


def _moved(cells: list[str], axes: list[int], by: float, decimal: str) -> list[str]:
    """A row with its X values later `by` so much."""
    return [
        f"{_number(cell) + by:.15g}".replace(".", decimal) if i in axes and cell.strip() else cell
        for i, cell in enumerate(cells)
    ]


def with_segments_joined(name: str, text: IO[str], reading: Reading) -> io.StringIO:
    content = text.read(MAX_JOINED + 1)
    if len(content) > MAX_JOINED:
        raise InputError(
            f"{name} has several segments, and is over the limit of {MAX_JOINED / 1e6:g} MB for "
            'such a file. Save it with "One header only".'
        )
    lines = content.replace('"', ESCAPED_QUOTE).split("\n")
    separator = _separator_in(lines)
    starts = [i for i, line in enumerate(lines) if line.startswith(f"Channels{separator}")]
    top = _header(name, lines, separator)[0]
    began = _stated(top)
    decimal = began.get("Decimal_Separator", ".")
    axes = [i for i, title in enumerate(["X_Value", *top["X_Value"]]) if title == "X_Value"]
    origin = None
    for start, end in pairwise([0, *starts[1:], len(lines)]):
        header, names = _header(name, lines[start:end], separator)
        if any(header.get(tag, top.get(tag)) != top.get(tag) for tag in _SHARED):
            raise _another_segment(name, start + 1, "which has other channels or units")
        if start:
            lines[start : start + names.line] = [""] * names.line
        filled = [i for i in range(start + names.line, end) if lines[i].strip(f" {separator}")]
        if not (filled and reading.uses_times):
            continue
        rows = [lines[i].split(separator) for i in filled]
        if counted := not rows[0][0].strip():
            _count_x(name, rows, header)
        first = _number(rows[0][0])
        shift = 0.0
        if origin is None:
            origin = first
        if first <= origin and start:
            seconds = (_segment_start(_stated(header)) - _segment_start(began)).total_seconds()
            if not seconds > 0:
                raise _another_segment(name, start + 1, "and the time between them is not known")
            shift = origin + seconds / SECONDS[_x_unit(name, began)] - first
        if shift or counted:
            for i, cells in zip(filled, rows, strict=True):
                lines[i] = separator.join(_moved(cells, axes, shift, decimal))
    return io.StringIO("\n".join(lines))
