"""Each gauge has its own health, and a slow or lasting change is an alarm."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import fcmsim
from tests.conftest import ROOT

RATE, WINDOW, WINDOWS = 10, 100, 90
NAMES = np.array(["calm", "ice", "ramming"])
REGIME = np.tile([0, 1, 2], 3).repeat(10)


def hull(seed, gauges=6):
    """Two loads, which the gauges feel in shares that change along the hull."""
    rng, count = np.random.default_rng(seed), WINDOW * WINDOWS

    def noise(low, high):
        band = signal.butter(2, [low, high], "band", fs=RATE, output="sos")
        return (x := signal.sosfilt(band, rng.normal(size=count))) / x.std()

    loads = [
        np.choose(
            REGIME.repeat(WINDOW), [4 * noise(0.2, 0.6), 15 * noise(1, 2), 70 * noise(0.3, 4)]
        )
        for _ in range(2)
    ]
    shares = np.linspace(0, 0.6, gauges)
    values = np.outer(loads[0], 1 - shares) + np.outer(loads[1], shares)
    values += rng.normal(0, 0.5, values.shape)
    log = pd.DataFrame(values.round(2), columns=[f"G{i + 1}" for i in range(gauges)])
    return log.assign(time=np.arange(count) / RATE)


def trained(log, **settings):
    given = {"channel": "G*", "window": WINDOW, "K": 3, "names": list(NAMES), "features": "bands"}
    return fcmsim.cluster(log, **given | settings)


@pytest.fixture(scope="module")
def model():
    return trained(hull(0))


@pytest.fixture
def log():
    return hull(1)


def raised(study):
    return study.alarms[["alarm", "channel"]].fillna("").values.tolist()


def in_their_regime(study):
    return (study.memberships["name"] == NAMES[REGIME]).mean()


def test_a_sound_log_raises_nothing(model, log):
    study = fcmsim.predict(model, log)
    assert raised(study) == []
    assert set(study.gauges["health"]) == {"sound"}
    assert study.memberships["left_out"].isna().all()


def test_windows_keep_their_regime_with_1_6_and_12_of_24_gauges_dead():
    model, rng = trained(hull(0, 24)), np.random.default_rng(0)
    for count in (1, 6, 12):
        log, dead = hull(1, 24), np.sort(rng.choice(24, count, replace=False))
        log.iloc[1000:, dead[::2]], log.iloc[1000:, dead[1::2]] = np.nan, 3.0
        study = fcmsim.predict(model, log)
        assert in_their_regime(study) >= 0.95
        assert raised(study) == [["gauge lost", title] for title in log.columns[dead]]
        assert study.memberships["left_out"].iloc[-1] == ", ".join(log.columns[dead])


def test_an_algorithm_that_takes_no_holes_does_without_a_gauge(log):
    model = trained(hull(0), algorithm="gustafson-kessel", channel="G1,G2", band="0.3..0.6")
    log.loc[1000:, "G2"] = np.nan
    assert len(fcmsim.predict(model, log).memberships) == WINDOWS


def test_a_dead_gauge_hides_nothing_of_the_others(model, log):
    log.loc[1000:, "G6"] = np.nan
    log.loc[6040:, "G2"] += 700
    log.loc[3050, "G1"] = 5000
    log.loc[7000:7599, "G3"] += 60 * np.sin(2.9 * np.arange(600))
    log.to_csv("log.csv", index=False)
    study, lines = fcmsim.predict(model, log), []
    found = [["overload", "G1"], ["step", "G2"], ["gauge lost", "G6"], ["unfamiliar", ""]]
    assert raised(study) == found
    assert study.events.query("channel == 'G1'")["value"].iloc[0] == 5000
    assert "G6 lost 88.9%" in fcmsim.show(study)
    fcmsim.watch(model, "log.csv", out="h", once=True, on_line=lines.append)
    assert (lines[73]["alarm"], lines[73]["name"], lines[73]["left_out"]) == (
        "unfamiliar",
        None,
        "G6",
    )
    assert lines[73]["alarms"][1] == {"alarm": "gauge lost", "reason": "G6: dropout"}
    assert fcmsim.load("h").gauges.equals(study.gauges)


def test_a_great_step_is_no_peak(model, log):
    log.loc[6016:, "G2"] += 3000
    assert raised(fcmsim.predict(model, log, mute="level")) == [["step", "G2"]]
    assert raised(fcmsim.predict(model, log, limit=2000))[0] == ["overload", "G2"]


def test_an_event_counts_where_all_gauges_are_set_aside(model, log):
    log.iloc[3020:3080, :6] = np.nan
    log.loc[3010, "G1"] = 450
    (event,) = fcmsim.predict(model, log).events[:1].itertuples()
    assert (event.value, event.time, np.isnan(event.cluster)) == (450, 301, True)


@pytest.mark.parametrize(("every", "alarms"), [(2, 1), (4, 1), (10, 0)])
def test_a_gauge_that_fails_now_and_then(model, log, every, alarms):
    log.loc[log.index // WINDOW % every == 1, "G3"] = np.nan
    assert raised(fcmsim.predict(model, log)) == alarms * [["gauge lost", "G3"]]


@pytest.mark.parametrize(
    ("gain", "reason"), [(0.5, "low gain"), (2, "high gain"), (-1, "reversed")]
)
def test_a_gauge_out_of_step_with_its_neighbours(model, log, gain, reason):
    log.loc[3000:, "G3"] *= gain
    study = fcmsim.predict(model, log)
    lost = study.alarms.query("alarm == 'gauge lost'")
    assert lost[["channel", "reason"]].values.tolist() == [["G3", reason]]
    assert study.memberships["left_out"][40:].tolist() == ["G3"] * 50
    assert not study.memberships["unfamiliar"][40:].sum() > 2


def test_a_new_load_on_unequal_gauges_is_no_wrong_gain():
    def unequal(seed):
        load = pd.concat([hull(seed + i, 1)["G1"][: 10 * WINDOW] for i in range(3)]).to_numpy()
        noise = np.random.default_rng(seed).normal(0, 0.05, len(load))
        return pd.DataFrame({"G1": load, "G2": 0.4 * load + noise})

    model, log = trained(unequal(0), K=1, names=["calm"], rate=RATE), unequal(5)
    tone = 4 * np.sin(2 * np.pi * 4 * log.index.to_numpy() / RATE)
    assert fcmsim.predict(model, log.add(tone, axis=0)).alarms["alarm"].tolist() == ["unfamiliar"]
    faulty = fcmsim.predict(model, log.assign(G2=2.5 * log["G2"]))
    assert faulty.gauges.query("health == 'high gain'")["channel"].tolist() == ["G2"]


def test_a_clipped_gauge(model, log):
    log["G1"] = log["G1"].clip(-100, 100)
    study = fcmsim.predict(model, log)
    assert raised(study) == [["clipped", "G1"]]
    assert (study.alarms["reason"][0], abs(study.alarms["value"][0])) == ("G1: clipped", 100)
    assert in_their_regime(study) >= 0.9
    assert {*fcmsim.predict(model, log, limit=1000).alarms["alarm"]} == {"overload"}


@pytest.mark.parametrize("back", [6010, 6050])
def test_a_gauge_that_reads_0_while_it_is_dead_is_not_clipped(model, log, back):
    log["G1"] += 12  # so 0 lies just below its readings in the calm
    log.loc[3050:back, "G1"] = 0
    study = fcmsim.predict(model, log, limit=1000)
    assert study.alarms["reason"].tolist() == ["stuck gauge"]
    assert "clipped" not in study.withheld["reason"].tolist()


def test_a_rail_at_0_is_one(model, log):
    log["G1"] = (log["G1"] + 100).clip(lower=0)
    assert raised(fcmsim.predict(model, log)) == [["clipped", "G1"]]


@pytest.mark.parametrize(
    "record",
    [
        lambda x: (x / 3).round(),  # coarse
        lambda x: x.where(x.index % 8 == 0).ffill(),  # sampled more slowly than it is logged
        lambda x: x.clip(lower=0),  # as a load that cannot pull
    ],
)
def test_ties_that_are_no_rail(record):
    old, new = (log.assign(G1=record(log["G1"])) for log in (hull(0), hull(1)))
    assert "clipped" not in fcmsim.predict(trained(old), new).alarms["alarm"].tolist()


@pytest.mark.parametrize("code", ["32767", "-7999", "9.9e37", "INF"])
def test_an_over_range_code(model, log, code):
    log = log.astype({"G1": str})
    log.loc[550:551, "G1"] = code
    log.to_csv("log.csv", index=False)
    for limit, kind in (((), "clipped"), (1200, "overload")):
        study = fcmsim.predict(model, "log.csv", limit=limit)
        assert study.alarms[["alarm", "time", "reason"]].values.tolist() == [
            [kind, 55, "G1: over range"]
        ]
        assert study.extremes["greatest"].max() < 1000
        json.loads(fcmsim.show(study, "json"), parse_constant=pytest.fail)
    assert raised(fcmsim.predict(model, "log.csv", missing=code)) == []


def test_a_level_that_creeps_away(model, log, run):
    fcmsim.save(model, "m")
    log["G4"] += np.linspace(0, 2000, len(log))
    log.to_csv("log.csv", index=False)
    (alarm,) = fcmsim.predict(model, log).alarms.query("alarm == 'level'").itertuples()
    span = np.ptp(hull(0)["G4"])
    assert (alarm.reason, alarm.end) == ("G4: level high", 900)
    assert alarm.start == pytest.approx(1.7 * span / 2000 * 900, abs=15)
    muted = run("predict m log.csv --alarm --mute level --mute intensity --report --out p")
    assert "Muted: level" in muted.stdout
    assert "Muted: level" in Path("p/report.html").read_text()
    assert "gauge lost" in run("predict m log.csv --mute levle", code=2).stderr


def test_a_level_that_creeps_downward(model, log):
    log["G4"] -= np.linspace(0, 2000, len(log))
    alarms = fcmsim.predict(model, log).alarms.query("alarm == 'level'")
    assert alarms["reason"].tolist() == ["G4: level low"]


def test_a_regime_that_is_lastingly_stronger():
    def sea(seed, gain):
        rng, band = (
            np.random.default_rng(seed),
            signal.butter(2, [0.05, 0.12], "band", output="sos"),
        )
        waves = signal.sosfilt(band, rng.normal(size=15_000)) + 0.03 * rng.normal(size=15_000)
        return pd.DataFrame({"wave": gain * waves})

    model = fcmsim.cluster(sea(0, 1), rate=2.5, window="60s", K=1)
    brief = np.where(np.arange(15_000) // 150 % 50 < 5, 1.8, 1)
    assert "intensity" not in fcmsim.predict(model, sea(1, brief)).alarms["alarm"].tolist()
    study = fcmsim.predict(model, sea(1, 2))
    (alarm,) = study.alarms.query("alarm == 'intensity'").itertuples()
    assert alarm.value == pytest.approx(2, rel=0.1)
    assert alarm.reason.startswith("wave: RMS")
    assert study.memberships["alarm"].notna().mean() > 0.8


@pytest.mark.parametrize("limits", [["G1=50", "5000"], ["5000", "G1=50"], ["G1=50", "G*=5000"]])
def test_a_limit_that_names_a_gauge_beats_a_general_one(model, log, limits):
    assert set(fcmsim.predict(model, log, limit=limits).alarms["channel"]) == {"G1"}


def test_an_unfamiliar_window_has_no_name(model, log):
    log.loc[:799, "G1"] += 40 * np.sin(2.4 * np.arange(800))
    study = fcmsim.predict(model, log)
    for table in (study.memberships, study.episodes, study.events):
        assert table["name"].isna().tolist() == table["unfamiliar"].tolist()
    assert study.days["name"].isna().tolist() == (study.days["state"] != "known").tolist()
    assert study.memberships["unfamiliar"][:8].all()


def test_a_record_that_is_all_unfamiliar_has_a_report(model, log, unrendered):
    log["G1"] += 200 * np.sin(2.4 * np.arange(len(log)))
    study = fcmsim.predict(model, log[:2000], sn_slope=3, out="p")
    assert study.memberships["unfamiliar"].all()
    assert "median power spectrum" in fcmsim.report("p").read_text()


def test_a_model_of_format_2_raises_what_it_can_and_says_what_it_cannot():
    stored = ROOT / "tests/stored/format2/histories"
    log = pd.read_csv(stored / "log.csv.gz")[:400]
    log.iloc[250, 2] = np.inf
    study = fcmsim.predict(stored / "model.json", log)
    assert study.alarms["reason"].tolist() == ["midship: over range"]
    assert "neither level nor intensity" in study.notes[0]


def test_the_settlements_of_a_measured_bridge(records):
    sound = pd.read_csv(records / "bridge/reference.csv.zip")
    model = fcmsim.cluster(sound[:48_000], window=1000, K=2)
    assert fcmsim.predict(model, sound[48_000:]).alarms.empty
    for stage in ("load_01", "load_02"):
        alarms = fcmsim.predict(model, records / f"bridge/{stage}.csv.zip").alarms
        assert alarms[["alarm", "reason"]].values.tolist() == [["level", "DMS_CN: level high"]]
