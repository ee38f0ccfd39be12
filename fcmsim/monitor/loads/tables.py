"""Make the tables of a record's loads, which `cluster`, `predict` and a history share.

Each piece of a record is tallied once its regimes are known. Tallies add up, and do not grow with
the record, but for a row for each half hour.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.monitor.alarms.persistence import share_around
from fcmsim.monitor.loads import CODES, UNCLASSIFIED, fatigue, return_values
from fcmsim.records.events import find_peaks
from fcmsim.records.merging import Parts, Tables, by_gauge, combined
from fcmsim.records.rainflow import sn_curves
from fcmsim.records.settings import Loads, exposure_hours
from fcmsim.records.timekeeping import KNOWN, UNFAMILIAR, Axis, find_stretches, time_axis
from fcmsim.records.windows.windows import Windows

PERIOD = 1800  # seconds
MAX_RANGES = 10  # of one slow channel: about as many rows as a reader takes in
RANGE = ["context", "low", "high"]
HALF_HOUR = ["start", "channel"]


def _summed(*keys: str) -> Callable[[pd.DataFrame], pd.DataFrame]:
    return lambda table: table.groupby(list(keys), observed=True, as_index=False).sum()


def _pooled(table: pd.DataFrame) -> pd.DataFrame:
    """Merge the rows of each half hour. Each row's `rms` is about its own `mean`."""
    weighted = table.assign(mean=table["mean"] * table["seconds"])
    sums = weighted.groupby(HALF_HOUR).transform("sum")
    means = sums["mean"] / sums["seconds"]
    rms = np.hypot(table["rms"], table["mean"] - means)
    return combined(table.assign(rms=rms), HALF_HOUR, "seconds")


MERGES: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    "exposure": _summed("channel", "code"),
    "peaks": return_values.thinned,
    "half_hours": _pooled,
    "fatigue": _summed("channel", "code"),
    "cycles": _summed("channel", "code", "range"),
    "damage": fatigue.thinned,
    "context": lambda table: combined(table, [*RANGE, "channel", "code"], "windows"),
}


def _in_ranges(table: pd.DataFrame, widths: list[int]) -> pd.DataFrame:
    """Widen the `low` and `high` of one slow channel to one of `widths` times a power of ten.

    A few distinct values are their own ranges.
    """
    low, widest = table["low"], (table["high"] - table["low"]).max()
    if not widest > 0 and low.nunique() <= MAX_RANGES:
        return table
    least = round(max(np.ptp(low) / MAX_RANGES, widest), 12)
    round_widths = np.array(widths) * 10 ** np.floor(np.log10(least))
    width = round_widths[np.searchsorted(round_widths[:-1], least)]
    steps = np.floor((low / width).round(9))
    return table.assign(low=(steps * width).round(9), high=((steps + 1) * width).round(9))


def _in_words(table: pd.DataFrame) -> pd.DataFrame:
    """`cluster`, which only a known state has, and `state` take the place of `code`."""
    if "code" in table:
        place, codes = table.columns.tolist().index("code"), table.pop("code").astype(float)
        states = codes.map({code: state for state, code in CODES.items()})
        table.insert(place, "state", states.astype(object).fillna(KNOWN).astype(str))
        table.insert(place, "cluster", codes.where(states.isna()))
    return table.astype({"channel": str} if "channel" in table else {}).reset_index(drop=True)


def _half_hours(windows: Windows, axis: Axis) -> pd.DataFrame:
    """A row counts in the half hour of its middle. `seconds` is the time with data."""
    stats = windows.stats
    start = (axis.start + axis.end)[:, None] / 2 // PERIOD * PERIOD
    measured = np.isfinite(stats.mean) & (stats.fault == 0)
    table = by_gauge(
        windows.recipe.channels,
        start=start.astype("datetime64[s]") if axis.dated else start,
        seconds=windows.seconds[:, None] * measured,
        mean=stats.mean,
        rms=stats.rms,
        least=stats.least,
        greatest=stats.greatest,
    )
    return _pooled(table)


def _as_stored(half_hours: pd.DataFrame) -> pd.DataFrame:
    table = half_hours.dropna(subset="least").set_index(HALF_HOUR).sort_index().reset_index()
    if table["start"].dtype.kind == "M":
        table["start"] = table["start"].dt.strftime("%Y-%m-%d %H:%M:%S")
    return table.rename(columns={"rms": "deviation"}).round({"seconds": 6})


def _by_context(table: pd.DataFrame) -> Tables:
    """Give the hours in each state, and each gauge's loads, in a few round ranges."""
    each = [_in_ranges(own, [1, 2, 5, 10]) for _, own in table.groupby("context")]
    table = pd.concat(each).sort_values(RANGE, kind="stable")
    first_gauge = table["channel"].cat.codes == 0  # the hours are alike for all
    hours = table.loc[first_gauge, [*RANGE, "code", "hours"]]
    keys = [*RANGE, "channel"]
    loads = combined(table, keys, "windows").filter([*keys, "rms", "peak", "damage"])
    return {"context": _summed(*RANGE, "code")(hours), "context_loads": loads}


class Tally:
    """Takes the pieces of a record in the order of time, and gives the tables of the whole."""

    def __init__(self, settings: Loads, channels: list[str]) -> None:
        self.hours = exposure_hours(settings.exposure) if settings.exposure else None
        curves = enumerate(sn_curves(settings, channels))
        self.counters = [fatigue.CycleCounter(c, curve) for c, curve in curves]
        self.parts = Parts(MERGES)

    def add(
        self, windows: Windows, memberships: pd.DataFrame, healthy: Array | bool = True
    ) -> None:
        """`healthy` is rows × channels, where a model has judged the gauges."""
        channels = windows.recipe.channels
        axis = time_axis(windows)
        stretches = find_stretches(windows, axis)
        peaks = find_peaks(windows, stretches)
        nearest = np.full(len(axis.start), CODES[UNCLASSIFIED])
        nearest[windows.usable] = memberships["cluster"]
        unfamiliar = np.zeros(len(nearest), bool)
        unfamiliar[windows.usable] = memberships.get("unfamiliar", False)
        codes = np.where(unfamiliar, CODES[UNFAMILIAR], nearest)
        # A regime's largest peaks are often unfamiliar for their size, and must stay in its tail.
        lasting = share_around(unfamiliar, 4 * windows.recipe.lag + 1) > 1 / 2
        peak_codes = np.where(lasting, codes, nearest)
        trusted = windows.measured & healthy

        tables = return_values.tally(windows, axis, peaks, peak_codes, trusted)
        tables["half_hours"] = _half_hours(windows, axis)
        loads = {
            "windows": trusted,
            "rms": windows.stats.rms,
            "peak": np.where(trusted, peaks.size, np.nan),
        }
        if self.counters and "damage" in windows.extras:
            counted = (
                counter.tally(windows, axis, stretches, codes, peaks.size)
                for counter in self.counters
            )
            each, damage = zip(*counted, strict=True)
            keys = pd.Categorical(channels, channels)
            for name in each[0]:
                table = pd.concat([own[name] for own in each], keys=keys, names=["channel"])
                tables[name] = table.reset_index(0)
            loads["damage"] = np.column_stack(damage)
        self.parts.add(tables)

        hours = windows.seconds[:, None] / 3600
        for name, values in windows.context.items():
            table = by_gauge(
                channels, low=values[:, None], code=codes[:, None], hours=hours, **loads
            )
            known = table[table["low"].notna() & (table["hours"] > 0)]
            # These ranges are so fine that the whole record's are made of them.
            ranges = _in_ranges(known.assign(context=name, high=known["low"]), [1])
            self.parts.add({"context": ranges})

    def tables(self) -> Tables:
        found = self.parts.tables()
        found = return_values.tables(found.pop("exposure"), found.pop("peaks"), self.hours) | found
        found["half_hours"] = _as_stored(found["half_hours"])
        if "fatigue" in found:
            # A gauge adds no hours while it is stuck, but the reading it holds may end a cycle.
            table = found["fatigue"].query("hours > 0 or damage > 0")
            hours = table["hours"].replace(0, np.nan)
            found["fatigue"] = table.assign(damage_per_hour=table["damage"] / hours)
        if len(context := found.pop("context", pd.DataFrame())):
            found |= _by_context(context)
        return {name: _in_words(table) for name, table in found.items()}


def with_context(memberships: pd.DataFrame, windows: Windows) -> pd.DataFrame:
    context = {name: values[windows.usable] for name, values in windows.context.items()}
    return memberships.join(pd.DataFrame(context)).copy()


def with_loads(tables: Tables, windows: Windows, settings: Loads) -> Tables:
    """Add the loads of a record that is held whole."""
    tally = Tally(settings, windows.recipe.channels)
    tally.add(windows, tables["memberships"])
    return tables | tally.tables() | {"memberships": with_context(tables["memberships"], windows)}
