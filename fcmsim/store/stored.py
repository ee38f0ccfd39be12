"""Load a result folder as a `Study` in the current format. It needs none of its input files."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from fcmsim.common import InputError
from fcmsim.common.config import resolve
from fcmsim.common.settings import Experiment
from fcmsim.common.study import Study
from fcmsim.store import model_file
from fcmsim.store.manifest import (
    CONFIG,
    MANIFEST,
    as_damaged,
    check_unchanged,
    is_history,
    read_manifest,
    read_table,
    read_versioned,
)
from fcmsim.store.migrations.configs import lift_config
from fcmsim.store.migrations.folders import lift_study
from fcmsim.store.migrations.models import lift_model

Commands = Mapping[str, type[Experiment]]  # the settings of each command that the caller knows


def stored_settings(folder: Path, commands: Commands) -> tuple[dict[str, Any], Experiment]:
    if is_history(folder):
        raise InputError(
            f"{folder} is a history of watch, not an experiment that can be run again."
        )
    manifest = read_manifest(folder)
    if manifest["command"] not in commands:
        raise InputError(f"{folder} holds a result of {manifest['command']}, which is no command.")
    settings = resolve(commands[manifest["command"]], {}, folder / CONFIG, lift=lift_config)
    if "trials" in type(settings).model_fields and not manifest.get("trials"):
        raise InputError(f"{folder / MANIFEST} is damaged: it has no count of trials.")
    return manifest, settings


def load(folder: Path, commands: Commands) -> Study:
    """Load a stored study, if its tables and model are as they were written."""
    check_unchanged(folder, read_manifest(folder)["files"].keys() - {CONFIG})
    return load_unchecked(folder, commands)


def load_unchecked(folder: Path, commands: Commands) -> Study:
    """Load a study even if it was edited, since `verify` must name the edited cells."""
    manifest, settings = stored_settings(folder, commands)
    model = None
    if model_file.FILE in manifest["files"]:
        model = read_versioned(folder / model_file.FILE, "model")
    study = Study(
        settings,
        tables={name: read_table(folder, manifest, name) for name in manifest["tables"]},
        notes=manifest.get("notes", []),
        inputs=manifest.get("inputs", []),
        read=manifest.get("read", []),
        model=model,
        folder=folder,
        structureless=manifest.get("structureless", False),
    )
    with as_damaged(folder):
        study = replace(study, model=model and lift_model(model, folder))
        return lift_study(study, manifest["format_version"])
