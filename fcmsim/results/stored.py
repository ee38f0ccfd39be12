"""Opening a result folder."""

from pathlib import Path
from typing import Any

from fcmsim.common import InputError
from fcmsim.config.experiments import EXPERIMENTS
from fcmsim.config.records import Predict
from fcmsim.config.resolve import resolve
from fcmsim.config.settings import Experiment
from fcmsim.config.studies import Replay
from fcmsim.data.readers.source import fingerprint
from fcmsim.results import model
from fcmsim.results.folder import read_manifest, read_table, read_versioned
from fcmsim.results.study import Study

CONFIG = "config.yaml"


def input_paths(settings: Experiment) -> list[Path]:
    """Every file that the result depends on, the data first."""
    paths = list(getattr(settings, "data", ()))
    if isinstance(settings, Predict) and isinstance(settings.result, Path):
        model.read_model(settings.result)  # for its message, if there is none
        paths.append(model.path_of(settings.result))
    if isinstance(settings, Replay):
        read_manifest(settings.result)
        paths.append(settings.result / "summary.csv")
    return paths


def stored_settings(folder: Path) -> tuple[dict[str, Any], Experiment]:
    manifest = read_manifest(folder)
    if manifest["command"] not in EXPERIMENTS:
        raise InputError(f"{folder} holds a result of {manifest['command']}, which is no command.")
    return manifest, resolve(EXPERIMENTS[manifest["command"]], {}, folder / CONFIG)


def changed_inputs(manifest: dict[str, Any], settings: Experiment) -> list[Path]:
    if absent := [path for path in getattr(settings, "data", ()) if not path.exists()]:
        raise InputError(
            f"Cannot find {absent[0]}, an input of this result. Its paths are relative to its "
            f"folder: move the data with it, or mend them in {CONFIG}."
        )
    hashes = {entry.get("sha256") for entry in manifest.get("inputs", [])}
    return [path for path in input_paths(settings) if fingerprint(path) not in hashes]


def load(folder: str | Path) -> Study:
    """A stored study. Its input files need not be there."""
    folder = Path(folder)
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
