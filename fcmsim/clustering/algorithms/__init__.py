"""The algorithms. Each is a module that reads like its paper; `interface.py` says what it holds."""

from fcmsim.clustering.algorithms import fcm
from fcmsim.clustering.algorithms.interface import Algorithm

ALGORITHMS: dict[str, Algorithm] = {"fcm": fcm}
