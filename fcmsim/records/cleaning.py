"""Turn a record's rows into its samples, batch by batch.

Event rows and repeated rows are dropped, sentinels become missing values, and gaps are found.
A step may hold back a few rows until those that follow settle them.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from fcmsim.common import Array, plural
from fcmsim.io import sentinels
from fcmsim.io.sentinels import Sentinel
from fcmsim.records.clock.rate import Pace, rate_change
from fcmsim.records.rows import NO_ROWS, Events, Repeats, Rows

OTHER_RATE = "left out the rows at another rate"


@dataclass
class Cleaning:
    """Each step's state, and what it has found."""

    path: str  # of the file, in messages
    noun: str  # for a row of it
    events: Events
    repeats: Repeats
    usual: dict[str, Array]  # each channel's range so far; empty if sentinels are not sought
    pace: Pace | None  # None if there are no times to go by
    window: int | None  # with it, rows at another rate are kept out of windows, not refused
    held: Rows = NO_ROWS  # until it is known whether a gap lies among them
    sentinels: list[Sentinel] = field(default_factory=list)
    rate_change: str = ""  # where the last one began

    def _blank_sentinels(self, values: Array) -> None:
        """An over-range code becomes infinite, and any other sure sentinel missing."""
        for title, channel in zip(self.usual, values, strict=False):
            sure, found, self.usual[title] = sentinels.judge(channel, self.usual[title], title)
            if found:
                codes = channel[sure]
                channel[sure] = np.where(sentinels.is_over_range(codes), codes * np.inf, np.nan)
                self.sentinels = sentinels.merged(self.sentinels + found)

    def clean(self, rows: Rows, ended: bool) -> Rows:
        """Give the samples that `rows` settle. Their values may be changed in place."""
        if not self.pace:
            self._blank_sentinels(rows.values)
            return rows
        rows = self.repeats.apply(self.events.apply(rows, ended), ended)
        self._blank_sentinels(rows.values)
        rows = self.held.then(rows)
        lost = self.pace.find_gaps(rows.seconds, ended)
        if change := self.pace.find_change(lost, self.window):
            row, rate = change
            place = f"{self.noun} {rows.lines[row]}"
            if not self.window:
                raise rate_change(f"{self.path}, {place}", self.pace.timing.rate, rate)
            self.rate_change = f"{OTHER_RATE}: {rate:.4g} Hz near {place}"
        self.held = rows.tail(len(lost))
        return replace(rows.take(slice(len(lost))), lost=lost)

    def remarks(self) -> list[str]:
        remarks = []
        events = self.events.left_out
        repeats = self.repeats.left_out
        if events.count:
            remarks.append(
                f"left out {plural(events.count, 'row')} with no value, between the samples "
                f"({events.where(self.noun)})"
            )
        if repeats.count:
            remarks.append(
                f"left out {plural(repeats.count, 'repeated row')} ({repeats.where(self.noun)})"
            )
        if self.rate_change:
            remarks.append(self.rate_change)
        return remarks + sentinels.remarks(self.sentinels)
