"""True classes in a file of their own, and folders of such pairs."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fcmsim

NAMES = np.array(["Iris setosa", "Iris virginica", "Wild setosa"])[np.arange(12) % 3]
NUMBERS = 1 + np.arange(12) % 3
X = 9.0 * np.eye(3)[NUMBERS - 1] + np.random.default_rng(0).normal(size=(12, 3)).round(2)
IDS = [f"s{i}" for i in range(12)]
SHUFFLED = np.random.default_rng(0).permutation(12)


def lines(*values):
    return "".join(f"{value}\n" for value in values)


@pytest.fixture
def table():
    pd.DataFrame(X, columns=[*"abc"]).assign(id=IDS).to_csv("t.csv", index=False)


@pytest.mark.parametrize(
    "text",
    [
        lines(*NUMBERS),
        lines(*NAMES),
        lines("\ufeffspecies", *NAMES).replace("\n", "\r\n"),
        lines("# made by a script", *(f"{x:.3e}" for x in NUMBERS)),
        lines("VQ PARTITIONING 2.0", 3, 12, "-" * 30, *NUMBERS),
        ",".join(map(str, NUMBERS)),
        pd.Series(NAMES).to_csv(),
        lines("id,class", *(f"{IDS[i]},{NAMES[i]}" for i in SHUFFLED)),
    ],
    ids=["numbers", "words", "title", "floats", "pa", "one row", "index", "by name"],
)
def test_labels_as_people_save_them(table, write, text):
    study = fcmsim.cluster("t.csv", truth=write("y.txt", text), restarts=2)
    assert study.summary[["K", "ari"]].to_numpy().tolist() == [[3, 1]]


def test_labels_that_do_not_fit_are_refused(table, write, refused):
    refused(f"cluster t.csv --truth {write('y.txt', lines(*NUMBERS[1:]))}", "11 labels", "12 samp")
    refused(f"cluster t.csv --truth {write('y.txt', lines(1, *NUMBERS))}", "13 labels", "title")
    strangers = lines(*(f"z{i},{NUMBERS[i]}" for i in SHUFFLED))
    refused(f"cluster t.csv --truth {write('y.txt', strangers)}", "2 columns")


def test_the_file_is_part_of_the_experiment(table, write, run):
    np.save("y.npy", NUMBERS)
    run("iterations t.csv --truth y.npy --trials 2 --out deep/a")
    run("verify deep/a")
    run("iterations --config deep/a/config.yaml --out deep/a")
    np.save("y.npy", NUMBERS[::-1])
    assert "y.npy has changed" in run("verify deep/a", code=1).stdout


def test_a_folder_of_pairs(write, run, refused):
    Path("suite/uci").mkdir(parents=True)
    np.savetxt("suite/uci/a.data.gz", X)
    write("suite/uci/a.txt", "What the data set is.")
    for name, labels in (("labels0", [0, *NUMBERS[1:]]), ("labels1", NUMBERS % 2 + 1)):
        Path(f"suite/uci/a.{name}.gz").write_bytes(gzip.compress(lines(*labels).encode()))
    np.savetxt("suite/b.txt", X)
    write("suite/b-label.pa", lines("VQ PARTITIONING 2.0", 2, 12, "-----", *(NUMBERS > 1) + 1))
    write("suite/README.txt", "About the suite.")
    pd.DataFrame(X).add_prefix("x").assign(kind=NAMES).to_csv("suite/c.csv", index=False)

    refused("benchmark suite", "c needs --K")
    said = run("benchmark suite --truth kind --starts kkz,kmeans++ --trials 2 --out suite/r").stderr
    assert "0 is noise" in said
    summary = fcmsim.load("suite/r").summary.drop_duplicates("dataset")
    assert summary[["dataset", "K"]].to_numpy().tolist() == [["b", 2], ["c", 3], ["a", 3]]
    assert summary["ari_mean"].tolist()[1:] == [1, 1]
    run("verify suite/r")
    assert len(fcmsim.benchmark("suite", truth="kind", trials=2).summary) == 6
    write("suite/d_labels.csv", "1\n")
    refused("benchmark suite", "labels with no data", "d_labels.csv")


def test_a_total_above_the_rows_does_not_shift_their_classes():
    rows = pd.DataFrame(np.vstack([np.abs(X).sum(axis=0), np.abs(X)]), columns=[*"abc"])
    study = fcmsim.cluster(rows.assign(id=["all", *IDS]), truth=[1, *NUMBERS], restarts=2)
    assert len(study.memberships) == 12
    assert study.summary["ari"].tolist() == [1]
