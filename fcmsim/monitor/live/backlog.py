"""Many small files that have ended, read together: a thousand of them cost little more than one.

Most of the time for a small file goes into finding its layout and into pandas' fixed costs. So the
rows of files with the same header are parsed as one text, and cut into windows file by file. That
is done only where it gives what each file would alone. Any file that is irregular is left out, to
be read in the usual way.
"""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from fcmsim.common import Array, InputError
from fcmsim.common.decoding import detect_encoding
from fcmsim.io.sheet import joined
from fcmsim.io.text.batches import Position, batches
from fcmsim.io.text.delimited import SAMPLE_LINES, text_layout
from fcmsim.io.text.layout import Layout
from fcmsim.io.times.clock import Clock
from fcmsim.monitor.history import records
from fcmsim.monitor.live.feed import heading_bytes
from fcmsim.monitor.live.positions import END_BYTES, FileStatus, Fingerprint, open_content
from fcmsim.monitor.live.recorder import Recorder
from fcmsim.records.clock.time_base import SAME_RATE
from fcmsim.records.rows import Rows
from fcmsim.records.stream import MIN_OPENING, Stream, Task, begin
from fcmsim.records.windows.windows import GAP, Windows, taken, with_times

MAX_SMALL = 1 << 20  # bytes; in a larger file, the fixed costs are the lesser part
MAX_TOGETHER = 1 << 23  # bytes, which bounds the memory
MIN_TOGETHER = 4  # files; fewer would gain too little
PARTS = 16  # into which files are divided, once, if they are not all regular


@dataclass(frozen=True)
class File:
    path: Path
    status: FileStatus
    content: bytes


@dataclass(frozen=True)
class Ready:
    """A file's share of the windows that were read together."""

    windows: Windows
    rows: range  # of their time line
    record: records.Record  # all but its number and source


def _format(file: File, task: Task) -> tuple[Layout, bytes]:
    """And the lines above its rows."""
    encoding = task.reading.encoding or detect_encoding(file.path.name, file.content)
    text = io.StringIO(file.content.decode(encoding).removeprefix("\ufeff"), newline=None)
    lines = [line.rstrip("\n") for line in islice(text, SAMPLE_LINES)]
    form = text_layout(file.path.name, (lines, encoding), task.reading)
    return form, heading_bytes(file.content, form)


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


def _summary(stream: Stream, remarks: list[str], name: str, samples: int, windows: int) -> str:
    recipe = stream.recipe
    covered = windows and recipe.window + (windows - 1) * recipe.step
    own = replace(stream, name=name, samples=samples, usable=windows, left_over=samples - covered)
    return records.as_text(replace(own, gaps=0, steps_back=0).summary(remarks))


def _together(files: list[File], form: Layout, heading: bytes, task: Task) -> dict[Path, Ready]:
    """Nothing, unless they are all regular."""
    bodies = [file.content[len(heading) :] for file in files]
    edges = np.cumsum([0, *(body.count(b"\n") for body in bodies)])
    text = io.StringIO(b"".join([heading, *bodies]).decode(form.encoding), newline=None)
    sheets = [sheet for sheet, _ in batches("", text, form, task.reading, Position())]
    if not (stream := begin("", sheets, task, ended=True)):
        return {}
    rows = stream.cleaned(joined(sheets)).then(stream.cleaned(None))
    if not _is_regular(stream, rows, edges):
        return {}
    rows.lost[edges[1:-1]] = 0  # no window spans two files
    if not stream.base.timing:
        own = rows.numbers - edges[:-1].repeat(np.diff(edges))
        rows = replace(rows, seconds=own / stream.base.rate)
    windows = stream.measured(rows, ended=True)
    windows = taken(windows, (windows.timeline["reason"] != GAP).to_numpy())
    if stream.set_aside or np.isnan(windows.X).any():
        return {}

    line = (windows := with_times(windows, "", stream.clock)).timeline
    owner = np.searchsorted(edges, line["first_sample"], "right") - 1
    line["first_sample"] -= edges[owner]
    starts, ready = np.searchsorted(owner, range(len(files) + 1)), {}
    counts = np.bincount(owner, line["window"]).astype(int)
    for i, file in enumerate(files):
        name, samples, count = file.path.name, int(edges[i + 1] - edges[i]), int(counts[i])
        clock: Clock = replace(stream.clock, seconds=rows.seconds[edges[i : i + 1]])
        record = records.Record(
            0,
            name,
            reported=(count - 1) * stream.recipe.step if count else -1,
            done=True,
            summary=_summary(stream, sheets[-1].remarks, name, samples, count),
            heading=heading,
            path=str(file.path),
            read=Fingerprint().plus(file.content).trimmed(len(heading)),
            status=file.status,
            clock=clock,
        )
        ready[file.path] = Ready(windows, range(starts[i], starts[i + 1]), record)
    return ready


def _regular(
    files: list[File], form: Layout, heading: bytes, task: Task, divided: bool = False
) -> dict[Path, Ready]:
    if len(files) < MIN_TOGETHER:
        return {}
    with suppress(InputError, UnicodeError, csv.Error):
        if ready := _together(files, form, heading, task):
            return ready
    ready, size = {}, max(MIN_TOGETHER, len(files) // PARTS)
    for first in () if divided else range(0, len(files), size):
        ready |= _regular(files[first : first + size], form, heading, task, divided=True)
    return ready


def _unknown_files(recorder: Recorder, statuses: dict[Path, FileStatus]) -> Iterator[File]:
    """Those that are small and end with a whole line, and are no copy of another."""
    endings = set()
    for path, status in statuses.items():
        content = b""
        with suppress(InputError):
            if status.size <= MAX_SMALL:
                with open_content(path) as file:
                    content = file.read(MAX_SMALL + 1)
        whole = len(content) == status.size and content.endswith(b"\n") and b"\0" not in content
        if whole and (ending := hash(content[-END_BYTES:])) not in endings:
            endings.add(ending)
            if not any(records.alike(recorder.db, path, Fingerprint().plus(content))):
                yield File(path, status, content)


def _groups(files: Iterator[File]) -> Iterator[list[File]]:
    group, size = [], 0
    for file in files:
        group.append(file)
        if (size := size + file.status.size) >= MAX_TOGETHER:
            yield group
            group, size = [], 0
    yield group


def read(recorder: Recorder, statuses: dict[Path, FileStatus]) -> dict[Path, Ready]:
    """Of these new files of text, the ones that could be read together."""
    ready: dict[Path, Ready] = {}
    if len(statuses) < MIN_TOGETHER:
        return ready
    task = recorder.feed("").task
    for group in filter(None, _groups(_unknown_files(recorder, statuses))):
        with suppress(InputError, UnicodeError, csv.Error):
            form, heading = _format(group[len(group) // 2], task)  # a README sorts to an end
            alike = [
                file
                for file in group
                if file.content.startswith(heading)
                and file.content[len(heading) :].isascii()
                and file.content.count(b"\n", len(heading)) >= MIN_OPENING
            ]
            ready |= _regular(alike, form, heading, task)
    return ready


def store(recorder: Recorder, files: list[Ready], source: str) -> None:
    """In their order. Those that follow one another in the same windows are judged in one step."""
    runs = [files[:1]]
    for before, file in pairwise(files):
        if file.windows is not before.windows or file.rows.start < before.rows.start:
            runs.append([])
        runs[-1].append(file)
    for run in runs:
        kept = np.zeros(len(run[0].windows.timeline), bool)
        kept[[row for file in run for row in file.rows]] = True
        stored = [records.add(recorder.db, replace(file.record, source=source)) for file in run]
        recorder.add_files(stored, taken(run[0].windows, kept), [len(file.rows) for file in run])
