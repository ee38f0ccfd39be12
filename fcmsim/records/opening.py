"""Open a record with its channels and rate settled, and the files of slow channels beside it."""

from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np

from fcmsim.common import InputError, listing, plural
from fcmsim.common.context import Context
from fcmsim.common.values import InMemory
from fcmsim.io import sentinels
from fcmsim.io.cells import among, matching
from fcmsim.io.inputs import named_inputs, read_input, whole_sheet
from fcmsim.io.settings import Files
from fcmsim.io.sheet import ReadAgainError, Reading, Sheet, sliced
from fcmsim.io.times.seconds import in_order
from fcmsim.records.channels import EMPTY, Series, spread_over, values_in
from fcmsim.records.clock.time_base import clock_of_any_rate
from fcmsim.records.stream import Stream, Task, begin, make_task
from fcmsim.records.timekeeping import lengths
from fcmsim.records.windows.recipe import Recipe
from fcmsim.records.windows.windows import Windows

Result = TypeVar("Result")
F = TypeVar("F", bound=Files)
Use = Callable[[Task, Stream, Iterator[Sheet]], Result]

MAX_ROWS = 1 << 18  # of a batch, which bounds the memory


def _needs_dates(task: Task) -> bool:
    """Whether the order of day and month is unknown, and worth a look through the files."""
    matters = len(task.settings.data) > 1 or task.reading.timezone or task.period
    return bool(matters and not task.reading.date_order)


def _in_batches(sheets: Iterator[Sheet]) -> Iterator[Sheet]:
    for sheet in sheets:
        for first in range(0, len(sheet.frame) or 1, MAX_ROWS):  # an empty one has remarks too
            yield sliced(sheet, slice(first, first + MAX_ROWS))


def read_record(
    name: str, source: Path | InMemory, task: Task, context: Context, use: Use[Result]
) -> Result:
    """What `use` makes of it. It may be called afresh, if the file must be read in another way."""

    def settled(sheets: Iterator[Sheet]) -> Result:
        sheets = _in_batches(sheets)
        opening = []
        stream = None
        while stream is None:
            if sheet := next(sheets, None):
                opening.append(sheet)
                if sheet.clock and sheet.clock.open_date and _needs_dates(task) and task.date_order:
                    cause = "has day and month in another order than the other files"
                    raise ReadAgainError(f"{name} {cause}.", date_order=task.date_order)
            stream = begin(name, opening, task, ended=sheet is None)
        return use(task, stream, chain((opening.pop(0) for _ in range(len(opening))), sheets))

    return read_input(source, task.reading, context, settled)


def _reading(settings: Files) -> Reading:
    """The other options describe the gauges' files, and another instrument wrote this one."""
    return Reading(record=True, missing=settings.missing, timezone=settings.timezone)


def _titles(source: Path | InMemory, settings: Files) -> list[str]:
    try:
        return list(read_input(source, _reading(settings), Context(), next).frame)
    except InputError:  # then it is a record, and any message comes as it is read as one
        return []


def only_gauges(settings: F, recipe: Recipe | None) -> F:
    """Leave out the inputs that hold slow channels and no gauge, unless all do."""
    wanted = make_task(settings, recipe).wanted
    if not wanted.context or len(settings.data) < 2:
        return settings
    data = []
    for source in settings.data:
        titles = _titles(source, settings)
        has_gauges = matching(titles, [*wanted.names, *wanted.patterns])
        if has_gauges or not matching(titles, wanted.context):
            data.append(source)
    return settings.model_copy(update={"data": tuple(data) or settings.data})


def read_slow_channels(
    settings: Files, task: Task, about: Windows, context: Context
) -> Iterator[tuple[str, Series]]:
    """Read the inputs that are no records of the `task`, and add what was read to `about`.

    Each has its own times, at any rate.
    """
    reading = _reading(settings)
    order = next((clock.date_order for clock in about.clocks.values() if clock.date_order), "")
    for place, (name, source) in enumerate(named_inputs(settings)):
        if source in task.settings.data:
            continue
        sheet = whole_sheet(source, reading, context)
        keys = [key for key in task.wanted.context if among(sheet.frame.columns, [key])]
        clock = in_order(clock_of_any_rate(sheet, reading, keys), order)
        seconds = clock.absolute(clock.seconds)
        rows = np.argsort(seconds, kind="stable")
        for key in keys:
            values = values_in(sheet, key, reading.missing)
            yield key, EMPTY.then(seconds[rows], seconds[rows], values[rows])
        about.inputs.insert(place, {"file": name, **sheet.how, "rows": len(seconds)})
        about.read.append(f"Read {name}: {plural(len(seconds), 'row')} of {listing(keys)}.")
        context.say(about.read[-1])


def with_context(
    pieces: Iterator[Windows], slow: list[tuple[str, Series]], task: Task
) -> Iterator[Windows]:
    """Fill in the slow channels from other files by the clock, and check that each has a value."""
    names = task.wanted.context
    # New data may do without those that the model has learned.
    empty = [key for key in names if not (task.recipe and key in task.recipe.context)]
    for piece in pieces:
        extras = piece.extras
        for key, series in slow:
            along = np.outer(lengths(piece), spread_over(piece.recipe.window))
            times = piece.timeline[["clock"]].to_numpy() + along
            for entry, values in series.in_windows(key, times, times).items():
                extras[entry] = np.where(np.isnan(values), extras[entry], values)
        if names and task.training and sentinels.are_sought(task.reading.missing):
            table = np.column_stack([*piece.context.values()])
            sentinels.refuse_doubtful("--context", sentinels.without_sentinels(table, names)[1])
        empty = [key for key in empty if np.isnan(piece.context[key]).all()]
        if empty and not piece.goes_on:
            raise InputError(
                f"--context names {empty[0]}, and no file has a value of it at the record's times. "
                "Name a column of the record, or add to DATA a file that has it, on the same clock."
            )
        yield piece
