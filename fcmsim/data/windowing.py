"""From records to windows and their features, in the same way for training and for new data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from fcmsim.common import Array, InputError, listing, plural
from fcmsim.config.durations import seconds_of
from fcmsim.config.limits import MOST_FEATURE_VALUES
from fcmsim.config.reading import Files, Windowed
from fcmsim.context import Context
from fcmsim.data.inputs import sheets
from fcmsim.data.readers.cells import name_and_unit
from fcmsim.data.readers.sheet import Sheet, check_units
from fcmsim.data.readers.stamps import Clock
from fcmsim.data.records import Record, record_of, same_rate
from fcmsim.signals.features import FEATURES, centered, floor_of, to_decibels
from fcmsim.signals.windows import Cut, cut

BATCH = 65_536  # samples transformed at a time
LARGEST_VALUE = 1e70  # a spectrum's square must fit a double


@dataclass(frozen=True)
class Recipe:
    """How a record becomes samples."""

    channels: list[str]  # with their units
    rate: float
    rate_given: bool  # by the user, so that it also serves new files that state none
    window: int
    step: int
    features: str
    floors: list[float]  # under each channel's decibels


@dataclass(frozen=True)
class Part:
    """The usable windows of one file."""

    name: str
    values: Array  # channels × samples
    starts: Array
    breaks: Array
    seconds: Array  # when each window starts, on the file's clock
    clock: Clock  # cut down to its first reading


@dataclass(frozen=True)
class Windows:
    recipe: Recipe
    parts: list[Part]
    X: Array
    labels: pd.DataFrame
    rejected: pd.DataFrame
    rms: Array  # windows × channels, about each window's mean, as is the peak
    peak: Array
    lengths: list[str]  # of the records, for a message
    inputs: list[dict[str, Any]]
    read: list[str]


def batches(parts: list[Part], length: int, chosen: Array | None = None) -> Iterator[Array]:
    """The windows, or the `chosen` ones, as channels × windows × samples, a few at a time."""
    first, step = 0, max(1, BATCH // length)
    for part in parts:
        starts = part.starts if chosen is None else part.starts[chosen[first:][: len(part.starts)]]
        first += len(part.starts)
        for i in range(0, len(starts), step):
            yield sliding_window_view(part.values, length, axis=1)[:, starts[i : i + step]]


def feature_names(recipe: Recipe) -> list[str]:
    feature = FEATURES[recipe.features]
    axis = feature.axis(recipe.window, recipe.rate)
    digits = len(str(recipe.window)) + 2
    names = [name_and_unit(title)[0] for title in recipe.channels]
    names = names if len(set(names)) == len(names) else list(recipe.channels)
    return [f"{name} {at:.{digits}g} {feature.axis_unit}" for name in names for at in axis]


def _recipe(settings: Windowed, record: Record) -> Recipe:
    rate = record.timing.rate

    def samples(length: Any) -> float:
        seconds = seconds_of(length)
        return float(length) if seconds is None else round(seconds * rate)

    window = int(samples(settings.window))
    if window < 8:
        raise InputError(f"--window {settings.window} is under 8 samples at {rate:g} Hz.")
    shared = samples(settings.overlap)
    step = window - round(shared * window if shared < 1 else shared)
    if step < 1:
        raise InputError(f"--overlap {settings.overlap} must be shorter than the window.")
    given = settings.rate is not None
    return Recipe(record.channels, rate, given, window, step, settings.features, floors=[])


def _told(name: str, sheet: Sheet, record: Record, laid: Cut, used: int, recipe: Recipe) -> str:
    read = {*record.channels, *record.clock.columns}
    others = [title for title in sheet.frame if title not in read]
    aside, gaps = int((laid.faults != "").sum()), record.timing.lost
    remarks = {
        f"{record.timing.shared} rows to a time, taken as rounded": record.timing.shared > 1,
        f"not used: {listing(others, 6)}": others,
        f"{plural(int((gaps >= 0).sum()), 'gap')} in time": (gaps >= 0).any(),
        f"{plural(int((gaps < 0).sum()), 'step')} back in time": (gaps < 0).any(),
        f"{plural(laid.bridged, 'missing sample')} bridged": laid.bridged,
        f"{plural(aside, 'window')} set aside": aside,
        f"{plural(laid.left_over, 'sample')} in no whole window": laid.left_over,
    }
    every = f" every {recipe.step:,}" if recipe.step != recipe.window else ""
    said = (
        f"Read {name}: {plural(len(record.rows), 'row')} of {listing(record.channels)} at "
        f"{record.timing.rate:g} Hz, {plural(used, 'window')} of {recipe.window:,} samples{every}"
    )
    holding = [remark for remark, holds in remarks.items() if holds]
    return "; ".join([said, *sheet.remarks, *record.remarks, *holding]) + "."


def _places(name: str, record: Record, rows: Array) -> pd.DataFrame:
    times = record.clock.tell(record.clock.seconds[rows])
    return pd.DataFrame({"file": name, "first_sample": record.rows[rows], "time": times})


def _measure(
    parts: list[Part], recipe: Recipe, context: Context
) -> tuple[Recipe, Array, Array, Array]:
    """Features, RMS and peak of every window, and the recipe with its floors."""
    feature, count = FEATURES[recipe.features], sum(len(part.starts) for part in parts)
    width = len(feature.axis(recipe.window, recipe.rate)) if count else 0
    if count * width * len(recipe.channels) > MOST_FEATURE_VALUES:
        raise InputError(
            f"{count:,} windows of {width * len(recipe.channels):,} features are over the limit of "
            f"{MOST_FEATURE_VALUES:,} values. Use less --overlap, or --features bands."
        )
    X = np.empty((count, len(recipe.channels), width))
    rms, peak = np.empty((2, count, len(recipe.channels)))
    rows = slice(0, 0)
    for batch in batches(parts, recipe.window):
        rows = slice(rows.stop, rows.stop + batch.shape[1])
        if max(batch.max(), -batch.min()) > LARGEST_VALUE:
            raise InputError(f"The record holds {np.abs(batch).max():g}. Name it with --missing.")
        for c, windows in enumerate(batch):
            deviations = centered(windows)
            rms[rows, c] = np.sqrt(np.vecdot(deviations, deviations) / recipe.window)
            peak[rows, c] = np.maximum(deviations.max(axis=1), -deviations.min(axis=1))
            X[rows, c] = feature.compute(windows, recipe.rate)
        context.progress("Spectra", rows.stop, count)
    if feature.decibels and count:
        floors = recipe.floors or [floor_of(X[:, c]) for c in range(X.shape[1])]
        for c, floor in enumerate(floors):
            X[:, c] = to_decibels(X[:, c], floor)
        recipe = replace(recipe, floors=floors)
    return recipe, X.reshape(count, width * X.shape[1]), rms, peak


def read_windows(settings: Files, context: Context, recipe: Recipe | None = None) -> Windows:
    """With a `recipe`, from a model, the records must match it. Otherwise the first one sets it."""
    origin, usual = "the model", recipe.rate if recipe and recipe.rate_given else None
    channels = recipe.channels if recipe else getattr(settings, "channel", ())
    parts, labels, rejected, lengths, inputs, read = [], [], [], [], [], []
    room = settings.max_windows
    for name, sheet, reading in sheets(settings, context, True, channels):
        if recipe:
            reading = replace(reading, channel=recipe.channels)
        record = record_of(sheet, reading, settings.rate, usual)
        if recipe is None:
            assert isinstance(settings, Windowed)
            origin, recipe = name, _recipe(settings, record)
        check_units(sheet.name, record.channels, recipe.channels, origin)
        if not same_rate(recipe.rate, record.timing.rate):
            raise InputError(
                f"{sheet.name} is sampled at {record.timing.rate:g} Hz, but {origin} at "
                f"{recipe.rate:g} Hz. Their spectra cannot be compared; resample one."
            )
        laid = cut(
            record.values, record.timing.after_gap, record.timing.lost, recipe.window, recipe.step
        )
        good = np.flatnonzero(laid.faults == "")[:room]
        room = None if room is None else room - len(good)
        bad = np.flatnonzero(laid.faults != "")
        labels.append(_places(name, record, laid.first_rows[good]))
        faulty = np.array(record.channels)[laid.faulty_channel[bad]]
        rejected.append(
            _places(name, record, laid.first_rows[bad]).assign(
                channel=faulty, reason=laid.faults[bad]
            )
        )
        seconds, clock = record.clock.seconds, record.clock
        first = replace(clock, seconds=seconds[:1].copy())
        parts.append(
            Part(
                name,
                laid.values,
                laid.starts[good],
                laid.breaks,
                seconds[laid.first_rows[good]],
                first,
            )
        )
        lengths.append(f"{name} has {plural(len(seconds), 'sample')}")
        found = {"rows": len(seconds), "channels": record.offered, "rate": record.timing.rate}
        inputs.append({"file": name, **sheet.how, **found, "windows": len(good)})
        read.append(_told(name, sheet, record, laid, len(good), recipe))
        context.say(read[-1])
    assert recipe is not None
    recipe, X, rms, peak = _measure(parts, recipe, context)
    joined = (pd.concat(frames, ignore_index=True) for frames in (labels, rejected))
    return Windows(recipe, parts, X, next(joined), next(joined), rms, peak, lengths, inputs, read)
