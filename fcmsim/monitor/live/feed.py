"""A record in text that is still being written: its windows, as their last samples arrive."""

import codecs
import csv
import io
import re
from dataclasses import dataclass, field, replace
from itertools import chain

from fcmsim.common import InputError
from fcmsim.common.decoding import detect_encoding
from fcmsim.io.settings import Files
from fcmsim.io.sheet import Sheet
from fcmsim.io.text.batches import batches
from fcmsim.io.text.chunks import DEBRIS, MIN_HOLE, Position, shortened
from fcmsim.io.text.delimited import SAMPLE_LINES, first_lines, text_layout, unreadable_text
from fcmsim.io.text.layout import Layout, check_line
from fcmsim.monitor.live.positions import Fingerprint
from fcmsim.records.stream import Stream, begin, make_task
from fcmsim.records.windows.recipe import Recipe
from fcmsim.records.windows.windows import Windows, joined, with_times

SOME_BYTES = 1 << 16  # at the top of a file, which show whether it has a header
IN_NUMBERS = set(b"eEnNaAiIfF")  # the letters of 1e3, NaN and inf
STAMP_SHOWS = 10  # characters: a stamp that has lost its beginning differs in these
MIN_OPENING_LINES = 8  # fewer do not show a file's layout
MAX_QUOTED = 10  # lines in one cell; a quote that stays open for more is a stray one
HOLE = bytes(MIN_HOLE)


def heading_bytes(content: bytes, form: Layout) -> bytes:
    """The lines above the first row."""
    lines = content[:SOME_BYTES].splitlines(keepends=True)
    if form.encoding.startswith("utf-16") or form.first_line > len(lines):
        return b""
    return b"".join(lines[: form.first_line - 1])


def _letters(lines: list[bytes]) -> set[int]:
    return set(re.sub(rb"[^A-Za-z\x80-\xff]", b"", b"".join(lines)))


def _shape(line: bytes) -> tuple[int, bytes]:
    stamp = re.sub(rb"\d", b"0", line[:STAMP_SHOWS]) if b":" in line else b""
    return len(re.split(rb"[,;\t]| +", line.strip())), stamp


def with_heading(content: bytes, heading: bytes) -> bytes:
    """A file's first bytes, under `heading` if they begin with rows.

    A logger that keeps its place leaves NULs above them, and the cut may fall within a line.
    """
    if content.startswith(HOLE):
        content = content.lstrip(b"\0")
    if content.startswith(heading):
        return content
    lines = content[:SOME_BYTES].splitlines(keepends=True)
    rows = lines[len(lines) // 2 :]
    if len(lines) < 3 or _letters(lines[:2]) - _letters(rows) - IN_NUMBERS:
        return content
    return heading + content[0 if _shape(lines[0]) == _shape(lines[1]) else len(lines[0]) :]


@dataclass
class FeedState:
    read: Fingerprint = field(default_factory=Fingerprint)  # of the bytes taken so far
    rows: int = 0  # of the time line, that they have given
    inode: int | None = None  # of the file that they came from
    opening: bytes = b""  # all of them, until they are enough to settle the record
    heading: bytes = b""  # its lines above the rows; until then, those of the log before it
    encoding: str = "utf-8"
    decoder: tuple[bytes, int] | None = None  # its state, with any half of a character
    unread: str = ""  # a half-written row
    head: list[str] = field(default_factory=list)  # the first lines, which give the layout
    position: Position = field(default_factory=Position)
    stream: Stream | None = None
    remarks: list[str] = field(default_factory=list)
    bad_lines: int = 0  # that were mended since the last good one
    left_out: int = 0  # lines, in all


def _ended_lines(content: bytes) -> bytes:
    return content[: max(content.rfind(b"\n"), content.rfind(b"\r")) + 1]


def _whole_rows(text: str, layout: Layout) -> int:
    """Find where some whole lines end, short of a row with a quoted cell that is still open."""
    if layout.quoted and text.count('"') % 2:
        end, quotes = len(text), 0
        for line in reversed(io.StringIO(text, newline="").readlines()[-MAX_QUOTED:]):
            end -= len(line)
            quotes += line.count('"')
            if quotes % 2 and re.search(rf'(^|{re.escape(layout.separator)}) *"', line):
                return end
    return len(text)


def _longer_head(head: list[str], text: str) -> list[str]:
    return first_lines(chain(head, io.StringIO(text, newline=None)))


class Feed:
    """Takes the bytes of one text record in pieces of any size, and gives what `read_windows` does.

        feed = Feed("log.csv", settings, model.record)
        windows = feed.take(piece)    # None while nothing is complete
        windows = feed.finish()       # at the end of the input

    A call that raises InputError leaves the feed as it was. --max-windows does not apply.
    """

    def __init__(self, name: str, settings: Files, recipe: Recipe, state: FeedState | None = None):
        if settings.transpose:
            raise InputError(f"{name} cannot be followed as it grows with --transpose.")
        self.name, self.task = name, make_task(settings, recipe)
        self.state = state or FeedState()
        if self.state.stream:
            self.state.stream.adopt(settings)
        self._known: tuple[list[str], Layout] | None = None

    def summary(self) -> str:
        """A sentence on what has been read so far, once the record is settled."""
        return self.state.stream.summary(self.state.remarks) if self.state.stream else ""

    def waiting(self, piece: bytes) -> bytes:
        """Give the bytes that are still unread, and then `piece`."""
        state = self.state
        if state.stream:
            return state.unread.encode(state.encoding, "replace") + piece
        return with_heading(state.opening + piece, state.heading)

    def take(self, piece: bytes, mended: bytes | None = None) -> Windows | None:
        """The rows of the time line that `piece` completes: windows, left-over samples and gaps.

        `mended` is read in the place of all that is `waiting`.
        """
        return self._step(piece, False, mended) if piece or mended is not None else None

    def finish(self, cut_short: bool = False) -> Windows | None:
        """What was held back. The feed is then used up.

        A last line without an end is read too, unless the text was `cut_short`.
        """
        return self._step(b"", True, _ended_lines(self.state.opening) if cut_short else None)

    def _step(self, piece: bytes, ended: bool, mended: bytes | None) -> Windows | None:
        # The step works on a copy, so that a refusal changes nothing.
        stream = self.state.stream
        state = replace(
            self.state, read=self.state.read.plus(piece), stream=stream and stream.copy()
        )
        if mended is not None:
            state = replace(state, opening=b"", unread="", decoder=None)
            state.bad_lines += 1
            piece = mended
        elif b"\n" in piece:
            state.bad_lines = 0
        try:
            if stream:
                sheets = self._parse(state, piece, ended)
            else:
                state.opening += piece
                sheets, state = self._open(state, ended)
        except (UnicodeError, csv.Error) as error:
            raise unreadable_text(self.name, error) from error

        found = None
        if (stream := state.stream) and (sheets or ended):
            found = joined([*map(stream.advance, [*sheets, None] if ended else sheets)])
            state.rows += len(found.timeline)
            found = with_times(found, self.name, stream.clock) if len(found.timeline) else None
        self.state = state
        return found

    def _open(self, state: FeedState, ended: bool) -> tuple[list[Sheet], FeedState]:
        """Try all the bytes so far. While the lines are few, a fault may be only their fewness."""
        if state.opening.startswith(HOLE):  # it may be larger than the memory
            state.opening = HOLE + state.opening.lstrip(b"\0")
        content = with_heading(state.opening, state.heading)
        lines = max(content.count(b"\n"), content.count(b"\r"))
        whole = content if ended else _ended_lines(content)
        check_line(self.name, content[len(whole) :].decode("latin-1"))
        if ended and not content.strip():
            raise InputError(f"{self.name} is empty.")
        if lines < MIN_OPENING_LINES and not ended:
            return [], state
        try:
            encoding = self.task.reading.encoding or detect_encoding(self.name, whole)
            tried = replace(state, opening=b"", encoding=encoding)
            sheets = self._parse(tried, content, ended)
            if sheets and (stream := begin(self.name, sheets, self.task, ended)):
                heading = heading_bytes(content, self._layout(tried.head, encoding))
                read = tried.read.trimmed(len(heading))
                return sheets, replace(tried, stream=stream, heading=heading, read=read)
        except (InputError, csv.Error):
            if ended or lines >= SAMPLE_LINES or state.bad_lines:
                raise
        return [], state

    def _layout(self, head: list[str], encoding: str) -> Layout:
        if not self._known or self._known[0] != head:
            self._known = head, text_layout(self.name, (head, encoding), self.task.reading)
        return self._known[1]

    def _parse(self, state: FeedState, piece: bytes, ended: bool) -> list[Sheet]:
        """Give the whole rows that `piece` completes, and move `state` past them."""
        # A wrong byte spoils a note, or makes a bad line of its row. It must not stop the watch.
        decoder = codecs.getincrementaldecoder(state.encoding)("replace")
        if state.decoder:
            decoder.setstate(state.decoder)
        text = shortened(state.unread + decoder.decode(piece, final=ended))
        state.decoder = decoder.getstate()
        if not state.head:
            text = text.removeprefix("\ufeff")
        text = text.rstrip(DEBRIS) if ended else text
        # A last CR may be half of a CRLF.
        end = len(text) if ended else max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
        check_line(self.name, text[end:])
        sheets = []
        if end:
            layout = self._layout(_longer_head(state.head, text[:end]), state.encoding)
            end = end if ended else _whole_rows(text[:end], layout)
            state.head = _longer_head(state.head, text[:end])
            rows = io.StringIO(text[:end], newline=None)
            for sheet, at in batches(self.name, rows, layout, self.task.reading, state.position):
                sheets.append(sheet)
                state.position = at
                state.remarks = sheet.remarks
        state.unread = text[end:]
        return sheets
