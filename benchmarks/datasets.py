"""The data sets that the benchmarks share. Measured records are used where they are found."""

import os
from pathlib import Path

import numpy as np
from sklearn import datasets

import fcmsim

RECORDS = Path(os.environ.get("FCMSIM_RECORDS", Path(__file__).parents[2] / "shared" / "data"))
SHIP = sorted((RECORDS / "ship-section").glob("*.csv.gz"))
BRIDGE = sorted((RECORDS / "bridge").glob("load_01.csv.zip"))


def periodograms(record: object, **settings: str) -> np.ndarray:
    """40 × 501, as in the paper."""
    study = fcmsim.spectra(record, window=1000, max_windows=40, features="periodogram", **settings)
    return study.spectra.iloc[:, 4:].to_numpy(copy=True)


def simulated_periodograms() -> np.ndarray:
    return periodograms(fcmsim.simulate(minutes=7)[0], channel="midship")


def separated_blobs(seed: int, K: int, dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """15 to 80 points each with unit noise, and no two centers nearer than 7."""
    rng = np.random.default_rng(seed)
    centers: list[np.ndarray] = []
    while len(centers) < K:
        center = rng.uniform(-1, 1, dimensions) * 10 * K ** (1 / dimensions)
        if all(np.linalg.norm(center - other) >= 7 for other in centers):
            centers.append(center)
    truth = np.repeat(range(K), rng.integers(15, 81, K))
    return np.array(centers)[truth] + rng.normal(size=(len(truth), dimensions)), truth


def for_iterations() -> dict[str, tuple[np.ndarray, int]]:
    iris = datasets.load_iris().data
    blobs = datasets.make_blobs(1500, centers=15, center_box=(-30, 30), random_state=0)[0]
    sets = {
        "Iris": (iris, 3),
        "Iris, K = 6": (iris, 6),
        "Wine": (datasets.load_wine().data, 3),
        "breast cancer, K = 4": (datasets.load_breast_cancer().data, 4),
        "15 blobs": (blobs, 15),
        "simulated hull": (simulated_periodograms(), 3),
    }
    if SHIP:
        sets["ship section"] = periodograms(SHIP, channel="Fy"), 3
    if BRIDGE:
        sets["bridge"] = periodograms(BRIDGE), 3
    return sets
