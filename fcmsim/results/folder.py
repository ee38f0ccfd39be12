"""Result folders: checked before use, built beside their place, and renamed into it."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fcmsim.common import InputError, listing
from fcmsim.data.readers.source import sha256
from fcmsim.results import tidy
from fcmsim.results.journal import Journal, journal_at
from fcmsim.version import __version__

FORMAT = 1
MANIFEST = "manifest.json"
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}  # left by file managers, and nobody's work
_PARTS = {"command": str, "experiment": str, "files": dict, "tables": dict, "versions": dict}


def json_text(content: dict[str, Any]) -> str:
    return json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def read_versioned(path: Path, what: str, newest: int) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(
            f"{path.parent} holds no {what}: {path.name}: {error.strerror}."
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}.") from error
    if not isinstance(content, dict) or not isinstance(content.get("format_version"), int):
        raise InputError(f"{path} was not written by fcmsim.")
    if content["format_version"] > newest:
        raise InputError(
            f"{path} has format version {content['format_version']}, and this fcmsim reads up to "
            f"{newest}. Install a newer one."
        )
    return content


def read_manifest(folder: Path) -> dict[str, Any]:
    manifest = read_versioned(folder / MANIFEST, "fcmsim result", FORMAT)
    if not all(isinstance(manifest.get(part), kind) for part, kind in _PARTS.items()):
        raise InputError(f"{folder / MANIFEST} is damaged, or was not written by fcmsim.")
    names = [*manifest["files"], *manifest["tables"], *manifest.get("report", {})]
    if any(Path(name).name != name for name in names):
        raise InputError(f"{folder / MANIFEST} names a file outside its folder.")
    return manifest


def read_table(folder: Path, manifest: dict[str, Any], name: str) -> pd.DataFrame:
    path = folder / f"{name}.csv"
    try:
        return tidy.read_csv(path, manifest["tables"][name])
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def _intact(folder: Path, hashes: dict[str, str]) -> set[str]:
    present = (name for name in hashes if (folder / name).is_file())
    return {name for name in present if sha256(folder / name) == hashes[name]}


def check_unchanged(folder: Path) -> None:
    files = read_manifest(folder)["files"]
    if changed := sorted(files.keys() - _intact(folder, files)):
        raise InputError(
            f"{folder}: {listing(changed)} changed or went missing since fcmsim wrote it. "
            "Run the experiment again with another --out."
        )


def _occupant(folder: Path, experiment: str) -> dict[str, Any] | None:
    """The manifest of this same experiment, if it is there. Anything else there is refused."""
    if not folder.exists():
        return None
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. --out names a folder for the results.")
    present = {path.name for path in folder.iterdir()} - _LITTER
    manifest = read_manifest(folder) if MANIFEST in present else None
    if manifest and manifest["experiment"] != experiment:
        raise InputError(
            f"{folder} holds another experiment ({manifest['command']}, with other settings or "
            "data). Choose another --out, or remove the folder."
        )
    ours = (
        {MANIFEST, *_intact(folder, manifest["files"] | manifest.get("report", {}))}
        if manifest
        else set()
    )
    if foreign := present - ours:
        raise InputError(
            f"{folder} holds files that fcmsim did not write, or that were changed since: "
            f"{listing(sorted(foreign))}. Choose another --out, or move them."
        )
    return manifest


def _beside(folder: Path, role: str) -> Path:
    real = folder.resolve()
    return real.with_name(f".{real.name}.fcmsim-{role}")


@dataclass(frozen=True)
class Claim:
    """The sole right to write one experiment to one folder."""

    folder: Path
    experiment: str
    journal: Journal
    before: dict[str, Any] | None  # the manifest of an earlier run of it

    def publish(
        self, manifest: dict[str, Any], tables: dict[str, pd.DataFrame], texts: dict[str, str]
    ) -> bool:
        """Gives whether the folder was written; it is left alone if nothing is new."""
        self.journal.commit()
        new, old, real = (
            _beside(self.folder, "new"),
            _beside(self.folder, "old"),
            self.folder.resolve(),
        )
        new.mkdir()
        try:
            for name, table in tables.items():
                tidy.write_csv(table, new / f"{name}.csv")
            for name, text in texts.items():
                (new / name).write_bytes(text.encode())
            manifest = {
                "format_version": FORMAT,
                "experiment": self.experiment,
                **manifest,
                "tables": {name: tidy.text_columns(table) for name, table in tables.items()},
                "files": {path.name: sha256(path) for path in sorted(new.iterdir())},
            }
            (new / MANIFEST).write_bytes(json_text(manifest).encode())
            now = _occupant(self.folder, self.experiment)  # a long run leaves time for changes
            files = manifest["files"]
            if now and now["files"] == files and all((real / name).exists() for name in files):
                return False  # and any report in there still holds
            if real.exists():
                real.rename(old)
            new.rename(real)
            return True
        finally:
            _settle(self.folder)


def _settle(folder: Path) -> None:
    """Clear up after a replacement, which may have been stopped between its two renames."""
    old = _beside(folder, "old")
    if old.exists() and not folder.exists():
        old.rename(folder.resolve())
    for leftover in (old, _beside(folder, "new")):
        shutil.rmtree(leftover, ignore_errors=True)


@contextmanager
def parents_of(path: Path) -> Iterator[None]:
    """Make the folders above `path`, and take them away again if nothing came to be in them."""
    made = [parent for parent in path.resolve().parents if not parent.exists()]
    try:
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}.") from error
    try:
        yield
    finally:
        for parent in made:
            with suppress(OSError):
                parent.rmdir()


@contextmanager
def claim(folder: Path, experiment: str) -> Iterator[Claim]:
    if folder.resolve() == Path.cwd() or os.path.ismount(folder.resolve()):
        raise InputError(
            f"Results are renamed into place, which cannot be done to the current folder or a "
            f"mount point. Name a folder inside it, as in --out {folder / 'run1'}."
        )
    with parents_of(folder):
        if not os.access(folder.resolve().parent, os.W_OK):
            raise InputError(f"Cannot write to {folder}: permission denied.")
        with journal_at(_beside(folder, "journal"), experiment, __version__) as journal:
            _settle(folder)
            yield Claim(folder, experiment, journal, _occupant(folder, experiment))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A place to write a file, from which it takes the place of `path` only once it is whole."""
    draft = path.parent / f".fcmsim-{os.getpid()}-{path.name}" / path.name
    draft.parent.mkdir()
    try:
        yield draft
        draft.replace(path)
    finally:
        shutil.rmtree(draft.parent, ignore_errors=True)


def add_report(folder: Path, files: dict[str, bytes]) -> None:
    experiment = read_manifest(folder)["experiment"]
    with journal_at(_beside(folder, "journal"), experiment, __version__):
        manifest = read_manifest(folder)
        ours = _intact(folder, manifest.get("report", {}))
        if taken := [name for name in files if name not in ours and (folder / name).exists()]:
            raise InputError(
                f"{folder} holds {listing(taken)}, which fcmsim did not write or which was changed "
                "since. Move it first."
            )
        # In this order, a stop midway leaves no file that the manifest does not vouch for.
        for name in ours:
            (folder / name).unlink()
        manifest["report"] = {name: hashlib.sha256(b).hexdigest() for name, b in files.items()}
        for name, content in {MANIFEST: json_text(manifest).encode(), **files}.items():
            with replacing(folder / name) as draft:
                draft.write_bytes(content)
