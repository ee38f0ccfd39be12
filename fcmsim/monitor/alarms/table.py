"""Join the windows that raise an alarm into episodes, and make the table `alarms` of those.

Each gauge has its own episodes, so that one which is always in alarm hides no other's. `merged`
takes rows and gives rows, so it also joins the episodes of a record's pieces, or of two polls.
"""

import statistics
from itertools import repeat

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.monitor.alarms import incidents, kinds
from fcmsim.monitor.alarms.checks import PEAK
from fcmsim.monitor.alarms.persistence import AMONG, Persistence
from fcmsim.monitor.judging import Verdicts
from fcmsim.records.timekeeping import Axis, lengths, times_at
from fcmsim.records.windows.windows import Windows
from fcmsim.tables.labelled import Novelty

COLUMNS = ["incident", "alarm", "file", "time", "start", "end", "channel", "value", "reason"]
SUDDEN = [kinds.OVERLOAD, kinds.STEP]  # each is an event of its own, unless they touch
LASTING = [kinds.LEVEL, kinds.INTENSITY, kinds.LOST]  # whose value is a mean
TOUCHING = 1e-3  # seconds


def merged(rows: pd.DataFrame, window_seconds: float) -> pd.DataFrame:
    """Join the rows of one kind and gauge that lie within the pause of each other.

    A row spans `first_at` to `last_at`, of which its `value` holds for `held` seconds. Columns
    that are not named here are taken from an episode's first row.
    """
    rows = rows.sort_values("first_at", kind="stable", ignore_index=True)
    kind = rows["alarm"]
    lasting = kind.isin(LASTING)
    # A level that is too high is not the one that is too low, nor is a step the step back.
    keys = [kind, rows["channel"], rows["reason"].where(lasting, "")]
    keys.append((kind == kinds.STEP) & (rows["value"] > 0))
    reached = rows["last_at"].groupby(keys).cummax().groupby(keys).shift()
    pause = np.where(kind.isin(SUDDEN), TOUCHING, incidents.PAUSE * window_seconds)
    begins = ~(rows["first_at"] <= reached + pause)
    episode = rows.index.to_series().where(begins).groupby(keys).ffill().to_numpy(int)

    found = rows[begins].copy()
    score = rows["score"].fillna(np.inf)
    is_overload = kind == kinds.OVERLOAD
    commonest = rows["held"].groupby([episode, rows["reason"]]).transform("sum")
    # These columns come from the row that ranks highest.
    for columns, rank in (
        (["last_at", "end"], rows["last_at"]),
        (["score", "value"], score),
        (["file", "time", "at"], score.where(is_overload, 0)),
        (["reason", "words"], score.where(is_overload, commonest)),
    ):
        found[columns] = rows.loc[rank.groupby(episode).idxmax(), columns].set_axis(found.index)
    found["seconds"] = (found["last_at"] - found["first_at"]).round(6)
    held = rows["held"].groupby(episode).sum()
    found["held"] = held.where(found["alarm"] != kinds.LOST, found["seconds"])
    mean = (rows["value"] * rows["held"]).groupby(episode).sum() / found["held"]
    found["value"] = mean.where(lasting[begins], found["value"])
    return found.reset_index(drop=True)


def episodes(windows: Windows, verdicts: Verdicts, axis: Axis) -> pd.DataFrame:
    """Give the episodes among some windows. One may be dated from before the first of them."""
    recipe = windows.recipe
    step = recipe.step / recipe.rate
    raised: tuple[Array, ...] = np.nonzero(verdicts.alarms)
    row, kind, c = raised
    alarm = np.array(kinds.OF_WINDOWS)[kind]
    lead = verdicts.leads[raised]
    whole = np.flatnonzero(windows.whole)
    place = np.searchsorted(whole, row) - lead
    first = np.where(lead > 0, np.append(whole, 0)[place.clip(0)], row)
    earlier = step * place.clip(None, 0)  # the part of its lead that lies before these windows
    after = earlier + verdicts.offsets[raised]

    each = np.arange(len(row))  # stands for the times, which are worded once the rows are few
    columns = {
        "alarm": alarm,
        "channel": np.where(alarm == kinds.UNFAMILIAR, "", np.array(recipe.channels)[c]),
        "file": windows.timeline["file"].to_numpy()[first],
        "first_at": axis.start[first] + earlier,
        "last_at": axis.end[row],
        "at": axis.start[first] + after,
        "held": step * (1 + lead),
        "value": verdicts.values[raised],
        "score": verdicts.scores[raised],
        "reason": [*map(verdicts.reason_for, row, kind, c, repeat(recipe.channels))],
        "words": verdicts.words[raised],
    }
    rows = pd.DataFrame(columns).assign(time=each, start=each, end=each)
    found = merged(rows, recipe.window / recipe.rate)
    cause, start, end = found[["time", "start", "end"]].to_numpy(int).T
    return found.assign(
        time=times_at(windows, first[cause], after[cause]),
        start=times_at(windows, first[start], earlier[start]),
        end=times_at(windows, row[end], lengths(windows)[row[end]]),
    )


def alarm_table(found: pd.DataFrame, window_seconds: float, axis_title: str) -> pd.DataFrame:
    """Make the table of merged episodes: by kind, overloads by their score and others by time.

    Rows of a source that is silent or unread may be among them, with no `first_at`.
    """
    kind = found["alarm"]
    first_at, last_at = found[["first_at", "last_at"]].to_numpy(float).T
    # The columns say which gauge it is, so the reason of these says only what they do not.
    reason = found["reason"].mask(found["words"].isin([PEAK, kinds.STEP]), "")
    lost = found[kind == kinds.LOST]
    reason[lost.index] = [w + incidents.share_lost(x) for w, x in lost[["words", "value"]].values]
    table = found.assign(
        incident=incidents.numbers(kind.to_numpy(str), first_at, last_at, window_seconds),
        reason=reason,
    )
    score = found["score"].astype(float).fillna(np.inf).where(kind == kinds.OVERLOAD, 0)
    order = np.lexsort([-score, kind.map(kinds.ALARMS.index).to_numpy(int)])
    table = table.iloc[order][[*COLUMNS, "score", "seconds", "at"]]
    return table.rename(columns={"at": axis_title}).reset_index(drop=True)


def alarms_of_rows(novelty: Novelty, run: int) -> pd.DataFrame:
    """Make a table's `alarms`, of its runs of unfamiliar rows. Rows are counted from 1."""
    rows = np.flatnonzero(novelty.unfamiliar)
    # Most rows are familiar, and a longer stretch of them than the rule looks back adds nothing.
    places = np.diff(rows, prepend=0).clip(max=AMONG * run).cumsum()
    holds = np.bincount(places)[:, None] > 0
    rule = Persistence(np.ones(len(holds), bool), np.arange(len(holds)) > 0, run)
    raised = rule.raised(holds)
    lead = rule.lead(holds & ~raised)[places, 0]
    rows = rows[raised[places, 0]]
    first = rows - lead[raised[places, 0]]
    incident = incidents.numbers(np.array([kinds.UNFAMILIAR]), first, rows + 1, 1)
    begins = np.flatnonzero(np.diff(incident, prepend=0))
    reasons = np.split(np.asarray(novelty.reason[rows]), begins)[1:]
    return pd.DataFrame(
        {
            "incident": incident[begins],
            "alarm": kinds.UNFAMILIAR,
            "start": first[begins] + 1,
            "end": np.maximum.reduceat(rows, begins) + 1,
            "reason": np.array([statistics.mode(own) for own in reasons], object),
            "score": np.maximum.reduceat(novelty.score[rows], begins),
        }
    )
