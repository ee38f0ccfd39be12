"""What `cluster`, `predict` and `spectra` print."""

from typing import Any

import numpy as np
import pandas as pd

from fcmsim.common import listing, plural
from fcmsim.common.layout import Block, Table
from fcmsim.common.study import Study
from fcmsim.common.words import cluster_names, digits, label, percent
from fcmsim.core.algorithms import DEFAULT
from fcmsim.core.search.no_clusters import LEVEL
from fcmsim.core.search.validity_indices import INDICES
from fcmsim.io.cells import name_and_unit, titled
from fcmsim.monitor import view as on_board
from fcmsim.monitor.loads import view as loads
from fcmsim.records.regimes import view as regimes
from fcmsim.tables import view as explanations

MAX_CLASSES = 40  # a confusion table with more is stored, but not printed
MAX_LEARNED = 100  # numbers of one attribute; of more, only the corners are printed
MAX_ALARMS = 10  # that are printed, so that the rest of the result stays on the screen
BY_CHANCE = 0.03  # the most that unchanged conditions leave unfamiliar
FIT_LEGEND = "A larger m makes fuzzier memberships, and J is what the fit minimizes."
LOADS = {
    "rms": "RMS",
    "peak": "peak",
    "least": "least",
    "greatest": "greatest",
    "dominant_hz": "main Hz",
}


def _loads(table: pd.DataFrame, key: object = None) -> dict[object, dict[tuple[str, ...], str]]:
    """The cells of each cluster, or else of the row `key`, by their column's headings."""
    cells: dict[object, dict[tuple[str, ...], str]] = {}
    for row in table.dropna(subset="channel").to_dict("records"):
        title = titled(row["channel"], "" if pd.isna(row["unit"]) else row["unit"])
        own = cells.setdefault(row.get("cluster", key), {})
        own.update(
            {(title, what): digits(row[name]) for name, what in LOADS.items() if name in row}
        )
    return cells


def _clusters(study: Study, clusters: pd.DataFrame, title: str) -> Table:
    record = "channel" in clusters
    each = clusters.drop_duplicates("cluster")
    rows: dict[object, list[str]] = {
        row["cluster"]: [
            label(row["cluster"], row.get("name")),
            f"{row['size']:,}",
            percent(row["share"]),
            digits(row["mean_membership"]),
        ]
        for row in each.to_dict("records")
    }
    if "unfamiliar" in each:
        count = int(each["unfamiliar"].sum())
        share = count / (count + each["size"].sum() or 1)
        share = each["unfamiliar_share"].sum() if "unfamiliar_share" in each else share
        rows["unfamiliar"] = ["unfamiliar", f"{count:,}", percent(share), ""]
    if not record:
        return Table(title, ["cluster", "size", "share", "mean membership"], [*rows.values()])

    if "no_data_share" in each and (lost := each["no_data_share"].iloc[0]):
        rows["no data"] = ["no data", "", percent(lost), ""]
    cells = _loads(clusters)
    if "unfamiliar_loads" in study.tables:
        cells |= _loads(study.unfamiliar_loads, "unfamiliar")
    headings = list(dict.fromkeys(heading for own in cells.values() for heading in own))
    if loads.has_many_gauges(study):
        worst = titled(*name_and_unit(loads.most_loaded(study)))
        headings = [heading for heading in headings if heading[0] == worst]
    return Table(
        title,
        ["cluster", "windows", "time", "membership", *headings],
        [[*row, *(cells.get(key, {}).get(h, "") for h in headings)] for key, row in rows.items()],
    )


def choice_of_k(study: Study) -> list[Block]:
    summary = study.summary
    if len(summary) < 2:
        return []
    indices = {name: index for name, index in INDICES.items() if name in summary}
    scores = [name for name in ("score", "gain", "ari") if name in summary]
    rows = [
        [
            f"{row['K']} *" if row["chosen"] else str(row["K"]),
            f"{row['m']:g}",
            digits(row["objective"], 4),
            *(digits(row[name], 6 if name == "bic" else 3) for name in indices),
            *("" if pd.isna(row[name]) else f"{row[name]:.3f}" for name in scores),
        ]
        for row in summary.to_dict("records")
    ]
    legend = ", ".join(f"{i.short} {i.title}" for i in indices.values() if i.short != i.title)
    columns = ["K", "m", "objective", *(index.short for index in indices.values())]
    columns += [name.replace("ari", "ARI") for name in scores]
    blocks: list[Block] = [Table("Choosing K", columns, rows), f"* Chosen. {legend}."]
    if "score" in summary:
        blocks.append(
            "The score, a silhouette with a slight preference for more clusters, picks the best "
            "division. The other indices are all taken at that division's m."
        )
    if "gain" in summary:
        blocks.append("The gain is the log of the cost saved. Each regime must add enough to it.")
    for what, bad in (("collapsed", summary["collapsed"]), ("hit the cap", ~summary["converged"])):
        if bad.any():
            blocks.append(f"The fit {what} at K = {', '.join(map(str, summary['K'][bad]))}.")
    return blocks


def _against_the_truth(confusion: pd.DataFrame, ari: float, nmi: float) -> Table:
    shown = confusion[:MAX_CLASSES]
    names = [str(name).removeprefix("cluster ") for name in confusion.columns[1:]]
    rows = [[str(name), *(f"{n:,}" for n in counts)] for name, *counts in shown.to_numpy()]
    title = f"Against the true classes: ARI = {ari:.3f}, NMI = {nmi:.3f}"
    if len(shown) < len(confusion):
        title += f" ({len(shown)} of {len(confusion):,} classes; all are in confusion.csv)"
    return Table(title, ["class", *(("cluster", name) for name in names)], rows)


def _how_it_was_fitted(study: Study, fit: dict[Any, Any]) -> list[str]:
    settings = study.settings
    scaling = study.model["standardize"] if study.model else None
    details = {
        settings.algorithm: settings.algorithm != DEFAULT,
        settings.metric: settings.metric != "euclidean",
        "scaled": scaling and any(scaling["mean"]),
        f"m = {fit['m']:g}": True,
        f"J = {digits(fit['objective'], 7)}": True,
        plural(fit["iterations"], "iteration"): True,
        f"stop = {settings.stop}": True,
        f"seed {settings.seed}": True,
    }
    return [fact for fact, holds in details.items() if holds]


def _title(K: int, facts: list[str]) -> str:
    return plural(K, "cluster") + (f" ({', '.join(facts)})" if facts else "")


def _verdict(K: int, gap: float) -> str:
    if np.isnan(gap):  # the rows were too few, or one cluster was all that was asked for
        return "."
    found = "separate groups" if gap > 0 else "cuts through one cloud" if K > 1 else "one cloud"
    return f": {found} (tested at the {LEVEL:.0%} level)."


def fit_blocks(study: Study, in_report: bool = False) -> list[Block]:
    """Give the answer first. A table's report has more figures, and a record's fewer details."""
    summary = study.summary
    settings = study.settings
    names = cluster_names(study)
    fit = summary[summary["chosen"]].to_dict("records")[0]
    gap = summary["gap"].max() if "gap" in summary else np.nan
    warnings = ["COLLAPSED"] * fit["collapsed"] + ["NOT CONVERGED"] * (not fit["converged"])
    details = _how_it_was_fitted(study, fit)
    blocks = list[Block]()
    if "channel" in study.clusters:
        facts = ["NO CLUSTERS FOUND"] * bool(gap <= 0) + warnings + details * (not in_report)
        blocks += [_clusters(study, study.clusters, _title(fit["K"], facts))]
        blocks += on_board.missing_time(study)
    else:
        if len(summary) > 1:
            warnings.append(f"best of K = {summary['K'].min()}..{summary['K'].max()}")
        blocks += [_title(fit["K"], warnings) + _verdict(fit["K"], gap)]
        blocks += explanations.sentences(study)
        blocks += [_clusters(study, study.clusters, "Sizes")] * in_report
        blocks += explanations.profiles(study, names, in_report)
        blocks += [f"How it was fitted: {', '.join(details)}. {FIT_LEGEND}"] * in_report
    blocks += explanations.cores(study, names) + explanations.stability(study, names)
    for name, value in (study.model["shape"].get("attributes", {}) if study.model else {}).items():
        shown = np.array2string(np.array(value), precision=3, threshold=MAX_LEARNED)
        blocks.append(f"{settings.algorithm} learned {name}:\n{shown}")
    if "confusion" in study.tables:
        blocks.append(_against_the_truth(study.confusion, fit["ari"], fit["nmi"]))
    return blocks


def cluster(study: Study) -> list[Block]:
    return [
        *fit_blocks(study),
        *regimes.described(study),
        *on_board.sensitivity(study),
        *_of_the_loads(study),
    ]


def _counts(study: Study) -> tuple[int, int]:
    """The samples, and those that are unfamiliar."""
    table = study.tables["episodes" if "episodes" in study.tables else "memberships"]
    samples = table["windows"] if "episodes" in study.tables else pd.Series(1, table.index)
    return int(samples.sum()), int(samples[table["unfamiliar"].astype(bool)].sum())


def _unfamiliar(study: Study, noun: str) -> list[Block]:
    table = study.tables.get("memberships", pd.DataFrame())  # which a long record does not hold
    total, count = _counts(study)
    if not count:
        return []
    said = f"{plural(count, noun)} unlike anything in training, and counted in no cluster."
    if "reason" in table:
        reasons = table["reason"][table["unfamiliar"]].astype(str).value_counts()
        if reasons.iloc[0] == count:
            said += f' The reason is "{reasons.index[0]}".'
        elif reasons.iloc[0] > 1:
            said += f' The commonest reason, in {reasons.iloc[0]:,}, is "{reasons.index[0]}".'
    if count <= BY_CHANCE * total and not len(study.tables.get("alarms", ())):
        said += " About 1% is usual."
    return [said]


def prediction_blocks(study: Study) -> list[Block]:
    noun = "window" if "episodes" in study.tables else "row"
    title = f"{plural(_counts(study)[0], noun)}, judged by the model"
    blocks: list[Block] = [_clusters(study, study.summary, title)]
    if len(lost := study.tables.get("availability", pd.DataFrame())[1:]):
        causes = (
            f"{on_board.cause(r.state, r.channel)} {percent(r.share)}" for r in lost.itertuples()
        )
        blocks.append(f"No data for {percent(lost['share'].sum())} of the time: {listing(causes)}.")
    return [*blocks, *_unfamiliar(study, noun)]


def _of_the_loads(study: Study) -> list[Block]:
    if loads.has_many_gauges(study):
        return [*loads.answers(study, asked_only=True), *loads.gauges(study, loads.MAX_FIRST)]
    return [*loads.fatigue(study), *loads.answers(study, asked_only=True)]


def predict(study: Study) -> list[Block]:
    if loads.has_many_gauges(study):  # the findings first, and all else in the stored tables
        alarms = on_board.alarms(study, loads.MAX_FIRST)
        return [*alarms, *_of_the_loads(study), *prediction_blocks(study)]
    alarms = on_board.alarms(study, MAX_ALARMS)
    return [*alarms, *prediction_blocks(study), *on_board.extremes(study), *_of_the_loads(study)]


def spectra(study: Study) -> list[Block]:
    windows, columns = study.spectra.shape
    kind = study.settings.features
    return [f"{plural(windows, 'window')} of {columns - 4:,} features ({kind}) are in spectra.csv."]
