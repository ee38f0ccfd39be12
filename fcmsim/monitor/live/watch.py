"""`watch`: label records as they arrive, from files or from standard input.

This is the loop that polls each source, and the reading of standard input.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue
from threading import Thread

import numpy as np

from fcmsim.common import Array, InputError
from fcmsim.core.engine.clusters import assign
from fcmsim.monitor.history import database, records, silences
from fcmsim.monitor.history import windows as stored
from fcmsim.monitor.history.database import OWED
from fcmsim.monitor.history.records import STDIN, Record
from fcmsim.monitor.live.follower import Follower
from fcmsim.monitor.live.lines import Line
from fcmsim.monitor.live.positions import MAX_READ, as_bytes
from fcmsim.monitor.live.reader import Reader
from fcmsim.monitor.live.recorder import Recorder
from fcmsim.monitor.live.sources import POLL_SECONDS, Source
from fcmsim.monitor.model import model_to_apply
from fcmsim.monitor.rules import coverage_notes, make_rules, reading_as_trained
from fcmsim.monitor.settings import Watch
from fcmsim.records.rainflow import check_curves
from fcmsim.records.windows.windows import Windows
from fcmsim.store.manifest import is_history

NAME = "stdin"
Say = Callable[[str], None]
Read = Callable[[], bytes]  # what standard input has now; it waits, and gives b"" at the end


def _polls(read: Read) -> Iterator[bytes]:
    """Give what comes within each poll. A thread waits for it, so that a silence can be noticed."""
    pieces: Queue[bytes | OSError] = Queue(64)

    def pump() -> None:
        try:
            while piece := read():
                pieces.put(piece)
            pieces.put(b"")
        except OSError as error:
            pieces.put(error)

    Thread(target=pump, daemon=True).start()
    piece: bytes | OSError | None = None
    while piece != b"":
        content, until = bytearray(), time.monotonic() + POLL_SECONDS
        with suppress(Empty):
            while piece != b"" and len(content) < MAX_READ and time.monotonic() < until:
                piece = pieces.get(timeout=max(0, until - time.monotonic()))
                if isinstance(piece, OSError):
                    raise InputError(f"Cannot read standard input: {piece.strerror}.") from piece
                content += piece
        yield bytes(content)


def _opening(windows: Windows) -> Array:
    stamp, stats = windows.timeline["stamp"], windows.stats
    return np.concatenate([stamp[:1], stats.mean[0], stats.rms[0]])


def _piped_record(recorder: Recorder, windows: Windows) -> Record:
    """Input that begins with the same window as some before is a log piped again, after a kill."""
    db = recorder.db
    piped = "WHERE source = ? AND clock_columns IS NOT NULL ORDER BY id DESC LIMIT ?"
    for record in records.select(db, piped, as_bytes(STDIN), records.MAX_RECENT):
        ids = db.execute("SELECT min(id) FROM windows WHERE record = ?", [record.id]).fetchone()
        first = stored.read(db, windows.recipe, ids)
        if windows.usable[0] and np.allclose(_opening(first), _opening(windows), rtol=0, atol=1e-6):
            recorder.say(f"This input begins as {record.name} did, so what is stored is skipped.")
            return record
    return records.add(db, Record(0, NAME))


class _PipeReader(Reader):
    """Its record has the id 0 until the first window shows which it is."""

    def keep(self, provisional: bool) -> None:
        if self.found and not self.record.id:
            self.record = _piped_record(self.recorder, self.found[0])
        if self.record.id:
            super().keep(provisional)


def _watch_stdin(recorder: Recorder, read: Read) -> None:
    reader = _PipeReader(recorder, Record(0, NAME), recorder.feed(NAME))
    judged = reader.changed  # when the last samples came that a silence has had judged
    silences.hear(recorder.db, STDIN, NAME)
    try:
        for piece in _polls(read):
            reader.take(piece)
            silent = time.monotonic() - reader.changed >= recorder.patience
            if silent and reader.changed > judged:
                judged = reader.changed
                reader.break_off()
            recorder.listen(STDIN, NAME, in_files=False)
    except (KeyboardInterrupt, InputError):
        recorder.db.rollback()
        recorder.states.clear()
        reader.record = next(records.numbered(recorder.db, [reader.record.id]), Record(0, NAME))
        reader.break_off()
        raise
    reader.finish()
    recorder.say(reader.feed.summary())


def _watch_files(recorder: Recorder, sources: list[Source]) -> None:
    readers: dict[Path, Reader] = {}
    followers = [Follower(recorder, source, readers) for source in sources]
    while True:
        for follower in followers:
            follower.poll()
        if recorder.settings.once:
            break
        time.sleep(POLL_SECONDS)
    for reader in readers.values():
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
    sources = []
    for path in settings.sources:
        source = Source(path if path == STDIN else path.parent.resolve() / path.name, str(path))
        if path.resolve() == settings.out.resolve():
            raise InputError(f"{path} is watched, so it cannot be --out as well.")
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise InputError(f"{path} is no file or folder. Pipe it in, and name the source -.")
        # Once there is a history, a source that has gone is a silent one.
        if settings.once and not (source.is_there or is_history(settings.out)):
            raise InputError(f"Cannot find {path}.")
        sources.append(source)
    return sources


def watch(settings: Watch, give: Callable[[list[Line]], None], say: Say, read: Read) -> int:
    """Until standard input ends or, with `once`, nothing is new. Gives the lines with an alarm."""
    sources, model = _checked(settings), model_to_apply(settings.result, settings.plugin)
    settings = reading_as_trained(settings, model)
    rules = make_rules(settings, model)  # first, so that a mistake leaves no history behind
    check_curves(settings, rules.recipe.channels)
    for note in coverage_notes(model, rules.muted):
        say(note)
    assert settings.out
    with database.writing(settings.out) as history:
        recorder = Recorder(history, settings, rules, give, say)
        if not settings.once:
            # The first line must not wait for kernels.
            assign(model.clusters.centers, model.clusters, jobs=settings.jobs)
            for source in sources:
                waiting = f"Waiting for {source.shown}, which is not there."
                say(f"Watching {source.shown}." if source.is_there else waiting)
        silences.listen_only_to(history.db, [source.given for source in sources])
        if STDIN in settings.sources:
            _watch_stdin(recorder, read)
        else:
            _watch_files(recorder, sources)
        if settings.once and not recorder.alarms and (settings.out / OWED).exists():
            say("An earlier run printed an alarm, and did not end on it. status shows it.")
            return 1
        return recorder.alarms


def settle(history: Path) -> None:
    """Note that a run with `once` is ending on its alarms, which are then owed no longer."""
    (history / OWED).unlink(missing_ok=True)
