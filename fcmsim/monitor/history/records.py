"""The table `records`: each file that `watch` has seen, and how far it has been read.

Nothing is kept until the connection commits, so a read position never runs ahead of its windows.
"""

import json
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, count
from pathlib import Path
from sqlite3 import Connection
from typing import Any

import numpy as np

from fcmsim.io.times.clock import Clock
from fcmsim.io.times.seconds import in_order
from fcmsim.monitor.live.positions import FileStatus, Fingerprint, as_bytes, as_text

STDIN = Path("-")
MAX_RECENT = 100  # records among which a file is looked for that has grown since it was renamed
AMONG = "IN (SELECT value FROM json_each(?))"  # a list of any length, given as JSON


@dataclass(frozen=True)
class Record:
    """schema.sql says what each part means, and has them in the same order."""

    id: int
    name: str
    first_seen: float = field(default_factory=time.time)
    rows: int = 0
    seconds: float = 0
    reported: int = -1
    done: bool = False
    refused_under: int | None = None
    hopeless: bool = False
    summary: str = ""
    bad_lines: int = 0
    heading: bytes = b""
    path: Path | None = None
    source: Path = STDIN
    read: Fingerprint = field(default_factory=Fingerprint)
    status: FileStatus | None = None
    clock: Clock | None = None


def _from_row(row: tuple[Any, ...]) -> Record:
    *plain, path, source = row[:14]
    names = [name and Path(name.decode(errors="surrogatepass")) for name in (path, source)]
    read, status, (first, columns, *rest, shifts, order, date) = row[14:17], row[17:20], row[20:]
    rest += tuple(map(tuple, json.loads(shifts or "[]"))), order, date
    clock = Clock(np.array([first]), json.loads(columns), *rest) if columns else None
    plain += *names, Fingerprint(*read), None if status[0] is None else FileStatus(*status), clock
    return Record(*plain)


def save(db: Connection, record: Record) -> Record:
    *plain, path, source, read, status, clock = vars(record).values()
    row = [*plain, path and as_bytes(path), as_bytes(source), *read, *(status or [None] * 3)]
    if clock:
        row += clock.seconds[0], json.dumps(clock.columns), clock.origin, clock.form, clock.zero
        row += json.dumps(clock.shifts), clock.date_order, clock.open_date
    row += [] if clock else [None] * 8
    db.execute(f"REPLACE INTO records VALUES ({','.join('?' * len(row))})", row)
    return record


def select(db: Connection, choice: str, *values: object) -> Iterator[Record]:
    """`choice` is SQL, such as "WHERE done = 0"."""
    return map(_from_row, db.execute(f"SELECT * FROM records {choice}", values).fetchall())


def numbered(db: Connection, ids: Iterable[Any]) -> Iterator[Record]:
    return select(db, f"WHERE id {AMONG}", json.dumps([*map(int, ids)]))


def date_order(db: Connection) -> str:
    """The order of day and month that the latest records have shown, if any has."""
    query = "SELECT clock_order FROM records ORDER BY id DESC LIMIT ?"
    return next((order for (order,) in db.execute(query, [MAX_RECENT]) if order), "")


def before(db: Connection, record: Record) -> list[tuple[Clock, float]]:
    """The clock and the length of the record before this one, if there is one."""
    length = "SELECT total(seconds) FROM windows WHERE record = ?"
    earlier = select(db, "WHERE id < ? AND clock_origin ORDER BY id DESC LIMIT 1", record.id)
    return [(r.clock, db.execute(length, (r.id,)).fetchone()[0]) for r in earlier if r.clock]


def settle_dates(db: Connection, order: str) -> bool:
    """Date the records whose order of day and month was open. Gives whether there were any."""
    move = "UPDATE alarms SET first_at = first_at + ?1, last_at = last_at + ?1 WHERE file = ?2"
    records = [*select(db, "WHERE clock_date != ''")]
    for record in records:
        assert record.clock
        clock = in_order(record.clock, order)
        shift = clock.absolute(clock.seconds) - record.clock.absolute(clock.seconds)
        db.execute(move, (shift.item(), record.name))
        save(db, replace(record, clock=clock))
    return bool(records)


def at(db: Connection, path: Path) -> Record | None:
    return next(select(db, "WHERE path = ?", as_bytes(path)), None)


def has_windows(db: Connection, path: Path) -> bool:
    return any(select(db, "WHERE path = ? AND clock_columns IS NOT NULL", as_bytes(path)))


def under_way(db: Connection, source: Path) -> list[Path]:
    found = select(db, "WHERE done = 0 AND source = ? ORDER BY id", as_bytes(source))
    return [record.path for record in found if record.path]


def alike(db: Connection, path: Path, content: Fingerprint) -> Iterator[Record]:
    """Those with windows that a file may hold, newest first. They begin as it does.

    They are recent, or end as it does too, or have its name but for a last suffix.
    """
    ids = """SELECT id FROM records WHERE substr(last_bytes, -64) = substr(?1, -64) OR path = ?2
        OR id > (SELECT max(id) FROM records) - ?3"""
    choice = f"""WHERE id IN ({ids}) AND clock_columns IS NOT NULL AND bytes_read AND length(?4)
        AND substr(first_bytes, 1, length(?4)) = substr(?4, 1, length(first_bytes))"""
    unpacked = as_bytes(path.with_suffix(""))
    return select(
        db, f"{choice} ORDER BY id DESC", content.last, unpacked, MAX_RECENT, content.first
    )


def _heading_for(db: Connection, name: str, source: Path) -> bytes:
    """That of the log before it: log.csv's, for log.csv, log.csv.1 or log-2.csv."""
    query = "SELECT name, heading FROM records WHERE source = ? ORDER BY id DESC LIMIT ?"
    for other, heading in db.execute(query, (as_bytes(source), MAX_RECENT)):
        if heading and re.match(re.escape(re.split("[.#]", other)[0]) + r"([-._]|$)", name):
            return bytes(heading)
    return b""


def add(db: Connection, record: Record) -> Record:
    """A name that was used before, as by a rotated log, gets a number: log.csv#2."""
    name = as_text(record.name)
    alike = db.execute("SELECT name FROM records WHERE name BETWEEN ?1 AND ?1 || '#:'", [name])
    taken = {other for (other,) in alike}
    names = chain([name], (f"{name}#{number}" for number in count(2)))
    (last,) = db.execute("SELECT ifnull(max(id), 0) FROM records").fetchone()
    free = next(each for each in names if each not in taken)
    return save(db, replace(record, id=last + 1, name=free))


def new(db: Connection, path: Path, source: Path, status: FileStatus) -> Record:
    heading = _heading_for(db, path.name, source)
    return add(db, Record(0, path.name, heading=heading, path=path, source=source, status=status))
