"""Rates and gaps from rough time stamps."""

import numpy as np
import pytest

from fcmsim.io.times.clock import rate_of_step
from fcmsim.records.clock.rate import Pace, timing

ROWS = np.arange(60_000)
RNG = np.random.default_rng(0)


def printed(times, digits):
    return np.array([float(f"{t:.{digits}g}") for t in times])


def gaps(seconds, opening=None):
    """The rows after a gap, and the samples lost. The rate must be steady."""
    pace = Pace(timing(seconds[:opening]))
    lost = pace.find_gaps(seconds, ended=True)
    assert pace.find_change(lost, None) is None
    return np.flatnonzero(~np.isnan(lost)).tolist(), np.nansum(lost)


ROUGH = {
    "six significant digits": (256, printed(900 + ROWS / 256, 6)),
    "five significant digits": (256, printed(ROWS / 256, 5)),
    "single precision, late in the day": (200, (80_000 + ROWS / 200).astype("f4").astype(float)),
    "cut to the millisecond": (1000, np.floor(ROWS + RNG.uniform(-0.1, 0.1, len(ROWS))) / 1000),
    "floating-point truncation": (1000, np.floor(ROWS * 0.001 * 1000) / 1000),
    "stalls that are caught up": (100, (ROWS + np.maximum(6 - (ROWS + 9) % 300, 0)) / 100),
    "one stall": (100, np.where((ROWS > 700) & (ROWS < 707), 707, ROWS) / 100),
    "packets": (100, ROWS // 10 / 10 + ROWS % 10 * 1e-4 + RNG.uniform(0, 5e-5, len(ROWS))),
    "whole seconds": (20, np.floor(ROWS / 20 + 0.35)),
    "whole seconds at 1500 Hz": (1500, np.floor(ROWS / 1500)),
}


@pytest.mark.parametrize(("rate", "seconds"), ROUGH.values(), ids=ROUGH)
def test_roughness_is_no_gap_and_hides_none(rate, seconds):
    found = timing(seconds)
    assert (found.rate, found.change, gaps(seconds)[0]) == (rate, None, [])
    for lost in (3 * rate, 15 * rate):
        found = timing(rest := np.delete(seconds, slice(30_000, 30_000 + lost)))
        assert (found.rate, found.change, gaps(rest)[0]) == (rate, None, [30_000])


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(("least", "most"), [(19, 21), (8, 12)])
def test_uneven_counts_in_whole_seconds(seed, least, most):
    counts = np.random.default_rng(seed).integers(least, most + 1, 60)
    found = timing(seconds := np.arange(60.0).repeat(counts))
    assert found.rate == pytest.approx(counts.mean(), rel=0.03)
    assert (found.change, gaps(seconds)[0]) == (None, [])


@pytest.mark.parametrize("share", [0.01, 0.05, 0.2])
def test_rows_lost_all_along_under_jitter(share):
    rng = np.random.default_rng(0)
    kept = ROWS[rng.random(len(ROWS)) > share]
    found = timing(seconds := (kept + rng.uniform(-0.15, 0.15, len(kept))) / 100)
    assert (found.rate, found.change) == (100, None)
    assert gaps(seconds)[1] == kept[-1] - kept[0] + 1 - len(kept)


@pytest.mark.parametrize(
    ("step", "rate"),
    [(0.000977, 1024), (0.000039, 25_600), (0.003333, 300), (0.003, 1 / 0.003), (3e-6, 1e6 / 3)],
)
def test_the_rate_that_a_rounded_step_allows(step, rate):
    assert rate_of_step(step) == pytest.approx(rate, rel=1e-12)
    assert timing(ROWS * step).rate == pytest.approx(rate, rel=5e-5)


def test_roughness_that_begins_after_the_rate_was_found_is_no_gap():
    stalled = np.where((ROWS > 7000) & (ROWS < 7060), 7060, ROWS) / 100
    assert gaps(stalled, opening=1000) == ([], 0)
    assert gaps(printed(9900 + ROWS / 1000 * 2, 5), opening=10_000) == ([], 0)


def test_a_clock_that_stands_still_gives_no_rate():
    assert timing(np.zeros(50)) is None
    assert timing(np.arange(50) // 30 * 1.0) is None
