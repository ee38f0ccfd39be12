"""All that is kept of records: their time line, and each window's features and statistics."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.common import Array, plural
from fcmsim.io.times.clock import Clock
from fcmsim.records.windows.recipe import Recipe
from fcmsim.records.windows.window_stats import WindowStats, coarser, strokes

# The reasons in a time line, besides DROPOUT and STUCK for the windows that are set aside.
LEFT_OVER, GAP, STEP_BACK = "no whole window", "gap", "step back"
SLACK = 1.0  # seconds by which rounded stamps may set two stretches apart
OF_USABLE = ("X", "bands", "lines", "outline", "shapes", "probes")  # by usable window
CONTEXT = "context "  # begins the key of a slow channel among the extras
CONTEXT_MEAN = "mean of context "  # the same for its mean over each window
PLACE = ["file", "first_sample", "time"]


@dataclass(frozen=True)
class Windows:
    """`timeline` accounts for all of each file's time, in order. It has a row for each window,
    usable or set aside, for each run of samples in no whole window, and for each gap:

    file, first_sample, time: where it begins, as results show it
    clock: the same in seconds, since 1970 where `dated`, and then comparable across files
    stamp: `clock` as the logger wrote it, even where it was plainly wrong
    offset: the same on the file's own clock, for `clocks[file].tell`
    seconds: the time that it adds. Of overlapping windows, only a stretch's first adds its length.
    window: whether it is a window
    follows: whether it is a window with another just before it, and no gap between them
    reason: "" for a usable window; else DROPOUT, STUCK, LEFT_OVER, GAP or STEP_BACK
    channel: the one at fault

    `stats` has the same rows. `X` and the arrays below it have only the usable windows, with
    NaN for a gauge that has a fault.
    """

    recipe: Recipe
    timeline: pd.DataFrame
    clocks: dict[str, Clock]  # by file, cut down to the first reading
    stats: WindowStats
    X: Array  # windows × features
    bands: Array  # windows × channels × bands: power density, whatever the features and the band
    lines: Array  # windows × channels × 2: the strongest bin within the band, and its density
    outline: Array  # windows × channels × 2 × strokes: their least and greatest values
    shapes: Array  # windows × channels × the rows of `shapes.py`, if the features are auto
    probes: Array  # windows × channels × a few of their samples, less their mean
    inputs: list[dict[str, Any]] = field(default_factory=list)
    read: list[str] = field(default_factory=list)
    extras: dict[str, Array] = field(default_factory=dict)  # see stream.py; rows as in `timeline`
    # Of a piece of a long record: whether another follows straight on, and, if the record is not
    # dated, the seconds before this one.
    goes_on: bool = False
    elapsed: float | None = None

    @cached_property
    def usable(self) -> Array:
        """Which rows of `timeline` and `stats` are the rows of `X`."""
        return np.asarray(self.timeline["reason"] == "")

    @cached_property
    def unbroken(self) -> Array:
        """For each usable window, whether it follows straight on from the usable one before."""
        adjacent = np.diff(np.flatnonzero(self.usable), prepend=-2) == 1
        unbroken: Array = adjacent & self.timeline["follows"].to_numpy()[self.usable]
        return unbroken

    @cached_property
    def whole(self) -> Array:
        """Which rows are windows, usable or set aside."""
        return np.asarray(self.timeline["window"], bool)

    @cached_property
    def measured(self) -> Array:
        """Rows × channels: the windows in which a gauge has no dropout and is not stuck."""
        return np.where(self.whole[:, None], self.stats.fault == 0, False)

    @cached_property
    def seconds(self) -> Array:
        """The time that each row adds."""
        return np.asarray(self.timeline["seconds"])

    @cached_property
    def labels(self) -> pd.DataFrame:
        return self.timeline.loc[self.usable, PLACE].reset_index(drop=True)

    @cached_property
    def rejected(self) -> pd.DataFrame:
        aside = self.timeline["window"] & ~self.usable
        return self.timeline.loc[aside, [*PLACE, "channel", "reason"]].reset_index(drop=True)

    @property
    def lengths(self) -> list[str]:
        """Of the records, for a message."""
        records = (entry for entry in self.inputs if "windows" in entry)
        return [f"{entry['file']} has {plural(entry['rows'], 'sample')}" for entry in records]

    def slow_channels(self, prefix: str) -> dict[str, Array]:
        """Give those of the extras whose keys begin with CONTEXT or CONTEXT_MEAN, by name."""
        slow = (key for key in self.extras if key.startswith(prefix))
        return {key.removeprefix(prefix): self.extras[key] for key in slow}

    @property
    def context(self) -> dict[str, Array]:
        return self.slow_channels(CONTEXT)

    @property
    def rms(self) -> Array:
        """Usable windows × channels."""
        rms: Array = self.stats.rms[self.usable]
        return rms


def with_times(windows: Windows, name: str, clock: Clock) -> Windows:
    """The windows of one file, with their times on its clock."""
    offset = windows.timeline["offset"].to_numpy()
    times = dict.fromkeys(("clock", "stamp"), clock.absolute(offset))
    timeline = windows.timeline.assign(time=clock.tell(offset), **times, dated=clock.dated)
    return replace(windows, timeline=timeline, clocks={name: clock})


def thinned(windows: Windows, count: int) -> Windows:
    """With no finer an outline than `count` windows are drawn with."""
    return replace(windows, outline=coarser(windows.outline, strokes(count, windows.recipe.step)))


def taken(windows: Windows, kept: Array | slice) -> Windows:
    """Only the rows of the time line where `kept` is true. A slice copies nothing."""
    if isinstance(kept, slice):
        usable: Any = slice(windows.usable[: kept.start].sum(), windows.usable[: kept.stop].sum())
    else:
        usable = kept[windows.usable]
    return replace(
        windows,
        timeline=windows.timeline[kept].reset_index(drop=True),
        stats=WindowStats(*(stat[kept] for stat in windows.stats)),
        extras={key: values[kept] for key, values in windows.extras.items()},
        **{name: getattr(windows, name)[usable] for name in OF_USABLE},
    )


def _joined_extras(parts: Sequence[Windows]) -> dict[str, Array]:
    """A part of a history may lack some, and has NaN for them."""

    def of(part: Windows, key: str, like: Array) -> Array:
        shape = len(part.timeline), *like.shape[1:]
        return part.extras[key] if key in part.extras else np.full(shape, np.nan, like.dtype)

    kinds = {key: values for part in parts for key, values in part.extras.items()}
    return {key: np.concatenate([of(p, key, like) for p in parts]) for key, like in kinds.items()}


def joined(parts: Sequence[Windows]) -> Windows:
    """One after another: the pieces of one record, or several records."""
    count = sum(len(part.X) for part in parts)
    filled = [part for part in parts if len(part.timeline)] or [parts[-1]]
    pieces = min(strokes(count, parts[0].recipe.step), *(p.outline.shape[-1] for p in filled))
    filled = [replace(part, outline=coarser(part.outline, pieces)) for part in filled]
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in filled]) for name in OF_USABLE
    }
    return Windows(
        parts[0].recipe,
        pd.concat([part.timeline for part in filled], ignore_index=True),
        {name: clock for part in parts for name, clock in part.clocks.items()},
        WindowStats(*map(np.concatenate, zip(*(part.stats for part in filled), strict=True))),
        **arrays,
        inputs=[entry for part in parts for entry in part.inputs],
        read=[said for part in parts for said in part.read],
        extras=_joined_extras(filled),
    )
