"""`watch`: label records as they arrive, from files or from standard input.

This is the loop: it polls each source, has what is new read and recorded, and notices a silence.
"""

import time
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from queue import Empty, Queue
from threading import Thread

import numpy as np

from fcmsim.common import Array, InputError
from fcmsim.core.engine.clusters import assign
from fcmsim.io.times.seconds import in_order
from fcmsim.monitor.history import database, records
from fcmsim.monitor.history import windows as stored
from fcmsim.monitor.history.records import Record
from fcmsim.monitor.live import backlog
from fcmsim.monitor.live.follower import Follower
from fcmsim.monitor.live.lines import Line
from fcmsim.monitor.live.positions import MAX_READ, FileStatus, file_status
from fcmsim.monitor.live.reader import Poll, Reader, finished, take_past_bad_lines
from fcmsim.monitor.live.recorder import OWED, Recorder
from fcmsim.monitor.live.sources import POLL_SECONDS, Source, by_number, first_clock, rotated_away
from fcmsim.monitor.model import model_to_apply
from fcmsim.monitor.rules import coverage_notes, make_rules, reading_as_trained
from fcmsim.monitor.settings import Watch
from fcmsim.records.rainflow import check_curves
from fcmsim.records.windows.windows import Windows
from fcmsim.store.manifest import is_history

SOURCE, NAME = "-", "stdin"
STDIN = Path(SOURCE)
QUIET_SECONDS = 2.0  # after which a file is taken to have ended, if a newer one is there
Say = Callable[[str], None]
Read = Callable[[], bytes]  # what standard input has now; it waits, and gives b"" at the end


def _pieces(read: Read) -> Queue[bytes | OSError]:
    """A thread waits for them, so that a silence can be noticed meanwhile."""
    pieces: Queue[bytes | OSError] = Queue(64)

    def pump() -> None:
        try:
            while piece := read():
                pieces.put(piece)
            pieces.put(b"")
        except OSError as error:
            pieces.put(error)

    Thread(target=pump, daemon=True).start()
    return pieces


def _gathered(pieces: Queue[bytes | OSError]) -> tuple[bytes, bool]:
    """What comes within a poll, and whether that is the end."""
    content, until = bytearray(), time.monotonic() + POLL_SECONDS
    while len(content) < MAX_READ and (left := until - time.monotonic()) > 0:
        try:
            piece = pieces.get(timeout=left)
        except Empty:
            break
        if isinstance(piece, OSError):
            raise InputError(f"Cannot read standard input: {piece.strerror}.") from piece
        if not piece:
            return bytes(content), True
        content += piece
    return bytes(content), False


def _piped_record(recorder: Recorder, windows: Windows) -> Record:
    """Input that begins with the same window as some before is a log piped again, after a kill."""
    db, its_first = recorder.db, "SELECT min(id) FROM windows WHERE record = ?"

    def opening(of: Windows) -> Array:
        return np.concatenate([of.timeline["stamp"][:1], of.stats.mean[0], of.stats.rms[0]])

    for record in records.recent(db):
        if record.source == SOURCE and record.clock and windows.usable[0]:
            first = stored.read(
                db, windows.recipe, [*db.execute(its_first, [record.id]).fetchone()]
            )
            if np.allclose(opening(first), opening(windows), rtol=0, atol=1e-6):
                recorder.say(
                    f"This input begins as {record.name} did, so what is stored is skipped."
                )
                return record
    return records.new(db, NAME, None, SOURCE)


def _keep(reader: Reader, poll: Poll) -> None:
    if poll.windows and not reader.record.id:
        reader.record = _piped_record(reader.recorder, poll.windows)
    if reader.record.id:
        reader.keep(poll)
    elif poll.skipped:
        reader.recorder.say(poll.skipped[0])


def _judge_the_rest(reader: Reader) -> None:
    """The samples of the unfinished window, for now: reading can go on as if they had waited."""
    state = reader.feed.state
    _keep(reader, finished(reader.feed, cut_short=True))
    reader.feed.state = state


def watch_stdin(recorder: Recorder, read: Read) -> None:
    feed, pieces, ended = recorder.feed(NAME), _pieces(read), False
    reader = Reader(recorder, Record(0, NAME), feed)
    waiting_since = None  # when the last of the samples came that are not yet judged
    recorder.sources.heard(SOURCE, NAME)
    recorder.commit()
    try:
        while not ended:
            piece, ended = _gathered(pieces)
            _keep(reader, poll := take_past_bad_lines(feed, piece))
            if poll.failure:
                raise poll.failure
            if piece:
                waiting_since = time.monotonic()
            elif waiting_since and time.monotonic() - waiting_since >= recorder.sources.patience:
                _judge_the_rest(reader)
                waiting_since = None
            recorder.sources.listen(SOURCE, NAME, in_files=False)
            recorder.commit()
    except (KeyboardInterrupt, InputError):
        recorder.roll_back()
        stored_records = records.select(recorder.db, "WHERE id = ?", reader.record.id)
        reader.record = next(stored_records, Record(0, NAME))
        _judge_the_rest(reader)
        raise
    _keep(reader, poll := finished(feed))
    if poll.failure:
        raise poll.failure
    recorder.say(feed.summary())


def _age(status: FileStatus) -> float:
    """A time that is yet to come was stamped before the host's clock was set back."""
    return abs(time.time() - status.modified)


def _finish_if_quiet(follower: Follower, source: Source, path: Path) -> None:
    """Only then are a file's last samples judged, or a file that is too short reported."""
    reader, recorder, status = follower.readers.get(str(path)), follower.recorder, file_status(path)
    if not reader or status != reader.status or path in follower.failing:
        return
    state, wait = reader.feed.state, recorder.sources.patience
    superseded = path != source.newest and not state.unread
    if superseded or not (state.stream or status is None):
        wait = 0 if recorder.settings.once else QUIET_SECONDS
    # A file that was moved away has no status, and its logger may go on writing to it for a while.
    quiet = time.monotonic() - reader.changed
    if status and (recorder.settings.once or status.modified < time.time()):
        quiet = max(quiet, _age(status))
    if quiet >= wait:
        follower.finish(reader, status)


def _read(follower: Follower, source: Source, path: Path) -> None:
    status, once = file_status(path), follower.recorder.settings.once
    if status and _age(status) < 2 * POLL_SECONDS and not (once or follower.grows(path)):
        source.look_again(path)  # it is read whole, and may be still changing
        return
    follower.read(path, str(source.given))
    _finish_if_quiet(follower, source, path)


def _read_new(follower: Follower, source: Source, paths: list[Path]) -> None:
    """In the order given, but for dated text, which goes by its first stamps."""
    recorder, wait = follower.recorder, 0 if follower.recorder.settings.once else QUIET_SECONDS
    ended = {
        path: status
        for path in paths
        if (status := source.statuses.get(path)) and path != source.newest and _age(status) >= wait
    }
    ready = backlog.read(recorder, {p: s for p, s in ended.items() if follower.grows(p)})
    if len(paths) > 1 and not recorder.settings.transpose:
        clocks = {
            p: ready[p].record.clock if p in ready else first_clock(p, recorder.feed(p.name))
            for p in paths
        }
        shown = (clock.date_order for clock in clocks.values() if clock and clock.date_order)
        recorder.date_order = recorder.date_order or next(shown, "")
        dates = {
            path: in_order(clock, recorder.date_order).absolute(clock.seconds).item()
            for path, clock in clocks.items()
            if clock and clock.dated
        }
        dated = iter(sorted(dates, key=dates.__getitem__))
        paths = [next(dated) if path in dates else path for path in paths]
    for is_ready, run in groupby(paths, key=ready.__contains__):
        if is_ready:
            backlog.store(recorder, [ready.pop(path) for path in [*run]], str(source.given))
        else:
            for path in run:
                _read(follower, source, path)


def _read_rotated(follower: Follower, source: Source) -> None:
    for path in rotated_away(follower.db, source.given, str(source.given), None):
        _read(follower, source, path)


def _poll(follower: Follower, source: Source) -> None:
    """A single log that had no window when it was last seen may have been rotated unnoticed."""
    rotations = source.given.is_file() and source.folder_may_have_changed()
    if rotations and not ((record := records.at(follower.db, source.given)) and record.clock):
        _read_rotated(follower, source)
    _read_changed(follower, source)
    if rotations:
        _read_rotated(follower, source)


def _read_changed(follower: Follower, source: Source) -> None:
    db, changed = follower.db, source.changed()
    changed += [path for path in follower.due() if path in source.statuses]
    # Those under way come first: one of them may have been rotated to a name that is new.
    key, under_way = records.as_bytes(str(source.given)), set()
    for record in records.select(db, "WHERE done = 0 AND source = ? ORDER BY id", key):
        under_way.add(path := Path(str(record.path)))
        if record.path not in follower.readers and follower.grows(path) and not path.exists():
            follower.open(record)  # the rest of it may be found under another name
        if record.path and (path not in follower.failing or path in [*changed, *follower.due()]):
            _read(follower, source, path)
    others = sorted(set(changed) - under_way, key=by_number)
    known = {path for path in others if records.at(follower.db, path)}
    for path in filter(known.__contains__, others):
        _read(follower, source, path)
    _read_new(follower, source, [path for path in others if path not in known])


def _watch_files(recorder: Recorder, sources: list[Source]) -> None:
    settings, follower = recorder.settings, Follower(recorder)
    while True:
        for source, shown in zip(sources, settings.sources, strict=True):
            _poll(follower, source)
            recorder.sources.listen(str(source.given), str(shown), source.holds_many)
            recorder.commit()
        if settings.once:
            break
        time.sleep(POLL_SECONDS)
    for reader in follower.readers.values():
        reader.checkpoint()


def _checked(settings: Watch) -> list[Source]:
    if unused := [k for k in Watch.unused if getattr(settings, k) != Watch.model_fields[k].default]:
        raise InputError(f"{unused[0]} is not a setting of watch.")
    if not settings.sources:
        raise InputError("There is no source. Name a file, a folder, a pattern, or - for a pipe.")
    if settings.out is None:
        raise InputError("--out is needed: the folder that keeps the history.")
    if STDIN in settings.sources and len(settings.sources) > 1:
        raise InputError("Standard input (-) must be the only source.")
    sources = [Source(path.parent.resolve() / path.name) for path in settings.sources]
    for source, path in zip(sources, settings.sources, strict=True):
        if source.given.resolve() == settings.out.resolve():
            raise InputError(f"{path} is watched, so it cannot be --out as well.")
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise InputError(f"{path} is no file or folder. Pipe it in, and name the source -.")
        # Once there is a history, a source that has gone is a silent one.
        there = path == STDIN or source.is_there or is_history(settings.out)
        if settings.once and not there:
            raise InputError(f"Cannot find {path}.")
    return sources


def watch(settings: Watch, give: Callable[[list[Line]], None], say: Say, read: Read) -> int:
    """Until standard input ends or, with `once`, nothing is new. Gives the lines with an alarm."""
    sources, model = _checked(settings), model_to_apply(settings.result, settings.plugin)
    rules = make_rules(settings, model)  # first, so that a mistake leaves no history behind
    check_curves(settings, rules.recipe.channels)
    for note in coverage_notes(model, rules.muted):
        say(note)
    assert settings.out
    with database.writing(settings.out) as history:
        recorder = Recorder(history, reading_as_trained(settings, model), rules, give, say)
        if not settings.once:
            # The first line must not wait for kernels.
            assign(model.clusters.centers, model.clusters, jobs=settings.jobs)
            for source, path in zip(sources, settings.sources, strict=True):
                there = path == STDIN or source.is_there
                say(f"Watching {path}." if there else f"Waiting for {path}, which is not there.")
        recorder.sources.only(
            [SOURCE if STDIN in settings.sources else str(s.given) for s in sources]
        )
        if STDIN in settings.sources:
            watch_stdin(recorder, read)
        else:
            _watch_files(recorder, sources)
        if settings.once and not recorder.alarms and (settings.out / OWED).exists():
            say("An earlier run printed an alarm, and did not end on it. status shows it.")
            return 1
        return recorder.alarms


def settle(history: Path) -> None:
    """Note that a run with `once` is ending on its alarms, which are then owed no longer."""
    (history / OWED).unlink(missing_ok=True)
