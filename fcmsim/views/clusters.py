"""What `cluster`, `predict` and `spectra` print."""

import pandas as pd

from fcmsim.clustering.validity import INDICES
from fcmsim.common import plural
from fcmsim.data.readers.cells import titled
from fcmsim.results.study import Study
from fcmsim.views.layout import Block, Table
from fcmsim.views.words import digits


def _clusters(clusters: pd.DataFrame, title: str) -> Table:
    record, each = "channel" in clusters, clusters.drop_duplicates("cluster")
    columns: list[tuple[str, ...]] = [
        ("cluster",),
        ("windows" if record else "size",),
        ("time" if record else "share",),
        ("mean membership",),
    ]
    rows = [
        [str(row.cluster), f"{row.size:,}", f"{row.share:.1%}", digits(row.mean_membership)]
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
    rows = [
        [
            f"{row['K']}{' *' * row['chosen']}",
            f"{row['m']:g}",
            digits(row["objective"], 4),
            *(digits(row[name]) for name in indices),
        ]
        for row in summary.to_dict("records")
    ]
    columns: list[tuple[str, ...]] = [("K",), ("m",), ("objective",)]
    legend = ", ".join(f"{i.short} {i.title}" for i in indices.values() if i.short != i.title)
    blocks: list[Block] = [
        Table("Choosing K", columns + [(index.short,) for index in indices.values()], rows),
        f"* Chosen: of the K with a silhouette near the best, the one after which XB jumps most. "
        f"{legend}.",
    ]
    for what, bad in (("collapsed", summary["collapsed"]), ("hit the cap", ~summary["converged"])):
        if bad.any():
            blocks.append(f"The fit {what} at K = {', '.join(map(str, summary['K'][bad]))}.")
    return blocks


def cluster(study: Study) -> list[Block]:
    summary = study.summary
    fit = summary[summary["chosen"]].to_dict("records")[0]
    state = "COLLAPSED, " * fit["collapsed"] + "NOT CONVERGED, " * (not fit["converged"])
    title = (
        f"{plural(fit['K'], 'cluster')} ({state}m = {fit['m']:g}, "
        f"J = {digits(fit['objective'], 7)}, {plural(fit['iterations'], 'iteration')}, "
        f"stop = {study.settings.stop}, seed {study.settings.seed})"
    )
    return [*(_indices(summary) if len(summary) > 1 else []), _clusters(study.clusters, title)]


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
