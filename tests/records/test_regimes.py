"""`--window auto` and `--features auto`, from `cluster` on to `predict` and `watch`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.metrics import adjusted_rand_score as ari

import fcmsim
from fcmsim.common.config import resolve
from fcmsim.common.context import Context
from fcmsim.common.values import InMemory
from fcmsim.core.engine.method import Method
from fcmsim.core.engine.prepared import prepare
from fcmsim.core.regimes.lasting import Lasting
from fcmsim.records.regimes import fitting
from fcmsim.records.regimes import window as sample
from fcmsim.records.regimes.view import succession
from fcmsim.records.settings import Spectra

STAYS = np.repeat([0, 1, 0, 1], [1530, 1240, 1460, 1770])


def noise(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape)


def sawtooth(seed):
    """It rises slowly in one regime and falls slowly in the other: the spectrum is the same."""
    phase = np.cumsum(1 + 0.3 * noise(seed, len(STAYS))) / 13 % 1
    return np.where(STAYS, phase, 1 - phase) + 0.02 * noise(seed + 1, len(STAYS))


def pump(seed, zero=0.0):
    """Only the flow's level tells its regimes apart, and the temperature drifts."""
    x, t = noise(seed, 2, len(STAYS)), np.arange(len(STAYS))
    return pd.DataFrame(
        {"flow": zero + 32 - 3 * STAYS + x[0], "heat": np.sin(t / 2000) + x[1] / 99}
    )


def cluster(X, **settings):
    return fcmsim.cluster(X, rate=1, jobs=1, **settings)


def by_sample(study):
    episodes = study.episodes
    return np.repeat(episodes["cluster"], episodes["seconds"].round().astype(int)).to_numpy()


def test_regimes_that_differ_in_shape_alone_are_found_with_no_setting():
    study = cluster(sawtooth(0))
    assert study.episodes["start"].tolist() == pytest.approx([0, 1530, 2770, 4230], abs=25)
    assert study.episodes["cluster"].nunique() == 2
    assert f"({study.model['record']['window']} samples): of " in study.read[0]
    bands = cluster(sawtooth(0), window=100, K=2, features="bands")
    assert ari(STAYS, by_sample(bands)) < 0.1


@pytest.mark.parametrize("K", ["1..5", 2])
@pytest.mark.parametrize("strengths", [3, np.geomspace(4, 30, 8)[:, None]])
def test_bursts_of_one_window_keep_one_cluster_of_their_own(K, strengths):
    x, bursts = noise(1, 120, 200), [5, 17, 31, 50, 52, 77, 98, 119]
    x[bursts] *= strengths
    labels = cluster(x.ravel(), window=200, K=K).memberships["cluster"]
    assert labels.tolist() == [1 + (t in bursts) for t in range(120)]


def test_regimes_may_change_at_every_window():
    truth = np.random.default_rng(0).integers(3, size=90)
    x = noise(2, 90, 200) * 4.0 ** truth[:, None]
    assert cluster(x.ravel(), window=200).memberships["cluster"].tolist() == list(truth + 1)


@pytest.mark.parametrize("memory", [0, 0.98])
@pytest.mark.parametrize("cut", [{}, {"window": 100}, {"window": 100, "overlap": "75%"}])
def test_stationary_noise_is_one_regime(memory, cut):
    study = cluster(lfilter([1], [1, -memory], noise(3, 6000)), K="1..4", **cut)
    assert set(study.memberships["cluster"]) == {1}
    assert any("No clusters found" in note for note in study.notes)


def test_an_episode_begins_within_its_window_and_the_episodes_fill_the_time():
    model = cluster(noise(4, len(STAYS)) * (1 + 9 * STAYS), window=200, K=2, out="model")
    later = fcmsim.predict("model", noise(5, len(STAYS)) * (1 + 9 * STAYS))
    for study in (model, later):
        assert np.flatnonzero(np.diff(by_sample(study))) == pytest.approx(
            [1530, 2770, 4230], abs=13
        )
        assert study.episodes["end"].tolist() == [*study.episodes["start"][1:], 6000]


def test_a_change_from_even_to_bursty_vibration_is_placed_closely():
    stays = np.arange(24_000) // 3130 % 2
    bursts = np.random.default_rng(0).standard_t(2.5, len(stays))
    bursts *= np.exp(np.sin(np.arange(len(stays)) / 30))
    x = np.where(stays, bursts, noise(1, len(stays)))
    starts = cluster(x, window=400, features="auto", K=2).episodes["start"][1:]
    assert np.abs(starts - 3130 * np.arange(1, 8)).mean() < 30


def test_a_level_that_steps_counts_and_a_new_zero_is_found():
    study = cluster(pump(0), channel=["flow", "heat"], window=50, out="model")
    assert ari(STAYS, by_sample(study)) > 0.97
    assert any(note.startswith("The level of flow moves") for note in study.notes)
    same = fcmsim.predict("model", pump(1)).memberships["cluster"]
    assert ari(STAYS[25::50], same) > 0.9
    for zero in (-40, 7):
        assert fcmsim.predict("model", pump(1, zero)).memberships["cluster"].equals(same)


@pytest.mark.parametrize("window", ["auto", 100])
def test_the_window_that_holds_a_clean_step_is_no_regime(window):
    study = cluster(noise(0, len(STAYS)) + 40 * STAYS, window=window)
    assert study.episodes["start"].tolist() == pytest.approx([0, 1530, 2770, 4230], abs=10)


def test_a_pure_tone_is_one_regime_and_noise_gives_as_many_as_are_asked_for():
    assert len(cluster(np.sin(np.arange(2400) * np.pi / 5), window=50).centers) == 1
    assert cluster(noise(0, 20_000), window=40, K=5).memberships["cluster"].nunique() == 5


def test_a_level_that_adds_nothing_is_left_out():
    x = noise(6, len(STAYS)) * (1 + 4 * STAYS) + 30 * STAYS
    weights = np.array(cluster(x, window=100).model["metric"]["weights"])
    assert weights.any()
    assert not weights[..., -1].any()


def test_a_new_zero_in_each_file_is_no_regime():
    for day in range(3):
        pd.DataFrame({"x": noise(day, 3000) + 50 * day}).to_csv(f"{day}.csv", index=False)
    study = cluster(["0.csv", "1.csv", "2.csv"], window=100)
    assert set(study.memberships["cluster"]) == {1}


def test_watch_in_polls_agrees_with_predict_where_time_and_the_zero_decide(run):
    def log(seed, zero):
        frame = pump(seed, zero).assign(**{"time [s]": np.arange(len(STAYS))})
        return frame.assign(flow=frame["flow"] + 2 * STAYS).to_csv(index=False)

    Path("old.csv").write_text(log(0, 0))
    run("cluster old.csv --channel flow --window 16 --overlap 50% --K 2 --out model")
    text, lines = log(1, 9), []
    for end in (len(text) // 7, len(text) // 2, len(text)):
        Path("new.csv").write_text(text[:end])
        said = run("watch model new.csv --out history --once --mute level").stdout
        lines += map(json.loads, said.splitlines())
    whole = fcmsim.predict("model", "new.csv", mute="level")
    assert [line["cluster"] for line in lines] == whole.memberships["cluster"].tolist()
    assert ari(STAYS, by_sample(whole)) > 0.9
    pd.testing.assert_frame_equal(fcmsim.load("history").episodes, whole.episodes)


def test_a_long_record_is_sampled_from_end_to_end(monkeypatch):
    monkeypatch.setattr(sample, "MAX_ROWS", 4096)
    ramp = InMemory("X", np.arange(50_000) + noise(0, 50_000) / 9)
    found = sample.sample_records(
        resolve(Spectra, {"data": ramp, "rate": 1, "time": "none"}), Context()
    )
    values = found.rows.values[0]
    assert 2048 <= len(values) <= 4096
    assert values[-1] > 45_000
    assert (found.rows.lost[1:] > 0).tolist() == (np.diff(values) > 9).tolist()


def test_other_searches_and_short_records_go_by_the_bands(refused):
    pd.DataFrame({"x": sawtooth(0)}).to_csv("x.csv", index=False)
    assert cluster("x.csv", window=100, K=2, start="method1").settings.features == "bands"
    short = cluster("x.csv", window=1000, K=2)
    assert (short.model["record"]["features"], short.model["metric"]) == ("bands", None)
    refused("cluster x.csv --rate 1 --features auto --band 0..0.2", "--band", "--features bands")
    refused("spectra x.csv --rate 1 --features auto", "spectra", "--features bands")


@pytest.mark.parametrize("part", ["weights", "centers", "shapes"])
def test_a_damaged_metric_is_refused(part, refused):
    model = json.loads(json.dumps(cluster(sawtooth(0), window=100, K=2).model))
    model["record" if part == "shapes" else "metric"][part][0].pop()
    Path("model.json").write_text(json.dumps(model))
    pd.DataFrame({"x": sawtooth(0)}).to_csv("x.csv", index=False)
    refused("predict model.json x.csv", "damaged")


def test_the_regimes_are_described_and_counted_in_turn(run):
    x = np.sin(np.arange(len(STAYS)) * 2 * np.pi * 0.1) * 10 * STAYS + noise(0, len(STAYS)) + 70
    pd.DataFrame({"x": x}).to_csv("x.csv", index=False)
    said = run("cluster x.csv --rate 1 --window 100 --K 2 --out model").stdout
    assert "2 2 25.2 min x 70.0 7.04 0.090 to 0.11" in " ".join(said.split())
    (table,) = succession(fcmsim.load("model"), {1: "calm", 2: "hum"})
    assert table.rows == [["calm", "", "2"], ["hum", "1", ""]]


def test_a_regime_that_wins_no_window_is_a_collapse():
    Z = noise(0, 100, 2) + np.repeat([[0], [9]], 50, axis=0)
    data = prepare(Z, allowed=Lasting.invariant_to)
    method = Method(1.5, Lasting(np.full(100, 0.45)), "plain", max_iter=1)
    centers = np.array([[0.0, 0], [9, 9], [30, -30]])
    assert fitting._run(data, centers, method)[0].collapsed
    assert not fitting._run(data, centers[:2], method)[0].collapsed
