"""The detector of lasting change, context, incidents, and whether what an alarm says is so."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal, stats

import fcmsim
from fcmsim.monitor.alarms import calibration, changes, incidents
from fcmsim.monitor.alarms.persistence import Persistence
from fcmsim.monitor.alarms.table import alarms_of_rows
from fcmsim.records.channels import EMPTY
from fcmsim.records.windows.recipe import Recipe
from fcmsim.tables.labelled import Novelty
from tests.monitor.test_gauges import hull

HOUR = 3600
SLOW = {"window": 12, "K": 1, "features": "bands"}


def hourly(seed, days=60, summer=0, **shifts):
    """Three gauges that follow the air's temperature. `shifts` begin in the middle."""
    rng, hours = np.random.default_rng(seed), np.arange(24 * days)
    weather = signal.lfilter([1.2], [1, -0.98], rng.normal(size=len(hours)))
    air = 10 + 4 * np.sin(hours * np.pi / 12) + weather + summer * hours / len(hours)
    log = pd.DataFrame({"time": pd.Timestamp("2026-05-01") + pd.to_timedelta(hours, "h")})
    for name, gain in (("A", 3), ("B", -2), ("C", 4)):
        shift = shifts.get(name, 0) * (hours >= len(hours) // 2)
        log[name] = gain * air + rng.normal(size=len(hours)) + shift
    return log.assign(air=air).round(dict.fromkeys(["A", "B", "C", "air"], 2))


@pytest.fixture(scope="module")
def related():
    return fcmsim.cluster(hourly(0, 120), channel="A,B,C", **SLOW)


@pytest.fixture(scope="module")
def in_air():
    return fcmsim.cluster(hourly(0, 120), channel="A", context="air", **SLOW)


def readings(X):
    windows = sliding_window_view(X, 16, axis=0)[::16]
    mean, count = windows.mean(axis=2), len(windows)
    about = np.ones(mean.shape, bool), windows - mean[..., None], np.zeros(count, int)
    return changes.Readings(mean, windows.std(axis=2), *about, np.zeros((count, 0)))


def fitted(X):
    recipe = Recipe([], 1.0, True, window=16, step=16, features="bands", floors=[])
    return calibration.baseline(readings(X), 1, np.ptp(X, axis=0), recipe)


@pytest.mark.parametrize("gauges", [1, 7, 50])
@pytest.mark.parametrize("memory", [0, 0.9, 0.98])
def test_stationary_noise_passes_a_limit_no_more_often_than_is_stated(gauges, memory):
    rng, over = np.random.default_rng(gauges), []
    for _ in range(1 + 14 // gauges):
        X = signal.lfilter([1], [1, -memory], rng.normal(size=(30_000, gauges)), axis=0)[400:]
        found = changes.changes(readings(X[4000:]), fitted(X[:4000]), 1)
        over.append(found.over.any(axis=(1, 2)).mean())
    assert np.mean(over) <= 2 * calibration.FALSE_ALARMS


@pytest.mark.parametrize("lost", [0.2, 0.5])
def test_dropouts_hide_no_lasting_change_and_make_none(lost):
    rng = np.random.default_rng(0)
    usual = fitted(rng.normal(size=(16_000, 1)))
    new = readings(rng.normal(size=(160_000, 1)))
    new.valid[rng.random(len(new.valid)) < lost] = False
    assert changes.changes(new, usual, 1).over.any(axis=(1, 2)).mean() <= calibration.FALSE_ALARMS
    # Fewer windows show less, by the root of their number.
    shift = 1.3 * usual.limits[0, 1, changes.LEVEL, 0] / np.sqrt(1 - lost)
    over = changes.changes(new._replace(mean=new.mean + shift), usual, 1).over[:, changes.LEVEL, 0]
    assert over[new.valid[:, 0]].mean() > 0.7


def test_the_limit_for_white_noise_is_students_prediction_interval():
    X = np.random.default_rng(0).normal(size=(16 * 400, 1))
    means = readings(X).mean[:, 0]
    rate = calibration.FALSE_ALARMS * calibration.SLOW_SHARE
    t = stats.t.isf(rate / 12, 399)  # two sides, two lengths, three statistics
    single, long = np.array(fitted(X).limits)[0, :, changes.LEVEL, 0]
    assert single == pytest.approx(t * means.std(), rel=0.05)
    t = stats.t.isf(rate / 12, 400 / 12 - 1)
    assert long == pytest.approx(t * means.std() / 12**0.5, rel=0.2)


def test_a_small_shift_among_related_gauges_is_laid_to_its_gauge(related):
    assert fcmsim.predict(related, hourly(1)).alarms.empty
    (alarm,) = fcmsim.predict(related, hourly(1, A=7)).alarms.query("alarm == 'level'").itertuples()
    assert (alarm.reason, alarm.start[:10]) == ("A: level high", "2026-05-31")
    assert alarm.value == pytest.approx(7, abs=1)
    assert related.sensitivity["level"][0] < 7
    assert "smallest lasting change" in fcmsim.show(related)


def test_a_lost_gauge_leaves_nothing_unexplained_of_the_others():
    model = fcmsim.cluster(hourly(0, 120), channel="A,C", **SLOW)
    model_of_three = fcmsim.cluster(
        hourly(0, 120).assign(B=hourly(9, 120)["B"]), channel="A,B,C", **SLOW
    )
    for trained in (model, model_of_three):
        log = hourly(1).assign(B=hourly(8)["B"])
        log.loc[200:, "C"] = np.nan
        assert fcmsim.predict(trained, log).alarms["alarm"].tolist() == ["gauge lost"]


def test_gauges_that_all_move_a_little_raise_an_alarm_together():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(16 * 300, 30))
    usual, later = fitted(X), rng.normal(size=(16 * 60, 30))
    over = changes.changes(readings(later + 0.3), usual, 1).over[20:, changes.LEVEL]
    assert over[:, -1].mean() > 0.8 > over[:, :-1].mean(axis=0).max()


def test_training_that_only_drifted_is_called_too_short():
    log = hourly(0).assign(A=lambda log: np.linspace(0, 50, len(log)) + log["A"] / 50)
    study = fcmsim.cluster(log, channel="A,B", **SLOW)
    assert study.sensitivity["too_short"].tolist() == [True, False]
    assert "too short to show how far A may" in " ".join(fcmsim.show(study).split())


def test_context_explains_a_summer_and_hides_no_shift(in_air):
    assert fcmsim.predict(in_air, hourly(1, summer=30)).alarms.empty
    blind = fcmsim.cluster(hourly(0, 120), channel="A", **SLOW)
    assert len(fcmsim.predict(blind, hourly(1, summer=50)).alarms)
    found = fcmsim.predict(in_air, hourly(1, summer=30, A=-8)).alarms.query("alarm == 'level'")
    assert found["value"].tolist() == [pytest.approx(-8, abs=1)]


def test_a_step_of_the_context_is_none_of_the_gauge(in_air):
    log = hourly(1)
    log.loc[700:, "A"] += 300
    assert "step" in fcmsim.predict(in_air, log).alarms["alarm"].tolist()
    log.loc[700:, "air"] += 100
    assert fcmsim.predict(in_air, log).alarms.empty


def test_gauges_that_follow_one_season_are_related_and_others_that_drift_are_not():
    rng = np.random.default_rng(0)
    season = 20 * np.sin(np.arange(4000) / 700)
    X = np.column_stack([season, -2 * season, rng.normal(size=4000).cumsum()])
    assert fitted(X + rng.normal(size=X.shape)).related.tolist() == [True, True, False]


def test_a_context_value_holds_for_twice_its_interval_but_not_for_that_of_an_outage():
    hours = HOUR * np.array([0.0, 1, 2, 3, 50])
    series = EMPTY.then(hours, hours, np.arange(5.0))
    at = HOUR * np.array([2.5, 4.9, 5.1, 51.9, 52.1])
    np.testing.assert_equal(series.at(at, at), [2, 3, np.nan, 4, np.nan])
    np.testing.assert_equal(series.since(at[3]).at(at[3:], at[3:]), [4, np.nan])


def test_new_data_may_lack_the_context(in_air):
    study = fcmsim.predict(in_air, hourly(1).drop(columns="air"))
    assert study.alarms.empty
    assert "allows for air" in study.notes[0]


def test_watch_agrees_with_predict_for_any_cut_into_polls(in_air):
    log = hourly(1, summer=20, A=-4)
    log.loc[200:300, "A"] = np.nan
    for end in (230, 725, 740, 770, 1000, len(log)):
        log[:end].to_csv("log.csv", index=False)
        fcmsim.watch(in_air, "log.csv", out="h", once=True)
    expected = fcmsim.predict(in_air, "log.csv").alarms
    assert expected["alarm"].tolist() == ["level", "gauge lost"]
    pd.testing.assert_frame_equal(fcmsim.load("h").alarms, expected, check_dtype=False)
    found = [(a.incident, a.start, a.end, round(a.peak, 6)) for a in fcmsim.status("h").alarms]
    assert found == [*expected[["incident", "start", "end", "value"]].round(6).itertuples(False)]


def test_watch_agrees_with_predict_after_a_long_outage(related):
    log = hourly(1, 200).assign(A=lambda log: log["A"] + 1.7)  # which only the long mean shows
    log.loc[720:4000, ["A", "B", "C"]] = np.nan
    for end in (3900, len(log)):
        log[:end].to_csv("log.csv", index=False)
        fcmsim.watch(related, "log.csv", out="h", once=True)
    expected = fcmsim.predict(related, "log.csv").alarms.query("alarm == 'level'")["start"]
    assert len(expected) == 2
    assert {a.start for a in fcmsim.status("h").alarms if a.alarm == "level"} == {*expected}


def test_one_fault_is_one_incident_and_a_later_one_is_another(related):
    log = hourly(1, 120)
    log.loc[300:500, "C"] += 150
    log.loc[400:500, "A"] -= 400
    log.loc[2000:2100, "B"] = np.nan
    study = fcmsim.predict(related, log)
    assert study.alarms.groupby("incident")["channel"].agg(set).tolist()[1:] == [{"B"}]
    said = " ".join(fcmsim.show(study).split())
    assert study.alarms.query("channel == 'A'")["start"].min() > "2026-05-17"
    assert said.startswith("2 incidents")
    assert "First to move: C" in said
    assert "Most affected: A" in said


def test_an_overload_waits_in_an_incident_that_was_acknowledged(related, run):
    fcmsim.save(related, "m")
    log = hourly(1, A=7)
    log.loc[1300, "B"] = 900
    for end, code in ((1000, 0), (1200, 0), (len(log), 3)):
        log[:end].to_csv("log.csv", index=False)
        run("watch m log.csv --out h --once", code=3)
        if end == 1000:
            run("acknowledge h")
        said = run("status h", code=code).stdout
    assert {alarm.incident for alarm in fcmsim.status("h").alarms} == {1}
    assert "overload  B read 900" in said


def test_a_model_of_format_3_still_finds_a_level_and_a_gauge_out_of_step():
    content = fcmsim.cluster(hull(0, 3), channel="G*", window=100, K=3).model
    rms = content["gauges"]["baseline"]["rms"]
    old = {key: content["gauges"][key] for key in ("level", "span", "at_rail")}
    old |= {"rms": rms, "strong_rms": rms, "neighbours": [[1, 2], [0, 2], [0, 1]]}
    old["signs"] = np.ones((3, 3, 2), int).tolist()
    Path("model.json").write_text(json.dumps(content | {"format_version": 3, "gauges": old}))
    log = hull(1, 3)
    assert fcmsim.predict("model.json", log).alarms.empty
    found = fcmsim.predict("model.json", log.assign(G1=log["G1"] + 2000, G2=-log["G2"])).alarms
    assert found["reason"].tolist()[:2] == ["G1: level high", "reversed"]


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("envelope.peaks", [[0]]),
        ("gauges.span", [1, 2]),
        ("gauges.baseline.rms", None),
        ("gauges.baseline.limits", {"a": 1}),
        ("gauges.baseline.covariances", [[[-1]]]),
        ("gauges.baseline.later_levels", [[1, 2]]),
        ("gauges.baseline.context.slopes", [[[10**400], [1]]]),
    ],
)
def test_a_model_with_a_wrong_figure_is_refused(in_air, refused, place, value):
    part = content = json.loads(json.dumps(in_air.model))
    *parts, name = place.split(".")
    for key in parts:
        part = part[key]
    part[name] = value
    Path("model.json").write_text(json.dumps(content))
    hourly(1, 2).to_csv("log.csv", index=False)
    refused("predict model.json log.csv", "damaged")


@pytest.mark.parametrize("acknowledged", [False, True])
def test_an_alarm_is_owed_until_a_run_has_ended_on_it(related, run, acknowledged):
    fcmsim.save(related, "m")
    log = hourly(1)
    log.loc[100, "B"] = 900
    log.to_csv("log.csv", index=False)

    def killed(*_):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fcmsim.monitor.live.recorder.Recorder.listen", killed)
        assert "overload" in run("watch m log.csv --out h --once", code=130).stdout
    if acknowledged:
        run("acknowledge h")
    else:
        assert "earlier run" in run("watch m log.csv --out h --once", code=3).stderr
    run("watch m log.csv --out h --once")


def test_an_incident_that_goes_on_is_shown_however_many_are_graver():
    def alarm(number, kind, lasts):
        return incidents.Alarm(number, kind, "A", "log", "", "0 s", None, 1.0, 9.0, 2.0, lasts)

    alarms = [*(alarm(i, "overload", False) for i in (1, 2, 3)), alarm(4, "level", True)]
    table = incidents.shown(alarms, 2)[0]
    assert [row[0] for row in table.rows] == ["1", "2", "4"]


def test_a_jump_in_a_seasonal_signal_is_a_step_with_an_alarm():
    def seasonal(seed):
        hours = np.arange(24 * 200)
        noise = np.random.default_rng(seed).normal(0, 0.05, len(hours))
        return hourly(0, 200)[["time"]].assign(T=10 * np.sin(hours / 100) + noise)

    model, log = fcmsim.cluster(seasonal(0), **SLOW), seasonal(1)
    log.loc[1001:, "T"] += 3
    study = fcmsim.predict(model, log)
    (step,) = study.alarms.itertuples()
    assert (step.alarm, step.time[:13].replace("T", " ")) == ("step", str(log["time"][1001])[:13])
    assert step.value == pytest.approx(3, abs=0.3)
    assert study.memberships["alarm"][study.memberships["reason"] == "T: step"].tolist() == ["step"]


def test_a_dropout_gives_the_share_that_was_lost(related):
    log = hourly(1)
    log.loc[(log.index % 36 < 3) & (log.index > 100), "C"] = np.nan
    (alarm,) = fcmsim.predict(related, log).alarms.itertuples()
    assert alarm.value == pytest.approx(3 / 36, rel=0.05)
    assert alarm.reason.startswith("dropout in 8.")


def test_a_dip_is_dated_by_its_own_reading_at_the_time_it_was_logged(related):
    log = hourly(1)
    log.loc[7:, "time"] += pd.to_timedelta(np.arange(len(log) - 7) % 5, "s")  # a rough clock
    log.loc[601:622, "A"] -= 400
    log.loc[609, "A"] -= 30
    study = fcmsim.predict(related, log)
    assert "overload" not in study.alarms["alarm"].tolist()  # it is a step down, and one back
    event = study.events.iloc[0]
    assert (event["value"], pd.Timestamp(event["time"])) == (log["A"][609], log["time"][609])


def test_a_low_reading_is_no_peak(related):
    log = hourly(1).assign(A=lambda log: log["A"] + 100)
    log.loc[500, "A"] = 32
    log.to_csv("log.csv", index=False)
    fcmsim.watch(related, "log.csv", out="h", once=True, limit={"A": "40..900"})
    alarm = fcmsim.status("h").alarms[0]
    assert (alarm.reason, alarm.peak) == ("A: low reading", 32)


def test_learn_takes_a_small_settled_shift_and_no_level_that_still_moves(related):
    settled = fcmsim.learn(related, hourly(1, A=7))
    for later in (hourly(2, 120, A=7)[1440:], hourly(2)):
        assert "level" not in fcmsim.predict(settled, later).alarms["alarm"].tolist()
    creeping = hourly(1).assign(A=lambda log: log["A"] + np.linspace(0, 20, len(log)))
    found = fcmsim.learn(related, creeping).changes
    assert found[["change", "reason"]].values.tolist() == [
        ["not learned", "its level is still moving"]
    ]


def test_the_timeline_shows_the_range_in_training(related, run):
    fcmsim.save(related, "m")
    hourly(1, A=40).to_csv("log.csv", index=False)
    run("predict m log.csv --report --out p")
    ends = fcmsim.load("p").extremes[["training_least", "training_greatest"]].iloc[0]
    assert ends.tolist() == pytest.approx(hourly(0, 120)["A"].agg(["min", "max"]).tolist())
    assert "range in training" in Path("p/timeline.svg").read_text()


def test_a_gauge_that_has_grown_rough_makes_no_step_of_each_jump():
    def seasonal(seed, roughness):
        hours = np.arange(24 * 200)
        walk = np.random.default_rng(seed).laplace(0, roughness, len(hours)).cumsum()
        return hourly(0, 200)[["time"]].assign(T=100 * np.sin(hours / 100) + walk)

    study = fcmsim.predict(fcmsim.cluster(seasonal(0, 0.05), **SLOW), seasonal(1, 1.5))
    assert (study.memberships["alarm"] == "step").mean() < 0.2


def test_a_gap_in_time_breaks_a_run():
    holds = np.ones((5, 1), bool)
    rule = Persistence(np.ones(5, bool), np.array([False, True, False, True, True]), run=3)
    assert rule.raised(holds)[:, 0].tolist() == [False, False, False, False, True]


def test_a_gauge_that_stays_lost_holds_no_incident_open():
    first_at, last_at = np.array([[0, 500], [1000, 510]])
    for kind, expected in (("gauge lost", [1, 2]), ("level", [1, 1])):
        found = incidents.numbers(np.array([kind, "step"]), first_at, last_at, window_seconds=1)
        assert found.tolist() == expected


def test_a_context_far_beyond_training_widens_the_limits(in_air):
    # So far out, a slope that is off by less than its error leaves much unexplained.
    log = hourly(1, summer=500)
    log["A"] += 0.005 * log["air"]
    assert "level" not in fcmsim.predict(in_air, log).alarms["alarm"].tolist()


@pytest.mark.parametrize("run", [1, 3])
def test_runs_of_unfamiliar_rows_count_the_familiar_ones_between_them(run):
    rows = np.r_[10:13, 500:503, 505:560:3, 900, 1000]
    unfamiliar = np.isin(np.arange(2000), rows)
    reason = np.where(np.arange(2000) < 503, "a: high", "b: low")
    found = alarms_of_rows(Novelty(unfamiliar, np.arange(2000.0), reason), run)
    expected = [[11, 13, "a: high", 12], [501, 560, "b: low", 559]]
    if run == 1:
        expected += [[901, 901, "b: low", 900], [1001, 1001, "b: low", 1000]]
    assert found[["start", "end", "reason", "score"]].values.tolist() == expected
