"""Delimited text: the layout from a sample of lines, the bulk through pandas' fast parser."""

import codecs
import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, zip_longest
from statistics import mode
from typing import Any

import pandas as pd

from fcmsim.common import InputError, Progress, listing, plural
from fcmsim.data.readers import stamps
from fcmsim.data.readers.cells import Kind, folded, kind_of, name_and_unit
from fcmsim.data.readers.chunks import DEBRIS, chunks
from fcmsim.data.readers.dialect import rows_of, separator_of
from fcmsim.data.readers.layout import Layout, layout_of
from fcmsim.data.readers.sheet import (
    MOST_COLUMNS,
    OPENING_ROWS,
    Reading,
    Sheet,
    check_width,
    distinct_titles,
    holds_words,
    to_numbers,
)
from fcmsim.data.readers.source import Source, in_memory
from fcmsim.decoding import encoding_of

SAMPLE_LINES = 500
MOST_TRANSPOSED = 100_000_000  # characters; such a file is turned in memory
_PLAIN_WHOLE = re.compile(r"0|-?[1-9]\d{0,14}|")
_PLAIN_FRACTION = re.compile(r"-?\d+\.\d+")
_CODE = re.compile(r"0\d+|\d{16,}")  # digits that are an identifier: a float would change them

Head = tuple[list[str], str]  # a file's first lines, and its encoding


def head_of(source: Source, reading: Reading) -> Head:
    head = b""
    while part := source.stream.read(1 << 18):
        head += part
        if len(part) == 1 << 18 and (head.count(b"\n") > 12 or len(head) >= 1 << 23):
            # Cut at a line's end and at an even length, which splits no character.
            head = head[: (max(head.rfind(b"\n"), head.rfind(b"\r")) + 1 or len(head)) // 2 * 2]
            break
    source.stream.seek(0)
    if not head.strip(b" \t\r\n\0\x1a\xef\xbb\xbf\xff\xfe"):  # byte-order marks too
        raise InputError(f"{source.name} is empty.")
    encoding = reading.encoding or encoding_of(source.name, head, "Name its --encoding.")
    text = io.StringIO(head.decode(encoding).removeprefix("\ufeff").rstrip(DEBRIS), newline=None)
    return [line.rstrip("\n") for line in islice(text, SAMPLE_LINES)], encoding


def _text_stream(source: Source, encoding: str) -> io.TextIOWrapper:
    utf8 = codecs.lookup(encoding).name == "utf-8"
    return io.TextIOWrapper(source.stream, "utf-8-sig" if utf8 else encoding)


def as_csv(name: str, rows: Iterable[Iterable[Any]]) -> Source:
    csv.writer(text := io.StringIO()).writerows(rows)
    return in_memory(name, text.getvalue())


def _transposed(source: Source, separator: str, encoding: str) -> Source:
    def lines() -> Iterator[str]:
        text, left = _text_stream(source, encoding), MOST_TRANSPOSED
        for count, line in enumerate(iter(lambda: text.readline(MOST_TRANSPOSED + 1), ""), 1):
            left -= len(line)
            if left < 0 or count > 2 * MOST_COLUMNS:  # every other line may be empty
                raise InputError(
                    f"{source.name} is over {MOST_TRANSPOSED / 1e6:g} MB or {MOST_COLUMNS:,} "
                    "lines, the limit for --transpose. Save it with a sample to a row."
                )
            yield line

    rows = list(rows_of(lines(), separator))
    check_width(f"{source.name}, transposed,", len(rows))
    width = mode(len(row.cells) for row in rows)
    while len(rows[0].cells) == 1 < width:  # a title
        rows.pop(0)
    columns = zip_longest(*(row.cells for row in rows), fillvalue="")
    return as_csv(f"{source.name} (transposed)", columns)


def _stamp_columns(layout: Layout, reading: Reading) -> list[int]:
    """The column of time stamps, or those of the date and the time of day."""
    kinds, asked = dict(enumerate(layout.kinds)), None
    if reading.time:
        names = [folded(name_and_unit(title)[0]) for title in distinct_titles(layout.titles)]
        name = folded(name_and_unit(reading.time)[0])
        asked = names.index(name) if name in names else None
        kinds = {i: kind for i, kind in kinds.items() if i == asked or kind is Kind.DATE}
    first = {kind: i for i, kind in reversed(kinds.items())}
    if Kind.STAMP in first:
        return [first[Kind.STAMP]]
    if Kind.CLOCK in first:
        return [first[kind] for kind in (Kind.DATE, Kind.CLOCK) if kind in first]
    return [asked] if asked is not None and kinds[asked] is Kind.DATE else []


def _remarks(
    layout: Layout, encoding: str, empty: int, comments: list[int], headers: list[int]
) -> list[str]:
    remarks = {
        f"skipped {plural(layout.skipped, 'line')} above the table": layout.skipped,
        f"skipped {plural(empty, 'empty row')}": empty,
        f"skipped {plural(len(comments), 'comment')} (line {listing(comments, 5)})": comments,
        f"skipped the header where it is repeated (line {listing(headers, 5)})": headers,
        f"text in {encoding}": not encoding.startswith("utf"),
        "no header": not layout.header,
        "decimal commas": layout.decimal == ",",
    }
    return [remark for remark, holds in remarks.items() if holds]


def _survives(cells: Sequence[str]) -> bool:
    """Whether the cells would be written back as they are typed, if they were read as numbers."""
    if all(map(_PLAIN_WHOLE.fullmatch, cells)):
        return True
    return all(
        _PLAIN_FRACTION.fullmatch(cell) and repr(float(cell)) == cell for cell in cells if cell
    )


def _stored_index(frame: pd.DataFrame, layout: Layout) -> frozenset[str]:
    """pandas and R write their row numbers as a first column with no name."""
    first = frame.iloc[:, 0]
    unnamed = layout.header and not layout.titles[0]
    return frozenset([first.name] if unnamed and first.dtype.kind == "i" else [])


def read_bulk(
    source: Source, layout: Layout, encoding: str, reading: Reading, progress: Progress
) -> Sheet:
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
        if titles[i] in labels and not _survives(column)
    ]
    timed = _stamp_columns(layout, reading) if reading.record else []
    time_title = " ".join(titles[i] for i in timed)
    example = " ".join(next(c for c in cells[i] if kind_of(c) is layout.kinds[i]) for i in timed)
    # Plain ISO stamps are parsed straight from the bytes, which is several times as fast.
    iso = timed if len(timed) == 1 and re.fullmatch(stamps.PLAIN_ISO, example) else []
    columns = {
        "dtype": {i: object for i in words + typed if i not in iso},
        "parse_dates": iso,
        "date_format": "ISO8601",
    }

    parts: list[pd.DataFrame] = []
    times, empty, comments, headers = [], 0, [], []
    with (
        warnings.catch_warnings(action="ignore", category=pd.errors.ParserWarning),
        _text_stream(source, encoding) as stream,
    ):
        for read in chunks(source.name, stream, layout, reading, **columns):
            chunk = read.rows
            empty += read.empty
            comments += read.comments
            headers += read.headers
            if chunk.empty:
                continue
            if timed:
                text = chunk[timed[0]]
                text = text.str.cat(chunk[timed[1]], " ") if timed[1:] else text
                times.append(stamps.split(source.name, time_title, text, example))
            if not parts:
                opening = chunk[:OPENING_ROWS].set_axis(titles, axis=1)
            if reading.record:  # millions of strings would take most of the memory
                chunk[words] = False
            for i in chunk.select_dtypes(exclude="number").columns.difference(words + typed):
                values, bad = to_numbers(chunk[i], layout.decimal, reading.missing)
                if not bad.any():
                    chunk[i] = values
            parts.append(chunk)
            progress("Reading", source.done(), 1)

    frame = pd.concat(parts).set_axis(titles, axis=1)
    # A column of rare events is empty throughout the sample.
    unseen = [i for i, kind in enumerate(layout.kinds) if kind is Kind.MISSING]
    words += [i for i in unseen if holds_words(frame[titles[i]], layout.decimal, reading.missing)]
    how = {"format": "text", "encoding": encoding, "separator": layout.separator}
    return Sheet(
        source.name,
        frame,
        how | {"decimal": layout.decimal, "header": layout.header, "first_line": layout.first_line},
        frozenset(titles[i] for i in words),
        _remarks(layout, encoding, empty, comments, headers),
        stamps.join(source.name, [titles[i] for i in timed], times) if times else None,
        opening=opening if reading.record else None,
        index=_stored_index(frame, layout),
        comments=comments,
        headers=headers,
    )


def _are_codes(cells: tuple[str, ...]) -> bool:
    return any(map(_CODE.fullmatch, cells)) and all(cell.isdigit() for cell in cells if cell)


def read_delimited(
    source: Source, reading: Reading, progress: Progress, head: Head | None = None
) -> Sheet:
    lines, encoding = head or head_of(source, reading)
    if reading.transpose:
        starts = [line[:100_000] for line in lines]
        separator = reading.separator or separator_of(source.name, starts)
        flipped = _transposed(source, separator, encoding)
        plain = replace(reading, transpose=False, separator=",", encoding="utf_8")
        return read_delimited(flipped, plain, progress)
    return read_bulk(source, layout_of(source.name, lines, reading), encoding, reading, progress)
