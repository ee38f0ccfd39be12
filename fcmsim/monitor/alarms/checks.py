"""Check windows for an overload, a step, a lasting change, or anything unlike training.

Each gauge is judged by its own samples and its own valid windows, whatever befalls the others.
A gauge that is left out has NaN for its features, and counts for nothing.
"""

import numpy as np

from fcmsim.common import Array
from fcmsim.common.words import name_and_unit
from fcmsim.monitor import envelope, novelty
from fcmsim.monitor.alarms import changes
from fcmsim.monitor.alarms.kinds import STEP, Evidence, limit_share
from fcmsim.monitor.alarms.persistence import Persistence, on_all_rows
from fcmsim.monitor.model import Envelope, Model
from fcmsim.records.windows.recipe import FEATURES, Recipe
from fcmsim.records.windows.windows import Windows

FRESH = 0.25  # of a rise, since the window before: with less, the step was that window's
HELD = 0.6  # of a jump or peak: if the level has moved by so much, it was a step
CREST = 5  # times the RMS: a peak stands out by more, and a strong tone by less
PEAK = "peak"
# For a level, a strength, and a strength that the other gauges do not explain: low, then high.
_WORDS = np.array([["level "], ["RMS "], ["unexplained RMS "]], object) + novelty.SIDES


def _middles(windows: Windows) -> Array:
    """Give each row's mean. One with a hole takes the gauge's latest, if that is recent."""
    stats = windows.stats
    stamps = windows.timeline["stamp"].to_numpy()
    measured = windows.measured
    latest = np.maximum.accumulate(np.arange(len(stamps))[:, None] * measured)
    known = np.take_along_axis(measured, latest, axis=0)
    known &= envelope.soon_after(stamps[latest], stamps[:, None], windows.recipe)
    earlier = np.take_along_axis(stats.mean, latest, axis=0)
    guess = np.where(known, earlier, (stats.least + stats.greatest) / 2)
    return np.where(np.isnan(stats.mean), guess, stats.mean)


def overloads(
    windows: Windows,
    rises: Array,
    stepped: Array,
    rails: Evidence,
    limits: Array,
    bounds: Envelope | None,
) -> Evidence:
    """Find readings past a limit, or far past training's peaks.

    Set-aside windows and left-over samples count too, since an overload may break its gauge. A
    gauge at its rail may have been anywhere beyond, so if it has a limit that is an overload.
    """
    stats = windows.stats
    low, high = limits
    score = limit_share(stats.least, stats.greatest, low, high)
    if bounds:
        middle = _middles(windows)
        reach = envelope.overload_peak(bounds)
        # Neither a step nor the recovery from a dip is a peak: their readings lie about two levels.
        ends = np.where(stepped, [stats.first_level, stats.last_level], middle)
        about = [middle, *(middle - rises), *ends]
        lowest = np.fmin.reduce(about)
        highest = np.fmax.reduce(about)
        with np.errstate(over="ignore"):
            score = np.fmax(score, np.fmax(lowest - stats.least, stats.greatest - highest) / reach)
        low = np.fmax(low, lowest - reach)
        high = np.fmin(high, highest + reach)
    below = low - stats.least
    above = stats.greatest - high
    is_high = above > below
    reading = np.where(is_high, stats.greatest, stats.least)
    offset = np.where(is_high, stats.greatest_at, stats.least_at)
    words = np.where(~is_high & (reading >= 0), "low reading", np.array(PEAK, object))
    beyond_range = rails.raised & np.isfinite(limits).any(axis=0)
    return Evidence(
        (below > 0) | (above > 0) | beyond_range,
        np.where(beyond_range, rails.value, reading),
        np.where(beyond_range, np.nan, score),
        np.where(beyond_range, rails.words, words),
        offset=np.where(beyond_range, rails.offset, offset),
    )


def steps(windows: Windows, rises: Array, bounds: Envelope | None) -> Evidence:
    """Find changes of level that are far larger than training's, or far more sudden.

    `rises` are the `envelope.rises` of the windows' means.
    """
    stats = windows.stats
    rise, shift = rises
    size = np.abs(rise)
    if not bounds or bounds.largest_rise is None or bounds.jumps is None:
        return Evidence(np.zeros(size.shape, bool), size, size, STEP)
    # A great impact moves its window's mean as well.
    impact = (stats.peak > envelope.overload_peak(bounds)) & (stats.peak > 2 * size)
    size[impact | (np.abs(shift) < FRESH * size)] = 0
    ends = stats.last_level - stats.first_level
    moved = np.where(np.abs(ends) > np.abs(shift), ends, shift)
    held = windows.measured & (np.abs(moved) > HELD * np.fmax(stats.peak, stats.jump))
    # In a gauge that has grown rough, a jump must also stand out from those just before it.
    before = np.roll(stats.jump, windows.recipe.lag, axis=0)
    before[: windows.recipe.lag] = 0
    usual = envelope.UNFAMILIAR * np.fmax(bounds.jumps.max(axis=0), before)
    with np.errstate(over="ignore"):
        large = size / (envelope.STEP * bounds.largest_rise)
        sudden = np.where(held, stats.jump, 0) / usual
    score = np.maximum(large, sudden)
    value = np.where(sudden > 1, np.copysign(stats.jump, moved), rise)
    # A step within a window shows in full only in the next, and may first be seen there.
    own = np.array([stats.jump, stats.jump_at])
    previous = np.roll(own, 1, axis=1)
    is_late = windows.timeline[["follows"]].to_numpy() & (previous[0] > stats.jump)
    jump, at = np.where(is_late, previous, own)
    offset = np.where(jump > np.abs(value) / 2, at, 0)
    return Evidence(score > 1, value, score, STEP, lead=is_late, offset=offset)


def unexplained_steps(
    found: Evidence, rise: Array, deviations: Array, windows: Windows
) -> Evidence:
    """Leave out the steps that are mostly gone from the windows' `deviations` of level."""
    left = envelope.rises(windows, on_all_rows(deviations, windows.whole))[0]
    explained = np.abs(left) < (1 - changes.MOST) * np.abs(rise)
    return found._replace(raised=found.raised & ~explained)


def lasting_change(
    found: changes.Changes, quantity: int, windows: Windows, rule: Persistence
) -> Evidence:
    """Lay a change of level or strength to the gauges that it is due to.

    Hotelling's distance counts only where nothing else has lasted, and then for the gauge that is
    furthest from its own usual value.
    """

    def parts(values: Array) -> list[Array]:
        """Split the statistics: each gauge's own, what is unexplained of it, and the distance."""
        return np.split(values, [len(windows.recipe.channels), -1], axis=1)

    over, score, value = (on_all_rows(x[:, quantity], windows.whole, 0.0) for x in found[:3])
    holds = over > 0
    lasted = rule.lasted(holds)
    own, unexplained, overall = parts(holds & lasted)
    alone = overall & ~lasted[:, :-1].any(axis=1, keepdims=True)
    unexplained &= ~own
    scores = parts(score)
    raised = own | unexplained | (alone & changes.is_largest(scores[0]))

    causes = [own, unexplained, raised]
    lead = rule.lead((score > 1) & ~np.column_stack([raised, raised, overall]))
    own_value, unexplained_value, _ = parts(value)
    value = np.where(unexplained, unexplained_value, own_value)
    is_high = value > (0 if quantity == changes.LEVEL else 1)
    words = _WORDS[quantity * (1 + unexplained), 1 * is_high]
    furthest = np.maximum(np.select(causes, scores), scores[1])
    return Evidence(raised, value, furthest, words, np.select(causes, parts(lead)))


def unfamiliarity(
    windows: Windows, X: Array, used: Array, model: Model, threshold: float
) -> tuple[Array, Array]:
    """Score the usable windows in each regime, by the gauges that are `used`; 1 is the limit.

    Say too how each row differs from the regime most like it, if it is unfamiliar.
    """
    K = len(model.centers)
    stats = windows.stats
    rows = np.flatnonzero(windows.usable)
    bounds = model.envelope
    spectra = np.column_stack([novelty.scores(X, model.usual, slice(k, k + 1)) for k in range(K)])
    ratio = np.zeros((K, 1))
    with np.errstate(over="ignore"):
        if bounds:
            ratio = stats.peak[rows, None] / bounds.peaks
        if bounds and bounds.jumps is not None:
            ratio = np.fmax(ratio, stats.jump[rows, None] / bounds.jumps)
    peaks = np.where(used[rows, None], ratio / envelope.UNFAMILIAR, 0)  # windows × K × channels
    scores = np.maximum(spectra, peaks.max(axis=2))

    impulsive = np.maximum(stats.peak, stats.jump) > CREST * stats.rms
    reasons = np.full(len(used), None)
    strange = np.flatnonzero(scores.min(axis=1) > threshold)
    for i, k in zip(strange, novelty.most_alike(X[strange], model.usual), strict=True):
        c = peaks[i, k].argmax()
        stands_out = spectra[i, k] <= threshold or impulsive[rows[i], c]
        if peaks[i, k, c] > threshold and stands_out:
            reasons[rows[i]] = about_gauge(windows.recipe.channels[c], PEAK)
        else:
            reasons[rows[i]] = strangest_feature(X[i], k, model, windows.recipe)
    return scores, reasons


def strangest_feature(x: Array, k: int, model: Model, recipe: Recipe) -> str:
    """Word how features differ most from cluster `k`, such as "bow: 31 Hz band high"."""
    (feature,), (side,) = novelty.strangest(x[None], model.usual, k)
    c, place = divmod(feature, len(recipe.axis))
    unit = FEATURES[recipe.features].axis_unit
    what = f"{recipe.axis[place]:.3g} {unit} {'band' if unit == 'Hz' else 'lag'}"
    return about_gauge(recipe.channels[c], f"{what} {novelty.SIDES[side]}")


def about_gauge(title: str, words: str) -> str:
    return f"{name_and_unit(title)[0]}: {words}"
