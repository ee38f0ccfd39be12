"""Table 2, in the paper's shape, and the verdict on it."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from fcmsim.common import listing, plural
from fcmsim.results.study import Study
from fcmsim.views.layout import Block, Table
from fcmsim.views.words import digits, setting, varying, word

AXES = ["algorithm", "K", "m", "stop", "tol", "solver", "start"]
MUCH_WORSE = 1.05
MOST_SENTENCES = 4  # more comparisons than this make a table

_ENDINGS = {
    "best": "trials at the best optimum",
    "collapsed": "trials collapsed",
    "capped": "trials at the cap",
}


def _papers_shape(rows: list[Any], title: str) -> Table:
    """The starts side by side, each over its mean and SD."""

    def line(name: str, show: Callable[[float], str], *keys: str) -> list[str]:
        return [name, *(show(row[key]) if key else "" for row in rows for key in keys)]

    lines = [
        line("iterations", "{:.2f}".format, "iterations_mean", "iterations_sd"),
        line("  standard error", "{:.2f}".format, "iterations_mean_se", "iterations_sd_se"),
        line("objective", lambda J: digits(J, 6), "objective_mean", ""),
        *(line(name, "{:,}".format, key, "") for key, name in _ENDINGS.items()),
    ]
    heads = [(word(row["start"]), figure) for row in rows for figure in ("mean", "SD")]
    return Table(title, [("",), *heads], lines)


def _counts(summary: pd.DataFrame, seed: int) -> Table:
    rows, axes = summary.to_dict("records"), varying(summary, AXES) or ["start"]
    unsaid = [*axes, "algorithm"] if rows[0].get("algorithm", "fcm") == "fcm" else axes
    fixed = setting(rows[0], [axis for axis in AXES if axis not in unsaid])
    how = ", ".join(filter(None, [fixed, f"{rows[0]['trials']:,} trials", f"seed {seed}"]))
    title = f"Iterations to convergence ({how})"
    if axes == ["start"] and len(rows) <= 3:
        return _papers_shape(rows, title)
    lines = [
        [
            *(word(row[axis]) for axis in axes),
            *(f"{row['iterations_' + figure]:.2f}" for figure in ("mean", "mean_se", "sd")),
            digits(row["objective_mean"], 6),
            *(f"{row[key]:,}" for key in _ENDINGS),
        ]
        for row in rows
    ]
    heads = [
        *((axis,) for axis in axes),
        *(("iterations", figure) for figure in ("mean", "SE", "SD")),
        ("objective",),
        *(("trials", key) for key in _ENDINGS),
    ]
    return Table(title, heads, lines, keys=len(axes))


def rivals(row: Mapping[str, Any], axes: list[str]) -> tuple[str, str, str]:
    """What is compared, with what, and under which other settings."""
    axis = row["compared"]
    baseline = float(row["baseline"]) if axis in ("m", "tol") else row["baseline"]
    rest = setting(row, [other for other in axes if other != axis])
    return setting(row, [axis]), setting({axis: baseline}, [axis]), rest


def shown(row: Mapping[str, Any]) -> bool:
    return bool(row["low"] > 0 or row["high"] < 0)


def sentence(row: Mapping[str, Any], axes: list[str], trials: int) -> str:
    rival, baseline, rest = rivals(row, axes)
    lead = f"With {rest}: " * bool(rest)
    change, interval = row["difference"], f"95% interval {row['low']:+.2f} to {row['high']:+.2f}"
    if shown(row):
        speed = "slower" if change > 0 else "faster"
        return f"{lead}{rival} is {speed} than {baseline}: {change:+.2f} iterations ({interval})."
    if math.isnan(row["trials_needed"]):
        return f"{lead}{rival} and {baseline} took the same mean number of iterations ({interval})."
    return (
        f"{lead}{trials:,} trials cannot tell {rival} from {baseline}: {change:+.2f} iterations "
        f"({interval}). If that difference is real, "
        f"about {row['trials_needed']:,.0f} trials would show it."
    )


def _verdict_table(rows: list[Any], axes: list[str]) -> Table:
    def call(row: Mapping[str, Any]) -> str:
        if shown(row):
            return "slower" if row["difference"] > 0 else "faster"
        return "equal" if math.isnan(row["trials_needed"]) else f"needs {row['trials_needed']:,.0f}"

    lines = [
        [
            *(word(row[axis]) for axis in axes),
            rivals(row, axes)[1],
            *(f"{row[key]:+.2f}" for key in ("difference", "low", "high")),
            call(row),
        ]
        for row in rows
    ]
    heads = [("against",), ("change",), ("95%", "low"), ("95%", "high"), ("verdict",)]
    return Table("Differences in iterations", [*((a,) for a in axes), *heads], lines, len(axes) + 1)


def caveats(summary: pd.DataFrame) -> list[str]:
    axes, said = varying(summary, AXES) or ["start"], []
    effects = {
        "collapsed": ("collapsed", "Such a trial ends without finding the clusters, often early."),
        "capped": ("hit the cap", "Their true counts are higher; raise --max-iter."),
    }
    for column, (what, why) in effects.items():
        if len(hit := summary[summary[column] > 0]):
            where = listing((f"[{setting(row, axes)}]" for row in hit.to_dict("records")), 4)
            count = plural(int(hit[column].sum()), "trial")
            said.append(f"The means may mislead: {count} {what}, in {where}. {why}")
    return said


def _false_economies(rows: list[Any], axes: list[str]) -> list[str]:
    """Fewer iterations are no gain if they end somewhere worse."""
    worse = []
    for row in filter(shown, rows):
        rival, baseline, rest = rivals(row, axes)
        ends = [(rival, row["objective_mean"]), (baseline, row["baseline_objective_mean"])]
        (faster, its), (slower, others) = ends if row["difference"] < 0 else ends[::-1]
        if its > MUCH_WORSE * others > 0:
            worse.append(f"{faster} ({its / others - 1:+.0%} on {slower}{', ' * bool(rest)}{rest})")
    return [f"Faster, but ending at a worse mean objective: {listing(worse, 4)}."] * bool(worse)


def verdict(summary: pd.DataFrame, comparisons: pd.DataFrame) -> list[Block]:
    rows, axes = comparisons.to_dict("records"), varying(summary, AXES)
    trials = int(summary["trials"].iloc[0])
    blocks: list[Block] = [sentence(row, axes, trials) for row in rows]
    together = f"The {len(rows)} intervals are widened to hold all at once."
    if len(rows) > MOST_SENTENCES:
        faster, slower = (comparisons["high"] < 0).sum(), (comparisons["low"] > 0).sum()
        unclear = len(rows) - faster - slower
        blocks = [
            _verdict_table(rows, axes),
            f"{faster} faster, {slower} slower, and {unclear} that {trials:,} trials "
            f"cannot tell from their baseline{' (needs: about how many would)' * bool(unclear)}. "
            + together,
        ]
    elif len(rows) > 1:
        blocks.append(together)
    return [*blocks, *caveats(summary), *_false_economies(rows, axes)]


def iterations(study: Study) -> list[Block]:
    return [_counts(study.summary, study.settings.seed), *verdict(study.summary, study.comparisons)]
