"""Find the separator and decimal mark of delimited text, and the lines that are no rows."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import zip_longest
from statistics import mode
from typing import Any, NamedTuple, TypeVar

from fcmsim.common import line_error
from fcmsim.common.values import shown
from fcmsim.io.cells import NUMBER, Kind, cell_kind

MAX_JUDGED_ROWS = 60  # enough to outvote a few odd rows, and quick in a wide table
MIN_SPLIT_SHARE = 0.6  # of those rows, that a separator must split; the rest may be notes
COMMENT_MARKS = ("#", "%", ";", "//")
MAX_COMMENT_LINES = 200_000  # in one file; each is looked at in Python, which is slow
T = TypeVar("T")
LETTER = re.compile(r"[^\W\d_]")
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class Row(NamedTuple):
    line: int
    cells: list[str]  # stripped, and without the empty ones at the end
    fields: int = 0  # how many there were with those
    kinds: Sequence[Kind] = ()  # what the columns mostly hold, once that is known

    def under(self, *kinds: Kind) -> list[str]:
        """Its cells in the columns of these kinds."""
        return [cell for cell, kind in zip(self.cells, self.kinds, strict=False) if kind in kinds]

    def _count(self, *kinds: Kind) -> int:
        return sum(cell_kind(cell) in kinds for cell in self.under(Kind.NUMBER, Kind.TIME))

    @property
    def has_number(self) -> bool:
        return Kind.NUMBER in map(cell_kind, self.under(Kind.NUMBER))

    @property
    def values(self) -> int:
        """How many it has in the columns of numbers or times."""
        return self._count(Kind.NUMBER, Kind.TIME, Kind.LIST)

    @property
    def words(self) -> int:
        """How many it has where values belong."""
        return self._count(Kind.TEXT)


def cell_reader(lines: Iterable[str], separator: str) -> Any:
    """A csv reader. A separator of " " stands for any run of white space."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def split_rows(lines: Iterable[str], separator: str, kinds: Sequence[Kind] = ()) -> Iterator[Row]:
    """The rows that are not empty."""
    reader = cell_reader(lines, separator)
    line = 1
    for fields in reader:
        cells = [field.strip() for field in fields]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Row(line, cells, len(fields), kinds)
        line = reader.line_num + 1


def columns(rows: list[Row]) -> Iterator[tuple[str, ...]]:
    return zip_longest(*(row.cells for row in rows), fillvalue="")


def last_rows(rows: list[T]) -> list[T]:
    """Rows from the second half of a sample, which are data however long the header is."""
    return rows[len(rows) // 2 :][-MAX_JUDGED_ROWS:]


def usual_width(rows: list[Row]) -> int:
    """The usual number of cells."""
    return mode(len(row.cells) for row in rows)


def _has_no_number(line: str) -> bool:
    cells = (cell.strip(' "') for cell in re.split(r"[\t;|,]", line))
    return Kind.NUMBER not in map(cell_kind, cells)


class _Split(NamedTuple):
    """How well a mark splits the last rows."""

    cover: float  # characters in cells of numbers, less where the rows differ in width
    fits_header: bool
    commas: bool  # some of those numbers have one


def _split(lines: list[str], header: list[str], separator: str) -> _Split:
    try:
        rows = last_rows(list(split_rows(lines, separator)))
        names = [row.fields for row in split_rows(header, separator)]
    except csv.Error:  # under this separator, a quote opens a cell that never ends
        rows = []
    if not rows or sum(row.fields > 1 for row in rows) < MIN_SPLIT_SHARE * len(rows):
        return _Split(0, False, False)
    width, count = Counter(row.fields for row in rows).most_common(1)[0]
    cells = [(cell_kind(cell), cell) for row in rows for cell in row.cells]
    numbers = "".join(cell for kind, cell in cells if kind is Kind.NUMBER)
    # Times count for a little, which decides where a record begins with a long dropout.
    cover = len(numbers) + sum(kind is Kind.TIME for kind, _ in cells)
    return _Split(cover * (count / len(rows)) ** 2, names == [width], "," in numbers)


def find_separator(name: str, lines: list[str]) -> str:
    """The separator under which the most text is numbers, in rows of one width.

    A mark that only parts the lists inside some cells loses to one that parts the header too.
    """
    body = last_rows([line for line in lines if any(map(str.isdigit, line))])
    header = [*filter(_has_no_number, filter(LETTER.search, lines[: len(lines) // 2 + 1]))][-1:]
    marks = (mark for mark in "\t;|," if any(mark in line for line in body))
    splits = {mark: split for mark in marks if (split := _split(lines, header, mark)).cover}
    if not splits:
        return " "
    best = max(splits, key=lambda mark: splits[mark].cover)
    title = splits[best].commas and ", " in "".join(header)  # prose above decimal commas
    rivals = (mark for mark in splits if splits[mark].fits_header and not (mark == "," and title))
    if not splits[best].fits_header:
        best = next(rivals, best)
    with_comma = [word for line in body for word in line.split() if "," in word]
    if best != "," or not all(map(_DECIMAL_COMMA.fullmatch, with_comma)):
        return best

    # Every comma stands between digits, as in "0,5". Only the header can tell what it is.
    first = next(
        i for i, line in enumerate(lines) if any(map(_DECIMAL_COMMA.fullmatch, line.split()))
    )
    names = next(filter(LETTER.search, reversed(lines[:first])), "")
    if "," in names and not re.fullmatch(r"[^,]*, [^,]*[/%°][^,]*", names):
        return ","
    if (names and "," not in names) or any(line.count(",") > 1 for line in body):
        return " "
    raise line_error(
        name,
        first + 1,
        f"{shown(lines[first].strip())!r} is ambiguous: two columns, or a number with a decimal "
        "comma. Settle it with --separator , or --decimal ,",
    )


def decimal_mark(name: str, separator: str, numbers: list[tuple[int, str]]) -> str:
    """The decimal mark of some numeric cells, each given with its line."""
    votes = []
    doubtful = []
    for line, cell in numbers:
        if (marks := re.findall("[.,]", cell)) and (found := NUMBER.fullmatch(cell)):
            last = marks.pop()
            if last in marks:  # 1,234,567
                votes.append("." if last == "," else ",")
            elif not _THOUSANDS.fullmatch(found["digits"]):
                votes.append(last)
            elif found["before"] in ("$", "£"):
                votes.append(".")
            else:
                doubtful.append((line, cell, last))
    if votes or not doubtful:
        return max(".,", key=votes.count)
    usual = "," if separator == ";" else "."
    for line, cell, mark in doubtful:
        if mark != usual:
            raise line_error(
                name,
                line,
                f"{cell!r} is ambiguous: its {mark!r} may be a decimal mark or set off thousands. "
                f"Say --decimal {mark} for the one, or --decimal {usual} for the other.",
            )
    return usual


def comment_marks(separator: str) -> tuple[str, ...]:
    return tuple(mark for mark in COMMENT_MARKS if mark != separator)


def is_comment(line: str, separator: str, kinds: list[Kind]) -> bool:
    """Tell a comment from a row whose label begins alike, such as #12, "% urban" or #N/A."""
    line = line.lstrip(" \ufeff")
    if not line.startswith(comment_marks(separator)):
        return False
    row = next(split_rows([line], separator, kinds))
    numbering = row.cells[0] in ("#", "%") and len(row.cells) > 1 and separator != " "
    if numbering or cell_kind(row.cells[0]) is Kind.MISSING:  # "#,name,x" is a header
        return False
    prose = re.match(r"(?!%[^%])\W+\s|;|//", line)
    labelled = kinds[0] is Kind.TEXT and not prose
    return not (labelled and row.has_number)


def marked_lines(
    lines: list[str], marks: tuple[str, ...], test: Callable[[str], bool] = bool
) -> Iterator[int]:
    """Find the lines, from 0, that begin with a mark and pass a test, outside any quoted cell."""
    quotes = 0
    for i, line in enumerate(lines):
        if quotes % 2 == 0 and line.lstrip(" \ufeff").startswith(marks) and test(line):
            yield i
        else:
            quotes += line.count('"')
