"""Stopping rules: which change between two passes must fall below the tolerance."""

import sys
from enum import IntEnum
from typing import NamedTuple

TINY = sys.float_info.min  # beside a J of 0, so that no change is 0 / 0


class Rule(IntEnum):
    MEMBERSHIP = 0  # the Frobenius norm of the change in U
    OBJECTIVE = 1  # the change in J, in the data's units
    RELATIVE = 2  # the relative change in J
    CENTERS = 3  # the largest center shift over the data's RMS radius


RULES = {rule.name.lower(): rule for rule in Rule}


class Pass(NamedTuple):
    """What one pass over the data found."""

    objective: float  # J of the centers with their own memberships
    lagged: float  # J of the centers with the memberships before, if the rule needs it
    moved: float  # ‖U − U before‖
    # What every plain step lowers. It is J, but for holes: the centers that partial distances lead
    # to minimize J with each sample's part left unstretched.
    descent: float


class Stopping(NamedTuple):
    rule: int
    tol: float  # in the coordinates of the prepared data
    first_pass: int  # the earliest that has something to be compared with
    max_iter: int


def first_pass(rule: Rule, from_centers: bool) -> int:
    """A start from centers has no memberships to compare with, so two rules wait one pass more."""
    if rule == Rule.MEMBERSHIP:
        return 2 if from_centers else 1
    return 3 if rule == Rule.OBJECTIVE and from_centers else 2


def excess_change(stopping: Stopping, before: Pass, now: Pass, shift: float) -> float:
    """Tell how many times too large the change is. The centers moved by `shift`."""
    if stopping.rule == Rule.MEMBERSHIP:
        change = now.moved
    elif stopping.rule == Rule.OBJECTIVE:
        change = abs(now.lagged - before.lagged)
    elif stopping.rule == Rule.RELATIVE:
        change = abs(now.objective - before.objective) / (abs(before.objective) + TINY)
    else:
        change = shift
    return change / stopping.tol
