"""Group alarms into incidents, and word them. `status` uses this too, so it loads no pandas."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fcmsim.common import Array, listing, plural
from fcmsim.common.layout import Block, Table
from fcmsim.common.words import digits, duration, name_and_unit
from fcmsim.monitor.alarms.kinds import ALARMS, CLIPPED, INTENSITY, LEVEL, LOST, OVERLOAD, STEP

PAUSE = 24  # windows' lengths, within which alarms belong together
MAX_GAUGES = 3  # that are named in a list


@dataclass(frozen=True)
class Alarm:
    """An episode. Its `start` and `end` are on the logger's clock, where that is known."""

    incident: int
    alarm: str
    channel: str | None
    file: str
    reason: str
    start: str | float | None
    end: str | float | None
    seconds: float
    peak: float | None  # a reading, a change of level, a ratio, a share or a score
    score: float | None  # as a multiple of its limit; None for a gauge at its rail
    lasts: bool = False
    acknowledged: bool = False
    time: str | float | None = None  # of its cause, such as an overload's peak


def numbers(alarms: Array, first_at: Array, last_at: Array, window_seconds: float) -> Array:
    """Number each alarm's incident, from 1 in the order of time. One with no time has its own.

    An alarm joins the incident that is going on, or ended within the pause. A faulty gauge may
    stay so for weeks, so only the beginning of its fault counts.
    """
    order = np.argsort(first_at, kind="stable")
    ends = np.where(np.isin(alarms, [LOST, CLIPPED]), first_at, last_at)[order]
    reached = np.append(-np.inf, np.maximum.accumulate(ends))[:-1]
    joins = first_at[order] <= reached + PAUSE * window_seconds
    return np.asarray(np.cumsum(~joins)[np.argsort(order)])


def gravity(alarm: Alarm) -> tuple[bool, int, float]:
    """Sort the alarms that wait first, then by kind, and then the furthest past its limit."""
    return alarm.acknowledged, ALARMS.index(alarm.alarm), -(alarm.score or np.inf)


def describe(alarm: Alarm) -> str:
    """Say what happened."""
    name, unit = name_and_unit(alarm.channel or "")
    value = np.nan if alarm.peak is None else alarm.peak
    amount = f"{digits(abs(value) if alarm.alarm == LEVEL else value)} {unit}".strip()
    length = f", for {duration(alarm.seconds)}" if alarm.seconds else ""
    if alarm.alarm == OVERLOAD and (alarm.score or not alarm.reason):
        return f"{name} read {amount}"
    if alarm.alarm in (OVERLOAD, CLIPPED):
        return alarm.reason + (f" at {amount}" if abs(value) < np.finfo(float).max else "")
    words = {
        STEP: f"{name} moved by {amount}",
        LEVEL: f"{alarm.reason} by {amount}{length}",
        INTENSITY: f"{alarm.reason}, {value:.1f} times the usual{length}",
        LOST: f"{alarm.reason}{share_lost(value)}{length}",
    }
    return words.get(alarm.alarm, alarm.reason.removesuffix(".") + length)


def share_lost(share: float) -> str:
    """Word the share of an episode's time that a gauge lost, unless it lost all."""
    return f" in {digits(100 * share, 2)}% of the time" if round(share, 2) < 1 else ""


def _gauges(alarms: Iterable[Alarm]) -> list[str]:
    return [*dict.fromkeys(name_and_unit(alarm.channel)[0] for alarm in alarms if alarm.channel)]


def _details(own: list[Alarm]) -> str:
    """Say which kinds an incident has, and which gauges moved first and most."""
    parts = []
    for kind in ALARMS:
        if alike := [alarm for alarm in own if alarm.alarm == kind]:
            named = listing(_gauges(alike), MAX_GAUGES + 1)
            parts.append(f"{kind} ({named})" if named else kind)
    said = f"Incident {own[0].incident} has {'; '.join(parts)}."
    if len(first := _gauges(own)) < 2:
        return said
    most = _gauges(sorted(own, key=lambda alarm: -(alarm.score or 0)))
    return (
        f"{said} First to move: {listing(first[:MAX_GAUGES])}. "
        f"Most affected: {listing(most[:MAX_GAUGES])}."
    )


def shown(alarms: Sequence[Alarm], most: int) -> list[Block]:
    """Lay out the gravest incidents of `alarms`, which are in time order, and any that go on.

    Each one's `start` is in words already.
    """
    grouped = defaultdict(list)
    for alarm in alarms:
        grouped[alarm.incident].append(alarm)
    ranked = sorted(grouped.values(), key=lambda own: min(map(gravity, own)))
    lasting = [own for own in ranked[most:] if any(alarm.lasts for alarm in own)]
    chosen = ranked[:most] + lasting
    rows = []
    for own in chosen:
        gravest = min(own, key=gravity)
        began = own[0].start
        notes = {
            describe(gravest): True,
            f"at {gravest.start}": gravest.start != began,
            "goes on": any(alarm.lasts for alarm in own),
            "acknowledged": gravest.acknowledged,
        }
        what = ", ".join(note for note, holds in notes.items() if holds)
        rows.append([str(gravest.incident), str(began), gravest.alarm, what])
    title = f"{plural(len(grouped), 'incident')}, with {plural(len(alarms), 'alarm')}"
    if len(chosen) < len(grouped):
        title += f". The {most} gravest are shown" + ", and those that go on" * bool(lasting)
    table = Table(title, ["", "began", "gravest", "what"], rows, keys=3)
    return [table, *(_details(own) for own in chosen if len(own) > 1)]
