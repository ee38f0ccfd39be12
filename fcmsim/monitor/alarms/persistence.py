"""The one rule by which a condition has lasted long enough to be an alarm.

It has lasted if it held in `--run` consecutive windows, or in twice as many among the last eight
times as many. Windows that overlap count as one. Nothing later than a row counts for it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.monitor.envelope import adjoining
from fcmsim.records.windows.windows import Windows

AMONG = 8  # times --run: the recent windows
OFTEN = 0.25  # the share of them in which a condition that comes and goes must hold


def on_all_rows(values: Array, present: Array, blank: float = np.nan) -> Array:
    """Spread `values` over the rows where `present` is true."""
    spread = np.full((len(present), *values.shape[1:]), blank)
    spread[present] = values
    return spread


def recent_mean(values: Array, count: int) -> Array:
    """Average the last `count` rows, with 0 for those before the first."""
    total = values.cumsum(axis=0)
    total[count:] -= total[:-count].copy()
    return np.asarray(total / count)


def share_around(marked: Array, rows: int) -> Array:
    """For each row, the share that is marked of so many rows around it. None beyond the ends is."""
    return np.asarray(pd.Series(marked).rolling(rows, 1, center=True).sum() / rows)


@dataclass(frozen=True)
class Persistence:
    """The rule for one time line. Each method takes and gives rows × any number of columns."""

    counted: Array  # the rows that are windows, and not gaps or left-over samples
    adjoins: Array  # of those, the ones that come soon after the one before
    run: int
    lag: int = 1  # windows from one to the next that shares no sample with it

    @staticmethod
    def along(windows: Windows, run: int) -> "Persistence":
        stamps = windows.timeline["stamp"].to_numpy()[windows.whole]
        return Persistence(
            windows.whole, adjoining(stamps, windows.recipe), run, windows.recipe.lag
        )

    def _run_lengths(self, holds: Array) -> Array:
        each = np.arange(len(holds))[:, None]
        last_break = np.where(holds, np.where(self.adjoins[:, None], -1, each - 1), each)
        return np.asarray(each - np.maximum.accumulate(last_break))

    def lasted(self, holds: Array) -> Array:
        """Mark where it has lasted. That stays so for a while after it last held."""
        holds = holds[self.counted]
        consecutive = self._run_lengths(holds) > (self.run - 1) * self.lag
        often = recent_mean(holds, AMONG * self.run * self.lag) >= OFTEN
        return on_all_rows(consecutive | often, self.counted, False)

    def raised(self, holds: Array) -> Array:
        return np.asarray(holds & self.lasted(holds))

    def lead(self, suspect: Array) -> Array:
        """Count the windows just before each row that were suspect. An alarm is dated from them."""
        before = np.roll(self._run_lengths(suspect[self.counted]), 1, axis=0)
        before = (before * self.adjoins[:, None]).clip(0, AMONG * self.run * self.lag)
        return on_all_rows(before, self.counted, 0)

    def stretches(self, holds: Array) -> Array:
        """Number the runs of consecutive windows that are long enough, with 0 in all other rows.

        `holds` is flat.
        """
        lengths = self._run_lengths(holds[self.counted, None])[:, 0]
        numbers = np.cumsum(lengths == 1) * (lengths > 0)
        is_long = np.bincount(numbers)[numbers] > (self.run - 1) * self.lag
        return on_all_rows(numbers * is_long, self.counted, 0)
