"""Sum up a study's trials and their times, in the tables of summaries and comparisons.

A cell is one combination of the swept settings. Each rival is compared with the first of its kind
on every measure, with intervals that hold all at once.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.common.words import varying
from fcmsim.core.search.diagnostics import SAME_OPTIMUM, at_best
from fcmsim.studies.settings import SCORES
from fcmsim.studies.statistics.intervals import (
    LEVEL,
    Difference,
    difference,
    estimate,
    share_difference,
    share_interval,
    t_quantile,
)

RIVALS = ("start", "algorithm", "solver")  # the settings of a study that compete
AXES = ["start", "algorithm", "solver", "K", "m", "stop", "tol"]  # the settings that can be swept
PROBLEM = ["algorithm", "K", "m"]  # objectives compare only where these are the same
OF_A_PROBLEM = ("objective", "success")  # the measures that go by the objective
HIGHER_IS_BETTER = {"success", *SCORES}
QUALITY = ("objective", "success", "ari")  # where a trial ends, as against what it costs
BETTER, WORSE, MIXED = "better", "worse", "mixed"
UNSEEN, NOT_COMPARED = "no difference seen", "not compared"
SAME_SCORE = 1e-9  # scores this close differ by rounding alone
# No two runs agree on these, so they are in no other table and `verify` leaves them out.
TIME_TABLES = ("times", "time_comparisons", "time_batches", "time_ranks", "time_pairs")
# A busy machine slows a whole stretch of batches alike, which their scatter does not show.
SAME_TIME = 0.5  # so one time must exceed another by this share to count as longer

Measures = dict[str, Array]  # each is cells × trials


class Pair(NamedTuple):
    axis: str  # the one setting in which the two cells differ
    rival: int
    baseline: int


def trial_measures(cells: pd.DataFrame, trials: Array, rounding: float) -> Measures:
    """Each measure of each trial. An objective up to `rounding` counts as 0.

    A collapsed trial is no success, and does not set the best objective.
    """
    objective = np.where(trials["collapsed"], np.nan, trials["objective"])
    problems = cells.assign(lowest=np.fmin.reduce(objective, axis=1)).groupby(PROBLEM)
    best = problems[["lowest"]].transform("min").replace(0, rounding)
    measures = {
        # Giving up early is not converging soon.
        "iterations": np.where(trials["failed"], np.nan, trials["iterations"]),
        "objective": trials["objective"],
        "success": at_best(objective, best.to_numpy()),
    }
    return measures | ({"ari": trials["ari"]} if "ari" in (trials.dtype.names or ()) else {})


def summary_row(records: Array, success: Array) -> dict[str, Any]:
    """A lone trial is all there is to a deterministic start, so it has no errors or intervals."""
    count, hits = len(records), success[: len(records)].sum()
    ended = records.compress(~records["failed"])
    iterations = estimate(ended["iterations"])
    J = estimate(ended["objective"])
    low, high = share_interval(hits, count) if count > 1 else (math.nan, math.nan)
    row = {
        "trials": count,
        **iterations.named("iterations"),
        "objective_mean": J.mean,
        "objective_mean_se": J.mean_se,
        "objective_best": np.fmin.reduce(records["objective"]),
        "best": hits,
        "collapsed": ended["collapsed"].sum(),
        "capped": (~ended["converged"]).sum(),
        "failed": count - len(ended),
        "iterations_median": np.median(ended["iterations"]) if len(ended) else math.nan,
        "iterations_mean_ci": t_quantile(len(ended)) * iterations.mean_se,
        "objective_mean_ci": t_quantile(len(ended)) * J.mean_se,
        "success": hits / count,
        "success_low": low,
        "success_high": high,
    }
    for score in (name for name in records.dtype.names or () if name in SCORES):
        mean, error, *_ = estimate(records[score])
        half = t_quantile(count) * error
        row |= {f"{score}_mean": mean, f"{score}_mean_se": error, f"{score}_mean_ci": half}
    return row


def rival_axes(swept: list[str]) -> list[str]:
    """Where no start, algorithm or solver varies, the other swept settings are the rivals."""
    return [axis for axis in swept if axis in RIVALS] or swept


def comparable(measure: str, rivals: list[str]) -> bool:
    """Whether a measure compares between rivals that differ in these settings."""
    return measure not in OF_A_PROBLEM or {*rivals}.isdisjoint(PROBLEM)


def rival_pairs(cells: pd.DataFrame) -> list[Pair]:
    """Each rival against the first of its kind, all else being equal."""
    pairs = []
    for axis in rival_axes(varying(cells, AXES)):
        alike = cells.reset_index().groupby([other for other in AXES if other != axis])
        baselines = alike["index"].transform("first")
        pairs += [Pair(axis, i, first) for i, first in baselines.items() if i != first]
    return pairs


def pair_table(cells: pd.DataFrame, pairs: list[Pair], rows: list[dict[str, Any]]) -> pd.DataFrame:
    """The `rows` of the pairs, after the columns that say what each compares."""
    about = [(*cells.loc[i], axis, str(cells.at[first, axis])) for axis, i, first in pairs]
    return pd.DataFrame(about, columns=[*AXES, "compared", "baseline"]).join(pd.DataFrame(rows))


def difference_columns(measure: str) -> list[str]:
    """The columns of a measure's difference and of the ends of its interval."""
    prefix = "" if measure == "iterations" else f"{measure}_"
    return [prefix + name for name in Difference._fields]


def _judged(
    measure: str, ours: Array, theirs: Array, family: int, exact: bool
) -> tuple[Difference, str]:
    both = ~(np.isnan(ours) | np.isnan(theirs))  # where neither failed
    if both.sum() < 2:
        return Difference(), UNSEEN
    ours, theirs = ours[both], theirs[both]
    compare = share_difference if measure == "success" and not exact else difference
    with np.errstate(invalid="ignore"):  # of objectives that are too large for a double
        found = compare(ours, theirs, family)
    # Runs that end at one optimum still differ a little, and steadily, by where they stopped.
    least = SAME_OPTIMUM * abs(theirs.mean()) if measure == "objective" else SAME_SCORE
    # A few trials can agree by chance and so show no scatter. Even their signs must be unlikely.
    enough = exact or np.count_nonzero(ours != theirs) >= math.log2(2 * family / LEVEL)
    if not (enough and abs(found.difference) > least and (found.low > 0 or found.high < 0)):
        return found, UNSEEN
    return found, BETTER if (found.difference > 0) == (measure in HIGHER_IS_BETTER) else WORSE


def _overall(row: dict[str, Any]) -> str:
    """Where trials end comes first: stopping sooner at worse optima is not better."""
    seen = {row.get(f"{measure}_verdict") for measure in QUALITY} & {BETTER, WORSE}
    if seen:
        return MIXED if len(seen) > 1 else str(seen.pop())
    return {BETTER: "faster", WORSE: "slower"}.get(row["iterations_verdict"], UNSEEN)


def comparison_row(pair: Pair, measures: Measures, family: int, exact: bool) -> dict[str, Any]:
    """Compare a pair on every measure, with intervals of which a `family` are to hold at once.

    It is `exact` if both are deterministic, so that nothing is left to chance.
    """
    row: dict[str, Any] = {}
    for measure, values in measures.items():
        ours, theirs = values[pair.rival], values[pair.baseline]
        found, verdict = Difference(), NOT_COMPARED
        if compared := comparable(measure, [pair.axis]):
            found, verdict = _judged(measure, ours, theirs, family, exact)
        if measure == "objective":  # the scale by which `verify` judges its difference
            row["objective_mean"] = estimate(ours[~np.isnan(ours)]).mean if compared else np.nan
        row |= zip(difference_columns(measure), found, strict=True)
        row[f"{measure}_verdict"] = verdict
    return row | {"verdict": _overall(row)}


class Timed(NamedTuple):
    """A cell's time for a trial."""

    seconds_mean: float
    seconds_mean_ci: float  # NaN from a single batch
    start_seconds_mean: float
    batches: int


def timed(batches: Array) -> Timed:
    """A ratio estimate, since batches differ in size."""
    size = batches["trials"].mean()
    mean = batches["seconds"].mean() / size
    error = estimate(batches["seconds"] - mean * batches["trials"]).mean_se / size
    half = t_quantile(len(batches)) * error
    return Timed(mean, half, batches["start_seconds"].mean() / size, len(batches))


def times_compare(tables: Mapping[str, pd.DataFrame]) -> bool:
    """Whether a study's rivals may be ranked by time."""
    return NOT_COMPARED not in set(tables.get("time_comparisons", {}).get("verdict", ()))


def time_comparison_row(ours: Timed, theirs: Timed, family: int, fair: bool) -> dict[str, Any]:
    """It is not `fair` to judge the time of a plug-in in Python by that of compiled code."""
    # A deterministic start is timed once and has no scatter, so the other's stands alone.
    known = [one for one in (ours, theirs) if one.batches > 1] or [ours]
    error = math.hypot(*(one.seconds_mean_ci / t_quantile(one.batches) for one in known))
    half = t_quantile(min(one.batches for one in known), family) * error
    change = ours.seconds_mean - theirs.seconds_mean
    verdict = UNSEEN if fair else NOT_COMPARED
    if fair and abs(change) - half > SAME_TIME * min(ours.seconds_mean, theirs.seconds_mean) > 0:
        verdict = WORSE if change > 0 else BETTER
    return {"difference": change, "low": change - half, "high": change + half, "verdict": verdict}
