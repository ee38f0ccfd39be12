"""Grouped digits, and lines of text that are no rows."""

from pathlib import Path

import pytest

import fcmsim
from fcmsim.common.context import Context
from fcmsim.io.inputs import whole_sheet
from fcmsim.io.sheet import Reading
from fcmsim.io.text import chunks
from tests.io.test_formats import BODY, CLEAN, HEAD, read


@pytest.mark.parametrize(
    "content",
    [
        'x,y\n"1,200.5",1\n950,2.5\n"2,000,000",4\n',
        "x;y\n1.200,5;1\n950;2,5\n2.000.000;4\n",
        "x;y\n1\u00a0200,5;1\n950;2,5\n2 000 000;4\n",
        "x\ty\n1'200.5\t1\n950\t2.5\n2'000'000\t4\n",
    ],
)
def test_grouped_digits(write, content):
    assert read(write("t.csv", content)).X.tolist() == [[1200.5, 1], [950, 2.5], [2e6, 4]]


def test_thousands_are_settled_by_another_column_or_by_the_option(write):
    assert read(write("t.csv", 'x,y\n"1,200",0.5\n950,2\n')).X[:, 0].tolist() == [1200, 950]
    write("t.csv", "x\ty\n1,200\t3\n950\t4\n")
    assert [read("t.csv", decimal=mark).X[0, 0] for mark in ".,"] == [1200, 1.2]


def test_a_label_may_begin_like_a_comment(write):
    data = read(write("t.csv", 'name,x\n#1,0.5\n#2,7\n"a\n# b",3\nc,4\n#N/A,2\n'))
    assert data.labels["name"].tolist() == ["#1", "#2", "a\n# b", "c", "#N/A"]


def test_skipped_lines_are_said_in_any_chunk(write, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK", 1)
    data = read(write("t.csv", CLEAN + BODY * 700 + f"# pause\n{HEAD}\n" + BODY))
    assert len(data.X) == 2808
    assert (
        "1 comment (line 2806); skipped the header where it is repeated (line 2807)" in data.read[0]
    )


@pytest.mark.parametrize("end", ["# the end", "\0" * 99])
def test_a_last_line_that_is_skipped_and_has_no_end(write, end):
    assert "empty" not in read(write("t.csv", CLEAN + end)).read[0]


def test_a_transposed_file_s_code_page_is_named(write):
    write("t.csv", "Название;a;b;c\nДлина;0,5;1,5;9,5\nНагрузка;3;4;1\n", "cp1251")
    assert "text in cp1251" in read("t.csv", transpose=True).read[0]


def test_a_closing_note_is_no_short_row(write):
    data = read(write("t.csv", "id,x,y\n7,1.5,2\n3,3,4\n9,7,1\n4,2,2\nSource: a survey\n"))
    assert "left out 1 row with every feature missing (line 6)" in data.read[0]


def test_arff(write):
    names = "@attribute 'the x' real\n@ATTRIBUTE y NUMERIC\n@attribute kind {0,1}\n"
    data = read(write("t.arff", f"% made up\n@relation r\n{names}@data\n1.5,2,0\n% c\n3,4,1\n"))
    assert (data.features, data.X.tolist()) == (["the x", "y"], [[1.5, 2], [3, 4]])


def test_a_stray_byte_in_a_comment_of_arff_does_no_harm():
    head = b"% \x81\n@relation r\n@attribute x real\n@attribute y real\n@data\n"
    Path("t.arff").write_bytes(head + b"1.5,2\n3,4\n")
    assert read("t.arff", encoding="utf-8").X.tolist() == [[1.5, 2], [3, 4]]


@pytest.mark.parametrize(
    ("header", "names"),
    [("@relay,b,c", ["@relay", "b", "c"]), ("a,a,a #2", ["a", "a #3", "a #2"])],
    ids=["no ARFF", "a repeat"],
)
def test_odd_names_of_columns(write, header, names):
    assert read(write("t.csv", f"{header}\n1.5,2.5,7.5\n3,4,1\n7,1,2\n")).features == names


def test_a_records_encoding_goes_by_the_text_beyond_a_long_hole():
    rows = "1.5,2.5\n# température élevée\n3.5,1.5\n7.5,2\n".encode("cp1252")
    Path("r.csv").write_bytes(b"a,b\n" + bytes(700_000) + rows)
    sheet = whole_sheet(Path("r.csv"), Reading(record=True), Context())
    assert sheet.frame["a"].tolist() == [1.5, 3.5, 7.5]


def test_details_in_comments_are_no_header(write):
    data = read(write("t.csv", "#Device,X1\n#Rate,10\n1.5,2\n3,4\n7,1\n"))
    assert data.features == ["column1", "column2"]
    assert read(write("t.txt", "Rate: 10 Hz\n# x y\n1.5 2\n3 4\n7 1\n")).features == ["x", "y"]


def test_an_arff_type_with_its_range_against_it(write):
    head = (
        "@relation r\n@attribute a real[0,9]\n@attribute b integer[1,9]\n@attribute c{0,1}\n@data\n"
    )
    study = fcmsim.cluster(write("t.dat", head + "0.5,1,0\n1.5,3,0\n8.5,9,1\n9,7,1\n"), K=2)
    assert study.model["columns"] == ["a", "b"]


@pytest.mark.parametrize(
    ("row", "cause"), [("3,4,5", "it has more than 2 cells"), ("3,oops", "'oops' is not a number")]
)
def test_an_error_carries_its_file_line_and_cause(write, row, cause):
    with pytest.raises(fcmsim.InputError) as refusal:
        read(write("t.csv", "x,y\n" + "1.5,2\n" * 600 + row + "\n"))
    assert (refusal.value.file, refusal.value.line) == ("t.csv", 602)
    assert refusal.value.cause.startswith(cause)


def test_money_percentages_and_brackets(write, refused):
    data = read(write("t.csv", 'x,y,z\n"$3,020",7.6%,(0.32)\n-$15,0,1.5\n$ -,-2%,2.5-\n'))
    assert data.X.tolist() == [[3020, 7.6, -0.32], [-15, 0, 1.5], [0, -2, -2.5]]
    assert "numbers in brackets are negative" in data.read[0]
    for cells, word in (("$1 €2 $3", "currency"), ("1% 0.5 3%", "percent")):
        write("t.csv", "x,y\n" + "".join(f"{cell},1\n" for cell in cells.split()))
        refused("cluster t.csv --K 2", "line 3", word)


@pytest.mark.parametrize(("separator", "mark"), ["\t;", "\t,", ",;", ",|", ";,"])
@pytest.mark.parametrize("spread", [1, 7])
def test_lists_in_cells_do_not_decide_the_separator(write, separator, mark, spread):
    lists = [mark.join(map(str, range(7480, 7487 - i % spread))) for i in range(30)]
    rows = [("gene", "starts", "x"), *((f"g{i}", c, f"{i * i % 7}") for i, c in enumerate(lists))]
    data = read(write("t.txt", "\n".join(map(separator.join, rows))))
    assert (data.features, data.labels["starts"].tolist()) == (["x"], lists)


def test_further_rows_of_names_and_an_unknown_unit(write):
    data = read(write("t.csv", f"{HEAD}\nWho?,How far?,How safe?\nq1,q2,q3\n{BODY}"), header=1)
    assert (data.features, len(data.X)) == (["x", "y"], 4)
    data = read(write("t.txt", "#a b c\n#m/s m/s nmi\n1.5 2 3\n4 5 1\n7 1 2\n"))
    assert data.features == ["a [m/s]", "b [m/s]", "c [nmi]"]


def test_flat_rows_are_said_to_have_no_shape(write):
    path = write("t.csv", "g,a,b,c\np,1.5,2,3\nq,4,4,4\nr,3,1,2\n")
    for command in (fcmsim.cluster, fcmsim.iterations):
        said = " ".join(command(path, K=2, standardize_rows=True).notes)
        assert "1 flat row with no shape to standardize: row 2 (g q)" in said
