"""What `cluster`, `predict` and `spectra` print."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.common import listing, plural
from fcmsim.common.layout import Block, Table, by_columns
from fcmsim.common.study import Study
from fcmsim.common.words import cluster_names, digits, label, name_and_unit, percent
from fcmsim.core.algorithms import DEFAULT
from fcmsim.core.search.no_clusters import LEVEL
from fcmsim.core.search.validity_indices import INDICES
from fcmsim.io.cells import titled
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


def _loads(study: Study, clusters: pd.DataFrame) -> dict[tuple[str, str], dict[object, str]]:
    """Give the cells under each heading, by cluster. Of many gauges, only the worst has any."""
    unfamiliar = on_board.stored(study, "unfamiliar_loads").assign(cluster="unfamiliar")
    table = pd.concat([clusters, unfamiliar]).dropna(subset="channel")
    if loads.has_many_gauges(study):
        table = table[table["channel"] == name_and_unit(loads.most_loaded(study))[0]]
    columns: dict[tuple[str, str], dict[object, str]] = defaultdict(dict)
    for row in table.to_dict("records"):
        gauge = titled(row["channel"], on_board.cell("unit", row["unit"]))
        for name, heading in LOADS.items():
            if name in row:
                columns[gauge, heading][row["cluster"]] = digits(row[name])
    return columns


def _clusters(study: Study, clusters: pd.DataFrame, title: str) -> Table:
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
        count = each["unfamiliar"].sum()
        share = count / (count + each["size"].sum() or 1)
        share = each["unfamiliar_share"].sum() if "unfamiliar_share" in each else share
        rows["unfamiliar"] = ["unfamiliar", f"{count:,}", percent(share), ""]
    if "channel" not in each:
        return Table(title, ["cluster", "size", "share", "mean membership"], [*rows.values()])

    if lost := each.iloc[0].get("no_data_share"):
        rows["no data"] = ["no data", "", percent(lost), ""]
    columns = _loads(study, clusters)
    return Table(
        title,
        ["cluster", "windows", "time", "membership", *columns],
        [[*row, *(cells.get(key, "") for cells in columns.values())] for key, row in rows.items()],
    )


def choice_of_k(study: Study) -> Iterator[Block]:
    summary = study.summary
    if len(summary) < 2:
        return
    indices = {name: index for name, index in INDICES.items() if name in summary}
    columns = {
        "K": summary["K"].astype(str) + np.where(summary["chosen"], " *", ""),
        "m": map("{:g}".format, summary["m"]),
        "objective": [digits(J, 4) for J in summary["objective"]],
    }
    for name, index in indices.items():
        columns[index.short] = [digits(x, 6 if name == "bic" else 3) for x in summary[name]]
    for name, scores in summary.filter(["score", "gain", "ari"]).items():
        columns[name.replace("ari", "ARI")] = scores.map("{:.3f}".format).replace("nan", "")
    yield by_columns("Choosing K", columns)
    legend = ", ".join(f"{i.short} {i.title}" for i in indices.values() if i.short != i.title)
    yield f"* Chosen. {legend}."
    if "score" in summary:
        yield (
            "The score, a silhouette with a slight preference for more clusters, picks the best "
            "division. The other indices are all taken at that division's m."
        )
    if "gain" in summary:
        yield "The gain is the log of the cost saved. Each regime must add enough to it."
    for what, bad in (("collapsed", summary["collapsed"]), ("hit the cap", ~summary["converged"])):
        if bad.any():
            yield f"The fit {what} at K = {listing(summary['K'][bad])}."


def _against_the_truth(confusion: pd.DataFrame, fit: Any) -> Table:
    clusters = [("cluster", name.removeprefix("cluster ")) for name in confusion.columns[1:]]
    rows = [
        [str(name), *map("{:,}".format, counts)]
        for name, *counts in confusion.to_numpy()[:MAX_CLASSES]
    ]
    title = f"Against the true classes: ARI = {fit.ari:.3f}, NMI = {fit.nmi:.3f}"
    if len(confusion) > MAX_CLASSES:
        title += f" ({MAX_CLASSES} of {len(confusion):,} classes; all are in confusion.csv)"
    return Table(title, ["class", *clusters], rows)


def _how_it_was_fitted(study: Study, fit: Any) -> Iterator[str]:
    settings = study.settings
    if settings.algorithm != DEFAULT:
        yield settings.algorithm
    if settings.metric != "euclidean":
        yield settings.metric
    if study.model and (scaling := study.model["standardize"]) and any(scaling["mean"]):
        yield "scaled"
    yield (
        f"m = {fit.m:g}, J = {digits(fit.objective, 7)}, {plural(fit.iterations, 'iteration')}, "
        f"stop = {settings.stop}, seed {settings.seed}"
    )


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
    names = cluster_names(study)
    fit = next(summary[summary["chosen"]].itertuples())
    gap = summary["gap"].max() if "gap" in summary else np.nan
    facts = ["COLLAPSED"] * fit.collapsed + ["NOT CONVERGED"] * (not fit.converged)
    details = ", ".join(_how_it_was_fitted(study, fit))
    blocks: list[Block]
    if "channel" in study.clusters:
        facts = ["NO CLUSTERS FOUND"] * bool(gap <= 0) + facts + [details] * (not in_report)
        blocks = [_clusters(study, study.clusters, _title(fit.K, facts))]
        blocks += on_board.missing_time(study)
    else:
        if len(summary) > 1:
            facts.append(f"best of K = {summary.K.min()}..{summary.K.max()}")
        blocks = [_title(fit.K, facts) + _verdict(fit.K, gap), *explanations.sentences(study)]
        blocks += [_clusters(study, study.clusters, "Sizes")] * in_report
        blocks += explanations.profiles(study, names, in_report)
        blocks += [f"How it was fitted: {details}. {FIT_LEGEND}"] * in_report
    blocks += explanations.cores(study, names)
    blocks += explanations.stability(study, names)
    for name, value in (study.model["shape"].get("attributes", {}) if study.model else {}).items():
        shown = np.array2string(np.array(value), precision=3, threshold=MAX_LEARNED)
        blocks.append(f"{study.settings.algorithm} learned {name}:\n{shown}")
    if "confusion" in study.tables:
        blocks.append(_against_the_truth(study.confusion, fit))
    return blocks


def cluster(study: Study) -> list[Block]:
    return [
        *fit_blocks(study),
        *regimes.described(study),
        *on_board.sensitivity(study),
        *_of_the_loads(study),
    ]


def _commonest_reason(study: Study, count: int) -> str:
    reasons = Counter[str]()
    for part in study.parts("memberships"):
        reasons.update(part["reason"][part["unfamiliar"]])
    if not reasons:  # the report on a long history has no row for each window
        return ""
    reason, most = reasons.most_common()[0]
    if most == count:
        return f' The reason is "{reason}".'
    return f' The commonest reason, in {most:,}, is "{reason}".' * (most > 1)


def prediction_blocks(study: Study) -> Iterator[Block]:
    if "episodes" in study.tables:
        noun = "window"
        episodes = study.episodes
        unfamiliar = episodes["unfamiliar"].to_numpy(bool).repeat(episodes["windows"].astype(int))
    else:
        noun = "row"
        unfamiliar = study.memberships["unfamiliar"]
    yield _clusters(study, study.summary, f"{plural(len(unfamiliar), noun)}, judged by the model")
    if len(lost := on_board.stored(study, "availability")[1:]):
        causes = (
            f"{on_board.cause(r.state, r.channel)} {percent(r.share)}" for r in lost.itertuples()
        )
        yield f"No data for {percent(lost['share'].sum())} of the time: {listing(causes)}."
    if count := unfamiliar.sum():
        said = f"{plural(count, noun)} unlike anything in training, and counted in no cluster."
        said += _commonest_reason(study, count)
        if unfamiliar.mean() <= BY_CHANCE and on_board.stored(study, "alarms").empty:
            said += " About 1% is usual."
        yield said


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
