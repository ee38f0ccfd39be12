"""Make the tables of a judged record, for `predict` and for the history that `watch` keeps.

The record comes in pieces. Each gives its own tables, and those are merged as they come, so the
memory grows only with the episodes, outages and alarms. A table with a row for each window is
kept in a temporary file.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.common.study import Spool, concatenated
from fcmsim.core.engine.clusters import NO_CLUSTER, Assignment
from fcmsim.monitor import health
from fcmsim.monitor.alarms.kinds import UNFAMILIAR, limit_share
from fcmsim.monitor.alarms.table import alarm_table, episodes, merged
from fcmsim.monitor.judging import Verdicts
from fcmsim.monitor.loads.tables import Tally, with_context
from fcmsim.monitor.model import Model
from fcmsim.monitor.rules import Rules, as_trained
from fcmsim.records import timekeeping
from fcmsim.records.events import MAX_EVENTS
from fcmsim.records.merging import Parts, Tables, combined
from fcmsim.records.reading import piece_rows
from fcmsim.records.regimes import tables as regimes
from fcmsim.records.regimes.metric import Metric
from fcmsim.records.windows.windows import Windows, joined, taken
from fcmsim.store.names import with_names
from fcmsim.tables.dataset import of_windows
from fcmsim.tables.labelled import Novelty, labelled

BY_WINDOW = ("memberships", "rejected")
# The numbers of unfamiliar windows, among those of the regimes. The second lies within the first.
STRANGE, IN_ALARM = -1, -2


def _rejoined(table: pd.DataFrame, keys: list[str], weight: str = "") -> pd.DataFrame:
    """Join each row that `follows` on from another piece to the last there, if they are alike."""
    alike = (table[keys] == table[keys].shift()).all(axis=1)
    return combined(table, (~(alike & table["follows"])).cumsum(), weight)


def _extremes(table: pd.DataFrame) -> pd.DataFrame:
    rows = combined(table, "channel", last_zero="last")
    gauges = table.groupby("channel", sort=False)
    for end, at in (("least", gauges["least"].idxmin()), ("greatest", gauges["greatest"].idxmax())):
        for name in (f"{end}_file", f"{end}_time"):
            rows[name] = table[name][at].array
    return rows.assign(drift=rows["last_zero"] - rows["first_zero"])


def _events(table: pd.DataFrame) -> pd.DataFrame:
    order = np.lexsort([-table["peak"], pd.factorize(table["channel"])[0]])
    return table.iloc[order].groupby("channel").head(MAX_EVENTS)


MERGES: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    "summary": lambda t: combined(t, "cluster", "size", unfamiliar="sum", unfamiliar_share="sum"),
    "loads": lambda t: combined(t, ["cluster", "channel"], "windows"),
    "episodes": lambda t: _rejoined(t, ["cluster", "unfamiliar"], "windows"),
    "outages": lambda t: _rejoined(t, ["reason", "channel"]),
    "days": lambda t: combined(t, ["day", "state", "cluster"]),
    "gauges": lambda t: combined(t, ["channel", "health"]),
    "extremes": _extremes,
    "events": _events,
    "trace": regimes.thinned_trace,
}


def _in_words(alarm: pd.Series) -> str:
    cause = alarm["channel"] or alarm["reason"]
    value = "" if np.isnan(alarm["value"]) else f", {alarm['value']:.5g}"
    return f"{alarm['alarm']} at {alarm['time']}: {cause}{value}"


def _summary(shares: pd.DataFrame, loads: pd.DataFrame, tables: Tables) -> pd.DataFrame:
    """The summary is all that --format csv prints, so it tells of outages and alarms too."""
    whole = tables["availability"]["seconds"].sum() or np.nan
    lost, alarms = tables["availability"][1:], tables["alarms"]
    summary = shares.merge(loads, how="left")
    return summary.assign(
        unfamiliar_share=summary.pop("unfamiliar_share") / whole,
        share=summary["share"] / whole,
        no_data_share=lost["share"].sum(),
        no_data_reason="; ".join(map(timekeeping.cause, lost["state"], lost["channel"])),
        alarms=len(alarms),
        gravest_alarm=_in_words(alarms.iloc[0]) if len(alarms) else "",
    )


def _tables_of_a_piece(
    windows: Windows, verdicts: Verdicts, model: Model, metric: Metric | None
) -> Tables:
    usable = windows.usable
    labels = verdicts.labels[usable]
    data = as_trained(of_windows(windows), model)
    typicalities = verdicts.typicalities[usable] if verdicts.typicalities.size else None
    samples = Assignment(verdicts.memberships[usable], labels, np.nan, typicalities)
    strange = Novelty(verdicts.unfamiliar[usable], verdicts.score[usable], verdicts.reason[usable])
    tables = labelled(data, model.clusters, samples, strange, metric)
    said = {"alarm": verdicts.alarm[usable], "left_out": verdicts.left_out[usable]}
    memberships = tables["memberships"].join(pd.DataFrame(said, dtype="category"))
    tables["memberships"] = with_context(memberships, windows)
    tables["gauges"] = health.table(windows, verdicts.health)
    tables["alarms"] = episodes(windows, verdicts, timekeeping.time_axis(windows))
    follows = windows.timeline["follows"][:1].any()
    for name, first in (("episodes", usable[:1].all()), ("outages", not usable[:1].all())):
        tables[name]["follows"] = (tables[name].index == 0) & follows & first

    # Shares are in seconds until the whole time is known.
    shares = tables["clusters"]
    for name, own in (("share", ~strange.unfamiliar), ("unfamiliar_share", strange.unfamiliar)):
        seconds = np.bincount(labels - NO_CLUSTER, windows.seconds[usable] * own, len(shares) + 1)
        shares[name] = seconds[shares["cluster"]]
    return tables | {"summary": shares}


def _sampled(windows: Windows, numbers: Array, sample: Windows | None) -> Windows:
    """With what the spectra need. Of a long record, each regime keeps a random sample."""
    lots = pd.util.hash_array(windows.timeline["clock"].to_numpy())
    unused: dict[str, Any] = {
        name: getattr(windows, name)[..., :0] for name in ("X", "shapes", "probes")
    }
    windows = replace(windows, extras={"number": numbers, "lot": lots}, clocks={}, **unused)
    if sample is None:
        return windows
    both = joined([sample, windows])
    rank = pd.Series(both.extras["lot"]).groupby(both.extras["number"]).rank("first")
    return taken(both, rank.to_numpy() <= piece_rows(both.recipe) // 2)


def _spectra(sample: Windows, totals: pd.DataFrame) -> tuple[pd.DataFrame, Tables]:
    """The loads of the regimes, and the tables of spectra and of what is unfamiliar."""
    numbers = sample.extras["number"][sample.usable]
    loads, spectra = regimes.loads(sample, numbers.clip(STRANGE), totals)
    # Those that are marked by chance would drown the few that raised an alarm.
    in_alarm = totals[totals["cluster"] == STRANGE].assign(cluster=IN_ALARM)
    spectra = concatenated([spectra, regimes.loads(sample, numbers, in_alarm)[1]])
    is_known = spectra["cluster"] > 0
    strange = spectra[~is_known].reset_index(drop=True)
    strange["alarm"] = strange.pop("cluster") == IN_ALARM
    return loads, {
        "cluster_spectra": spectra[is_known].reset_index(drop=True),
        "unfamiliar_loads": loads[loads["cluster"] == STRANGE].drop(columns="cluster"),
        "unfamiliar_spectra": strange,
    }


class RecordTables:
    """Takes the pieces of a record in the order of time, and gives the tables of the whole.

    With `for_a_report`, what no report shows of a long record is left out: the tables with a row
    for each window, and where within its window an episode begins.
    """

    def __init__(self, rules: Rules, for_a_report: bool = False) -> None:
        self.rules = rules
        self.for_a_report = for_a_report
        self.loads = Tally(rules.settings, rules.recipe.channels)
        self.parts = Parts(
            MERGES | {"alarms": partial(merged, window_seconds=rules.window_seconds)}
        )
        self.spool = Spool()
        self.by_window: dict[str, list[Callable[[], pd.DataFrame]]] = defaultdict(list)
        self.sample: Windows | None = None
        self.windows = 0  # that are usable
        self.elapsed = 0.0

    def add(self, windows: Windows, verdicts: Verdicts, **columns: Array) -> None:
        """`columns` are added to the table `memberships`."""
        model = self.rules.model
        if windows.elapsed is not None:
            windows = replace(windows, elapsed=self.elapsed)
            last_start = timekeeping.time_axis(windows).start.max(initial=0)
            self.elapsed = last_start + windows.recipe.step / windows.recipe.rate
        brief = self.for_a_report and (self.sample or windows.goes_on)
        tables = _tables_of_a_piece(windows, verdicts, model, None if brief else model.metric)
        tables["trace"]["window"] += self.windows
        self.windows += len(windows.X)
        numbers = np.where(verdicts.unfamiliar, STRANGE, verdicts.labels - NO_CLUSTER)
        self.parts.add(tables | {"loads": regimes.totals(windows, numbers[windows.usable])})
        self.loads.add(windows, tables["memberships"], verdicts.health == 0)
        numbers[verdicts.raised(UNFAMILIAR)[:, 0]] = IN_ALARM
        self.sample = _sampled(windows, numbers, self.sample)
        tables["memberships"] = tables["memberships"].assign(**columns)
        by_window = {} if brief else {name: tables[name] for name in BY_WINDOW}
        for name, table in with_names(by_window, model.names).items():
            self.by_window[name].append(self.spool.keep(table))

    def tables(self, *other_alarms: pd.DataFrame) -> Tables:
        """All but those in `by_window`."""
        assert self.sample
        rules, tables = self.rules, self.parts.tables()
        for name in ("episodes", "outages"):
            del tables[name]["follows"]
        usable = tables["summary"][["share", "unfamiliar_share"]].to_numpy().sum()
        tables["availability"] = timekeeping.availability(usable, tables["outages"])
        gauges = tables["gauges"]
        gauges["share"] = gauges["seconds"] / gauges.groupby("channel")["seconds"].transform("sum")
        own = tables["alarms"]
        alarms = concatenated([own, *other_alarms]).reindex(columns=own.columns)
        axis = timekeeping.time_column(tables["trace"])
        tables["alarms"] = alarm_table(alarms, rules.window_seconds, axis)
        loads, spectra = _spectra(self.sample, tables.pop("loads"))
        tables["summary"] = _summary(tables["summary"], loads, tables)
        tables |= spectra | self.loads.tables()
        for name in ("extremes", "half_hours"):
            c = pd.Categorical(tables[name]["channel"], rules.recipe.channels).codes
            readings = tables[name][["least", "greatest"]].to_numpy(float).T
            tables[name]["limit_share"] = limit_share(*readings, *rules.limits[:, c])
            if name == "extremes" and (usual := rules.model.gauges) and usual.least is not None:
                tables[name]["training_least"] = usual.least[c]
                tables[name]["training_greatest"] = usual.least[c] + usual.span[c]
        return with_names(tables, rules.model.names)
