"""What is kept of a record: stats, the time line, and the chosen channels and band."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from fcmsim.common import InputError
from fcmsim.common.context import Context
from fcmsim.common.values import InMemory
from fcmsim.records.reading import read_windows
from fcmsim.records.regimes import tables as regimes
from fcmsim.records.settings import Spectra
from fcmsim.records.windows.recipe import Recipe, feature_names

NOISE = np.random.default_rng(0).normal(size=4000)
SECONDS = np.arange(4000) / 20


def read(data, recipe=None, **more):
    if isinstance(data, dict):
        data = InMemory("r", pd.DataFrame({"t": SECONDS} | data))
    return read_windows(Spectra(data=data, window=200, **more), Context(), recipe)


def regime_loads(windows, numbers):
    return regimes.loads(windows, numbers, regimes.totals(windows, numbers))


@pytest.mark.parametrize("at", [400, 401, 500, 599])
def test_an_impact_or_a_step_shows_wherever_it_falls(at):
    rows = np.arange(4000)
    hit = read({"x": NOISE - 50 * (rows == at)}).stats
    assert hit.least.argmin() == 2
    assert (hit.least[2, 0], hit.least_at[2, 0]) == (NOISE[at] - 50, (at - 400) / 20)
    assert hit.peak[2, 0] == pytest.approx(hit.mean[2, 0] - hit.least[2, 0])
    step = read({"x": NOISE + 50 * (rows >= at)}).stats
    assert np.flatnonzero(step.jump > 40).tolist() == [2]
    assert step.jump_at[2, 0] == (at - 400) / 20
    assert step.last_level[3, 0] - step.first_level[1, 0] == pytest.approx(50, abs=1)


@pytest.mark.parametrize("overlap", [0, 0.5])
def test_all_time_is_accounted_for_and_no_overload_is_hidden(overlap):
    x = NOISE.copy()
    x[210:260], x[[270, 1050, 3990]] = np.nan, (70, 80, 90)
    frame = pd.DataFrame({"t": SECONDS, "x": x}).drop(range(1070, 1530))
    windows = read(InMemory("r", frame), overlap=overlap)
    line, stats = windows.timeline, windows.stats
    assert line["seconds"].sum() == pytest.approx(200)
    assert line.loc[line["reason"] == "gap", ["time", "seconds"]].values.tolist() == [[53.5, 23]]
    great = stats.greatest[:, 0] > 50
    times = (line["clock"] + stats.greatest_at[:, 0])[great].round(6)
    assert dict(zip(times, line["reason"][great], strict=True)) == {
        13.5: "dropout",
        52.5: "no whole window",
        199.5: "no whole window",
    }


def test_an_outage_between_files_shows_on_the_clock():
    for name, start in (("a", "2024-05-01 08:00"), ("b", "2024-05-01 20:00")):
        times = pd.date_range(start, periods=400, freq="50ms")
        pd.DataFrame({"at": times, "x": NOISE[:400]}).to_csv(f"{name}.csv", index=False)
    line = read(["a.csv", "b.csv"]).timeline
    assert (line["clock"] - 1_714_550_400).tolist() == [0, 10, 43_200, 43_210]
    assert line["dated"].all()


@pytest.mark.parametrize(("value", "reason"), [(3.0, "stuck gauge"), (np.nan, "dropout")])
def test_a_dead_gauge_gives_no_window_and_no_error(value, reason):
    dead, none = read({"x": value}, read({"x": NOISE}).recipe), np.zeros(0, int)
    assert (len(dead.X), dead.rejected["reason"].tolist()) == (0, [reason] * 20)
    tables = *regime_loads(dead, none), regimes.episodes(dead, none), regimes.trace(dead)
    assert all(table.empty for table in tables)


def test_a_code_is_over_range_whether_or_not_the_signal_decays_from_it():
    x = NOISE.copy()
    x[300], x[700:704] = 7999, (7999, 7999, 900, 90)
    assert np.flatnonzero(read({"x": x}).stats.over_range).tolist() == [1, 3]


@pytest.mark.parametrize("count", [1, 3, 20])
def test_main_hz_is_given_only_for_a_peak(count):
    def loads(x):
        return regime_loads(read({"x": x}, max_windows=count), np.ones(count, int))[0].iloc[0]

    assert np.isnan(loads(NOISE)["dominant_hz"])
    assert np.isnan(loads(NOISE.cumsum())["dominant_hz"])
    tone = loads(x := 9 + NOISE + 3 * np.sin(2 * np.pi * 7.3 * SECONDS))
    assert tone["dominant_hz"] == 7.3
    assert (tone["least"], tone["greatest"]) == (x[: 200 * count].min(), x[: 200 * count].max())


def test_a_thinned_trace_keeps_the_extremes(monkeypatch):
    monkeypatch.setattr(regimes, "MAX_TRACE_WINDOWS", 5)
    assert regimes.trace(read({"x": NOISE + 50 * (SECONDS == 15)}))["high x"].max() > 45


def test_a_pattern_finds_channels_whose_names_differ_between_files():
    for name in ("X097", "X105", "X118"):
        savemat(f"{name}.mat", {f"{name}_DE_time": NOISE, f"{name}_FE_time": NOISE[:99], "fs": 20})
    trained = read(["X097.mat", "X105.mat"], channel="*_de_time")
    assert (trained.recipe.channels, len(trained.X)) == (["X097_DE_time"], 40)
    assert np.array_equal(read("X118.mat", trained.recipe).X, trained.X[:20])


def test_channels_of_a_pattern_are_never_mixed_up():
    trained = read({"B-1 [kN]": NOISE, "A": NOISE, "B-2 [kN]": NOISE**2}, channel="B-*")
    again = read({"B-0": NOISE, "B-2": NOISE**2, "B-1": NOISE}, trained.recipe)
    assert np.array_equal(again.X, trained.X)
    with pytest.raises(InputError, match="cannot stand for"):
        read({"B-2": NOISE, "B-3": NOISE}, trained.recipe)


def test_a_renamed_gauge():
    trained, new = read({"bow [kN]": NOISE}), {"fore [kN]": NOISE, "aft [MPa]": NOISE}
    assert np.array_equal(read(new, trained.recipe, channel="fore").X, trained.X)
    for channel, words in (("aft", "in MPa"), ("fore,aft", "one for each")):
        with pytest.raises(InputError, match=words):
            read(new, trained.recipe, channel=channel)


def test_a_band():
    whole, part = (read({"x": NOISE}, features="amplitude", band=b) for b in (None, "0.5..2"))
    assert np.array_equal(part.X, whole.X[:, 5:21])
    assert feature_names(part.recipe)[::15] == ["x 0.5 Hz", "x 2 Hz"]
    assert np.array_equal(read({"x": NOISE}, part.recipe).X, part.X)
    for more in ({"band": "30..40"}, {"band": "1..2", "features": "autocorrelation"}):
        with pytest.raises(InputError, match="--band"):
            read({"x": NOISE}, **more)


@pytest.mark.parametrize(
    ("window", "step", "lag"), [(1000, 1000, 1), (1000, 700, 2), (1003, 501, 2), (50, 12, 4)]
)
def test_the_lag_is_that_of_the_first_window_apart(window, step, lag):
    assert Recipe(["a"], 1.0, True, window, step, "bands", []).lag == lag


def test_a_file_is_placed_by_its_first_window_since_its_clock_was_set():
    stamps = pd.Timestamp("2024-05-01") + pd.to_timedelta(SECONDS, "s")
    unset = stamps.where(SECONDS >= 20, stamps - pd.Timedelta(days=19_000))
    a = InMemory("a", pd.DataFrame({"at": unset, "x": NOISE}))
    b = InMemory("b", pd.DataFrame({"at": stamps + pd.Timedelta("60s"), "x": -NOISE}))
    assert read([b, a], read(b).recipe).timeline["file"].unique().tolist() == ["a", "b"]


def test_a_step_across_a_gap_is_no_jump_in_the_samples_left_over():
    frame = pd.DataFrame({"t": SECONDS, "x": NOISE + 50 * (SECONDS > 20)})
    assert np.nanmax(read(InMemory("r", frame[:700].drop(range(300, 600)))).stats.jump) < 10
