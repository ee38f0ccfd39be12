"""What `cluster`, `predict` and `spectra` print."""

import pandas as pd

from fcmsim.clustering.validity import INDICES
from fcmsim.common import listing, plural
from fcmsim.data.readers.cells import titled
from fcmsim.results.study import Study
from fcmsim.views.layout import Block, Table
from fcmsim.views.words import digits

IN_JSON = ("summary", "centers", "clusters", "confusion")
MOST_CLASSES = 40


def _clusters(clusters: pd.DataFrame, title: str) -> Table:
    record, each = "channel" in clusters, clusters.drop_duplicates("cluster")
    columns: list[tuple[str, ...]] = [
        ("cluster",),
        ("windows" if record else "size",),
        ("time" if record else "share",),
        ("mean membership",),
    ]
    rows = [
        [
            str(row.cluster or "noise"),
            f"{row.size:,}",
            f"{row.share:.1%}",
            digits(row.mean_membership),
        ]
        for row in each.itertuples()
    ]
    if record:
        units = clusters["unit"].astype(object).fillna("")
        for (name, unit), loads in clusters.groupby(["channel", units], sort=False, observed=True):
            columns += [(titled(name, unit), what) for what in ("RMS", "peak", "main Hz")]
            figures = loads.set_index("cluster").reindex(each["cluster"])
            for row, load in zip(rows, figures.itertuples(), strict=True):
                row += [digits(load.rms), digits(load.peak), digits(load.dominant_hz)]
    if "unfamiliar" in each:
        count = int(each["unfamiliar"].sum())
        last = ["unfamiliar", f"{count:,}", f"{count / (count + each['size'].sum()):.1%}"]
        rows.append(last + [""] * (len(columns) - len(last)))
    return Table(title, columns, rows)


def _indices(summary: pd.DataFrame) -> list[Block]:
    indices = {name: index for name, index in INDICES.items() if name in summary}
    scores = [name for name in ("ari",) if name in summary]
    rows = [
        [
            f"{row['K']} *" if row["chosen"] else str(row["K"]),
            f"{row['m']:g}",
            digits(row["objective"], 4),
            *(digits(row[name], 6 if name == "bic" else 3) for name in indices),
            *(f"{row[name]:.2f}" for name in scores),
        ]
        for row in summary.to_dict("records")
    ]
    columns: list[tuple[str, ...]] = [("K",), ("m",), ("objective",)]
    legend = ", ".join(f"{i.short} {i.title}" for i in indices.values() if i.short != i.title)
    columns += [(index.short,) for index in indices.values()] + [(s.upper(),) for s in scores]
    rule = "of the K with a silhouette near the best, the one after which XB jumps most"
    if "bic" in summary:
        rule = "the K with the least BIC"
    if "gap" in summary and (failed := summary["K"][summary["gap"] <= 0]).size:
        rule += f". No better than data without clusters: K = {listing(failed, 8)}"
    blocks: list[Block] = [Table("Choosing K", columns, rows), f"* Chosen: {rule}. {legend}."]
    for what, bad in (("collapsed", summary["collapsed"]), ("hit the cap", ~summary["converged"])):
        if bad.any():
            blocks.append(f"The fit {what} at K = {', '.join(map(str, summary['K'][bad]))}.")
    return blocks


def _against_the_truth(confusion: pd.DataFrame, ari: float, nmi: float) -> Table:
    shown = confusion[:MOST_CLASSES]
    names = [str(name).removeprefix("cluster ") for name in confusion.columns[1:]]
    rows = [[str(name), *(f"{n:,}" for n in counts)] for name, *counts in shown.to_numpy()]
    title = f"Against the true classes: ARI = {ari:.3f}, NMI = {nmi:.3f}"
    if len(shown) < len(confusion):
        title += f" ({len(shown)} of {len(confusion):,} classes; all are in confusion.csv)"
    return Table(title, [("class",), *(("cluster", name) for name in names)], rows)


def cluster(study: Study) -> list[Block]:
    summary, settings = study.summary, study.settings
    fit = summary[summary["chosen"]].to_dict("records")[0]
    gaps = summary.get("gap", pd.Series([], dtype=float)).dropna()
    facts = {
        "NO CLUSTERS FOUND": len(gaps) and gaps.max() <= 0,
        "COLLAPSED": fit["collapsed"],
        "NOT CONVERGED": not fit["converged"],
        settings.algorithm: settings.algorithm != "fcm",
        "standardized": study.model and study.model["standardize"],
        f"m = {fit['m']:g}": True,
        f"J = {digits(fit['objective'], 7)}": True,
        plural(fit["iterations"], "iteration"): True,
        f"stop = {settings.stop}": True,
        f"seed {settings.seed}": True,
    }
    title = f"{plural(fit['K'], 'cluster')} ({', '.join(f for f, holds in facts.items() if holds)})"
    blocks = [*(_indices(summary) if len(summary) > 1 else []), _clusters(study.clusters, title)]
    if "confusion" in study.tables:
        blocks.append(_against_the_truth(study.confusion, fit["ari"], fit["nmi"]))
    return blocks


def predict(study: Study) -> list[Block]:
    noun = "window" if "episodes" in study.tables else "row"
    count, strange = len(study.memberships), int(study.memberships["unfamiliar"].sum())
    blocks: list[Block] = [
        _clusters(study.summary, f"{plural(count, noun)} in the model's clusters")
    ]
    if strange:
        blocks.append(
            f"{plural(strange, noun)} unlike anything in training: marked unfamiliar in "
            "memberships.csv, and counted in no cluster above. About 1% is usual."
        )
    return blocks


def spectra(study: Study) -> list[Block]:
    windows, columns = study.spectra.shape
    kind = study.settings.features
    return [f"{plural(windows, 'window')} of {columns - 4:,} features ({kind}) are in spectra.csv."]
