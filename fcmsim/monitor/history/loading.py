"""Load a history of `watch` as the study that `predict` would give of the same records.

The stored windows are put in the order of time and judged again, each under the rules that it was
first judged by. So a file that came late, or twice, counts as it would in `predict`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path
from sqlite3 import Connection

import numpy as np
import pandas as pd

from fcmsim.common import InputError, listing, plural
from fcmsim.common.study import Study
from fcmsim.core.plugins import Plugin
from fcmsim.monitor.history import database, records
from fcmsim.monitor.history import rules as stored_rules
from fcmsim.monitor.history import windows as stored_windows
from fcmsim.monitor.judging import Verdicts, judge
from fcmsim.monitor.model import with_code
from fcmsim.monitor.record_tables import RecordTables
from fcmsim.monitor.rules import Rules, coverage_notes
from fcmsim.records import timekeeping
from fcmsim.records.clock.jumps import UNSET_BEFORE
from fcmsim.records.rainflow import sn_curves
from fcmsim.records.reading import piece_rows, pieces
from fcmsim.records.settings import CURVE, Period
from fcmsim.records.windows.recipe import Recipe
from fcmsim.records.windows.windows import Windows, taken
from fcmsim.store.manifest import HISTORY, as_damaged

# A source is silent from a `time` on. A file that could not be read has none.
OF_SOURCES = """SELECT alarm, file, time, time AS start, '' AS channel, reason, seconds FROM alarms
    WHERE alarms.channel IS NULL AND (time IS NULL OR CASE typeof(time) WHEN 'text'
    THEN ifnull(strftime('%s', time), ?1) + 0 ELSE time END BETWEEN ?1 - seconds AND ?2)"""
REPORT_PIECES = 5  # times as long as those of `predict`, since a piece costs a tenth of a second
_SUMMARIES = "SELECT name, summary, bad_lines FROM records WHERE summary != '' ORDER BY id"
# Each record's rows between two times, and the span of its windows as `pieces` wants it.
_ZERO = "ifnull(clock_origin / 1e9, clock_zero)"
_SET = f"CASE WHEN is_window AND start + {_ZERO} >= ?3 THEN start END"
_CHOSEN = f"""SELECT records.id, name, min(windows.id) AS first, max(windows.id) AS last,
    ifnull(min({_SET}), min(start)) + {_ZERO} AS start,
    ifnull(max({_SET}), max(start)) + {_ZERO} AS "end"
    FROM records CROSS JOIN windows
    ON record = records.id AND start BETWEEN ?1 - {_ZERO} AND ?2 - {_ZERO}
    GROUP BY records.id ORDER BY records.id"""


def _chosen(
    db: Connection, period: Period, rules: Rules
) -> tuple[tuple[float, float], pd.DataFrame]:
    """A period's bounds, and the records that it needs. Dated ones are in the order of time."""
    bounds, recipe = (-np.inf, np.inf), rules.recipe
    for record in records.select(db, "WHERE clock_columns IS NOT NULL ORDER BY id DESC LIMIT 1"):
        assert record.clock
        bounds = timekeeping.bounds_on(record.clock, period, rules.settings.timezone)
    # A window is judged by those before it, and a clock may have been set for summer time.
    margin = 2 * 3600 + (rules.reach * recipe.step + recipe.window) / recipe.rate
    times = bounds[0] - margin, bounds[1] + margin, UNSET_BEFORE
    chosen = pd.read_sql(_CHOSEN, db, "name", params=times, dtype={"start": float, "end": float})
    in_time = chosen.sort_values("start", kind="stable")
    if all(r.clock and r.clock.dated for r in records.numbered(db, chosen["id"])):
        return bounds, in_time
    if not period.is_whole and (in_time["start"] < in_time["end"].shift()).any():
        raise InputError(
            "The history's files have no dates, and their times do not go on from file to file, "
            "so --since and --until would cut each file by itself. Leave them out."
        )
    return bounds, chosen.assign(start=np.nan, end=np.nan)


def _batches(db: Connection, chosen: pd.DataFrame, recipe: Recipe, path: Path) -> Iterator[Windows]:
    query = "SELECT id FROM windows WHERE record = ? AND id BETWEEN ? AND ? ORDER BY id"
    rows = (db.execute(query, own) for own in chosen[["id", "first", "last"]].to_numpy().tolist())
    with as_damaged(path):
        yield stored_windows.read(db, recipe, [])  # for a history that has no window
        yield from stored_windows.in_batches(db, recipe, chain.from_iterable(rows))


def _on_one_curve(rules: dict[int, Rules]) -> tuple[Rules, list[int], list[int]]:
    """The latest rules, with the latest S-N curve; and the rules with another, and with none."""
    *_, latest = rules.values()
    curves = {n: sn_curves(each.settings, each.recipe.channels) for n, each in rules.items()}
    if not (counting := [number for number in curves if curves[number]]):
        return latest, [], []
    given = rules[counting[-1]].settings.model_dump(include=CURVE)
    latest = replace(latest, settings=latest.settings.model_copy(update=given))
    other = [number for number in counting if curves[number] != curves[counting[-1]]]
    return latest, other, [number for number in curves if not curves[number]]


def _judged(
    state: Windows | None, windows: Windows, rules: dict[int, Rules], K: int
) -> tuple[Windows | None, Verdicts]:
    """As `judge`, with each row under the rules of its number."""
    numbers, parts = windows.timeline["rules"].to_numpy(int), []
    for first, end in pairwise([0, *np.flatnonzero(np.diff(numbers)) + 1, len(numbers)]):
        own = rules[numbers[first] if end else min(rules)]
        state, verdicts = judge(state, taken(windows, slice(first, end)), own)
        # A window has no membership in a regime that was learned after it.
        later = (0, 0), (0, K - len(own.model.centers))
        U, T = verdicts.memberships, verdicts.typicalities
        T = np.pad(T, later) if T.shape[1] else T
        parts.append(verdicts._replace(memberships=np.pad(U, later), typicalities=T))
    return state, Verdicts(*map(np.concatenate, zip(*parts, strict=True)))


def _within(
    windows: Windows, verdicts: Verdicts, bounds: tuple[float, float]
) -> tuple[Windows, Verdicts]:
    """The rows that begin between two times. A gap ends with them."""
    line, step = windows.timeline, windows.recipe.step / windows.recipe.rate
    kept = timekeeping.within(bounds, line["clock"].to_numpy())
    seconds = line["seconds"].clip(upper=(bounds[1] - line["clock"]).mask(line["window"]))
    goes_on = windows.goes_on and line["clock"].iloc[-1] + step < bounds[1]
    windows = taken(replace(windows, timeline=line.assign(seconds=seconds), goes_on=goes_on), kept)
    return windows, Verdicts(*(part[kept] for part in verdicts))


def _notes(spent: pd.DataFrame, rules: dict[int, Rules], models: dict[int, int]) -> list[str]:
    """`spent` has the seconds and the usable windows under each of the rules."""
    _, other_curve, no_curve = _on_one_curve(rules)
    notes = []
    if hours := spent["seconds"][spent.index.isin(other_curve)].sum() / 3600:
        notes.append(
            f"The damage of {hours:.3g} h is from binned ranges: it had another S-N curve."
        )
    if hours := spent["seconds"][spent.index.isin(no_curve)].sum() / 3600:
        notes.append(f"The fatigue leaves out {hours:.3g} h that were stored without --sn-slope.")
    used = spent.query("usable > 0")["usable"].groupby(models).sum()
    results = {models[number]: each.settings.result for number, each in rules.items()}
    said = (f"{plural(n, 'window')} by model {k} ({results[k]})" for k, n in used.to_dict().items())
    return [*notes, f"Judged: {listing(said)}."] if len(used) > 1 else notes


def load_history(
    folder: Path, plugins: Sequence[Plugin], period: Period, for_a_report: bool
) -> Study:
    """See `RecordTables` for what is left out `for_a_report`."""
    path = folder / HISTORY
    with database.reading(folder, with_verdicts=False) as db:
        with as_damaged(path):
            if not (rules := stored_rules.read(db, path)):
                raise InputError(f"{folder} holds nothing yet: its watch has only just begun.")
            rules = {n: replace(r, model=with_code(r.model, plugins)) for n, r in rules.items()}
            latest, other_curve, _ = _on_one_curve(rules)
            bounds, chosen = _chosen(db, period, latest)
        model = max(reversed(rules.values()), key=lambda each: len(each.model.centers)).model
        models = dict(db.execute("SELECT id, model FROM rules"))
        found = RecordTables(replace(latest, model=model), for_a_report)
        notes = coverage_notes(
            model, dict.fromkeys(k for each in rules.values() for k in each.muted)
        )
        notes += [note for (note,) in db.execute("SELECT note FROM notes")]
        state, spent = None, []
        read = [
            summary + bool(bad_lines) * f" {plural(bad_lines, 'bad line')} left out."
            for name, summary, bad_lines in db.execute(_SUMMARIES)
            if period.is_whole or name in chosen.index
        ]

        size = piece_rows(latest.recipe) * (REPORT_PIECES if for_a_report else 1)
        for piece in pieces(_batches(db, chosen, latest.recipe, path), chosen, size):
            windows, left_out = timekeeping.once_each(piece)
            # The damage for another curve is worked out from the histograms.
            windows.extras["damage"][windows.timeline["rules"].isin(other_curve)] = np.nan
            state, verdicts = _judged(state, windows, rules, len(model.centers))
            if not period.is_whole:
                windows, verdicts = _within(windows, verdicts, bounds)
                if not len(verdicts.labels):
                    continue
            line = windows.timeline.assign(usable=windows.usable)
            by_model = {"model": line["rules"][windows.usable].map(models).to_numpy()}
            found.add(windows, verdicts, **(by_model if len(set(models.values())) > 1 else {}))
            notes += left_out
            read += windows.read
            spent.append(line.groupby("rules")[["seconds", "usable"]].sum())
        if not spent:
            raise InputError("The history has no window between --since and --until.")
        tables = found.tables(pd.read_sql(OF_SOURCES, db, params=bounds))
    settings = latest.settings.model_copy(update=dict(period))
    notes += _notes(pd.concat(spent), rules, models)
    return Study(
        settings, tables, notes, [], read, folder=folder, spooled=found.by_window
    ).in_memory()
