"""Where the header and the data of delimited text are, from a sample of its lines."""

import re
from dataclasses import dataclass
from itertools import zip_longest
from statistics import mode

from fcmsim.common import InputError
from fcmsim.data.readers.asides import Asides, comment_marks
from fcmsim.data.readers.cells import Kind, kind_of, titled
from fcmsim.data.readers.dialect import Row, decimal_of, rows_of, separator_of
from fcmsim.data.readers.header import kinds_of, names_in_comment, names_of, parts_of
from fcmsim.data.readers.sheet import Reading, check_width

LONGEST_LINE = 4_000_000  # characters


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    header: int  # the line of names; 0 if there is none
    first_line: int  # of data
    titles: list[str]
    kinds: list[Kind]
    sample: list[Row]  # the first rows of data
    skipped: int  # lines of text above the rows, besides the names and units
    asides: Asides
    quoted: bool  # whether quotes hold a cell together


def check_line(name: str, line: str, longest: int = LONGEST_LINE) -> None:
    if len(line) > longest:
        raise InputError(
            f"{name} has a line of over {longest:,} characters, which is the limit. "
            "If its samples run along the rows, use --transpose."
        )


def _rows(lines: list[str], separator: str, quoted: bool, reading: Reading) -> list[Row]:
    marks = {mark.lower() for mark in reading.missing if kind_of(mark) is Kind.TEXT}
    return [
        row._replace(cells=["nan" if cell.lower() in marks else cell for cell in row.cells])
        for row in rows_of(lines, separator, quoted)
    ]


def _comments(lines: list[str], separator: str, reading: Reading) -> dict[int, str]:
    """By line. Here the rows are not known yet, so the columns are judged by the last lines."""
    marks = comment_marks(separator)
    marked = {i: line for i, line in enumerate(lines, 1) if line.lstrip(" ").startswith(marks)}
    plain = [line for i, line in enumerate(lines, 1) if i not in marked]
    if sum(bool(line.strip()) for line in plain) < 2:  # every row has a label such as #12
        plain = lines
    rows = list(rows_of(plain[len(plain) // 2 :][-60:], separator, quoted=False))
    asides = Asides(separator, kinds_of(rows) or [Kind.TEXT], ())
    # "#" alone, as a first cell, is the name of a column of row numbers.
    named = ("#" + separator, "%" + separator) if separator != " " else ()
    return {
        i: line
        for i, line in marked.items()
        if i != reading.header and not line.startswith(named) and asides.is_comment(line)
    }


def layout_of(name: str, lines: list[str], reading: Reading, quoted: bool = True) -> Layout:
    check_line(name, max(lines, key=len))
    bare = ["" if re.match(r" *(#|%|//)+ ", line) else line for line in lines]
    pointed = [line.replace(",", ".") for line in bare] if reading.decimal == "," else bare
    separator = reading.separator or separator_of(name, pointed)
    comments = _comments(lines, separator, reading)
    bare = ["" if i in comments else line for i, line in enumerate(lines, 1)]
    rows = _rows(bare, separator, quoted, reading)
    check_width(name, max((len(row.cells) for row in rows), default=0))
    header, units, data = parts_of(name, rows, reading)

    # A header of bare numbers could come again as a row.
    above = (line.rstrip() for line in bare[: data[0].line - 1])
    repeats = tuple(line for line in above if any(map(str.isalpha, line)))
    data = [row for row in data if bare[row.line - 1].rstrip() not in repeats]
    remarks = [text for line, text in comments.items() if line < data[0].line]
    if header:
        names, line = names_of(name, header, lines[header.line - 1], separator, data), header.line
    elif reading.header is None and (found := names_in_comment(remarks, separator, data)):
        names, line = found, max(line for line in comments if line < data[0].line)
    else:
        names, line = [""] * mode(row.fields for row in data), 0
    pairs = zip_longest(names, units[: len(names)], fillvalue="")
    kinds = (kinds_of(data[:200]) + [Kind.MISSING] * len(names))[: len(names)]
    numbers = [
        (row.line, cell)
        for row in data
        for cell, kind in zip(row.cells, kinds, strict=False)
        if kind is Kind.NUMBER
    ]
    before = len(remarks) + sum(row.line < data[0].line for row in rows)
    return Layout(
        separator,
        reading.decimal or decimal_of(name, separator, numbers),
        line,
        data[0].line,
        [title and titled(title, unit) for title, unit in pairs],
        kinds,
        data,
        skipped=before - bool(line) - bool(units),
        asides=Asides(separator, kinds, repeats),
        quoted=quoted,
    )
