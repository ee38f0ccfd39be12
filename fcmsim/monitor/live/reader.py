"""Read one record in text, past its bad lines, and store what it gives with the read position.

A checkpoint is disposable. One that is missing, damaged or from another version is not used: the
log is then read again, and the windows that the history has are skipped. Reading runs no code.
"""

import base64
import io
import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, is_dataclass, replace
from functools import cache
from pathlib import Path
from sqlite3 import Connection
from typing import Any

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from fcmsim.common import InputError, plural
from fcmsim.monitor.history.records import Record
from fcmsim.monitor.live.feed import Feed, FeedState
from fcmsim.monitor.live.positions import (
    END_BYTES,
    MAX_READ,
    Fingerprint,
    as_far_as_it_goes,
    begins_with,
    holds,
    inode,
    is_packed,
    next_piece,
    open_content,
    read_in_pieces,
)
from fcmsim.monitor.live.recorder import Recorder
from fcmsim.records.windows.windows import Windows, joined
from fcmsim.store.disk import replacing
from fcmsim.version import __version__

MAX_CONSECUTIVE = 1000  # after so many bad lines in a row, the file has become something else
MAX_AT_ONCE = 10  # bad lines; with more among its first rows, a file is not what the settings say
FOLDER = ".checkpoints"  # within the history's
# A feed's state is a thousand times a window's size, so it is not saved with each. After a kill,
# the bytes since it was are read again, and the rows that they give a second time are left out.
CHECKPOINT_SECONDS = 600
MAX_FINISHED = 8  # records that keep their checkpoint, in case they grow after all
SEARCH_SECONDS = 60.0  # between searches for text beyond the space that a logger has set aside
MIN_KNOWN = 2 * END_BYTES  # fewer bytes may be a mere header, the same in all of a logger's files
NEVER = -float("inf")


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        np.save(content := io.BytesIO(), value, allow_pickle=False)
        return {"npy": content.getvalue()}
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    return vars(value) if is_dataclass(value) else value.item()


def _restored(entry: dict[str, Any]) -> Any:
    if entry.keys() == {"npy"}:
        return np.lib.format.read_array(io.BytesIO(entry["npy"]), allow_pickle=False)
    return base64.b64decode(entry["bytes"]) if entry.keys() == {"bytes"} else entry


@cache
def _adapter() -> TypeAdapter[tuple[str, FeedState]]:
    return TypeAdapter(tuple[str, FeedState], config=ConfigDict(arbitrary_types_allowed=True))


def _text(record: Record, state: FeedState) -> str:
    return json.dumps([f"{__version__} {record.first_seen}", state], default=_plain)


def save(history: Path, record: Record, state: FeedState) -> None:
    """Its size is bounded: some 1.2 MB at a window of 1,000."""
    with suppress(OSError):
        (history / FOLDER).mkdir(exist_ok=True)
        with replacing(history / FOLDER / str(record.id), locked=True) as draft:
            draft.write_text(_text(record, state))


def load(history: Path, record: Record) -> FeedState:
    """The stored state, or else that of a feed which has read nothing."""
    with suppress(OSError, ValueError, TypeError):
        text = (history / FOLDER / str(record.id)).read_text()
        state = _adapter().validate_python(json.loads(text, object_hook=_restored))[1]
        # Written out again it must be the same, or a field has come or gone since it was saved.
        if json.loads(_text(record, state)) == json.loads(text) and state.rows <= record.rows:
            return state
    return FeedState(heading=record.heading)


def prune(history: Path, db: Connection) -> None:
    """Delete the checkpoints of all but the records under way and the last few."""
    wanted = """SELECT 1 FROM records WHERE id = ?
        AND (done = 0 OR id IN (SELECT id FROM records WHERE done = 1 ORDER BY id DESC LIMIT ?))"""
    for path in (history / FOLDER).glob("[0-9]*"):
        if not db.execute(wanted, (path.name, MAX_FINISHED)).fetchone():
            path.unlink(missing_ok=True)


@dataclass
class Reader:
    """Raises InputError where its record cannot be read any further.

    Its times are on the monotonic clock, which nobody sets.
    """

    recorder: Recorder
    record: Record
    feed: Feed
    saved: tuple[int, float] = (0, NEVER)  # the last checkpoint's bytes and time
    changed: float = field(default_factory=time.monotonic)  # when more last came
    searched: float = NEVER  # when its file was last looked through to the very end
    found: list[Windows] = field(default_factory=list)  # and not yet stored
    skipped: list[str] = field(default_factory=list)  # what was wrong with the lines among them

    @property
    def known(self) -> Fingerprint:
        """What was read. A feed that was restarted may be short of what the history has."""
        return max(self.feed.state.read, self.record.read)

    def is_in(self, path: Path) -> bool:
        """Tell whether a file holds the record: by its bytes or, if they are few, its inode too."""
        likely = self.known.size >= MIN_KNOWN or self.feed.state.inode in (None, inode(path))
        return likely and holds(path, self.known)

    def _pieces(self, path: Path) -> Iterator[bytes]:
        if is_packed(path):
            if holds(path, self.known):
                yield from read_in_pieces(path, start=self.feed.state.read.size)
            return
        if thorough := time.monotonic() - self.searched >= SEARCH_SECONDS:
            self.searched = time.monotonic()
        with as_far_as_it_goes(), open_content(path) as file:
            while begins_with(file, self.known):  # it may be truncated at any moment
                self.feed.state.inode = os.fstat(file.fileno()).st_ino
                yield (piece := next_piece(file, self.feed.state.read.size, thorough))
                if len(piece) < MAX_READ:
                    break

    def read_on(self, path: Path) -> bool:
        """Take what is new in a file. Tell whether it begins with what was read before."""
        goes_on = False
        for piece in self._pieces(path):
            goes_on = True
            self.take(piece)
        return goes_on

    def take(self, piece: bytes) -> None:
        """Read a piece, and store the windows that it completes."""
        if piece:
            self.changed = time.monotonic()
        self._take_past_bad_lines(piece)
        if self.found or self.skipped:
            self.keep(provisional=False)
            late = time.monotonic() - self.saved[1] >= CHECKPOINT_SECONDS
            if late or self.feed.state.read.size - self.saved[0] >= 4 * MAX_READ:
                self.checkpoint()

    def _note(self, windows: Windows | None) -> None:
        if windows:
            self.found.append(windows)

    def _take_past_bad_lines(self, piece: bytes) -> None:
        """Halve a piece that is refused until its bad lines stand alone. They become lost rows."""
        try:
            self._note(self.feed.take(piece))
        except InputError as error:
            middle = len(piece) // 2
            if cut := piece.find(b"\n", middle, -1) + 1 or piece.rfind(b"\n", 0, middle) + 1:
                self._take_past_bad_lines(piece[:cut])
                self._take_past_bad_lines(piece[cut:])
            elif not self._skip(piece, error):
                raise

    def _skip(self, piece: bytes, error: InputError) -> bool:
        """Blank the waiting lines, one after another, until they can be read. Tell if they were."""
        state = self.feed.state
        in_utf_16 = piece and state.encoding.startswith("utf-16")  # no line ends at its LF's byte
        if in_utf_16 or state.bad_lines >= MAX_CONSECUTIVE:
            return False
        errors = [error]
        lines = self.feed.waiting(piece).split(b"\n")
        while len(errors) <= MAX_AT_ONCE:
            if state.stream:  # more than one waits only behind an open quote
                bad = next((i for i, line in enumerate(lines) if line), 0)
            elif (named := errors[-1].line or 0) > 1:  # the first rows are judged together
                bad = named - 1
            elif piece:
                break
            else:  # the text has ended, perhaps within a line
                bad = len(lines) - 1
            if not any(lines[bad : bad + 1]):
                break
            lines[bad] = b""
            # What is yet to come of a line that is too long must be bad as well.
            mended = b"?" if piece and len(lines) == 1 else b"\n".join(lines)
            try:
                self._note(self.feed.take(piece, mended))
            except InputError as again:
                errors.append(again)
            else:
                self.skipped += map(str, errors)
                self.feed.state.left_out += len(errors)
                return True
        return False

    def finish(self, cut_short: bool = False) -> None:
        """Store what the feed has held back, but for an unfinished line if it was `cut_short`."""
        try:
            self._note(self.feed.finish(cut_short))
        except InputError as error:
            if len(self.skipped) > MAX_AT_ONCE or not self._skip(b"", error):
                raise
            self.finish(cut_short)
        else:
            self.keep(provisional=True)

    def break_off(self) -> None:
        """Store what the whole lines so far give. Reading can go on as if they had waited."""
        state = self.feed.state
        with suppress(InputError):
            self._note(self.feed.finish(cut_short=True))
        self.keep(provisional=True)
        self.feed.state = state

    def _report_losses(self) -> None:
        """A lost row is bridged, but every window's worth of them is an alarm."""
        recorder, state, name = self.recorder, self.feed.state, self.record.name
        before, total = self.record.bad_lines, state.left_out
        if self.skipped and total > before:  # or they have only been read again
            self.record = replace(self.record, bad_lines=total)
            recorder.say(f"Left out {plural(total - before, 'bad line')}. {self.skipped[0]}")
            window = recorder.rules.recipe.window
            if total // window > before // window:
                recorder.unread(name, f"{plural(total, 'bad line')}. {self.skipped[-1]}")
        if state.stream and (change := state.stream.cleaning.rate_change):
            recorder.unread(name, change)

    def keep(self, provisional: bool) -> None:
        """Store the windows that were found and the read position, in one transaction."""
        state = self.feed.state
        if self.found:
            windows = joined(self.found)
            first = state.rows - len(windows.timeline)
            self.record = self.recorder.add(self.record, windows, first, provisional)
        self._report_losses()
        if state.stream and state.read.size >= self.record.read.size:
            read, summary = state.read.trimmed(len(state.heading)), self.feed.summary()
            self.record = replace(self.record, read=read, heading=state.heading, summary=summary)
        self.recorder.commit(self.record)
        self.found, self.skipped = [], []

    def checkpoint(self) -> None:
        state = self.feed.state
        if self.record.path and state.stream and state.read.size != self.saved[0]:
            save(self.recorder.history.folder, self.record, state)
            self.saved = state.read.size, time.monotonic()
