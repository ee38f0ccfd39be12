"""Find the files of a source that have changed, and what became of a log that was rotated.

Sources are polled, since notices of change do not cross network shares.
"""

import glob
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from sqlite3 import Connection

from fcmsim.common import InputError
from fcmsim.io.inputs import BY_SUFFIX
from fcmsim.io.times.clock import Clock
from fcmsim.monitor.history import records
from fcmsim.monitor.history.records import STDIN, Record
from fcmsim.monitor.live.positions import (
    PACKED,
    FileStatus,
    Fingerprint,
    as_bytes,
    file_status,
    holds,
    is_packed,
    read_in_pieces,
)
from fcmsim.monitor.live.recorder import Recorder

UNFINISHED = (".part", ".partial", ".tmp", ".temp", ".crdownload", ".filepart", "~")
_NUMBERED = r"[-._]\d[-._\d]*"  # what logrotate adds to a name: .1, or -20260301
LATELY = 10  # records back. A log that was missed in a race or by a kill is found a little later.
NO_RECORDS = (*UNFINISHED, ".tdms_index")  # LabVIEW writes an index beside each TDMS file
PEEK, MAX_PEEKED = 1 << 16, 1 << 22  # bytes read at a time, and in all, to find a file's date
POLL_SECONDS = 0.2  # short beside any window, and long enough to cost next to nothing
SWEEP_SECONDS = 10.0  # between looks at every file of a folder that shows no change
COARSEST_STAMP = 2.0  # seconds: FAT's, within which a second change leaves a folder's time as it is


def first_clock(path: Path, recorder: Recorder) -> Clock | None:
    """Give a text record's clock at its first window; its first stamp alone may be wrong."""
    with suppress(InputError):
        feed = recorder.feed(path.name)
        for piece in islice(read_in_pieces(path, PEEK), MAX_PEEKED // PEEK):
            if (found := feed.take(piece)) and found.whole.any():
                offsets = found.timeline["offset"].to_numpy()[found.whole]
                return replace(found.clocks[path.name], seconds=offsets[:1])
    return None


def by_number(path: Path) -> list[str | int]:
    """A key by which log9 comes before log10."""
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]


def can_grow(path: Path) -> bool:
    """Plain text is followed. Anything else is read whole."""
    return path.suffix.lower() not in (*PACKED, ".npz", *BY_SUFFIX)


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if is_packed(path) else path


def is_text(path: Path) -> bool:
    return can_grow(_unpacked(path))


@dataclass
class Source:
    """A file, a folder or a pattern. Any of them may be yet to come."""

    given: Path
    shown: str  # as it was typed
    statuses: dict[Path, FileStatus] = field(default_factory=dict)  # at the last sweep
    newest: Path | None = None
    _last_look: tuple[float, float] | None = None  # the folder's time, and the number of the sweep

    @property
    def is_pattern(self) -> bool:
        return glob.has_magic(str(self.given)) and not self.given.exists()

    @property
    def holds_many(self) -> bool:
        return self.is_pattern or self.given.is_dir()

    @property
    def is_there(self) -> bool:
        fixed = (p for p in self.given.parents if not glob.has_magic(str(p)))
        return self.given == STDIN or (next(fixed) if self.is_pattern else self.given).exists()

    def _paths(self) -> list[Path]:
        if not self.holds_many:
            return [self.given]
        pattern = str(self.given) if self.is_pattern else f"{glob.escape(str(self.given))}/*"
        names = glob.glob(pattern)  # noqa: PTH207  (Path.glob takes no "/", and gives hidden files)
        return [Path(name) for name in names if not name.lower().endswith(NO_RECORDS)]

    def folder_may_have_changed(self) -> bool:
        """Since this was last asked. It is true now and then in any case."""
        try:
            modified = (self.given if self.given.is_dir() else self.given.parent).stat().st_mtime
        except OSError:
            return True
        before = self._last_look
        self._last_look = modified, time.monotonic() // SWEEP_SECONDS
        return self._last_look != before or abs(time.time() - modified) < COARSEST_STAMP

    def look_again(self, path: Path) -> None:
        """At the next poll, as if it had changed."""
        self.statuses.pop(path, None)
        self._last_look = None

    def changed(self, under_way: Iterable[Path]) -> set[Path]:
        """Give the files that are new or have changed since the last call.

        While a folder shows no change, only its newest file and those `under_way` are looked at,
        however many it holds.
        """
        sweeps = not self.holds_many or self.folder_may_have_changed()
        paths = self._paths() if sweeps else self.statuses.keys() & {self.newest, *under_way}
        found = {path: status for path in paths if (status := file_status(path))}
        changed = {path for path in found if found[path] != self.statuses.get(path)}
        if sweeps:
            self.statuses.clear()
        self.statuses |= found
        self.newest = max(found, key=lambda path: (found[path].modified, path), default=None)
        return changed


def _is_in_place(record: Record) -> bool:
    with suppress(InputError):
        return record.path is not None and holds(record.path, record.read)
    return True  # it is there, and cannot be read just now


def find_original(db: Connection, path: Path, content: Fingerprint) -> tuple[Record | None, bool]:
    """The record that a new file holds, if any, and whether that is still in its own file too.

    So it is with log.csv.1 or log.csv.gz, until log.csv is emptied or deleted.
    """
    for record in records.alike(db, path, content):
        if not _is_in_place(record):
            if holds(path, record.read):
                return record, False
        elif path != record.path and str(path).startswith(str(record.path)):
            return record, True
    return None, False


def _ending(path: Path, log: Path) -> str:
    """What a rotation has put after the stem of the log's name, with each number as 0."""
    name = _unpacked(path).name
    return re.sub(r"\d+", "0", name[len(log.stem) :]) if name.startswith(log.stem) else ""


def is_numbered(path: Path) -> bool:
    return bool(re.search(rf"{_NUMBERED}$", path.name))


def rotated_away(
    db: Connection, log: Path, source: Path, moved_to: Path | None = None
) -> list[Path]:
    """The files that a log has lately been rotated to, oldest first. Some may have been read.

    They are named as logrotate would, or as `moved_to` is. Those from before the watch are left.
    """
    # With no record yet, `since` is infinity.
    query = """SELECT ifnull(min(at), 9e999) FROM (SELECT ifnull(modified, first_seen) AS at
        FROM records WHERE source = ? ORDER BY id DESC LIMIT ?)"""
    (since,) = db.execute(query, (as_bytes(source), LATELY)).fetchone()
    endings = re.escape(log.suffix) + _NUMBERED
    if moved_to and (alike := _ending(moved_to, log)):
        endings += f"|{re.escape(alike)}"
    found = {}
    with suppress(OSError):
        for path in (paths := set(log.parent.iterdir()) - {log}):
            being_packed = is_packed(path) and _unpacked(path) in paths
            named = re.fullmatch(endings, _ending(path, log)) and not being_packed
            if named and (status := file_status(path)) and status.modified > since:
                found[path] = status.modified
    return sorted(sorted(found, key=by_number, reverse=True), key=found.__getitem__)
