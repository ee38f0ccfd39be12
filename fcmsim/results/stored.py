"""Opening a result folder."""

from pathlib import Path
from typing import Any

from fcmsim.common import InputError, listing
from fcmsim.config.experiments import EXPERIMENTS
from fcmsim.config.records import Predict
from fcmsim.config.resolve import resolve
from fcmsim.config.settings import Experiment
from fcmsim.config.studies import Replay
from fcmsim.config.values import InMemory
from fcmsim.data.readers.source import fingerprint
from fcmsim.results import model
from fcmsim.results.manifest import (
    MANIFEST,
    check_unchanged,
    read_manifest,
    read_table,
    read_versioned,
)
from fcmsim.results.study import Study

CONFIG = "config.yaml"


def inputs_of(settings: Experiment) -> list[Path | InMemory]:
    """Everything that the result depends on, the data first."""
    inputs: list[Path | InMemory] = list(getattr(settings, "data", ()))
    if isinstance(settings, Predict):
        model.read_model(result := settings.result)  # for its message, if there is none
        inputs.append(result if isinstance(result, InMemory) else model.path_of(result))
    if isinstance(settings, Replay):
        read_manifest(settings.result)
        inputs.append(settings.result / "summary.csv")
    return inputs


def stored_settings(folder: Path) -> tuple[dict[str, Any], Experiment]:
    manifest = read_manifest(folder)
    if manifest["command"] not in EXPERIMENTS:
        raise InputError(f"{folder} holds a result of {manifest['command']}, which is no command.")
    settings = resolve(EXPERIMENTS[manifest["command"]], {}, folder / CONFIG)
    if hasattr(settings, "trials") and not manifest.get("trials"):
        raise InputError(f"{folder / MANIFEST} is damaged: it has no count of trials.")
    return manifest, settings


def changed_inputs(manifest: dict[str, Any], settings: Experiment) -> list[Path]:
    if held := [str(e.get("file")) for e in manifest.get("inputs", []) if e.get("in_memory")]:
        raise InputError(
            f"This result was made from {listing(held)} in memory, which is not stored with it, "
            "so it cannot be run again. Make it from files."
        )
    if absent := [path for path in getattr(settings, "data", ()) if not path.exists()]:
        raise InputError(
            f"Cannot find {absent[0]}, an input of this result. Its paths are relative to its "
            f"folder: move the data with it, or mend them in {CONFIG}."
        )
    hashes = {entry.get("sha256") for entry in manifest.get("inputs", [])}
    return [p for p in inputs_of(settings) if isinstance(p, Path) and fingerprint(p) not in hashes]


def load(folder: Path) -> Study:
    """A stored study, if its tables and model are as they were written. It needs no input file."""
    check_unchanged(folder, read_manifest(folder)["files"].keys() - {CONFIG})
    return load_as_it_is(folder)


def load_as_it_is(folder: Path) -> Study:
    manifest, settings = stored_settings(folder)
    has_model = model.FILE in manifest["files"]
    return Study(
        settings,
        {name: read_table(folder, manifest, name) for name in manifest["tables"]},
        manifest.get("notes", []),
        manifest.get("inputs", []),
        manifest.get("read", []),
        read_versioned(folder / model.FILE, "model", model.FORMAT) if has_model else None,
        folder,
    )
