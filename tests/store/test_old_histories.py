"""Histories of formats 2 and 3, left in every state, carry on as if nothing had happened."""

import gzip
import json
import runpy
import sqlite3
from contextlib import chdir, closing
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import fcmsim
from fcmsim.app.cli.main import cli
from fcmsim.monitor.history import records
from fcmsim.store.migrations import histories
from tests.conftest import ROOT

STORED = ROOT / "tests/stored/format2/histories"
MADE = runpy.run_path(str(STORED / "make.py"))
STORED_3 = ROOT / "tests/stored/format3/histories"
MADE_3 = runpy.run_path(str(STORED_3 / "make.py"))
DATABASE = Path("h/history.sqlite")


def watched(source, piped, model=STORED / "model.json", flags=()):
    words = ["watch", str(model), source, "--out", "h", "--once", "--mute", "unread", *flags]
    done = CliRunner().invoke(cli, words, piped, catch_exceptions=False)
    assert done.exit_code in (0, 3), done.output
    return [json.loads(line) for line in done.stdout.splitlines()]


def restore(state, made=MADE):
    made["put"](DATABASE, gzip.decompress((made["HERE"] / f"{state}.sqlite.gz").read_bytes()))
    made["move"](DATABASE.parent, made["FOLDER"], str(Path.cwd()))


def columns(history):
    query = "SELECT t.name, c.name FROM sqlite_master t LEFT JOIN pragma_table_info(t.name) c"
    with closing(sqlite3.connect(history)) as db:
        return set(db.execute(query))


def dump():
    with closing(sqlite3.connect(DATABASE)) as db:
        return "\n".join(db.iterdump())


@pytest.mark.parametrize("state", MADE["STATES"])
def test_it_carries_on_to_the_windows_and_alarms_of_an_unbroken_run(state):
    source, steps = MADE["STATES"][state]
    Path("unbroken").mkdir()
    with chdir("unbroken"):
        *_, last_lines = [watched(source, piped) for piped in steps()]
        unbroken = fcmsim.load("h")
    restore(state)
    *_, piped = steps()
    for ours, theirs in zip(watched(source, piped), last_lines, strict=True):
        assert ours.pop("alarms") == theirs.pop("alarms")
        assert ours == pytest.approx(theirs)
    study = fcmsim.load("h")
    silent = study.alarms["alarm"] == "silent"
    assert silent.sum() == (state == "folder")
    what = ["alarm", "file", "time", "channel", "reason"]
    assert study.alarms[~silent][what].values.tolist() == unbroken.alarms[what].values.tolist()
    assert {"overload", "step", "gauge lost", "unfamiliar"} <= set(unbroken.alarms["alarm"])
    for name in ("memberships", "episodes", "availability", "cluster_spectra", "trace"):
        pd.testing.assert_frame_equal(study.tables[name], unbroken.tables[name], atol=1e-9)
    assert "held_" not in dump()  # as in the fields of a feed's state


def run_of_format_3(state, step, piped):
    model = MADE_3["model_for"](state, step)
    return watched(MADE_3["STATES"][state][0], piped, model, MADE_3["FLAGS"])


@pytest.mark.parametrize("state", MADE_3["STATES"])
def test_format_3_carries_on_to_the_windows_alarms_and_damage_of_an_unbroken_run(state):
    steps = MADE_3["STATES"][state][1]
    Path("unbroken").mkdir()
    with chdir("unbroken"):
        for step, piped in enumerate(steps()):
            run_of_format_3(state, step, piped)
        unbroken = fcmsim.load("h")
    restore(state, MADE_3)
    *_, piped = steps()
    run_of_format_3(state, step, piped)
    assert columns(DATABASE) == columns("unbroken" / DATABASE)

    study = fcmsim.load("h")
    ours = study.alarms[~study.alarms["alarm"].isin(["silent", "unread"])]
    what = ["alarm", "file", "time", "channel"]
    assert ours[what].values.tolist() == unbroken.alarms[what].values.tolist()
    for name in ("memberships", "episodes", "availability", "fatigue", "cycles", "context"):
        pd.testing.assert_frame_equal(study.tables[name], unbroken.tables[name], atol=1e-9)

    released = json.loads((STORED_3 / "unbroken.json").read_text())
    damage = study.fatigue["damage"].sum()
    assert damage == pytest.approx(sum(released["fatigue"]["damage"]), rel=1e-9)
    assert any("regime in which it closed" in note for note in study.notes)
    assert not any("regime in which it closed" in note for note in unbroken.notes)
    if state != "learned":
        assert study.memberships["cluster"].tolist() == released["memberships"]["cluster"]


def test_a_date_that_was_open_can_still_be_settled():
    restore("acknowledged", MADE_3)
    with closing(sqlite3.connect(DATABASE)) as db, db:
        shown = "%d/%m/%Y %H:%M:%S.%f", pd.Timestamp("2026-04-03 10:00").value
        db.execute("UPDATE records SET clock_format = ?, clock_origin = ?", shown)
    fcmsim.acknowledge("h")
    with closing(sqlite3.connect(DATABASE)) as db:
        assert records.settle_dates(db, "mdy")
        assert next(records.select(db, "")).clock.origin == pd.Timestamp("2026-03-04 10:00").value


def test_acknowledged_alarms_stay_so():
    restore("acknowledged", MADE_3)
    waited = {alarm.alarm for alarm in fcmsim.acknowledge("h")}
    assert waited - {"silent"} == {"step", "level", "gauge lost"}  # no overload, no unfamiliar


def test_reading_one_leaves_it_as_it_is():
    restore("folder")
    before = dump()
    assert fcmsim.load("h").memberships["file"].unique().tolist() == ["1.csv", "2.csv.gz", "3.csv"]
    assert dump() == before


def test_a_stop_during_the_migration_loses_nothing(monkeypatch):
    def stop(*args):
        lift(*args)
        raise KeyboardInterrupt

    restore("mid-run")
    before, lift = dump(), histories._from_format_2
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(histories, "_from_format_2", stop)
        fcmsim.watch(STORED / "model.json", "log.csv", out="h", once=True)
    assert dump() == before
    watched("log.csv", None)
    assert "old_" not in dump()
    assert len(fcmsim.load("h").memberships) == 12
