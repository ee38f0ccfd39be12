"""Logarithms and units, and the answer that a raw table gets."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.metrics import adjusted_rand_score

import fcmsim
from benchmarks import shapes
from fcmsim.tables.scaling import quantiles

AMOUNTS = ["recency [days]", "orders", "spend [EUR]"]


@pytest.fixture(scope="module")
def customers():
    table, groups = shapes.customers(0, 800)
    return table, groups, fcmsim.cluster(table)


def logged(study):
    units = (study.model["standardize"] or {}).get("log_units") or ()
    return [name for name, unit in zip(study.model["columns"], units, strict=False) if unit]


def test_raw_customers_get_their_groups_on_one_screen(customers, run):
    table, groups, _ = customers
    table.to_csv("customers.csv", index=False)
    result = run("cluster customers.csv --out a --report")
    study = fcmsim.load("a")
    assert study.summary["K"].tolist() == [*range(2, 10)]
    assert adjusted_rand_score(groups, study.memberships["cluster"]) > 0.85
    assert len((result.stdout + result.stderr).splitlines()) <= 45
    assert result.stdout.startswith("4 clusters (best of K = 2..9): separate groups")
    assert "logarithms of recency" in result.stderr
    assert all(name in result.stdout for name in study.examples.groupby("cluster").customer.first())
    assert "Xie-Beni" not in result.stdout
    assert "Xie-Beni" in Path("a/report.html").read_text()


def test_profiles_have_each_clusters_own_quartiles(customers):
    table, _, study = customers
    profiles = study.profiles.set_index(["cluster", "feature"])
    own = table[AMOUNTS].groupby(study.memberships["cluster"])
    for name, share in (("lower_quartile", 0.25), ("median", 0.5), ("upper_quartile", 0.75)):
        assert profiles[name].to_dict() == pytest.approx(own.quantile(share).stack().to_dict())
    assert profiles["center"].between(profiles["lower_quartile"], profiles["upper_quartile"]).all()


def test_examples_are_the_firmest_and_the_weakest_members(customers):
    study = customers[2]
    found = study.examples.groupby(["kind", "cluster"])["customer"].first()
    rows = study.memberships.set_index("customer").groupby("cluster")["membership"]
    assert found["typical"].tolist() == rows.idxmax().tolist()
    assert found["borderline"].tolist() == rows.idxmin().tolist()


def test_no_unit_changes_a_label(customers):
    table, _, study = customers
    rescaled = table.assign(**dict((table[AMOUNTS] * [1e-7, 3, 1e5]).items()))
    assert fcmsim.cluster(rescaled).memberships["cluster"].equals(study.memberships["cluster"])


def test_predict_takes_zeros_and_refunds(customers):
    table, _, study = customers
    again = fcmsim.predict(study, table).memberships
    assert again["u1"].tolist() == pytest.approx(study.memberships["u1"].tolist())
    assert again["unfamiliar"].mean() < 0.03
    new = pd.DataFrame([[300, 0, 0], [300, 1, -40]], columns=AMOUNTS)
    found = fcmsim.predict(study, new).memberships
    assert found["cluster"].tolist() == [study.centers["spend [EUR]"].argmin() + 1] * 2
    assert found["membership"].between(0.25, 1).all()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, AMOUNTS),
        ({"log": "none"}, []),
        ({"standardize": False}, []),
        ({"log": "Spend"}, AMOUNTS[2:]),
        ({"log": ["orders", "spend"], "standardize": False}, AMOUNTS[1:]),
    ],
)
def test_the_user_overrules_the_logarithms(customers, settings, expected):
    assert logged(fcmsim.cluster(customers[0], K=2, **settings)) == expected


def test_logarithms_that_cannot_be_taken(refused):
    pd.DataFrame({"debt": [-1.5, -2, -9, 0], "x": [1.5, 2, 7, 4]}).to_csv("t.csv", index=False)
    refused("cluster t.csv --log debt", "debt", "above 0")
    refused("cluster t.csv --log y", "y is none", "debt, x")
    refused("cluster t.csv --log none --log x", "--log none")


def test_a_stored_config_of_format_3_takes_no_logarithms(run):
    shutil.copytree(Path(__file__).parents[1] / "stored/format3/folders", ".", dirs_exist_ok=True)
    run("cluster --config cluster-costs/config.yaml --out again")
    then, now = (fcmsim.load(name) for name in ("cluster-costs", "again"))
    assert now.memberships["u1"].tolist() == pytest.approx(
        then.memberships["u1"].tolist(), abs=1e-4
    )


def test_a_model_with_wrong_logarithms_is_refused(customers, refused):
    table, _, study = customers
    table.to_csv("t.csv", index=False)
    scaling = study.model["standardize"] | {"log_units": [1.0, -1.0, 0.0]}
    Path("model.json").write_text(json.dumps(study.model | {"standardize": scaling}))
    refused("predict model.json t.csv", "log_units")


def test_pixels_stay_as_they_are_and_stated_units_are_obeyed():
    assert fcmsim.cluster(load_digits().data[:300], K=2).model["standardize"] is None
    X = np.random.default_rng(0).normal(size=(50, 2))
    alike = pd.DataFrame(X * [1, 50], columns=["a [mm]", "b [mm]"])
    assert fcmsim.cluster(alike, K=2).model["standardize"] is None
    assert fcmsim.cluster(pd.DataFrame(X, columns=["a [mm]", "b [kg]"]), K=2).model["standardize"]


def test_weighted_quantiles_are_those_of_repeated_rows():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(30, 3)), rng.integers(0, 4, 30)
    X[rng.random(X.shape) < 0.2] = np.nan
    shares = [0, 0.25, 0.5, 0.9, 1]
    expected = np.nanquantile(X.repeat(weights, axis=0), shares, axis=0)
    assert quantiles(X, weights * 1.0, shares) == pytest.approx(expected)


def test_a_column_of_codes_is_pointed_out(customers):
    table = customers[0].assign(region=np.random.default_rng(0).integers(1, 4, 800))
    assert any("region (1..3)" in note for note in fcmsim.cluster(table, K=2).notes)
    assert not any("codes" in note for note in customers[2].notes)


def test_no_two_clusters_get_one_sentence():
    x = np.random.default_rng(0).normal(np.repeat([0, 10, 20, 200, 210, 220], 20))
    assert fcmsim.cluster(x, K=6).clusters["description"].is_unique


def test_a_time_course_keeps_its_order_and_is_described_as_a_shape():
    times = np.arange(17) * 10
    curves = np.array([np.exp(-(((times - 40) / 25) ** 2)), -times / 160])
    X = np.random.default_rng(0).normal(curves.repeat([40, 30], axis=0), 0.05)
    X[0, np.delete(range(17), [0, 4, 10])] = np.nan
    study = fcmsim.cluster(pd.DataFrame(X, columns=times), K=2, standardize_rows=True, core=0.5)
    assert study.clusters["description"][0] == "rises to a peak at 40"
    assert study.clusters["description"][1].startswith("falls")
    assert study.profiles["feature"].tolist() == [*map(str, times)] * 2
    assert study.memberships["membership"][0] > 0.5
    assert study.memberships["core"].tolist() == [False] + [True] * 69


def test_a_far_row_does_not_shrink_the_projection():
    from matplotlib.figure import Figure

    from fcmsim.tables.figures import draw_projection

    X = np.random.default_rng(0).normal(np.repeat([[0, 0, 0], [9, 9, 9]], 15, axis=0))
    X[0, 2] = -1e6
    table = pd.DataFrame(X).add_prefix("x").assign(town=[f"Town {i}" for i in range(30)])
    draw_projection(axes := Figure().subplots(), fcmsim.cluster(table, K=3, standardize=False))
    assert max(np.ptp(axes.get_xlim()), np.ptp(axes.get_ylim())) < 40
    assert "% of the variance" in axes.get_xlabel()
    assert {*table["town"]} <= {text.get_text() for text in axes.texts}


def test_far_noise_is_drawn_at_the_edge_of_the_others():
    from matplotlib.figure import Figure

    from fcmsim.tables.figures import draw_projection

    X = np.random.default_rng(0).normal(np.repeat([[0, 0], [20, 20]], 30, axis=0))
    study = fcmsim.cluster(np.vstack([X, [1e4, 1e4]]), K=2, algorithm="noise", standardize=False)
    draw_projection(axes := Figure().subplots(), study)
    assert np.ptp(axes.get_xlim()) < 1.15 * np.ptp(X[:, 0])


def test_a_column_with_values_only_in_rows_of_no_weight():
    table = pd.DataFrame({"x": np.r_[0:10, 50:60] / 3, "z": np.nan, "w": 1})
    table.loc[:1, ["z", "w"]] = [[7, 0], [8, 0]]
    study = fcmsim.cluster(table, K=2, weights="w", standardize=True)
    assert study.clusters["size"].tolist() == [10, 10]
    assert study.profiles.query("feature == 'z'")["difference"].tolist() == [0, 0]


def test_gath_geva_is_not_drawn_to_a_tail():
    X, y = load_breast_cancer(return_X_y=True)
    assert fcmsim.cluster(X, truth=y, algorithm="gath-geva").summary["ari"][0] > 0.6


def test_weak_rows_with_a_shape_of_their_own_are_not_flat():
    rng = np.random.default_rng(0)
    curves = np.array([3 * np.linspace(-1, 1, 10), 0.5 * (-1) ** np.arange(10)])
    X = rng.normal(curves.repeat(100, axis=0), 0.1)
    assert fcmsim.cluster(X, K=2, standardize_rows=True).clusters["size"].tolist() == [100, 100]


def test_a_numbered_row_is_shown_with_its_name_and_logarithmic_means_are_called_so(customers):
    table = customers[0].drop(columns="customer")
    table = table.assign(id=np.arange(800) + 5000, name=[f"Firm {i % 90}" for i in range(800)])
    study = fcmsim.cluster(table, K=2)
    assert study.examples["label"].tolist() == [
        f"{row.id} {row.name}" for row in study.examples.itertuples()
    ]
    assert "Means are taken on a logarithmic scale for recency" in fcmsim.show(study)
    named = fcmsim.name(fcmsim.save(study, "m"), [f"n{k}" for k in range(len(study.centers))])
    assert "logarithmic scale for recency" in fcmsim.show(named)
