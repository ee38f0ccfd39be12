"""Spreadsheets. A sheet goes through the text reader, so that its layout is treated alike."""

import re
import zipfile
from dataclasses import replace
from pathlib import PurePath
from typing import IO, Any
from xml.etree import ElementTree

from fcmsim.common import InputError
from fcmsim.io.binary.frames import choose, read_as
from fcmsim.io.cells import Kind, cell_kind
from fcmsim.io.sheet import Reading, Sheet, joined
from fcmsim.io.source import BLOCK, Source, check_size
from fcmsim.io.text.delimited import cell_batches
from fcmsim.io.text.layout import MAX_LINE_LENGTH

# A sheet is held as a full rectangle, which a few repeated or far-flung cells can make huge.
MAX_CELLS = 2_000_000  # unless the file is large enough to hold more
MAX_CELLS_PER_BYTE = 10
_XLSX_LINKS = "xl/_rels/workbook.xml.rels"
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\s[^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</)')


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))


def _xlsx_cells(xml: IO[bytes]) -> int:
    height = 0
    columns = set()
    rest = b""
    while block := xml.read(BLOCK):
        whole, _, rest = (rest[-MAX_LINE_LENGTH:] + block).rpartition(b"row>")
        for column, row in _FILLED_CELL.findall(whole):
            height = max(height, int(row))
            columns.add(column)
    return height * max(map(_column, columns), default=0)


def _xlsx_parts(archive: zipfile.ZipFile) -> list[str]:
    """Those that the workbook names, which are its sheets and a few more, but no pictures."""
    links = ElementTree.parse(archive.open(_XLSX_LINKS)).getroot()
    named = {PurePath(link.attrib["Target"].lower()).name for link in links}
    return [part for part in archive.namelist() if PurePath(part.lower()).name in named]


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    """Without their namespaces."""
    return {name.rpartition("}")[2]: value for name, value in element.items()}


def _ods_cells(xml: IO[bytes]) -> int:
    cells = row = height = width = 0
    for _, element in ElementTree.iterparse(xml):
        tag = element.tag.rpartition("}")[2]
        if tag == "table-row":
            row += int(_attributes(element).get("number-rows-repeated", 1))
            column = 0
            for cell in map(_attributes, element):
                column += int(cell.get("number-columns-repeated", 1))
                if any(name.endswith(("value", "value-type")) for name in cell):
                    height = row
                    width = max(width, column)
            element.clear()
        elif tag == "table":
            cells += height * width
            row = 0
            height = 0
            width = 0
    return cells


def _check_cells(name: str, archive: zipfile.ZipFile) -> None:
    """Count a workbook's cells before the library unfolds them."""
    check_size(name, sum(member.file_size for member in archive.infolist()))
    packed = sum(member.compress_size for member in archive.infolist())
    cells = 0
    if "content.xml" in archive.namelist():
        cells += _ods_cells(archive.open("content.xml"))
    if _XLSX_LINKS in archive.namelist():
        cells += sum(_xlsx_cells(archive.open(part)) for part in _xlsx_parts(archive))
    if cells > max(MAX_CELLS, MAX_CELLS_PER_BYTE * packed):
        raise InputError(
            f"{name} unfolds to {cells:,} cells, which is over the limit for a file of its "
            "size. Remove stray or repeated cells, or save the sheet as CSV."
        )


def _has_numbers(sheet: Any) -> bool:
    rows = sheet.to_python(nrows=200)
    return sum(any(cell_kind(str(cell)) is Kind.NUMBER for cell in row) for row in rows) > 1


def read_spreadsheet(source: Source, reading: Reading) -> Sheet:
    from python_calamine import CalamineWorkbook, CellError

    with read_as(source, "a spreadsheet"):
        if zipfile.is_zipfile(source.stream):
            _check_cells(source.name, zipfile.ZipFile(source.stream))
        source.stream.seek(0)
        book = CalamineWorkbook.from_filelike(source.stream)
        tabs = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
        filled = [tab for tab in tabs if tab.height]
        if reading.sheet is None:  # a sheet of notes is no rival to one of numbers
            filled = [*filter(_has_numbers, filled)] or filled
        tab = choose(source, "sheet", filled, reading.sheet)
        rows = tab.to_python(skip_empty_area=False, preserve_errors=True)

    def as_typed(cell: Any) -> Any:
        if isinstance(cell, float):
            return int(cell) if cell.is_integer() else cell
        return "#N/A" if isinstance(cell, CellError) else cell

    cells = (map(as_typed, row) for row in rows)
    sheet = joined([*cell_batches(source.name, cells, replace(reading, encoding=None))])
    return replace(sheet, how=sheet.how | {"format": "spreadsheet", "sheet": tab.name})
