"""How far a file has been read, and how it is known again after it was renamed, copied or packed.

Names and inodes do not last through a rotation, so a file is known by its content: the bytes at
both ends of what was read.
"""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from fcmsim.common import InputError
from fcmsim.io.source import opened

END_BYTES = 1024  # of rows at each end: so many that no two logs agree by chance
MAX_FIRST = 1 << 16  # bytes kept from the beginning, until it is known where the header ends
MAX_READ = 1 << 22  # bytes in one piece, which bounds the memory
PACKED = (".gz", ".zip")
SHARE_ALL = 7  # Windows' FILE_SHARE_READ, FILE_SHARE_WRITE and FILE_SHARE_DELETE


class FileStatus(NamedTuple):
    """What changes when a file does."""

    size: int
    modified: float
    changed: float  # also when its permissions do


class Fingerprint(NamedTuple):
    """Of the first `size` bytes of a file, as they are unpacked."""

    size: int = 0
    first: bytes = b""
    last: bytes = b""

    def plus(self, piece: bytes) -> "Fingerprint":
        first, last = self.first, self.last + piece[-END_BYTES:]
        if len(first) == self.size:
            first += piece[: MAX_FIRST - len(first)]
        return Fingerprint(self.size + len(piece), first, last[-END_BYTES:])

    def trimmed(self, header_bytes: int) -> "Fingerprint":
        """A header is the same in all of a logger's files, so the first rows must be there too."""
        return self._replace(first=self.first[: header_bytes + END_BYTES])


def as_bytes(path: Path) -> bytes:
    """Give a path as the history stores it, for it need not be valid Unicode."""
    return str(path).encode(errors="surrogatepass")


def as_text(name: str) -> str:
    return name.encode(errors="replace").decode()


def file_status(path: Path) -> FileStatus | None:
    with suppress(OSError):
        if stat.S_ISREG((found := path.stat()).st_mode):
            return FileStatus(found.st_size, found.st_mtime, found.st_ctime)
    return None


def inode(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_ino
    return None


def is_packed(path: Path) -> bool:
    return path.suffix.lower() in PACKED


def may_pass(error: InputError) -> bool:
    """Whether the system refused, as for a lock or a lost share, and not the file's content."""
    cause = error.__cause__
    return isinstance(cause, OSError) and cause.errno not in (None, errno.EINVAL)


def _shared(path: str, flags: int) -> int:
    """As Python opens a file on Windows, its logger could not rename or delete it meanwhile."""
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        reading, existing = _winapi.GENERIC_READ, _winapi.OPEN_EXISTING
        handle = _winapi.CreateFile(path, reading, SHARE_ALL, 0, existing, 0, 0)
        return msvcrt.open_osfhandle(handle, flags)
    return os.open(path, flags)


@contextmanager
def open_content(path: Path, unpack: bool = True) -> Iterator[IO[bytes]]:
    """Any failure to read it becomes an InputError."""
    if unpack and is_packed(path):
        with opened(path, batched=True) as source:
            yield source.stream
        return
    try:
        with open(str(path), "rb", opener=_shared) as file:
            yield file
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


@contextmanager
def as_far_as_it_goes() -> Iterator[None]:
    """Stop reading, without an error, where a file is damaged or cut short, or if it has gone."""
    try:
        yield
    except InputError as error:
        if may_pass(error) and not isinstance(error.__cause__, FileNotFoundError):
            raise


def read_in_pieces(path: Path, size: int = MAX_READ, start: int = 0) -> Iterator[bytes]:
    """What comes before any damage is given before the error is raised."""
    piece = bytearray()
    try:
        with open_content(path) as file:
            file.seek(start)
            while more := file.read1(size - len(piece)):  # type: ignore[attr-defined]
                piece += more
                if len(piece) == size:
                    yield bytes(piece)
                    piece.clear()
    except InputError:
        yield bytes(piece)
        raise
    yield bytes(piece)


def take_fingerprint(path: Path, unpack: bool = True) -> Fingerprint:
    found = Fingerprint()
    with as_far_as_it_goes():
        if unpack and is_packed(path):
            for piece in read_in_pieces(path):
                found = found.plus(piece)
            return found
        with open_content(path, unpack) as file:
            first, size = file.read(MAX_FIRST), file.seek(0, os.SEEK_END)
            last = size - file.seek(max(0, size - END_BYTES))
            return Fingerprint(size, first[:size], file.read(last))
    return found


def begins_with(file: IO[bytes], known: Fingerprint) -> bool:
    file.seek(0)
    if file.read(len(known.first)) != known.first:
        return False
    file.seek(known.size - len(known.last))
    return file.read(len(known.last)) == known.last


def next_piece(file: IO[bytes], position: int, thorough: bool) -> bytes:
    """Read on, short of any NULs at the end: that is space which a logger has set aside to fill.

    It may be gigabytes, so only a `thorough` look reads it all to find text beyond.
    """
    file.seek(position)
    piece = file.read(MAX_READ)
    if not piece.endswith(b"\0"):
        return piece
    if len(piece) == MAX_READ:
        if not thorough:
            file.seek(max(file.tell(), file.seek(-END_BYTES, os.SEEK_END)))
        if any(later.strip(b"\0") for later in iter(lambda: file.read(MAX_READ), b"")):
            return piece
    end = len(piece.rstrip(b"\0"))
    half_a_character = (position + end) % 2 and piece[end - 2 : end - 1] == b"\0"  # of UTF-16
    return piece[: end + bool(half_a_character)]


def holds(path: Path, known: Fingerprint) -> bool:
    """Whether the file begins with what was read, even if it has been packed since."""
    for unpack in {False, is_packed(path)}:
        with as_far_as_it_goes(), open_content(path, unpack) as file:
            if begins_with(file, known):
                return True
    return False


def is_being_written_again(path: Path, known: Fingerprint) -> bool:
    """Whether a file agrees with what was read for as far as it goes, which is not yet as far.

    So it looks while a copy of it is written over it, into space that may be set aside as NULs.
    """
    if is_packed(path) and not take_fingerprint(path, unpack=False).last.strip(b"\0"):
        return True  # no packed file ends so, and NULs would unpack to nonsense
    now = take_fingerprint(path)
    first = now.first[: len(known.first)].rstrip(b"\0")
    unfinished = now.size < known.size or not now.last.strip(b"\0")
    return unfinished and known.first.startswith(first)
