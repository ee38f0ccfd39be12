"""Delimited text: the layout from a sample of lines, the bulk through pandas' fast parser."""

import codecs
import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import IO, Any

import pandas as pd

from fcmsim.common import InputError, Progress, plural
from fcmsim.files import stamps
from fcmsim.files.cells import Kind, folded, kind_of, name_and_unit
from fcmsim.files.dialect import rows_of, separator_of
from fcmsim.files.layout import Layout, layout_of
from fcmsim.files.sheet import Reading, Sheet, check_width, distinct_titles, to_numbers
from fcmsim.files.source import Source, encoding_of, in_memory

SAMPLE_LINES = 500
CHUNK_CELLS = 1_000_000
_CODE = re.compile(r"0\d+|\d{16,}")  # digits that are an identifier: a float would change them


def head_of(source: Source, reading: Reading) -> tuple[list[str], str]:
    """The first lines, and the file's encoding."""
    head = b""
    while part := source.stream.read(1 << 18):
        head += part
        if len(part) == 1 << 18 and (head.count(b"\n") > 12 or len(head) >= 1 << 23):
            # Cut at a line's end and at an even length, which splits no character.
            head = head[: (max(head.rfind(b"\n"), head.rfind(b"\r")) + 1 or len(head)) // 2 * 2]
            break
    source.stream.seek(0)
    if not head.strip():
        raise InputError(f"{source.name} is empty.")
    encoding = reading.encoding or encoding_of(source.name, head, "Name its --encoding.")
    text = io.StringIO(head.decode(encoding).removeprefix("\ufeff"), newline=None)
    return [line.rstrip("\n") for line in text][:SAMPLE_LINES], encoding


def _text_stream(source: Source, encoding: str) -> io.TextIOWrapper:
    utf8 = codecs.lookup(encoding).name == "utf-8"
    return io.TextIOWrapper(source.stream, "utf-8-sig" if utf8 else encoding)


def as_csv(name: str, rows: Iterable[Iterable[Any]]) -> Source:
    csv.writer(text := io.StringIO()).writerows(rows)
    return in_memory(name, text.getvalue())


def _transposed(source: Source, separator: str, encoding: str) -> Source:
    rows = list(rows_of(_text_stream(source, encoding), separator))
    check_width(f"{source.name}, transposed,", len(rows))
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    while len(rows[0].cells) == 1 < width:  # a title
        rows.pop(0)
    columns = zip_longest(*(row.cells for row in rows), fillvalue="")
    return as_csv(f"{source.name} (transposed)", columns)


def _stamp_columns(layout: Layout, reading: Reading) -> list[int]:
    """The column of time stamps, or those of the date and the time of day."""
    kinds = dict(enumerate(layout.kinds))
    if reading.time:
        asked = folded(name_and_unit(reading.time)[0])
        names = [folded(name_and_unit(title)[0]) for title in distinct_titles(layout.titles)]
        kinds = {i: kind for i, kind in kinds.items() if names[i] == asked or kind is Kind.DATE}
    first = {kind: i for i, kind in reversed(kinds.items())}
    if Kind.STAMP in first:
        return [first[Kind.STAMP]]
    if Kind.CLOCK in first:
        return [first[kind] for kind in (Kind.DATE, Kind.CLOCK) if kind in first]
    return []


def _chunks(
    source: Source, layout: Layout, text: IO[str], words: list[int]
) -> Iterator[pd.DataFrame]:
    """The rows of data, with line numbers for an index."""
    width = len(layout.titles)
    for _ in range(layout.first_line - 1):
        text.readline()
    # Spare columns catch the cells of an overlong row, which pandas can otherwise drop unsaid.
    spare = max(width, *(row.fields for row in layout.sample)) + 1
    try:
        for chunk in pd.read_csv(
            text,
            sep=r"\s+" if layout.separator == " " else layout.separator,
            decimal=layout.decimal,
            names=range(spare),
            index_col=False,
            dtype=dict.fromkeys(words, object),
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=True,
            chunksize=max(1000, CHUNK_CELLS // spare),
            low_memory=False,
        ):
            chunk.index += layout.first_line
            if (extra := chunk.iloc[:, width:].notna().to_numpy()).any():
                raise InputError(
                    f"{source.name}, line {chunk.index[extra.any(axis=1).argmax()]} has more than "
                    f"{plural(width, 'cell')}. Is there a stray separator or a decimal comma?"
                )
            yield chunk.iloc[:, :width]
    except pd.errors.ParserError as error:
        found = re.search(r"(in line|at row) (\d+)", str(error))
        line = layout.first_line + int(found[2]) - (found[1] == "in line") if found else "?"
        cause = "a quote that is never closed" if "EOF" in str(error) else "too many cells"
        raise InputError(f"{source.name}, line {line} has {cause}.") from error


def _without_empty_rows(chunk: pd.DataFrame) -> pd.DataFrame:
    numeric = chunk.select_dtypes("number")
    suspects = chunk[numeric.isna().to_numpy().all(axis=1)].select_dtypes(exclude="number")
    for column in suspects:
        suspects = suspects[suspects[column].fillna("").astype(str).str.strip() == ""]
    return chunk.drop(suspects.index) if len(suspects) else chunk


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
    timed = _stamp_columns(layout, reading) if reading.record else []
    time_title = " ".join(titles[i] for i in timed)
    example = " ".join(next(c for c in cells[i] if kind_of(c) is layout.kinds[i]) for i in timed)

    parts, times, empty = [], [], 0
    with (
        warnings.catch_warnings(action="ignore", category=pd.errors.ParserWarning),
        _text_stream(source, encoding) as stream,
    ):
        for whole in _chunks(source, layout, stream, words):
            chunk = _without_empty_rows(whole)
            empty += len(whole) - len(chunk)
            if chunk.empty:
                continue
            if timed:
                text = (
                    chunk[timed[0]].str.cat(chunk[timed[1]], " ") if timed[1:] else chunk[timed[0]]
                )
                times.append(stamps.split(source.name, time_title, text, example))
            if reading.record:  # millions of strings would take most of the memory
                chunk = chunk.drop(columns=words).reindex(columns=chunk.columns)
            for i in chunk.select_dtypes(exclude="number").columns.difference(words):
                values, bad = to_numbers(chunk[i], layout.decimal, reading.missing)
                if not bad.any():
                    chunk[i] = values
            parts.append(chunk)
            progress("Reading", source.done(), 1)

    remarks = [f"skipped {plural(layout.skipped, 'line')} above the table"] * bool(layout.skipped)
    remarks += [f"skipped {plural(empty, 'empty row')}"] * bool(empty)
    remarks += [f"text in {encoding}"] * (not encoding.startswith("utf"))
    remarks += ["no header"] * (not layout.header)
    remarks += ["decimal commas"] * (layout.decimal == ",")
    how = {"format": "text", "encoding": encoding, "separator": layout.separator}
    return Sheet(
        source.name,
        pd.concat(parts).set_axis(titles, axis=1),
        how | {"decimal": layout.decimal, "header": layout.header, "first_line": layout.first_line},
        frozenset(titles[i] for i in words),
        remarks,
        stamps.join(source.name, time_title, times) if times else None,
    )


def _are_codes(cells: tuple[str, ...]) -> bool:
    return any(map(_CODE.fullmatch, cells)) and all(cell.isdigit() for cell in cells if cell)


def read_delimited(source: Source, reading: Reading, progress: Progress) -> Sheet:
    lines, encoding = head_of(source, reading)
    if reading.transpose:
        flipped = _transposed(
            source, reading.separator or separator_of(source.name, lines), encoding
        )
        plain = replace(reading, transpose=False, separator=",", encoding="utf_8")
        return read_delimited(flipped, plain, progress)
    return read_bulk(source, layout_of(source.name, lines, reading), encoding, reading, progress)
