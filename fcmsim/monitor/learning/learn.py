"""`learn`: add to a model the regimes and levels that new data show.

The data are judged as in `predict`. What was lastingly unfamiliar is then taken in, and the table
`changes` says what was, and what was not.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from fcmsim.common import Array, InputError, plural, threads
from fcmsim.common.context import Context
from fcmsim.common.study import Study
from fcmsim.monitor import health
from fcmsim.monitor.alarms import checks, kinds
from fcmsim.monitor.health import Health
from fcmsim.monitor.judging import Verdicts, judge
from fcmsim.monitor.learning import regimes
from fcmsim.monitor.learning.teachable import Level, new_levels, teachable
from fcmsim.monitor.model import Model, model_to_apply
from fcmsim.monitor.predict import pieces_to_judge
from fcmsim.monitor.rules import Rules, coverage_notes, make_rules
from fcmsim.monitor.settings import Learn, Predict
from fcmsim.records.windows.windows import Windows
from fcmsim.store.names import check_names, with_names

LEVEL, LEFT_OUT = "new level", "not learned"
SUSPECT = "it alone has changed, in most of its bands"
MOVING = "its level is still moving"


class Change(NamedTuple):
    """A row of the table `changes`."""

    change: str
    channel: str
    windows: int
    before: float = np.nan
    after: float = np.nan
    reason: str = ""


def _names(given: tuple[str, ...], old: Model, new: int) -> list[str]:
    """Those that are given are of the new regimes, or of all."""
    total = len(old.centers) + new
    if not given:
        free = (name for k in count(len(old.centers) + 1) if (name := f"new {k}") not in old.names)
        return old.names and [*old.names, *islice(free, new)]
    names = [*given] if len(given) == total else [*old.names, *given]
    if len(names) != total:
        wanted = f"{new} for the new, or {total}" if old.names and new else total
        raise InputError(
            f"{plural(new, 'new regime')} came to the model's {len(old.centers)}, and --names has "
            f"{len(given)}. Give {wanted} for all, or name them afterwards."
        )
    check_names(names, total)
    return names


def _summary(learned: list[regimes.Regime], rules: Rules, after: Verdicts) -> pd.DataFrame:
    model = rules.model
    rows = [(False, np.nan, "")] * len(model.centers)
    for new in learned:
        difference = checks.strangest_feature(new.mean, new.like, model, rules.recipe)
        rows.append((True, new.like + 1, difference))
    table = pd.DataFrame(rows, columns=["new", "like", "difference"])
    familiar = after.labels[(after.labels >= 0) & ~after.unfamiliar]
    table.insert(0, "cluster", table.index + 1)
    table.insert(2, "windows", np.bincount(familiar, minlength=len(table)))
    return table


def _of_a_level(level: Level, usual: Array, titles: list[str]) -> Iterator[Change]:
    for c in level.gauges:
        if level.settled:
            yield Change(LEVEL, titles[c], level.windows, usual[c], usual[c] + level.shifts[c])
        else:
            yield Change(LEFT_OUT, titles[c], level.windows, reason=MOVING)


def _of_faults(windows: Windows, before: Verdicts) -> Iterator[Change]:
    """For each gauge, its overloads and faults."""
    marked = {health.WORDS[state]: before.health == state for state in Health if state}
    marked |= {kind: before.raised(kind) for kind in (kinds.OVERLOAD, kinds.STEP, kinds.INTENSITY)}
    for c, title in enumerate(windows.recipe.channels):
        for why, rows in marked.items():
            if total := rows[:, c].sum():
                yield Change(LEFT_OUT, title, total, reason=why)


def run(settings: Learn, context: Context) -> Study:
    old = model_to_apply(settings.result, settings.plugin)
    if not old.record:
        raise InputError("learn takes records, and this model was made from a table. Run cluster.")
    rules = make_rules(Predict.model_construct(**dict(settings)), old)
    ((windows, notes),) = pieces_to_judge(rules, context, whole=True)
    before = judge(None, windows, rules)[1]
    titles = rules.recipe.channels
    may = teachable(windows, before)
    with threads.using(settings.jobs), threads.one_blas_thread():
        learned, suspects = regimes.find(windows, may, rules)
    model = replace(old, names=_names(settings.names, old, len(learned)))

    changes: list[Change] = []
    if gauges := old.gauges:
        usual = gauges.baseline
        for level in new_levels(windows, before, may, usual, settings.run):
            changes += _of_a_level(level, gauges.level, titles)
            if level.settled:
                usual = replace(usual, later_levels=[*usual.later_levels, level.shifts.tolist()])
        model = replace(model, gauges=replace(gauges, baseline=usual))
    changes += _of_faults(windows, before)
    changes += [Change(LEFT_OUT, titles[c], n, reason=SUSPECT) for c, n in suspects.items()]
    for new in learned:
        model = regimes.with_regime(model, new, windows, may)
    if learned:
        model = replace(model, learned=[*old.learned, len(learned)])

    after = judge(None, windows, replace(rules, model=model))[1]
    counts = [windows.usable.sum(), before.unfamiliar.sum(), after.unfamiliar.sum()]
    tables = {
        "summary": _summary(learned, rules, after),
        "changes": pd.DataFrame(changes, columns=Change._fields),
        "totals": pd.DataFrame([counts], columns=["windows", "unfamiliar", "still_unfamiliar"]),
    }
    tables = with_names(tables, model.names)
    notes = [*coverage_notes(old), *notes]
    return Study(settings, tables, notes, windows.inputs, windows.read, model.as_json())
