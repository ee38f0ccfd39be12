"""Lay out tables and paragraphs for a terminal, Markdown, LaTeX or HTML.

All of a user's text is escaped here, so that no view has to.
"""

import html
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby
from typing import Any

from fcmsim.common import latex

WIDTH = 80  # fixed, so that the output is the same in every terminal and log
GAP = 2  # spaces between columns
FLOAT_WIDTH = 120  # letters of a LaTeX float; shrunk to the page, more would be hard to read
FLOAT_LINES = 40  # with its caption that is most of a page


class Best(str):
    """A cell to set in bold."""


@dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[str | tuple[str, ...]]  # of each column; several go from the top down
    rows: list[list[str]]
    keys: int = 1  # the leading columns that say what a row is

    @cached_property
    def columns(self) -> list[tuple[str, ...]]:
        """Each column's headings. Equal upper ones of neighbours are merged when laid out."""
        return [(own,) if isinstance(own, str) else own for own in self.headings]


Block = Table | str


def by_columns(title: str, columns: Mapping[Any, Iterable[str]], keys: int = 1) -> Table:
    """Make a table from the cells under each heading."""
    return Table(title, [*columns], [*map(list, zip(*columns.values(), strict=True))], keys)


def printable(text: str) -> str:
    """Control and direction characters spelled out, so that a label cannot drive a terminal."""
    risky = r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
    return re.sub(risky, lambda found: ascii(found[0])[1:-1], text)


def wrapped(text: str) -> str:
    lines = printable(text).split("\n")
    fill = textwrap.TextWrapper(WIDTH, break_long_words=False, break_on_hyphens=False).fill
    return "\n".join(map(fill, lines))


def _flat(cell: str) -> str:
    return printable(cell).replace("\n", " ")


def _headings(columns: list[tuple[str, ...]]) -> latex.Headings:
    """Rows of headings, each with its first column and the number that it spans."""
    depth = max(map(len, columns))
    full = [("",) * (depth - len(column)) + column for column in columns]

    def merged(level: int) -> Iterator[tuple[str, int, int]]:
        for key, run in groupby(range(len(full)), lambda i: full[i][:level]):
            spanned = list(run)
            yield _flat(key[-1]), spanned[0], len(spanned)

    names = [(_flat(column[-1]), i, 1) for i, column in enumerate(full)]
    return [*(list(merged(level)) for level in range(1, depth)), names]


def _lines(table: Table, chosen: list[int]) -> list[str]:
    from rich.cells import cell_len

    headings = _headings([table.columns[i] for i in chosen])
    rows = [[_flat(row[i]) for i in chosen] for row in table.rows]
    rows = [row for row in rows if any(row[table.keys :])]
    widths = [max((cell_len(row[i]) for row in rows), default=0) for i in range(len(chosen))]

    def room(first: int, count: int) -> int:
        return sum(widths[first : first + count]) + GAP * (count - 1)

    for level in reversed(headings):  # a heading that needs more room widens its last column
        for text, first, count in level:
            widths[first + count - 1] += max(0, cell_len(text) - room(first, count))

    def aligned(text: str, column: int) -> str:
        pad = " " * (widths[column] - cell_len(text))
        return text + pad if column < table.keys else pad + text

    def centered(text: str, width: int) -> str:
        if text and cell_len(text) + 4 <= width:
            return f" {text} ".center(width + len(text) - cell_len(text), "-")
        return text.center(width)

    *upper, names = headings
    cells = [
        *([centered(text, room(first, count)) for text, first, count in level] for level in upper),
        [aligned(text, column) for text, column, _ in names],
        ["-" * room(0, len(chosen))],
        *([aligned(text, column) for column, text in enumerate(row)] for row in rows),
    ]
    return [(" " * GAP).join(line).rstrip() for line in cells]


def _side_by_side(table: Table, width: int = WIDTH) -> list[list[int]]:
    """The columns of each part. A table that is too wide goes on below, with its keys again."""

    def fits(chosen: list[int]) -> bool:
        return max(map(len, _lines(table, chosen))) <= width

    keys = list(range(table.keys))
    parts: list[list[int]] = [[]]
    rest = range(table.keys, len(table.columns))
    for _, run in groupby(rest, lambda i: table.columns[i][0]):
        group = list(run)
        for piece in [group] if fits(keys + group) else [[i] for i in group]:
            if parts[-1] and not fits(keys + parts[-1] + piece):
                parts.append([])
            parts[-1] += piece
    return [keys + part for part in parts]


def _terminal(table: Table) -> str:
    parts = ("\n".join(_lines(table, part)) for part in _side_by_side(table))
    return "\n\n".join([wrapped(table.title), *parts])


def _marked(table: Table, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    return [
        [bold.format(escape(cell)) if isinstance(cell, Best) else escape(cell) for cell in row]
        for row in table.rows
    ]


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|$~]", r"\\\g<0>", html.escape(_flat(text), quote=False))


def _markdown(table: Table) -> str:
    from tabulate import tabulate

    headers = [_markdown_text(" ".join(column)) for column in table.columns]
    sides = ["left" if i < table.keys else "right" for i in range(len(table.columns))]
    rows = _marked(table, _markdown_text, "**{}**")
    body = tabulate(rows, headers, "pipe", disable_numparse=True, colalign=sides)
    return f"{_markdown_text(table.title)}\n\n{body}"


def _latex(table: Table, labels: set[str]) -> str:
    def part(chosen: list[int]) -> latex.Part:
        headings = _headings([table.columns[j] for j in chosen])
        rows = [[(_flat(row[j]), isinstance(row[j], Best)) for j in chosen] for row in table.rows]
        return headings, rows

    title = f"{_flat(table.title)}."
    if any(isinstance(cell, Best) for row in table.rows for cell in row):
        title += " Bold marks the best value, with no test, if all its trials ended as they should."
    heading = latex.caption(title, f"tab:{latex.unique_label(title, labels)}")
    as_wrapped = replace(table, rows=[[x[: latex.MAX_CELL] for x in row] for row in table.rows])
    parts = _side_by_side(as_wrapped, FLOAT_WIDTH)
    if len(parts) * (len(table.rows) + 2) <= FLOAT_LINES:
        return latex.floating(heading, [*map(part, parts)], table.keys)
    return latex.over_pages(heading, [*map(part, _side_by_side(as_wrapped))], table.keys)


def _html_text(text: str) -> str:
    return html.escape(_flat(text))


def _html(table: Table) -> str:
    head = "".join(
        "<tr>"
        + "".join(f'<th colspan="{n}">{_html_text(text)}</th>' for text, _, n in level)
        + "</tr>"
        for level in _headings(table.columns)
    )
    body = "\n".join(
        "<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>"
        for row in _marked(table, _html_text, "<b>{}</b>")
    )
    return f"<h2>{_html_text(table.title)}</h2>\n<table><thead>{head}</thead>\n{body}</table>"


def laid_out(blocks: list[Block], form: str) -> str:
    layouts: dict[str, tuple[Callable[[Table], str], Callable[[str], str]]] = {
        "table": (_terminal, wrapped),
        "markdown": (_markdown, _markdown_text),
        "html": (_html, lambda text: f"<p>{_html_text(text)}</p>"),
        "latex": (partial(_latex, labels=set()), lambda text: latex.paragraph(_flat(text))),
    }
    table, paragraph = layouts[form]
    texts = [table(block) if isinstance(block, Table) else paragraph(block) for block in blocks]
    return "\n\n".join(latex.in_batches(texts) if form == "latex" else texts) + "\n"
