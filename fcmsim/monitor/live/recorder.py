"""Judge and store what `watch` has read, and raise the alarms that no window carries.

Alarms and lines are stored in the transaction of their windows, and lines are deleted only once
they are given out, so a kill loses none.
"""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from sqlite3 import Connection

import numpy as np

from fcmsim.io.times.clock import Clock
from fcmsim.io.times.seconds import OpenDatesError, in_order, shared_order
from fcmsim.monitor.alarms.kinds import SILENT, UNREAD
from fcmsim.monitor.history import episodes, records, silences
from fcmsim.monitor.history import rules as stored_rules
from fcmsim.monitor.history import windows as stored
from fcmsim.monitor.history.database import OWED, Writer
from fcmsim.monitor.history.records import Record, save
from fcmsim.monitor.live.feed import Feed, FeedState
from fcmsim.monitor.live.lines import BLANK, Line
from fcmsim.monitor.live.positions import as_text
from fcmsim.monitor.rules import Rules
from fcmsim.monitor.settings import Watch
from fcmsim.records.settings import parse_seconds
from fcmsim.records.windows.recipe import Recipe
from fcmsim.records.windows.windows import Windows, taken, with_times
from fcmsim.store.disk import sync

SILENCE_SECONDS = 300.0  # the default of --silence, unless three windows take longer


@dataclass
class Recorder:
    history: Writer
    settings: Watch
    rules: Rules
    give: Callable[[list[Line]], None]
    say: Callable[[str], None]
    alarms: int = 0  # lines that were given with one
    # The latest state of `judge`, by the id and the rows of a record that may go on from it.
    states: dict[tuple[int, int], Windows] = field(default_factory=dict)
    announced: set[int | None] = field(default_factory=set)  # the silences that this run told of

    def __post_init__(self) -> None:
        self.rules_id = stored_rules.store(self.db, self.rules, self.history.folder)
        self.date_order = self.rules.recipe.date_order or records.date_order(self.db)
        usual = max(SILENCE_SECONDS, 3 * self.rules.window_seconds)
        self.patience = parse_seconds(self.settings.silence) or usual  # seconds with nothing new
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

    def _queue(self, lines: list[Line]) -> None:
        self.db.executemany("INSERT INTO unprinted VALUES (?)", zip(map(json.dumps, lines)))

    def _announce(self, file: str, reason: str, alarm: str) -> None:
        told = {"alarm": alarm, "reason": reason}
        self._queue([BLANK | {"file": file, **told, "alarms": [told]}])

    def unread(self, file: str, why: str, lasts: bool = False) -> bool:
        """Raise the alarm once for a cause, or for each time that it `lasts`. Tell if it is new."""
        reason = as_text(why if file in why else f"{file}: {why}")
        query = """INSERT INTO alarms (alarm, file, reason, lasts, seconds, raised_at)
            SELECT ?1, ?2, ?3, ?4, 0, ?5
            WHERE NOT EXISTS
            (SELECT 1 FROM alarms WHERE file = ?2 AND reason = ?3 AND lasts = ?4)"""
        row = UNREAD, as_text(file), reason, lasts, time.time()
        if UNREAD in self.rules.muted or not self.db.execute(query, row).rowcount:
            return False
        self._announce(as_text(file), reason, UNREAD)
        return True

    def readable(self, file: str) -> None:
        query = "UPDATE alarms SET lasts = 0 WHERE lasts AND +file = ? AND +alarm = ?"
        self.db.execute(query, (as_text(file), UNREAD))

    def listen(self, source: Path, shown: str, in_files: bool) -> None:
        """End a poll. Raise the alarm, once in a run, if a source gives no window for too long."""
        db, now = self.db, time.time()
        while not (heard := silences.last_heard(db, source, now)):
            silences.hear(db, source, shown)
        two_files = 2 * heard.ahead if in_files and not self.settings.silence else 0
        patience = None if SILENT in self.rules.muted else max(self.patience, two_files)
        if patience != heard.patience:
            db.execute("UPDATE sources SET patience = ? WHERE source = ?", (patience, heard.source))
        if patience and now - heard.since > patience and heard.silence not in self.announced:
            self.announced.add(silences.report(db, heard, now))
            self._announce(shown, heard.reason, SILENT)
        self.commit()

    def commit(self, record: Record | None = None) -> None:
        """Keep all that was added, with `record`, and give out the lines that wait."""
        if record:
            save(self.db, record)
        self.db.commit()
        if self.history.restore_if_deleted():
            self.say(f"{self.history.folder} was deleted while in use, and has been written again.")
        if lines := [json.loads(row[0]) for row in self.db.execute("SELECT line FROM unprinted")]:
            alarms = sum(bool(line["alarm"]) for line in lines)
            owed = self.history.folder / OWED
            if alarms and not owed.exists():
                owed.touch()
                sync(self.history.folder)
            self.give(lines)
            self.db.execute("DELETE FROM unprinted")
            self.db.commit()
            self.alarms += alarms

    def _dated(self, record: Record, clock: Clock) -> Clock:
        """Give a record and the history one order of day and month, once anything settles it.

        Until then the dates stay as they are written, since a question must not stop the watch.
        """
        self.date_order = self.date_order or clock.date_order
        if not (self.date_order or record.clock):
            try:
                self.date_order = shared_order([*records.before(self.db, record), (clock, 0)])
            except OpenDatesError as question:
                self.say(f"{record.name}: {question}")
        if self.date_order and records.settle_dates(self.db, self.date_order):
            self.states.clear()
        return in_order(clock, self.date_order)

    def add(self, record: Record, windows: Windows, first: int, provisional: bool) -> Record:
        """`windows` begin at row `first` of the record. Rows that are stored already are left out.

        `provisional` rows assume that the file has ended, and give way to what is added later.
        """
        windows = taken(windows, first + np.arange(len(windows.timeline)) >= record.rows)
        line = windows.timeline
        if line.empty:
            return record
        (written,) = windows.clocks.values()
        if (clock := self._dated(record, written)) is not written:
            windows = with_times(windows, record.name, clock)
        record = replace(record, clock=clock)
        self.db.execute("DELETE FROM windows WHERE record = ? AND provisional", [record.id])
        state = self.store(windows, [record], [len(line)], record.reported, provisional)
        whole = line["first_sample"].to_numpy()[windows.whole]
        record = replace(record, reported=int(whole.max(initial=record.reported)))
        if not provisional:
            seconds = record.seconds + float(windows.seconds.sum())
            record = replace(record, rows=record.rows + len(line), seconds=seconds)
            self.states[record.id, record.rows] = state
        return record

    def store(
        self,
        windows: Windows,
        owners: list[Record],
        counts: list[int],
        reported: int = -1,
        provisional: bool = True,
    ) -> Windows:
        """Judge and store the rows of some records, so many of each, and give the judge's state.

        Only the first record may have rows already. Samples up to `reported` have had their lines.
        """
        db, rules, first = self.db, self.rules, owners[0]
        (last,) = db.execute("SELECT ifnull(max(id), 0) FROM windows").fetchone()
        line = windows.timeline.assign(
            id=windows.timeline.index + last + 1,
            file=np.repeat([record.name for record in owners], counts),
            record=np.repeat([record.id for record in owners], counts),
            rules=self.rules_id,
            provisional=provisional,
        )
        clocks = {record.name: record.clock for record in owners if record.clock}
        windows = replace(windows, timeline=line, clocks=clocks)
        state = self.states.get((first.id, first.rows))
        state = state or stored.latest(db, rules.recipe, first.id, rules.reach)
        state, lines = episodes.judge_and_store(db, state, windows, rules)
        self.states = {(owners[-1].id + 1, 0): state}  # for the next record, at its first row
        # Left-over samples and gaps are printed only if they raise an alarm.
        alarms = [bool(each["alarm"]) for each in lines]
        shown = (line["first_sample"] > reported) & (windows.whole | alarms)
        if lines := list(compress(lines, shown)):
            self._queue(lines)
            file = lines[-1]["file"]
            seconds = float(line["seconds"][shown & (line["file"] == file)].sum())
            silences.hear(db, first.source, file, lines[-1]["time"], seconds)
        return state
