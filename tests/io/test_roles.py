"""Which columns of a table are features, and what becomes of the others."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fcmsim
from fcmsim.store import tidy
from tests.io.test_formats import read

RNG = np.random.default_rng(0)
ROWS = np.arange(60)
X = RNG.normal(size=60).round(3)
SCATTERED = RNG.permutation(5000)[:60] + 10_000

LABELS = {
    "CustomerID": SCATTERED,
    "ID#": np.sort(SCATTERED),
    "passengerid": SCATTERED,
    "patient_id": ROWS // 3,
    "S.No": np.delete(np.arange(70), range(5, 65, 6)),
    "Sample code number": SCATTERED[ROWS // 2],
    "anything": RNG.permutation(60) + 1001,
    "RECORD": ROWS % 25,
    "target": ROWS % 3,
    "Class": ROWS % 2 * 2 + 2,
    "Cover_Type": RNG.integers(1, 8, 60),
    "Test time [min]": ROWS % 30 / 2,
    "Milliseconds": 10 + 11 * ROWS + ROWS % 2,
    "uptime_us": 250 * ROWS,
    "raw": 1000 + 21 * ROWS + ROWS % 2,
    "Cluster_kmeans": ROWS * 7 % 4,
    "Year": 1990 + ROWS // 2,
}
FEATURES = {
    "age": np.sort(RNG.integers(18, 70, 60)),
    "income": np.sort(SCATTERED),
    "uric acid": SCATTERED,
    "aphid": SCATTERED,
    "SNR": RNG.integers(1, 30, 60),
    "cluster size": ROWS * 7 % 4 + 1,
    "lipid": SCATTERED,
    "ID [mm]": X + 20,
    "depth [m]": ROWS,
    "reaction time [s]": np.sort(X + 5),
    "Number of rooms": RNG.integers(1, 8, 60),
    "Reynolds number": SCATTERED,
    "NO": RNG.integers(1, 30, 60),
}


@pytest.mark.parametrize("title", LABELS)
def test_a_label_is_said_and_can_be_overruled(title):
    pd.DataFrame({"x": X, title: LABELS[title]}).to_csv("t.csv", index=False)
    data = read("t.csv")
    assert data.features == ["x"]
    assert title in data.notes[0]
    assert read("t.csv", columns=["x", title]).X[:, 1].tolist() == LABELS[title].tolist()


@pytest.mark.parametrize("title", FEATURES)
def test_a_sorted_or_whole_measurement_stays(title):
    pd.DataFrame({"x": X, title: FEATURES[title]}).to_csv("t.csv", index=False)
    assert read("t.csv").features == ["x", title]


def test_a_stored_index_is_a_label():
    pd.DataFrame({"x": X}, pd.Index(SCATTERED, name="tag")).to_parquet("t.parquet")
    data = read("t.parquet")
    assert (data.features, data.labels["tag"].tolist()) == (["x"], SCATTERED.tolist())


def test_a_column_of_rare_events_is_a_label():
    pd.DataFrame({"x": np.tile(X, 10), "event": [None] * 599 + ["Logged"]}).to_csv("t.csv")
    assert read("t.csv").labels["event"].iloc[-1] == "Logged"


def test_the_axis_row_is_left_out(write):
    data = read(write("t.tsv", "gene\ta\tb\tc\nTIME\t0\t10\t20\ng\t1.5\t0\t2\nh\t3\t1\t2\n"))
    assert data.labels["gene"].tolist() == ["g", "h"]
    assert "TIME" in data.read[0]


def test_labels_are_written_back_as_typed(write, run):
    write("t.csv", "id,class,dose,x\n1.10,1,0.50,0.1\n1.1,,2,0.2\n12E3,2,1e1,5\n+7,2,3,5.5\n")
    run("cluster t.csv --K 2 --exclude dose --out o")
    lines = Path("o/memberships.csv").read_text().splitlines()[1:]
    assert [line.rsplit(",", 4)[0] for line in lines] == [
        *("1.10,1,0.50", "1.1,,2", "12E3,2,1e1", "+7,2,3")
    ]


def test_labels_stay_as_typed_above_a_total(write, run):
    rows = [f"{i:06},{x}" for i, x in enumerate(SCATTERED)]
    write("t.csv", "\n".join(["id,spend", *rows, f"Total,{SCATTERED.sum()}"]))
    fcmsim.cluster("t.csv", K=2, columns="spend", out="m")
    for study in (fcmsim.load("m"), fcmsim.predict("m", "t.csv")):
        assert study.memberships["id"].tolist() == [f"{i:06}" for i in ROWS]


@pytest.mark.parametrize(("factor", "said"), [(0.01, "smaller"), (100, "larger"), (1, None)])
def test_predict_names_a_column_in_another_unit(factor, said):
    table = pd.DataFrame({"discount": 5 + ROWS % 2 * 15 + X / 2, "signed": X})
    new = table.assign(discount=table["discount"] * factor)
    notes = fcmsim.predict(fcmsim.cluster(table, K=2), new).notes
    about_units = [note.partition(" than")[0] for note in notes if "check its unit" in note]
    assert about_units == ([f"discount is far {said}"] if said else [])


def test_tables_with_different_columns_are_not_pooled(write, refused):
    write("a.csv", "x\n1.5\n2\n7\n")
    write("b.csv", "x,y,id\n1.5,3,8\n2,1,4\n")
    refused("cluster a.csv b.csv --K 2", "b.csv has columns that a.csv lacks: y.", "--columns")
    assert len(read("a.csv", "b.csv", columns="x").X) == 5


def test_spectra_in_different_units_are_not_pooled(refused):
    for name, unit in (("a", "µm/m"), ("b", "mm/m")):
        study = fcmsim.spectra(pd.DataFrame({f"bow [{unit}]": X}), rate=10, window=20)
        study.spectra.to_csv(f"{name}.csv", index=False)
    refused("cluster a.csv b.csv --K 2", "mm/m", "µm/m")
    data = read("b.csv")
    assert data.spectra
    assert data.strength == pytest.approx(study.spectra["rms"].to_numpy())


@pytest.mark.parametrize(
    ("header", "spectra"),
    [
        ("window,0.5,1.0,1.5", True),
        ("name,bow 0.1 Hz,bow 0.2 Hz,bow 0.3 Hz", True),
        (",0,1,2", False),
        ("country,2019,2020,2021", False),
        ("name,x,y,z", False),
    ],
)
def test_other_tables_of_spectra_are_known(write, header, spectra):
    assert read(write("t.csv", f"{header}\nw1,5.5,3,4\nw2,7,2,9\nw3,1,9,2\n")).spectra == spectra


def test_a_carriage_return_stays_inside_its_cell():
    table = pd.DataFrame({"note": ["see\r=1+1", "\r=2", None], "x": [0.1, np.nan, 3]})
    tidy.write_csv(table, Path("t.csv"))
    assert pd.read_csv("t.csv")["note"].tolist()[:2] == ["see\r=1+1", "'\r=2"]
    back = tidy.read_csv(Path("t.csv"), ["note"])
    assert back["note"].tolist()[:2] == table["note"].tolist()[:2]
    assert np.array_equal(back["x"], table["x"], equal_nan=True)


@pytest.mark.parametrize(
    ("others", "classes", "is_feature"),
    [("x0 x1", 3, False), ("x z", 3, True), ("dose", 3, True), ("x0 x1", 50, True)],
)
def test_y_is_a_class_only_as_it_goes_with_a_matrix(others, classes, is_feature):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.normal(size=100) for name in others.split()})
    table.assign(y=rng.integers(classes, size=100)).to_csv("t.csv", index=False)
    assert ("y" in fcmsim.cluster("t.csv", K=2).centers) == is_feature


@pytest.mark.parametrize(
    ("title", "values", "is_feature"),
    [
        ("unix", 1_600_000_000 + 3600 * np.arange(60), False),
        ("created_at", 1_600_000_000_000 + 7919 * np.arange(60) ** 3 % 10**9, False),
        ("revenue", 1_600_000_000 + 7919 * np.arange(60) ** 3 % 10**9, True),
        ("EmpNo", 10_000 + 7919 * np.arange(60) % 10_007, False),
    ],
)
def test_large_whole_numbers(title, values, is_feature):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
    table.assign(**{title: values}).to_csv("t.csv", index=False)
    assert (title in fcmsim.cluster("t.csv", K=2).centers) == is_feature


def test_a_buoys_names_and_units_in_two_comments(write):
    rows = "".join(f"2020 01 0{1 + i // 9} {i % 9} {i * 7 % 5} {i * i % 7}.5\n" for i in range(30))
    write("b.txt", f"#YY MM DD hh WDIR PRES\n#yr mo dy hr degT hPa\n{rows}")
    assert list(fcmsim.cluster("b.txt", K=2).centers)[1:] == ["WDIR [degT]", "PRES [hPa]"]


def saved(**columns):
    pd.DataFrame(columns).to_csv("t.csv", index=False)
    return "t.csv"


COUNTS = pd.DataFrame(
    {"place": [f"p{row}" for row in ROWS], "ill": SCATTERED % 90, "cost": X + 4, "rate": X**2}
)
SUMS = ["Everywhere", COUNTS["ill"].sum(), round(COUNTS["cost"].sum(), 1), 0.93]
MEANS = ["Ø", *COUNTS.mean(numeric_only=True).round(3)]


@pytest.mark.parametrize(
    ("above", "below"),
    [([SUMS], []), ([], [SUMS]), ([], [["least", 0, 1, 0], MEANS, ["spread", 25, 1, 1]])],
)
def test_rows_that_sum_up_the_others_whatever_their_label(above, below):
    rows = [*above, *COUNTS.to_numpy().tolist(), *below]
    pd.DataFrame(rows, columns=COUNTS.columns).to_csv("t.csv", index=False)
    data = read("t.csv")
    assert data.labels["place"].tolist() == COUNTS["place"].tolist()
    assert (above or below)[0][0] in data.read[0]


@pytest.mark.parametrize(
    "values", [[0, 1, 9, 10], 2 ** np.arange(7), [-2, -1, 1, 2, 0], [1, 2, 3, 4, 5, 3]]
)
def test_a_sample_that_is_a_sum_or_a_mean_by_chance(values):
    names = [*"abcdefg"[: len(values) - 1], "Total"]
    assert len(read(saved(name=names, x=np.array(values) * 1.0), columns="x").X) == len(values)


def test_numbers_and_bounds_are_a_measurement():
    lead = np.where(X < 0.5, "< 0.5", X.astype(str))
    data = read(saved(x=X, lead=lead, band=np.where(X < 0, "<18", ">=18")))
    assert data.features == ["x", "lead"]
    assert data.X[:, 1].tolist() == np.maximum(X, 0.5).tolist()
    assert "bound" in data.read[0]


def test_a_column_that_only_looks_like_money_is_a_label():
    study = fcmsim.cluster(pd.DataFrame({"x": X, "at": "02.20.00 CET"}), K=2)
    assert study.memberships["at"][0] == "02.20.00 CET"


def test_a_column_that_is_mostly_an_accountants_zeros_is_money():
    data = read(saved(x=X, fee=np.where(ROWS % 4, "$ -", "$ 7.50")))
    assert data.X[:, 1].tolist() == np.where(ROWS % 4, 0, 7.5).tolist()


@pytest.mark.parametrize(
    "cells",
    [
        [*SCATTERED.repeat(10)[1:], "C10432"],
        [*(ROWS.repeat(10)[2:] * 7 % 50), "12A", "7B"],
        [*[" "] * 598, "9:10", "late"],
    ],
    ids=["a long code", "short codes", "rare text"],
)
def test_text_that_shows_late_is_a_label(cells):
    data = read(saved(x=X.repeat(10), odd=cells))
    assert (data.features, data.labels["odd"].iloc[-1]) == (["x"], cells[-1])


@pytest.mark.parametrize("slips", [["1O"], ["12kg", "7kg"]])
def test_a_slip_of_the_hand_makes_no_label(refused, slips):
    saved(x=X, mass=[*(SCATTERED % 50)[len(slips) :], *slips])
    refused("cluster t.csv --K 2", slips[0], "not a number")


def long_numbers(digits):
    return np.random.default_rng(1).integers(4 * 10 ** (digits - 1), 10**digits, 60)


@pytest.mark.parametrize("title", ["kunde", "bankaccount"])
def test_long_numbers_under_a_name_that_says_nothing(refused, title):
    saved(x=X, **{title: long_numbers(8)})
    refused("cluster t.csv --K 2", f"--exclude '{title}'", "--columns")
    assert read("t.csv", exclude=title).features == ["x"]


def test_long_numbers_under_a_name_that_tells():
    owners = dict.fromkeys(["customer", "AccountHolder"], long_numbers(7))
    data = read(saved(x=X, **owners, filesize=long_numbers(8), kmeanslabels=ROWS * 7 % 3))
    assert data.features == ["x", "filesize"]


@pytest.mark.parametrize("title", ["value", "pop", "northing"])
def test_seven_digits_are_clustered_with_a_note(title):
    data = read(saved(x=X, **{title: long_numbers(7)}))
    assert data.features == ["x", title]
    assert data.notes[0].startswith(f"Check {title}:")
    assert not read("t.csv", columns=data.features).notes


def test_long_numbers_in_a_later_file_alone_are_no_labels(refused):
    pd.DataFrame({"x": X}).to_csv("first.csv", index=False)
    refused(f"cluster first.csv {saved(x=X, kunde=long_numbers(8))} --K 2", "lacks: kunde")


def test_lists_of_answers_in_memory_are_labels_as_in_a_file():
    table = pd.DataFrame({"x": X, "answers": ["1", "1,2,3", "2,3"] * 20})
    assert read(saved(**table)).features == ["x"]
    assert [*fcmsim.cluster(table, K=2).centers] == ["cluster", "x"]


def test_letter_case_joins_levels_unless_nothing_else_tells_them_apart():
    sex, gene = np.resize(["m", "M", "F", "F"], 60), np.resize(["AA", "Aa", "aa"], 60)
    data = read(saved(x=X, sex=sex, gene=gene), categories=["sex", "gene"])
    assert data.levels == {"sex": ["F", "m"], "gene": ["AA", "Aa", "aa"]}
    assert data.X[:, -3:].tolist() == np.resize(np.eye(3), (60, 3)).tolist()
