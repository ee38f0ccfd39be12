"""From whole records to windows and their features, for training and for new data alike."""

import ctypes
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from fcmsim.common import InputError, listing
from fcmsim.common.context import Context
from fcmsim.common.study import Spool
from fcmsim.io.inputs import named_inputs
from fcmsim.io.settings import Files
from fcmsim.io.sheet import Sheet
from fcmsim.records.clock.jumps import UNSET_BEFORE, with_clock_jumps_undone
from fcmsim.records.opening import only_gauges, read_record, read_slow_channels, with_context
from fcmsim.records.regimes.window import with_window_chosen
from fcmsim.records.settings import Windowed
from fcmsim.records.stream import Stream, Task, make_task
from fcmsim.records.windows.measuring import in_decibels
from fcmsim.records.windows.recipe import FEATURES, Recipe
from fcmsim.records.windows.windows import Windows, joined, taken, thinned, with_times

MAX_FEATURE_VALUES = 500_000_000  # windows × features: 4 GB of doubles
TRIM_EVERY = 8  # batches
PIECE_READINGS = 4800  # windows × channels in a piece of a long record: some 10 MB
MIN_PIECE = 1000  # windows, so that a wide record is not all overhead


def _return_freed_memory() -> None:
    """Arrow and glibc keep what was freed, some 140 MB after a gigabyte, unless they are asked."""
    if arrow := sys.modules.get("pyarrow"):  # it is optional
        arrow.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _check_size(recipe: Recipe, count: float) -> None:
    if count and count * (width := len(recipe.axis) * len(recipe.channels)) > MAX_FEATURE_VALUES:
        raise InputError(
            f"{count:,} or more windows of {width:,} features are over the limit of "
            f"{MAX_FEATURE_VALUES:,} values. Use less --overlap, or --features bands."
        )


class _Record(NamedTuple):
    """A record that has been read, with its windows in a spool."""

    about: Windows  # with none of them
    batches: list[Callable[[], Windows]]
    usable: int
    span: tuple[float, float]  # as in `pieces`
    first: float  # the time of its first row, whether or not that is used
    last: float


def piece_rows(recipe: Recipe) -> int:
    return max(MIN_PIECE, PIECE_READINGS // len(recipe.channels))


def _spooled(
    spool: Spool, before: int, task: Task, stream: Stream, sheets: Iterator[Sheet]
) -> _Record:
    """`before` is the number of usable windows in the records before this one."""
    recipe = stream.recipe
    most = task.settings.max_windows or np.inf
    batches = []
    held = []
    ends: list[float] = []
    for count, batch in enumerate(chain(sheets, [None]), 1):
        if batch:  # with much overlap, one batch alone can be too large to measure
            sheet = batch
            coming = max(0, len(sheet.frame) - recipe.window) // recipe.step
            _check_size(recipe, min(before + stream.usable + coming, most))
        part = stream.advance(batch, most - before)
        held.append(thinned(part, before + stream.usable))
        if not batch or sum(len(each.timeline) for each in held) > piece_rows(recipe) / 4:
            batches.append(spool.keep(joined(held)))
            held.clear()
        # The clock may be set within a batch, and the span begins only then.
        if len(offsets := part.timeline["offset"].to_numpy()[part.whole]):
            since_set = offsets[stream.clock.absolute(offsets) >= UNSET_BEFORE]
            ends += offsets.min(), offsets.max(), since_set.min(initial=offsets.max())
        if count % TRIM_EVERY == 0:
            _return_freed_memory()
    clock = stream.clock
    base = stream.base
    found = {"rows": stream.samples, "channels": base.columns.offered, "rate": base.rate}
    about = replace(
        with_times(taken(part, np.zeros_like(part.usable)), stream.name, clock),
        inputs=[{"file": stream.name, **sheet.how, **found, "windows": stream.usable}],
        read=[stream.summary(sheet.remarks)],
    )
    times = clock.absolute(np.array(ends or clock.seconds))
    if (times >= UNSET_BEFORE).any():
        times = times[times >= UNSET_BEFORE]
    span = (times.min(), times.max()) if clock.dated else (np.nan, np.nan)
    first, last = clock.absolute(np.append(clock.seconds, stream.last))
    return _Record(about, batches, stream.usable, span, first, last)


def _cut(windows: Windows, spans: pd.DataFrame, size: int) -> int | None:
    """The first row after `size` at which a piece may begin.

    That is between two windows that are alike, and outside the time that files share.
    """
    line = windows.timeline
    recipe = windows.recipe
    free = line["follows"] & (line["reason"] == line["reason"].shift())
    margin = 2 * recipe.window / recipe.rate
    after = line["file"].map(spans["end"].cummax().shift()) + margin
    before = line["file"].map(spans["start"].shift(-1)) - margin
    free &= ~((line["clock"] < after) | (line["clock"] > before))
    return min((size + np.flatnonzero(free[size : -size // 4])).tolist(), default=None)


def pieces(batches: Iterable[Windows], spans: pd.DataFrame, size: float) -> Iterator[Windows]:
    """Regroup the windows of some records, which come one record after another.

    Where a piece ends depends on the time line alone, and not on how it came. `spans` has each
    record's name, and the `start` and `end` of its windows since its clock was set. They are NaN
    unless all the records are dated.
    """
    elapsed = 0.0 if spans["start"].hasnans else None
    held = []
    rows = 0
    enough = size * 5 / 4
    for batch in batches:
        held.append(batch)
        rows += len(batch.timeline)
        while rows > enough:
            held = [joined(held)]
            if not (cut := _cut(held[0], spans, int(size))):
                enough = rows * 5 / 4
                break
            piece = replace(taken(held[0], slice(0, cut)), goes_on=True, elapsed=elapsed)
            held = [replace(taken(held[0], slice(cut, rows)), inputs=[], read=[])]
            rows -= cut
            enough = size * 5 / 4
            yield with_clock_jumps_undone(piece)
    held = [joined(held)]
    yield with_clock_jumps_undone(replace(held.pop(), elapsed=elapsed))


def _read_records(task: Task, context: Context) -> dict[str, _Record]:
    spool = Spool()
    records = {}
    count = 0
    reached = -np.inf
    for name, source in named_inputs(task.settings):
        record = read_record(name, source, task, context, partial(_spooled, spool, count))
        if task.period and not record.about.clocks[name].dated and record.first < reached:
            raise InputError(
                f"{name} has no dates, and its times do not go on from the file before it, so "
                "--since and --until would cut each file by itself. Give one file, or name them "
                "in the order of their times."
            )
        if task.recipe is None:
            task = make_task(task.settings, record.about.recipe, name)
        records[name] = record
        count += record.usable
        reached = record.last
        context.say(record.about.read[0])
    _return_freed_memory()
    return records


def read_pieces(
    settings: Files, context: Context, recipe: Recipe | None, whole: bool
) -> Iterator[Windows]:
    """Read all the records, and give their windows in pieces, or `whole`.

    With a `recipe`, from a model, the records must match it, and dated ones are put in the order
    of time. Otherwise the first one sets it. There may be no usable window: `X` then has no rows,
    and `timeline` says why.
    """
    task = make_task(only_gauges(settings, recipe), recipe)
    records = _read_records(task, context)
    spans = pd.DataFrame([own.span for own in records.values()], list(records), ["start", "end"])
    if spans["start"].hasnans:
        spans[:] = np.nan
    elif recipe:  # each window is judged by those before it
        spans = spans.sort_values("start", kind="stable")
    inputs = [own.about.inputs[0] for own in records.values()]  # in the order they were named
    if task.period and not any(entry["rows"] for entry in inputs):
        raise InputError("The record has no sample between --since and --until.")
    about = replace(joined([records[name].about for name in spans.index]), inputs=inputs)
    slow = list(read_slow_channels(settings, task, about, context))

    count = sum(own.usable for own in records.values())
    batches = (
        with_times(thinned(batch(), count), name, about.clocks[name])
        for name in spans.index
        for batch in records[name].batches
    )
    size = np.inf if whole else piece_rows(about.recipe)
    return with_context(pieces(chain([about], batches), spans, size), slow, task)


def read_windows(settings: Files, context: Context, recipe: Recipe | None = None) -> Windows:
    """As `read_pieces`, in one piece. With no `recipe`, the settings may leave the window open."""
    if isinstance(settings, Windowed) and settings.features == "auto" and settings.against_auto():
        against = listing(settings.against_auto())
        raise InputError(f"--features auto does not go with {against}. Use --features bands.")
    if isinstance(settings, Windowed) and settings.window == "auto":
        chosen, said = with_window_chosen(only_gauges(settings, None), context)
        context.say(said)
        windows = read_windows(chosen.model_copy(update={"data": settings.data}), context)
        return replace(windows, read=[said, *windows.read])
    (windows,) = read_pieces(settings, context, recipe, whole=True)
    if recipe is None and len(windows.X) and FEATURES[windows.recipe.features].decibels:
        least, greatest = (x[windows.usable] for x in (windows.stats.least, windows.stats.greatest))
        if (least.min(axis=0) == greatest.max(axis=0)).all():
            raise InputError("Every gauge stands still throughout, so there is nothing to cluster.")
        return in_decibels(windows)
    return windows
