"""Make new regimes of the lasting stretches of windows that a model finds unfamiliar.

Those windows are clustered among themselves. Each cluster becomes a regime, and takes what its own
windows cannot show from the old regime that is most like it. No old figure changes, and neither
does the bound for an overload.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.core.engine.checks import distinct_rows, prepared_for
from fcmsim.core.engine.clusters import assigned
from fcmsim.core.engine.method import Method
from fcmsim.core.fit import in_stable_order
from fcmsim.core.search.choice_of_k import choose
from fcmsim.core.search.restarts import Plan
from fcmsim.monitor import envelope, judging, novelty
from fcmsim.monitor.alarms import calibration, changes, checks
from fcmsim.monitor.alarms.persistence import Persistence, on_all_rows
from fcmsim.monitor.learning.teachable import Teachable
from fcmsim.monitor.model import Envelope, Model, NoveltyModel, appended
from fcmsim.monitor.rules import Rules
from fcmsim.records.windows.recipe import Recipe
from fcmsim.records.windows.windows import Windows

MAX_NEW = 6  # regimes at one time
PRIOR = 4  # windows' worth of the old regime's variance that a new one's is mixed with
MAD = 1.4826  # standard deviations of a normal sample, to its median absolute deviation
MAX_STRAYS = 0.1  # share of a new regime's windows; more are its own scatter
SHIFTED = 2.0  # standard deviations, by which a feature has left the old regime
BROAD, NARROW = 0.5, 0.25  # shares of a gauge's features


class Regime(NamedTuple):
    members: Array  # rows of the time line
    like: int  # the old regime that is most like it
    mean: Array
    deviation: Array


def _labels(X: Array, strength: Array, most: int, seed: int) -> Array:
    """Cluster the windows into at most `most` regimes, the quietest first."""
    if (most := min(most, MAX_NEW)) < 2:
        return np.zeros(len(X), int)
    plan = Plan(Method(2.0), seed=seed)
    data = prepared_for(X, None, most, [plan.method.algorithm])
    distinct = distinct_rows(X, data.weights, most + 1)
    choice = choose(data, [*range(1, min(most, distinct) + 1)], plan)
    best = in_stable_order(choice.data, choice.candidates[choice.K].best, strength)
    return assigned(choice.data, best.parameters, best.method).labels


def _suspect(X: Array, model: Model, recipe: Recipe) -> int | None:
    """A load reaches several gauges, or a few bands. Most bands of one gauge alone are a fault.

    Of two gauges that never moved together, either may well feel a load alone.
    """
    like = novelty.most_alike(X, model.usual)
    z = np.abs(novelty.z_scores(X, model.usual, like))
    shifted = (z > SHIFTED).reshape(len(X), len(recipe.channels), -1)
    widths = np.diff(recipe.axis, prepend=0) + envelope.TINY  # noise fills the few wide bands
    shares = np.median(np.maximum(shifted.mean(axis=2), shifted @ widths / widths.sum()), axis=0)
    c = int(shares.argmax())
    has_neighbour = model.gauges and changes.is_predictable(model.gauges.baseline)[like, c].any()
    alone = shares[c] > BROAD and (np.delete(shares, c) < NARROW).all()
    return c if alone and (len(shares) > 2 or has_neighbour) else None


def _regime(features: pd.DataFrame, usual: NoveltyModel, fewest: int) -> Regime | None:
    """Make one of a cluster of windows, unless too few are left without its strays."""
    middle = features.median()
    offset = (features - middle).abs()
    (like,) = novelty.most_alike(np.array([middle]), usual)
    old_deviation = usual.deviations[like]
    # One window with a spike, or with half of the tone, would widen the regime for good.
    far = (offset / np.fmax(MAD * offset.median(), old_deviation)).max(axis=1)
    kept = features[far <= max(usual.limit, far.quantile(1 - MAX_STRAYS, "lower"))]
    if len(kept) < fewest:
        return None
    n = kept.count()  # of each feature, since a gauge may be left out
    squares = (n - 1) * kept.var() + PRIOR * old_deviation**2
    variance = squares / (n - 1 + PRIOR) * (1 + 1 / n)
    mean = np.where(n >= fewest, kept.mean(), usual.means[like])
    deviation = np.where(n >= fewest, variance**0.5, old_deviation)
    return Regime(kept.index.to_numpy(), like, mean, deviation)


def _candidates(windows: Windows, may: Teachable, rules: Rules) -> list[pd.DataFrame]:
    """Give the features of each cluster of unfamiliar windows, by their rows in the time line."""
    model = rules.model
    settings = rules.settings
    usable = windows.usable
    data = judging.features(windows, may.valid, model)
    scores = checks.unfamiliarity(windows, data.X, may.valid, model, settings.threshold)[0]
    strange = on_all_rows(scores.min(axis=1), usable) > settings.threshold
    lasting = Persistence.along(windows, settings.run).stretches(strange) > 0
    rows = np.flatnonzero(lasting & may.calm)
    features = on_all_rows(data.X, usable)[rows]
    X = data.scale(novelty.completed(features, model.usual))
    strength = np.fmax.reduce(windows.stats.rms[rows], axis=1)
    labels = _labels(X, strength, len(X) // may.fewest, settings.seed)
    groups = pd.DataFrame(features, rows).groupby(labels)
    return [own for _, own in groups if len(own) >= may.fewest]


def find(windows: Windows, may: Teachable, rules: Rules) -> tuple[list[Regime], dict[int, int]]:
    """Find new regimes, and the gauges that seem faulty, each with its number of windows.

    A gauge whose fault would explain a cluster is struck from `may.valid`, and the rest are
    clustered anew.
    """
    model = rules.model
    suspects: dict[int, int] = {}
    while True:
        groups = _candidates(windows, may, rules)
        blamed = {_suspect(own.to_numpy(), model, rules.recipe): len(own) for own in groups}
        if not (new := {c: count for c, count in blamed.items() if c is not None}):
            found = (_regime(own, model.usual, may.fewest) for own in groups)
            return [regime for regime in found if regime], suspects
        suspects |= new
        may.valid[:, [*new]] = False


def _wider_envelope(bounds: Envelope, new: Regime, windows: Windows, valid: Array) -> Envelope:
    def usual(values: Array, old: Array) -> Array:
        """A few windows show too little of a heavy tail, so the old regime's has a say."""
        shown = pd.DataFrame(values[new.members]).where(valid)
        own = shown.quantile(envelope.USUAL).clip(envelope.TINY).to_numpy()
        # A gauge that is never valid here keeps the old figure.
        return np.asarray(np.fmin(np.fmax(old[new.like], own), 2 * own))

    if bounds.jumps is not None:
        bounds = appended(bounds, jumps=usual(windows.stats.jump, bounds.jumps))
    # A higher usual peak would raise the bound for an overload.
    highest = np.nextafter(envelope.overload_peak(bounds) / envelope.OVERLOAD, 0)
    return appended(bounds, peaks=np.minimum(usual(windows.stats.peak, bounds.peaks), highest))


def with_regime(model: Model, new: Regime, windows: Windows, may: Teachable) -> Model:
    """Add a regime after the others, with no name yet."""
    readings = changes.readings(windows, may.valid, np.zeros(len(windows.X), int)).take(new.members)
    if gauges := model.gauges:
        wider = calibration.with_regime(gauges.baseline, new.like, readings, windows.recipe)
        gauges = replace(gauges, baseline=wider)
    return replace(
        model,
        centers=[*model.centers, new.mean.tolist()],
        usual=appended(model.usual, means=new.mean, deviations=new.deviation),
        envelope=model.envelope and _wider_envelope(model.envelope, new, windows, readings.valid),
        gauges=gauges,
    )
