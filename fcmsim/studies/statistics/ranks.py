"""Rank rivals over data sets: Friedman's test, then Wilcoxon's with Holm's correction.

Nemenyi's test goes by mean ranks, so its verdict on two rivals depends on who else takes part
(Benavoli, Corani and Mangili 2016). These differences are of the two alone.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.studies.statistics.comparisons import BETTER, UNSEEN, WORSE
from fcmsim.studies.statistics.intervals import LEVEL

FRIEDMAN, PERMUTED, WILCOXON, NO_TEST = "friedman", "friedman by permutation", "wilcoxon", "none"
HOLM = "wilcoxon with holm"  # the test of each pair
SHUFFLES = 50_000  # they put a p near 0.05 within ±0.002
# SciPy's documentation trusts the chi-square approximation from these counts on.
MIN_SETS_FOR_CHI_SQUARE, MIN_RIVALS_FOR_CHI_SQUARE = 11, 7


class Margins(NamedTuple):
    """When two values tie.

    A `share` is for a measure whose unit differs from one data set to the next, so its differences
    are relative too.
    """

    share: float = 0  # of the lower value
    amount: float = 0


def gains(ours: Array, theirs: Array, margins: Margins) -> Array:
    """By how much `ours` is lower on each data set; 0 for a tie. Infinity is a failure."""
    lower = np.minimum(ours, theirs)
    with np.errstate(invalid="ignore"):
        gain = theirs - ours
        tied = ~(np.abs(gain) > margins.share * np.abs(lower) + margins.amount)
        if margins.share:
            gain = np.where(np.isinf(gain), np.sign(gain), gain / (np.abs(ours) + np.abs(theirs)))
    # Rounding must not part equal differences, as it would 0.3 − 0.2 and 0.2 − 0.1.
    return np.where(tied, 0.0, gain.round(10))


def signed_ranks(differences: Array) -> tuple[float, float]:
    """Give the sum of the signed ranks, and its exact two-sided p. Zeros are left out.

    Equal differences share their ranks, and p is counted over all the signs that those could have.
    """
    others = differences[differences != 0]
    ranks = pd.Series(np.abs(others)).rank().to_numpy()
    lead = float(ranks @ np.sign(others))
    # In half ranks, which are whole numbers: the chance of each sum up to that of the lesser side.
    chances = np.zeros(round(ranks.sum() - abs(lead)) + 1)
    chances[0] = 1
    for step in (2 * ranks).astype(int):
        chances[step:] += chances[:-step]  # NumPy reads the right side before it writes
        chances /= 2
    return lead, min(1.0, 2 * float(chances.sum()))


def holm(p: Array) -> Array:
    """The k-th least of n counts n − k + 1 times, and none falls below a lesser one's."""
    counted = pd.Series(p).sort_values() * np.arange(len(p), 0, -1)
    return np.asarray(counted.cummax().clip(upper=1).sort_index())


def sets_needed(rivals: int) -> int:
    """The fewest data sets on which a rival that wins on every one can be shown to be ahead."""
    return int(np.log2(rivals * (rivals - 1) / LEVEL)) + 1


def ranked(values: Array, margins: Margins) -> Array:
    """Rank each row, lowest first. A value ties with the lowest one whose margin it lies in."""
    tied = values.astype(float)
    for row in tied:
        for lower, higher in pairwise(np.argsort(row)):
            if not gains(row[lower], row[higher], margins):
                row[higher] = row[lower]
    return np.asarray(pd.DataFrame(tied).rank(axis=1))


def _by_permutation(ranks: Array) -> float:
    """If the rivals are alike, each data set's ranks might as well have come in any order."""
    rng = np.random.default_rng(0)
    sums = np.zeros((SHUFFLES, ranks.shape[1]))
    for row in ranks:
        sums += rng.permuted(np.broadcast_to(row, sums.shape), axis=1)
    as_uneven = np.square(sums).sum(axis=1) >= np.square(ranks.sum(axis=0)).sum()
    return (int(as_uneven.sum()) + 1) / (SHUFFLES + 1)


def _tested(ranks: Array, pairs_p: Array, level: float) -> tuple[float, str, float, float]:
    """Give Friedman's p by chi-square, the test that is valid here, and its p.

    Last is Nemenyi's critical difference, which papers quote; no verdict goes by it.
    """
    from scipy import stats

    sets, rivals = ranks.shape
    friedman = math.nan
    if rivals > 2 and sets > 1:
        all_tied = not np.ptp(ranks)
        friedman = 1.0 if all_tied else stats.friedmanchisquare(*ranks.T).pvalue
    # With too few data sets, even the same order on all of them could be chance.
    if (sets - 1) * math.lgamma(rivals + 1) <= -math.log(level):
        return friedman, NO_TEST, math.nan, math.nan
    if rivals == 2:
        return friedman, WILCOXON, pairs_p[0], math.nan
    error = math.sqrt(rivals * (rivals + 1) / (12 * sets))
    critical = stats.studentized_range.isf(level, rivals, math.inf) * error
    if sets >= MIN_SETS_FOR_CHI_SQUARE and rivals >= MIN_RIVALS_FOR_CHI_SQUARE:
        return friedman, FRIEDMAN, friedman, critical
    return friedman, PERMUTED, _by_permutation(ranks), critical


def ranking(means: pd.DataFrame, margins: Margins, level: float) -> tuple[pd.DataFrame, ...]:
    """Give a table of the rivals and one of their pairs, both indexed by the rival's place.

    `means` is data sets × rivals, lowest best. The test of all rivals must pass at `level`, and
    only then may a pair differ. So the pairs of each measure can have the whole `LEVEL`: a share of
    it would put every pair out of reach among eight rivals on twelve data sets.
    """
    values = means.to_numpy()
    ranks = ranked(values, margins)
    mean_ranks = ranks.mean(axis=0)
    i, j = np.nonzero(1 - np.eye(len(mean_ranks)))
    gain = gains(values[:, i], values[:, j], margins)
    lead, uncorrected = np.reshape([*map(signed_ranks, gain.T)], (-1, 2)).T
    corrected = holm(uncorrected / 2)  # since each pair stands twice
    friedman, test, p, critical = _tested(ranks, corrected, level)
    differ = (corrected < LEVEL) & (p < level)
    rivals = {
        "mean_rank": mean_ranks,
        "friedman_p": friedman,
        "datasets": len(values),
        "test": test,
        "p": p,
        "level": level,
        "critical_difference": critical,
        "pair_test": HOLM,
    }
    pairs = {
        "rival": means.columns[i],
        "against": means.columns[j],
        "rank_difference": mean_ranks[i] - mean_ranks[j],
        "p": corrected,
        "verdict": np.select([~differ, lead > 0], [UNSEEN, BETTER], WORSE),
        "wins": (gain > 0).sum(axis=0),
        "ties": (gain == 0).sum(axis=0),
        "losses": (gain < 0).sum(axis=0),
        "p_uncorrected": uncorrected,
    }
    return pd.DataFrame(rivals), pd.DataFrame(pairs, index=i)
