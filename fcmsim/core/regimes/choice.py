"""How many regimes a record has, and which length of window shows them best.

Both rest on the gain of a fit: the logarithm of the factor by which it cuts the cost of a single
regime, penalties included. A flicker pays so many penalties that it gains nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fcmsim.common import Array
from fcmsim.core import agreement
from fcmsim.core.regimes.lasting import Path

# In stationary noise each further regime gains about CHANCE, and at most MAX_CHANCE, over the
# number of windows. The first gains seldom exceed SHARE of the later ones by MARGIN, in that unit.
# These were measured on white and colored noise, in 10 to 300 windows of 1 to 6 channels.
CHANCE, MAX_CHANCE, SHARE, MARGIN = 2.5, 3.2, 0.7, 2.75
WITHOUT_OVERLAP = 1.7  # times as much: the metric has fewer pairs to go by, and overfits more
MIN_K = 9  # up to which fits are made whatever is asked for, since they show what chance gains
MIN_GAIN = 0.05  # besides that: a real regime is never quite steady
# Next to a plain change, a slight one is a shade of a regime. But no regime need gain over ENOUGH.
OF_THE_LARGEST, ENOUGH = 0.25, 0.4
AMPLE = 200  # window lengths, beyond which more of them are no reason for a shorter window


class Gains(NamedTuple):
    by_K: Array  # from K = 1, where it is 0
    windows: float  # see `effective_windows`

    @property
    def lead(self) -> float:
        """Above 0 if some K gains more than noise would."""
        later = np.diff(self.by_K)[2 : int(np.clip(self.windows / 3, 4, MIN_K - 1))].mean()
        chance = SHARE * min(later, MAX_CHANCE / self.windows) + MARGIN / self.windows
        least = max(chance, MIN_GAIN)
        return float((self.by_K - least * np.arange(len(self.by_K)))[1:].max())

    def favorite(self, Ks: Sequence[int]) -> int:
        """The best of `Ks` if there are regimes: by its gain, less what its regimes must earn."""
        slight = min(OF_THE_LARGEST * np.diff(self.by_K).max(), ENOUGH)
        charge = max(MIN_GAIN + CHANCE / self.windows, slight)
        return max((K for K in Ks if K > 1), key=lambda K: self.by_K[K - 1] - charge * K, default=1)

    def evidence(self, K: int) -> float:
        """For comparing windows. A long one averages more noise away, and so gains more."""
        beyond = self.by_K[K - 1] - CHANCE / self.windows * (K - 1)
        return float(beyond * np.sqrt(min(self.windows, AMPLE)))


def _cost(Z: Array, path: Path, penalties: Array, lag: int) -> float:
    """For each window: the geometric mean of its regime's variance, and its share of the penalties.

    With the plain mean, a few slams of unequal strength would each be worth a regime.
    """
    labels, sizes = path.labels, np.bincount(path.labels)
    scatter = np.bincount(labels, np.sum((Z - path.centers[labels]) ** 2, axis=1))
    variances = (scatter + lag) / (sizes + lag)  # as if each had one more window, of usual noise
    paid = penalties[1:] @ (labels[1:] != labels[:-1])
    return float(np.exp(sizes @ np.log(variances) / len(Z)) + paid / len(Z))


def effective_windows(count: int, lag: int) -> float:
    """What some windows are worth against chance, in window lengths."""
    return count / (lag if lag > 1 else WITHOUT_OVERLAP)


def measure_gains(Z: Array, paths: Sequence[Path], penalties: Array, lag: int) -> Gains:
    costs = np.array([_cost(Z, path, penalties, lag) for path in paths])
    return Gains(np.log(costs[0] / costs), effective_windows(len(Z), lag))


def label_agreement(first: Array, second: Array) -> float:
    counts = agreement.confusion(first, second, (first.max() + 1, second.max() + 1))
    return float(agreement.normalized_mutual_information(counts))


def support(labels: Array, evidence: Array) -> Array:
    """For each labelling of the same samples, its mean agreement with all, weighted by evidence."""
    weights = evidence.clip(0) if evidence.max() > 0 else evidence == evidence.max()
    table = np.array([[label_agreement(first, second) for first in labels] for second in labels])
    return np.asarray(table @ weights / weights.sum())
