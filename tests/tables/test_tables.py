"""What `cluster` says of a table: profiles, categories, cores, flat rows and stability."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import fcmsim
from benchmarks import shapes
from fcmsim.core import stability
from fcmsim.studies import stability as resamples
from fcmsim.tables.figures import projection_figure


def test_profiles_are_in_the_tables_own_units(run, iris_csv, iris):
    result = run(f"cluster {iris_csv} --K 3 --standardize --core 0.7 --out a --report")
    study = fcmsim.load("a")
    profiles = study.profiles.set_index(["cluster", "feature"]).unstack()
    centers = study.centers[["sl", "sw", "pl", "pw"]]
    assert profiles["center"][centers.columns].to_numpy() == pytest.approx(centers.to_numpy())
    expected = (centers.to_numpy() - iris.mean(axis=0)) / iris.std(axis=0)
    assert profiles["difference"][centers.columns].to_numpy() == pytest.approx(expected)
    for _, own in study.profiles.groupby("cluster"):
        assert own["difference"].abs().is_monotonic_decreasing
    setosa = study.memberships["cluster"][0]
    assert f"Cluster {setosa}, 50 rows (33.3%): low pl, low pw, low sl, high sw." in result.stdout
    assert "species" in result.stderr.split("Text took no part")[1]
    page = Path("a/report.html").read_text()
    assert "species in each cluster" in page
    assert "50 (100%)" in page

    rows = study.memberships
    U = rows[["u1", "u2", "u3"]].to_numpy()
    assert rows["membership"].tolist() == U.max(axis=1).tolist()
    assert rows["core"].tolist() == (U.max(axis=1) >= 0.7).tolist()
    assert study.clusters["core"].tolist() == rows.groupby("cluster")["core"].sum().tolist()
    pairs = rows.assign(second=U.argsort(axis=1)[:, 1] + 1).query("~core")
    shared = study.shared.set_index(["cluster", "shared_with"])["size"]
    assert shared.to_dict() == pairs.groupby(["cluster", "second"]).size().to_dict()


def test_of_many_features_the_few_that_matter_are_shown():
    X = np.random.default_rng(0).normal(size=(60, 200))
    X[:30, 77] += 30
    shown = fcmsim.show(fcmsim.cluster(X, K=2, standardize=False))
    assert "high column78" in shown
    assert shown.count("\ncolumn") == 6


@pytest.mark.parametrize("columns", [None, "a,b,c"], ids=["beside numbers", "alone"])
def test_groups_that_differ_only_in_text(columns):
    table, y = shapes.text_groups(0, 300)
    study = fcmsim.cluster(table, K="1..4", categories="a,b,c", columns=columns)
    assert adjusted_rand_score(y, study.memberships["cluster"]) > 0.9
    shares = study.profiles.query("category == 'a'")
    red = (table["a"] == "red").groupby(study.memberships["cluster"]).mean()
    assert shares.query("feature == 'a = red'")["center"].tolist() == pytest.approx([*red])
    overall = shares.query("feature == 'a = red'")["overall"].to_numpy()
    assert overall == pytest.approx((table["a"] == "red").mean())


def test_the_objective_is_that_of_prototypes_with_shares():
    table = shapes.text_groups(0, 90)[0]
    study = fcmsim.cluster(table, K=3, m=2, categories="a,b,c", standardize=False)
    impurity = np.mean([1 - (table[c].value_counts(normalize=True) ** 2).sum() for c in "abc"])
    coded = pd.get_dummies(table, prefix_sep=" = ", dtype=float)
    weights = np.where(coded.columns == "x", 1, table["x"].var(ddof=0) / impurity)
    squares = (coded.to_numpy()[:, None] - study.centers[coded.columns].to_numpy()) ** 2 @ weights
    U = study.memberships[["u1", "u2", "u3"]].to_numpy()
    assert study.summary["objective"][0] == pytest.approx((U**2 * squares).sum())


def test_categories_that_are_unrelated_make_no_clusters():
    table = pd.DataFrame(np.random.default_rng(0).choice([*"xyz"], (200, 3)), columns=[*"abc"])
    assert len(fcmsim.cluster(table, K="1..4", categories="a,b,c").centers) == 1


def test_predict_copes_with_new_empty_and_padded_levels(run, write):
    table = shapes.text_groups(0, 150)[0]
    table.assign(c=table["c"].map({"red": 1, "green": 2, "blue": 3})).to_csv("t.csv", index=False)
    run("cluster t.csv --K 3 --categories a --categories b --categories c --out model")
    run("verify model")
    assert "a = red" in fcmsim.show(fcmsim.load("model"))
    lines = "1,red,red,50", "1.0, RED ,Red,50", "1,red,teal,50", "1,red,,50"
    found = fcmsim.predict("model", write("new.csv", "\n".join(["C,A,B,x", *lines]))).memberships
    assert found["cluster"].nunique() == 1
    assert found["u1"][0] == found["u1"][1] != found["u1"][2] == found["u1"][3]
    assert found["unfamiliar"].tolist() == [False, False, True, False]
    assert found["reason"][2] == "b: new level"


def test_letter_case_makes_no_level_within_a_file_or_between_files(write):
    first = write("a.csv", "x,plan\n1,BASIC\n2,Basic\n1,Basic \n8,Gold\n9,Gold\n")
    second = write("b.csv", "x,plan\n2,Basic\n9,gold\n")
    study = fcmsim.cluster([first, second], K=2, categories="plan")
    assert [*study.centers] == ["cluster", "x", "plan = Basic", "plan = Gold"]
    assert sorted(study.centers["plan = Gold"]) == pytest.approx([0, 1], abs=1e-3)


@pytest.mark.parametrize("mark", ",;\t")
def test_a_file_of_text_alone(write, mark):
    lines = [
        "Survey of May",
        "town,Age band",
        "New\xa0York,18-25",
        *["New York,18-25"] * 3,
        *["Oslo,over 60"] * 3,
    ]
    path = write("t.csv", "\n".join(lines).replace(",", mark))
    study = fcmsim.cluster(path, K=2, categories=["town", "age band"])
    assert study.clusters["size"].tolist() == [4, 3]
    assert study.clusters["description"][1] == "town = Oslo (100%), Age band = over 60 (100%)"


def test_what_cannot_take_categories(refused, iris_csv):
    line = f"cluster {iris_csv} --K 3 --categories species"
    refused(f"{line} --algorithm gath-geva", "--categories", "gath-geva")
    refused(f"{line} --standardize-rows", "--standardize-rows")
    refused(f"{line} --truth species", "species", "--truth")
    refused(f"{line} --window 10 --rate 1", "--categories is for tables")
    pd.DataFrame({"name": [f"n{i}" for i in range(300)]}).to_csv("t.csv", index=False)
    refused("cluster t.csv --K 3 --categories name", "300 levels")


@pytest.mark.parametrize("draw", ["normal", "exponential"])
def test_noise_has_no_shapes(draw):
    X = getattr(np.random.default_rng(0), draw)(size=(300, 4))
    assert len(fcmsim.cluster(X, K="1,5,6", standardize_rows=True).centers) == 1


def test_flat_rows_stay_out_of_the_cores():
    X, y = (part[::2] for part in shapes.profiles_and_flat_rows(0))
    study = fcmsim.cluster(X, K=4, standardize_rows=True, core=0.5, out="a")
    rows = study.memberships
    assert rows["core"][y < 0].mean() < 0.02
    assert rows["core"][y >= 0].mean() > 0.95
    assert fcmsim.predict("a", X).memberships["cluster"].tolist() == rows["cluster"].tolist()
    legend = projection_figure(study).legends[0]
    assert legend.get_texts()[-1].get_text().strip() == "in no cluster"


def test_weak_rows_with_a_shape_are_not_flat():
    study = fcmsim.cluster(shapes.expression_profiles(0)[0], K=4, standardize_rows=True)
    assert study.memberships["cluster"].min() == 1


def test_jaccard_agreements_by_hand():
    before, after = np.array([0, 0, 0, 1, 1, -1]), np.array([1, 1, 0, 0, -1, 0])
    found = stability.best_jaccards(before, after, np.array([2, 1, 1, 1, 1, 1]), 3)
    assert found == pytest.approx([3 / 4, 1 / 4, np.nan], nan_ok=True)


def test_stability_tells_blobs_from_a_cloud():
    cloud = np.random.default_rng(0).normal(size=(200, 4))
    blobs = fcmsim.cluster(cloud + 9 * np.eye(4)[np.arange(200) % 4], K="4,5", stability=12)
    assert blobs.clusters["stability"].tolist() == [1] * 4
    assert blobs.stability.query("K == 5")["stability"].min() < 0.85
    assert "highly stable" in fcmsim.show(blobs)
    assert fcmsim.cluster(cloud, K=4, stability=12).clusters["stability"].mean() < 0.75


def test_stability_resumes_and_does_not_depend_on_the_jobs(iris, monkeypatch):
    whole, made = fcmsim.cluster(iris, K=4, stability=6, jobs=2), []

    def resampled(*arguments):
        made.append(arguments[-1])
        if len(made) == 4:
            raise KeyboardInterrupt
        return stability.resampled(*arguments)

    monkeypatch.setattr(resamples, "resampled", resampled)
    with pytest.raises(KeyboardInterrupt):
        fcmsim.cluster(iris, K=4, stability=6, jobs=1, out="a")
    resumed = fcmsim.cluster(iris, K=4, stability=6, jobs=1, out="a")
    assert made == [0, 1, 2, 3, 3, 4, 5]
    pd.testing.assert_frame_equal(resumed.stability, whole.stability)
    assert [path.name for path in Path().iterdir()] == ["a"]


def test_categories_do_not_standardize_for_cosine_unasked():
    table = shapes.text_groups(0, 60)[0]
    how = {"K": 3, "categories": "a,b,c", "metric": "cosine", "restarts": 1}
    unasked, raw = fcmsim.cluster(table, **how), fcmsim.cluster(table, standardize=False, **how)
    assert unasked.memberships.equals(raw.memberships)
