"""Run an experiment from its checked settings: in memory (`run`), or stored (`run_and_keep`).

The command line and the Python functions both come through here, so they give the same folders.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

from fcmsim.app.advice import notes_on
from fcmsim.app.commands import COMMANDS, imported
from fcmsim.common import InputError, listing
from fcmsim.common.config import config_text
from fcmsim.common.context import Context
from fcmsim.common.settings import EXTENT, Experiment, defining, seen_from
from fcmsim.common.study import Study
from fcmsim.common.values import items
from fcmsim.core.settings import Search, Trust, Tuned
from fcmsim.store import model_file
from fcmsim.store.folder import Claim, claim
from fcmsim.store.manifest import CONFIG, json_text, read_table
from fcmsim.store.names import names_to_keep, with_names, without_names
from fcmsim.store.rerun import all_inputs, hashed_inputs, identity
from fcmsim.store.versions import VERSIONS
from fcmsim.studies.settings import InitStats, MonteCarlo, Runs
from fcmsim.studies.trials.stored import KEPT
from fcmsim.tables.settings import FOR_RECORDS

RESULTS = Path("results")


def _idle_plugins(settings: Experiment) -> list[str]:
    if isinstance(settings, InitStats | Runs):
        flag = "--starts"
        starts = settings.starts
    elif isinstance(settings, Search):
        flag = "--start"
        starts = (settings.start,)
    else:
        return []
    algorithms = items(settings.algorithm) if isinstance(settings, Tuned) else ()
    return [
        f"No {kind} of {plugin.name} was run. Name one in {where}: {listing(offered)}."
        for plugin in settings.plugin
        if plugin.starts.keys().isdisjoint(starts)
        and plugin.algorithms.keys().isdisjoint(algorithms)
        for kind, where, offered in (
            ("start", flag, plugin.starts),
            ("algorithm", "--algorithm", plugin.algorithms),
        )
        if offered
    ]


def _with_stored_names(folder: Path, study: Study) -> Study:
    """Raises InputError if that result has names, and they are of other clusters."""
    if not study.model or study.settings.names or not (names := names_to_keep(folder, study.model)):
        return study
    tables = without_names(study.tables) if "names" in study.model else study.tables  # of `learn`
    return replace(
        study,
        settings=study.settings.model_copy(update={"names": tuple(names)}),
        tables=with_names(tables, names),
        model=study.model | {"names": names},
    )


def run(
    settings: Experiment, context: Context, inputs: list[dict[str, Any]] | None = None
) -> Study:
    """Compute a study, and put its findings into words. Nothing is written."""
    inputs = hashed_inputs(settings) if inputs is None else inputs
    # A logger may have added to a file since it was hashed, and that part is not read.
    hashed = zip(all_inputs(settings), inputs, strict=True)
    sizes = {path: entry["size"] for path, entry in hashed if isinstance(path, Path)}
    compute = imported(COMMANDS[settings.command].run)
    study: Study = compute(settings, replace(context, sizes=sizes | {**context.sizes}))
    if folder := settings._named_in:
        try:
            study = _with_stored_names(folder, study)
        except InputError:
            study.notes.append(
                f"These are other clusters than those in {folder}, so they do not get its names. "
                "Name them once you have looked at them."
            )
    inputs = [entry | (how or {}) for entry, how in zip_longest(inputs, study.inputs)]
    notes = [*_idle_plugins(settings), *notes_on(study.findings), *study.notes]
    return replace(study, notes=notes, inputs=inputs, findings=())


def _extent(settings: MonteCarlo) -> dict[str, Any]:
    return {name: value for name, value in settings if name in EXTENT}


def shown_settings(study: Study, spell: Callable[[Path], Path | str]) -> dict[str, Any]:
    """Give the settings for a config or a report. A table's has none that are for records."""
    settings = study.settings
    values = defining(settings, spell)
    predicted_table = settings.command == "predict" and "episodes" not in study.tables
    if settings.reads_tables or predicted_table:
        return {name: value for name, value in values.items() if name not in FOR_RECORDS}
    return values


def _trials(study: Study) -> int:
    return int(study.summary["trials"].max()) if isinstance(study.settings, MonteCarlo) else 0


def _publish(study: Study, ours: Claim, context: Context) -> Study:
    study = _with_stored_names(ours.folder, study)
    settings = study.settings
    manifest = {"command": settings.command, "versions": VERSIONS, "inputs": study.inputs}
    if isinstance(settings, MonteCarlo):
        manifest |= {"trials": _trials(study), "asked": _extent(settings)}
    config = shown_settings(study, partial(seen_from, ours.folder))
    if study.model:  # Names stay with the model: a config is run again, on other data too.
        config["names"] = []
    texts = {CONFIG: config_text(config)}
    if study.model:
        texts[model_file.FILE] = json_text(study.model)
    context.progress("Writing", 0, 1)
    manifest |= {"read": study.read, "notes": study.notes, "structureless": study.structureless}
    replaced = ours.publish(manifest, {**study.tables, **study.spooled}, texts)
    resamples = settings.stability if isinstance(settings, Trust) else None
    ours.journal.stored = resamples or _trials(study)
    if replaced and ours.before and "report" in ours.before and not settings.report:
        context.say(
            "The report was of the earlier results, and is gone. Add --report for a new one."
        )
    return replace(study, folder=ours.folder)


def _run_into(
    ours: Claim, settings: Experiment, context: Context, inputs: list[dict[str, Any]]
) -> Study:
    context = replace(context, journal=ours.journal)
    before = ours.before
    if (
        before
        and before["versions"] == VERSIONS
        and all((ours.folder / f"{name}.csv").exists() for name in KEPT)
    ):
        context = replace(context, earlier=cache(partial(read_table, ours.folder, before)))
    return _publish(run(settings, context, inputs), ours, context)


def _default_folder(settings: Experiment, experiment: str) -> Path:
    return RESULTS / f"{settings.command}-{experiment[:10]}"


def _too_few(folder: Path, stored: int, trials: int) -> InputError:
    return InputError(
        f"{folder} holds {stored:,} trials of this study, and {trials:,} would replace them. "
        "Raise --trials, or choose another --out."
    )


def run_and_keep(settings: Experiment, context: Context) -> Study:
    inputs = hashed_inputs(settings)
    experiment = identity(settings, inputs)
    folder = settings.out or _default_folder(settings, experiment)
    with claim(folder, experiment) as ours:
        stored = ours.before or {}
        done = stored.get("trials", 0)
        if not isinstance(settings, MonteCarlo) or done <= settings.trials:
            return _run_into(ours, settings, context, inputs)
        if settings.precision:  # go on from what is there, unless this very request made it
            again = stored.get("asked") == _extent(settings)
            longer = settings if again else settings.model_copy(update={"trials": done})
            return _run_into(ours, longer, context, inputs)
        if settings.out:
            raise _too_few(folder, done, settings.trials)
        with claim(folder.with_name(f"{folder.name}-{settings.trials}"), experiment) as beside:
            return _run_into(beside, settings, context, inputs)


def keep(study: Study, folder: Path | None) -> Study:
    """Store a study that was run in memory."""
    if study.folder is not None:
        raise InputError(f"This study is stored already, in {study.folder}. Copy that folder.")
    experiment = identity(study.settings, study.inputs)
    with claim(folder or _default_folder(study.settings, experiment), experiment) as ours:
        if (done := (ours.before or {}).get("trials", 0)) > _trials(study):
            raise _too_few(ours.folder, done, _trials(study))
        return _publish(study, ours, Context())
