"""What is printed of a clustering's sentences, profiles, cores, stability and label columns."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.common import listing, plural
from fcmsim.common.layout import Block, Table, by_columns
from fcmsim.common.study import Study
from fcmsim.common.words import digits, percent
from fcmsim.core.stability import VERDICTS
from fcmsim.tables.explaining import TIES

MAX_CLUSTERS = 20  # that are described; the stored tables have all
MAX_FEATURES = 20  # in the report's table, or of a curve
MAX_WITH_QUARTILES = 5  # clusters, in the terminal
MIN_FEATURES = 4
MAX_LINES = 24  # for the terminal's sentences and figures together, so that all fits one screen
MAX_LABEL = 24  # characters of a row's name
EXAMPLES = {"typical": 2, "borderline": 1}  # rows that are named for a cluster
MAX_SHARERS = 3  # named for one cluster

Names = dict[int, str]
Cell = dict[Any, Any]  # a row of `profiles`: one feature in one cluster


def _short(names: Names, number: int) -> str:
    return names.get(number, "none").removeprefix("cluster ")


def _are_ordered(study: Study) -> bool:
    """Profiles come with the largest differences first, unless their columns have an order."""
    sizes = study.profiles["difference"].abs().round(TIES)
    rising = sizes.groupby(study.profiles["cluster"]).diff() > 0
    return bool(study.settings.standardize_rows or rising.any())


def described_clusters(names: Names) -> range:
    return range(1, min(max(names), MAX_CLUSTERS) + 1)


def profile_cells(study: Study, most: int) -> dict[str, list[Cell]]:
    """Give the leading features' cells, one for each cluster that is described.

    They are each cluster's first feature, then each one's second, and so on. A category's levels
    stay together, and ordered columns keep their order.
    """
    shown = study.profiles[study.profiles["cluster"] <= MAX_CLUSTERS]
    sizes = shown["difference"].abs().round(TIES)
    ranks = sizes.groupby(shown["cluster"]).rank(method="first", ascending=False)
    first = shown.iloc[np.lexsort((-sizes, ranks))].drop_duplicates("feature")[:most]
    names = first["feature"]
    if _are_ordered(study):
        names = shown["feature"][shown["feature"].isin(names)].unique()
    elif "category" in first:
        columns = np.where(first["category"].isna(), names, first["category"])
        names = names.iloc[pd.factorize(columns)[0].argsort(kind="stable")]
    return {name: shown[shown["feature"] == name].to_dict("records") for name in names}


def value(cell: Cell, column: str) -> str:
    """A measurement in its own unit, or a level's share."""
    number = cell[column]
    return digits(number) if pd.isna(cell.get("category")) else f"{number:.0%}"


def shorten(label: object) -> str:
    """Keep a row's name to part of one line."""
    text = " ".join(str(label).split())
    return text if len(text) <= MAX_LABEL else text[: MAX_LABEL - 1] + "…"


def _members(examples: pd.DataFrame, k: int) -> str:
    """Name two typical rows of a cluster, and the most doubtful one."""
    said = " ".join(
        f"{kind.capitalize()}: {'; '.join(map(shorten, labels[: EXAMPLES[kind]]))}."
        for kind, labels in examples[examples["cluster"] == k].groupby("kind", sort=False)["label"]
    )
    return said and f"\n  {said}"


def sentences(study: Study) -> Iterator[str]:
    """Say of each cluster how large it is, what it is, and who is in it."""
    for row in study.clusters.query("cluster > 0 or size > 0")[:MAX_CLUSTERS].to_dict("records"):
        k = row["cluster"]
        name = f"Cluster {k}" + (f" ({row['name']})" if "name" in row else "") if k else "Noise"
        said = f"{name}, {plural(row['size'], 'row')} ({percent(row['share'])})"
        said += f": {row['description']}." if "description" in row else "."
        yield said + (_members(study.examples, k) if "examples" in study.tables else "")
    if len(study.clusters) > MAX_CLUSTERS:
        yield f"clusters.csv has all {len(study.centers):,} clusters."


def _brief(number: Any) -> str:
    """Write a count or a quartile without the zeros that end a fraction."""
    return f"{float(digits(number)):.12g}" if pd.notna(number) else ""


def _figures(name: str, cells: list[Cell], quartiles: bool) -> Iterator[list[str]]:
    """Lay out one feature's centers, and below them the medians and quartiles that it has."""
    yield [name, value(cells[0], "overall"), *(value(cell, "center") for cell in cells)]
    if quartiles and any(medians := [_brief(cell.get("median")) for cell in cells]):
        ends = ((_brief(c["lower_quartile"]), _brief(c["upper_quartile"])) for c in cells)
        yield ["  median", "", *medians]
        yield ["  quartiles", "", *(low and f"{low}..{high}" for low, high in ends)]


def _about_logarithms(study: Study) -> list[str]:
    if not study.model or not (scaling := study.model["standardize"]):
        return []
    logged = listing(compress(study.model["columns"], scaling.get("log_units") or ()), 4)
    return [f"Means are taken on a logarithmic scale for {logged}."] if logged else []


def profiles(study: Study, names: Names, in_report: bool) -> list[Block]:
    if "profiles" not in study.tables or max(names) == 1:
        return []
    headings = [_short(names, k) for k in described_clusters(names)]
    room = MAX_LINES - 3 * len(headings)  # a sentence takes three lines, and so do quartiles
    # A curve is read down one column, and many quartiles do not fit side by side.
    if in_report or _are_ordered(study):
        most, quartiles = MAX_FEATURES, in_report
    elif len(headings) > MAX_WITH_QUARTILES:
        most, quartiles = max(room, MIN_FEATURES), False
    else:
        most, quartiles = room // 3, True
    cells = profile_cells(study, most)
    rows = [row for name in cells for row in _figures(name, cells[name], quartiles)]
    title = "Centers, weighted over all rows"
    if study.settings.standardize_rows:
        title = "Centers, in SDs of their row"
    if len(cells) * len(headings) < len(study.profiles):
        count = study.profiles["feature"].nunique()
        title += f" ({len(cells)} of {count:,} features; profiles.csv has all)"
    return [Table(title, ["feature", "overall", *headings], rows), *_about_logarithms(study)]


def cores(study: Study, names: Names) -> list[Block]:
    if "shared" not in study.tables:
        return []
    rows = []
    for own in study.clusters.drop_duplicates("cluster").query("cluster > 0").itertuples():
        others = study.shared[study.shared["cluster"] == own.cluster]
        sharers = [
            f"{other.size:,} with {names.get(other.shared_with, 'noise')}"
            for other in others[:MAX_SHARERS].itertuples()
        ]
        if more := others["size"][MAX_SHARERS:].sum():
            sharers.append(f"{more:,} with others")
        share = f"{own.core / (own.size or 1):.0%}"
        rows.append([_short(names, own.cluster), f"{own.core:,}", share, ", ".join(sharers)])
    columns = ["cluster", "core", "of its size", "the rest is shared"]
    return [Table(f"Cores: a membership of {study.settings.core:g} or more", columns, rows)]


def _agreement(row: Any) -> str:
    return "" if pd.isna(row.stability) else f"{row.stability:.3f} ± {row.stability_se:.3f}"


def _stability_by_k(table: pd.DataFrame) -> Table:
    rows = []
    for K, own in table.groupby("K"):
        means = own["stability"]
        weakest = own.iloc[means.fillna(0).argmin()]
        stable = f"{sum(means >= VERDICTS['stable'])} of {K}"
        rows.append([str(K), stable, f"{means.mean():.2f}", _agreement(weakest), weakest.verdict])
    weakest_columns = [("weakest cluster", "agreement"), ("weakest cluster", "verdict")]
    return Table("Stability for each K", ["K", "stable", "mean agreement", *weakest_columns], rows)


def stability(study: Study, names: Names) -> Iterator[Block]:
    if "stability" not in study.tables:
        return
    table = study.stability
    rows = [
        [_short(names, row.cluster), _agreement(row), f"{row.dissolved:.0%}", row.verdict]
        for row in table[table["K"] == max(names)].itertuples()
    ]
    if rows:
        title = f"Stability in {plural(study.settings.stability, 'resample')}"
        yield Table(title, ["cluster", "agreement", "dissolved", "verdict"], rows)
    if len(rows) < len(table):
        yield _stability_by_k(table)
    scale = listing(f"{word} from {least:g}" for word, least in VERDICTS.items() if least)
    yield (
        f"Agreement is the mean Jaccard index ± its standard error: {scale}. A cut through one "
        "long cloud comes back every time too, so a stable cluster need not be a separate one."
    )


def label_counts(study: Study, names: Names) -> Iterator[Table]:
    if "label_counts" not in study.tables:
        return
    for title, counts in study.label_counts.groupby("column", sort=False):
        columns: dict[Any, Any] = {title: map(str, counts["level"].unique())}
        for k, sizes in counts.groupby("cluster")["size"]:
            whole = sizes.sum() or 1
            columns["cluster", _short(names, k)] = [f"{n:,} ({n / whole:.0%})" for n in sizes]
        yield by_columns(f"{title} in each cluster", columns)
