"""Learn what is usual for each gauge, and judge its health in each window.

Most faults show in a gauge's own samples. A wrong gain or sign shows only beside the gauges that
moved with it in training, and the detector of lasting change finds those.
"""

from dataclasses import replace
from enum import IntEnum

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.monitor import envelope
from fcmsim.monitor.alarms import calibration, changes
from fcmsim.monitor.alarms.kinds import Evidence
from fcmsim.monitor.alarms.persistence import Persistence
from fcmsim.monitor.model import Gauges, Model
from fcmsim.records.windows.cutting import DROPOUT, FAULTS, STUCK
from fcmsim.records.windows.recipe import Recipe
from fcmsim.records.windows.windows import CONTEXT_MEAN, Windows

RECENT = 12  # windows that share no sample, in none of which a reading lies beyond a rail
FEW_VALUES = 4  # among the 16 samples that are kept of a window


class Health(IntEnum):
    HEALTHY = 0
    LOST = 1
    STUCK = 2
    CLIPPED = 3
    OVER_RANGE = 4
    REVERSED = 5
    LOW_GAIN = 6
    HIGH_GAIN = 7


WORDS = np.array([state.name.lower().replace("_", " ") for state in Health], object)
WORDS[Health.HEALTHY] = "sound"  # as stored results and the JSON of `status` have it
REASONS = WORDS.copy()  # an alarm words a lost or stuck gauge as the table of outages does
REASONS[[Health.LOST, Health.STUCK]] = DROPOUT, STUCK


def _recipe_for_new_data(windows: Windows) -> Recipe:
    """Add to training's recipe its context, and the standstills that it took for readings."""
    stats = windows.stats
    usable = windows.usable
    still = (stats.least == stats.greatest)[usable]
    at_rest = still.all(axis=1) & (stats.least[usable] == 0).any(axis=1)
    # A gauge that had a window of just a few values may well have one of a single value.
    steps = np.count_nonzero(np.diff(np.sort(windows.probes[~at_rest])), axis=2)
    coarse = (steps < FEW_VALUES).any(axis=0).tolist()
    slow = windows.slow_channels(CONTEXT_MEAN).items()
    context = [name for name, own in slow if np.isnan(own[usable]).mean() < 0.5]
    return replace(windows.recipe, context=context, coarse=coarse, rests=bool(at_rest.any()))


def with_record(model: Model, windows: Windows, labels: Array) -> Model:
    """Add to a model what training's windows show of the gauges. Noise and spikes teach nothing."""
    stats = windows.stats
    K = len(model.centers)
    recipe = _recipe_for_new_data(windows)
    if (counted := (labels >= 0) & ~envelope.spikes(windows)).any():
        labels = np.where(counted, labels, -1)
    rows = np.flatnonzero(windows.usable)[labels >= 0]
    least = stats.least[rows].min(axis=0)
    span = stats.greatest[rows].max(axis=0) - least
    readings = changes.readings(replace(windows, recipe=recipe), windows.measured, labels)
    gauges = Gauges(
        level=np.median(stats.mean[rows], axis=0),
        span=span,
        at_rail=stats.at_rail[rows].max(axis=0),
        baseline=calibration.baseline(readings.take(rows), K, span, recipe),
        least=least,
    )
    return replace(model, record=recipe, envelope=envelope.learn(windows, labels, K), gauges=gauges)


def at_rail(health: Array) -> Array:
    return np.isin(health, [Health.CLIPPED, Health.OVER_RANGE])


def from_samples(windows: Windows, usual: Gauges | None) -> Array:
    """Rows × channels. A rail is as far out as any recent reading, and not usual in training."""
    stats = windows.stats
    count = RECENT * windows.recipe.lag
    stuck = stats.fault == FAULTS.index(STUCK)
    piled = stats.at_rail > (2 * usual.at_rail if usual else 0)
    if windows.recipe.rests:  # a window in which the machine starts or stops is no fault
        moves = (stuck & (stats.greatest > stats.least)).any(axis=1)
        stuck[moves & (stuck | windows.recipe.coarse).all(axis=1)] = False
    if piled.any():
        low, high = (pd.DataFrame(x).rolling(count, 1) for x in (stats.least, stats.greatest))
        piled &= (stats.rail <= low.min().to_numpy()) | (stats.rail >= high.max().to_numpy())
    faults = {
        Health.OVER_RANGE: stats.over_range > 0,
        Health.CLIPPED: piled,
        Health.LOST: stats.fault == FAULTS.index(DROPOUT),
        Health.STUCK: stuck,
    }
    return np.select([*faults.values()], [*faults], Health.HEALTHY).astype(np.int8)


def out_of_step(gain: Array, rule: Persistence) -> Array:
    """Give REVERSED, LOW_GAIN or HIGH_GAIN where such a `gain` has lasted: rows × channels."""
    found = {Health.REVERSED: gain < 0, Health.LOW_GAIN: gain < 1, Health.HIGH_GAIN: gain > 1}
    return np.select([*map(rule.lasted, found.values())], [*found]).astype(np.int8)


def lost(windows: Windows, health: Array, rule: Persistence) -> Evidence:
    """Find the gauges that give nothing, for a while or now and then, or are out of step."""
    failed = (windows.stats.fault > 0) & (health != Health.HEALTHY)
    raised = rule.raised(failed) | (health >= Health.REVERSED)
    lead = rule.lead(failed & ~raised)
    # The value is the share that was lost of this window and of those that lead up to it.
    share = np.where(health == Health.LOST, np.nan_to_num(windows.stats.missing, nan=1), 1)
    total = share.cumsum(axis=0)
    first = np.arange(len(share))[:, None] - lead
    share = (total - np.take_along_axis(total - share, first, axis=0)) / (lead + 1)
    return Evidence(raised, share, 1, REASONS[health], lead)


def sensitivity(usual: Gauges, titles: list[str]) -> pd.DataFrame:
    """Give each gauge's smallest lasting change that is an alarm, in its least sensitive regime."""
    baseline = usual.baseline
    count = len(titles)
    single, long = baseline.limits.max(axis=0)
    level, strength = long[:, :count]
    drifted = level >= calibration.MAX_DRIFT * usual.span
    if sum(baseline.related) > 1:
        level = np.where(baseline.related, np.fmin(level, long[changes.LEVEL, count:-1]), level)
    too_few = (single == long).all()  # windows for a long mean
    ratio = changes.unsoftened(np.where(strength < changes.softened(100), strength, np.nan))
    columns = {"level": level, "strength": ratio}
    return pd.DataFrame({"channel": titles, **columns, "too_short": drifted | too_few})


def table(windows: Windows, health: Array) -> pd.DataFrame:
    """For each gauge, the time that it spent in each state of health."""
    rows = [
        (title, WORDS[state], round(seconds, 6))
        for title, states in zip(windows.recipe.channels, health.T, strict=True)
        for state, seconds in enumerate(np.bincount(states, windows.seconds * windows.whole))
        if seconds
    ]
    return pd.DataFrame(rows, columns=["channel", "health", "seconds"])
