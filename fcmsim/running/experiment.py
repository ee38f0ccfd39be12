"""Running an experiment, and keeping it in the folder that its settings and data name."""

import hashlib
import json
import platform
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.commands.registry import COMMANDS
from fcmsim.common import InputError
from fcmsim.config.describe import defining
from fcmsim.config.settings import Experiment
from fcmsim.config.studies import EXTENT, MonteCarlo
from fcmsim.config.yaml_file import config_text
from fcmsim.context import Context
from fcmsim.data.readers.source import fingerprint
from fcmsim.results import model
from fcmsim.results.folder import Claim, claim, json_text, read_table
from fcmsim.results.stored import CONFIG, input_paths
from fcmsim.results.study import Study
from fcmsim.version import __version__
from fcmsim.views.advice import notes_on

RESULTS = Path("results")
VERSIONS = {
    "fcmsim": __version__,
    "python": platform.python_version(),
    "numpy": np.__version__,
    "pandas": pd.__version__,
}


def run(settings: Experiment, context: Context) -> Study:
    study = COMMANDS[settings.command](settings, context)
    return replace(study, notes=[*notes_on(study.findings), *study.notes], findings=())


def _identity(settings: Experiment, inputs: list[dict[str, str]]) -> str:
    """A hash of what defines the experiment, but not of how far it goes or where its files lie."""
    fields = type(settings).model_fields
    chosen = {
        name: value
        for name, value in defining(settings).items()
        # Leaving defaults out lets a later release add a setting and still know this folder.
        if name not in {*EXTENT, "data", "result"}
        and (name == "command" or getattr(settings, name) != fields[name].default)
    }
    return hashlib.sha256(json.dumps([chosen, inputs], sort_keys=True).encode()).hexdigest()


def _extent(settings: Experiment) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in sorted(EXTENT) if hasattr(settings, name)}


def _keep(
    settings: Experiment, context: Context, ours: Claim, inputs: list[dict[str, str]]
) -> Study:
    context, before = replace(context, journal=ours.journal), ours.before
    if before and before["versions"] == VERSIONS and (ours.folder / "trials.csv").exists():
        context = replace(context, earlier=lambda: read_table(ours.folder, before, "trials"))
    study = run(settings, context)

    inputs = [file | (how or {}) for file, how in zip_longest(inputs, study.inputs)]
    manifest: dict[str, Any] = {"command": settings.command, "versions": VERSIONS, "inputs": inputs}
    if isinstance(settings, MonteCarlo):
        manifest |= {"trials": int(study.summary["trials"].iloc[0]), "asked": _extent(settings)}
    texts = {CONFIG: config_text(defining(settings, ours.folder))}
    if study.model:
        texts[model.FILE] = json_text(study.model)
    context.progress("Writing", 0, 1)
    manifest |= {"read": study.read, "notes": study.notes}
    replaced = ours.publish(manifest, study.tables, texts)
    ours.journal.stored = manifest.get("trials", 0)
    if replaced and before and "report" in before and not settings.report:
        context.say(
            "The report was of the earlier results, and is gone. Add --report for a new one."
        )
    return replace(study, inputs=inputs, folder=ours.folder)


def run_and_keep(settings: Experiment, context: Context) -> Study:
    inputs = [{"file": path.name, "sha256": fingerprint(path)} for path in input_paths(settings)]
    identity = _identity(settings, inputs)
    folder = settings.out or RESULTS / f"{settings.command}-{identity[:10]}"
    with claim(folder, identity) as ours:
        stored = ours.before or {}
        done = stored.get("trials", 0)
        if not isinstance(settings, MonteCarlo) or done <= settings.trials:
            return _keep(settings, context, ours, inputs)
        if settings.precision:  # go on from what is there, unless this very request made it
            again = stored.get("asked") == _extent(settings)
            longer = settings if again else settings.model_copy(update={"trials": done})
            return _keep(longer, context, ours, inputs)
        if settings.out:
            raise InputError(
                f"{folder} holds {done:,} trials of this study, and {settings.trials:,} would "
                "replace them. Raise --trials, or choose another --out."
            )
        shorter = folder.with_name(f"{folder.name}-{settings.trials}")
        with claim(shorter, identity) as beside:
            return _keep(settings, context, beside, inputs)
