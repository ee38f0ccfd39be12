"""A record in text that is still being written: its windows, as their last samples arrive."""

import codecs
import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from fcmsim.common import InputError
from fcmsim.common.decoding import detect_encoding
from fcmsim.io.settings import Files
from fcmsim.io.sheet import Sheet
from fcmsim.io.text.batches import Position, batches
from fcmsim.io.text.chunks import DEBRIS, MAX_QUOTED_LINES, MIN_HOLE, shortened
from fcmsim.io.text.delimited import SAMPLE_BYTES, SAMPLE_LINES, text_layout, unreadable_text
from fcmsim.io.text.layout import Layout, check_line
from fcmsim.monitor.live.positions import Fingerprint
from fcmsim.records.stream import Stream, begin, make_task
from fcmsim.records.windows.recipe import Recipe
from fcmsim.records.windows.windows import Windows, joined, with_times

SOME_BYTES = 1 << 16  # at the top of a file, which show whether it has a header
IN_NUMBERS = set(b"eEnNaAiIfF")  # the letters of 1e3, NaN and inf
STAMP_SHOWS = 10  # characters: a stamp that has lost its beginning differs in these
MIN_OPENING_LINES = 8  # fewer do not show a file's layout
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


def heading_bytes(content: bytes, form: Layout) -> bytes:
    """The lines above the first row."""
    lines = content[:SOME_BYTES].splitlines(keepends=True)
    if form.encoding.startswith("utf-16") or form.first_line > len(lines):
        return b""
    return b"".join(lines[: form.first_line - 1])


def _letters(lines: list[bytes]) -> set[int]:
    return set(re.sub(rb"[^A-Za-z\x80-\xff]", b"", b"".join(lines)))


def _shape(line: bytes) -> tuple[int, bytes]:
    stamp = line[:STAMP_SHOWS].translate(_DIGITS_AS_ZERO) if b":" in line else b""
    return len(re.split(rb"[,;\t]| +", line.strip())), stamp


def with_heading(content: bytes, heading: bytes) -> bytes:
    """A file's first bytes, under `heading` if they begin with rows.

    A logger that keeps its place leaves NULs above them, and the cut may fall within a line.
    """
    if content.startswith(bytes(MIN_HOLE)):
        content = content.lstrip(b"\0")
    if content.startswith(heading):
        return content
    lines = content[:SOME_BYTES].splitlines(keepends=True)
    rows = lines[len(lines) // 2 :]
    if len(lines) < 3 or _letters(lines[:2]) - _letters(rows) - IN_NUMBERS:
        return content
    return heading + content[0 if _shape(lines[0]) == _shape(lines[1]) else len(lines[0]) :]


@dataclass(frozen=True)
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


def _whole_lines(text: str) -> int:
    """Where they end. A last CR may be half of a CRLF."""
    return max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1


def _whole_rows(text: str, layout: Layout) -> int:
    """The same, short of a row with a quoted cell that is still open."""
    end = _whole_lines(text)
    if not layout.quoted or text.count('"', 0, end) % 2 == 0:
        return end
    lines, quotes = io.StringIO(text[:end], newline="").readlines(), 0
    for back, line in enumerate(reversed(lines[-MAX_QUOTED_LINES:]), 1):
        quotes += line.count('"')
        if quotes % 2 and re.search(rf'(^|{re.escape(layout.separator)}) *"', line):
            return end - sum(map(len, lines[-back:]))
    return end


def _longer_head(head: list[str], text: str) -> list[str]:
    lines, size = list(head), sum(map(len, head))
    for line in io.StringIO(text, newline=None):
        if len(lines) >= SAMPLE_LINES or (size > SAMPLE_BYTES and len(lines) > 12):
            break
        lines.append(line.rstrip("\n"))
        size += len(line)
    return lines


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

    def take(self, piece: bytes, mended: bytes | None = None) -> Windows | None:
        """The rows of the time line that `piece` completes: windows, left-over samples and gaps.

        `mended` is read in the place of `piece` and of the bytes that are still unread.
        """
        return self._step(piece, False, mended) if piece or mended else None

    def finish(self, cut_short: bool = False) -> Windows | None:
        """What was held back. The feed is then used up.

        A last line without an end is read too, unless the text was `cut_short`.
        """
        opening = self.state.opening
        whole_lines = opening[: max(opening.rfind(b"\n"), opening.rfind(b"\r")) + 1]
        return self._step(b"", True, whole_lines if cut_short else None)

    def _step(self, piece: bytes, ended: bool, mended: bytes | None = None) -> Windows | None:
        state = replace(self.state, read=self.state.read.plus(piece))
        if mended is not None:
            state = replace(state, opening=b"", unread="", decoder=None)
            state, piece = replace(state, bad_lines=state.bad_lines + 1), mended
        elif b"\n" in piece:
            state = replace(state, bad_lines=0)
        try:
            if state.stream:
                sheets, state = self._parse(state, piece, ended)
            else:
                sheets, state = self._open(replace(state, opening=state.opening + piece), ended)
        except (UnicodeError, csv.Error) as error:
            raise unreadable_text(self.name, error) from error

        parts, stream = [], state.stream
        if stream is None:
            self.state = state
            return None
        stream = stream.copy()  # a refused sheet must leave the feed as it was
        for sheet in [*sheets, None] if ended else sheets:
            part = stream.advance(sheet)
            parts += [part] if len(part.timeline) else []
        rows = state.rows + sum(len(part.timeline) for part in parts)
        self.state = replace(state, stream=stream, rows=rows)
        return with_times(joined(parts), self.name, stream.clock) if parts else None

    def _open(self, state: FeedState, ended: bool) -> tuple[Sequence[Sheet], FeedState]:
        """Try all the bytes so far. While the lines are few, a fault may be only their fewness."""
        if state.opening.startswith(hole := bytes(MIN_HOLE)):  # it may be larger than the memory
            state = replace(state, opening=hole + state.opening.lstrip(b"\0"))
        content = with_heading(state.opening, state.heading)
        lines = max(content.count(b"\n"), content.count(b"\r"))
        end = len(content) if ended else max(content.rfind(b"\n"), content.rfind(b"\r")) + 1
        check_line(self.name, content[end:].decode("latin-1"))
        if ended and not content.strip():
            raise InputError(f"{self.name} is empty.")
        if lines < MIN_OPENING_LINES and not ended:
            return [], state
        try:
            encoding = self.task.reading.encoding or detect_encoding(self.name, content[:end])
            sheets, tried = self._parse(replace(state, encoding=encoding), content, ended)
            stream = begin(self.name, sheets, self.task, ended) if sheets else None
        except (InputError, csv.Error):
            if ended or lines >= SAMPLE_LINES:
                raise
            stream = None
        if not stream:
            return [], state
        heading = heading_bytes(content, self._format(tried))
        read = tried.read.trimmed(len(heading))
        return sheets, replace(tried, opening=b"", stream=stream, heading=heading, read=read)

    def _format(self, state: FeedState) -> Layout:
        if not self._known or self._known[0] != state.head:
            form = text_layout(self.name, (state.head, state.encoding), self.task.reading)
            self._known = state.head, form
        return self._known[1]

    def _parse(
        self, state: FeedState, piece: bytes, ended: bool
    ) -> tuple[Sequence[Sheet], FeedState]:
        # A wrong byte spoils a note, or makes a bad line of its row. It must not stop the watch.
        decoder = codecs.getincrementaldecoder(state.encoding)("replace")
        if state.decoder:
            decoder.setstate(state.decoder)
        text = shortened(state.unread + decoder.decode(piece, final=ended))
        if not state.head:
            text = text.removeprefix("\ufeff")
        text = text.rstrip(DEBRIS) if ended else text
        end = len(text) if ended else _whole_lines(text)
        check_line(self.name, text[end:])
        state = replace(state, decoder=decoder.getstate(), unread=text)
        if not end:
            return [], state

        form = self._format(replace(state, head=_longer_head(state.head, text[:end])))
        end = end if ended else _whole_rows(text, form)
        rows = io.StringIO(text[:end], newline=None)
        state = replace(state, head=_longer_head(state.head, text[:end]), unread=text[end:])
        sheets = []
        for sheet, at in batches(self.name, rows, form, self.task.reading, state.position):
            sheets.append(sheet)
            state = replace(state, position=at, remarks=sheet.remarks)
        return sheets, state
