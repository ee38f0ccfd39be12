"""Fatigue against the `rainflow` package and the standard; extremes against known tails."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rainflow
from scipy import stats

import fcmsim
from fcmsim.monitor.loads import return_values
from fcmsim.monitor.loads.view import answers, events
from fcmsim.monitor.view import overview
from fcmsim.records.simulator import simulate
from tests.monitor.test_gauges import RATE, REGIME, WINDOW, hull, trained


@pytest.fixture(scope="module")
def model():
    return trained(hull(0, 2))


@pytest.fixture
def log():
    return hull(1, 2)[:8950]


def damage(x, slope=3):
    return sum(count * size**slope for size, count in rainflow.count_cycles(list(x)))


def of_gauge(study, title="G1"):
    return study.fatigue.query("channel == @title")["damage"].sum()


def test_the_worked_example_of_astm_e1049():
    points = [-2, 1, -3, 5, -1, 3, -4, 4, -2]
    x = np.interp(np.arange(81) / 10, np.arange(9), points)
    study = fcmsim.cluster(x, rate=1, window=16, K=1, features="bands", sn_slope=3)
    counts = study.cycles.groupby("range")["count"].sum().to_dict()
    assert counts == {3: 0.5, 4: 1.5, 6: 0.5, 8: 1, 9: 0.5}
    assert study.fatigue["damage"].sum() == 0.5 * 27 + 1.5 * 64 + 0.5 * 216 + 512 + 0.5 * 729


@pytest.mark.parametrize("overlap", [0, 0.7])
def test_damage_and_cycles_equal_the_package(log, overlap):
    log["G2"] = (log["G2"] / 2).round()  # with plateaus and equal ranges
    study = trained(log, overlap=overlap, sn_slope=3.5, K=2, names=[])
    for title in ("G1", "G2"):
        assert of_gauge(study, title) == pytest.approx(damage(log[title], 3.5), rel=1e-9)
    expected = Counter(dict(rainflow.count_cycles(list(log["G2"]))))
    ours = study.cycles.query("channel == 'G2'").groupby("range")["count"].sum()
    assert ours[:16.0].to_dict() == {size: n for size, n in expected.items() if 0 < size <= 16}
    assert ours.sum() == expected.total() - expected[0]
    assert study.fatigue["hours"].sum() == pytest.approx(2 * len(log) / RATE / 3600)


def test_the_count_runs_across_files_and_polls_and_starts_again_at_a_gap(model, log):
    log.loc[2030:2079, "G1"] = np.nan
    log = log.drop(range(5000, 5130))
    pieces = log["G1"].loc[:2029], log["G1"].loc[2080:4999], log["G1"].loc[5130:]
    expected = pytest.approx(sum(map(damage, pieces)), rel=1e-9)
    for name, part in (("a", log[:1234]), ("b", log[1234:7001]), ("c", log[7001:])):
        part.to_csv(f"{name}.csv", index=False)
    assert of_gauge(fcmsim.predict(model, "?.csv", sn_slope=3)) == expected

    content = log.to_csv(index=False).encode()
    for end in (30_011, 100_003, None):
        Path("log.csv").write_bytes(content[:end])
        fcmsim.watch(model, "log.csv", out="h", once=True, sn_slope=3, silence="1ms")
    ours, whole = fcmsim.load("h"), fcmsim.predict(model, "log.csv", sn_slope=3)
    assert of_gauge(ours) == expected
    for name in ("fatigue", "cycles"):
        pd.testing.assert_frame_equal(ours.tables[name], whole.tables[name])


@pytest.mark.parametrize("sign", [1, -1])
def test_a_cycle_belongs_to_the_regime_that_caused_it(model, log, sign):
    """The calm after a blow has the other end of its cycle."""
    log = log[:4000].copy()
    log.loc[2500, "G1"] += 1500 * sign
    log.loc[3300:, "G1"] -= sign * np.linspace(0, 400, 700)
    table = fcmsim.predict(model, log, sn_slope=3, threshold=1e9).fatigue.query("channel == 'G1'")
    assert table["damage"].sum() == pytest.approx(damage(log["G1"]), rel=1e-9)
    assert table["damage"].iloc[2] > 0.99 * table["damage"].sum()


def test_the_damage_of_each_state(model, log):
    log.loc[:799, "G1"] += 40 * np.sin(2.4 * np.arange(800))
    study = fcmsim.predict(model, log, sn_slope=3)
    table = study.fatigue.query("channel == 'G1'")
    assert table["state"].tolist() == ["known"] * 3 + ["unfamiliar", "unclassified"]
    assert table["name"].tolist()[:3] == ["calm", "ice", "ramming"]
    ramming = np.split(log["G1"].to_numpy(), np.arange(1000, 9000, 1000))[2::3]
    assert table["damage"].iloc[2] == pytest.approx(sum(map(damage, ramming)), rel=0.08)
    assert table["damage"].iloc[0] < 1e-2 * table["damage"].iloc[2]
    assert "no class approval" in " ".join(fcmsim.show(study).split())


def test_two_slopes_a_constant_and_a_factor(model, log, run, refused):
    curve = {"sn_slope": "3,5", "sn_knee": 10, "sn_constant": 1e12, "stress_factor": 0.2}
    size, count = np.transpose(rainflow.count_cycles(list(0.2 * log["G1"])))
    expected = count @ np.where(size < 10, size**5 / 100, size**3) / 1e12
    assert of_gauge(fcmsim.predict(model, log, **curve)) == pytest.approx(expected, rel=1e-9)
    fcmsim.save(model, "m")
    log.to_csv("log.csv", index=False)
    refused("predict m log.csv --sn-slope 3,5", "--sn-knee")
    refused("predict m log.csv --context score", "SCORE")
    refused("predict m log.csv --sn-constant 1e12", "--sn-slope")


def test_a_history_says_what_it_has_not_stored(model, log):
    for end, slope in ((3000, ()), (6000, 4), (None, 3)):
        log[:end].to_csv("log.csv", index=False)
        fcmsim.watch(model, "log.csv", out="h", once=True, sn_slope=slope)
    study = fcmsim.load("h")
    assert of_gauge(study) == pytest.approx(damage(log["G1"][3000:8900]), rel=0.02)
    assert ["binned ranges" in study.notes[0], "leaves out 0.0833 h" in study.notes[1]] == [
        True
    ] * 2


def test_measured_records(records):
    for file, channel in (("bridge/load_01.csv.zip", 1), ("ship-repeats/2111.csv.gz", 9)):
        x = pd.read_csv(records / file).iloc[:, channel]
        study = fcmsim.cluster(records / file, channel=x.name, window=1000, K=2, sn_slope=3)
        assert study.fatigue["damage"].sum() == pytest.approx(damage(x), rel=1e-9)


@pytest.mark.parametrize("law", [stats.expon(1), stats.rayleigh(), stats.lognorm(0.3)])
def test_the_interval_of_a_return_value_covers(law):
    peaks = np.sort(law.rvs((300, 400), random_state=np.random.default_rng(1)))[:, ::-1]
    for times in (0.02, 5):  # near the threshold, most of the doubt is in how often it is passed
        found = [return_values.fitted(own, 400).return_value(times) for own in peaks]
        _, low, high = np.transpose(found) / law.isf(1 / (400 * times))
        assert np.mean((low <= 1) & (high >= 1)) >= 0.93
        assert np.median(high / low) < 3


def sea(hours, seed=0):
    """Gaussian, of unit variance, with waves of 9 to 16 s, at 5 Hz."""
    hz = np.fft.rfftfreq(count := round(hours * 18_000), 0.2)
    gain = (hz > 1 / 16) & (hz < 1 / 9)
    return (
        np.fft.irfft(np.fft.rfft(np.random.default_rng(seed).normal(size=count)) * gain)
        / gain.mean() ** 0.5
    )


@pytest.mark.parametrize("window", ["2s", "60s"])
def test_the_largest_wave_to_expect_is_that_of_rice(window):
    x = sea(6) + np.linspace(50, 53, 108_000)
    study = fcmsim.cluster(x, rate=5, window=window, K=1, features="bands", exposure="10d")
    found = study.return_values.query("state == 'all'")
    true = np.sqrt(2 * np.log(2 * 3600 / 11.4 * found["hours"]))
    assert found["hours"].tolist() == [1, 24]
    assert ((found["low"] < true) & (true < found["high"])).all()
    assert found["value"].tolist() == pytest.approx(true, rel=0.1)
    assert study.events["peak"].max() == pytest.approx(abs(sea(6)).max(), rel=0.1)
    said = "It would take a record of 48 h to say what peak to expect in 10 days."
    assert said in " ".join(fcmsim.show(study).split())


def test_a_few_windows_give_no_return_value():
    study = fcmsim.cluster(sea(0.5), rate=5, window="60s", K=1, features="bands")
    assert study.return_values.empty
    assert 0.7 <= study.withheld["needed_hours"][0] < 1


@pytest.fixture(scope="module")
def hour():
    return simulate(3600, 20, 0).bow


def test_the_regimes_of_the_simulator_agree_with_the_whole(hour):
    study = fcmsim.cluster(hour, rate=20, window="10s", K=3, sn_slope=3)
    water, ice, ramming, whole = study.return_values.query("hours == 1").itertuples()
    assert water.high < ice.low < ice.high < ramming.low
    assert whole.value <= ramming.value < 1.3 * whole.value
    assert study.withheld.query("state == 'all'")["hours"].tolist() == [24]


def test_a_blow_at_the_end_of_open_water_is_booked_to_the_ramming():
    study = fcmsim.cluster(simulate(1800, 20, 3024).bow, rate=20, window="10s", K=3, sn_slope=3)
    assert study.clusters["peak"][0] > 400
    water, ice, _ = study.fatigue["damage_per_hour"]
    assert water < 0.02 * ice


def test_no_peak_is_expected_of_a_clipped_gauge(hour):
    rail = np.sort(hour)[-6]  # too few samples to pile up in any window
    study = fcmsim.cluster(
        np.minimum(hour, rail), rate=20, window="10s", K=3, features="bands", sn_slope=3
    )
    assert study.return_values.empty
    assert "were not measured" in " ".join(fcmsim.show(study).split())
    once = sea(1)
    once[5000:5100] = np.minimum(7 * np.sin(np.arange(100) / 31.5), 6)
    for x, clipped in ((once, True), ((3 * sea(1)).round(), False)):  # a coarse gauge has ties too
        study = fcmsim.cluster(x, rate=5, window="20s", K=1, features="bands")
        assert study.return_values.empty == clipped


def test_drift_is_of_the_quiet_windows_so_a_load_is_none():
    noise = np.random.default_rng(0).normal(size=(40, 100))
    loaded = np.arange(40)[:, None] % 2
    growing = np.linspace(0, 200, 40)[:, None]
    x = (noise + loaded * (10 * noise + growing)).ravel()
    study = fcmsim.cluster(x, rate=10, window=100, K=2, features="bands")
    assert abs(study.extremes["drift"][0]) < 1


def test_a_gap_is_no_clipping():
    log = pd.DataFrame({"time [s]": np.arange(len(x := sea(1))) / 5, "G": x})
    study = fcmsim.cluster(log.drop(range(900, 1500)), window="20s", K=1, features="bands")
    assert len(study.outages.query("reason == 'gap'")) == 1
    assert len(study.return_values)


def test_damage_without_a_constant_is_called_relative(model, log):
    for constant, relative in ((1, True), (1e12, False)):
        said = fcmsim.show(fcmsim.predict(model, log, sn_slope=3, sn_constant=constant))
        assert ("`sn_constant`" in said) == relative


def test_a_record_ends_with_its_last_window_though_they_overlap():
    x = sea(1)[:3000]
    log = pd.DataFrame({"time": pd.date_range("2026-01-05", periods=len(x), freq="200ms"), "G": x})
    study = fcmsim.cluster(log, window="20s", overlap=0.5, K=1, features="bands")
    assert "from 2026-01-05 00:00:00 to 2026-01-05 00:10:00 " in overview(study)[0]


def test_half_hours_and_shares_of_a_limit(model, log):
    log["time"] += 1500
    log["time"] = pd.to_datetime(log["time"], unit="s", origin="2026-03-01")
    study = fcmsim.predict(model, log, limit="G1=-1000..500")
    first, second = study.half_hours.query("channel == 'G1'").to_dict("records")
    assert (first["start"], first["seconds"], second["seconds"]) == (
        "2026-03-01 00:00:00",
        300,
        595,
    )
    x = log["G1"][3000:]
    ours = [second[name] for name in ("mean", "deviation", "least", "greatest")]
    assert ours == pytest.approx([x.mean(), x.std(ddof=0), x.min(), x.max()])
    assert study.extremes["limit_share"].fillna(-1).tolist() == [log["G1"].max() / 500, -1]


def test_context_from_the_same_file_or_from_its_own(model, log):
    speed = np.array([12.0, 7, 3])[REGIME.repeat(WINDOW)[: len(log)]]
    pd.DataFrame({"time [s]": log["time"], "SOG [kn]": speed})[::13].to_csv("nav.csv", index=False)
    log.to_csv("plain.csv", index=False)
    log.assign(SOG=np.where(log.index % 10, np.nan, speed)).to_csv("log.csv", index=False)
    lines = []
    fcmsim.watch(model, "log.csv", out="h", once=True, context="SOG", on_line=lines.append)
    assert [line["SOG"] for line in lines] == speed[:8900:WINDOW].tolist()
    apart = fcmsim.predict(model, ["nav.csv", "plain.csv"], context="SOG", out="p")
    for study in (fcmsim.predict(model, "log.csv", context="SOG"), apart, fcmsim.load("h")):
        assert study.memberships["SOG"].tolist() == speed[:8900:WINDOW].tolist()
        known = study.context.query("state == 'known'")
        assert known[["low", "name"]].values.tolist() == [[3, "ramming"], [7, "ice"], [12, "calm"]]
        assert "came at SOG 3" in fcmsim.show(study)
    assert [entry["file"] for entry in apart.inputs[:2]] == ["nav.csv", "plain.csv"]
    assert (
        trained("log.csv", channel="*", context="SOG").model["centers"]
        == trained(log).model["centers"]
    )
    with pytest.raises(fcmsim.InputError, match="names STW"):
        fcmsim.predict(model, "log.csv", context="STW")


def test_66_gauges_print_one_screen_with_the_worst_first(run):
    fcmsim.save(trained(hull(0, 66)[:3000]), "m")
    log = hull(1, 66)[:3000].assign(SOG=np.arange(3000) / 300)
    log.iloc[1000:, 30:40] = np.nan
    log.loc[500, "G60"] = 5000
    log.to_csv("log.csv", index=False)
    printed = run("predict m log.csv --sn-slope 3 --context SOG --exposure 1y --limit 900").output
    assert len(printed.splitlines()) <= 60
    assert printed.split("worst 5 of 66 gauges")[1].splitlines()[4].startswith("G60")


def test_a_prediction_says_that_training_found_no_clusters():
    x = np.random.default_rng(0).normal(size=10_000)
    model = fcmsim.cluster(x, rate=10, window=100, K=2, features="bands")
    assert fcmsim.predict(model, x).notes[0].startswith("No clusters were found")


def test_a_stress_factor_for_each_gauge(log, run, refused):
    titles = {"G1": "deck [um/m]", "G2": "web [MPa]"}
    log.rename(columns=titles).to_csv("log.csv", index=False)
    run("cluster log.csv --channel * --window 10s --K 3 --features bands --out m")
    for factors in (["deck*=0.2", "web=1"], {"web": 1, "*": 0.2}):
        study = fcmsim.predict("m", "log.csv", sn_slope=3, stress_factor=factors)
        assert of_gauge(study, "deck [um/m]") == pytest.approx(damage(0.2 * log["G1"]), rel=1e-9)
        assert of_gauge(study, "web [MPa]") == pytest.approx(damage(log["G2"]), rel=1e-9)
    for command in ("predict m log.csv --sn-slope 3", "watch m log.csv --out h --sn-slope 3"):
        refused(f"{command} --stress-factor 0.2", "One factor cannot")
        refused(f"{command} --sn-constant 1e12", "One factor cannot")
        refused(f"{command} --stress-factor web=1", "no factor for deck")
        refused(f"{command} --stress-factor keel=1", "names keel")
        refused(f"{command} --sn-constant 12.164", "logarithm", "1.4588e+12")
    assert not Path("h").exists()


def test_a_period_gives_what_the_cut_file_does(model, log, refused):
    part = log[1234:7001]
    pd.testing.assert_frame_equal(
        fcmsim.predict(model, log, since=123.4, until="700.1s", sn_slope=3).fatigue,
        fcmsim.predict(model, part, sn_slope=3).fatigue,
    )
    stamps = pd.to_datetime(log["time"], unit="s", origin="2026-03-01").dt.round("ms")
    log.assign(time=stamps).to_csv("dated.csv", index=False)
    first = trained("dated.csv", until=stamps[6000])
    assert first.model["centers"] == trained(log[:6000]).model["centers"]
    in_oslo = {"since": "2026-03-01T00:10", "timezone": "Europe/Oslo"}
    assert fcmsim.predict(model, "dated.csv", **in_oslo).memberships["first_sample"][0] == 6000

    fcmsim.save(model, "m")
    log.to_csv("log.csv", index=False)
    refused("predict m log.csv --since 2026-03-01", "no dates")
    refused("predict m dated.csv --since 20260301", "is dated")
    refused("predict m dated.csv --since 2026-03-01T00:10Z", "no zone")
    refused("predict m dated.csv --since 2026-03-02", "no sample between")
    refused("predict m dated.csv --since 2026-03-02 --until 2026-03-01", "before --until")
    refused("predict m dated.csv --until 1.3.2026", "2026-01-05")


def test_a_period_needs_undated_files_on_one_axis(model, log):
    log[:3000].to_csv("a.csv", index=False)
    log[3000:6000].to_csv("b.csv", index=False)
    log[100:3000].to_csv("again.csv", index=False)
    found = fcmsim.predict(model, ["a.csv", "b.csv"], since=200, until=400).memberships
    assert (found["time"].min(), found["file"].nunique()) == (200, 2)
    with pytest.raises(fcmsim.InputError, match="would cut each file by itself"):
        fcmsim.predict(model, ["a.csv", "again.csv"], until=100)


def test_the_interval_of_a_return_value_allows_for_the_doubt_in_the_rate():
    """With a tail that is known exactly, only the count of its 12 peaks is left to chance."""
    exponential = return_values.Tail(1.0, 12, np.ones(1), np.ones(1), np.zeros(1))
    value, low, high = exponential.return_value(1)
    fewest, most = stats.gamma.interval(0.95, 12.5)  # Jeffreys' interval of a Poisson rate
    assert value == pytest.approx(1 + np.log(12))
    assert 0.9 < low / (1 + np.log(fewest)) <= 1 <= high / (1 + np.log(most)) < 1.1


@pytest.mark.parametrize("death", [4098, 4150])
def test_a_gauge_that_sticks_adds_no_load_and_no_hours(model, log, death):
    log.loc[death:, "G1"] = 5000
    study = fcmsim.predict(model, log[:8900], sn_slope=3)
    assert of_gauge(study) == pytest.approx(damage(log["G1"][:death]), rel=1e-3)
    hours = study.fatigue.query("channel == 'G1'")["hours"].sum()
    assert hours * 3600 * RATE == pytest.approx(death, abs=WINDOW)
    assert study.events["peak"].max() < 1000


def test_cluster_counts_once_what_two_exports_share(log):
    log["time"] = pd.Timestamp("2026-01-05") + pd.to_timedelta(log["time"].round(1), unit="s")
    log[:6000].to_csv("a.csv", index=False)
    log[4000:].to_csv("b.csv", index=False)
    for files in (["a.csv", "b.csv"], ["b.csv", "a.csv"]):
        study = trained(files, sn_slope=3)
        assert len(study.memberships) == len(log) // WINDOW
        assert of_gauge(study) == pytest.approx(damage(log["G1"]), rel=0.02)
        assert any("Left out 20 windows" in note for note in study.notes)
    assert "Left out 20" in fcmsim.spectra(files, channel="G1", window=WINDOW).notes[0]


def test_a_peak_with_no_context_is_not_passed_over_in_silence(model, log):
    log["speed"] = np.where(log.index < 1000, np.nan, 8)
    (said,) = answers(fcmsim.predict(model, log[1000:8900], context="speed"), asked_only=True)
    assert "known context" not in said
    log.loc[500, "G1"] = 900
    (said,) = answers(fcmsim.predict(model, log, context="speed"), asked_only=True)
    assert "at G1 in a healthy window with a known context" in said


def test_the_chosen_window_of_a_slow_record_is_given_in_days():
    study = fcmsim.cluster(np.random.default_rng(0).normal(size=3000), rate=1 / 3600, K=1)
    assert " days" in study.read[0]
    assert "e+0" not in study.read[0]


@pytest.mark.parametrize("overlap", [0, 0.75])
def test_a_rail_on_one_side_is_clipping_and_a_floor_is_not(log, overlap):
    log["G1"] = log["G1"].clip(upper=130)  # the largest peaks are then all on the other side
    log["G2"] = log["G2"].abs().round()
    withheld = trained(log, overlap=overlap).withheld
    assert set(withheld.query("reason == 'clipped'")["channel"]) == {"G1"}


def test_no_peak_is_expected_of_a_gauge_that_stayed_at_its_rail():
    x = sea(1)
    x[5000:5600] += 20 * np.sin(np.arange(600) * np.pi / 600)
    study = fcmsim.cluster(np.minimum(x, 8), rate=5, window="20s", K=1, features="bands")
    assert set(study.withheld["reason"]) == {"clipped"}


def test_no_peak_is_expected_of_a_gauge_that_was_clipped_before_its_range_was_raised():
    x = sea(1)
    x[:16_000] = x[:16_000].clip(-1.8, 1.8)
    study = fcmsim.cluster(x, rate=5, window="20s", K=1, features="bands")
    assert set(study.withheld["reason"]) == {"clipped"}


def test_fatigue_keeps_the_damage_of_a_state_that_has_no_hours(log):
    model = trained(hull(0, 2), channel="G1")
    log = log[:8900].copy()
    log.loc[4000:4399, "G1"] = log["G1"][:3000].max()  # it holds a reading for whole windows
    study = fcmsim.predict(model, log, sn_slope=3)
    assert of_gauge(study) == pytest.approx(damage(log["G1"]), rel=1e-9)
    assert study.fatigue.query("hours == 0")["damage_per_hour"].isna().tolist() == [True]
    assert "inf" not in fcmsim.show(study)


def test_a_slow_channel_is_not_written_as_our_column_of_its_name(model, log):
    study = fcmsim.predict(model, log.assign(share=0.25, drift=12.5), context=["share", "drift"])
    assert events(study)[0].rows[0][-2:] == ["0.250", "12.5"]


def test_a_clock_that_is_set_back_within_a_file_makes_no_outage(model, log):
    log["time"] += 1_767_656_000
    log.loc[6000:, "time"] -= 86_400
    log[:3000].to_csv("a.csv", index=False)
    log[3000:8900].to_csv("b.csv", index=False)
    assert fcmsim.predict(model, ["a.csv", "b.csv"]).outages.empty
