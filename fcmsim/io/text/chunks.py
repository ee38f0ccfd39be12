"""Parse the rows of delimited text with pandas, a few megabytes at a time on several threads."""

import io
import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import IO, Any

import pandas as pd

from fcmsim.common import InputError, line_error, plural
from fcmsim.io.cells import Kind
from fcmsim.io.sheet import Reading
from fcmsim.io.text.dialect import MAX_COMMENT_LINES, Row, cell_reader
from fcmsim.io.text.layout import ESCAPED_QUOTE, MAX_LINE_LENGTH, Layout, check_line

MIN_HOLE = 64  # consecutive NULs; a logger pads a cell with fewer, and a disk loses whole sectors
CHUNK = 1 << 21  # characters; twice as many take some 60 MB more at the peak
MIN_ROWS = 500  # of a chunk, so that a wide table does not pay for its columns over and over
DEBRIS = "\x1a"  # which some old programs write at the end of a file
MAX_QUOTED_LINES = 1000  # of one cell
MAX_THREADS = 4  # beyond which decoding, on the main thread, cannot keep up
MAX_EMPTY_ROWS = 10_000_000  # in one file
MAX_UNWRITTEN_CELLS = 30_000_000  # that the short lines of one chunk stand for
_HOLE = re.compile(f"\0{{{MIN_HOLE},}}")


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
        if "\0" in line:
            padded = not _HOLE.search(line) and not re.search(r"[\w.]\0+[\w.-]", line)
            after = line.rpartition("\0")[2]
            lines[i] = line.replace("\0", "") if padded else after if is_whole_row(after) else ""
            holes += [] if padded else [i]
    return "\n".join(lines), holes


@dataclass(frozen=True)
class Chunk:
    rows: pd.DataFrame  # with line numbers for an index
    next_line: int
    empty: pd.Index  # the lines that were left out, as in what follows
    comments: list[int]
    headers: list[int]
    holes: list[int]  # that NUL bytes have left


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
        yield "".join(parts).rstrip(DEBRIS)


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


def too_empty(name: str) -> InputError:
    return InputError(
        f"{name} is over the limit of {MAX_EMPTY_ROWS:,} empty lines or {MAX_COMMENT_LINES:,} "
        "lines of comment, or has long stretches of next to nothing. Remove those lines."
    )


def chunks(
    name: str, text: IO[str], line: int, layout: Layout, reading: Reading, **columns: Any
) -> Iterator[Chunk]:
    """In order, from text that begins at `line`. `columns` tells pandas what some of them hold."""
    width = len(layout.titles)
    # Spare columns catch the cells of an overlong row, which pandas can otherwise drop unsaid.
    spare = max(width, *(row.fields for row in layout.sample)) + 1

    def parse(piece: bytes) -> pd.DataFrame:
        if len(piece) * width > MAX_UNWRITTEN_CELLS and (
            piece.count(b"\n") * width - len(piece) > MAX_UNWRITTEN_CELLS
        ):
            raise too_empty(name)
        return pd.read_csv(
            io.BytesIO(piece),
            sep=r"\s+" if layout.separator == " " else layout.separator,
            decimal=layout.decimal,
            names=range(spare),
            index_col=False,
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            **columns,
        )

    threads = min(reading.jobs, MAX_THREADS)
    waiting: deque[tuple[Future[pd.DataFrame], bytes, list[list[int]]]] = deque()
    size = 2 * CHUNK // max(2, threads)  # more threads take no more memory
    pieces = _pieces(name, text, max(size, 16 * MIN_ROWS * width))
    with ThreadPoolExecutor(threads) as pool:
        while True:
            while len(waiting) <= threads and (piece := next(pieces, None)):
                piece = piece if layout.quoted else piece.replace('"', ESCAPED_QUOTE)
                piece, holes = mended(piece, layout.is_whole_row)
                piece, comments, headers = layout.without_comments(piece)
                if len(comments) + len(headers) > MAX_COMMENT_LINES:
                    raise too_empty(name)
                # A last line that was emptied must still count as a line.
                content = (piece if piece.endswith("\n") else piece + "\n").encode()
                waiting.append((pool.submit(parse, content), content, [comments, headers, holes]))
            if not waiting:
                return
            parsing, content, places = waiting.popleft()
            whole = _checked(name, parsing, line, layout)
            blank = _blank_lines(whole)
            rows = whole.drop(blank) if len(blank) else whole
            if not reading.record:
                _check_short_rows(name, rows, content, line, layout)
            comments, headers, holes = ([line + i for i in found] for found in places)
            empty = blank.difference(comments + headers + holes)
            line += len(whole)
            yield Chunk(rows, line, empty, comments, headers, holes)
