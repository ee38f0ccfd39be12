"""From a simulated log to labelled regimes, and on to the next day's log."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import fcmsim
from fcmsim.common.context import Context
from fcmsim.common.values import InMemory
from fcmsim.monitor import novelty
from fcmsim.monitor.model import read_model
from fcmsim.monitor.settings import Predict
from fcmsim.records.reading import read_windows
from fcmsim.records.regimes.metric import channel_part

QUIETEST_FIRST = np.array(["open water", "level ice", "ramming"])


def truth_at(times, regimes):
    return regimes["regime"].to_numpy()[regimes["start"].searchsorted(times, "right") - 1]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    fcmsim.simulate(out=folder / "day1.csv")
    return fcmsim.cluster(
        folder / "day1.csv", channel="bow", window="10s", K=3, out=folder / "day1"
    )


@pytest.mark.parametrize("seed", range(5))
def test_regimes_are_found_despite_a_gap_and_dropouts(seed):
    log, regimes = fcmsim.simulate(seed=seed)
    for first, length in [(7000 * i, 4) for i in range(1, 40)] + [(200_600, 300)]:
        log.iloc[first : first + length, 1] = np.nan
    study = fcmsim.cluster(log.drop(range(100_500, 109_500)), channel="bow", window="10s", K=3)
    found = study.memberships
    assert adjusted_rand_score(truth_at(found["time"] + 5, regimes), found["cluster"]) >= 0.9
    assert len(study.rejected) == 1
    assert not ((study.episodes["start"] < 1095) & (study.episodes["end"] > 1005)).any()
    assert not study.trace["seconds"].between(1005, 1094.99).any()


@pytest.mark.parametrize("overlap", [0, 0.5])
def test_what_a_cluster_means(overlap):
    t = np.arange(12_000) / 100
    loud = (t >= 30) & (t < 70)
    x = 50 + np.where(loud, 8 * np.sin(2 * np.pi * 5 * t), np.sin(2 * np.pi * 12.5 * t))
    frame = pd.DataFrame({"t": t, "bow (kN)": x + np.random.default_rng(0).normal(0, 1e-3, len(t))})
    study = fcmsim.cluster(frame, window="10s", K=2, overlap=overlap)
    assert [*study.episodes["start"], 120] == [0, *study.episodes["end"]]
    if not overlap:
        assert study.episodes[["cluster", "end"]].values.tolist() == [[1, 30], [2, 70], [1, 120]]
        expected = [[2 / 3, 0.5**0.5, 1, 12.5], [1 / 3, 32**0.5, 8, 5]]
        stats = study.clusters[["share", "rms", "peak", "dominant_hz"]].to_numpy()
        assert stats == pytest.approx(np.array(expected), rel=0.01)
        assert study.clusters["unit"].tolist() == ["kN", "kN"]


def test_another_log_is_labelled_and_a_new_tone_is_not(trained):
    log, regimes = fcmsim.simulate(seed=1)
    found = fcmsim.predict(trained.folder, log).memberships
    truth = truth_at(found["time"], regimes)
    single = truth == truth_at(found["time"] + 10, regimes)
    assert (QUIETEST_FIRST[found["cluster"] - 1] == truth)[single].mean() >= 0.95
    assert found["unfamiliar"].mean() <= 0.05

    log["bow [um/m]"] += 2 * np.sin(2 * np.pi * 31 * log["time [s]"])
    study = fcmsim.predict(trained.folder, log)
    assert study.memberships["unfamiliar"].mean() >= 0.9
    assert study.summary["size"].sum() + study.summary["unfamiliar"].sum() == 360
    assert "unfamiliar" in fcmsim.show(study)


def test_the_training_file_gives_the_training_memberships(trained):
    again = fcmsim.predict(trained.folder, trained.settings.data).memberships
    assert (again["cluster"] == trained.memberships["cluster"]).mean() > 0.99  # without hindsight
    bands = fcmsim.cluster(fcmsim.simulate()[0], channel="bow", window="10s", K=3, features="bands")
    again = fcmsim.predict(bands, fcmsim.simulate()[0]).memberships
    pd.testing.assert_frame_equal(again[bands.memberships.columns], bands.memberships, atol=1e-12)


def test_a_window_is_treated_the_same_whatever_follows(trained):
    alone = fcmsim.predict(trained.folder, fcmsim.simulate()[0][:1000]).memberships
    whole = fcmsim.predict(trained.folder, fcmsim.simulate()[0]).memberships
    assert alone["u1"][0] == pytest.approx(whole["u1"][0], abs=1e-12)


def test_another_rate_or_unit_is_refused(trained, refused):
    fcmsim.simulate(minutes=1, rate=50, out="slow.csv")
    refused(f"predict {trained.folder} slow.csv", "50 Hz", "100 Hz")
    log = fcmsim.simulate(minutes=1)[0]
    log.set_axis(["time", "Bow (MPa)", "m"], axis=1).to_csv("stress.csv")
    refused(f"predict {trained.folder} stress.csv", "MPa", "um/m")
    assert (
        len(
            fcmsim.predict(trained.folder, log.set_axis(["t", "BOW [µε]", "m"], axis=1)).memberships
        )
        == 6
    )


def test_no_flag_is_repeated(run):
    x = fcmsim.simulate(minutes=5)[0][["bow [um/m]"]]
    x.iloc[5:8] = -9999
    x.to_csv("r.csv", index=False)
    run(
        "cluster r.csv --rate 100 --missing -9999 --window 5s --overlap 50% "
        "--features db --standardize --K 2 --out a"
    )
    run("predict a r.csv --out b")
    assert fcmsim.load("b").memberships["u1"].tolist() == pytest.approx(
        fcmsim.load("a").memberships["u1"].tolist()
    )


def test_table_columns_are_matched_by_name(iris_csv, run, refused):
    run(f"cluster {iris_csv} --K 3 --standardize --out a")
    table = pd.read_csv(iris_csv)
    table.loc[0, "sw"] = 40
    table.iloc[:, ::-1].rename(columns=str.upper).assign(cluster=7.5).to_csv(
        "new.csv", sep=";", index=False
    )
    found, before = fcmsim.predict("a", "new.csv").memberships, fcmsim.load("a").memberships
    assert found["u2"][1:].tolist() == pytest.approx(before["u2"][1:].tolist())
    assert found["unfamiliar"][0]
    assert found["input_cluster"][0] == 7.5
    assert fcmsim.load("a").centers["sl"].between(5, 7).all()
    table.drop(columns="pw").to_csv("less.csv", index=False)
    refused("predict a less.csv", "'pw'")


@pytest.mark.parametrize(
    ("change", "words"),
    [({"format_version": 99}, "newer"), ({"centers": [[1]]}, "damaged"), ({"m": "x"}, "damaged")],
)
def test_a_damaged_model(trained, refused, write, change, words):
    write("a/model.json", json.dumps(trained.model | change))
    refused(f"predict a {trained.settings.data[0]}", words)


@pytest.mark.parametrize("features", ["bands", "periodogram"])
def test_spectra_read_back_as_a_table_give_the_same_result(run, features):
    run("simulate --minutes 10 --out r.csv")
    flags = f"r.csv --channel bow --window 1000 --features {features}"
    run(f"spectra {flags} --out s")
    run(f"cluster {flags} --K 3 --out direct")
    run("cluster s/spectra.csv --K 3 --out table")
    direct, table = fcmsim.load("direct"), fcmsim.load("table")
    pd.testing.assert_frame_equal(
        table.memberships.drop(columns="rms"), direct.memberships.iloc[:, :-4], atol=1e-12
    )
    pd.testing.assert_frame_equal(
        table.centers.set_axis(direct.centers.columns, axis=1), direct.centers
    )


def test_simulate_is_seeded_and_overwrites_nothing(run, refused):
    run("simulate --minutes 1 --out logs/a.csv.gz")
    first = Path("logs/a.csv.gz").read_bytes()
    run("simulate --minutes 1 --out logs/a.csv.gz")
    refused("simulate --minutes 1 --seed 1 --out logs/a.csv.gz", "--force")
    assert Path("logs/a.csv.gz").read_bytes() == first
    assert set(pd.read_csv("logs/a.regimes.csv")["regime"]) == set(QUIETEST_FIRST)
    run("simulate --minutes 1 --seed 1 --out logs/a.csv.gz --force")
    assert Path("logs/a.csv.gz").read_bytes() != first


@pytest.mark.parametrize("lag", [1, 4])
def test_the_limit_comes_from_windows_that_share_no_sample(lag):
    X, labels = np.random.default_rng(0).standard_t(2, (60, 5)), np.arange(60) // 10 % 2
    prior = novelty.PRIOR * sum(30 * X[labels == k].var(axis=0) for k in (0, 1)) / 58
    scores = []
    for i, x in enumerate(X):
        rest = X[(labels == labels[i]) & (abs(np.arange(60) - i) >= lag)]
        variance = (len(rest) * rest.var(axis=0) + prior) / (len(rest) - 1 + novelty.PRIOR)
        scores.append(max(abs(x - rest.mean(axis=0)) / np.sqrt(variance)))
    usual = novelty.learn(X, labels, np.zeros((2, 5)), True, lag)
    assert usual.limit == pytest.approx(np.quantile(scores, 0.99))


def test_the_coordinates_of_many_windows_take_less_memory_than_the_windows():
    noise = np.random.default_rng(0).normal(size=128 * 4000)
    study = fcmsim.cluster(noise[:12_800], rate=10, window=128, K=2)
    model = read_model(InMemory("model", study.model))
    settings = Predict(result="model", data=[InMemory("noise", noise)], rate=10)
    windows = read_windows(settings, Context(), model.record)
    tracemalloc.start()
    channel_part(windows, 0, np.array(model.metric.weights[0]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < windows.shapes.nbytes + windows.X.nbytes
