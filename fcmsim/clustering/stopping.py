"""Stopping rules. Each gives, per trial, the change between two passes that `tol` must exceed."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fcmsim.clustering.space import Space
from fcmsim.clustering.update import Pass, unlift
from fcmsim.common import Array


class Rule(NamedTuple):
    change: Callable[[Space, Pass, Pass], Array]
    meaning: str
    first_pass: int = 2  # the earliest pass that has something to be compared with
    lag: bool = False  # whether it reads `Pass.lagged`, which costs a power


def _membership(space: Space, before: Pass, now: Pass) -> Array:
    return now.moved


def _objective(space: Space, before: Pass, now: Pass) -> Array:
    return space.objective(np.abs(now.lagged - before.lagged))


def _relative(space: Space, before: Pass, now: Pass) -> Array:
    change: Array = np.abs(now.objective - before.objective)
    return np.divide(change, before.objective, out=change, where=before.objective > 0)


def _centers(space: Space, before: Pass, now: Pass) -> Array:
    shift = unlift(now.lifted) - unlift(before.lifted)
    largest: Array = np.sqrt(np.vecdot(shift, shift).max(axis=0))
    return largest / space.spread


RULES = {
    "membership": Rule(_membership, "the Frobenius norm of the change in U", first_pass=1),
    "objective": Rule(_objective, "the change in J, in the data's units", lag=True),
    "relative": Rule(_relative, "the relative change in J"),
    "centers": Rule(_centers, "the largest center shift over the data's RMS spread"),
}
