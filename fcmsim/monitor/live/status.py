"""Say how things stand in a history, on one screen, and acknowledge its alarms.

No window but the latest few is read, and neither pandas nor numba is loaded, so the answer takes
hardly longer after a month than after a minute.
"""

import json
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from sqlite3 import Connection
from typing import Any

import numpy as np

from fcmsim.common import InputError, listing, plural
from fcmsim.common.layout import GAP, WIDTH, Block, Table
from fcmsim.common.words import duration, name_and_unit
from fcmsim.monitor.alarms import incidents
from fcmsim.monitor.alarms.incidents import Alarm as Alarm
from fcmsim.monitor.alarms.kinds import SILENT, limit_share
from fcmsim.monitor.history import database, silences
from fcmsim.monitor.history.database import OWED, amending
from fcmsim.store.manifest import as_damaged, is_history

MAX_LOOK_BACK = 20_000  # windows, for the beginning of the present regime
MAX_INCIDENTS = 5  # on the screen; JSON and the report have all
GAUGES_TO_A_COLUMN = 8


@dataclass(frozen=True)
class Gauge:
    """In the latest window."""

    channel: str
    health: str
    least: float | None
    greatest: float | None
    share_of_limit: float | None  # None without a --limit, or without a reading


@dataclass(frozen=True)
class Status:
    file: str | None  # of the latest window, as are the next five
    time: str | float | None
    cluster: int | None  # None if that window was set aside
    name: str | None
    unfamiliar: bool
    regime_seconds: float  # for which the windows have had this regime without a break
    age_seconds: float | None  # since a window last came, on the host's clock
    gauges: list[Gauge]
    waiting: int  # alarms that are not acknowledged
    alarms: list[Alarm]  # those, and any that still last; gravest first
    notes: list[str]

    def but_for_its_age(self) -> "Status":
        """Without what changes by the mere passing of time."""
        alarms = [replace(a, seconds=0) if a.alarm == SILENT else a for a in self.alarms]
        return replace(self, age_seconds=None, alarms=alarms)


def _incidents(db: Connection) -> dict[int, int]:
    """Give each alarm's incident by its id."""
    query = """SELECT json_extract(content, '$.record.window') * 1.0
        / json_extract(content, '$.record.rate') FROM models"""
    (window_seconds,) = db.execute(query).fetchone() or [0]
    rows = db.execute("SELECT id, alarm, first_at, last_at FROM alarms").fetchall()
    ids, kinds, *spans = np.array(rows, object).reshape(-1, 4).T
    first_at, last_at = np.array(spans, float)
    found = incidents.numbers(kinds, first_at, last_at, window_seconds)
    return dict(zip(ids, found.tolist(), strict=True))


def _alarms(db: Connection, now: float) -> list[Alarm]:
    """Give those that wait or go on, gravest first."""
    query = """SELECT id, alarm, nullif(channel, ''), file, reason, time, end_time, seconds, peak,
        score, lasts, acknowledged_at, ifnull(cause_time, time) FROM alarms
        WHERE lasts OR acknowledged_at IS NULL ORDER BY id DESC"""
    incident = _incidents(db)
    found = [
        Alarm(incident[number], *row, bool(lasts), seen is not None, cause)  # type: ignore[call-arg]
        for number, *row, lasts, seen, cause in db.execute(query)
    ]
    # A watch that has stopped cannot say so itself.
    unreported = silences.unreported(db, now)
    for number, heard in enumerate(unreported, max(incident.values(), default=0) + 1):
        told = heard.file, heard.reason, heard.time, None, round(now - heard.since, 3)
        found.append(Alarm(number, SILENT, None, *told, None, None, lasts=True, time=heard.time))
    return sorted(found, key=incidents.gravity)


def _gauge(channel: str, reading: tuple[Any, ...], limits: list[float | None]) -> Gauge:
    health, least, greatest = reading
    known = None not in (numbers := [least, greatest, *limits])
    share = float(limit_share(*np.array(numbers))) if known else None
    return Gauge(channel, health, least, greatest, share)


def _regime_seconds(db: Connection) -> float:
    query = """SELECT iif(unfamiliar, 'unfamiliar', cluster), seconds FROM windows
        WHERE is_window ORDER BY id DESC LIMIT ?"""
    _, present = next(groupby(db.execute(query, [MAX_LOOK_BACK]), itemgetter(0)))
    return float(round(sum(seconds for _, seconds in present), 6))


def _notes(db: Connection, settings: str, knows_gauges: bool) -> list[str]:
    muted = json.loads(settings).get("mute")
    unknown = "SELECT 1 FROM alarms WHERE raised_at IS NULL AND acknowledged_at IS NULL"
    notes = {
        f"Alarms that are muted: {listing(muted or ())}.": muted,
        "The model has not stored the gauges' usual levels: it "
        "raises neither level nor intensity, and finds no gauge out of step.": not knows_gauges,
        "This history did not store at first which alarms were seen. So all "
        "of those wait.": db.execute(unknown).fetchone(),
    }
    return [note for note, holds in notes.items() if holds]


def _status(db: Connection, now: float) -> Status:
    alarms = _alarms(db, now)
    about_alarms = sum(not alarm.acknowledged for alarm in alarms), alarms
    latest = db.execute(
        """SELECT windows.id, name, time, cluster, unfamiliar, heard_at, settings, limits,
        json_extract(content, '$.names', '$.record.channels', '$.gauges.level')
        FROM windows JOIN rules ON rules = rules.id JOIN models ON model = models.id
        JOIN records ON record = records.id LEFT JOIN sources USING (source)
        WHERE windows.id = (SELECT id FROM windows WHERE is_window ORDER BY id DESC LIMIT 1)"""
    ).fetchone()
    if not latest:
        return Status(None, None, None, None, False, 0, None, [], *about_alarms, [])
    window, file, when, cluster, unfamiliar, heard, settings, limits, of_the_model = latest
    names, channels, levels = json.loads(of_the_model)
    query = "SELECT health, least, greatest FROM readings WHERE window = ? ORDER BY channel"
    return Status(
        file,
        when,
        cluster,
        names[cluster - 1] if names and cluster and not unfamiliar else None,
        bool(unfamiliar),
        _regime_seconds(db),
        heard and round(max(0, now - heard), 3),
        list(map(_gauge, channels, db.execute(query, [window]), json.loads(limits))),
        *about_alarms,
        _notes(db, settings, knows_gauges=bool(levels)),
    )


def _check(folder: Path) -> None:
    if not is_history(folder):
        raise InputError(f"{folder} holds no history. Name the --out of watch.")


def status(folder: Path) -> Status:
    _check(folder)
    with database.reading(folder, with_verdicts=True) as db, as_damaged(folder):
        return _status(db, time.time())


def acknowledge(folder: Path) -> list[Alarm]:
    """Gives the alarms that were waiting. One that goes on does not wait again."""
    _check(folder)
    with amending(folder) as db:
        now = time.time()
        waiting = [alarm for alarm in _alarms(db, now) if not alarm.acknowledged]
        for silence in silences.unreported(db, now):
            silences.report(db, silence, now)
        db.execute("UPDATE alarms SET acknowledged_at = ? WHERE acknowledged_at IS NULL", (now,))
        (folder / OWED).unlink(missing_ok=True)
    return waiting


def _moment(time: str | float | None) -> str:
    """To the second."""
    if isinstance(time, str):
        return time.partition(".")[0]
    return "" if time is None else f"{time:,.0f} s"


def _now(status: Status) -> str:
    if status.file is None:
        return "No window has come yet."
    regime = status.name or (f"regime {status.cluster}" if status.cluster else "noise")
    if status.unfamiliar or status.cluster is None:
        regime = "unfamiliar" if status.unfamiliar else "no usable window"
    age = "" if status.age_seconds is None else f" came {duration(round(status.age_seconds))} ago"
    return (
        f"Now: {regime}, for {duration(status.regime_seconds)}.\n"
        f"The latest data{age}: {_moment(status.time)} in {status.file}."
    )


def shown(found: Sequence[Alarm]) -> list[Block]:
    # The alarms of an incident are on one clock, whose stamps sort as their times do.
    in_time = sorted(found, key=lambda a: (a.incident, isinstance(a.start, str), a.start or 0))
    in_time = [replace(alarm, start=_moment(alarm.time)) for alarm in in_time]  # as in `predict`
    return incidents.shown(in_time, MAX_INCIDENTS) if found else []


def _gauges(gauges: list[Gauge]) -> Table:
    """Worst first, and side by side if they are many."""
    limited = any(gauge.share_of_limit is not None for gauge in gauges)
    titles, cells = ["Gauge", "Health", "Limit"][: 2 + limited], []
    for gauge in sorted(gauges, key=lambda g: (g.health == "sound", -(g.share_of_limit or 0))):
        share = "" if gauge.share_of_limit is None else f"{gauge.share_of_limit:.0%}"
        health = "healthy" if gauge.health == "sound" else gauge.health
        cells.append([name_and_unit(gauge.channel)[0], health, share][: len(titles)])
    width = sum(max(map(len, column)) + GAP for column in zip(titles, *cells, strict=True))
    across = max(1, min((WIDTH + GAP) // width, math.ceil(len(cells) / GAUGES_TO_A_COLUMN)))
    down = math.ceil(len(cells) / across)
    cells += [[""] * len(titles)] * (across * down - len(cells))
    rows = [[cell for own in cells[i::down] for cell in own] for i in range(down)]
    title = "Gauges in the latest window"
    title += ", with the share of each one's limit" if limited else " (no limit is set)"
    return Table(title, titles * across, rows)


def screen(status: Status) -> list[Block]:
    verdict = "No alarm waits."
    if status.waiting:
        waiting = {alarm.incident for alarm in status.alarms if not alarm.acknowledged}
        verdict = f"{plural(len(waiting), 'incident').upper()} to acknowledge."
    return [
        f"{verdict}\n{_now(status)}",
        *shown(status.alarms),
        *([_gauges(status.gauges)] if status.gauges else []),
        *status.notes,
    ]
