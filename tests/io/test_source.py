"""An input's bytes: knowing them again, reading no more of them, and files that unfold hugely."""

import gzip
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from fcmsim.common import config
from fcmsim.common.context import Context
from fcmsim.io import source
from fcmsim.io.inputs import whole_sheet
from fcmsim.io.sheet import Reading
from fcmsim.io.source import fingerprint, matching_size
from fcmsim.io.text import chunks

LF = b"x,y\n1.5,2\n3,4\n7,1\n"
CRLF = LF.replace(b"\n", b"\r\n")
PATH = Path("t.csv")


def test_what_a_logger_appends_is_neither_hashed_nor_read():
    PATH.write_bytes(LF)
    stored = fingerprint(PATH)
    PATH.write_bytes(LF + b"9,9\n")
    assert matching_size(PATH, stored) == len(LF)
    assert whole_sheet(PATH, Reading(), Context(sizes={PATH: stored.size})).frame["y"].tolist() == [
        2,
        4,
        1,
    ]


@pytest.mark.parametrize(("before", "after"), [(LF, CRLF), (CRLF, LF), (LF, LF)])
def test_line_ends_alone_are_no_change(monkeypatch, before, after):
    monkeypatch.setattr(source, "BLOCK", 4)  # which ends between a CR and its LF
    PATH.write_bytes(before)
    stored = fingerprint(PATH)
    PATH.write_bytes(after)
    assert matching_size(PATH, stored) == len(after)
    PATH.write_bytes(after.replace(b"7", b"8"))
    assert matching_size(PATH, stored) is None


def test_a_binary_file_has_no_line_ends():
    PATH.write_bytes(b"\0" + CRLF)
    stored = fingerprint(PATH)
    PATH.write_bytes(b"\0" + LF)
    assert matching_size(PATH, stored) is None


@pytest.mark.parametrize(
    "content",
    [
        b"1" * 5_000_000,
        LF + LF[4:] * 40_000 + b"1" * 9_000_000,
        LF + b"\n" * 2000,
        LF + b"#\n" * 2000,
    ],
    ids=["one line", "a later line", "empty lines", "comments"],
)
def test_text_that_unfolds(refused, monkeypatch, content):
    monkeypatch.setattr(chunks, "MAX_EMPTY_ROWS", 1000)
    monkeypatch.setattr(chunks, "MAX_COMMENT_LINES", 1000)
    Path("t.csv.gz").write_bytes(gzip.compress(content, 1))
    refused("cluster t.csv.gz --K 2", "limit")


def test_a_packed_record_that_only_its_first_bytes_show_to_be_binary(refused, monkeypatch):
    monkeypatch.setattr(source, "MAX_BYTES", 10_000)
    with gzip.open("r.dat.gz", "wb") as file:
        np.save(file, np.arange(10_000.0) % 7)
    refused("spectra r.dat.gz --window 100 --rate 1", "limit")


def test_spreadsheets_that_unfold(refused):
    cell = '<table-cell number-columns-repeated="90" value="1"/>'
    with zipfile.ZipFile("t.ods", "w") as archive:
        rows = f'<table-row number-rows-repeated="100000">{cell}</table-row>'
        archive.writestr("content.xml", f"<table>{rows}</table>")
    refused("cluster t.ods --K 2", "9,000,000 cells")
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["CV30000"] = 1
    book.save("t.xlsx")
    refused("cluster t.xlsx --K 2", "3,000,000 cells")


def test_an_array_that_is_cut_short(refused):
    np.save("t.npy", np.ones((100, 3)))
    Path("t.npy").write_bytes(Path("t.npy").read_bytes()[:500])
    refused("cluster t.npy --K 2", "cut short")


def test_a_long_list_in_a_config(write, refused, monkeypatch):
    monkeypatch.setattr(config, "MAX_CONFIG_VALUES", 100)
    refused(f"cluster --config {write('c.yaml', 'K: [' + '2,' * 200 + '2]')}", "100 values")
