"""Take one record from batches of rows to windows. Whole files and growing ones share this path.

`begin` settles the record from its first rows, and `Stream.advance` takes one batch. What comes out
does not depend on where the batches end.
"""

from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fcmsim.common import Array, InputError, listing, plural
from fcmsim.io import sentinels
from fcmsim.io.cells import among
from fcmsim.io.inputs import date_order_among, reading_options
from fcmsim.io.settings import Files
from fcmsim.io.sheet import Reading, Sheet, check_units, joined, sliced, with_late_words
from fcmsim.io.times.clock import Clock
from fcmsim.io.times.digits import may_yet_be_packed
from fcmsim.records.channels import EMPTY, Series, Wanted, spread_over, values_in
from fcmsim.records.cleaning import Cleaning
from fcmsim.records.clock import time_base
from fcmsim.records.clock.rate import Pace
from fcmsim.records.clock.time_base import Columns, TimeBase
from fcmsim.records.rainflow import Curve, check_curves, counted, sn_curves
from fcmsim.records.rows import Rows, event_filter, no_rows, repeat_filter, without_events
from fcmsim.records.settings import Channels, Loads, Period, Windowed
from fcmsim.records.timekeeping import bounds_on, within
from fcmsim.records.windows import shapes
from fcmsim.records.windows.cutting import Cut, Cutter, coarse_gauges
from fcmsim.records.windows.measuring import measure
from fcmsim.records.windows.recipe import Recipe, make_recipe
from fcmsim.records.windows.window_stats import strokes
from fcmsim.records.windows.windows import Windows

MAX_OPENING = 200_000  # rows from which the rate is found
MAX_OPENING_CELLS = 4_000_000  # bounds the memory that a wide record's opening takes
MIN_OPENING = 20  # rows; fewer give no rate
SURE_OPENING = 1000  # rows that step evenly: rounding would have shown in so many


@dataclass(frozen=True)
class Task:
    """What is asked of a record."""

    settings: Files
    reading: Reading
    wanted: Wanted
    period: Period | None  # None for the whole record
    recipe: Recipe | None  # that it must match; with none, the record sets it
    training: bool  # otherwise the recipe is a model's
    origin: str  # of the recipe, in messages

    @cached_property
    def date_order(self) -> str:
        """That of all the files, which takes a look through them."""
        return date_order_among(self.settings.data, self.reading)

    @property
    def goes_on(self) -> bool:
        """Nobody is there to split a file for `watch`, so it goes on past a change of rate."""
        return self.settings.command == "watch"


def make_task(settings: Files, recipe: Recipe | None, origin: str | None = None) -> Task:
    """With a model's recipe, --channel names the channels that stand for its own, in order."""
    named = settings.channel if isinstance(settings, Channels) else ()
    context = settings.context if isinstance(settings, Loads) else ()
    period = settings if isinstance(settings, Period) and not settings.is_whole else None
    training = bool(origin or not recipe)
    wanted = Wanted(named, context)
    if recipe and (origin or not named):
        wanted = Wanted(recipe.channels, context, recipe.patterns, of_a_model=not origin)
    asked = [*wanted.names, *wanted.patterns]
    reading = replace(
        reading_options(settings, True),
        channel=asked and [*asked, *context],
        date_order=recipe.date_order if recipe else "",
    )
    return Task(settings, reading, wanted, period, recipe, training, origin or "the model")


@dataclass
class Stream:
    """A record that is being read. It holds plain values and arrays, so that it can be stored.

    A batch that is refused may leave it half changed.
    """

    name: str  # in results
    recipe: Recipe
    unused: list[str]
    base: TimeBase
    clock: Clock  # cut down to its first reading
    cleaning: Cleaning
    cutter: Cutter
    period: tuple[float, float] | None  # of the rows that are used, on the absolute clock
    missing: Sequence[str] = ()
    curves: tuple[Curve, ...] = ()  # of each gauge
    context: dict[str, Series] = field(default_factory=dict)  # that windows are yet to take
    rows: int = 0
    last: float = 0  # the last row's seconds
    ticks: int = 0  # rows and lost rows, where there are no times
    # What the summary tells:
    samples: int = 0
    gaps: int = 0
    steps_back: int = 0
    usable: int = 0
    set_aside: int = 0
    left_over: int = 0

    def copy(self) -> "Stream":
        """Make one that goes on by itself. The recipe is never changed, and may be large."""
        return deepcopy(self, {id(self.recipe): self.recipe})

    def adopt(self, settings: Files) -> None:
        """Go on under the settings of this run, which need not be those of the run before."""
        self.missing = settings.missing
        if isinstance(settings, Loads):
            check_curves(settings, self.recipe.channels)
            self.curves = sn_curves(settings, self.recipe.channels)
            self.context = {name: self.context.get(name, EMPTY) for name in settings.context}

    def _read(self, sheet: Sheet) -> Rows:
        lost: Array | float = np.nan
        if clock := self.base.clock(sheet):
            seconds = clock.seconds
            # Later dates may have settled the order of day and month.
            self.clock = replace(clock, seconds=self.clock.seconds)
            if self.cutter.training and not self.recipe.date_order:
                self.recipe = replace(self.recipe, date_order=clock.date_order)
        else:
            lost = time_base.lost_rows(sheet, self.rows)
            ticks = self.ticks + np.cumsum(1 + np.nan_to_num(lost))
            seconds = (ticks - 1) / self.base.rate
            self.ticks = int(ticks[-1])
        rows = time_base.batch_rows(sheet, self.missing, self.base.columns, seconds, self.rows)
        rows.lost[:] = lost
        self.rows += len(rows)
        self.last = seconds[-1]
        for name, series in self.context.items():
            if among(sheet.frame.columns, [name]):
                values = values_in(sheet, name, self.missing)
                self.context[name] = series.then(rows.numbers, seconds, values)
        return rows.take(within(self.period, self.clock.absolute(seconds))) if self.period else rows

    def cleaned(self, sheet: Sheet | None) -> Rows:
        """Give the samples that a batch settles. None for a sheet ends the record."""
        rows = no_rows(len(self.recipe.channels))
        if sheet and len(sheet.frame):
            rows = self._read(sheet)
        rows = self.cleaning.clean(rows, ended=sheet is None)
        if self.cutter.training:
            sentinels.refuse_doubtful(self.cleaning.path, self.cleaning.sentinels)
        self.samples += len(rows)
        self.gaps += int(np.count_nonzero(rows.lost >= 0))
        self.steps_back += int(np.count_nonzero(rows.lost < 0))
        return rows

    def _extras(self, cut: Cut) -> dict[str, Array]:
        """Of overlapping windows, each counts the cycles in the samples that it adds."""
        rows = cut.rows
        found = counted(rows.values, cut.added, cut.end, self.curves) if self.curves else {}
        for name, series in self.context.items():
            along = np.outer(cut.end - cut.begin, spread_over(self.recipe.window)).astype(int)
            places = cut.begin[:, None] + along
            found |= series.in_windows(name, rows.numbers[places], rows.seconds[places])
            if len(places):
                self.context[name] = series.since(rows.numbers[cut.begin[-1]])
        return found

    def measured(self, rows: Rows, ended: bool, most: float = np.inf) -> Windows:
        """As `advance`, of rows that are already cleaned."""
        cut = self.cutter.cut(rows, self.recipe, ended, most - self.usable)
        self.usable += int(cut.usable.sum())
        self.set_aside += int(np.sum(cut.window & ~cut.usable))
        self.left_over += np.sum(cut.end - cut.begin, where=~cut.window)
        pieces = strokes(self.usable, self.recipe.step)
        windows = measure(self.name, cut, self.recipe, self.base.rate, pieces)
        return replace(windows, extras=self._extras(cut))

    def advance(self, sheet: Sheet | None, most: float = np.inf) -> Windows:
        """Give the windows that a batch completes, without their times. None ends the record.

        The record gives no more than `most` usable windows.
        """
        return self.measured(self.cleaned(sheet), sheet is None, most)

    def summary(self, reader_remarks: Sequence[str]) -> str:
        """A sentence on what has been read. `reader_remarks` are those of the last batch."""
        recipe = self.recipe
        every = f" every {recipe.step:,}" if recipe.step != recipe.window else ""
        said = [
            f"Read {self.name}: {plural(self.samples, 'row')} of "
            f"{listing(self.base.columns.channels)} at {self.base.rate:g} Hz, "
            f"{plural(self.usable, 'window')} of {recipe.window:,} samples{every}",
            *reader_remarks,
            *self.cleaning.remarks(),
            *self.base.remarks,
        ]
        if self.unused:
            said.append(f"not used: {listing(self.unused, 6)}")
        counts = [
            (self.gaps, "gap", "in time"),
            (self.steps_back, "step", "back in time"),
            (self.cutter.bridged, "missing sample", "bridged"),
            (self.set_aside, "window", "set aside"),
            (self.left_over, "sample", "in no whole window"),
        ]
        said += [f"{plural(count, noun)} {how}" for count, noun, how in counts if count]
        return "; ".join(said) + "."


def _time_base(sheet: Sheet, columns: Columns, task: Task) -> TimeBase:
    recipe = task.recipe
    usual = recipe.rate if recipe and recipe.rate_given and not task.training else None
    base = time_base.find_time_base(sheet, task.reading, columns, task.settings.rate, usual)
    if recipe and not time_base.same_rate(recipe.rate, base.rate):
        raise InputError(
            f"{sheet.name} is sampled at {base.rate:g} Hz, but {task.origin} at "
            f"{recipe.rate:g} Hz. Their spectra cannot be compared; resample one."
        )
    return base


def _time_base_so_far(sheet: Sheet, columns: Columns, task: Task, last: bool) -> TimeBase | None:
    """None if more rows may give another. This is the `last` try if no more will be looked at."""
    sure = last or len(sheet.frame) >= SURE_OPENING
    plain = last or time_base.has_plain_times(sheet, task.reading, columns)
    try:
        base = _time_base(sheet, columns, task)
    except InputError:
        if sure and task.goes_on:  # the rate may have changed within the first half of the rows
            with suppress(InputError):
                base = _time_base(sliced(sheet, slice(len(sheet.frame) // 2, None)), columns, task)
                if base.timing:
                    return base
        if sure and plain:
            raise
        return None
    return base if plain or base.timing else None


def _check_channels(sheet: Sheet, channels: list[str], task: Task, recipe: Recipe) -> None:
    if len(channels) != len(recipe.channels) and task.wanted.names != recipe.channels:
        raise InputError(
            f"--channel names {plural(len(channels), 'channel')} ({listing(channels)}), but the "
            f"model has {listing(recipe.channels)}. Name one for each, in that order."
        )
    check_units(sheet.name, channels, recipe.channels, task.origin)


def _start(name: str, sheet: Sheet, base: TimeBase, task: Task) -> Stream:
    """Set up each step from the opening rows."""
    reading = task.reading
    columns = base.columns
    recipe = task.recipe
    if recipe is None:
        assert isinstance(task.settings, Windowed)
        recipe = make_recipe(task.settings, columns.channels, base.rate)
    start = sheet.start if sheet.start and reading.uses_times else Clock(np.zeros(1), [])
    ticks = np.arange(len(sheet.frame))
    clock = base.clock(sheet) or replace(start, seconds=ticks / base.rate, columns=[])
    opening = time_base.batch_rows(sheet, reading.missing, columns, clock.seconds)
    period = bounds_on(clock, task.period, reading.timezone) if task.period else None
    if period and (chosen := within(period, clock.absolute(clock.seconds))).sum() > recipe.window:
        opening = opening.take(chosen)

    coarse = recipe.coarse
    if task.training and recipe.features == "auto":
        coarse = coarse_gauges(opening.values)
        recipe = replace(recipe, shapes=recipe.shapes or shapes.draw(opening.values, recipe.window))
    judged = columns.channels if sentinels.are_sought(reading.missing) else []
    cleaning = Cleaning(
        sheet.name,
        sheet.row_noun,
        event_filter(opening),
        repeat_filter(without_events(opening)),
        usual=dict(zip(judged, map(sentinels.ordinary_range, opening.values), strict=False)),
        pace=Pace(base.timing) if base.timing else None,
        window=recipe.window if task.goes_on else None,
    )
    used = {*columns.channels, *clock.columns, *among(sheet.frame.columns, task.wanted.context)}
    unused = [title for title in sheet.frame if title not in used]
    clock = replace(clock, seconds=clock.seconds[:1].copy())
    cutter = Cutter(task.training, coarse)
    stream = Stream(name, recipe, unused, base, clock, cleaning, cutter, period)
    stream.adopt(task.settings)
    return stream


def begin(name: str, sheets: Sequence[Sheet], task: Task, ended: bool) -> Stream | None:
    """Settle a record from its first batches, or give None if that takes more rows.

    A model needs only its first window's rows, so that a growing file is not kept waiting. If the
    stamps are too rough to bear out its rate, twice as many are tried, and so on.
    """
    count = sum(len(sheet.frame) for sheet in sheets)
    width = sheets[0].frame.shape[1]
    if ended and not count:
        raise InputError(f"{sheets[0].name} has no rows of data.")
    size = most = int(np.clip(MAX_OPENING_CELLS // width, 2000, MAX_OPENING))
    undecided = count and not ended and not sheets[0].clock and may_yet_be_packed(joined(sheets))
    if task.recipe and not (task.training or undecided):
        size = min(most, max(MIN_OPENING, task.recipe.window))
    while size <= count or ended:
        sheet = with_late_words(joined(sheets, size), task.reading.missing)
        columns = time_base.find_columns(sheet, task.reading, task.wanted)
        if task.recipe:
            _check_channels(sheet, columns.channels, task, task.recipe)
        if base := _time_base_so_far(sheet, columns, task, last=size > count or size == most):
            return _start(name, sheet, base, task)
        size = min(2 * size, most)
    return None
