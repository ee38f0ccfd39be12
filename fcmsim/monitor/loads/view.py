"""The findings on a record's loads, worst gauge first: fatigue, extremes, and when they came.

A sentence answers each of an owner's questions for the worst gauge, and a table gives the figures.
The other gauges' figures are in the stored tables.
"""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.common import listing
from fcmsim.common.layout import Block, Table
from fcmsim.common.study import Study
from fcmsim.common.words import cluster_names, digits, duration, name_and_unit, percent
from fcmsim.monitor.alarms.kinds import ALARMS
from fcmsim.monitor.loads import ALL
from fcmsim.monitor.loads.return_values import CLIPPED
from fcmsim.monitor.view import MAX_CHANNELS, cell, reading, row_states, stored, tabulated, when
from fcmsim.records.timekeeping import UNFAMILIAR

MAX_FIRST = 5  # alarms and gauges among the findings, which must fit a page or a screen
ESTIMATE = "Damage is an estimate from these records and this S-N curve, and no class approval."
RELATIVE = (
    "This damage is relative only: it compares gauges and regimes. For a share of fatigue life, "
    "give the curve's --sn-constant."
)


def ranked(study: Study) -> pd.DataFrame:
    """A row for each gauge: by its gravest alarm, then its share of a limit, damage and peak."""

    def by_gauge(name: str, column: str, how: str) -> Any:
        table = stored(study, name).reindex(columns=["channel", column])
        return table.groupby("channel")[column].agg(how)

    extremes = study.extremes.astype({"channel": str}).set_index("channel")
    table = extremes.reindex(columns=["least", "greatest", "limit_share"]).assign(
        alarm=by_gauge("alarms", "alarm", "first"),
        damage=by_gauge("fatigue", "damage", "sum"),
        peak=by_gauge("events", "peak", "max"),
    )
    table["alarm"] = pd.Categorical(table["alarm"].astype(object), ALARMS[::-1])  # mildest first
    return table.sort_values(["alarm", "limit_share", "damage", "peak"], ascending=False)


def has_many_gauges(study: Study) -> bool:
    return len(stored(study, "extremes")) > MAX_CHANNELS


def shown_gauges(study: Study, titles: list[str]) -> list[str]:
    """Of those that a figure or table could show: all if they are few, or else the worst."""
    if has_many_gauges(study):
        titles = [title for title in ranked(study).index if title in titles]
    return titles[:MAX_CHANNELS]


def most_loaded(study: Study) -> str:
    """The gauge that the findings speak of. An alarm for a gauge's health says nothing of that."""
    order = ["damage", "limit_share", "peak"]
    return str(ranked(study).sort_values(order, ascending=False).index[0])


def _with_regimes(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    """Add the column `regime`: what each row's cluster or state is called."""
    names: dict[Any, str] = {**cluster_names(study), ALL: "all regimes"}
    return table.assign(regime=row_states(table).replace(names))


def own_rows(study: Study, name: str) -> pd.DataFrame:
    """The rows of a table for the most loaded gauge; none if there is no such table."""
    if (table := stored(study, name)).empty or study.extremes.empty:
        return pd.DataFrame()
    own = table[table["channel"] == most_loaded(study)]
    return _with_regimes(study, own) if "state" in own else own


def _longest_span(study: Study, name: str) -> Any:
    """Give the last of a table's `own_rows` for all regimes together, or None."""
    rows = [row for row in own_rows(study, name).itertuples() if row.state == ALL]
    return rows[-1] if rows else None


def gauges(study: Study, most: int) -> list[Block]:
    """Lay out the worst of many gauges."""
    table = ranked(study).dropna(axis=1, how="all")
    used = table.filter(["alarm", "least", "greatest", "limit_share", "peak", "damage"])
    headings = {name: name.replace("limit_share", "of limit") for name in used}
    title = (
        f"The worst {most} of {len(table)} gauges" if most < len(table) else "Gauges, worst first"
    )
    return [tabulated(title, table[:most].reset_index(), {"channel": "gauge"} | headings)]


def _life(study: Study) -> list[str]:
    if (own := own_rows(study, "fatigue")).empty or not (whole := own["damage"].sum()):
        return []
    worst = own.sort_values("damage", ascending=False).itertuples()
    shares = listing((f"{row.regime} {percent(row.damage / whole)}" for row in worst), 5)
    amount, caveat = f"{100 * whole:.3g}% of its fatigue life", ESTIMATE
    if study.settings.sn_constant == 1:
        amount, caveat = f"{whole:.3g}", f"{RELATIVE} {ESTIMATE}"
    gauge = name_and_unit(most_loaded(study))[0]
    time = duration(3600 * own["hours"].sum())
    return [f"{gauge} took the most damage, {amount} in {time}: {shares}. {caveat}"]


def _range(row: Any) -> str:
    return f"{row.low:g}" if row.low == row.high else f"{row.low:g} to {row.high:g}"


def _conditions(study: Study) -> list[str]:
    own = own_rows(study, "context_loads")
    if own.empty or np.isnan(peak := own["peak"].max()):
        return []
    said = []
    for name, ranges in own.dropna(subset="peak").groupby("context"):
        said.append(f"at {name} {_range(ranges.loc[ranges['peak'].idxmax()])}")
        if "damage" in ranges and (whole := ranges["damage"].sum()):
            worst = ranges.loc[ranges["damage"].idxmax()]
            said[-1] += f" ({percent(worst['damage'] / whole)} of the damage at {_range(worst)})"
    title = most_loaded(study)
    which = f"The largest peak at {name_and_unit(title)[0]}"
    if ranked(study)["peak"][title] > peak:
        which += " in a healthy window with a known context"
    return [f"{which}, {reading(peak, title)}, came {' and '.join(said)}."]


def answers(study: Study, asked_only: bool = False) -> list[Block]:
    """How much life was used, what load to expect in the longest span, and in what conditions."""
    said = _life(study)
    asked = not asked_only or study.settings.exposure
    if asked and (row := _longest_span(study, "return_values")):
        said.append(
            f"In {duration(3600 * row.hours)} like this record, expect a peak of "
            f"{reading(row.value, row.channel)} at {name_and_unit(row.channel)[0]} "
            f"(95% interval {digits(row.low)} to {digits(row.high)})."
        )
    if (asked or said) and (row := _longest_span(study, "withheld")):
        if row.reason == CLIPPED:
            said.append(
                f"{name_and_unit(row.channel)[0]} was clipped or over range, so its largest loads "
                "were not measured: its damage is too low, and no peak to expect is given."
            )
        elif asked:
            said.append(
                f"It would take a record of {duration(3600 * row.needed_hours)} to say what peak "
                f"to expect in {duration(3600 * row.hours)}."
            )
    return [*said, *_conditions(study)]


def fatigue(study: Study) -> list[Block]:
    if (own := own_rows(study, "fatigue")).empty:
        return []
    own["share"] = own["damage"] / own["damage"].sum()
    headings = {name: name for name in ("regime", "hours", "cycles", "damage", "share")}
    headings["damage_per_hour"] = "an hour"
    return [tabulated(f"Fatigue at {most_loaded(study)}", own, headings)]


def return_values(study: Study) -> list[Block]:
    if (own := own_rows(study, "return_values")).empty:
        return []
    cells = defaultdict[str, dict[float, str]](dict)
    for row in list[Any](own.itertuples()):
        interval = f"{digits(row.value)} ({digits(row.low)} to {digits(row.high)})"
        cells[row.regime][row.hours] = interval
    spans = sorted({*own["hours"]})
    rows = [[regime, *(found.get(hours, "") for hours in spans)] for regime, found in cells.items()]
    title = f"The largest peak to expect at {most_loaded(study)}, with its 95% interval"
    return [Table(title, ["regime", *(f"in {duration(3600 * hours)}" for hours in spans)], rows)]


def by_context(study: Study) -> list[Block]:
    if (loads := own_rows(study, "context_loads")).empty:
        return []
    spent = _with_regimes(study, study.context)
    figures = loads.filter(["rms", "peak", "damage"])
    blocks: list[Block] = []
    for name, ranges in loads.groupby("context"):
        hours = spent[spent["context"] == name].pivot_table("hours", "low", "regime", "sum")
        rows = [
            [
                _range(row),
                *(cell("hours", x) for x in hours.loc[row.low]),
                *(cell(figure, getattr(row, figure)) for figure in figures),
            ]
            for row in list[Any](ranges.itertuples())
        ]
        headings = [("hours", regime) for regime in hours]
        headings += [(most_loaded(study), figure.replace("rms", "RMS")) for figure in figures]
        blocks.append(Table(f"Regimes and loads against {name}", [str(name), *headings], rows))
    return blocks


def events(study: Study) -> list[Block]:
    table = study.events.copy()
    table["time"] = when(study, table["time"], table["file"])
    names = table["cluster"].map(cluster_names(study))
    table["cluster"] = np.where(table["unfamiliar"], UNFAMILIAR, names)
    headings = {"time": "at", "cluster": "regime", "value": "reading"}
    headings["peak"] = "from the level around it"
    for name in table.filter(study.settings.context):
        table[name] = table[name].map(digits)  # even if one of our own columns has that name
        headings[name] = name
    return [
        tabulated(f"The largest events in {title}", table[table["channel"] == title], headings, 2)
        for title in shown_gauges(study, [*study.extremes["channel"]])
    ]
