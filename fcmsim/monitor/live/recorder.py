"""Judge and store what `watch` has read, and raise the alarms that no window carries.

Alarms and lines are stored in the transaction of their windows, and lines are deleted only once
they are given out, so a kill loses none.
"""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from sqlite3 import Connection
from typing import Any

import numpy as np

from fcmsim.common import Array
from fcmsim.io.times.clock import Clock
from fcmsim.io.times.seconds import OpenDatesError, in_order, shared_order
from fcmsim.monitor.alarms.kinds import SILENT, UNREAD
from fcmsim.monitor.history import episodes, records, silences
from fcmsim.monitor.history import rules as stored_rules
from fcmsim.monitor.history import windows as stored
from fcmsim.monitor.history.database import Writer
from fcmsim.monitor.history.records import Record, as_bytes, as_text, save
from fcmsim.monitor.live.feed import Feed, FeedState
from fcmsim.monitor.live.lines import BLANK, Line
from fcmsim.monitor.rules import Rules
from fcmsim.monitor.settings import Watch
from fcmsim.records.settings import parse_seconds
from fcmsim.records.windows.recipe import Recipe
from fcmsim.records.windows.windows import Windows, taken, with_times
from fcmsim.store.disk import sync

OWED = ".owed"  # a file in a history, from an alarm's line until a run ends on it with exit 3
SILENCE_SECONDS = 300.0  # the default of --silence, unless three windows take longer
Announce = Callable[[str, str, str], None]  # a file, a reason and an alarm


class SourceAlarms:
    def __init__(self, history: Writer, settings: Watch, rules: Rules, announce: Announce) -> None:
        self.history, self.muted, self.announce = history, rules.muted, announce
        self.asked = parse_seconds(settings.silence)
        usual = max(SILENCE_SECONDS, 3 * rules.recipe.window / rules.recipe.rate)
        self.patience = self.asked or usual  # seconds with nothing new
        self.announced: set[str] = set()  # the sources whose silence this run has told of

    def only(self, sources: list[str]) -> None:
        """Those that were watched before, and are no longer, may be silent."""
        others = f"source NOT IN ({','.join('?' * len(sources))})"
        keys, db = [*map(as_bytes, sources)], self.history.db
        silent = f"SELECT silence FROM sources WHERE {others}"
        db.execute(f"UPDATE alarms SET lasts = 0 WHERE id IN ({silent})", keys)
        db.execute(f"UPDATE sources SET patience = NULL, silence = NULL WHERE {others}", keys)

    def unread(self, file: str, why: str, lasts: bool = False) -> bool:
        """Once for each cause, or for each time that one `lasts`. Gives whether it is new."""
        row = UNREAD, as_text(file), as_text(why if file in why else f"{file}: {why}"), lasts
        query = """INSERT INTO alarms (alarm, file, reason, lasts, seconds, raised_at)
            SELECT ?1, ?2, ?3, ?4, 0, ?5
            WHERE NOT EXISTS
            (SELECT 1 FROM alarms WHERE file = ?2 AND reason = ?3 AND lasts = ?4)"""
        if UNREAD in self.muted or not self.history.db.execute(query, (*row, time.time())).rowcount:
            return False
        self.announce(row[1], row[2], UNREAD)
        return True

    def readable(self, file: str) -> None:
        query = "UPDATE alarms SET lasts = 0 WHERE lasts AND +file = ? AND +alarm = ?"
        self.history.db.execute(query, (as_text(file), UNREAD))

    def heard(self, source: str, file: str, when: Any = None, seconds: float = 0) -> None:
        silences.hear(self.history.db, as_bytes(source), as_text(file), when, seconds)
        self.announced.discard(source)

    def listen(self, source: str, shown: str, in_files: bool) -> None:
        """Raise the alarm, once in a run, if a source has given no window for too long."""
        db, key, now = self.history.db, as_bytes(source), time.time()
        while not (heard := silences.last_heard(db, key, now)):
            self.heard(source, shown)
        allowed = max(self.patience, 2 * heard.ahead if in_files and not self.asked else 0)
        patience = None if SILENT in self.muted else allowed
        if patience != heard.patience:
            db.execute("UPDATE sources SET patience = ? WHERE source = ?", (patience, key))
        if patience and now - heard.since > patience and source not in self.announced:
            self.announced.add(source)
            silences.report(db, heard, now)
            self.announce(shown, heard.reason, SILENT)


def _of_files(windows: Windows, names: str | Array, clocks: dict[str, Clock]) -> Windows:
    """With the names that their records have in the history."""
    return replace(windows, timeline=windows.timeline.assign(file=names), clocks=clocks)


@dataclass
class Recorder:
    history: Writer
    settings: Watch
    rules: Rules
    give: Callable[[list[Line]], None]
    say: Callable[[str], None]
    alarms: int = 0  # lines that were given with one
    state: dict[int, Windows] = field(default_factory=dict)  # of `judge`, for the latest record

    def __post_init__(self) -> None:
        rules = replace(self.rules, settings=self.settings)
        self.rules_id = stored_rules.store(self.db, rules, self.history.folder)
        self.sources = SourceAlarms(self.history, self.settings, self.rules, self._announce)
        self.date_order = self.rules.recipe.date_order or records.date_order(self.db)
        self.commit()

    @property
    def db(self) -> Connection:
        return self.history.db

    @property
    def recipe(self) -> Recipe:
        """The model's, with the order of day and month that the history has shown."""
        return replace(self.rules.recipe, date_order=self.date_order)

    def feed(self, name: str, state: FeedState | None = None) -> Feed:
        return Feed(name, self.settings, self.recipe, state)

    def _dated(self, record: Record, windows: Windows) -> Windows:
        """Give a record and the history one order of day and month, once anything settles it.

        Until then the dates stay as they are written, since a question must not stop the watch.
        """
        (clock,) = windows.clocks.values()
        self.date_order = self.date_order or clock.date_order
        if not (self.date_order or record.clock):
            try:
                self.date_order = shared_order([*records.before(self.db, record), (clock, 0)])
            except OpenDatesError as question:
                self.say(f"{record.name}: {question}")
        if self.date_order and records.settle_dates(self.db, self.date_order):
            self.state = {}
        settled = in_order(clock, self.date_order)
        return windows if settled is clock else with_times(windows, record.name, settled)

    def _queue(self, lines: list[Line]) -> None:
        self.db.executemany("INSERT INTO unprinted VALUES (?)", zip(map(json.dumps, lines)))

    def _announce(self, file: str, reason: str, alarm: str) -> None:
        told = {"alarm": alarm, "reason": reason}
        self._queue([BLANK | {"file": file, **told, "alarms": [told]}])

    def roll_back(self) -> None:
        self.db.rollback()
        self.state = {}

    def commit(self, record: Record | None = None) -> None:
        """Keep all that was added, with `record`, and give out the lines that wait."""
        if record:
            save(self.db, record)
        self.db.commit()
        if self.history.restore_if_deleted():
            self.say(f"{self.history.folder} was deleted while in use, and has been written again.")
        if lines := [json.loads(row[0]) for row in self.db.execute("SELECT line FROM unprinted")]:
            if any(line["alarm"] for line in lines) and not (self.history.folder / OWED).exists():
                (self.history.folder / OWED).touch()
                sync(self.history.folder)
            self.give(lines)
            self.db.execute("DELETE FROM unprinted")
            self.db.commit()
            self.alarms += sum(bool(line["alarm"]) for line in lines)

    def close(self, record: Record) -> None:
        """Nothing is left to read in it, until its file changes."""
        self.commit(replace(record, done=True, summary=as_text(record.summary)))
        self.say(record.summary)

    def add(self, record: Record, windows: Windows, first: int, provisional: bool) -> Record:
        """`windows` begin at row `first` of the record. Rows that are stored already are left out.

        `provisional` rows assume that the file has ended, and give way to what is added later.
        """
        windows = taken(windows, first + np.arange(len(windows.timeline)) >= record.rows)
        if not len(windows.timeline):
            return record
        windows = self._dated(record, windows)
        (clock,) = windows.clocks.values()
        windows = _of_files(windows, record.name, {record.name: clock})
        self.db.execute("DELETE FROM windows WHERE record = ? AND provisional", (record.id,))
        line = windows.timeline
        self._store(windows, record, np.full(len(line), record.id), provisional)
        whole = line["first_sample"].to_numpy()[line["window"]]
        record = replace(record, clock=clock, reported=int(whole.max(initial=record.reported)))
        if provisional:
            return record
        seconds = record.seconds + float(line["seconds"].sum())
        return replace(record, rows=record.rows + len(line), seconds=seconds)

    def add_files(self, files: list[Record], windows: Windows, counts: list[int]) -> None:
        """New records that were read whole and together, each with so many rows of `windows`."""
        names, ids = (np.repeat([getattr(r, key) for r in files], counts) for key in ("name", "id"))
        windows = _of_files(windows, names, {r.name: r.clock for r in files if r.clock})
        self._store(windows, replace(files[0], reported=-1), ids, provisional=True)
        self.commit()
        for record in files:
            self.say(record.summary)

    def _store(self, windows: Windows, first: Record, ids: Array, provisional: bool) -> None:
        """`ids` are the records of the rows, of which only the `first` may have rows already."""
        db, rules, line = self.db, self.rules, windows.timeline
        before = self.state.get(first.id) or stored.latest(db, rules.recipe, first.id, rules.reach)
        (last,) = db.execute("SELECT ifnull(max(id), 0) FROM windows").fetchone()
        line = line.assign(
            id=line.index + last + 1, record=ids, rules=self.rules_id, provisional=provisional
        )
        state, lines = episodes.judge_and_store(db, before, replace(windows, timeline=line), rules)
        self.state = {} if provisional else {first.id: state}
        # Left-over samples and gaps are printed only if they raise an alarm.
        alarms = np.array([bool(each["alarm"]) for each in lines])
        shown = (line["first_sample"] > first.reported) & (line["window"] | alarms)
        self._queue(lines := [lines[i] for i in np.flatnonzero(shown)])
        if lines:
            last = (line["file"] == lines[-1]["file"]) & shown
            seconds = float(line["seconds"][last].sum())
            self.sources.heard(first.source, lines[-1]["file"], lines[-1]["time"], seconds)
