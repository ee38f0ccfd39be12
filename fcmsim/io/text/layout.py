"""Find the layout of delimited text from a sample of its lines: its header, columns and rows."""

import re
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from statistics import mode

from fcmsim.common import InputError
from fcmsim.io.cells import BOUND, MAY_STATE_RATE, Kind, among, cell_kind, titled
from fcmsim.io.sheet import Reading, Sheet, check_width
from fcmsim.io.text.dialect import (
    COMMENT_MARKS,
    LETTER,
    MAX_COMMENT_LINES,
    Row,
    comment_marks,
    decimal_mark,
    find_separator,
    is_comment,
    last_rows,
    marked_lines,
    split_rows,
)
from fcmsim.io.text.header import column_kinds, column_names, header_in_comments, split_header

MAX_LINE_LENGTH = 4_000_000  # characters: 50,000 columns of 80
ESCAPED_QUOTE = r"\22"  # where quotes hold no cell together, they are hidden from the parsers


@dataclass(frozen=True)
class Layout:
    """What a file's first lines say about the rest."""

    separator: str
    decimal: str
    header: int  # the line of names; 0 if there is none
    first_line: int  # of data
    titles: list[str]
    kinds: list[Kind]
    sample: list[Row]  # the first rows of data
    skipped: int = 0  # lines of text above the rows, besides the names and units
    header_lines: tuple[str, ...] = ()  # with any title and units; they may come again
    header_opening: tuple[str, ...] = ()  # how such a line begins that varies after that
    quoted: bool = True  # whether quotes hold a cell together
    brackets: bool = False  # some numbers are written as (0.32)
    rate_notes: tuple[str, ...] = ()  # lines above the rows that may state a record's rate
    format: str = "text"
    encoding: str = "utf-8"
    adjust: Callable[[Sheet], Sheet] = lambda sheet: sheet  # what is peculiar to a logger

    def _is_header(self, line: str) -> bool:
        line = line.removeprefix("\ufeff")  # of a file that was joined on
        return line.rstrip() in self.header_lines or line.startswith(self.header_opening)

    def _is_no_row(self, line: str) -> bool:
        return self._is_header(line) or is_comment(line, self.separator, self.kinds)

    def without_comments(self, piece: str) -> tuple[str, list[int], list[int]]:
        """Empty the comments and the headers among whole lines, and say where each kind was."""
        # Looking for a plain string is far quicker than looking at each line. One character is
        # quicker still, and rows of numbers lack most letters.
        beginnings = *comment_marks(self.separator), *self.header_lines, *self.header_opening
        present = [text for text in beginnings if all(c in piece for c in text) and text in piece]
        if not present:
            return piece, [], []
        lines = piece.split("\n")
        comments: list[int] = []
        headers: list[int] = []
        found = marked_lines(lines, tuple(map(str.lstrip, present)), self._is_no_row)
        for i in islice(found, MAX_COMMENT_LINES + 1):  # with more, the reader refuses the file
            (headers if self._is_header(lines[i]) else comments).append(i)
            lines[i] = ""
        return "\n".join(lines), comments, headers

    def is_whole_row(self, line: str) -> bool:
        """Whether it has all its cells, and begins as the others do."""
        row = next(split_rows([line], self.separator), None)
        model = self.sample[0]
        if row is None or row.fields not in (model.fields, len(self.titles)):
            return False
        shapes = {re.sub(r"\d", "0", cells[0])[:10] for cells in (row.cells, model.cells)}
        timed = self.kinds[0] is Kind.TIME
        return len(shapes) == 1 if timed else cell_kind(row.cells[0]) is cell_kind(model.cells[0])


def check_line(name: str, line: str) -> None:
    if len(line) > MAX_LINE_LENGTH:
        raise InputError(
            f"{name} has a line of over {MAX_LINE_LENGTH:,} characters, which is the limit. "
            "If its samples run along the rows, use --transpose."
        )


def _emptied(lines: list[str], numbers: Container[int]) -> list[str]:
    return ["" if number in numbers else line for number, line in enumerate(lines, 1)]


def _rows(lines: list[str], separator: str, reading: Reading) -> list[Row]:
    rows = [*split_rows(lines, separator)]
    if marks := {mark.lower() for mark in reading.missing if cell_kind(mark) is Kind.TEXT}:
        for row in rows:
            row.cells[:] = ["nan" if cell.lower() in marks else cell for cell in row.cells]
    return rows


def _comments(lines: list[str], separator: str) -> dict[int, str]:
    """By line. Here the rows are not known yet, so the columns are judged by the last lines."""
    if not (marked := {i + 1: lines[i] for i in marked_lines(lines, comment_marks(separator))}):
        return {}
    rows = [*split_rows(_emptied(lines, marked), separator)]
    if len(rows) < 2:  # every row has a label such as #12
        rows = [*split_rows(lines, separator)]
    kinds = column_kinds(last_rows(rows))
    return {i: line for i, line in marked.items() if is_comment(line, separator, kinds)}


def _by_column_names(lines: list[str], reading: Reading) -> Reading:
    """Where no number shows the separator and the header, the names of the wanted columns do."""
    for mark in reading.separator or ",\t;| ":  # a single column is whole under the first
        rows = list(split_rows(lines, mark))
        for row in rows:
            if all(among(row.cells, [name]) for name in reading.text_columns):
                if Kind.NUMBER in column_kinds(last_rows(rows)):
                    return reading
                return replace(reading, separator=mark, header=reading.header or row.line)
    return reading


def find_layout(name: str, lines: list[str], reading: Reading) -> Layout:
    check_line(name, max(lines, key=len))
    if reading.text_columns and reading.header != 0:
        reading = _by_column_names(lines, reading)
    # Comments above the rows may hold the header, which helps to tell the separator.
    top = next((i for i, line in enumerate(lines) if not line.startswith(COMMENT_MARKS)), 0)
    spaced = marked_lines(lines, ("# ", "% ", "// "))
    bare = _emptied(lines, {i + 1 for i in spaced if i >= top})
    pointed = [line.replace(",", ".") for line in bare] if reading.decimal == "," else bare
    separator = reading.separator or find_separator(name, pointed)
    comments = _comments(lines, separator)
    comments.pop(reading.header or 0, None)
    bare = _emptied(lines, comments)
    rows = _rows(bare, separator, reading)
    check_width(name, max((len(row.cells) for row in rows), default=0))
    header, units, data = split_header(name, rows, reading)

    # A header of bare numbers could come again as a row.
    above = map(str.rstrip, bare[: data[0].line - 1])
    repeats = tuple(filter(LETTER.search, above))
    data = data[:1] + [row for row in data[1:] if bare[row.line - 1].rstrip() not in repeats]
    if reading.header is None and (found := header_in_comments(comments, header, separator, data)):
        header, units = found
        names = header.cells
    elif header:
        names = column_names(name, header, lines[header.line - 1], separator, data)
    else:
        names = [""] * mode(row.fields for row in data)
    kinds = (column_kinds(data[:200]) + [Kind.MISSING] * len(names))[: len(names)]
    numbers = [
        (row.line, BOUND.sub("", cell))
        for row in data
        for cell in row._replace(kinds=kinds).under(Kind.NUMBER)
    ]
    before = sum(line < data[0].line for line in [*comments, *(row.line for row in rows)])
    notes = filter(MAY_STATE_RATE.search, lines[: (header or data[0]).line - 1])
    return Layout(
        separator,
        reading.decimal or decimal_mark(name, separator, numbers),
        header.line if header else 0,
        data[0].line,
        with_units(names, units),
        kinds,
        data,
        skipped=before - bool(header) - bool(units),
        header_lines=repeats,
        brackets=any("(" in cell for _, cell in numbers),
        rate_notes=tuple(repr(note[:80]) for note in notes if re.search(r"\d", note)),
    )


def with_units(names: list[str], units: Sequence[str]) -> list[str]:
    pairs = zip_longest(names, units[: len(names)], fillvalue="")
    return [name and titled(name, unit) for name, unit in pairs]
