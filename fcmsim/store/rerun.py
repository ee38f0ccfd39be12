"""Find the inputs and the hash of an experiment, and what it takes to run a stored one again.

`verify` and `replay` begin here. A log that has only grown is read up to its earlier length.

The hash names the default result folder, and tells a rerun of an experiment from another one that
would overwrite it. The number of trials is left out, so that a study can be extended in place.
"""

import hashlib
import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fcmsim.common import InputError, listing
from fcmsim.common.context import Context
from fcmsim.common.settings import (
    EXTENT,
    Experiment,
    FromModel,
    FromStudy,
    Scored,
    defining,
)
from fcmsim.common.values import InMemory
from fcmsim.core.plugins import Pluggable, Plugin
from fcmsim.io.settings import Files
from fcmsim.io.source import Fingerprint, fingerprint, matching_size
from fcmsim.store import model_file
from fcmsim.store.manifest import CONFIG, read_manifest
from fcmsim.store.migrations.configs import FIRST_DEFAULTS
from fcmsim.store.model_file import sha256_without_names
from fcmsim.store.stored import Commands, stored_settings


def all_inputs(settings: Experiment) -> list[Path | InMemory | Plugin]:
    """List everything that the result depends on: the data first, and a model last."""
    inputs: list[Path | InMemory | Plugin] = []
    if isinstance(settings, Files):
        inputs += settings.data
    if isinstance(settings, Scored):
        truths = settings.truth.values() if isinstance(settings.truth, dict) else [settings.truth]
        inputs += [classes for classes in truths if isinstance(classes, Path | InMemory)]
    if isinstance(settings, FromStudy):
        read_manifest(settings.result)
        inputs.append(settings.result / "summary.csv")
    if isinstance(settings, Pluggable):
        inputs += [plugin for plugin in settings.plugin if plugin.sha256]
    if isinstance(settings, FromModel):
        if isinstance(settings.result, InMemory):
            return [*inputs, settings.result]
        model_file.read_content(settings.result)  # for its message, if there is none
        inputs.append(model_file.model_path(settings.result))
    return inputs


class Rerun(NamedTuple):
    """What it takes to run a stored experiment again."""

    settings: Any
    context: Context
    changed: list[Path]  # inputs that are no longer what they were


def _size_as_stored(path: Path, entries: list[dict[str, Any]]) -> int | None:
    """Entries of the same name are tried first; a file may also have been renamed."""
    for entry in sorted(entries, key=lambda entry: Path(str(entry.get("file"))).name != path.name):
        stored = Fingerprint(entry.get("sha256", ""), entry.get("size", 0), entry.get("sha256_lf"))
        if (size := matching_size(path, stored)) is not None:
            return size
    return None


def _changed_plugins(plugins: tuple[Plugin, ...], entries: list[dict[str, Any]]) -> list[Path]:
    """Only files are compared: a function's hash also moves with its place and with Python."""
    given = {plugin.sha256 for plugin in plugins if plugin.is_file}
    files = [entry for entry in entries if entry.get("plugin") == "file"]
    return [Path(str(e.get("file"))) for e in files if given and e.get("sha256") not in given]


def prepare_rerun(
    folder: Path, commands: Commands, context: Context, plugins: tuple[Plugin, ...] = ()
) -> Rerun:
    manifest, settings = stored_settings(folder, commands)
    if held := [str(e.get("file")) for e in manifest.get("inputs", []) if e.get("in_memory")]:
        raise InputError(
            f"This result was made from {listing(held)} in memory, which is not stored with it, "
            "so it cannot be run again. Make it from files."
        )
    data = settings.data if isinstance(settings, Files) else ()
    if absent := [path for path in data if isinstance(path, Path) and not path.exists()]:
        raise InputError(
            f"Cannot find {absent[0]}, an input of this result. Its paths are relative to its "
            f"folder: move the data with it, or mend them in {CONFIG}."
        )
    entries = manifest.get("inputs", [])
    paths = [path for path in all_inputs(settings) if isinstance(path, Path)]
    sizes = {path: _size_as_stored(path, entries) for path in paths}
    if isinstance(settings, FromModel) and entries and isinstance(settings.result, Path):
        unnamed = model_file.sha256_without_names(settings.result)
        if unnamed == entries[-1].get("sha256"):  # it may have been named since
            del sizes[model_file.model_path(settings.result)]
    context = replace(context, sizes={p: size for p, size in sizes.items() if size is not None})
    changed = [path for path, size in sizes.items() if size is None]
    if plugins and isinstance(settings, Pluggable) and settings.plugin:
        settings = settings.model_copy(update={"plugin": plugins})
        changed += _changed_plugins(plugins, entries)
    return Rerun(settings, context, changed)


def _content(values: Any) -> Any:
    if isinstance(values, dict):
        return json.dumps(values, default=lambda array: np.asarray(array).tolist()).encode()
    if isinstance(values, np.ndarray) and type(values) is np.ndarray and values.dtype.kind in "iuf":
        return np.ascontiguousarray(values, float)
    frame = pd.DataFrame(values)
    return (
        str(list(frame.columns)).encode() + pd.util.hash_pandas_object(frame).to_numpy().tobytes()
    )


def _hashed(source: Path | InMemory | Plugin, record: bool) -> dict[str, Any]:
    if isinstance(source, Plugin):
        kind = "file" if source.is_file else "function"
        defined = {"starts": list(source.starts), "algorithms": list(source.algorithms)}
        return {"file": source.name, "sha256": source.sha256, "plugin": kind} | defined
    if isinstance(source, Path):
        taken = asdict(fingerprint(source, record=record))
        return {"file": source.name} | {name: x for name, x in taken.items() if x is not None}
    try:
        digest = hashlib.sha256(_content(source.values)).hexdigest()
    except (ValueError, TypeError) as error:
        raise InputError(f"{source.name} must be a table, with one value to a cell.") from error
    return {"file": source.name, "sha256": digest, "in_memory": True}


def hashed_inputs(settings: Experiment) -> list[dict[str, Any]]:
    record = not settings.reads_tables  # a record may be larger than a table
    inputs = [_hashed(source, record) for source in all_inputs(settings)]
    if isinstance(settings, FromModel) and isinstance(settings.result, Path):
        inputs[-1]["sha256"] = sha256_without_names(settings.result)
    return inputs


def identity(settings: Experiment, inputs: list[dict[str, Any]]) -> str:
    """A hash of what defines the experiment, but not of how far it goes or where its files lie."""
    left_out = {name: field.default for name, field in type(settings).model_fields.items()}
    left_out |= FIRST_DEFAULTS
    chosen = {
        name: value
        for name, value in defining(settings, lambda path: path.name).items()
        if name not in {*EXTENT, "data", "result", "names", "plugin", "title"}
        # Leaving defaults out lets a later release add a setting and still know this folder.
        and (name == "command" or getattr(settings, name) != left_out[name])
    }
    contents = [{"file": Path(entry["file"]).name, "sha256": entry["sha256"]} for entry in inputs]
    return hashlib.sha256(json.dumps([chosen, contents], sort_keys=True).encode()).hexdigest()
