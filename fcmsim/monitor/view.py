"""What is said of a record besides its clusters: alarms, availability, days and events."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.common import listing, plural
from fcmsim.common.layout import Block, Table
from fcmsim.common.study import Study
from fcmsim.common.words import cluster_names, digits, duration, name_and_unit, percent
from fcmsim.io.times.clock import UNIX_TIMES
from fcmsim.monitor.alarms import incidents
from fcmsim.monitor.alarms.calibration import FALSE_ALARMS
from fcmsim.monitor.alarms.checks import about_gauge
from fcmsim.monitor.alarms.kinds import LOST
from fcmsim.monitor.health import WORDS, Health
from fcmsim.records.timekeeping import KNOWN, NO_DATA, UNFAMILIAR, time_column
from fcmsim.records.timekeeping import cause as cause
from fcmsim.records.windows.windows import LEFT_OVER

MAX_DAYS = 100  # beyond so many, hours are given by month
MIN_HOURS = 0.5  # of a record that is worth a table of them
MAX_OUTAGES = 10
MAX_CHANNELS = 4  # that are each shown in full; of more, only the worst are
DRIFT = "Zero drift is how far a gauge's mean in quiet windows moved from the start to the end."
# How the numbers of a column are written, in any table. All others have three digits.
WRITTEN: dict[str, Callable[[Any], str]] = {
    "share": percent,
    "limit_share": percent,
    "seconds": duration,
    "drift": partial(digits, count=2),
    "before": partial(digits, count=4),
    "after": partial(digits, count=4),
    "hours": "{:,.2f}".format,
    "cycles": "{:,.0f}".format,
    "windows": "{:,}".format,
    "damage": "{:.3g}".format,
    "damage_per_hour": "{:.3g}".format,
}


def cell(column: str, value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if pd.isna(value) else WRITTEN.get(column, digits)(value)


def tabulated(title: str, table: pd.DataFrame, headings: dict[Any, Any], keys: int = 1) -> Table:
    """Lay out the columns of a table that have `headings`."""
    rows = [[cell(name, row[name]) for name in headings] for row in table.to_dict("records")]
    return Table(title, [*headings.values()], rows, keys)


def stored(study: Study, name: str) -> pd.DataFrame:
    """Give a table of a result, which is empty if the result has none of that name."""
    return study.tables.get(name, pd.DataFrame())


def moment(time: Any) -> str:
    """A time as a table has it: a stamp, seconds since 1970, or seconds on the file's own clock."""
    if pd.isna(time):
        return ""
    try:
        seconds = float(time)
    except ValueError:
        whole, _, fraction = str(time).removesuffix("Z").replace("T", " ").partition(".")
        return f"{whole}.{fraction[:3]}".rstrip("0").rstrip(".") if fraction else whole
    if UNIX_TIMES[0] < seconds < UNIX_TIMES[1]:
        return moment(pd.Timestamp(round(seconds * 1000), unit="ms").isoformat())
    return f"{seconds:.3f}".rstrip("0").rstrip(".") + " s"


def reading(value: float, channel: str) -> str:
    return f"{digits(value)} {name_and_unit(channel)[1]}".strip()


def when(study: Study, times: pd.Series, files: pd.Series) -> list[str]:
    """Word some times. Without a date, a time says nothing unless its file is known."""
    several = len(study.read) > 1 and "clock" not in study.trace
    pairs = zip(map(moment, times), files.astype(object).fillna(""), strict=True)
    return [f"{file}, {time}" if several and file else time for time, file in pairs]


def _faulty_gauges(study: Study) -> list[Block]:
    worst = sorted(stored(study, "gauges").to_dict("records"), key=lambda row: -row["share"])
    said = [
        f"{name_and_unit(row['channel'])[0]} {row['health']} {percent(row['share'])}"
        for row in worst
        if row["health"] != WORDS[Health.HEALTHY]
    ]
    if not said:
        return []
    return [f"Gauges that were not healthy, by share of the windows: {listing(said, 8)}."]


def _alarms(study: Study) -> list[incidents.Alarm]:
    """Give the rows of `alarms` in the order of time, each starting at its cause."""
    table = study.alarms.astype(object).fillna({"channel": "", "reason": "", "score": 0})
    table["start"] = when(study, table["time"], table["file"])
    found = []
    for row in list[Any](table.sort_values(time_column(table), kind="stable").itertuples()):
        reason, value = row.reason, row.value
        if row.alarm == LOST:  # its reason has the share already, and not the gauge
            reason, value = about_gauge(row.channel, reason), np.nan
        named = row.incident, row.alarm, row.channel, row.file, reason
        found.append(incidents.Alarm(*named, row.start, None, row.seconds, value, row.score))
    return found


def _alarms_of_rows(table: pd.DataFrame, most: int) -> Table:
    rows = [
        [f"{row.start:,} to {row.end:,}", str(row.alarm), str(row.reason)]
        for row in table[:most].itertuples()
    ]
    title = plural(len(table), "incident") + f". The first {most} are shown" * (len(table) > most)
    return Table(title, ["rows", "alarm", "what"], rows, keys=2)


def alarms(study: Study, most: int) -> list[Block]:
    """Lay out the gravest incidents."""
    if "episodes" not in study.tables:
        # A table's rows may be in any order, so their runs are shown only with --alarm.
        if not dict(study.settings).get("alarm"):
            return []
        return [_alarms_of_rows(study.alarms, most) if len(study.alarms) else "No alarms."]
    if "alarms" not in study.tables:
        return []
    blocks: list[Block] = ["No alarms."]
    if len(study.alarms):
        blocks = incidents.shown(_alarms(study), most)
    if muted := study.settings.mute:
        blocks.append(f"Muted: {listing(muted)}.")
    return blocks + _faulty_gauges(study)


def each_alarm(study: Study, most: int) -> list[Block]:
    """List the gravest alarms, if there are several."""
    if (count := len(stored(study, "alarms"))) < 2:
        return []
    rows = [
        [str(alarm.incident), str(alarm.start), alarm.alarm, incidents.describe(alarm)]
        for alarm in sorted(_alarms(study), key=incidents.gravity)[:most]
    ]
    title = plural(count, "alarm") + f", of which {most} are shown" * (count > most)
    return [Table(title, ["incident", "at", "alarm", "what"], rows, keys=3)]


def sensitivity(study: Study) -> list[Block]:
    """Say how small a change the model's alarms will see, and where training was too short."""
    if (table := stored(study, "sensitivity")).empty:
        return []
    rows = []
    too_short = []
    for channel, level, ratio, is_too_short in table.to_numpy():
        name = name_and_unit(channel)[0]
        times = "none" if np.isnan(ratio) else f"{digits(ratio, 2)} times"
        rows.append([name, reading(level, channel), times])
        if is_too_short:
            too_short.append(name)
    title = "The smallest lasting change that will raise an alarm"
    title += " (sensitivity.csv has all gauges)" * (len(table) > MAX_CHANNELS)
    said = f"At most 1 in {1 / FALSE_ALARMS:,.0f} unchanged windows will raise one."
    if too_short:
        said = (
            f"Training was too short to show how far {listing(too_short, 6)} may "
            "wander, so small changes will be missed there, and drift may raise an alarm."
        )
    said += " In a waveform, only a rise of the RMS counts."
    return [Table(title, ["gauge", "level", "RMS"], rows[:MAX_CHANNELS]), said]


def extremes(study: Study) -> list[Block]:
    if (table := stored(study, "extremes").copy()).empty:
        return []
    headings: dict[str, Any] = {"channel": "channel"}
    for end in ("least", "greatest"):
        table[f"{end}_at"] = when(study, table[f"{end}_time"], table[f"{end}_file"])
        headings |= {end: (end, "reading"), f"{end}_at": (end, "at")}
    headings["drift"] = "zero", "drift"
    if "limit_share" in table.dropna(axis=1, how="all"):
        headings["limit_share"] = "of", "limit"
    return [tabulated("Over the whole time", table, headings), DRIFT]


def missing_time(study: Study) -> list[Block]:
    """For `cluster`, whose shares are of its windows."""
    lost = stored(study, "availability")[1:]
    if lost.empty or lost["share"][lost["state"] != LEFT_OVER].sum() < 0.01:
        return []
    causes = listing(map(cause, lost["state"], lost["channel"]), 5)
    return [
        f"These are shares of the usable windows. {percent(lost['share'].sum())} of the whole "
        f"time has no data: {causes}."
    ]


def overview(study: Study) -> list[Block]:
    """The period that a report covers."""
    table, trace = study.availability, study.trace
    whole = table["seconds"].sum()
    if not whole:
        return ["No window is complete yet."]
    titles = study.extremes["channel"]
    gauges = plural(len(titles), "gauge") if len(titles) > MAX_CHANNELS else listing(titles)
    said = f"{duration(whole)} of {gauges or 'record'}"
    if "clock" in trace:
        first = pd.Timestamp(round(min([*trace["clock"], *study.outages["clock"]])), unit="s")
        ends = [*study.episodes["end"], *study.outages["end"]]
        clock = "on the logger's clock"
        if re.fullmatch(r".*Z|[\d.]+", str(ends[-1])):  # a zone, or seconds since 1970
            clock = "UTC"
        said += f", from {first} to {max(map(moment, ends))} {clock}"
    return [f"{said}. Usable data cover {percent(table['share'].iloc[0])} of that time."]


def availability(study: Study) -> list[Block]:
    rows = [
        [cause(row.state, row.channel), duration(row.seconds), percent(row.share)]
        for row in study.availability.itertuples()
    ]
    blocks: list[Block] = [Table("Availability", ["data", "time", "share"], rows)]
    if len(outages := study.outages[study.outages["reason"] != LEFT_OVER]):
        longest = outages.nlargest(MAX_OUTAGES, "seconds").sort_index()
        longest["cause"] = [*map(cause, longest["reason"], longest["channel"])]
        longest["from"] = when(study, longest["start"], longest["file"])
        title = "Outages"
        if len(outages) > MAX_OUTAGES:
            title = f"The longest {MAX_OUTAGES} of {len(outages):,} outages"
        headings = {"cause": "cause", "from": "from", "seconds": "for"}
        blocks.append(tabulated(title, longest, headings, keys=2))
    return blocks


def row_states(table: pd.DataFrame) -> pd.Series:
    """Give each row's cluster if its state is known, and otherwise that state."""
    return table["cluster"].astype(object).where(table["state"] == KNOWN, table["state"].to_numpy())


def hours_by_day(study: Study) -> pd.DataFrame:
    """Days × states. A state is a cluster's number, or UNFAMILIAR or NO_DATA."""
    table = study.days
    day = table["day"].astype(str)
    if "clock" in study.trace and day.nunique() > MAX_DAYS:
        day = day.str[:7]
    hours = pd.crosstab(day, row_states(table), table["hours"], aggfunc="sum").fillna(0)
    return hours.loc[day.unique()].filter([*cluster_names(study), UNFAMILIAR, NO_DATA])


def days(study: Study) -> list[Block]:
    if study.days["hours"].sum() < MIN_HOURS:
        return []
    hours = hours_by_day(study).rename(columns=cluster_names(study))
    if len(hours) > 1:
        hours.loc["all"] = hours.sum()
    rows = [[str(day), *(f"{x:,.2f}" if x else "" for x in row)] for day, row in hours.iterrows()]
    return [Table("Hours in each regime", ["day", *hours], rows)]
