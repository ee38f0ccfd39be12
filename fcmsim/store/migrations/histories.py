"""Bring an old history to the current schema, in a single transaction.

Format 2 (SQLite's user_version 1) kept each record as JSON, and windows as batches of packed
doubles. Its checkpoints and the judging state in its batches are dropped: both can be rebuilt.
"""

import base64
import io
import json
import sqlite3
from typing import Any

import numpy as np

from fcmsim.store.manifest import FORMAT

# From the schema of format 3 to the current one. Format 2 is copied straight into the current one.
_NEW_SINCE_FORMAT_3 = """
ALTER TABLE windows ADD COLUMN context_means TEXT;
ALTER TABLE readings ADD COLUMN missing REAL;
ALTER TABLE alarms ADD COLUMN score REAL;
ALTER TABLE alarms ADD COLUMN held REAL;
ALTER TABLE alarms ADD COLUMN cause_time;
ALTER TABLE records ADD COLUMN clock_order TEXT;
ALTER TABLE records ADD COLUMN clock_date TEXT;
CREATE INDEX records_with_open_dates ON records (id) WHERE clock_date != '';
CREATE INDEX windows_in_time ON windows (record, start, is_window);
CREATE TABLE notes (note TEXT NOT NULL);
"""
_TABLES = ("about", "rules", "records", "checkpoints", "batches", "silences")
_FAULTS = ("", "dropout", "stuck gauge", "no whole window", "gap", "step back")
_NO_PROBES = np.full(16, np.nan, "<f8").tobytes()
_STATS = (
    *("mean", "least", "greatest", "rms", "peak", "jump", "first_level", "last_level", "shift"),
    *("least_at", "greatest_at", "jump_at"),
)


def _insert(db: sqlite3.Connection, table: str, **row: Any) -> int | None:
    query = f"INSERT INTO {table} ({','.join(row)}) VALUES ({','.join('?' * len(row))})"
    return db.execute(query, list(row.values())).lastrowid


def _as_bytes(path: str) -> bytes:
    return path.encode(errors="surrogatepass")


def _as_text(name: str) -> str:
    return name.encode(errors="replace").decode()


def _lift_record(db: sqlite3.Connection, old: dict[str, Any]) -> None:
    row = {key: old[key] for key in ("id", "name", "rows", "seconds", "done", "hopeless")}
    row |= dict(zip(("size", "modified", "changed"), old["stamp"] or (), strict=False))
    if clock := old["clock"]:
        first = np.load(io.BytesIO(base64.b64decode(clock["seconds"]["npy"])), allow_pickle=False)
        row |= {"clock_first": float(first[0]), "clock_columns": json.dumps(clock["columns"])}
        row |= {"clock_origin": clock["origin"], "clock_format": clock["form"]}
        row |= {"clock_zero": clock["zero"]}
    _insert(
        db,
        "records",
        **row,
        first_seen=old["seen"],
        reported=old["told"],
        refused_under=old["refused"],
        summary=_as_text(old["said"]),
        bad_lines=old["skipped"],
        path=old["path"] and _as_bytes(old["path"]),
        source=_as_bytes(old["source"]),
        bytes_read=old["marks"]["offset"],
        first_bytes=base64.b64decode(old["marks"]["first"]["bytes"]),
        last_bytes=base64.b64decode(old["marks"]["last"]["bytes"]),
    )


def _spectra(model: dict[str, Any]) -> np.dtype[np.void]:
    """Give the layout of a usable window in a batch: its features, and then the rest by gauge."""
    recipe = model["record"]
    channels = len(recipe["channels"])
    bands = len(np.unique(np.geomspace(1, recipe["window"] // 2 + 1, 65).round())) - 1
    strokes = min(8, 1 << (max(1, recipe["step"] // 2).bit_length() - 1))
    return np.dtype(
        [
            ("features", "<f8", (len(model["columns"]),)),
            ("bands", "<f8", (channels, bands)),
            ("strongest_line", "<f8", (channels, 2)),
            ("outline", "<f8", (channels, 2 * strokes)),
        ]
    )


def _lift_batch(db: sqlite3.Connection, batch: tuple[Any, ...], model: dict[str, Any]) -> None:
    record, last, rules, rows, spectra = batch
    titles = model["record"]["channels"]
    usable = list(np.frombuffer(spectra, _spectra(model)))[::-1]
    for row in np.frombuffer(rows, "<f8").reshape(-1, 7 + len(_STATS) * len(titles)):
        first_sample, start, seconds, is_window, follows, fault, faulty = row[:7].tolist()
        own = None if fault else usable.pop()
        window = _insert(
            db,
            "windows",
            record=record,
            rules=rules,
            provisional=last,
            first_sample=first_sample,
            start=start,
            seconds=seconds,
            is_window=is_window,
            follows=follows,
            set_aside=_FAULTS[int(fault)],
            faulty_channel=["", *titles][int(faulty)],
            features=None if own is None else own["features"].tobytes(),
        )
        for c, values in enumerate(row[7:].reshape(len(_STATS), -1).T.tolist()):
            reading = dict(zip(_STATS, values, strict=True), at_rail=0, over_range=0, fault=0)
            del reading["shift"]
            if own is not None:
                reading |= {name: own[name][c].tobytes() for name in own.dtype.names[1:]}
                reading["probes"] = _NO_PROBES
            elif is_window:  # only the first faulty gauge was named
                shown = 1 if np.isnan(reading["mean"]) else 2 * (reading["rms"] == 0)
                reading["fault"] = fault if c + 1 == faulty else shown
            _insert(db, "readings", window=window, channel=c, **reading)


def _from_format_2(db: sqlite3.Connection) -> None:
    about = {json.loads(k): json.loads(v) for k, v in db.execute("SELECT * FROM old_about")}
    if model := about.get("model"):
        _insert(db, "models", id=1, content=json.dumps(model))
    db.execute(
        "INSERT INTO rules SELECT id, 1, settings, id = ?, NULL FROM old_rules",
        [about.get("rules")],
    )
    for (state,) in db.execute("SELECT state FROM old_records").fetchall():
        _lift_record(db, json.loads(state))
    batches = "SELECT record, last, rules, rows, spectra FROM old_batches ORDER BY record, last, id"
    for batch in db.execute(batches):
        _lift_batch(db, batch, about["model"])
    for number, text in db.execute("SELECT * FROM old_silences").fetchall():
        old = json.loads(text)
        kept = {key: old[key] for key in ("alarm", "time", "reason", "seconds")}
        _insert(db, "alarms", id=number, file=_as_text(old["file"]), **kept)
    for key, old in about.items():
        if key.startswith("heard ") and old:
            heard = {"heard_at": old["at"], "ahead": old["ahead"], "time": old["time"]}
            heard |= {"file": _as_text(old["file"]), "silence": old.get("silence")}
            _insert(db, "sources", source=_as_bytes(key.removeprefix("heard ")), **heard)
    db.execute("UPDATE alarms SET lasts = 1 WHERE id IN (SELECT silence FROM sources)")
    for line in about.get("lines") or []:
        _insert(db, "unprinted", line=json.dumps(line))
    for table in _TABLES:
        db.execute(f"DROP TABLE old_{table}")


def _from_format_3(db: sqlite3.Connection) -> None:
    """Bring the rows up to date, once the tables are the current ones."""
    counted = """SELECT count(*) FROM windows JOIN readings ON window = id
        WHERE is_window AND channel = 0 AND residual IS NOT NULL"""
    if windows := db.execute(counted).fetchone()[0]:
        note = (
            f"The first {windows:,} windows with fatigue were stored by fcmsim 0.3, whose reports "
            "booked a cycle to the regime in which it closed. Like all the others, their cycles "
            "now belong to the regime that caused them. The totals are the same."
        )
        _insert(db, "notes", note=note)
    # An alarm that goes on is known again by its reason, in which a strength had its ratio.
    db.execute(
        """UPDATE alarms SET held = seconds,
        score = iif(alarm = 'overload' AND reason NOT LIKE '%: peak', NULL, 1),
        peak = iif(alarm = 'gauge lost', 1, peak),
        reason = iif(alarm = 'intensity',
            substr(reason, 1, instr(reason, ': RMS ')) || ' RMS high', reason)
        WHERE channel IS NOT NULL"""
    )
    # A date whose order was open was held day first, and shown as it was written.
    db.execute(
        """UPDATE records SET clock_order = '', clock_date = iif(clock_format GLOB '%d*',
        strftime('%d/%m/%Y', clock_origin / 1e9, 'unixepoch'), '')"""
    )


def lift_history(db: sqlite3.Connection, schema: str) -> None:
    """Begin the transaction, and leave it open. `schema` makes the current tables."""
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version <= 2:
        aside = "".join(f"ALTER TABLE {table} RENAME TO old_{table};" for table in _TABLES)
        db.executescript(f"BEGIN IMMEDIATE; {aside} {schema}")
        _from_format_2(db)
    else:
        db.executescript(f"BEGIN IMMEDIATE; {_NEW_SINCE_FORMAT_3}")
    _from_format_3(db)
    db.execute(f"PRAGMA user_version = {FORMAT}")
