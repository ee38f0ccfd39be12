"""Parse the rows of delimited text with pandas, a few megabytes at a time on several threads."""

import io
import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np
import pandas as pd

from fcmsim.common import Array, InputError, line_error, plural
from fcmsim.io.cells import Kind
from fcmsim.io.sheet import HEADER_AGAIN, NOWHERE, Places, Reading
from fcmsim.io.text.dialect import MAX_COMMENT_LINES, Row, cell_reader
from fcmsim.io.text.layout import ESCAPED_QUOTE, MAX_LINE_LENGTH, Layout, check_line
from fcmsim.io.times.seconds import Calendar

MIN_HOLE = 64  # consecutive NULs; a logger pads a cell with fewer, and a disk loses whole sectors
CHUNK = 1 << 21  # characters; twice as many take some 60 MB more at the peak
MIN_ROWS = 500  # of a chunk, so that a wide table does not pay for its columns over and over
DEBRIS = "\x1a"  # which some old programs write at the end of a file
MAX_QUOTED_LINES = 1000  # of one cell
MAX_THREADS = 4  # beyond which decoding, on the main thread, cannot keep up
MAX_EMPTY_ROWS = 10_000_000  # in one file
MAX_UNWRITTEN_CELLS = 30_000_000  # that the short lines of one chunk stand for
_HOLE = re.compile(f"\0{{{MIN_HOLE},}}")

# A piece's rows to come, its text, and its comments, headers and holes by their lines from 0.
Parsing = tuple[Future[pd.DataFrame], bytes, list[list[int]]]


def shortened(text: str) -> str:
    """With each hole at its least length, for one can be larger than the memory."""
    return _HOLE.sub("\0" * MIN_HOLE, text) if "\0" in text else text


def mended(text: str, is_whole_row: Callable[[str], bool]) -> tuple[str, list[int]]:
    """Whole lines without their NULs, and which of them, from 0, have lost something.

    What stands before a hole was cut off, and is dropped. What follows stays if it is a row.
    """
    if "\0" not in text:
        return text, []
    lines = text.split("\n")
    holes = []
    for i, line in enumerate(lines):
        if "\0" in line and (_HOLE.search(line) or re.search(r"[\w.]\0+[\w.-]", line)):
            after = line.rpartition("\0")[2]
            lines[i] = after if is_whole_row(after) else ""
            holes.append(i)
    return "\n".join(lines).replace("\0", ""), holes  # any others only pad a cell


@dataclass(frozen=True)
class Position:
    """How far some text has been read, and what that leaves for the rows to come."""

    line: int = 1  # the next one
    empty: int = 0  # rows, in all
    comments: Places = NOWHERE
    headers: Places = NOWHERE
    holes: Places = NOWHERE  # that NUL bytes have left
    empty_above: int = 0  # of the next row, as in a sheet
    calendar: Calendar = field(default_factory=Calendar)


def whole_line(name: str, text: IO[str]) -> str:
    line = ""
    while not line.endswith("\n") and (more := text.readline(MAX_LINE_LENGTH + 1)):
        check_line(name, line := shortened(line + more))
    return line


def _pieces(name: str, text: IO[str], size: int) -> Iterator[str]:
    """Whole lines, that do not stop inside a quoted cell."""
    while piece := text.read(size):
        piece = shortened(piece) + whole_line(name, text)
        parts = [piece]
        quotes = piece.count('"') if '"' in piece else 0  # looking is far quicker than counting
        while quotes % 2 and len(parts) < MAX_QUOTED_LINES:
            parts.append(whole_line(name, text))
            quotes += parts[-1].count('"')
        # A last line that will be emptied must still count as a line.
        if piece := "".join(parts).rstrip(DEBRIS):
            yield piece if piece.endswith("\n") else piece + "\n"


def _stray_cells(name: str, line: int, layout: Layout) -> InputError:
    remedy = "Is there a stray separator or a decimal comma?"
    if layout.separator == "\t":
        remedy = "If consecutive tabs count as one, give --separator space."
    cells = plural(len(layout.titles), "cell")
    return line_error(name, line, f"it has more than {cells}. {remedy}")


def _checked(name: str, parsing: Future[pd.DataFrame], line: int, layout: Layout) -> pd.DataFrame:
    try:
        rows = parsing.result()
    except pd.errors.ParserError as error:
        if found := re.search(r"(in line|at row) (\d+)", str(error)):
            line += int(found[2]) - (found[1] == "in line")
        if "EOF" in str(error):
            raise line_error(name, line, "it has a quote that is never closed.") from error
        raise _stray_cells(name, line, layout) from error
    rows.index += line
    width = len(layout.titles)
    if (extra := rows.iloc[:, width:].notna().to_numpy()).any():
        raise _stray_cells(name, rows.index[extra.any(axis=1).argmax()], layout)
    return rows.iloc[:, :width]


def _check_short_rows(
    name: str, rows: pd.DataFrame, content: bytes, line: int, layout: Layout
) -> None:
    """A row that lacks a cell altogether has no mere hole: its values may have moved left."""
    numeric = [i for i, kind in enumerate(layout.kinds) if kind is Kind.NUMBER]
    if not numeric or not rows.iloc[:, numeric[-1]].hasnans:
        return
    typed = cell_reader(io.StringIO(content.decode()), layout.separator)
    for number, cells in enumerate(typed, line):
        if len(cells) <= numeric[-1] and Row(number, cells, kinds=layout.kinds).has_number:
            raise line_error(
                name,
                number,
                f"it has {plural(len(cells), 'cell')} of {len(layout.titles)}, and which is "
                "missing cannot be told. Write NaN in its place.",
            )


def _blank_lines(rows: pd.DataFrame) -> pd.Index:
    for title in rows:
        column = rows[title]
        blank = column.isna()
        if column.dtype.kind == "O":
            blank |= column.astype(str).str.isspace()
        rows = rows[blank]
        if rows.empty:
            break
    return rows.index


def _too_empty(name: str) -> InputError:
    return InputError(
        f"{name} is over the limit of {MAX_EMPTY_ROWS:,} empty lines or {MAX_COMMENT_LINES:,} "
        "lines of comment, or has long stretches of next to nothing. Remove those lines."
    )


def _parsed_ahead(
    name: str, text: IO[str], layout: Layout, threads: int, types: dict[str, Any]
) -> Iterator[Parsing]:
    width = len(layout.titles)
    # Spare columns catch the cells of an overlong row, which pandas can otherwise drop unsaid.
    spare = max(width, *(row.fields for row in layout.sample)) + 1
    size = 2 * CHUNK // max(2, threads)  # more threads take no more memory
    waiting: deque[Parsing] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for raw in _pieces(name, text, max(size, 16 * MIN_ROWS * width)):
            piece = raw if layout.quoted else raw.replace('"', ESCAPED_QUOTE)
            piece, holes = mended(piece, layout.is_whole_row)
            piece, comments, headers = layout.without_comments(piece)
            content = piece.encode()
            if len(content) * width > MAX_UNWRITTEN_CELLS and (
                content.count(b"\n") * width - len(content) > MAX_UNWRITTEN_CELLS
            ):
                raise _too_empty(name)
            rows = pool.submit(
                pd.read_csv,
                io.BytesIO(content),
                sep=r"\s+" if layout.separator == " " else layout.separator,
                decimal=layout.decimal,
                names=range(spare),
                index_col=False,
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
                date_format="ISO8601",
                cache_dates=False,
                **types,
            )
            waiting.append((rows, content, [comments, headers, holes]))
            if len(waiting) > threads:
                yield waiting.popleft()
        yield from waiting


def chunks(
    name: str, text: IO[str], at: Position, layout: Layout, reading: Reading, **types: Any
) -> Iterator[tuple[pd.DataFrame, Array, Position]]:
    """Give rows by their lines, the empty rows above each, and the position after them.

    `types` tell pandas what some columns hold.
    """
    threads = min(reading.jobs, MAX_THREADS)
    for parsing, content, found in _parsed_ahead(name, text, layout, threads, types):
        comments, headers, holes = ([at.line + i for i in lines] for lines in found)
        if at.comments.count + at.headers.count + len(comments + headers) > MAX_COMMENT_LINES:
            raise _too_empty(name)
        whole = _checked(name, parsing, at.line, layout)
        blank = _blank_lines(whole)
        empty = blank.difference(comments + headers + holes)
        if at.empty + len(empty) > MAX_EMPTY_ROWS:
            raise _too_empty(name)
        rows = whole.drop(blank) if len(blank) else whole
        if not reading.record:
            _check_short_rows(name, rows, content, at.line, layout)
        # The last is for the row that will follow.
        above = np.bincount(rows.index.searchsorted(empty), minlength=len(rows) + 1)
        above[0] = HEADER_AGAIN if at.empty_above == HEADER_AGAIN else above[0] + at.empty_above
        above[rows.index.searchsorted(headers + holes)] = HEADER_AGAIN
        at = Position(
            at.line + len(whole),
            at.empty + len(empty),
            at.comments.plus(comments),
            at.headers.plus(headers),
            at.holes.plus(holes),
            int(above[-1]),
        )
        yield rows, above[:-1], at
