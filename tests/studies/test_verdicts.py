"""The measures of a study, and how often a verdict on them is wrong."""

import itertools
import time

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

import fcmsim
from fcmsim.studies.statistics.comparisons import Pair, comparison_row, time_comparison_row, timed
from fcmsim.studies.trials import runner, runs


@pytest.mark.parametrize("algorithm", ["fcm", "gustafson-kessel", "noise"])
def test_ari_and_nmi_are_scikit_learns(algorithm):
    X, y = load_iris(return_X_y=True)
    X[0] += 30
    truth, U = np.where(np.arange(150) % 7 == 3, np.nan, y), np.eye(3)[y]
    how = {"algorithm": algorithm, "m": 2, "solver": "plain"}
    how |= {"ridge": 0.01} if algorithm == "gustafson-kessel" else {}
    trial = fcmsim.iterations(X, truth=truth, starts=lambda *_: U, trials=2, **how).trials.iloc[0]
    known = ~np.isnan(truth)
    labels = fcmsim.fit(X, start=U, **how).labels[known]
    assert (-1 in labels) == (algorithm == "noise")
    assert trial["ari"] == pytest.approx(adjusted_rand_score(y[known], labels))
    assert trial["nmi"] == pytest.approx(normalized_mutual_info_score(y[known], labels))


def test_each_row_has_its_own_best_and_median(iris):
    stuck = {"stuck": lambda X, K, rng: np.tile(X[0], (K, 1))}
    study = fcmsim.iterations(iris, starts=["method1", stuck], trials=30)
    own = study.trials.groupby("start", sort=False, observed=True)
    assert study.summary["objective_best"].tolist() == own["objective"].min().tolist()
    assert study.summary["iterations_median"].tolist() == own["iterations"].median().tolist()
    assert study.summary["success"].tolist() == [1, 0]
    wilson = stats.binomtest(30, 30).proportion_ci(method="wilson")
    assert study.summary.loc[0, ["success_low", "success_high"]].tolist() == pytest.approx(wilson)


@pytest.mark.parametrize("trials", [2, 50])
def test_equal_starts_are_seldom_called_different(trials):
    rng, wrong = np.random.default_rng(0), 0
    for _ in range(200):
        success = rng.random((2, trials)) < 0.5
        measures = {
            "iterations": rng.poisson(9, (2, trials)),
            "objective": 2.0 - success,
            "success": success,
            "ari": rng.random((2, trials)),
        }
        row = comparison_row(Pair("start", 1, 0), measures, family=5, exact=False)
        wrong += row["verdict"] != "no difference seen"
    assert wrong <= 10


def test_where_runs_stop_at_one_optimum_is_no_difference(iris):
    row = fcmsim.iterations(iris, starts="method1", tol=[1e-2, 1e-6]).comparisons.iloc[0]
    assert row["objective_high"] < 0
    assert (row["objective_verdict"], row["verdict"]) == ("no difference seen", "slower")


def test_time_includes_the_starts_own_cost(iris, monkeypatch):
    now = [0.0]

    def cheap(X, K, rng):
        return rng.dirichlet(np.ones(K), len(X))

    def costly(X, K, rng):
        now[0] += 2
        return X[::50]

    ticks = itertools.count()
    monkeypatch.setattr(runs, "_clock", lambda: lambda: now[0] + 1e-6 * next(ticks))
    study = fcmsim.iterations(iris, starts=[cheap, costly, "method1"], jobs=1)
    assert study.times["seconds_mean"].tolist() == pytest.approx([0, 2, 0], abs=1e-4)
    assert study.time_comparisons["verdict"].tolist() == ["worse", "not compared"]
    said = " ".join(fcmsim.show(study).split())
    assert "costly against cheap: it takes fewer iterations" in said
    assert "Time a trial of costly against cheap: more" in said


def test_times_hold_on_a_clock_that_ticks_every_15_ms(iris, monkeypatch):
    for name in ("thread_time", "process_time"):
        real = getattr(time, name)
        monkeypatch.setattr(time, name, lambda real=real: real() // 2**-6 * 2**-6)
    study = fcmsim.iterations(iris, starts="method1,kkz", trials=8, jobs=1)
    assert (study.time_batches[["seconds", "start_seconds"]] > 0).all(axis=None)
    assert "wall-clock time" in " ".join(fcmsim.show(study, details=True).split())


def test_time_leaves_out_what_a_start_loads_in_its_first_call(iris, monkeypatch):
    now = [0.0]

    def loading(X, K, rng):
        now[0] += 1 if now[0] else 1000
        return X[::50]

    monkeypatch.setattr(runs, "_clock", lambda: lambda: now[0])
    times = fcmsim.iterations(iris, starts=loading, trials=6, jobs=1).times
    assert times[["seconds_mean", "seconds_mean_ci", "batches"]].values.tolist() == [[1, 0, 4]]


def test_clusters_that_have_become_one_are_scored_as_one():
    X, y = load_iris(return_X_y=True)

    def twins(X, K, rng):
        return X[[0, 100, 100]] + 0.01 + 1e-7 * rng.normal(size=(3, 4))

    trials = fcmsim.iterations(X, truth=y, starts=twins, trials=3, max_iter=8).trials
    pair = fcmsim.fit(X, centers=X[[0, 100, 100]] + 0.01, m=2, solver="plain", max_iter=8)
    assert trials["collapsed"].all()
    assert len(set(pair.labels)) == 2
    assert trials["ari"].tolist() == pytest.approx([adjusted_rand_score(y, pair.labels)] * 3)


@pytest.mark.parametrize(("factor", "verdict"), [(1.4, "no difference seen"), (1.6, "worse")])
def test_a_steady_slowing_that_a_busy_machine_could_cause_is_no_difference(factor, verdict):
    times = [timed(np.array([(1, 8, seconds, 0)] * 4, runs.BATCH)) for seconds in (factor, 1)]
    assert time_comparison_row(*times, family=5, fair=True)["verdict"] == verdict


@pytest.mark.parametrize(
    "algorithm", ["fcm", "noise"]
)  # followed in a second run, and in the first
def test_a_curve_ends_where_its_trial_did(iris, algorithm):
    study = fcmsim.iterations(iris, starts="method2", algorithm=algorithm, trials=9)
    last = study.curves.groupby("trial").last()
    assert last["iteration"].tolist() == study.trials["iterations"].tolist()
    assert last["objective"].tolist() == pytest.approx(study.trials["objective"].tolist())


def test_precision_keeps_its_claim_on_a_heavy_tail():
    kept = 0
    for seed in range(200):
        rng = np.random.default_rng(seed)
        counts = rng.poisson(np.where(rng.random((1, 20_000)) < 0.02, 600, 20))
        trials = 50
        while (more := runner._next_count(5, 10**6, counts[:, :trials], 1000)[0]) > trials:
            trials = more
        kept += abs(counts[0, :trials].mean() - 31.6) <= 5
    assert kept >= 0.93 * 200


def test_precision_allows_for_a_trial_at_the_cap(iris):
    low, high = (
        fcmsim.iterations(iris, precision=5, max_iter=cap).summary["trials"][0]
        for cap in (100, 1000)
    )
    assert low == 50
    assert high > 2 * (1000 - 32) / 5 - 10


def test_precision_claims_no_trials_where_every_start_is_deterministic(iris):
    assert fcmsim.iterations(iris, starts="kkz,var-part", precision=1e-3).notes == []
    assert "put every mean" in fcmsim.iterations(iris, starts="kkz,method1", precision=5).notes[0]


def test_a_collapse_below_the_bound_is_blamed_on_m():
    X = load_digits().data
    merged, apart = (
        fcmsim.iterations(X, K=10, m=m, starts="method1", trials=3) for m in (1.4, 1.1)
    )
    assert "A lower `m`" in merged.notes[0]
    assert "attracts" not in merged.notes[0]
    assert apart.summary["collapsed"][0] == 0


def test_a_study_runs_the_textbook_form_and_a_collapse_is_no_success():
    X, how = load_wine().data, {"algorithm": "gustafson-kessel", "starts": "method1", "trials": 4}
    plain, none, ours = (fcmsim.iterations(X, ridge=ridge, **how) for ridge in (None, 0, "auto"))
    assert plain.trials.equals(none.trials)
    assert (plain.summary["collapsed"][0], ours.summary["collapsed"][0]) == (0, 4)
    assert plain.summary["success"][0] > 0 == ours.summary["success"][0]


def test_a_singular_start_is_a_failed_trial():
    X, y = load_iris(return_X_y=True)

    def sometimes_flat(X, K, rng):
        """Two rows alone make a cluster whose covariance has no inverse."""
        return np.eye(3)[y if rng.random() < 0.5 else np.where(np.arange(150) < 2, 0, y.clip(1))]

    study = fcmsim.iterations(
        X, truth=y, algorithm="gath-geva", starts=["kkz", sometimes_flat], trials=8, out="a"
    )
    trials, row = study.trials[1:], study.summary.iloc[1]
    lost = trials[trials["failed"]]
    assert 0 < len(lost) == row["failed"] < 8
    assert (lost["ari"].max(), row["capped"]) == (0, 0)
    for name in ("objective", "iterations"):
        assert row[f"{name}_mean"] == pytest.approx(trials[name][~trials["failed"]].mean())
    assert row["best"] <= 8 - len(lost)
    assert "failed" in fcmsim.show(study)
    assert 'ridge="auto"' in " ".join(study.notes)


def test_a_deterministic_start_runs_once_and_has_no_interval(iris, iris_csv):
    def first(X, K, rng):
        return X[::50]

    first.deterministic = True
    how = {"starts": ["kkz", "var-part", first, "method1"], "out": "a"}
    fcmsim.iterations(iris_csv, trials=150, **how)
    study = fcmsim.iterations(iris_csv, trials=200, **how)
    assert study.summary["trials"].tolist() == [1, 1, 1, 200]
    assert len(study.trials) == 203
    assert study.summary[["iterations_mean_ci", "success_low"]][:3].isna().all(axis=None)
    assert (study.times["start_seconds_mean"] > 0).all()
    assert "nan" not in fcmsim.show(study)

    exact, _, random = study.comparisons.to_dict("records")
    counts = study.trials["iterations"].to_numpy()
    assert exact["low"] == exact["high"] == counts[1] - counts[0]
    interval = stats.ttest_1samp(counts[3:] - counts[0], 0).confidence_interval(1 - 0.05 / 12)
    assert (random["low"], random["high"]) == pytest.approx(interval)
    assert fcmsim.verify("a", plugin=first) == []


@pytest.mark.parametrize(
    ("generator", "words"),
    [(lambda: np.random, "NumPy's global generator"), (np.random.default_rng, "two results")],
)
def test_a_start_that_draws_from_another_generator_is_refused(iris, generator, words):
    def stray(X, K, rng):
        return X[:K] + generator().normal(size=(K, 4))

    with pytest.raises(fcmsim.InputError, match=f"start stray.*{words}"):
        fcmsim.iterations(iris, starts=["method1", stray])
