"""manifest.json: the list of a result folder's files, each with its hash.

It is read before anything else in the folder, and shows whether a table was edited since.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ValidationError

from fcmsim.common import InputError, listing
from fcmsim.io.source import fingerprint

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 4  # of result folders, models and histories
MANIFEST = "manifest.json"
HISTORY = "history.sqlite"  # which a folder of `watch` has in its place
CONFIG = "config.yaml"


class _Input(BaseModel, strict=True, defer_build=True):
    file: str = ""
    sha256: str = ""
    sha256_lf: str = ""
    size: int = 0


class _Manifest(BaseModel, strict=True, defer_build=True):
    command: str
    experiment: str  # a hash of the settings and the data
    versions: dict[str, str]
    files: dict[str, str]  # each with its hash
    tables: dict[str, list[str]]  # each with its columns of text
    report: dict[str, str] = {}
    earlier_report: dict[str, str] = {}  # only while a report is being replaced
    inputs: list[_Input] = []
    read: list[str] = []
    notes: list[str] = []
    trials: int = 0


def is_history(folder: Path) -> bool:
    return (folder / HISTORY).is_file()


def json_text(content: dict[str, Any]) -> str:
    return json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False) + "\n"


@contextmanager
def as_damaged(path: Path) -> Iterator[None]:
    """Blame a stored file for content that does not fit together."""
    try:
        yield
    except InputError:
        raise
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path} is damaged: {first['loc'][0]}: {first['msg']}.") from error
    except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}.") from error


def check_format(path: Path, version: int) -> None:
    if version > FORMAT:
        raise InputError(
            f"{path} has format version {version}, and this fcmsim reads up to {FORMAT}. "
            "Install a newer one."
        )


def read_versioned(path: Path, what: str) -> dict[str, Any]:
    try:
        with as_damaged(path):
            content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(
            f"{path.parent} holds no {what}: {path.name}: {error.strerror}."
        ) from error
    if not isinstance(content, dict) or not isinstance(content.get("format_version"), int):
        raise InputError(f"{path} was not written by fcmsim.")
    check_format(path, content["format_version"])
    return content


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    manifest = read_versioned(path, "fcmsim result")
    with as_damaged(path):
        known = _Manifest.model_validate_json(json.dumps(manifest))
    names = [*known.files, *known.tables, *known.report, *known.earlier_report]
    if any(Path(name).name != name or "\0" in name for name in names):
        raise InputError(f"{path} names a file outside its folder.")
    if known.files.keys() - {"config.yaml", "model.json"} != {f"{t}.csv" for t in known.tables}:
        raise InputError(f"{path} is damaged: its tables and its files do not agree.")
    return manifest


def read_table(folder: Path, manifest: dict[str, Any], name: str) -> "pd.DataFrame":
    from fcmsim.store import tidy  # with pandas, for which `status` has no time

    path = folder / f"{name}.csv"
    try:
        return tidy.read_csv(path, manifest["tables"][name])
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _as_written(path: Path, stored: str) -> bool:
    """Line ends do not count: git and editors change them unasked."""
    now = fingerprint(path)
    return stored in (now.sha256, now.sha256_lf)


def intact(folder: Path, hashes: dict[str, str]) -> set[str]:
    present = (name for name in hashes if (folder / name).is_file())
    return {name for name in present if _as_written(folder / name, hashes[name])}


def intact_report(folder: Path, manifest: dict[str, Any]) -> set[str]:
    return set().union(*(intact(folder, manifest.get(r, {})) for r in ("report", "earlier_report")))


def check_unchanged(folder: Path, names: Iterable[str] | None = None) -> None:
    """Of the named files, or else of all."""
    files = read_manifest(folder)["files"]
    files = {name: files[name] for name in files.keys() & (files if names is None else names)}
    if changed := sorted(files.keys() - intact(folder, files)):
        raise InputError(
            f"{folder}: {listing(changed)} changed or went missing since fcmsim wrote it. "
            "Put the original back, or run the experiment again into another folder."
        )
