"""Put a study's comparisons into sentences, or into a table where there are many."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from fcmsim.common import plural
from fcmsim.common.layout import Block, Table
from fcmsim.common.study import Study
from fcmsim.common.words import MEASURES, digits, joined, run_time, setting, word
from fcmsim.studies.statistics.comparisons import (
    BETTER,
    MIXED,
    NOT_COMPARED,
    QUALITY,
    UNSEEN,
    WORSE,
    difference_columns,
    times_compare,
)
from fcmsim.studies.views.estimates import Row, groups, swept

MAX_SENTENCES = 4  # more comparisons than this make a table
MAX_NAMED = 8  # settings in one sentence

_CLAUSES = {  # what a rival does if it is better, and if it is worse
    "objective": ("ends at a lower mean objective", "ends at a higher mean objective"),
    "success": ("reaches the best optimum more often", "reaches the best optimum less often"),
    "ari": ("has a higher ARI", "has a lower ARI"),
    "iterations": ("takes fewer iterations", "takes more iterations"),
}
_FORMS = {"success": "+.1%", "ari": "+.3g", "iterations": "+.2f"}
_ENDINGS = {  # what such trials did, and how they count
    "collapsed": (
        "collapsed",
        "In such a trial two clusters become one, or one empties, so it may end early. It counts "
        "in every mean and rank, and is scored with such clusters merged.",
    ),
    "capped": (
        "hit the cap on iterations",
        "They count as they stood at the cap, whether or not they had collapsed too.",
    ),
    "failed": (
        "failed on a singular covariance",
        "They score 0, and are left out of the mean iterations and objective. Where all trials "
        "failed, the tables give none for these means, and the rival ranks last by them.",
    ),
}


def rivals(row: Row, axes: list[str]) -> tuple[str, str, str]:
    """What is compared, with what, and in parentheses under which other settings."""
    axis = row["compared"]
    baseline = float(row["baseline"]) if axis in ("m", "tol") else row["baseline"]
    rest = setting(row, [other for other in axes if other != axis])
    return setting(row, [axis]), setting({axis: baseline}, [axis]), rest and f" ({rest})"


def seen(row: Row, measure: str = "iterations") -> bool:
    return row.get(f"{measure}_verdict") in (BETTER, WORSE)


def _signed(value: float, measure: str) -> str:
    if measure in _FORMS and pd.notna(value):
        return format(value, _FORMS[measure])
    return f"+{digits(value)}" if value > 0 else digits(value)


def _figures(row: Row, measure: str) -> list[str]:
    """The difference, and the two ends of its interval."""
    return [_signed(row[column], measure) for column in difference_columns(measure)]


def _change(change: str, low: str, high: str) -> str:
    return change if low == high else f"{change}; 95% interval {low} to {high}"


def sentence(row: Row, axes: list[str], trials: int) -> str:
    """What one comparison shows, apart from the time."""
    rival, baseline, rest = rivals(row, axes)
    clauses = [
        f"{_CLAUSES[name][row[f'{name}_verdict'] == WORSE]} ({_change(*_figures(row, name))})"
        for name in _CLAUSES
        if seen(row, name)
    ]
    if (call := row["verdict"]) in (BETTER, WORSE, MIXED):
        how = "both better and worse" if call == MIXED else call
        return f"{rival} is {how} than {baseline}{rest}: it {joined(clauses)}."
    pair = f"{rival} against {baseline}{rest}"
    if clauses:  # of iterations alone, which need not mean less time
        return f"{pair}: it {joined(clauses)}."
    if change := _change(*_figures(row, "iterations")):
        return f"{pair}: {UNSEEN} in {plural(trials, 'trial')} (iterations: {change})."
    return f"{pair}: too many trials failed to compare them."


def _time_sentence(row: Row, axes: list[str]) -> str:
    rival, baseline, rest = rivals(row, axes)
    call = {BETTER: "less", WORSE: "more"}.get(row["verdict"], row["verdict"])
    if call == UNSEEN and (row["low"] > 0 or row["high"] < 0):
        call += " beyond what a busy machine can cause"
    change = _change(*(run_time(row[name], "+") for name in ("difference", "low", "high")))
    return f"Time a trial of {rival} against {baseline}{rest}: {call} ({change})."


def _verdict_table(comparisons: pd.DataFrame, times: pd.DataFrame, axes: list[str]) -> Table:
    table = comparisons.assign(time_verdict=times["verdict"]) if len(times) else comparisons
    others = [name for name in (*QUALITY, "time") if f"{name}_verdict" in table]
    marks = {UNSEEN: "-", NOT_COMPARED: "", BETTER: BETTER, WORSE: WORSE}
    lines = [
        [
            *(word(row[axis]) for axis in axes),
            rivals(row, axes)[1],
            *_figures(row, "iterations"),
            *(marks[row[f"{name}_verdict"]] for name in others),
            row["verdict"],
        ]
        for row in table.to_dict("records")
    ]
    figures = [("iterations", name) for name in ("change", "low", "high")]
    calls = [MEASURES[name] for name in others]
    title = f"Differences, with 95% intervals (a dash is {UNSEEN})"
    return Table(title, [*axes, "against", *figures, *calls, "verdict"], lines, len(axes) + 1)


def caveats(study: Study) -> list[str]:
    """What a reader of the means must know: which trials went wrong, and what is not compared."""
    summary, said = study.summary, []
    for ending, (what, how) in _ENDINGS.items():
        if len(hit := summary[summary[ending] > 0]):
            parts = groups(hit, swept(summary)).items()
            each = [f"{own[ending].sum():,} with {name}" for name, own in parts]
            if len(each) > MAX_NAMED:
                each[MAX_NAMED:] = ["the rest with others"]
            sets = (
                f", on {plural(hit['dataset'].nunique(), 'data set')}" if "dataset" in hit else ""
            )
            said.append(f"{plural(hit[ending].sum(), 'trial')} {what}{sets}: {joined(each)}. {how}")
    if said:
        said.insert(0, f"Not all of the {summary['trials'].sum():,} trials ended as they should.")
    if not times_compare(study.tables):
        said.append("Plug-ins run in plain Python, so they are not ranked by time with the rest.")
    return [" ".join(said)] if said else []


def verdict(study: Study, for_a_paper: bool) -> Iterator[Block]:
    """A paper always gets the table, and sentences only on what differs."""
    rows, axes = study.comparisons.to_dict("records"), swept(study.summary)
    times = study.tables.get("time_comparisons", pd.DataFrame())
    trials, many = study.summary["trials"].max(), len(rows) > MAX_SENTENCES
    if rows and (many or for_a_paper):
        yield _verdict_table(study.comparisons, times, axes)
    if for_a_paper:
        if not many:
            yield from (sentence(row, axes, trials) for row in rows if row["verdict"] != UNSEEN)
    elif many:
        counts = Counter(study.comparisons["verdict"])
        tally = "; ".join(f"{call}: {count}" for call, count in counts.items())
        yield f"Verdicts on {plural(trials, 'trial')}. {tally}."
    else:
        yield from (_time_sentence(row, axes) for row in times.to_dict("records"))
        yield from (sentence(row, axes, trials) for row in rows)
    if len(rows) > 1:
        yield f"The intervals of the {len(rows)} comparisons are widened to hold at once."
    yield from caveats(study)
