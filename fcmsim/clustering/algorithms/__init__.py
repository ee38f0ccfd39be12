"""The algorithms. Each is a module that reads like its paper; `interface.py` says what it holds."""

from typing import NamedTuple

from fcmsim.clustering.algorithms import fcm, gath_geva, gustafson_kessel, noise, possibilistic
from fcmsim.clustering.algorithms.interface import Steps


class Algorithm(NamedTuple):
    steps: Steps
    shaped: bool = False  # whether each cluster has a covariance of its own
    robust: bool = False  # whether it allows for outliers
    settings: tuple[str, ...] = ()  # of `Tuning`, besides m


ALGORITHMS = {
    "fcm": Algorithm(fcm),
    "gustafson-kessel": Algorithm(gustafson_kessel, shaped=True, settings=("ridge",)),
    "gath-geva": Algorithm(gath_geva, shaped=True, settings=("ridge",)),
    "noise": Algorithm(noise, robust=True, settings=("noise_distance",)),
    "possibilistic": Algorithm(possibilistic, robust=True, settings=("scales",)),
}
