"""The table `sources`: when each last gave a window, and whether that is too long ago.

Times are on the host's clock, since a silence must count across runs.
"""

import time
from pathlib import Path
from sqlite3 import Connection
from typing import Any, NamedTuple

from fcmsim.monitor.alarms.kinds import SILENT
from fcmsim.monitor.live.positions import as_bytes, as_text

JITTER = 1.0  # seconds by which the host's clock may step back without having been set


class Heard(NamedTuple):
    """A row of `sources`."""

    source: bytes
    since: float
    ahead: float
    file: str
    time: Any
    silence: int | None
    patience: float | None

    @property
    def reason(self) -> str:
        return time.strftime("nothing new since %Y-%m-%d %H:%M:%S UTC", time.gmtime(self.since))


def last_heard(db: Connection, source: Path, now: float) -> Heard | None:
    """If the host's clock was set back, it is moved back too: what has passed still counts."""
    query = """UPDATE sources SET heard_at = ?2 - lasted
        FROM (SELECT total(seconds) AS lasted FROM alarms JOIN sources ON id = silence
              WHERE source = ?1)
        WHERE source = ?1 AND heard_at + lasted > ?2 + ?3"""
    db.execute(query, (key := as_bytes(source), now, JITTER))
    row = db.execute("SELECT * FROM sources WHERE source = ?", [key]).fetchone()
    return Heard(*row) if row else None


def hear(db: Connection, source: Path, file: str, when: Any = None, seconds: float = 0) -> None:
    """So many `seconds` of a file have come. A silence ends, and the next counts from now."""
    now, ahead, patience = time.time(), 0.0, None
    if before := last_heard(db, source, now):
        waited, patience = max(0, now - before.since), before.patience
        ahead = max(0, before.ahead - waited) if before.file == file else 0
        ended = "UPDATE alarms SET lasts = 0, seconds = round(?, 3) WHERE id = ?"
        db.execute(ended, (waited, before.silence))
    row = as_bytes(source), now, ahead + seconds, as_text(file), when, None, patience
    db.execute("REPLACE INTO sources VALUES (?, ?, ?, ?, ?, ?, ?)", row)


def unreported(db: Connection, now: float) -> list[Heard]:
    query = "SELECT * FROM sources WHERE silence IS NULL AND ? - heard_at > patience"
    return [Heard(*row) for row in db.execute(query, (now,))]


def report(db: Connection, heard: Heard, now: float) -> int | None:
    """Begin its alarm, or bring that up to date, and give the alarm's id."""
    query = """INSERT INTO alarms (id, alarm, file, time, reason, seconds, lasts, raised_at)
        VALUES (?, ?, ?, ?, ?, round(?, 3), 1, ?)
        ON CONFLICT (id) DO UPDATE SET seconds = excluded.seconds"""
    row = heard.silence, SILENT, heard.file, heard.time, heard.reason, now - heard.since, now
    added = db.execute(query, row)
    number = heard.silence or added.lastrowid
    db.execute("UPDATE sources SET silence = ? WHERE source = ?", (number, heard.source))
    return number


def listen_only_to(db: Connection, sources: list[Path]) -> None:
    """Let those be silent that were watched before, and are no longer."""
    others = f"source NOT IN ({','.join('?' * len(sources))})"
    keys = [*map(as_bytes, sources)]
    silent = f"SELECT silence FROM sources WHERE {others}"
    db.execute(f"UPDATE alarms SET lasts = 0 WHERE id IN ({silent})", keys)
    db.execute(f"UPDATE sources SET patience = NULL, silence = NULL WHERE {others}", keys)
