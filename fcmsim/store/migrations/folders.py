"""Bring the tables of an old result folder to the current format. The files are left as they are.

Every stored value is kept. Columns that later formats have are added where they follow from it.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from fcmsim.common.study import Study, with_columns

Tables = dict[str, pd.DataFrame]

_RIVALS = ("start", "solver")  # each algorithm had a contest of its own
_SWEPT = ["start", "algorithm", "solver", "K", "m", "stop", "tol"]
_BUILT_IN = ("method1", "method2", "normalized", "dirichlet", "samples", "kmeans++")  # in format 2


def _add_verdicts(comparisons: pd.DataFrame) -> None:
    """The table had only the interval of the difference in iterations."""
    sides = [comparisons["high"] < 0, comparisons["low"] > 0]
    comparisons["iterations_verdict"] = np.select(sides, ["better", "worse"], "no difference seen")
    comparisons["verdict"] = np.select(sides, ["faster", "slower"], "no difference seen")


def _with_intervals(summary: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    from scipy import stats

    count = summary["trials"].iloc[0]
    t = stats.t.ppf(0.975, count - 1)
    low, high = np.transpose(
        [stats.binomtest(hits, count).proportion_ci(method="wilson") for hits in summary["best"]]
    )
    return summary.assign(
        iterations_median=trials["iterations"].groupby(trials.index // count).median(),
        iterations_mean_ci=t * summary["iterations_mean_se"],
        objective_mean_ci=t * summary["objective_mean_se"],
        success=summary["best"] / count,
        success_low=low,
        success_high=high,
    )


def _add_elapsed(trace: pd.DataFrame, memberships: pd.DataFrame) -> None:
    """Lay the files end to end. A trace had only each file's own clock, which may step back."""
    file = (trace["window"] - 1).map(memberships["file"].astype(str))
    left = trace["seconds"]
    back = (left + trace["width"]).shift() - left
    anew = (file != file.shift()) | (left.diff() < 0)
    trace["elapsed"] = left + back.where(anew & (back > 0), 0).cumsum()


def _from_format_1(tables: Tables, command: str) -> None:
    for table in tables.values():
        if "solver" in table and command in ("iterations", "reproduce", "replay"):
            table.insert(list(table).index("solver"), "algorithm", "fcm")  # it knew no other
    if command == "iterations":
        tables["summary"] = _with_intervals(tables["summary"], tables["trials"])
        _add_verdicts(tables["comparisons"])
    if "trace" in tables:
        _add_elapsed(tables["trace"], tables["memberships"])


def _add_contests(ranks: pd.DataFrame, summary: pd.DataFrame) -> None:
    """Say how pairs were tested, and which settings named a rival."""
    counts = summary.groupby("dataset", observed=True)[_SWEPT].nunique().max()
    swept = [name for name in _SWEPT if counts[name] > 1]
    ranks["pair_test"] = np.where(ranks["test"] == "sign", "sign", "Nemenyi")
    ranks["compared"] = ",".join([name for name in swept if name in _RIVALS] or swept or ["start"])


def _with_membership(table: pd.DataFrame) -> pd.DataFrame:
    """The largest of u1..uK, before u1. A user's column of that name gives way, as in a new run."""
    rest = table.loc[:, "u1":]
    largest = rest.filter(regex=r"^u\d+$").max(axis=1)
    return with_columns(table.drop(columns=rest.columns), {"membership": largest}).join(rest)


def _from_format_2(study: Study) -> None:
    tables, command = study.tables, study.settings.command
    if command == "reproduce":
        tables["table2"]["failed"] = 0
        _add_verdicts(tables["comparisons"])
    if command in ("iterations", "benchmark"):  # a failure ended the study
        tables["summary"]["failed"] = 0
        tables["trials"]["failed"] = False
    for name in tables.keys() & {"ranks", "time_ranks"}:
        _add_contests(tables[name], tables["summary"])
    for name in tables.keys() & {"pairs", "time_pairs"}:  # no wins were counted
        tables[name]["wins"] = np.nan
    if "profiles" in tables:  # it held the standardized rows, and no profiles of clusters
        tables["shapes"] = tables.pop("profiles")
    if "memberships" in tables:
        tables["memberships"] = _with_membership(tables["memberships"])
    for entry in study.inputs:
        if "plugin" in entry:  # any other start came from it, whatever has that name now
            starts = dict(study.settings).get("starts", [])
            entry["starts"] = [start for start in starts if start not in _BUILT_IN]


def _from_format_3(study: Study) -> None:
    tables = study.tables
    if (alarms := tables.get("alarms")) is not None:  # none were grouped, and none had a score
        alarms["incident"] = alarms.iloc[:, -1].rank(method="first").astype(int)
        alarms["score"] = np.nan
    if "times" in tables:
        tables["times"]["clock"] = "processor"
        # Of the user's starts and algorithms, only the names were stored.
        plugins = [
            {"kind": kind, "name": name}
            for kind in ("start", "algorithm")
            for name in study.summary[kind].unique()
            if any(name in entry.get(f"{kind}s", ()) for entry in study.inputs)
        ]
        if plugins:
            tables["plugins"] = pd.DataFrame(plugins)


def lift_study(study: Study, version: int) -> Study:
    """Its tables, which have just been read, are changed in place."""
    if version <= 1:
        _from_format_1(study.tables, study.settings.command)
    if version <= 2:
        _from_format_2(study)
    if version <= 3:
        _from_format_3(study)
        structureless = any(note.startswith("No clusters") for note in study.notes)
        study = replace(study, structureless=structureless)
    return study
