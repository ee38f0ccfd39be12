"""`--window auto`: choose the length of window, by trying several on a sample of the record.

Regimes are sought with windows of several lengths. Short ones are noisy and long ones blur the
changes, each in its own way, so the length is taken whose regimes the others bear out best.
A short record is taken whole. Of a long one, stretches are kept at even distances.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from itertools import chain
from typing import NamedTuple

import numpy as np

from fcmsim.common import Array, plural, threads
from fcmsim.common.context import Context
from fcmsim.common.words import duration
from fcmsim.core.regimes import choice
from fcmsim.io.inputs import named_inputs
from fcmsim.io.sheet import Sheet
from fcmsim.records.opening import read_record
from fcmsim.records.regimes import learning
from fcmsim.records.rows import Rows, no_rows
from fcmsim.records.settings import MAX_REGIMES, MIN_WINDOW, USUAL_KS, Windowed
from fcmsim.records.stream import Stream, Task, make_task
from fcmsim.records.windows import shapes
from fcmsim.records.windows.cutting import Cutter, coarse_gauges
from fcmsim.records.windows.measuring import in_decibels, measure
from fcmsim.records.windows.recipe import Recipe

MAX_ROWS, MAX_VALUES = 1 << 19, 1 << 20  # that are kept: a second or so of work
MAX_SEEN = 1 << 22  # rows that are read for it, which is half a day at 100 Hz
MAX_FILES = 16
STRETCHES = 16
LEFT_OUT = 1e18  # rows lost before a stretch: too many to be bridged

ROUND = (1, 1.5, 2, 3, 4, 5, 6, 8)  # times a power of ten, in seconds
POWERS = range(-15, 15)
SHORTEST = 15  # samples
# A short record is cut into FEWEST to MANY windows. A long one is cut down to SHORT samples or into
# MOST windows, and into windows of over LONG samples only if that gives MANY.
FEWEST, MANY, MOST, SHORT, LONG = 11, 85, 1500, 200, 4000
MAX_TRIED = 8
USUAL = 1000  # samples, for a record that shows no regimes
TRIES = 4  # starts for each K
PLENTY, AS_GOOD = 300, 0.04  # windows; and a loss of support that does not count
PLACES = 1000  # at which the fits are compared


class Sample(NamedTuple):
    recipe: Recipe  # its channels and rate are the records'
    rows: Rows
    seen: int  # the rows that they were taken from


def _sample_of_one(files: int, task: Task, stream: Stream, sheets: Iterator[Sheet]) -> Sample:
    """Whenever the room is full, every other stretch is let go."""
    kept = no_rows(len(stream.recipe.channels))
    room = np.clip(MAX_VALUES // len(kept.values), 1024, MAX_ROWS)
    size, most = room // STRETCHES, max(1, STRETCHES // files)
    seen, stride = 0, 1
    for sheet in chain(sheets, [None]):
        rows = stream.cleaned(sheet)
        rows = replace(rows, numbers=seen + np.arange(len(rows)))
        seen += len(rows)
        while seen > stride * most * size:
            stride *= 2
            kept = kept.take(kept.numbers % (stride * size) < size)
        kept = kept.then(rows.take(np.flatnonzero(rows.numbers % (stride * size) < size)))
        if seen >= MAX_SEEN // files:
            break
    lost = np.where(np.diff(kept.numbers, prepend=-2) > 1, LEFT_OUT, kept.lost)
    values = np.ascontiguousarray(kept.values)  # `take` has interleaved the channels
    return Sample(stream.recipe, replace(kept, values=values, lost=lost), seen)


def sample_records(settings: Windowed, context: Context) -> Sample:
    plain = {"window": MIN_WINDOW, "overlap": 0, "features": "bands", "band": None}
    settings, inputs = settings.model_copy(update=plain), list(named_inputs(settings))
    some = inputs[:: -(-len(inputs) // MAX_FILES)]
    task, parts = make_task(settings, None), []
    for name, source in some:
        parts.append(read_record(name, source, task, context, partial(_sample_of_one, len(some))))
        task = make_task(settings, parts[0].recipe, some[0][0])
    rows = reduce(Rows.then, (part.rows for part in parts))
    return Sample(
        parts[0].recipe, rows, sum(part.seen for part in parts) * len(inputs) // len(some)
    )


def _lengths(count: int, rate: float) -> list[int]:
    shortest = max(SHORTEST, min(count / MANY, max(SHORT, count / MOST)))
    longest = min(count / FEWEST, max(LONG, count / MANY))
    every = {round(factor * 10.0**power * rate) for power in POWERS for factor in ROUND}
    lengths = sorted(length for length in every if shortest <= length <= longest)
    some = np.linspace(0, len(lengths) - 1, min(len(lengths), MAX_TRIED))
    return [lengths[round(i)] for i in some]


def _step(length: int, count: int) -> int:
    """Overlap lets a short record show more of itself, and place its changes better."""
    lag = 4 if 2 * count < PLENTY * length else 2 if count < PLENTY * length else 1
    return length // lag


def _trial(sample: Sample, length: int, Ks: list[int]) -> tuple[float, bool, Array] | None:
    """The evidence for the regimes, whether they are real, and their labels at even places."""
    rows, step = sample.rows, _step(length, len(sample.rows))
    drawn = shapes.draw(rows.values, length)
    recipe = replace(
        sample.recipe, window=length, step=step, features="auto", shapes=drawn, band=[]
    )
    layout = Cutter(training=True, coarse=coarse_gauges(rows.values)).cut(rows, recipe, ended=True)
    if not learning.can_learn(windows := measure("", layout, recipe, recipe.rate, 1), Ks[-1]):
        return None
    learned = learning.trial(in_decibels(windows), learning.Search(Ks, TRIES, 0))
    middles = layout.begin[layout.usable] + (length + step) / 2
    at = np.searchsorted(middles[:-1], np.linspace(0, len(layout.rows), PLACES))
    return learned.gains.evidence(learned.K), learned.gains.lead > 0, learned.path.labels[at]


def _choose(sample: Sample, Ks: list[int]) -> tuple[int, str]:
    """The length, and the reason for it. `Ks` are the numbers of regimes asked for, if any."""
    count, rate = len(sample.rows), sample.recipe.rate
    several = [K for K in Ks if 1 < K <= MAX_REGIMES] or list(USUAL_KS[1:])
    trials = {n: found for n in _lengths(count, rate) if (found := _trial(sample, n, several))}
    if not trials:
        return MIN_WINDOW, "the record has too few unbroken samples to compare several lengths"
    lengths, low, high = list(trials), min(trials) / rate, max(trials) / rate
    evidence, real, labels = map(np.array, zip(*trials.values(), strict=True))
    tried = f"{plural(len(lengths), 'length')} from {duration(low)} to {duration(high)}"
    real |= min(Ks, default=1) > 1  # the user has said so
    if not real.any():
        usual = min(USUAL, count / (3 * FEWEST))
        length = min(lengths, key=lambda n: abs(math.log(n / usual)))
        return length, f"no lasting regimes show at any of {tried}, so it is a middling one"
    support = np.zeros(len(lengths))
    support[real] = choice.support(labels[real], evidence[real])
    # Where windows are plenty, a longer one resolves lower frequencies and takes less room.
    plenty = (sample.seen >= PLENTY * np.array(lengths)) & (support >= support.max() - AS_GOOD)
    length = lengths[max(support.argmax(), *np.flatnonzero(plenty), 0)]
    return length, f"of {tried}, it finds the regimes that the others bear out best"


def with_window_chosen(settings: Windowed, context: Context) -> tuple[Windowed, str]:
    """The settings with a window, and an overlap unless they have one; and a sentence on it."""
    sample = sample_records(settings, context)
    with threads.one_blas_thread():
        length, reason = _choose(sample, settings.cluster_counts())
    overlap = settings.overlap or length - _step(length, sample.seen)
    seconds = length / sample.recipe.rate
    said = f"Chose windows of {duration(seconds)} ({length:,} samples): {reason}."
    return settings.model_copy(update={"window": length, "overlap": overlap}), said
