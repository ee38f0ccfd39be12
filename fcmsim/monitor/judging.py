"""Judge a record's windows, in one step: (state, windows) -> (state, verdicts).

A verdict is a window's cluster, its gauges' health, its score of unfamiliarity, and its alarms. It
depends only on that window and a bounded number before it, so the state is just those windows.
`predict` takes the step once and `watch` at every poll, and they get the same verdicts.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fcmsim.common import Array
from fcmsim.common.words import name_and_unit
from fcmsim.core.algorithms.fcm import FCM
from fcmsim.core.engine.clusters import NO_CLUSTER, Assignment, assign
from fcmsim.monitor import envelope, health, novelty
from fcmsim.monitor.alarms import changes, checks, kinds
from fcmsim.monitor.alarms.changes import LEVEL, NO_LIMIT, STRENGTH, Changes
from fcmsim.monitor.alarms.kinds import Evidence
from fcmsim.monitor.alarms.persistence import Persistence, on_all_rows
from fcmsim.monitor.health import Health
from fcmsim.monitor.model import Model
from fcmsim.monitor.rules import Rules, as_trained
from fcmsim.records.regimes.metric import regime_memberships
from fcmsim.records.windows.windows import Windows, joined, taken
from fcmsim.tables.dataset import Dataset, of_windows


def _with_learned(samples: Assignment, scores: Array, model: Model) -> Assignment:
    """Move to a learned regime the windows that are familiar to it and to no earlier one.

    By distance it would take many of an old regime's windows, from which it may differ in a single
    band. `samples` are in the trained regimes. `scores` are windows × all regimes; 1 is the limit.
    """
    known = samples.memberships.shape[1]
    added = (0, 0), (0, sum(model.learned))
    U = np.pad(samples.memberships, added)
    moved = np.zeros(len(U), bool)
    for count in model.learned:
        is_new = scores[:, :known].min(axis=1) > 1
        known += count
        fits = is_new & (scores[:, :known].min(axis=1) <= 1)
        # The scores stand for distances.
        U[fits, :known] = FCM.memberships(scores[fits, :known].clip(max=NO_LIMIT) ** 2, model.m)
        moved |= fits
    typicalities = samples.typicalities
    if typicalities is not None:
        typicalities = np.where(moved[:, None], U, np.pad(typicalities, added))
    return Assignment(U, np.where(moved, U.argmax(axis=1), samples.labels), np.nan, typicalities)


class Verdicts(NamedTuple):
    """Each has a row for every row of the time line."""

    labels: Array  # NO_CLUSTER for noise, and where there is no usable window
    memberships: Array  # rows × K
    typicalities: Array  # rows × K, or rows × 0 if the algorithm has none
    health: Array  # rows × channels
    left_out: Array  # the gauges that a usable window was not classified by, as text; or None
    score: Array  # NaN where there is no usable window
    unfamiliar: Array
    alarm: Array  # the one that the row shows; or None
    reason: Array  # for that alarm, or else what is unfamiliar in it; or None
    alarms: Array  # rows × kinds.OF_WINDOWS × channels, as are the next five: see `Evidence`
    values: Array
    scores: Array
    words: Array
    leads: Array
    offsets: Array

    def raised(self, kind: str) -> Array:
        """Give rows × channels, for one kind of alarm."""
        return self.alarms[:, kinds.OF_WINDOWS.index(kind)]

    def reason_for(self, row: int, kind: int, c: int, titles: list[str]) -> str:
        words: str = self.words[row, kind, c]
        named = kinds.OF_WINDOWS[kind] == kinds.UNFAMILIAR  # its words name the gauge already
        return words if named else checks.about_gauge(titles[c], words)


def features(windows: Windows, used: Array, model: Model) -> Dataset:
    """Give the usable windows' features as in training, with NaN for the gauges not `used`."""
    blank = ~used[windows.usable].repeat(len(windows.recipe.axis), axis=1)
    return as_trained(replace(of_windows(windows), X=np.where(blank, np.nan, windows.X)), model)


class _Seen(NamedTuple):
    """What the healthy gauges show."""

    samples: Assignment  # of the usable windows
    used: Array  # rows × channels: the gauges that they are classified by
    score: Array  # of each row's unfamiliarity
    reason: Array  # for that; or None
    changes: Changes | None


def _seen(windows: Windows, states: Array, rules: Rules) -> _Seen:
    """Put the usable windows in regimes, score them, and run the detector of lasting change.

    Where no gauge is healthy, a window is classified by all that have features.
    """
    model = rules.model
    healthy = windows.measured & (states == Health.HEALTHY)
    used = np.where(healthy.any(axis=1, keepdims=True), healthy, windows.measured)
    data = features(windows, used, model)
    if model.metric:
        U = regime_memberships(windows, model.metric, model.m, used[windows.usable])
        samples = Assignment(U, U.argmax(axis=1), np.nan, None)
    else:  # not every algorithm takes holes
        X = data.scale(novelty.completed(data.X, model.usual))
        samples = assign(X, model.clusters, jobs=rules.settings.jobs)
    scores, reason = checks.unfamiliarity(windows, data.X, used, model, rules.settings.threshold)
    if model.learned:
        samples = _with_learned(samples, scores, model)
    # Noise is judged in the regime that is nearest to it.
    regime = samples.memberships.argmax(axis=1)
    readings = changes.readings(windows, healthy, regime).take(windows.whole)
    gauges = model.gauges
    found = changes.changes(readings, gauges.baseline, rules.recipe.lag) if gauges else None
    return _Seen(samples, used, on_all_rows(scores.min(axis=1), windows.usable), reason, found)


def _left_out(windows: Windows, used: Array) -> Array:
    names = np.array([name_and_unit(title)[0] for title in windows.recipe.channels])
    found = np.full(len(used), None)
    for row in np.flatnonzero(windows.usable & ~used.all(axis=1)):
        found[row] = ", ".join(names[~used[row]])
    return found


def _word_alarms(verdicts: Verdicts, titles: list[str]) -> None:
    """Fill in the `alarm` and `reason` of each row that has an alarm.

    It shows an overload first, then an alarm that has just begun: one that stands hides no other.
    An overload or a step says more than the spectrum that it spoils. Other alarms add to it.
    """
    raised = verdicts.alarms
    begins = raised & np.diff(raised, axis=0, prepend=False)
    urgency = raised.astype(np.int8) + begins
    urgency[:, kinds.OF_WINDOWS.index(kinds.OVERLOAD)] *= 3
    foremost = urgency == urgency.max(axis=(1, 2), keepdims=True)
    kinds_shown = foremost.any(axis=2).argmax(axis=1)
    furthest = np.where(foremost, verdicts.scores, -1).argmax(axis=2)
    for row in np.flatnonzero(raised.any(axis=(1, 2))).tolist():
        kind = kinds_shown[row]
        alarm = kinds.OF_WINDOWS[kind]
        words = verdicts.reason_for(row, kind, furthest[row, kind], titles)
        unlike = verdicts.reason[row]
        alone = alarm in (kinds.OVERLOAD, kinds.STEP, kinds.UNFAMILIAR) or not unlike
        verdicts.alarm[row] = alarm
        verdicts.reason[row] = words if alone else f"{words}; {unlike}"


def _stacked(evidence: dict[str, Evidence], shape: tuple[int, ...], rules: Rules) -> list[Array]:
    """Give each part of the evidence as rows × kinds × channels. A muted kind raises nothing."""
    size = shape[0], len(kinds.OF_WINDOWS), shape[1]
    parts = [np.zeros(size, kind) for kind in (bool, float, float, object, np.int32, float)]
    for kind in evidence.keys() - rules.muted:
        for part, values in zip(parts, evidence[kind], strict=True):
            part[:, kinds.OF_WINDOWS.index(kind)] = values
    return parts


def _verdicts(windows: Windows, rules: Rules) -> Verdicts:
    model = rules.model
    usable = windows.usable
    stats = windows.stats
    titles = rules.recipe.channels
    rule = Persistence.along(windows, rules.settings.run)

    # A gauge is compared with the others in the window's regime. If it is out of step, the regime
    # and the changes are found again without it.
    states = health.from_samples(windows, model.gauges)
    seen = _seen(windows, states, rules)
    if seen.changes:
        wrong = health.out_of_step(on_all_rows(seen.changes.gain, windows.whole, 1.0), rule)
        if wrong.any():
            states = np.where(states == Health.HEALTHY, wrong, states)
            seen = _seen(windows, states, rules)
    samples, used, score, why, found = seen

    rises = envelope.rises(windows, stats.mean)
    steps = checks.steps(windows, rises, model.envelope)
    at_rail = health.at_rail(states)
    rails = Evidence(at_rail, stats.rail, 1, health.REASONS[states], offset=stats.rail_at)
    overloads = checks.overloads(windows, rises, steps.raised, rails, rules.limits, model.envelope)
    if found and rules.recipe.context:
        deviations = found.value[:, LEVEL, : len(titles)]
        steps = checks.unexplained_steps(steps, rises[0], deviations, windows)
    stepped = np.where(steps.raised, steps.score, 0)
    for row in np.flatnonzero(stepped.any(axis=1)):
        why[row] = checks.about_gauge(titles[stepped[row].argmax()], kinds.STEP)
    score = np.maximum(score, stepped.max(axis=1))
    strange = score > rules.settings.threshold

    # This is of all the gauges at once, and is kept in the place of the first.
    in_a_run = rule.raised(strange[:, None])
    first = np.arange(len(titles)) == 0
    lead = rule.lead(strange[:, None] & ~in_a_run)
    no_overload = np.isinf(rules.limits).all(axis=0) | (kinds.OVERLOAD in rules.muted)
    evidence = {
        kinds.OVERLOAD: overloads,
        kinds.STEP: steps,
        kinds.CLIPPED: rails._replace(raised=at_rail & no_overload),
        kinds.UNFAMILIAR: Evidence(
            in_a_run & first, score[:, None], score[:, None], why[:, None], lead
        ),
        kinds.LOST: health.lost(windows, states, rule),
    }
    if found:
        # A run of unfamiliar windows has no regime to take a usual strength from.
        if kinds.UNFAMILIAR not in rules.muted:
            found.over[in_a_run[windows.whole, 0], STRENGTH] = False
        for kind, quantity in ((kinds.LEVEL, LEVEL), (kinds.INTENSITY, STRENGTH)):
            evidence[kind] = checks.lasting_change(found, quantity, windows, rule)

    U = samples.memberships
    verdicts = Verdicts(
        on_all_rows(samples.labels, usable, NO_CLUSTER),
        on_all_rows(U, usable),
        on_all_rows(U[:, :0] if samples.typicalities is None else samples.typicalities, usable),
        states,
        _left_out(windows, used),
        score,
        strange,
        np.full(len(why), None),
        why,
        *_stacked(evidence, states.shape, rules),
    )
    _word_alarms(verdicts, titles)
    return verdicts


def judge(state: Windows | None, windows: Windows, rules: Rules) -> tuple[Windows, Verdicts]:
    """Give the next state, and the verdicts on `windows`. None is the first state."""
    both = joined([state, windows]) if state else windows
    first = len(both.timeline) - len(windows.timeline)
    verdicts = Verdicts(*(part[first:] for part in _verdicts(both, rules)))
    from_the_end = both.whole[::-1].cumsum()[::-1]
    return replace(taken(both, from_the_end <= rules.reach), clocks={}, read=[]), verdicts
