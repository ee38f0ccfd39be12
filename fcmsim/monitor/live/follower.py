"""Follow the files of `watch`: which record each one is, and reading what is new in it.

After a rotation the rest of the old file is read first, if it is still in the same folder.
Packed text that is damaged or cut short is read for as far as it goes, as a growing log would be.
"""

import re
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from sqlite3 import Connection

from fcmsim.common import InputError
from fcmsim.common.context import Context
from fcmsim.io.times.seconds import in_order
from fcmsim.monitor.history import records
from fcmsim.monitor.history.records import Record
from fcmsim.monitor.live import backlog
from fcmsim.monitor.live.feed import MIN_OPENING_LINES
from fcmsim.monitor.live.positions import (
    MAX_FIRST,
    FileStatus,
    as_bytes,
    as_text,
    file_status,
    holds,
    inode,
    is_being_written_again,
    is_packed,
    may_pass,
    open_content,
    take_fingerprint,
)
from fcmsim.monitor.live.reader import NEVER, Reader, load, prune
from fcmsim.monitor.live.recorder import Recorder
from fcmsim.monitor.live.sources import (
    POLL_SECONDS,
    Source,
    by_number,
    can_grow,
    find_original,
    first_clock,
    is_numbered,
    is_text,
    rotated_away,
)
from fcmsim.records.cleaning import OTHER_RATE
from fcmsim.records.reading import read_windows

HEADER_BYTES = 1 << 13  # allowed for, where a format does not say how long its header is
LOOK_SECONDS = 1.0  # between looks into a file that shows no change, or could not be read
GRACE_SECONDS = 5.0  # for which a file may be locked, or half copied, without an alarm
QUIET_SECONDS = 2.0  # after which a file is taken to have ended, if a newer one is there


def _age(status: FileStatus) -> float:
    """A time that is yet to come was stamped before the host's clock was set back."""
    return abs(time.time() - status.modified)


def _moved_to(reader: Reader, path: Path) -> Path | None:
    """Find where a log was renamed, copied or packed to, if it has left its path."""
    if reader.known.size and not reader.is_in(path):
        with suppress(OSError):
            for other in sorted(path.parent.iterdir(), key=is_packed):
                with suppress(InputError):
                    if other != path and file_status(other) and reader.is_in(other):
                        return other
    return None


def _has_data(path: Path, status: FileStatus | None) -> bool:
    """An empty file has none, and nor has one that holds just a header."""
    with suppress(InputError), open_content(path) as file:
        text = file.read(MAX_FIRST).rstrip(b"\0")
        if not is_text(path) or b"\0" in text or len(text) == MAX_FIRST:
            return bool(text)
        return text.count(b"\n") >= MIN_OPENING_LINES or bool(re.search(rb'(?m)^[\s"+.-]*\d', text))
    return bool(status and status.size)


@dataclass
class Follower:
    """Follows one source."""

    recorder: Recorder
    source: Source
    readers: dict[Path, Reader]  # shared with the other sources, which may name the same files
    # Of the files to be tried again: since when they have failed, and as what.
    failing: dict[Path, tuple[float, FileStatus | None]] = field(default_factory=dict)
    looked: float = NEVER

    def __post_init__(self) -> None:
        self.once = self.recorder.settings.once
        self.quiet_seconds = 0 if self.once else QUIET_SECONDS

    @property
    def db(self) -> Connection:
        return self.recorder.db

    def _grows(self, path: Path) -> bool:
        return can_grow(path) and not self.recorder.settings.transpose

    def poll(self) -> None:
        """Read all that is new in the source."""
        source, log = self.source, self.source.given
        under_way = records.under_way(self.db, log)
        changed = source.changed(under_way)
        if changed:  # a file that has gone may be one of them, under its new name
            changed.update(path for path in under_way if path not in source.statuses)
        if time.monotonic() - self.looked >= LOOK_SECONDS:
            self.looked = time.monotonic()
            changed.update(under_way, self.failing)
        # Those under way come first: one of them may have been rotated to a name that is new.
        known = [path for path in under_way if path in changed]
        new: list[Path] = []
        for path in sorted(changed.difference(under_way), key=by_number):
            if records.at(self.db, path):
                known.append(path)
            else:
                new.append(path)
        if log.is_file() and source.folder_may_have_changed():
            # A log that had no window when it was last seen may have been rotated unnoticed.
            rotated = rotated_away(self.db, log, log)
            known = known + rotated if records.has_windows(self.db, log) else rotated + known
        for path in known:
            self._read(path)
        self._read_new(new)
        self.recorder.listen(log, source.shown, source.holds_many)

    def _read_new(self, paths: list[Path]) -> None:
        """Read them in the order given, but for dated text, which goes by its first stamps."""
        ended = {
            path: status
            for path in paths
            if self._grows(path) and path != self.source.newest
            if (status := file_status(path)) and _age(status) >= self.quiet_seconds
        }
        ready = backlog.read(self.recorder, ended, self.source.given)
        runs: list[list[Path]] = []  # files that were read side by side, or else a single one
        for before, path in pairwise([Path(), *self._by_date(paths, ready)]):
            if path not in ready or ready[path].follows != before:
                runs.append([])
            runs[-1].append(path)
        for run in runs:
            if run[0] in ready:
                backlog.store(self.recorder, [*map(ready.pop, run)])
            else:
                self._read(run[0])

    def _by_date(self, paths: list[Path], ready: dict[Path, backlog.Ready]) -> list[Path]:
        if len(paths) < 2:
            return paths
        recorder, clocks = self.recorder, {}
        for path in filter(is_text, paths):
            clock = ready[path].record.clock if path in ready else first_clock(path, recorder)
            if clock and clock.dated:
                clocks[path] = clock
                recorder.date_order = recorder.date_order or clock.date_order
        dates = {
            path: in_order(clock, recorder.date_order).absolute(clock.seconds).item()
            for path, clock in clocks.items()
        }
        dated = iter(sorted(dates, key=dates.__getitem__))
        return [next(dated) if path in dates else path for path in paths]

    def _read(self, path: Path) -> None:
        """Read all that is new at a path."""
        status = file_status(path)
        if status and _age(status) < 2 * POLL_SECONDS and not (self.once or self._grows(path)):
            self.source.look_again(path)  # it is read whole, and may be still changing
            return
        try:
            if path in self.readers:
                self._follow(path, status)
            elif record := self._record_in(path, status):
                if self._grows(path):
                    self.readers[path] = self._reader(record)
                    self._follow(path, status)
                else:
                    self._close(self._read_whole(record, path), status)
        except InputError as error:
            self._failed(path, status, error)
        else:
            self.failing.pop(path, None)
            self.recorder.readable(path.name)
        self.recorder.commit()

    def _record_in(self, path: Path, status: FileStatus | None) -> Record | None:
        """Find which record a file holds, or begin one. Give None if there is nothing to read."""
        record = records.at(self.db, path)
        if not status:  # the rest of a log may be found under another name
            return record if record and not record.done and self._grows(path) else None
        same_rules = record and record.refused_under in (None, self.recorder.rules_id)
        if record and record.done and same_rules and record.status == status:
            return None
        content = take_fingerprint(path)
        if record and not holds(path, record.read):
            # Of a log, `_follow` seeks the rest. One that was rotated before has none.
            has_no_rest = record.hopeless or (record.done and is_numbered(path))
            if has_no_rest or not (self._grows(path) and record.clock):
                if record.clock and is_being_written_again(path, record.read):
                    return None
                self._retire(path)
                record = None
        elif record and record.hopeless and same_rules:
            return None
        if not (record and record.clock):
            original, is_a_copy = find_original(self.db, path, content)
            if original:
                self._retire(path)
                if is_a_copy:
                    return None
                self.readers.pop(original.path or path, None)
                record = replace(original, path=path)
        if not record:
            log = self.source.given
            if is_numbered(path) and not records.has_windows(self.db, log):
                self._retire(log)  # the files that it was rotated to come before it
            return records.new(self.db, path, log, status)
        nothing_new = (content.size, content.last) == (record.read.size, record.read.last)
        if nothing_new and record.done and record.clock and not record.refused_under:
            records.save(self.db, replace(record, status=status))
            return None
        record = replace(record, done=False, refused_under=None, hopeless=False)
        return records.save(self.db, record)

    def _reader(self, record: Record) -> Reader:
        state = load(self.recorder.history.folder, record)
        saved = state.read.size, time.monotonic() if state.stream else NEVER
        return Reader(self.recorder, record, self.recorder.feed(record.name, state), saved)

    def _read_whole(self, record: Record, path: Path) -> Record:
        """Its rows are provisional: if more of the file comes, it is read again."""
        recorder = self.recorder
        recorder.commit()  # so that nobody waits for the history meanwhile
        settings = recorder.settings.model_copy(update={"data": (path,)})
        read = take_fingerprint(path).trimmed(HEADER_BYTES)
        try:
            windows = read_windows(settings, Context(), recorder.recipe)
        except InputError as error:
            if may_pass(error) or not is_text(path) or settings.transpose:
                raise
            return self._salvage(record, path, error)
        record = recorder.add(record, windows, 0, provisional=True)
        if OTHER_RATE in windows.read[0]:
            recorder.unread(record.name, OTHER_RATE)
        return replace(record, read=read, summary=windows.read[0])

    def _salvage(self, record: Record, path: Path, error: InputError) -> Record:
        """Read packed text as a log. Raise what stops that, once the windows before are stored."""
        reader = self._reader(record)
        try:
            reader.read_on(path)
            reader.finish()
        except InputError as failure:
            reader.break_off()
            raise (failure if reader.record.clock else error) from None
        return reader.record

    def _follow(self, path: Path, status: FileStatus | None) -> None:
        reader = self.readers[path]
        other = _moved_to(reader, path)
        was_packed = not status and other and is_packed(other)  # so nothing more will come
        is_in_place = not other and reader.read_on(path)
        if not is_in_place and self._end_if_replaced(reader, path, other):
            # Any logs that came and went in between are read before the new one.
            for later in [*rotated_away(self.db, path, reader.record.source, other), path]:
                self._read(later)
        elif was_packed or self._is_quiet(reader, path, status):
            self._finish(path, status)

    def _read_rest(self, reader: Reader, other: Path) -> bool:
        """Read on in the file that a log was moved to. Tell whether its end was reached."""
        try:
            reader.read_on(other)
        except InputError as error:
            if may_pass(error):
                raise
            name = reader.record.name
            self.recorder.unread(name, str(error).replace(str(other), name))
            return False
        return True

    def _end_if_replaced(self, reader: Reader, path: Path, other: Path | None) -> bool:
        """Read the rest of a log in the `other` file, and end it if its path holds a new one."""
        cut_short = inode(path) == reader.feed.state.inode  # truncated, perhaps within a line
        if other and not self._read_rest(reader, other):
            cut_short = True
        rotated = other and take_fingerprint(path).size <= len(reader.feed.state.heading)
        if not file_status(path) or (not rotated and is_being_written_again(path, reader.known)):
            return False
        if reader.feed.state.stream:  # without one it was too short for a window
            self._finish(path, None, cut_short)
        self._retire(path)
        if not other:
            self.recorder.say(
                f"{reader.record.name} was replaced, and is nowhere in its folder. "
                "Whatever was added to it since the last look is lost."
            )
        return True

    def _is_quiet(self, reader: Reader, path: Path, status: FileStatus | None) -> bool:
        """Only then are a file's last samples judged, or a file that is too short reported."""
        state = reader.feed.state
        superseded = path != self.source.newest and not state.unread
        too_short = status and not state.stream
        wait = self.quiet_seconds if superseded or too_short else self.recorder.patience
        # A file that was moved away has no status, and its logger may go on writing for a while.
        quiet = time.monotonic() - reader.changed
        if status and (self.once or status.modified < time.time()):
            quiet = max(quiet, _age(status))
        return quiet >= wait and status == file_status(path)

    def _finish(self, path: Path, status: FileStatus | None, cut_short: bool = False) -> None:
        """Take the file to have ended. If it grows after all, reading goes on from just before."""
        reader = self.readers.pop(path)
        reader.checkpoint()
        try:
            # A file that went before it could be read again is not an empty one.
            if reader.feed.state.read.size or not reader.record.clock:
                reader.finish(cut_short)
        except InputError as error:
            self._refuse(reader.record, path, status, error)
        else:
            self._close(reader.record, status)

    def _give_up(self, path: Path, status: FileStatus | None, error: InputError) -> None:
        """More of the same bytes will not mend it."""
        reader = self.readers.pop(path)
        if reader.feed.state.stream:
            reader.break_off()
        read = reader.record.read if reader.record.clock else take_fingerprint(path).trimmed(0)
        self._refuse(replace(reader.record, read=read, hopeless=read.size > 0), path, status, error)

    def _failed(self, path: Path, status: FileStatus | None, error: InputError) -> None:
        """A fault of the system is waited out. One in the file lasts until the file changes."""
        now, passing = time.monotonic(), may_pass(error)
        if path in self.readers and not passing:
            self._give_up(path, status, error)
            return
        if path not in self.failing or not (passing or self.failing[path][1] == status):
            self.failing[path] = now, status
        if now - self.failing[path][0] < GRACE_SECONDS and not self.once:
            return
        if passing:
            why = str(error).replace(str(path), path.name)
            if self.recorder.unread(path.name, why, lasts=True):
                self.recorder.say(f"{error} It will be tried again.")
        elif record := records.at(self.db, path):
            del self.failing[path]
            self._refuse(record, path, status, error)

    def _refuse(
        self, record: Record, path: Path, status: FileStatus | None, error: InputError
    ) -> None:
        why = str(error).replace(str(path), record.name)  # a report shows no folders
        if record.clock or _has_data(path, status):
            self.recorder.unread(record.name, why)
        summary = f"Skipped {'the rest of ' if record.clock else ''}{record.name}. {why}"
        self._close(replace(record, refused_under=self.recorder.rules_id, summary=summary), status)

    def _close(self, record: Record, status: FileStatus | None) -> None:
        """Nothing is left to read in it, until its file changes."""
        summary = as_text(record.summary)
        status = status or record.status
        self.recorder.commit(replace(record, done=True, summary=summary, status=status))
        self.recorder.say(summary)
        prune(self.recorder.history.folder, self.db)

    def _retire(self, path: Path) -> None:
        """End the record that a path no longer holds, if there is one."""
        self.readers.pop(path, None)
        query = "UPDATE records SET path = NULL, done = 1 WHERE path = ?"
        self.db.execute(query, [as_bytes(path)])
