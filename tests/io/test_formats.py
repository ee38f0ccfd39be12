"""Tables as people save them give the clean file's numbers, or a message that names the cause."""

import gzip
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.io import savemat

import fcmsim
from fcmsim.common.config import resolve
from fcmsim.common.context import Context
from fcmsim.common.values import InMemory
from fcmsim.io import source
from fcmsim.io.text import chunks
from fcmsim.tables.loading import read_data
from fcmsim.tables.settings import Cluster

CLEAN = "name,x,y\nalpha,0.5,-2.25\nbeta,1.5,3\ngamma,9.5,4.5\ndelta,10.25,1e-3\n"
VALUES = [[0.5, -2.25], [1.5, 3], [9.5, 4.5], [10.25, 1e-3]]
HEAD, BODY = CLEAN.split("\n", 1)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def read(*paths, **settings):
    return read_data(resolve(Cluster, {"data": paths, "K": 2} | settings), Context())


SAVED = {
    "semicolons and decimal commas": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": SEMICOLONS.replace(";", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "spaces and decimal commas": SEMICOLONS.replace(";", " "),
    "bars": CLEAN.replace(",", "|"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM": "\ufeff" + CLEAN,
    "a title": "Trial 7, 12 March\n\n" + CLEAN,
    "a padded title": "Trial 7,,\n,,\n" + CLEAN,
    "export details": "Exported,2024-03-12\nRows,4\n\n" + CLEAN,
    "a separator line": "sep=;\n" + SEMICOLONS,
    "comments": "# made 2024\n# by 3 gauges\n" + CLEAN,
    "group names": ",size,size\n" + CLEAN,
    "a units row": f"{HEAD}\n,mm,kN\n{BODY}",
    "a units row of dashes": f"{HEAD}\n,-,-\n{BODY}",
    "empty rows": CLEAN.replace("\nbeta", "\n\n  \n,,\nbeta") + "\n,,\n",
    "a trailing separator": CLEAN.replace("\n", ",\n"),
    "a trailing separator below the header": f"{HEAD}\n" + BODY.replace("\n", ",\n"),
    "quotes": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "spaces after commas": CLEAN.replace(",", ", "),
    "a typographic minus": CLEAN.replace("-2", "−2"),
    "a totals row": CLEAN + "Total,21.75,5.251\n",
    "comments between rows": CLEAN.replace("\nbeta", '\n# a 5" gauge, new\n// 1,2,3\nbeta')
    + "; end",
    "a comment below the header": f"{HEAD}\n# taken on deck, by hand, twice\n{BODY}",
    "a commented header with units": f"# run 2\n# {HEAD}\n# -,mm,kN\n{BODY}",
    "units below a commented header": f"# {HEAD}\n-,mm,kN\n{BODY}",
    "names after a key": f";Rate, 10,Hz\n;Columns, {HEAD}\n{BODY}",
    "the header again": CLEAN.replace("\ngamma", f"\n\ufeff{HEAD}\ngamma"),
    "notes below the units": f"{HEAD}\n,mm,kN\n,gain=2,gain=2\n-,-,filtered\n{BODY}",
    "totals and deviations": CLEAN + "Mean,5.44,1.31\nStd,5.1,3\n",
    "row names as R writes them": "x,y\n" + BODY,
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_as_people_save_it(write, content):
    data = read(write("t.csv", content))
    assert data.X.tolist() == VALUES
    assert [name[0] for name in data.features] == ["x", "y"]
    assert data.labels.iloc[:, 0].tolist() == ["alpha", "beta", "gamma", "delta"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1251"])
def test_encodings(write, encoding):
    content = SEMICOLONS.replace("name;x;y", "Название;Длина;Нагрузка")
    data = read(write("t.csv", content, encoding))
    assert (data.features, data.X.tolist()) == (["Длина", "Нагрузка"], VALUES)


@pytest.mark.parametrize("name", ["bow [μm/m]", "荷重", "T [°C]", "Mana 👨\u200d🎨"])
def test_utf8_with_few_letters_is_still_utf8(write, name):
    assert read(write("t.csv", CLEAN.replace("x", name))).features[0] == name


def test_letters_far_down_a_file(write, refused):
    write("t.csv", CLEAN + BODY * 9000 + "Носовая часть,1,2\n", "cp1251")
    assert read("t.csv").labels["name"].iloc[-1] == "Носовая часть"
    refused("cluster t.csv --K 2 --encoding utf-8", "--encoding")


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Belastning på skrog [µm/m]", "cp1252"),
        ("Höhe", "cp1252"),
        ("Деформация", "cp1251"),
        ("x", "utf-16"),
    ],
)
def test_rows_of_numbers_do_not_drown_the_header(write, name, encoding):
    assert read(write("t.csv", CLEAN.replace("x", name) + BODY * 800, encoding)).features[0] == name


def test_one_column_with_decimal_commas(write, refused):
    assert read(write("a.csv", "x\n0,5\n1,5\n9,5\n")).X.tolist() == [[0.5], [1.5], [9.5]]
    assert read(write("b.csv", "x,y\n0,5\n1,5\n9,5\n")).X.tolist() == [[0, 5], [1, 5], [9, 5]]
    write("c.csv", "0,5\n1,5\n9,5\n")
    refused("cluster c.csv --K 2", "ambiguous", "--separator", "--decimal")
    assert read("c.csv", decimal=",").X.tolist() == [[0.5], [1.5], [9.5]]
    assert read("c.csv", separator=",").X.shape == (3, 2)


@pytest.mark.parametrize("corner", ["", "window", "Hz", "run"])
def test_a_header_of_numbers(write, corner):
    data = read(write("t.csv", f"{corner},0.0,0.1,0.2\nw1,5,3,4\nw2,7,2,1\nw3,1,9,2\n"))
    assert data.features == ["0.0", "0.1", "0.2"]
    assert len(data.X) == 3


@pytest.mark.parametrize("years", ["2019,2020", "2020,2019"])
def test_a_header_of_years(write, years):
    assert read(
        write("t.csv", f"country,{years}\nA,1,2\nB,1.2,2.2\nC,9,8\n")
    ).features == years.split(",")


@pytest.mark.parametrize("footer", ["All,21.75,5.25", "Mean,5.44,1.31"])
def test_a_total_above_the_rows_and_a_footer_below(write, footer):
    header, *rows = CLEAN.splitlines()
    lines = [header, "All,21.75,5.25", *rows, footer]
    assert read(write("t.csv", "\n".join(lines))).X.tolist() == VALUES


def test_debris_totals_and_a_shuffled_index(write):
    for end in ("\0" * 99, "\x1a", "Total,21.75,5.25\nAverage,5.44,1.31\n"):
        assert read(write("t.csv", CLEAN + end)).X.tolist() == VALUES
    pd.DataFrame(VALUES, [17, 200, 4, 50], ["x", "y"]).to_csv("t.csv")
    assert read("t.csv").X.tolist() == VALUES
    assert read(write("t.csv", "x,y\n−1.1,2\n−1.3,2.5\n−9,8\n")).X[:, 0].tolist() == [
        -1.1,
        -1.3,
        -9,
    ]


def test_a_sample_that_is_called_total_is_kept(write):
    assert read(write("t.csv", CLEAN + "Total,3,8\n")).X.tolist() == [*VALUES, [3, 8]]


def test_row_names_that_r_kept_through_a_subset(write):
    data = read(write("t.txt", '"a" "b"\n"7" 1.5 2\n"3" 2.5 1\n"5" 9 4\n'))
    assert data.X.tolist() == [[1.5, 2], [2.5, 1], [9, 4]]


def test_a_dataframe_keeps_its_index_and_is_told_of_labels():
    frame = pd.DataFrame({"x": range(1, 5), "y": [0, 0, 1, 1.5]}, list("pqrs"))
    study = fcmsim.cluster(frame, K=2)
    assert study.memberships["index"].tolist() == list("pqrs")
    assert any("labels, not features: x" in note for note in study.notes)


def test_a_first_row_that_may_be_either(write, refused):
    write("t.csv", "a,1,2,3\nb,7,2,1\nc,1,9,2\n")
    refused("cluster t.csv --K 2", "line 1", "ambiguous", "--header")
    assert (len(read("t.csv", header=1).X), len(read("t.csv", header="none").X)) == (2, 3)


def test_no_header(write):
    assert read(write("t.csv", BODY)).X.tolist() == VALUES
    np.savetxt("t.txt", VALUES, header="x y")
    assert (read("t.txt").X.tolist(), read("t.txt").features) == (VALUES, ["x", "y"])


def test_names_times_and_row_numbers_are_labels(write):
    rows = [
        f"{i},2024-03-1{i},10:0{i}:00,00{7 * i % 5},{i / 2},{x}" for i, x in enumerate([3, 1, 8, 9])
    ]
    data = read(write("t.csv", "\n".join([",day,clock,code,Time [s],x", *rows])))
    assert data.features == ["x"]
    assert data.labels["code"].tolist() == ["000", "002", "004", "001"]
    assert "column1, day, clock, code, Time [s]" in data.read[0]


@pytest.mark.parametrize("name", ["T", "t [K]", "T_bow"])
def test_a_sorted_temperature_is_not_a_time(write, name):
    assert read(write("t.csv", CLEAN.replace("x", name))).X.tolist() == VALUES


def test_choosing_columns(write):
    write("t.csv", CLEAN)
    assert read("t.csv", columns="Y").features == ["y"]
    assert read("t.csv", exclude="y").labels.columns.tolist() == ["name", "y"]
    assert read("t.csv", weights="x").weights.tolist() == [0.5, 1.5, 9.5, 10.25]


def test_transposed(write):
    data = read(
        write("t.csv", "name;a;b;c;d\nx;0,5;1,5;9,5;10,25\ny;-2,25;3;4,5;1e-3\n"), transpose=True
    )
    assert (data.X.tolist(), data.features) == (VALUES, ["x", "y"])


def test_several_files_are_matched_by_name(write, refused):
    data = read(write("a/t.csv", CLEAN), write("b/t.csv", "Y;X\n1,5;2\n3;4\n"))
    assert data.X.tolist() == [*VALUES, [2, 1.5], [4, 3]]
    assert data.labels["file"].tolist() == ["a/t.csv"] * 4 + ["b/t.csv"] * 2
    write("c.csv", "x\n1\n")
    refused("cluster a/t.csv c.csv --K 2", "no column 'y'")
    refused("cluster a/t.csv a/../a/t.csv --K 2", "twice")


@pytest.mark.parametrize("cell", ["inf", "oops", '"1,23.5"', "(2.5", "1 00"])
@pytest.mark.parametrize("row", [0, 2, 2500])
def test_a_bad_cell_is_named(write, refused, monkeypatch, cell, row):
    monkeypatch.setattr(chunks, "CHUNK", 1)  # so that the last case lies in a later chunk
    lines = [f"r{i},{i % 7}.5,{i % 5}" for i in range(2600)]
    lines[row] = f"r,1.5,{cell}"
    write("t.csv", "\n".join(["A title", "", HEAD, *lines]))
    refused("cluster t.csv --K 2", "t.csv", f"line {row + 4}", "column y")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", ["empty"]),
        ("490,560,665\n.1,.5,.2\n.4,.3,.2\n.9,.1,.3\n", ["line 1", "ambiguous"]),
        ("1.5 2\n4 5 6.5\n7 2 9\n3 1 4\n", ["line 1", "--header none"]),
        ("x y z\n4 5 6.5\n7 9\n3 1 4\n2 8 1\n", ["line 3", "2 cells of 3"]),
        ("x,y,z\n4,5,\n7,9\n3,1,4\n2,8,1\n2,7,1\n", ["line 3", "2 cells of 3"]),
        ("1\t2.5\n4\t\t5\n7\t2\n3\t1\n", ["line 2", "--separator space"]),
        ("x,y\n2 kN,2\n1.5 kN,2\n9 kN,8\n", ["line 2", "'2 kN'", "--exclude"]),
        ("name,x\na,1\nb,2\n\nname,y\nc,3\nd,4\ne,5\n", ["line 5", "column x"]),
        (HEAD + "\n", ["no column of numbers"]),
        (CLEAN + "eps,1,5,2\n", ["line 6", "more than 3 cells"]),
        (CLEAN + BODY * 200 + "eps,1,5,2,5,6\n", ["line 806", "cells"]),
        (CLEAN + BODY * 200 + '"eps,1,5\n', ["line 806", "quote"]),
        ("x,y\n1,5,2\n3,5,4\n7,5,9\n", ["2 names", "3 cells"]),
        ("x\ty\n1,200\t3\n950\t4\n2,400\t5\n", ["'1,200' is ambiguous", "--decimal"]),
        ("x;y\n1.250;3,5\n2,5;4,5\n3,5;1\n", ["line 2", "column x"]),
        ("name,x\nalpha,oops\nbeta,2\ngamma,3\n", ["line 2", "oops", "column x"]),
        ('name,x\n"two\nlines",1\nbeta,oops\nc,3\nd,4\n', ["line 4", "column x"]),
    ],
)
def test_refused_files(write, refused, content, words):
    refused(f"cluster {write('t.csv', content)} --K 2", "t.csv", *words)


def test_quoted_line_breaks_at_the_edges_of_chunks(write, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK", 1)
    monkeypatch.setattr(chunks, "MIN_ROWS", 1)
    data = read(write("t.csv", "name,x\n" + "".join(f'"a\n""{i}""\nb",{i}.5\n' for i in range(60))))
    assert data.X[:, 0].tolist() == [i + 0.5 for i in range(60)]
    assert data.labels["name"].tolist() == [f'a\n"{i}"\nb' for i in range(60)]


def test_packed(write, refused):
    Path("t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    with zipfile.ZipFile("t.ZIP", "w") as archive:
        archive.writestr("inner/t.csv", CLEAN)
        archive.writestr("__MACOSX/._t.csv", "")
    assert read("t.csv.gz").X.tolist() == read("t.ZIP").X.tolist() == VALUES
    Path("cut.csv.gz").write_bytes(gzip.compress(CLEAN.encode())[:-20] + bytes(4))
    refused("cluster cut.csv.gz --K 2", "Cannot read cut.csv.gz")


def test_limits(write, refused, monkeypatch):
    refused(f"cluster {write('wide.csv', '1.5,' * 60_000)} --K 2", "50,000", "--transpose")
    monkeypatch.setattr(source, "MAX_RECORD_BYTES", source.MAX_BYTES)
    with Path("big.csv").open("wb") as file:
        file.truncate(source.MAX_BYTES + 1)
    refused("cluster big.csv --K 2", "4 GB")
    monkeypatch.setattr(source, "MAX_BYTES", 100_000)
    Path("two.csv.gz").write_bytes(gzip.compress(b"1\n" * 90_000) + gzip.compress(b"2\n"))
    refused("cluster two.csv.gz --K 2", "limit")
    with zipfile.ZipFile("t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.csv", "1\n" * 90_000)
    refused("cluster t.zip --K 2", "limit")
    write("long.csv", "x\n" + "1\n2\n" * 45_000)
    refused("cluster long.csv --K 2", "limit")
    assert len(fcmsim.spectra("long.csv", window=9000, rate=10).spectra) == 10


def test_spreadsheet(refused):
    book = openpyxl.Workbook()
    for row in [
        ["A title"],
        [],
        ["name", "x", "y"],
        *([f"r{i}", *v] for i, v in enumerate(VALUES)),
    ]:
        book.active.append(row)
    book.save("t.xlsx")
    assert read("t.xlsx").X.tolist() == VALUES
    book.create_sheet("Notes").append(["checked"])
    book.save("t.xlsx")
    assert read("t.xlsx").X.tolist() == VALUES
    for row in VALUES:
        book["Notes"].append(row)
    book.active["C5"] = "oops"
    book.save("t.xlsx")
    refused("cluster t.xlsx --K 2", "--sheet", "Sheet, Notes")
    refused("cluster t.xlsx --K 2 --sheet sheet", "line 5, column y")


def test_a_spreadsheet_is_read_though_its_thumbnail_is_damaged():
    pd.DataFrame(VALUES, columns=["x", "y"]).to_excel("t.xlsx", index=False)
    with zipfile.ZipFile("t.xlsx", "a") as archive:
        archive.writestr("docProps/thumbnail.jpeg", "picture")
    Path("t.xlsx").write_bytes(Path("t.xlsx").read_bytes().replace(b"picture", b"spoiled"))
    assert read("t.xlsx").X.tolist() == VALUES


def test_arrays(refused):
    np.save("t.npy", np.array(VALUES, ">f8"))
    np.save("flipped.npy", np.transpose(VALUES))
    savemat("t.mat", {"data": VALUES})
    savemat("vectors.mat", dict(zip("xy", np.transpose(VALUES), strict=True)))
    pd.DataFrame(VALUES, columns=["x", "y"]).assign(name=list("abcd")).to_parquet("t.parquet")
    for name in ("t.npy", "t.mat", "vectors.mat", "t.parquet"):
        assert read(name).X.tolist() == VALUES
    assert read("flipped.npy", transpose=True).X.tolist() == VALUES
    assert read(InMemory("X", np.transpose(VALUES)), transpose=True).X.tolist() == VALUES
    np.save("pickled.npy", np.array([{}, {}]))
    refused("cluster pickled.npy --K 2", "Cannot read pickled.npy")


@pytest.mark.parametrize("suffix", ["npy", "mat", "xlsx", "parquet", "tdms", "zip", "csv.gz"])
def test_a_damaged_file(write, refused, suffix):
    refused(f"cluster {write('t.' + suffix, 'not what it says' * 20)} --K 2", f"t.{suffix}")


@pytest.mark.parametrize(
    ("module", "name"), [("nptdms", "t.tdms"), ("pyarrow.parquet", "t.parquet")]
)
def test_an_absent_extra_gives_the_install_command(write, refused, monkeypatch, module, name):
    monkeypatch.setitem(sys.modules, module, None)
    refused(f"cluster {write(name, 'x')} --K 2", 'pip install ".[formats]"')


def test_a_time_series_gets_a_pointer():
    assert (
        'window="10s"' in fcmsim.cluster(fcmsim.simulate(minutes=0.5)[0], K=2, restarts=1).read[0]
    )


def test_rows_and_notes_that_look_like_each_other(write):
    rows = "".join(f"{i % 5}.5,{i * i % 7}\n" for i in range(12))
    study = fcmsim.cluster(write("a.csv", f"a,b\n-,-\n{rows}\nSource: our own\n"), K=2)
    assert study.memberships["row"].tolist() == list(range(2, 14))
    assert "1 line of notes at the end" in study.read[0]
    assert "1 row with every feature missing" in study.read[0]
    with pytest.raises(fcmsim.InputError, match="not a number"):
        fcmsim.cluster(write("b.csv", f"a,b\n{rows}oops\n"), K=2)

    labelled = "".join(
        f"{'% urban' if i % 4 else 'rural'},{i % 5}.5,{i * i % 7}\n" for i in range(12)
    )
    table = write("c.csv", f"what,a,b\n% a comment\n{labelled}")
    assert len(fcmsim.cluster(table, K=2).memberships) == 12
