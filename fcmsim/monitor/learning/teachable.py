"""Find what a model may learn from, and the new levels at which gauges have settled.

It never learns an overload, nor anything that a faulty gauge has read. After a change of cargo the
old level stays usual too, since the cargo may go again. A step between them is still an alarm.
"""

from typing import NamedTuple

import numpy as np

from fcmsim.common import Array
from fcmsim.monitor import health
from fcmsim.monitor.alarms import calibration, changes, kinds
from fcmsim.monitor.alarms.persistence import Persistence, share_around
from fcmsim.monitor.health import Health
from fcmsim.monitor.judging import Verdicts
from fcmsim.monitor.model import Baseline
from fcmsim.records.windows.windows import Windows

MIN_WINDOWS = 6  # that share no sample: fewer show no scatter, and may be unfamiliar by chance
MAX_LEVELS = 3  # for a gauge at one time: with more it wanders, and that is a fault
TREND = 3.0  # standard errors, from which a level's trend is no chance


class Teachable(NamedTuple):
    valid: Array  # rows × channels
    calm: Array  # the rows that are clear of any overload, step or rail
    fewest: int  # windows that make a regime or a level


class Level(NamedTuple):
    """A stretch of windows in which some gauges were away from their usual levels."""

    shifts: Array  # of every gauge; 0 for those that have no part in it
    gauges: Array  # those that raised the alarm
    windows: int
    settled: bool


def teachable(windows: Windows, verdicts: Verdicts) -> Teachable:
    lag = windows.recipe.lag
    valid = windows.measured & (verdicts.health == Health.HEALTHY)
    # A wrong gain or sign shows late, and only in some regimes. So such a gauge teaches nothing.
    valid &= (verdicts.health < Health.REVERSED).all(axis=0)
    struck = verdicts.raised(kinds.OVERLOAD) | verdicts.raised(kinds.STEP)
    struck = (struck | health.at_rail(verdicts.health)) & (windows.stats.fault == 0)
    # It may begin or end in a neighbour.
    calm = share_around(struck.any(axis=1), 2 * lag + 1) == 0
    return Teachable(valid, calm, MIN_WINDOWS * lag)


def _is_moving(level: Array, limit: float, horizon: int, lag: int) -> bool:
    """Test for a trend that would cover half the `limit` within `horizon` windows."""
    time = np.arange(len(level)) - (len(level) - 1) / 2
    slope = time @ level / (time @ time)
    rest = level - slope * time
    error = rest.std() / time.std() / np.sqrt(calibration.independent(rest, lag))
    return bool(abs(slope) > max(TREND * error, limit / 2 / horizon))


def new_levels(
    windows: Windows, verdicts: Verdicts, may: Teachable, usual: Baseline, run: int
) -> list[Level]:
    """Find the stretches under a `level` alarm. Each is judged by its second half.

    Related gauges take a new level together, since one is usual only beside the others'.
    """
    rule = Persistence.along(windows, run)
    usable = windows.usable
    readings = changes.readings(windows, may.valid, verdicts.memberships[usable].argmax(axis=1))
    deviations = changes.own_deviations(readings, usual)[:, changes.LEVEL]
    statistics = changes.statistics(readings, usual)[0][:, changes.LEVEL]
    raised = verdicts.raised(kinds.LEVEL) & may.valid
    limits = usual.limits.min(axis=(0, 1))[changes.LEVEL]
    related = usual.related
    found = []
    for group in [related, *np.eye(len(related), dtype=bool)[~related]]:
        alarmed = np.asarray((raised & group).any(axis=1))
        valid = may.valid[:, group].all(axis=1)
        stretches = rule.stretches((alarmed | rule.lasted(alarmed[:, None])[:, 0]) & may.calm)
        own = []
        for number in np.setdiff1d(stretches[alarmed], 0):
            rows = np.flatnonzero((stretches == number) & valid)
            rows = rows[rows <= rows[alarmed[rows]].max(initial=-1)]
            if len(rows) < may.fewest:
                continue
            late = rows[-max(may.fewest, len(rows) // 2) :]
            gauges = np.flatnonzero(raised[rows].any(axis=0) & group)
            # The weather may hide a trend in a gauge's own level, but not in what is unexplained.
            moving = any(
                _is_moving(statistics[late, i], limits[i], len(usable), rule.lag)
                for i in (*gauges, *gauges + len(related))
            )
            shifts = np.median(deviations[late], axis=0) * group
            own.append(Level(shifts, gauges, len(rows), not moving))
        found += own if len(own) <= MAX_LEVELS else [own[-1]._replace(settled=False)]
    return found
