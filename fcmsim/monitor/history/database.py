"""Open a history: to read it, which any number may do at once, or to write to it.

An older history is migrated: in place for a writer, and in a temporary copy for a reader, who may
have no right to change it. SQLite's -wal and -shm files are left there on closing, since with them
any reader can take its locks.
"""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path, PurePath

from fcmsim.common import InputError, RunError, listing
from fcmsim.monitor.live.positions import file_status, inode
from fcmsim.store.disk import replacing
from fcmsim.store.manifest import FORMAT, HISTORY, as_damaged, check_format, is_history
from fcmsim.store.migrations.histories import lift_history

APPLICATION = 0x66636D73  # "fcms", SQLite's mark of whose file it is
LOCK = ".lock"
OWED = ".owed"  # a file, from an alarm's line until a run exits 3 on it, or it is acknowledged
WAIT_SECONDS = 60  # for another connection's transaction
SCHEMA = files(__package__).joinpath("schema.sql").read_text("utf-8")


def _is_old(db: sqlite3.Connection, path: Path) -> bool:
    """Check that it is a history, and tell whether it is of an older format."""
    db.execute("PRAGMA trusted_schema = OFF")
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION:
        raise InputError(f"{path} is not a history that fcmsim wrote.")
    (version,) = db.execute("PRAGMA user_version").fetchone()
    check_format(path, version)
    # A view or a trigger is a program, and a history has none.
    if db.execute("SELECT 1 FROM sqlite_master WHERE type IN ('view', 'trigger')").fetchone():
        raise InputError(f"{path} is damaged: it holds a view or a trigger.")
    return bool(version < FORMAT)


def _address(path: PurePath, query: str) -> str:
    """SQLite knows no host in an address, so that of a UNC path goes into the path."""
    return f"{re.sub('^file://(?!/)', 'file:////', path.as_uri())}?{query}"


def log_files(path: Path) -> list[Path]:
    """The log of a database, and the index of that log."""
    return [path.with_name(f"{path.name}-{suffix}") for suffix in ("wal", "shm")]


def _copy_at_rest(path: Path, copy: sqlite3.Connection) -> bool:
    """Without its log nothing can be locked, so this gives whether no writer came meanwhile."""
    before = file_status(path)
    try:
        with closing(sqlite3.connect(_address(path, "immutable=1"), uri=True)) as db:
            db.backup(copy)
    except sqlite3.Error:
        if file_status(path) == before:
            raise
    return file_status(path) == before and not log_files(path)[0].exists()


def _may_begin_a_log(path: Path) -> bool:
    """Reading makes the log's files if they are missing, and a writer cannot use another user's."""
    is_owner = not hasattr(os, "geteuid") or os.geteuid() in (0, path.stat().st_uid)
    return is_owner and os.access(path.parent, os.W_OK) and os.access(path, os.W_OK)


def _temporary(stack: ExitStack) -> sqlite3.Connection:
    return stack.enter_context(closing(sqlite3.connect("")))


def _snapshot(path: Path, stack: ExitStack) -> sqlite3.Connection:
    while not (log_files(path)[0].exists() or _may_begin_a_log(path)):
        if _copy_at_rest(path, copy := _temporary(stack)):
            return copy
    db = stack.enter_context(closing(read_only(path)))
    db.execute("BEGIN")
    return db


def _migrate(db: sqlite3.Connection, path: Path, with_verdicts: bool = True) -> None:
    """Bring a history up to date in one transaction, so that a kill leaves the old one whole."""
    with as_damaged(path), db:
        lift_history(db, SCHEMA)
        if with_verdicts and db.execute("SELECT 1 FROM rules WHERE limits IS NULL").fetchone():
            from fcmsim.monitor.history.episodes import judge_all  # which loads pandas

            judge_all(db, path)


@contextmanager
def reading(folder: Path, with_verdicts: bool) -> Iterator[sqlite3.Connection]:
    """Give the history as it stands at one moment, whatever is written meanwhile.

    An older one may lack its windows' verdicts, and they take time to work out.
    """
    path = folder / HISTORY
    try:
        with ExitStack() as stack:
            db = _snapshot(path.resolve(), stack)
            if _is_old(db, path):
                copy = _temporary(stack)
                db.backup(copy)
                _migrate(copy, path, with_verdicts)
                db = copy
            yield db
    except sqlite3.Error as error:
        raise InputError(f"Cannot read {path}: {error}.") from error


def read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(_address(path.resolve(), "mode=ro"), uri=True)


def _prepare(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. --out names a folder for the history.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        names = sorted(path.name for path in folder.iterdir())
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
    others = [name for name in names if not name.startswith((".", f"{HISTORY}-"))]
    if others and not is_history(folder):
        raise InputError(
            f"{folder} holds no history, but other files: {listing(others)}. Choose another --out."
        )


def _write_anew(path: Path, source: sqlite3.Connection | None = None) -> None:
    """Write empty tables, or a copy of `source`, which is then closed."""
    with replacing(path, locked=True) as draft, closing(sqlite3.connect(draft)) as db:
        if source:
            source.backup(db)
            source.close()
        else:
            header = f"PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {FORMAT};"
            db.executescript(f"BEGIN; {header} {SCHEMA} COMMIT;")
        db.execute("PRAGMA journal_mode = WAL")
        for stale in log_files(path):
            stale.unlink(missing_ok=True)


def _clear_a_readers_files(path: Path) -> None:
    """Another user's SQL leaves an empty log that only that user may write to."""
    log, index = log_files(path)
    foreign = any(file.exists() and not os.access(file, os.W_OK) for file in (log, index))
    if foreign and not (log.exists() and log.stat().st_size):
        with suppress(OSError):
            log.unlink(missing_ok=True)
            index.unlink(missing_ok=True)


@contextmanager
def _connected(path: Path) -> Iterator[tuple[sqlite3.Connection, bool]]:
    """Give a connection that may write, and whether the history is of an older format."""
    with closing(sqlite3.connect(path, WAIT_SECONDS)) as db:
        is_old = _is_old(db, path)
        try:
            yield db, is_old
        finally:  # the last connection deletes the log's files, unless it may only read
            with suppress(sqlite3.Error), closing(read_only(path)) as last:
                last.execute("PRAGMA schema_version")
                db.rollback()
                db.executescript("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE);")
                db.close()


class Writer:
    """Has the sole right to add to a history. The operating system releases that after a kill."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.folder, self.path, self._stack = folder, folder / HISTORY, stack
        self._take_lock()
        if not is_history(folder):
            _write_anew(self.path)
        _clear_a_readers_files(self.path)
        self._connect()

    def _take_lock(self) -> None:
        _prepare(self.folder)
        self._lock = sqlite3.connect(self.folder / LOCK, timeout=0)
        self._stack.callback(self._lock.close)
        self._lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE;")

    def _connect(self) -> None:
        self.db, is_old = self._stack.enter_context(_connected(self.path))
        if is_old:
            _migrate(self.db, self.path)
        self.db.execute("PRAGMA foreign_keys = ON")
        self._files = self._inodes()

    def _inodes(self) -> list[int | None]:
        return [inode(self.path), inode(log_files(self.path)[0])]

    def restore_if_deleted(self) -> bool:
        """A deleted file lives on while it is open, so all of it can be written out again."""
        if (now := self._inodes()) == self._files:
            return False
        if now[0] not in (None, self._files[0]):
            raise RunError(f"{self.path} was replaced while in use. The same command carries on.")
        self._lock.close()
        self._take_lock()
        _write_anew(self.path, self.db)
        self._connect()
        return True


@contextmanager
def writing(folder: Path) -> Iterator[Writer]:
    try:
        with ExitStack() as stack:
            yield Writer(folder, stack)
    except sqlite3.Error as error:
        if error.sqlite_errorname == "SQLITE_BUSY":
            raise RunError(f"Another watch is using {folder}.") from None
        raise RunError(
            f"Cannot keep the history in {folder}: {error}. "
            "Once that is mended, the same command carries on."
        ) from error


@contextmanager
def amending(folder: Path) -> Iterator[sqlite3.Connection]:
    """For a short change, between the transactions of any `watch`."""
    if not os.access(path := folder / HISTORY, os.W_OK):
        raise InputError(f"Cannot write to {path}: permission denied.")
    try:
        with _connected(path) as (db, is_old), db:
            if is_old:
                with writing(folder):  # it is migrated, unless an older watch still has it
                    pass
            db.execute("BEGIN IMMEDIATE")
            yield db
    except sqlite3.Error as error:
        raise RunError(f"Cannot write to {path}: {error}.") from error
