"""Judge windows as they are stored, and keep the table `alarms` up to date for `status`.

The episodes of a few new windows are merged with the stored ones near them, by the rule that joins
episodes in `predict`.
"""

import time
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from sqlite3 import Connection, Row

import numpy as np
import pandas as pd

from fcmsim.monitor import health
from fcmsim.monitor.alarms import incidents, table
from fcmsim.monitor.history import rules as stored_rules
from fcmsim.monitor.history import windows as stored
from fcmsim.monitor.judging import Verdicts, judge
from fcmsim.monitor.live.lines import Line, window_lines
from fcmsim.monitor.rules import Rules
from fcmsim.records.timekeeping import Axis, lengths, time_axis
from fcmsim.records.windows.windows import Windows

LARGEST = np.finfo(float).max  # stands for infinity, which the JSON of `status` lacks
_NEAR = """SELECT id, alarm, channel, file, time AS start, end_time AS end, peak AS value, score,
    held, reason, first_at, last_at, cause_time AS time FROM alarms
    WHERE alarm = ? AND channel = ? AND dated = ? AND last_at >= ? AND first_at <= ?"""
# A sudden alarm that grows is news, even to someone who has acknowledged it.
_STORE = """INSERT INTO alarms (id, alarm, channel, file, time, end_time, seconds, peak, score,
    held, reason, lasts, raised_at, dated, first_at, last_at, cause_time)
    VALUES (:id, :alarm, :channel, :file, :start, :end, :seconds, :value, :score,
    :held, :reason, :lasts, :now, :dated, :first_at, :last_at, :time)
    ON CONFLICT (id) DO UPDATE SET end_time = :end, seconds = :seconds, peak = :value,
    score = :score, held = :held, reason = :reason, lasts = lasts OR :lasts, last_at = :last_at,
    cause_time = :time,
    acknowledged_at = iif(:sudden AND ifnull(:score, 9e999) > score, NULL, acknowledged_at)"""


def _extend(db: Connection, windows: Windows, verdicts: Verdicts, rules: Rules) -> None:
    """Add the alarms of some windows that were just stored."""
    if windows.whole.any():
        db.execute("UPDATE alarms SET lasts = 0 WHERE lasts AND channel IS NOT NULL")
    if not verdicts.alarms.any():
        return
    if not (axis := time_axis(windows)).dated:
        # Times without a date say nothing from one file to the next, so the rows are counted.
        start = windows.timeline["id"].to_numpy() * rules.recipe.step / rules.recipe.rate
        axis = Axis(False, start, start + lengths(windows))
    new = table.episodes(windows, verdicts, axis)
    pause = incidents.PAUSE * rules.window_seconds
    near = axis.dated, new["first_at"].min() - pause, new["last_at"].max() + pause
    rows = new.to_dict("records")
    cursor = db.cursor()
    cursor.row_factory = Row
    for kind in set(zip(new["alarm"], new["channel"], strict=True)):
        earlier = cursor.execute(_NEAR, kind + near)
        rows = [dict(row) for row in earlier] + rows
    both = pd.DataFrame(rows, columns=["id", *new.columns]).astype({"value": float, "score": float})
    episodes = table.merged(both, rules.window_seconds)
    latest = axis.end[windows.whole].max(initial=-np.inf)
    episodes = episodes.assign(
        value=episodes["value"].clip(-LARGEST, LARGEST),
        lasts=windows.whole.any() & episodes["last_at"].between(latest, axis.end.max()),
        sudden=episodes["alarm"].isin(table.SUDDEN),
        dated=axis.dated,
        now=time.time(),
    )
    db.executemany(_STORE, episodes.to_dict("records"))


def judge_and_store(
    db: Connection, state: Windows | None, windows: Windows, rules: Rules
) -> tuple[Windows, list[Line]]:
    """Store windows with their verdicts and alarms. Give the next state, and each row's line."""
    state, verdicts = judge(state, windows, rules)
    lines = list(window_lines(windows, verdicts, rules.model))
    stored.write(db, windows, lines, health.WORDS[verdicts.health])
    _extend(db, windows, verdicts, rules)
    return state, lines


def judge_all(db: Connection, path: Path) -> None:
    """Give their verdicts to the windows of a history that was stored without any."""
    all_rules, state = stored_rules.read(db, path), None
    rows = db.execute("SELECT id, record, rules FROM windows ORDER BY record, id").fetchall()
    for (_, number), own in groupby(rows, itemgetter(1, 2)):
        for windows in stored.in_batches(db, all_rules[number].recipe, own):
            state, _ = judge_and_store(db, state, windows, all_rules[number])
    db.execute("UPDATE alarms SET raised_at = NULL")
    known = [(stored_rules.limits(rules), number) for number, rules in all_rules.items()]
    db.executemany("UPDATE rules SET limits = ? WHERE id = ?", known)
