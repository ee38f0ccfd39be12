"""Sweeps, intervals, precision, extension and replay."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fcmsim
from fcmsim.core.engine import fused
from fcmsim.studies.statistics.intervals import difference
from fcmsim.studies.trials.runs import RunCell
from tests.conftest import ROOT


def counts(study, **setting):
    trials = study.trials
    return trials[(trials[list(setting)] == pd.Series(setting)).all(axis=1)][
        "iterations"
    ].to_numpy()


def test_a_setting_gives_the_same_trials_in_any_sweep(iris):
    sweep = fcmsim.iterations(
        iris, K="2..3", m=[1.5, 2], starts="dirichlet,method2", stop="all", trials=20
    )
    alone = fcmsim.iterations(iris, K=3, m=2, starts="method2", trials=20)
    assert len(sweep.summary) == 32
    assert np.array_equal(
        counts(sweep, K=3, m=2, start="method2", stop="membership"), counts(alone, K=3)
    )


def test_settings_share_their_starts_and_intervals_allow_for_their_number(iris):
    study = fcmsim.iterations(iris, starts="method1", tol="1e-3..1e-5", trials=100)
    loose, tight = counts(study, tol=1e-3), counts(study, tol=1e-5)
    assert (tight > loose).all()
    expected = stats.ttest_rel(tight, loose).confidence_interval(1 - 0.05 / (2 * 4))  # 4 measures
    assert study.comparisons.loc[1, ["low", "high"]].tolist() == pytest.approx(list(expected))


def test_intervals_cover():
    rng = np.random.default_rng(0)

    def compare(trials):
        return difference(rng.poisson(31, trials), rng.poisson(30, trials), 1)

    assert np.mean([d.low < 1 < d.high for d in map(compare, [50] * 2000)]) == pytest.approx(
        0.95, abs=0.02
    )


def test_the_verdict(iris):
    unclear = " ".join(
        fcmsim.show(fcmsim.iterations(iris, starts="method2,normalized", trials=10)).split()
    )
    assert "normalized against Method 2: no difference seen in 10 trials" in unclear
    clear = fcmsim.show(fcmsim.iterations(iris, starts="method1", solver="all"))
    assert "accelerated against plain: it takes fewer iterations" in clear
    assert "mislead" not in clear


def test_capped_and_collapsed_trials_are_counted_and_said(iris):
    capped = fcmsim.iterations(iris, max_iter=5)
    assert capped.summary[["iterations_mean", "capped"]].values.tolist() == [[5, 50]] * 2
    assert "100 trials hit the cap" in fcmsim.show(capped)
    assert "† marks entries" in " ".join(fcmsim.show(capped).split())
    noise = fcmsim.iterations(np.random.default_rng(0).normal(size=(40, 501)))
    assert noise.summary["collapsed"].tolist() == [50, 50]
    assert "100 trials collapsed" in fcmsim.show(noise)
    assert "m < 1.0" in noise.notes[0]


def test_precision_adds_trials_up_to_the_cap(iris):
    study = fcmsim.iterations(iris, precision=0.3)
    trials = int(study.summary["trials"][0])
    assert 0.05 < stats.t.ppf(0.975, trials - 1) * study.summary["iterations_mean_se"].max() <= 0.3
    pd.testing.assert_frame_equal(study.trials, fcmsim.iterations(iris, trials=trials).trials)
    capped = fcmsim.init_stats(K=3, precision=1e-6, max_trials=1500)
    pd.testing.assert_frame_equal(capped.summary, fcmsim.init_stats(K=3, trials=1500).summary)
    assert "cap at 1,500" in capped.notes[0]


def test_precision_distrusts_a_few_equal_counts():
    study = fcmsim.iterations(
        [0, 1, 9, 10], K=2, starts="kmeans++", trials=2, precision=0.01, seed=1
    )
    assert study.summary["trials"][0] > 300


def test_stopping_early_at_a_worse_objective_is_no_win(iris):
    study = fcmsim.iterations(iris * 1e-4, stop="objective", starts="kmeans++,method2")
    (row,) = study.comparisons.to_dict("records")
    assert (row["iterations_verdict"], row["verdict"]) == ("better", "worse")
    assert "Method 2 is worse than kmeans++: it ends at a higher" in fcmsim.show(study)
    assert (
        fcmsim.iterations([0, 0, 10, 10], K=2, starts="method1,samples").summary["best"].min() == 50
    )


def test_raising_the_trials_extends_a_study(run, iris_csv, monkeypatch):
    run(f"iterations {iris_csv} --trials 700 --jobs 1 --out whole")
    run(f"iterations {iris_csv} --trials 300 --jobs 1 --out grown")
    ran, real = [], RunCell.run
    monkeypatch.setattr(RunCell, "run", lambda *given: ran.append(given[2]) or real(*given))
    run(f"iterations {iris_csv} --trials 700 --jobs 1 --out grown")
    assert Path("grown/trials.csv").read_bytes() == Path("whole/trials.csv").read_bytes()
    assert min(ran) == 2  # blocks of 144: two were whole


def test_replay(run, refused, iris_csv, iris):
    run(f"iterations {iris_csv} --starts method2,kmeans++ --solver all --trials 200 --out a")
    again, stored = fcmsim.replay("a", 170), fcmsim.load("a").trials
    columns = ["iterations", "objective", "converged"]
    assert (
        again.summary[columns].values.tolist()
        == stored[stored["trial"] == 170][columns].values.tolist()
    )
    assert len(again.passes) == again.summary["iterations"].sum()

    U0 = again.start[again.start["start"] == "method2"][["u1", "u2", "u3"]]
    fit = fcmsim.fit(iris, start=U0, m=2, solver="plain", max_iter=4)
    assert fit.objective == pytest.approx(again.passes["objective"][3])
    assert "pass by pass" in run("replay a --trial 170").stdout
    refused("replay a --trial 201", "1 to 200")
    Path("a/config.yaml").write_text(
        Path("a/config.yaml").read_text().replace("seed: 0", "seed: 1")
    )
    refused("replay a --trial 170", "config.yaml changed")


def test_settings_are_plain_text_but_in_the_trials(iris_csv):
    study = fcmsim.iterations(iris_csv, K=3, trials=2, out="r")
    again = fcmsim.replay("r", trial=1)
    for table in study.curves, study.time_batches, again.summary, again.passes:
        assert (table["start"] + ", " + table["solver"])[0] == "method1, plain"


def test_loading_the_kernel_for_failed_trials_is_not_timed(iris, monkeypatch):
    kernel, loaded = fused.compiled, set()

    def slow_to_load(name):
        began = time.thread_time()
        while name not in loaded and time.thread_time() - began < 0.1:
            pass
        loaded.add(name)
        return kernel(name)

    monkeypatch.setattr(fused, "compiled", slow_to_load)
    monkeypatch.setattr("fcmsim.studies.trials.runs._warm", set())
    study = fcmsim.iterations(iris[::10], K=4, algorithm="gath-geva", trials=6, jobs=1)
    assert study.summary["failed"].all()
    assert study.time_batches["seconds"].max() < 0.1


NO_IMPORT_WHILE_TIMED = """
import sys
from fcmsim.app.cli.main import main
from fcmsim.studies.trials import runs

def solved(*given, solve=runs._solved):
    before = set(sys.modules)
    ends = solve(*given)
    assert set(sys.modules) == before
    return ends

runs._solved = solved
main()
"""


def test_an_import_for_a_large_batch_is_not_timed():
    data = ROOT / "data/simulated-periodograms.csv"
    words = ["iterations", data, "--trials", "600", "--jobs", "1"]
    subprocess.run([sys.executable, "-c", NO_IMPORT_WHILE_TIMED, *words], check=True)


def test_replay_of_table_1(run):
    run("init-stats --K 4 --trials 900 --out a")
    stored = fcmsim.load("a").trials
    assert fcmsim.replay("a", 800).summary["r"].tolist() == pytest.approx(
        stored[stored["trial"] == 800]["r"].tolist()
    )
