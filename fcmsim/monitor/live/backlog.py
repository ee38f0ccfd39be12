"""Many small files that have ended, read together: a thousand of them cost little more than one.

Most of the time for a small file goes into finding its layout and into pandas' fixed costs. So the
rows of files with the same header are parsed as one text, and cut into windows file by file. That
is done only where it gives what each file would alone. Any file that is irregular is left out, to
be read in the usual way.
"""

import csv
import io
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fcmsim.common import Array, InputError
from fcmsim.io.sheet import joined
from fcmsim.io.text.delimited import decoded, first_lines, text_batches, text_layout
from fcmsim.monitor.history import records
from fcmsim.monitor.history.records import Record
from fcmsim.monitor.live.feed import heading_bytes
from fcmsim.monitor.live.positions import FileStatus, Fingerprint, as_text, open_content
from fcmsim.monitor.live.recorder import Recorder
from fcmsim.records.clock.time_base import SAME_RATE
from fcmsim.records.rows import Rows
from fcmsim.records.stream import MIN_OPENING, Stream, Task, begin
from fcmsim.records.windows.windows import GAP, Windows, taken, with_times

MAX_SMALL = 1 << 20  # bytes; in a larger file, the fixed costs are the lesser part
MAX_TOGETHER = 1 << 23  # bytes, which bounds the memory
MIN_TOGETHER = 4  # files; fewer would gain too little
UNREADABLE = InputError, UnicodeError, csv.Error


class File(NamedTuple):
    path: Path
    content: bytes
    record: Record  # as far as it is known before reading


class Ready(NamedTuple):
    """A file's share of the windows that were read together."""

    windows: Windows
    rows: range  # of their time line
    follows: Path | None  # the file that has the rows before these
    record: Record  # all but its number


def _is_regular(stream: Stream, rows: Rows, edges: Array) -> bool:
    """Whether every line is a whole sample, and each file keeps the model's rate without a gap."""
    timing, clock, rate = stream.base.timing, stream.clock, stream.recipe.rate
    if len(rows) != edges[-1] or not np.isfinite(rows.values).all() or stream.base.rate != rate:
        return False
    if stream.cleaning.remarks() or stream.base.remarks or clock.shifts or clock.open_date:
        return False
    # Durations and times of day count from a file's own first stamp.
    if timing and (timing.rough or clock.zero or not (clock.origin is None or clock.dated)):
        return False
    steps = (rows.seconds[edges[1:] - 1] - rows.seconds[edges[:-1]]) / (np.diff(edges) - 1)
    within = np.delete(rows.lost, edges[:-1])
    return bool(np.isnan(within).all() and (np.abs(steps * rate - 1) < SAME_RATE / 2).all())


def _read_as(record: Record, stream: Stream, remarks: list[str], samples: int) -> Record:
    """Complete the record of a regular file, which has so many samples."""
    window, step = stream.recipe.window, stream.recipe.step
    starts = range(0, samples - window + 1, step)
    covered = starts[-1] + window if starts else 0
    own = replace(
        stream,
        name=record.name,
        samples=samples,
        gaps=0,
        steps_back=0,
        usable=len(starts),
        left_over=samples - covered,
    )
    return replace(record, reported=max(starts, default=-1), summary=own.summary(remarks))


def _together(files: list[File], heading: bytes, task: Task) -> dict[Path, Ready]:
    """Read files with the same heading as one text. Give nothing unless they are all regular."""
    bodies = [file.content[len(heading) :] for file in files]
    lengths = [body.count(b"\n") for body in bodies]
    edges = np.cumsum([0, *lengths])
    text = decoded("", io.BytesIO(b"".join([heading, *bodies])), task.reading)
    sheets = [*text_batches("", text, task.reading)]
    if not (stream := begin("", sheets, task, ended=True)):
        return {}
    rows = stream.cleaned(joined(sheets)).then(stream.cleaned(None))
    if not _is_regular(stream, rows, edges):
        return {}
    rows.lost[edges[1:-1]] = 0  # no window spans two files
    if not stream.base.timing:
        own = rows.numbers - edges[:-1].repeat(lengths)
        rows = replace(rows, seconds=own / stream.base.rate)
    windows = stream.measured(rows, ended=True)
    windows = taken(windows, (windows.timeline["reason"] != GAP).to_numpy())
    if (windows.stats.fault > 0).any():
        return {}

    windows = with_times(windows, "", stream.clock)
    starts = np.searchsorted(windows.timeline["first_sample"], edges)
    windows.timeline["first_sample"] -= edges[:-1].repeat(np.diff(starts))
    ready, before = {}, None
    for i, (path, _, record) in enumerate(files):
        record = replace(
            _read_as(record, stream, sheets[-1].remarks, lengths[i]),
            heading=heading,
            read=record.read.trimmed(len(heading)),
            clock=replace(stream.clock, seconds=rows.seconds[edges[i : i + 1]]),
        )
        ready[path] = Ready(windows, range(starts[i], starts[i + 1]), before, record)
        before = path
    return ready


def _regular(files: list[File], heading: bytes, task: Task) -> dict[Path, Ready]:
    """Read them together, and halve them while an irregular one is among them."""
    if len(files) < MIN_TOGETHER:
        return {}
    with suppress(*UNREADABLE):
        if ready := _together(files, heading, task):
            return ready
    middle = len(files) // 2
    return _regular(files[:middle], heading, task) | _regular(files[middle:], heading, task)


def _alike(files: list[File], task: Task) -> dict[Path, Ready]:
    """Read those that have the heading of the middle one, since a README sorts to an end."""
    if not files:
        return {}
    with suppress(*UNREADABLE):
        usual = files[len(files) // 2].content
        text = decoded("", io.BytesIO(usual), task.reading)
        layout = text_layout("", (first_lines(text), text.encoding), task.reading)
        heading = heading_bytes(usual, layout)
        alike = [
            file
            for file in files
            if file.content.startswith(heading)
            and file.content[len(heading) :].isascii()
            and file.content.count(b"\n", len(heading)) >= MIN_OPENING
        ]
        return _regular(alike, heading, task)
    return {}


def read(recorder: Recorder, statuses: dict[Path, FileStatus], source: Path) -> dict[Path, Ready]:
    """Read those of some new files of text that can be read together, and are no copies."""
    ready: dict[Path, Ready] = {}
    if len(statuses) < MIN_TOGETHER:
        return ready
    task = recorder.feed("").task
    files, size, endings = [], 0, set()
    for path, status in statuses.items():
        if status.size > MAX_SMALL:
            continue
        with suppress(InputError), open_content(path) as file:
            content = file.read(status.size)
            read = Fingerprint().plus(content)
            is_new = read.last not in endings and not any(records.alike(recorder.db, path, read))
            endings.add(read.last)
            if is_new and content.endswith(b"\n") and b"\0" not in content:
                name = as_text(path.name)
                record = Record(
                    0, name, done=True, path=path, source=source, read=read, status=status
                )
                files.append(File(path, content, record))
                size += len(content)
        if size >= MAX_TOGETHER:
            ready |= _alike(files, task)
            files, size = [], 0
    return ready | _alike(files, task)


def store(recorder: Recorder, files: list[Ready]) -> None:
    """Judge and store in one step files that follow one another in the same windows."""
    windows = taken(files[0].windows, slice(files[0].rows.start, files[-1].rows.stop))
    stored = [records.add(recorder.db, file.record) for file in files]
    recorder.store(windows, stored, [len(file.rows) for file in files])
    recorder.commit()
    for record in stored:
        recorder.say(record.summary)
