"""Noise clustering (Davé 1991): fuzzy c-means with one more cluster, at distance δ from everything.

An outlier belongs to that one, and so pulls on no center. The K rows of U sum to less than 1, and
the rest is the membership of the noise.
"""

import numpy as np

from fcmsim.clustering.algorithms import fcm
from fcmsim.clustering.algorithms.fcm import distances as distances
from fcmsim.clustering.algorithms.fcm import update as update
from fcmsim.clustering.algorithms.interface import Tuning
from fcmsim.common import Array


def memberships(distances: Array, tuning: Tuning) -> Array:
    """Those of fuzzy c-means, with δ² as one more distance."""
    to_the_noise = np.full((1, distances.shape[1]), tuning.noise_distance**2)
    return fcm.memberships(np.vstack([distances, to_the_noise]), tuning)[:-1]


def of_noise(U: Array) -> Array:
    rest: Array = np.maximum(1 - U.sum(axis=0), 0)
    return rest


def costs(U: Array, distances: Array, tuning: Tuning) -> Array:
    """Σ_i u_ij^m · d_ij² + δ² · (1 − Σ_i u_ij)^m"""
    each: Array = (
        fcm.costs(U, distances, tuning) + tuning.noise_distance**2 * of_noise(U) ** tuning.m
    )
    return each
