"""Weka's ARFF, dense or sparse. Its rows are rewritten as CSV, line for line, and read as that.

An attribute that is not declared as a number is a label, even if it is coded as one.
"""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from fcmsim.common import InputError, line_error
from fcmsim.common.values import shown
from fcmsim.io.binary.frames import check_values
from fcmsim.io.cells import Kind
from fcmsim.io.sheet import Reading, Sheet, check_width, joined
from fcmsim.io.source import Source
from fcmsim.io.text.batches import batches
from fcmsim.io.text.chunks import Position
from fcmsim.io.text.delimited import decoded
from fcmsim.io.text.dialect import split_rows
from fcmsim.io.text.layout import Layout

SAMPLE_ROWS = 20  # only to tell how labels are typed, since the header says the rest
_VALUE = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^\s,{}%]+"""
_TOKEN = re.compile(rf"{_VALUE}|[{{}}]|%.*")
_DATE_LETTERS = {"yyyy": "Y", "yy": "y", "MMM": "b", "MM": "m", "dd": "d", "HH": "H", "mm": "M"}
_DATE_LETTERS |= {"ss": "S", "SSS": "f", "hh": "I", "a": "p"}


class Attribute(NamedTuple):
    name: str
    kind: Kind
    zero: str = ""  # what a sparse row leaves out
    date_format: str = ""


def _tokens(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if token[0] != "%"]


def _unquoted(token: str) -> str:
    quoted = len(token) > 1 and token[0] == token[-1] in "'\""
    return (
        re.sub(r"\\(.)", lambda c: " " if c[1] in "nrt" else c[1], token[1:-1]) if quoted else token
    )


def _attribute(file: str, number: int, line: str) -> Attribute:
    name, kind, first, *_ = [*map(_unquoted, _tokens(line)[1:4]), "", "", ""]
    kind = kind.lower()
    if kind in ("", "relational"):
        raise line_error(file, number, "it is no attribute that a table can hold. Save it as CSV.")
    if kind.startswith(("numeric", "real", "integer")):
        return Attribute(name, Kind.NUMBER, "0")
    if kind == "date":  # Java's pattern, as strptime's
        letters = "|".join(_DATE_LETTERS)
        form = re.sub(f"'(.*?)'|{letters}", lambda f: f[1] or f"%{_DATE_LETTERS.get(f[0])}", first)
        return Attribute(name, Kind.TEXT, date_format=form)
    return Attribute(name, Kind.TEXT, first)  # a list's first level


def _as_csv(file: str, number: int, line: str, zeros: Sequence[str]) -> str:
    if not re.search(r"""['"{%]""", line) and line.count(",") == len(zeros) - 1:
        return line
    cells = tokens = _tokens(line)
    if tokens[:1] == ["{"] and tokens[-1] == "}" and tokens.count("{") == 1:
        cells = list(zeros)
        for index, value in zip(tokens[1:-1:2], tokens[2::2], strict=True):
            if not re.fullmatch("[0-9]{1,8}", index) or int(index) >= len(cells) or value == "}":
                raise line_error(
                    file, number, f"it has no value or no attribute for {shown(index)!r}."
                )
            cells[int(index)] = value
    elif "{" in tokens:
        raise line_error(
            file, number, "it has a weight in braces. Make it an attribute, for --weights."
        )
    elif tokens and len(tokens) != len(zeros):
        raise line_error(file, number, f"it has {len(tokens)} values for {len(zeros)} attributes.")
    quoted = (_unquoted(cell).replace('"', '""') for cell in cells)
    return ",".join(f'"{cell}"' for cell in quoted)


def read_arff(source: Source, reading: Reading) -> Sheet:
    text = decoded(source.name, source.stream, replace(reading, record=False))
    text.reconfigure(errors="replace")  # old files have stray bytes in their comments
    lines = enumerate((line.replace("\0", "").strip() for line in text), 1)
    attributes = []
    start = 0
    for start, line in lines:
        if line.lower().startswith("@attribute"):
            attributes.append(_attribute(source.name, start, line))
        elif line.lower().startswith("@data"):
            break
    check_width(source.name, len(attributes))
    body = [*lines]
    check_values(source, len(body) * len(attributes))
    zeros = [a.zero for a in attributes]
    rows = [_as_csv(source.name, number, line, zeros) for number, line in body]
    if not attributes or not (sample := [*islice(split_rows(rows, ","), SAMPLE_ROWS)]):
        raise InputError(f"{source.name} has no @attribute lines, or no rows below its @data.")
    titles = [a.name for a in attributes]
    kinds = [a.kind for a in attributes]
    layout = Layout(
        ",", ".", start, start + 1, titles, kinds, sample, format="ARFF", encoding=text.encoding
    )
    stated = next((a.date_format for a in attributes if a.date_format), None)
    reading = replace(reading, time_format=reading.time_format or stated)
    found = batches(source.name, io.StringIO("\n".join(rows)), layout, reading, Position(start + 1))
    return joined([sheet for sheet, _ in found])
