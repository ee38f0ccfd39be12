"""Make the rules that judge new data, of a stored model and the settings of `predict` or `watch`.

New data are read, scaled and assigned just as the training data were.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from fcmsim.common import Array, InputError, listing
from fcmsim.common.config import resolve
from fcmsim.io.inputs import READING
from fcmsim.monitor import envelope, health
from fcmsim.monitor.alarms import changes, persistence
from fcmsim.monitor.alarms.kinds import ALARMS
from fcmsim.monitor.model import Model
from fcmsim.monitor.settings import Predict, parse_limit
from fcmsim.records.channels import by_channel
from fcmsim.records.windows.recipe import Recipe
from fcmsim.tables.dataset import Dataset

NO_CLUSTERS = "No clusters were found in the training data: these only divide them."

P = TypeVar("P", bound=Predict)


@dataclass(frozen=True)
class Rules:
    """All that judging a record takes, besides its windows."""

    model: Model
    recipe: Recipe
    settings: Predict
    limits: Array  # 2 × channels: the least and the greatest reading allowed
    muted: tuple[str, ...]  # kinds of alarm

    @property
    def window_seconds(self) -> float:
        return self.recipe.window / self.recipe.rate

    @property
    def reach(self) -> int:
        """No verdict depends on more than so many windows before its own."""
        recipe = self.recipe
        pause = math.ceil(envelope.longest_pause(recipe) * recipe.rate / recipe.step)
        # Each builds on the one before: rails, the detector's long means, and then the persistence
        # of a gauge out of step, of unfamiliar windows, of a change, and that alarm's lead.
        recent = health.RECENT + changes.LONG + 4 * persistence.AMONG * self.settings.run
        regimes = 2 * self.model.metric.reach(recipe) if self.model.metric else 0
        return recent * recipe.lag + regimes + envelope.BASELINE * (recipe.lag + pause)


def _muted(settings: Predict) -> tuple[str, ...]:
    named = [kind.lower().replace("-", " ").replace("_", " ") for kind in settings.mute]
    if unknown := [kind for kind in named if kind not in ALARMS]:
        raise InputError(f"--mute names {unknown[0]}, and the alarms are: {listing(ALARMS)}.")
    return tuple(kind for kind in ALARMS if kind in named)


def make_rules(settings: Predict, model: Model) -> Rules:
    """A limit names a channel as the model does, or as --channel does."""
    if not model.record:
        raise InputError(
            f"{settings.command} follows records, and this model was made from a table."
        )
    channels = model.record.channels
    limits = np.outer([-np.inf, np.inf], np.ones(len(channels)))
    given = [parse_limit(text) for text in settings.limit]
    for c, (_, low, high) in by_channel("--limit", given, channels, settings.channel).items():
        limits[:, c] = low, high
    return Rules(model, model.record, settings, limits, _muted(settings))


def reading_as_trained(settings: P, model: Model) -> P:
    """The reading options that were not given are training's, and so is its context."""
    inherited = resolve(Predict, {"result": settings.result} | model.reading)
    unset = [key for key in READING if getattr(settings, key) == Predict.model_fields[key].default]
    context = dict.fromkeys([*settings.context, *(model.record.context if model.record else ())])
    update = {key: getattr(inherited, key) for key in unset}
    return settings.model_copy(update=update | {"context": tuple(context)})


def as_trained(data: Dataset, model: Model) -> Dataset:
    if model.standardize_rows and len(data.X):
        data = data.as_shapes().without_flat_rows(model.flat_limit)
    return replace(data, scaling=model.standardize)


def coverage_notes(model: Model, muted: Collection[str] = ()) -> list[str]:
    """Say which alarms will not be raised: those muted, and those the model has no figures for."""
    notes = [f"Alarms that were muted: {listing(muted)}."] if muted else []
    if model.structureless:
        notes.append(NO_CLUSTERS)
    if model.gauges and not model.gauges.baseline.calibrated:
        notes.append(
            "This model is not calibrated: it has fixed limits for level and intensity, "
            "and sees no small change among related gauges. Run cluster again."
        )
    if not model.record or model.gauges:
        return notes
    lacks = "no levels or strengths, so it raises neither level nor intensity"
    lacks += ", and finds no gauge out of step."
    if not model.envelope:
        lacks = f"no peaks or steps, and {lacks} Only --limit finds an overload."
    elif model.envelope.largest_rise is None:
        lacks = f"no steps, and {lacks}"
    return [f"This model is incomplete: it knows {lacks} Run cluster again.", *notes]
