"""`benchmark`: the study of `iterations` on each data set in turn, and ranks over them all."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from fcmsim.common import InputError, listing
from fcmsim.common.context import Context
from fcmsim.common.study import Study
from fcmsim.common.values import InMemory
from fcmsim.common.words import extent
from fcmsim.core.findings import OfDataset
from fcmsim.io.inputs import short_names
from fcmsim.studies import iterations
from fcmsim.studies.settings import Benchmark, Iterations, data_set_key
from fcmsim.studies.statistics.comparisons import times_compare
from fcmsim.studies.statistics.rank_tables import rank_tables
from fcmsim.tables.dataset import Dataset
from fcmsim.tables.loading import read_data

MAX_TOLD = 3  # data sets whose reading is told line by line; more would bury the verdict


def _names(sources: tuple[Path | InMemory, ...]) -> list[str]:
    """A file's name without its endings, where that tells it from the others."""
    paths = [source for source in sources if isinstance(source, Path)]
    if len(paths) < len(sources):
        return [source.name for source in sources]
    full = short_names(paths)
    bare = [re.sub(r"(?<=[^/])\.\w+(\.(gz|bz2|xz|zip|zst))?$", "", name) for name in full]
    return bare if len(set(bare)) == len(bare) else full


def _set_by_set(settings: Benchmark, setting: str, names: list[str]) -> list[Any]:
    if not isinstance(value := getattr(settings, setting), dict):
        return [value] * len(names)
    keys = [data_set_key(source) if isinstance(source, Path) else "" for source in settings.data]
    if unknown := [name for name in value if name not in names + keys]:
        raise InputError(
            f"{setting} names {listing(unknown)}, but the data sets are {listing(names)}."
        )
    if twice := [key for key in keys if key in value and keys.count(key) > 1]:
        raise InputError(f"Two data sets are {twice[0]}. Rename one of their folders.")
    return [value.get(name, value.get(key)) for name, key in zip(names, keys, strict=True)]


def studies_by_set(settings: Benchmark) -> dict[str, Iterations]:
    """Each data set's own study. Its K is empty where the classes are to give it."""
    if not settings.data:
        raise InputError("There is no data. Name the files, or list them under data in the config.")
    names, sets = _names(settings.data), {}
    Ks, truths = (_set_by_set(settings, key, names) for key in ("K", "truth"))
    for name, source, K, truth in zip(names, settings.data, Ks, truths, strict=True):
        if K is None and truth is None:
            raise InputError(f"{name} needs --K, or true classes (--truth) to take it from.")
        own = {"data": (source,), "K": (K,) if isinstance(K, int) else K or (), "truth": truth}
        sets[name] = Iterations.model_construct(**dict(settings) | own)
    iterations.check_sweep(settings, sum(len(one.K) or 1 for one in sets.values()))
    return sets


def opened(settings: Iterations, context: Context) -> tuple[Iterations, Dataset]:
    data = read_data(settings, context)
    if not settings.K and data.truth is not None:
        settings = settings.model_copy(update={"K": (len(data.truth.categories),)})
    return settings, data


def for_each_set(
    settings: Benchmark, context: Context, work: Callable[[Iterations, Context, str], Study]
) -> dict[str, Study]:
    """Do the `work` on one data set at a time. Its progress and its mistakes say on which."""
    sets = studies_by_set(settings)
    studies: dict[str, Study] = {}

    def progress(task: str, done: float, total: float) -> None:
        context.progress(f"{task}, data set {len(studies) + 1} of {len(sets)}", done, total)

    for name, one in sets.items():
        try:
            studies[name] = work(one, replace(context, progress=progress), name)
        except InputError as error:
            error.args = (f"Data set {name}: {error}",)
            raise
    return studies


def stacked(studies: dict[str, Study]) -> dict[str, pd.DataFrame]:
    """The data sets' tables of each name as one, whose first column says whose a row is."""
    tables = {}
    for name in next(iter(studies.values())).tables:
        parts = [study.tables[name] for study in studies.values()]
        tables[name] = pd.concat(parts, ignore_index=True)
        tables[name].insert(0, "dataset", pd.Categorical([*studies]).repeat([*map(len, parts)]))
    return tables


def _of_several(names: list[str]) -> str:
    return names[0] + (f" (and likewise {listing(names[1:], 4)})" if names[1:] else "")


def _once_each(studies: dict[str, Study]) -> tuple[list[str], list[object]]:
    """The notes and the findings. One that several data sets share is told of the first."""
    notes: dict[str, list[str]] = {}
    findings: dict[object, list[OfDataset]] = {}
    for name, study in studies.items():
        for note in study.notes:
            notes.setdefault(note, []).append(name)
        for found in study.findings:
            kind = type(found), getattr(found, "algorithm", ""), getattr(found, "step", "")
            findings.setdefault(kind, []).append(OfDataset(name, found))
    return [f"{_of_several(names)}: {note}" for note, names in notes.items()], [
        OfDataset(_of_several([one.name for one in alike]), alike[0].finding)
        for alike in findings.values()
    ]


def run(settings: Benchmark, context: Context) -> Study:
    brief = len(settings.data) > MAX_TOLD and not settings.details
    shapes = []

    def run_one(one: Iterations, context: Context, name: str) -> Study:
        one, data = opened(one, replace(context, say=lambda _: None) if brief else context)
        shapes.append(data.X.shape)
        return iterations.run_trials(one, data, context, name)

    studies = for_each_set(settings, context, run_one)
    if brief:
        n, features = map(extent, zip(*shapes, strict=True))
        context.say(
            f"Read {len(studies)} data sets of {n} samples and {features} features. "
            "--details shows each, and all the tables."
        )
    tables = stacked(studies)
    tables |= rank_tables(tables["summary"], tables["times"] if times_compare(tables) else None)
    tables |= iterations.plugin_tables(settings)
    notes, findings = _once_each(studies)
    inputs = [entry for study in studies.values() for entry in study.inputs]
    read = [line for study in studies.values() for line in study.read]
    return Study(settings, tables, notes, inputs, read, findings=findings)
