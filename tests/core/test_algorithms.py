"""The family: each against a plain version from its paper, and one behavior that all share."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from sklearn import metrics
from sklearn.datasets import load_iris, load_wine

import fcmsim
from fcmsim.core.algorithms import ALGORITHMS
from tests.conftest import ROOT

sys.path.append(str(ROOT / "benchmarks"))
import shapes

SHAPED = [name for name, algorithm in ALGORITHMS.items() if algorithm.shaped]
DELTA, SCALES = 2.5, np.array([0.7, 1.0, 1.4])
SET = {"noise": {"noise_distance": DELTA}, "possibilistic": {"scales": SCALES}}
SET |= {name: {"ridge": 0} for name in SHAPED}


@np.errstate(over="ignore")
def shared_out(d, m):
    return 1 / ((d[:, :, None] / d[:, None, :]) ** (1 / (m - 1))).sum(axis=2)


def means(X, W):
    return W.T @ X / W.sum(axis=0)[:, None]


def covariance(X, w, center):
    return (w * (X - center).T) @ (X - center) / w.sum()


def gustafson_kessel(X, U, m, passes):
    for _ in range(passes):
        centers, d = means(X, U**m), []
        for center, u in zip(centers, U.T, strict=True):
            F = covariance(X, u**m, center)
            A = np.linalg.det(F) ** (1 / X.shape[1]) * np.linalg.inv(F)
            d.append(((X - center) @ A * (X - center)).sum(axis=1))
        U = shared_out(np.transpose(d), m)
    return centers, U


def gath_geva(X, U, m, passes):
    h = U ** (m - 1) / (U ** (m - 1)).sum(axis=1, keepdims=True)
    for _ in range(passes):
        centers = means(X, U**m)
        pairs = zip(centers, h.T, strict=True)
        d = np.transpose(
            [1 / (p.mean() * multivariate_normal(c, covariance(X, p, c)).pdf(X)) for c, p in pairs]
        )
        U, h = shared_out(d, m), shared_out(d, 2)
    return centers, U


def noise(X, U, m, passes):
    for _ in range(passes):
        centers = means(X, U**m)
        d = ((X[:, None] - centers) ** 2).sum(axis=2)
        U = 1 / (1 / shared_out(d, m) + (d / DELTA**2) ** (1 / (m - 1)))
    return centers, U


def possibilistic(X, U, m, passes):
    T = U
    for _ in range(passes):
        centers = means(X, U**m + T**2)
        d = ((X[:, None] - centers) ** 2).sum(axis=2)
        U, T = shared_out(d, m), 1 / (1 + d / SCALES**2)
    return centers, U


@pytest.mark.parametrize("m", [1.6, 2])
@pytest.mark.parametrize("plain", [gustafson_kessel, gath_geva, noise, possibilistic])
def test_each_is_its_paper(iris, plain, m):
    name, U0 = plain.__name__.replace("_", "-"), fcmsim.draw_start("method1", 3, 150)
    settings = {"m": m, "solver": "plain", "tol": 1e-300, "max_iter": 12} | SET[name]
    fit = fcmsim.fit(iris, start=U0, algorithm=name, **settings)
    centers, U = plain(iris, U0, m, 12)
    assert fit.centers == pytest.approx(centers, abs=1e-9)
    assert fit.memberships == pytest.approx(U, abs=1e-9)


@pytest.mark.parametrize("m", [1.6, 3])
def test_the_robust_objectives_are_their_papers(iris, m):
    fit = fcmsim.fit(iris, 3, m=m, algorithm="possibilistic", scales=1.3)
    U, T, d = fit.memberships, fit.typicalities, ((iris[:, None] - fit.centers) ** 2).sum(axis=2)
    assert fit.objective == pytest.approx(((U**m + T**2) * d + 1.3**2 * (1 - T) ** 2).sum())
    fit = fcmsim.fit(iris, 3, m=m, algorithm="noise", noise_distance=DELTA)
    U, d = fit.memberships, ((iris[:, None] - fit.centers) ** 2).sum(axis=2)
    assert fit.objective == pytest.approx((U**m * d).sum() + DELTA**2 * ((1 - U.sum(1)) ** m).sum())


@pytest.mark.parametrize("name", SHAPED)
def test_with_no_ridge_any_linear_map_gives_the_same_memberships(iris, name):
    mapped = iris @ np.random.default_rng(0).normal(size=(4, 4)) * [1, 1e3, 1e-3, 5] + 9
    U0 = fcmsim.fit(iris, 3).memberships
    a, b = (fcmsim.fit(X, start=U0, m=2, algorithm=name, ridge=0) for X in (iris, mapped))
    assert a.memberships == pytest.approx(b.memberships, abs=1e-8)


@pytest.mark.parametrize("name", SHAPED)
def test_the_ridge_has_no_unit(iris, name):
    U0 = fcmsim.fit(iris, 3).memberships
    a, b = (fcmsim.fit(X, start=U0, m=2, algorithm=name) for X in (iris, iris * [1, 1e6, 1e-6, 5]))
    assert a.memberships == pytest.approx(b.memberships, abs=1e-8)


@pytest.mark.parametrize("name", ALGORITHMS)
def test_what_all_algorithms_do(name, run):
    rng, y = np.random.default_rng(0), np.repeat(range(3), [50, 40, 30])
    X = np.array([[0, 0], [9, 0], [4, 9]])[y] + rng.normal(size=(120, 2))
    fit = fcmsim.fit(X, 3, algorithm=name)
    assert fit.converged
    assert fit.labels.tolist() == fit.predict(X).tolist() == y.tolist()
    assert fit.predict_proba(X) == pytest.approx(fit.memberships)
    assert fcmsim.FuzzyCMeans(algorithm=name).fit(X).predict(X).tolist() == y.tolist()
    tiny = fcmsim.fit((X + 50) * 1e-30, 3, algorithm=name)
    assert tiny.memberships == pytest.approx(fit.memberships, abs=1e-4)
    assert tiny.objective * 1e60 == pytest.approx(fit.objective, rel=1e-4)

    weights = rng.integers(1, 4, 120)
    settings = {"algorithm": name, "centers": fit.centers, "tol": 1e-10}
    weighted, repeated = (
        fcmsim.fit(X, weights=weights, **settings),
        fcmsim.fit(X.repeat(weights, 0), **settings),
    )
    assert weighted.centers == pytest.approx(repeated.centers, abs=1e-7)

    pd.DataFrame(X, columns=["a", "b"]).to_csv("t.csv", index=False)
    run(f"cluster t.csv --K 1..5 --algorithm {name} --standardize --out a")
    stored, again = fcmsim.load("a").memberships, fcmsim.predict("a", "t.csv").memberships
    assert stored["cluster"].tolist() == (y + 1).tolist()
    pd.testing.assert_frame_equal(again[stored.columns], stored, atol=1e-9)
    assert ("t3" in stored) == (name == "possibilistic")


def even_streaks(seed):
    """Uniform along their length, so that even whitened they are cut across."""
    rng, y = np.random.default_rng(seed), np.repeat(range(3), 100)
    return np.column_stack([rng.uniform(-10, 10, 300), rng.normal(2 * y, 0.3)]), y


@pytest.mark.parametrize(
    ("make", "settings", "floor"),
    [
        *((shapes.parallel_streaks, {"algorithm": name}, 0.9) for name in SHAPED),
        *((shapes.crossing_streaks, {"algorithm": name}, 0.9) for name in SHAPED),
        *((even_streaks, {"algorithm": name}, 0.9) for name in SHAPED),
        (shapes.uneven_blobs, {"algorithm": "gath-geva"}, 0.95),
        (lambda _: load_iris(return_X_y=True), {"algorithm": "gath-geva"}, 0.88),
        (lambda _: load_wine(return_X_y=True), {"algorithm": "gath-geva"}, 0.9),
        (shapes.cluttered_blobs, {"algorithm": "possibilistic"}, 0.95),
        (shapes.expression_profiles, {"standardize_rows": True}, 0.9),
    ],
)
def test_each_finds_what_it_is_made_for(make, settings, floor):
    X, y = make(20)
    study = fcmsim.cluster(X, truth=np.where(y < 0, None, y), **settings)
    assert study.summary["ari"][0] >= floor
    assert (study.summary["gap"][0] > 0) == (make is not shapes.crossing_streaks)  # which join


@pytest.mark.parametrize("seed", range(20, 26))
def test_noise_marks_the_outliers_however_far(seed):
    X, y = shapes.blobs_and_outliers(seed)
    labels = fcmsim.cluster(X, K=3, algorithm="noise").memberships["cluster"]
    assert (labels == 0).tolist() == (y < 0).tolist()
    assert metrics.adjusted_rand_score(y, labels) > 0.98


@pytest.mark.parametrize("seed", range(3))
def test_clutter_of_a_third_of_the_samples_does_not_push_the_noise_distance_out(seed):
    rng, y = np.random.default_rng(seed), np.repeat([0, 1, 2, -1], [100, 100, 100, 150])
    X = np.vstack([rng.normal(9 * np.eye(3, 5)[y[:300]]), rng.uniform(-15, 20, (150, 5))])
    noise = fcmsim.fit(X, 3, algorithm="noise").labels == -1
    assert noise[y < 0].mean() > 0.95
    assert not noise[y >= 0].any()


@pytest.mark.parametrize("core", [0.0, 0.05])
def test_the_fringe_of_a_tight_core_is_no_noise(core):
    rng, y = np.random.default_rng(0), np.arange(450) % 3
    widths = np.where(rng.random((450, 1)) < 0.6, core, 1)
    X = 10 * np.eye(3)[y] + widths * rng.normal(size=(450, 3))
    assert (fcmsim.fit(X, 3, algorithm="noise").labels == -1).mean() < 0.01


def test_a_wide_cluster_beside_tight_ones_is_no_noise():
    y = np.repeat([0, 1, 2], [100, 150, 150])
    for seed in range(10):
        offsets = np.random.default_rng(seed).normal(size=(400, 3))
        X = 10 * np.eye(3)[y] + np.where(y == 0, 1, 0.1)[:, None] * offsets
        labels = fcmsim.fit(X, 3, algorithm="noise").labels
        assert metrics.adjusted_rand_score(y, labels) > 0.99
        assert (labels == -1).mean() < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_a_patch_of_clutter_is_not_chosen_as_a_cluster(seed):
    rng = np.random.default_rng(seed)
    X = np.vstack([rng.normal(14 * np.eye(3)[np.arange(450) % 3]), rng.uniform(-15, 30, (160, 3))])
    assert len(fcmsim.cluster(X, K="2..6", algorithm="noise", standardize=False).centers) == 3


def test_rounding_makes_no_noise_of_rows_that_only_repeat():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        fit = fcmsim.fit(rng.normal(size=(3, 4))[rng.integers(3, size=90)], 3, algorithm="noise")
        assert fit.converged
        assert set(fit.labels) == {0, 1, 2}


def test_no_trial_of_noise_starts_on_an_outlier():
    X = shapes.blobs_and_outliers(3)[0]
    study = fcmsim.iterations(X, algorithm="fcm,noise", starts="kmeans++", trials=20)
    assert study.summary["algorithm"].tolist() == ["fcm", "noise"]
    assert study.summary["best"][1] == 20
    assert study.comparisons["objective_mean"].isna().all()


def test_all_algorithms_are_swept_stored_and_replayed(run, iris_csv):
    run(f"iterations {iris_csv} --algorithm all --starts method2,kmeans++ --trials 3 --out a")
    stored = fcmsim.load("a").trials
    assert fcmsim.replay("a", 2).summary["objective"].tolist() == stored["objective"][1::3].tolist()
    run("verify a")


def test_possibilistic_clusters_stay_apart_in_many_dimensions():
    X, y = load_wine(return_X_y=True)
    study = fcmsim.cluster(X, truth=y, standardize=True, algorithm="possibilistic")
    assert study.summary["ari"][0] > 0.8


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--algorithm gath-geva --solver accelerated", ["gath-geva", "--solver plain"]),
        ("--ridge 0.1", ["--ridge", "gustafson-kessel or gath-geva"]),
        ("--algorithm possibilistic --noise-distance 2", ["--noise-distance", "noise"]),
        ("--algorithm possibilistic --scales 2.0,3.0", ["--scales", "3 clusters"]),
        ("--algorithm gath-geva --ridge 0 --columns a,b,flat", ["--ridge"]),
        ("--columns a,b --standardize-rows", ["three features"]),
    ],
)
def test_what_cannot_work_is_refused_by_name(refused, iris, flags, words):
    table = pd.DataFrame(iris, columns=list("abcd")).assign(flat=0.5)
    table.loc[3, "d"] = np.nan
    table.to_csv("t.csv", index=False)
    refused(f"cluster t.csv --K 3 {flags}", *words)


@pytest.mark.parametrize("name", SHAPED)
def test_few_samples_for_a_covariance(name, periodograms, iris):
    with pytest.raises(fcmsim.InputError, match="40 samples of 501"):
        fcmsim.fit(periodograms, 3, algorithm=name)
    for X in (iris[::17], np.column_stack([iris, iris[:, 0], np.ones(150)])):
        assert np.isfinite(fcmsim.fit(X, 3, algorithm=name, restarts=2).memberships).all()


def test_the_truth_is_no_feature_and_gives_k_and_the_scores(run, iris):
    y = np.repeat([10.5, 20.5, 30.5], 50)
    pd.DataFrame(iris).add_prefix("x").assign(Grade=y).to_csv("t.csv", index=False)
    printed = run("cluster t.csv --truth grade --out a").stdout
    study = fcmsim.load("a")
    labels, truth = study.memberships["cluster"], y.astype(str)
    assert len(study.model["columns"]) == 4
    assert study.summary["ari"][0] == pytest.approx(metrics.adjusted_rand_score(truth, labels))
    assert study.summary["nmi"][0] == pytest.approx(
        metrics.normalized_mutual_info_score(truth, labels)
    )
    assert study.confusion.iloc[:, 1:].values.tolist() == pd.crosstab(y, labels).values.tolist()
    assert "ARI = 0.729" in printed
    run("verify a")


def test_profiles_are_predicted_by_shape_and_drawn(run):
    X = shapes.expression_profiles(0)[0]
    pd.DataFrame(X).add_prefix("h").to_csv("t.csv", index=False)
    run("cluster t.csv --K 4 --standardize-rows --out a --report")
    again = fcmsim.predict("a", 7 * X - 3).memberships
    assert again["u1"].tolist() == pytest.approx(fcmsim.load("a").memberships["u1"].tolist())
    assert Path("a/profiles.png").exists()


def test_a_model_that_lacks_its_shape_is_refused(refused, iris_csv, write):
    model = fcmsim.cluster(iris_csv, K=3, algorithm="noise").model
    write("m.json", json.dumps(model | {"shape": {"algorithm": "gath-geva"}}))
    refused(f"predict m.json {iris_csv}", "damaged", "gath-geva")


@pytest.mark.parametrize("name", ["noise", "possibilistic"])
@pytest.mark.parametrize("seed", range(3))
def test_a_small_cluster_is_not_taken_for_outliers(name, seed):
    y = np.repeat(range(3), [1000, 100, 30])
    X = np.array([[0, 0], [12, 0], [0, 15]])[y] + np.random.default_rng(seed).normal(size=(1130, 2))
    assert metrics.adjusted_rand_score(y, fcmsim.fit(X, 3, algorithm=name).labels) > 0.95


def test_the_scale_of_the_weights_does_not_choose_k():
    X = shapes.uneven_blobs(0)[0][::4]
    table = pd.DataFrame(X).assign(w=np.random.default_rng(0).uniform(50, 500, len(X)))
    assert len(fcmsim.cluster(table, K="2..5", weights="w", algorithm="gath-geva").centers) == 3


def test_gath_geva_chooses_k_among_many_features():
    log = fcmsim.simulate(minutes=15)[0]
    study = fcmsim.cluster(log, channel="bow", window="10s", K="1..4", algorithm="gath-geva")
    assert len(study.centers) == 3


def test_the_bic_is_that_of_a_gaussian_mixture():
    from sklearn.mixture import GaussianMixture

    X = shapes.uneven_blobs(0)[0][::4]
    study = fcmsim.cluster(X, K=3, algorithm="gath-geva", ridge=0, standardize=False)
    peer = GaussianMixture(3, means_init=study.centers.iloc[:, 1:], random_state=0).fit(X)
    assert study.summary["bic"][0] == pytest.approx(peer.bic(X), rel=1e-4)


def test_one_typo_does_not_flatten_its_column_under_noise():
    X, y = load_wine(return_X_y=True)
    X[9, 0], X[5, 12] = 1300, 1e5
    assert fcmsim.cluster(X, truth=y, algorithm="noise").summary["ari"][0] > 0.85


def test_classes_stay_with_their_rows():
    X, y = shapes.uneven_blobs(0)
    table, settings = pd.DataFrame(X[::3]), {"algorithm": "gath-geva", "restarts": 3}
    classes = pd.Series(y[::3]).astype(str).mask(table.index % 9 == 0, "?")
    table.iloc[4] = np.nan
    study = fcmsim.cluster(table.sample(frac=1, random_state=0), truth=classes, **settings)
    assert study.confusion["class"].tolist() == ["0", "1", "2"]
    assert study.summary["ari"][0] > 0.95


def test_rows_that_share_a_value_of_a_count_are_no_cluster():
    rng = np.random.default_rng(0)
    truth = np.arange(400) % 2
    X = np.c_[rng.normal(size=(400, 2)) + 4 * truth[:, None], rng.binomial(2, 0.2, 400)]
    assert metrics.adjusted_rand_score(truth, fcmsim.fit(X, 2, algorithm="gath-geva").labels) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_streaks_that_cross_at_a_small_angle(seed):
    rng, truth = np.random.default_rng(seed), np.arange(400) % 2
    along, angle = rng.uniform(-10, 10, 400), np.radians(25) * truth
    X = along[:, None] * np.c_[np.cos(angle), np.sin(angle)] + 0.3 * rng.normal(size=(400, 2))
    labels, apart = fcmsim.fit(X, 2, algorithm="gath-geva").labels, np.abs(along) > 3
    assert metrics.adjusted_rand_score(truth[apart], labels[apart]) > 0.9


@pytest.mark.parametrize(("count", "reach"), [(1, 300), (8, 300), (75, 15)])
@pytest.mark.parametrize("seed", range(2))
def test_outliers_and_clutter_do_not_move_the_choice_of_k(count, reach, seed):
    rng = np.random.default_rng(seed)
    blobs = np.repeat([[-4, -2], [4, -2], [0, 5]], 100, axis=0) + rng.normal(size=(300, 2))
    X = np.vstack([blobs, rng.uniform(-reach, reach, (count, 2))])
    assert len(fcmsim.cluster(X, K="2..6", algorithm="noise").centers) == 3


def test_with_holes_gath_geva_is_the_likelihood_of_the_values_present(iris):
    X = np.where(np.random.default_rng(0).random(iris.shape) < 0.15, np.nan, iris)
    fit = fcmsim.fit(X, 3, algorithm="gath-geva")
    parts = list(zip(fit.clusters.priors, fit.centers, fit.clusters.covariances, strict=True))
    densities = np.array(
        [
            [p * multivariate_normal(c[has], F[has][:, has]).pdf(x[has]) for p, c, F in parts]
            for x, has in zip(X, ~np.isnan(X), strict=True)
        ]
    )
    assert fit.memberships == pytest.approx(densities / densities.sum(axis=1)[:, None], abs=1e-9)
    assert fit.predict_proba(X[:20]) == pytest.approx(fit.memberships[:20], abs=1e-9)
    assert metrics.adjusted_rand_score(load_iris().target, fit.labels) > 0.75


@pytest.mark.parametrize("name", SHAPED)
def test_holes_do_not_bias_a_covariance(name):
    """Here x is missing where y is large, so the complete rows would give another mean."""
    F = np.array([[1, 0.9], [0.9, 1]])
    X = np.random.default_rng(0).multivariate_normal([0, 0], F, 4000)
    X[X[:, 1] > 0.5, 0] = np.nan
    fit = fcmsim.fit(X, 1, algorithm=name, ridge=0, stop="centers", restarts=1)
    assert fit.centers[0] == pytest.approx([0, 0], abs=0.05)
    assert fit.clusters.covariances[0] == pytest.approx(F, abs=0.06)


@pytest.mark.parametrize("name", SHAPED)
def test_streaks_with_holes_are_counted_and_found(name):
    X, y = shapes.parallel_streaks(20)
    holes = np.random.default_rng(0).random(X.shape) < 0.05
    study = fcmsim.cluster(np.where(holes, np.nan, X), K="1..5", algorithm=name)
    labels = fcmsim.predict(study, X).memberships["cluster"]
    assert (len(study.centers), metrics.adjusted_rand_score(y, labels) > 0.9) == (3, True)


@pytest.mark.parametrize("seed", range(4))
def test_noise_keeps_a_group_of_a_dozen_among_thousands(seed):
    rng = np.random.default_rng(seed)
    y = np.repeat(range(5), [1200, 1200, 1200, 1200, 12])
    X = np.vstack([rng.normal(9 * np.eye(5)[y]), rng.uniform(-30, 40, (50, 5))])
    labels = fcmsim.fit(X, 5, algorithm="noise").labels
    assert labels[: len(y)][y == 4].tolist() == [4] * 12
