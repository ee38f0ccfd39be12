"""A record that is taken in pieces gives the tables of one that is held whole."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fcmsim
from fcmsim.records import merging, reading
from fcmsim.records.regimes import tables as regimes
from tests.monitor.test_gauges import RATE, hull, trained

GIVEN = {"sn_slope": 3, "limit": 400}
# These are from a sample, or have a row at the end of each piece, or go by a piece's own levels.
ROUGH = {"cluster_spectra", "unfamiliar_spectra", "damage", "return_values", "withheld", "peaks"}
ROUGH |= {"trace", "events", "fatigue", "cycles", "context_loads"}
ROUGH_COLUMNS = ["dominant_hz", "first_zero", "last_zero", "drift"]


@pytest.fixture
def in_pieces(monkeypatch):
    def cut():
        monkeypatch.setattr(reading, "PIECE_READINGS", 0)
        monkeypatch.setattr(reading, "MIN_PIECE", 90)
        monkeypatch.setattr(merging, "MAX_PARTS", 2)
        monkeypatch.setattr(regimes, "MAX_TRACE_WINDOWS", 100)

    return cut


def voyage(dated):
    """An hour with a gap, a dead logger, a lost gauge, an overload and a change of speed."""
    log = pd.concat([hull(seed, 2) for seed in range(1, 5)], ignore_index=True)
    log["time"] = log.index / RATE
    log["SOG"] = np.linspace(0, 17, len(log))
    log.loc[5000:7500, ["G1", "G2"]] = 0
    log.loc[18_000:21_000, "G2"] = np.nan
    log.loc[30_050, "G1"] = 450
    if dated:
        log["time"] = pd.Timestamp("2026-03-01 23:30") + pd.to_timedelta(log.index * 100, "ms")
    return log.drop(range(25_000, 25_730))


def assert_alike(ours, whole):
    assert ours.tables.keys() == whole.tables.keys()
    for name in sorted(ours.tables.keys() - ROUGH):
        one, other = (
            s.tables[name].drop(columns=ROUGH_COLUMNS, errors="ignore") for s in (ours, whole)
        )
        if name in ("days", "gauges"):
            one, other = (t.sort_values(list(t)[:3], ignore_index=True) for t in (one, other))
        one, other = (
            t.astype(object).where(t.notna(), np.nan).infer_objects() for t in (one, other)
        )
        pd.testing.assert_frame_equal(one, other, check_dtype=False, obj=name, rtol=1e-9)
    for name, column in (("fatigue", "damage"), ("cycles", "count"), ("context_loads", "damage")):
        one, other = (s.tables[name].groupby("channel")[column].sum() for s in (ours, whole))
        assert one.tolist() == pytest.approx(other.tolist(), rel=1e-9)
    damage = whole.fatigue["damage"].tolist()
    assert ours.fatigue["damage"].tolist() == pytest.approx(damage, abs=0.005 * sum(damage))
    assert ours.events["value"].tolist() == pytest.approx(whole.events["value"], rel=0.02)
    one, other = (s.return_values.query("state == 'all'")["value"] for s in (ours, whole))
    assert one.tolist() == pytest.approx(other.tolist(), rel=0.01)
    assert ours.damage["damage"].max() == pytest.approx(whole.damage["damage"].max())
    for column, how in (("low G1", "min"), ("high G2", "max"), ("width", "sum")):
        assert ours.trace[column].agg(how) == pytest.approx(whole.trace[column].agg(how))


@pytest.mark.parametrize(("dated", "overlap"), [(True, 0), (False, 0.5)])
def test_pieces_give_the_tables_of_the_whole(dated, overlap, in_pieces):
    model, log = trained(hull(0, 2), overlap=overlap), voyage(dated)
    log[:14_000].to_csv("b.csv", index=False)
    log[12_000 if dated else 14_000 :].to_csv("a.csv", index=False)
    files = ["a.csv", "b.csv"] if dated else ["b.csv", "a.csv"]
    whole = fcmsim.predict(model, files, context="SOG", **GIVEN)
    in_pieces()
    assert_alike(fcmsim.predict(model, files, context="SOG", **GIVEN), whole)


def test_the_command_writes_the_long_tables_in_parts(in_pieces, run, monkeypatch):
    fcmsim.save(trained(hull(0, 2)), "m")
    voyage(True).to_csv("log.csv", index=False)
    whole = run("predict m log.csv --threshold 0.6 --format json --out whole").stdout
    in_pieces()
    with monkeypatch.context() as patched:
        patched.delattr(fcmsim.Study, "in_memory")  # they are never put together
        assert "windows, judged by the model" in run("predict m log.csv --out table").output
        parts = run("predict m log.csv --threshold 0.6 --format json --out parts").stdout
    (reason,) = (said for said in json.loads(whole)["text"] if "commonest reason" in said)
    assert reason in json.loads(parts)["text"]
    for name in ("memberships.csv", "rejected.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(f"parts/{name}"), pd.read_csv(f"whole/{name}"))
    assert fcmsim.verify("parts") == []


def test_a_history_in_pieces_and_a_period_of_it(in_pieces, run, refused):
    model, log = trained(hull(0, 2)), voyage(True)
    for name, part in (("late", log[20_000:]), ("early", log[:20_000])):
        part.to_csv(f"{name}.csv", index=False)
        fcmsim.watch(model, f"{name}.csv", out="h", once=True, context="SOG", **GIVEN)
    whole = fcmsim.load("h")
    in_pieces()
    assert_alike(fcmsim.load("h"), whole)

    before, after = fcmsim.load("h", until="2026-03-02"), fcmsim.load("h", since="2026-03-02")
    assert after.memberships["time"][0].startswith("2026-03-02 00:00:00")
    both = pd.concat([before.memberships, after.memberships], ignore_index=True)
    assert both["score"].tolist() == whole.memberships["score"].tolist()
    alone = fcmsim.predict(model, "early.csv", until="2026-03-02", **GIVEN)
    assert before.fatigue["damage"].sum() == pytest.approx(alone.fatigue["damage"].sum())
    run("report h --since 2026-03-02")
    assert "from 2026-03-02 00:00:00" in Path("h/report.html").read_text()
    refused("report h --since 2026-04-01", "no window between")
    fcmsim.save(model, "m")
    refused("report m --since 2026-03-02", "Give them to cluster")
