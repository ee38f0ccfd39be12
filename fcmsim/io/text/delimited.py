"""Read delimited text, from a file's bytes to sheets, and the headers of some loggers.

The first lines settle the encoding and the layout. The rest is read in batches with that layout,
so a record may be far larger than memory.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import dropwhile, islice
from typing import IO, Any, TextIO

import numpy as np
import pandas as pd

from fcmsim.common import InputError
from fcmsim.common.decoding import detect_encoding
from fcmsim.common.values import shown
from fcmsim.common.words import name_and_unit
from fcmsim.io.sheet import (
    MAX_COLUMNS,
    Reading,
    Sheet,
    check_width,
    with_numbers,
)
from fcmsim.io.text.batches import batches
from fcmsim.io.text.chunks import DEBRIS, Position, mended, whole_line
from fcmsim.io.text.dialect import columns, find_separator, split_rows, usual_width
from fcmsim.io.text.labview import lvm_layout, with_segments_joined
from fcmsim.io.text.layout import Layout, find_layout, with_units
from fcmsim.io.times.clock import MIN_STEP, Clock

SAMPLE_LINES = 500  # that settle the layout: more than any header, with rows below it
SAMPLE_BYTES = 1 << 18
MIN_SAMPLE_LINES = 12  # of a wide table, even beyond those bytes
MAX_SAMPLE_BYTES = 1 << 23  # even with fewer lines, so that too wide a file is refused quickly
MAX_TRANSPOSED = 100_000_000  # characters; such a file is turned in memory
CAMPBELL_EPOCH = pd.Timestamp("1990-01-01").value  # from which a first column SECONDS counts


def decoded(name: str, stream: IO[bytes], reading: Reading) -> io.TextIOWrapper:
    """The encoding goes by the whole of a table, and by the first lines of a record."""
    size = SAMPLE_BYTES if reading.record else -1
    content = b""
    while len(content) < SAMPLE_BYTES and (more := stream.read(size)):
        content += more.strip(b"\0")  # a power cut leaves long runs of them
    content += stream.readline(SAMPLE_BYTES)
    stream.seek(0)
    encoding = reading.encoding or detect_encoding(name, content)
    if encoding == "utf-8" and re.match(rb"\0?(?:[^\0]\0){4}", content):
        raise InputError(f"{name} may be UTF-16 with no mark. Try --encoding utf-16-le.")
    return io.TextIOWrapper(stream, encoding)


def first_lines(lines: Iterable[str]) -> list[str]:
    """Take as many lines as settle the layout, without their ends."""
    head: list[str] = []
    size = 0
    for line in islice(lines, SAMPLE_LINES):
        head.append(line.removeprefix("\ufeff").rstrip(f"\n{DEBRIS}"))
        size += len(head[-1])
        if size > (SAMPLE_BYTES if len(head) > MIN_SAMPLE_LINES else MAX_SAMPLE_BYTES):
            break
    return head


def unreadable_text(name: str, error: UnicodeError | csv.Error) -> InputError:
    if isinstance(error, csv.Error):
        return InputError(f"Cannot split {name} into cells ({error}). Look for a stray quote.")
    return InputError(
        f"{name} has bytes that do not fit its text encoding ({error}). Name the encoding, as in "
        "--encoding cp1252."
    )


def _transposed(name: str, text: IO[str], reading: Reading) -> Iterable[Iterable[str]]:
    content = text.read(MAX_TRANSPOSED + 1)
    if len(content) > MAX_TRANSPOSED or content.count("\n") > 2 * MAX_COLUMNS:  # half may be empty
        raise InputError(
            f"{name} is over {MAX_TRANSPOSED / 1e6:g} MB or {MAX_COLUMNS:,} lines, the "
            "limit for --transpose. Save it with a sample to a row."
        )
    lines = io.StringIO(content.lstrip("\ufeff").replace("\0", "")).readlines()
    starts = first_lines(line[:100_000] for line in lines)
    rows = list(split_rows(lines, reading.separator or find_separator(name, starts)))
    check_width(f"{name}, transposed,", len(rows))
    if rows and usual_width(rows) > 1:
        rows = [*dropwhile(lambda row: len(row.cells) == 1, rows)]  # titles
    return columns(rows)


def _toa5_layout(name: str, lines: list[str], reading: Reading) -> Layout:
    """Campbell's four header lines are the station, names, units, and how each value was made."""
    if len(lines) < 5:
        raise InputError(f"{name} has no rows of data below its TOA5 header.")
    layout = find_layout(name, ["", lines[1], "", "", *lines[4:]], replace(reading, header=2))
    units = [cell for row in split_rows([lines[2]], layout.separator) for cell in row.cells]
    titles = with_units(layout.titles, units)
    counted = titles[0] == "SECONDS [SECONDS]"
    start = Clock(np.zeros(1), titles[:1], CAMPBELL_EPOCH) if counted else None
    return replace(
        layout,
        format="TOA5",
        titles=titles,
        header_lines=tuple(filter(None, map(str.rstrip, lines[1:4]))),
        header_opening=(lines[0][:5],),
        adjust=lambda sheet: replace(sheet, start=start),
    )


def _ndbc_nines(title: str) -> int:
    unit = name_and_unit(title)[1]
    return 9999 if unit == "hPa" else 999 if unit.startswith("deg") else 99


def _ndbc_layout(name: str, lines: list[str], reading: Reading) -> Layout:
    """In NDBC's buoy files a missing value is MM, or nines that fill the column's width."""
    missing = (*reading.missing, "MM")

    def without_marks(sheet: Sheet) -> Sheet:
        frame = with_numbers(sheet, missing).frame
        return replace(sheet, frame=frame.mask(frame == [*map(_ndbc_nines, frame)]))

    layout = find_layout(name, lines, replace(reading, missing=missing))
    return replace(layout, format="NDBC", adjust=without_marks)


def _oscilloscope_layout(name: str, lines: list[str], reading: Reading) -> Layout:
    """The rows only count the samples, so the header's increment is all that gives the rate.

    X,CH1,Start,Increment,
    Sequence,Volt,-6.0e-03,1.0e-05
    """
    names, below = (line.rstrip(", ").split(",") for line in [*lines, ""][:2])
    first, step = pd.to_numeric([below[0], below[-1]], errors="coerce").tolist()
    if len(below) != len(names) or not np.isnan(first):  # they are columns like any other
        return find_layout(name, lines, reading)
    if not MIN_STEP < step < np.inf:
        raise InputError(
            f"{name}, line 2: its Increment, {shown(below[-1])!r}, is no step in time."
        )
    plain = [",".join(names[:-2]), "", *lines[2:]]
    layout = find_layout(name, plain, replace(reading, header=1, separator=","))
    return replace(
        layout,
        format="oscilloscope",
        titles=with_units(layout.titles, [unit.replace("Sequence", "") for unit in below]),
        header_lines=tuple(map(str.rstrip, lines[:2])),
        adjust=lambda sheet: replace(sheet, rate=1 / step),
    )


_BY_FIRST_LINE = {  # patterns, in lower case
    "toa5": _toa5_layout,
    "labview measurement": lvm_layout,
    "#yy +mm dd hh": _ndbc_layout,
    ".+,start,increment,? *$": _oscilloscope_layout,
}


def text_layout(name: str, head: tuple[list[str], str], reading: Reading) -> Layout:
    """Find a file's layout, by the rules of the logger that its first line shows, if any."""
    lines, encoding = head
    # Before the layout is known, any row after a hole may be whole.
    lines = mended("\n".join(lines), lambda _: True)[0].split("\n")
    first = next(filter(str.strip, lines), "").lstrip('"').lower()
    shown = (find for pattern, find in _BY_FIRST_LINE.items() if re.match(pattern, first))
    return replace(next(shown, find_layout)(name, lines, reading), encoding=encoding)


def text_batches(name: str, text: TextIO, reading: Reading) -> Iterator[Sheet]:
    reading = replace(reading, encoding=text.encoding or reading.encoding or "utf-8")
    if reading.segments:
        text = with_segments_joined(name, text, reading)
    if reading.transpose:
        rows = _transposed(name, text, reading)
        return cell_batches(f"{name} (transposed)", rows, replace(reading, transpose=False))
    lines = first_lines(iter(partial(whole_line, name, text), ""))
    if len(lines) < SAMPLE_LINES and not "".join(lines).strip(" \t\0"):
        raise InputError(f"{name} is empty.")
    layout = text_layout(name, (lines, str(reading.encoding)), reading)
    text.seek(0)
    return (sheet for sheet, _ in batches(name, text, layout, reading, Position()))


def cell_batches(name: str, rows: Iterable[Iterable[Any]], reading: Reading) -> Iterator[Sheet]:
    """Read rows of cells as the CSV that they would make."""
    csv.writer(text := io.StringIO(newline=None)).writerows(rows)
    text.seek(0)
    return text_batches(name, text, replace(reading, separator=","))
