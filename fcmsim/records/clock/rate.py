"""Find a record's rate from stamps that may be rounded or jittered, and then its gaps.

Later stamps come in batches. `Pace` carries what the next batch needs, so that nothing depends on
where the batches end.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from fcmsim.common import Array, InputError
from fcmsim.common.arrays import trailing
from fcmsim.io.sheet import IGNORE_TIMES
from fcmsim.io.times.clock import CLOCK_ERROR, rate_of_step

MIN_STRETCH = 200  # rows over which the rate is checked
MAX_RATE_ERROR = 0.01  # relative, within a stretch: far more than any clock drifts
MAX_ROUGH_RATE_ERROR = 0.05  # the same, where the stamps wander around the true times
LONG_STEP = 1.5  # of the usual step: nearer to two of them than to one
MIN_REACH = 12  # rows on each side of a long step that show whether the lag lasts
STEP_BACK = -1  # in the place of a number of lost samples
MAX_STALL = 90  # rows in which a logger that stamped late may catch up, within a second
PARTS = 1000  # of a step, in which lags are counted: sums of whole numbers do not round


@dataclass(frozen=True)
class Timing:
    rate: float
    tick: float  # the usual step between two stamps that differ
    rough: bool = False  # the stamps wander around the true times
    burst: int = 1  # the most rows that were stamped at about one time
    shared: int = 1  # rows to a stamp
    change: tuple[int, float, float] | None = None  # where the rate changes, from what, to what

    @property
    def stretch(self) -> int:
        """Fifty bursts, so that where the last one falls hardly matters."""
        return max(MIN_STRETCH, 50 * self.burst)


def rate_change(place: str, before: float, after: float) -> InputError:
    """No one line is at fault, so leaving some out would not mend it."""
    return InputError(
        f"Near {place}: the rate changes from {before:.4g} to {after:.4g} Hz. "
        f"Split the file there. {IGNORE_TIMES}"
    )


def plain_gaps(steps: Array, tick: float) -> Array:
    """The steps that no roughness of the stamps explains: back, or over ten ticks and a second."""
    return (steps < 0) | (steps > max(10 * tick, 1))


def timing(seconds: Array) -> Timing | None:
    """None if the stamps do not advance often enough to give a rate."""
    steps = np.diff(seconds)
    if not (steps > 0).any():
        return None
    tick = float(np.quantile(steps[steps > 0], 0.5, method="lower"))
    # Only stamps that wander around the true times ever make up ground.
    if ((steps >= 0) & (steps < 0.9 * tick)).any():
        return _from_rough_stamps(seconds, steps, tick)
    # Rounding can still make steps of one tick and of two. So do lost rows, but unsteadily.
    if np.mean(steps > 1.1 * tick) > 0.05:
        rounded = _from_true_stamps(steps, tick, LONG_STEP + 1)
        if not rounded.change:
            return rounded
    return _from_true_stamps(steps, tick, LONG_STEP)


def _from_true_stamps(steps: Array, tick: float, longest: float) -> Timing:
    gap = (steps < 0) | (steps > longest * tick)
    duration = float(steps.sum(where=~gap))
    rate = float(np.count_nonzero(~gap) / duration)
    jitter = float(steps.max(where=~gap, initial=0)) - 1 / rate
    simplest = _simplest(gap, rate, jitter / duration)
    # Stamps that were made by adding up a rounded step are off by more than they show.
    if jitter < 1e-6 * tick and (meant := rate_of_step(1 / rate)) % 1 == 0:
        simplest = meant
    return _with_change(Timing(simplest, tick), steps, gap, tick)


def _from_rough_stamps(seconds: Array, steps: Array, tick: float) -> Timing | None:
    plain = plain_gaps(steps, tick)
    fresh = np.flatnonzero((steps > 0) & ~plain) + 1  # rows with a new stamp
    if len(fresh) < 2:
        return None
    span = int(np.clip(len(fresh) // 8, 1, 500))
    closed = np.append(0, np.where(plain, tick, steps).cumsum())[fresh]
    step = float(np.median((closed[span:] - closed[:-span]) / (fresh[span:] - fresh[:-span])))
    # Rows that are lost all along lengthen that mean step, and make it unsteady.
    if (
        tick < step < LONG_STEP * tick
        and _with_change(Timing(1 / step, tick), steps, plain, tick).change
    ):
        step = float(steps.mean(where=np.abs(steps - tick) <= tick / 2))
    burst = int(np.diff(np.flatnonzero(steps > step / 2)).max(initial=1))
    for _ in range(2):  # the step finds the gaps, and the gaps refine the step
        lag = seconds - seconds[0] - step * np.arange(len(seconds))
        long = steps > LONG_STEP * max(step, tick)
        gap = plain | (long & (lasting_rise(lag, max(MIN_REACH, 2 * burst)) > step / 2))
        step += _slope(lag, gap, fresh[~gap[fresh - 1]])
    duration = float(steps.sum(where=~gap))
    if step <= 0 or duration <= 0:
        return None
    shared = int(np.median(np.diff(fresh)))
    rate = _simplest(gap, 1 / step, max(step, tick / shared) / duration)
    blur = float(steps.max(where=~gap, initial=0))
    found = Timing(rate, tick, rough=True, burst=burst, shared=shared)
    return _with_change(found, steps, gap, blur)


def lasting_rise(lag: Array, reach: int) -> Array:
    """How much later than all the rows before a step all those after it are, within `reach`.

    A long step is a gap only if the record stays behind its clock afterwards.
    """
    from scipy.ndimage import maximum_filter1d, minimum_filter1d

    half = reach // 2
    before = maximum_filter1d(lag, 2 * half + 1, mode="nearest", origin=half)
    after = minimum_filter1d(lag, 2 * half + 1, mode="nearest", origin=-half)
    rise: Array = after[1:] - before[:-1]
    return rise


def _slope(lag: Array, gap: Array, rows: Array) -> float:
    """The least-squares slope of `lag` at some rows, with a level of its own after each gap."""
    stretch = gap.cumsum()[rows - 1]
    count = np.maximum(np.bincount(stretch), 1)
    x, y = (v - (np.bincount(stretch, v) / count)[stretch] for v in (rows, lag[rows]))
    return float(np.sum(x * y) / (np.sum(x * x) or 1))


def _simplest(gap: Array, rate: float, doubt: float) -> float:
    """Round a rate. `doubt` is its relative error from one stretch between gaps."""
    doubt = min(max(CLOCK_ERROR, doubt * np.sqrt(np.count_nonzero(gap) + 1)), MAX_RATE_ERROR)
    # The rate with the fewest digits that the stamps allow: 200 for 199.99999. A slow logger is
    # set by its step, so that comes first there: an hour is no 0.00028 Hz.
    rounded = []
    for digits in range(1, 18):
        if rate < 1:
            rounded.append(1 / float(f"{1 / rate:.{digits}g}"))
        rounded.append(float(f"{rate:.{digits}g}"))
    return next(x for x in rounded if abs(x - rate) <= doubt * rate)


def _check_stretches(
    steps: Array, gap: Array, timing: Timing, blur: Array | float
) -> tuple[Array, Array]:
    """Tell which stretches have another rate, and give their rates. Each is a row of `steps`.

    Rounding moves each end of one by `blur` seconds.
    """
    counted = ~gap | (gap.mean(axis=1, keepdims=True) > 0.9)  # "gaps" throughout are a slower rate
    duration = steps.sum(axis=1, where=counted)
    count = counted.sum(axis=1)
    tolerance = MAX_ROUGH_RATE_ERROR if timing.rough else MAX_RATE_ERROR
    off = np.abs(duration - count / timing.rate) > 2 * blur + tolerance * duration
    return off, count / np.maximum(duration, blur)


def _stretches(values: Array, size: int) -> Array:
    return values[: len(values) // size * size].reshape(-1, size)


def _with_change(timing: Timing, steps: Array, gap: Array, blur: float) -> Timing:
    """Add where the rate changes, if any stretch is off it."""
    size = min(timing.stretch, len(steps) // 4)
    if size < 5:
        return timing
    off, rates = _check_stretches(_stretches(steps, size), _stretches(gap, size), timing, blur)
    if not off.any():
        return timing
    apart = np.abs(rates - rates[0])
    first = int((apart >= apart.max() / 2).argmax())
    return replace(timing, change=(first * size, rates[0], rates[apart.argmax()]))


@dataclass
class Pace:
    """Follows the stamps batch by batch, for gaps and for a change of rate."""

    timing: Timing
    last: float = np.nan
    recent: list[float] = field(default_factory=list)  # the last steps, with plain gaps closed
    short_steps: int = 0  # consecutive ones, up to the last, of under half the due length
    steps: Array = field(default_factory=lambda: np.zeros(0))  # of the stretch that is not yet full
    gaps: Array = field(default_factory=lambda: np.zeros(0, bool))
    blur: float = 0  # the longest step that was no gap
    off: bool = False  # the last full stretch had another rate

    def find_gaps(self, seconds: Array, ended: bool) -> Array:
        """How many samples were lost before each stamp, or NaN if no gap is there.

        A long step is a gap only if the record stays behind its clock. So the result may stop
        short of the last stamps, which are then to be given again with those that follow.
        """
        timing = self.timing
        due = 1 / timing.rate
        reach = max(MIN_REACH, 2 * timing.burst, min(round(timing.rate), MAX_STALL))
        stamps = np.append(self.last, seconds)
        steps = np.diff(stamps)
        steps[np.isnan(steps)] = due  # to the record's first stamp
        gap = plain_gaps(steps, timing.tick)
        closed = np.append(self.recent, np.where(gap, due, steps))
        short = steps < due / 2
        long = np.flatnonzero(~gap & (steps > LONG_STEP * max(due, timing.tick)))
        if len(long):
            # Stamps of few digits grow coarser along a file. Their long step only makes up for
            # the short ones before it, and for as many again where they have just been rounded up.
            others = np.append(-1 - self.short_steps, np.flatnonzero(~short))
            before = long - others[others.searchsorted(long) - 1] - 1
            deficit = np.where(before > 2 * timing.burst, 2 * before + 2, before)
            lag = np.append(0, np.rint((closed / due - 1) * PARTS).cumsum())
            lasts = lasting_rise(lag, reach)[len(self.recent) + long] > PARTS / 2
            long = long[lasts & (steps[long] > (deficit + LONG_STEP) * due)]
        gap[long] = True
        count = len(steps)
        if not ended:
            count = min(long[long >= count - reach], default=count)

        steps = steps[:count]
        gap = gap[:count]
        self.last = stamps[count]
        self.recent = closed[: len(self.recent) + count][-reach:].tolist()
        run = trailing(short[:count])
        self.short_steps = run + self.short_steps if run == count else run
        self.steps = np.append(self.steps, steps)
        self.gaps = np.append(self.gaps, gap)
        lost = np.full(count, np.nan)
        lost[gap] = np.where(steps[gap] < 0, STEP_BACK, (np.rint(steps[gap] / due) - 1).clip(0))
        return lost

    def find_change(self, lost: Array, window: int | None) -> tuple[int, float] | None:
        """Find the first row of `lost` at which another rate proves to hold, and that rate.

        With a `window`, the rows that follow get breaks in `lost` less than a window apart. That
        makes them left-over samples, which may still overload.
        """
        timing = self.timing
        size = timing.stretch
        earlier = len(self.steps) - len(lost)
        steps = _stretches(self.steps, size)
        gaps = _stretches(self.gaps, size)
        longest = steps.max(axis=1, where=~gaps, initial=0)
        blur = np.maximum.accumulate(np.append(max(self.blur, timing.tick), longest))
        off = np.append(self.off, _check_stretches(steps, gaps, timing, blur[1:])[0])
        if window:
            stretch, place = np.divmod(np.arange(earlier, len(self.steps)), size)
            a_break = (lost < 0) | (lost > window)
            lost[off[stretch] & (place % (window - 1) == 0) & ~a_break] = 0
        change = None
        if (begins := off[1:] & ~off[:-1]).any():
            end = (begins.argmax() + 1) * size
            # The change lies within this stretch, so its end shows the new rate best.
            tail = self.steps[end - size // 10 : end]
            change = end - earlier - 1, len(tail) / max(tail.sum(), timing.tick)
        self.steps = self.steps[steps.size :]
        self.gaps = self.gaps[steps.size :]
        self.blur = blur[-1]
        self.off = off[-1]
        return change
