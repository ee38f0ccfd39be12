"""Open an input file, plain or packed, and know it again."""

import gzip
import hashlib
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from fcmsim.common import InputError, listing

MAX_BYTES = 4_000_000_000  # of one file that is held in memory, packed or unpacked
MAX_RECORD_BYTES = 1_000_000_000_000  # of a record in text, which is read in batches
MAX_GZIP_RATIO = 1032  # the best that deflate can do
BLOCK = 1 << 20  # bytes that are read at a time


@dataclass(frozen=True)
class Source:
    name: str  # for messages
    suffix: str  # of the file inside any packing, in lower case
    stream: IO[bytes]
    size: int  # in bytes; of a gzip file, as it is stored
    done: Callable[[], float]  # the share read so far


def check_size(name: str, size: int, batched: bool = False) -> None:
    if size > (most := MAX_RECORD_BYTES if batched else MAX_BYTES):
        raise InputError(
            f"{name} holds more than {most / 1e9:g} GB, the limit for one file (unpacked). "
            "Split it, and name all the parts."
        )


@contextmanager
def checked_size(path: Path, batched: bool = True) -> Iterator[int]:
    """Check an input and give its size. A failure to read it becomes a message."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file. Name the files, as in {path / '*.csv'}.")
        check_size(str(path), size := path.stat().st_size, batched)
        yield size
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise InputError(f"Cannot read {path}: {cause}.") from error


class _FirstBytes(io.RawIOBase):
    def __init__(self, file: Any, size: int) -> None:
        self.file = file
        self.size = size
        file.seek(0)

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> Any:
        if whence == io.SEEK_END:
            return self.file.seek(self.size + offset)
        return self.file.seek(offset, whence)

    def readinto(self, buffer: Any) -> Any:
        left = max(0, self.size - self.file.tell())
        return self.file.readinto(memoryview(buffer)[:left])


def first_bytes(file: IO[bytes], size: int) -> io.BufferedReader:
    """The file as if it ended after `size` bytes."""
    return io.BufferedReader(_FirstBytes(file, size))


def check_source_size(source: Source, batched: bool = False) -> None:
    size = source.size
    gzipped = isinstance(source.stream, gzip.GzipFile)
    if gzipped and not batched and size * MAX_GZIP_RATIO > MAX_BYTES:
        size = source.stream.seek(MAX_BYTES + 1)  # which counts; the stated size wraps at 4 GiB
        source.stream.seek(0)
    check_size(source.name, size, batched)


def _only_member(name: str, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    files = (member for member in archive.infolist() if not member.is_dir())
    members = [member for member in files if not Path(member.filename).name.startswith(".")]
    if len(members) != 1:
        names = listing(member.filename for member in members) or "nothing"
        raise InputError(f"{name} must hold one file, but holds {names}. Unpack it first.")
    if members[0].flag_bits & 1:
        raise InputError(f"{name} is protected by a password. Unpack it first.")
    return members[0]


@contextmanager
def opened(path: Path, size: int | None = None, batched: bool = False) -> Iterator[Source]:
    """With a `size`, what a logger has appended beyond it is not read.

    A file that will be read in batches may be larger than the memory.
    """
    name = str(path)
    inner = name
    suffix = path.suffix.lower()
    with checked_size(path) as present, path.open("rb") as whole:
        file = whole if size is None else first_bytes(whole, size)
        length = present if size is None else size
        stream: Any = file
        content_size = length
        if present < length:
            raise InputError(f"{name} became shorter while it was being read.")
        if suffix == ".npz":
            raise InputError(f"{name} is an archive of arrays. Save the one that you want as .npy.")
        if suffix == ".gz":
            inner = path.stem
            stream = gzip.GzipFile(fileobj=file)
        elif suffix == ".zip":
            archive = zipfile.ZipFile(file)
            member = _only_member(name, archive)
            inner = member.filename
            content_size = member.file_size
            stream = archive.open(member)
        suffix = Path(inner).suffix.lower()
        source = Source(name, suffix, stream, content_size, lambda: file.tell() / length)
        check_source_size(source, batched)
        yield source


@dataclass(frozen=True)
class Fingerprint:
    sha256: str  # of exactly `size` bytes
    size: int
    sha256_lf: str | None = None  # of the same text with LF for CRLF, if it has any


def fingerprint(path: Path, size: int | None = None, record: bool = True) -> Fingerprint:
    """Hash the file as long as it is now, or its first `size` bytes.

    A `record` may be larger than other files.
    """
    with checked_size(path, record) as whole, path.open("rb") as file:
        size = whole if size is None else size
        text = b"\0" not in file.read(1024)
        stream = first_bytes(file, size)
        raw = hashlib.sha256()
        plain = None
        while block := stream.read(BLOCK):
            if block.endswith(b"\r") and stream.peek(1).startswith(b"\n"):
                block += stream.read(1)
            if plain is None and text and b"\r" in block:
                plain = raw.copy()  # they agree so far, so a file of LFs is hashed only once
            raw.update(block)
            if plain is not None:
                plain.update(block.replace(b"\r\n", b"\n"))
    return Fingerprint(raw.hexdigest(), size, plain.hexdigest() if plain else None)


def matching_size(path: Path, stored: Fingerprint) -> int | None:
    """How many of the file's bytes hold what `stored` was taken of; None if it has changed."""
    now = fingerprint(path)
    if {now.sha256, now.sha256_lf} & {stored.sha256, stored.sha256_lf} - {None}:
        return now.size
    if stored.size < now.size and fingerprint(path, stored.size).sha256 == stored.sha256:
        return stored.size
    return None
