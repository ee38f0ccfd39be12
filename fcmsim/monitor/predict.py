"""`predict`: new data in the clusters of a stored model.

A table's rows get memberships and a score of unfamiliarity. A record's windows are judged as in
`watch`, and get alarms too.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fcmsim.common import InputError, listing, threads
from fcmsim.common.context import Context
from fcmsim.common.study import Study
from fcmsim.common.words import duration, name_and_unit
from fcmsim.core.engine.clusters import NO_CLUSTER, assign
from fcmsim.core.findings import about_the_samples
from fcmsim.monitor import novelty
from fcmsim.monitor.alarms.table import alarms_of_rows
from fcmsim.monitor.judging import judge
from fcmsim.monitor.model import Model, model_to_apply
from fcmsim.monitor.record_tables import RecordTables
from fcmsim.monitor.rules import (
    Rules,
    as_trained,
    coverage_notes,
    make_rules,
    reading_as_trained,
)
from fcmsim.monitor.settings import Predict
from fcmsim.records.reading import read_pieces
from fcmsim.records.timekeeping import once_each
from fcmsim.records.windows.windows import CONTEXT_MEAN, Windows
from fcmsim.store.names import with_names
from fcmsim.tables.categories import is_new_level
from fcmsim.tables.dataset import Dataset
from fcmsim.tables.labelled import Novelty, labelled
from fcmsim.tables.loading import check_kind, read_for_model
from fcmsim.tables.preparing import as_judged, with_flat_rows_apart


def _novelty_of_rows(data: Dataset, model: Model, threshold: float) -> Novelty:
    usual = model.usual
    X = as_judged(data, model.clusters.steps)
    score = novelty.scores(X, usual)
    reasons = [f"{name_and_unit(c)[0]}: {side}" for c in model.columns for side in novelty.SIDES]
    numbers = np.full(len(score), -1)  # of each row's reason
    X = X[marked := np.flatnonzero(score > threshold)]
    features, sides = novelty.strangest(X, usual, novelty.most_alike(X, usual))
    numbers[marked] = 2 * features + sides
    for title, levels in model.levels.items():
        numbers[is_new_level(data.categories[title], levels)] = len(reasons)
        reasons.append(f"{title}: new level")
    reason = pd.Categorical(reasons).take(numbers, allow_fill=True)
    return Novelty(numbers >= 0, score, reason.remove_unused_categories())


def _of_a_table(settings: Predict, model: Model, context: Context) -> Study:
    check_kind(settings, False, "is for records, and this model was made from a table.")
    clusters = model.clusters
    reading = reading_as_trained(settings, model)
    data = read_for_model(
        reading, context, model.columns, model.levels, np.array(model.centers), clusters.steps
    )
    data = as_trained(data, model)
    samples = assign(data.scaled, clusters, jobs=settings.jobs)
    found = about_the_samples(np.isnan(data.X), clusters, samples.labels)
    samples = with_flat_rows_apart(data, samples)
    with threads.using(settings.jobs):
        strange = _novelty_of_rows(data, model, settings.threshold)
    tables = labelled(data, clusters, samples, strange)
    first = {"summary": tables.pop("clusters"), "alarms": alarms_of_rows(strange, settings.run)}
    tables = with_names(first | tables, model.names)
    notes = [*data.notes, *data.about_flat_rows(model.flat_limit)]
    return Study(settings, tables, notes, data.inputs, data.read, findings=found)


def pieces_to_judge(
    rules: Rules, context: Context, whole: bool = False
) -> Iterator[tuple[Windows, list[str]]]:
    """Each with notes on any windows that were left out."""
    reading = reading_as_trained(rules.settings, rules.model)
    for piece in read_pieces(reading, context, rules.recipe, whole):
        if not piece.whole.any():
            length = rules.recipe.window
            raise InputError(
                f"{listing(piece.lengths, 4)}, and no unbroken stretch fills one of the model's "
                f"windows of {length:,} samples ({duration(length / rules.recipe.rate)})."
            )
        yield once_each(piece)


def _about_context(windows: Windows) -> Iterator[str]:
    for name in windows.recipe.context:
        if np.isnan(windows.extras[CONTEXT_MEAN + name][windows.whole]).mean() > 0.5:
            yield (
                f"The model allows for {name}, which most windows have no value of. There, a level "
                "or a strength is an alarm only beyond all that it explained in training."
            )


def _of_a_record(settings: Predict, model: Model, context: Context) -> Study:
    rules = make_rules(settings, model)
    found = RecordTables(rules)
    notes = coverage_notes(model, rules.muted)
    state = None
    inputs = []
    read = []
    noise = 0
    for windows, left_out in pieces_to_judge(rules, context):
        state, verdicts = judge(state, windows, rules)
        found.add(windows, verdicts)
        notes += left_out
        notes += [note for note in _about_context(windows) if note not in notes]
        inputs += windows.inputs
        read += windows.read
        noise += np.sum(verdicts.labels[windows.usable] == NO_CLUSTER)
    findings = about_the_samples(None, model.clusters, np.full(noise, NO_CLUSTER))
    study = Study(
        settings,
        found.tables(),
        notes,
        inputs,
        read,
        structureless=model.structureless,
        findings=findings,
        spooled=found.by_window,
    )
    return (
        study if context.spools and len(found.by_window["memberships"]) > 1 else study.in_memory()
    )


def run(settings: Predict, context: Context) -> Study:
    model = model_to_apply(settings.result, settings.plugin)
    if model.record:
        return _of_a_record(settings, model, context)
    return _of_a_table(settings, model, context)
