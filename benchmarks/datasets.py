"""The data sets that the benchmarks share. Measured records are used where they are found.

As a script, it writes those of configs/starts.yaml to results/sets.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

import fcmsim

RECORDS = Path(os.environ.get("FCMSIM_RECORDS", Path(__file__).parents[2] / "shared" / "data"))
SHIP = sorted((RECORDS / "ship-section").glob("*.csv.gz"))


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


def for_starts() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The data sets of configs/starts.yaml, each with its classes."""
    return {
        "iris": datasets.load_iris(return_X_y=True),
        "wine": datasets.load_wine(return_X_y=True),
        "breast-cancer": datasets.load_breast_cancer(return_X_y=True),
        "15-blobs": datasets.make_blobs(1500, centers=15, center_box=(-30, 30), random_state=0),
        "8-blobs-in-5d": separated_blobs(0, 8, 5),
    }


def write_sets(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, (X, classes) in for_starts().items():
        table = pd.DataFrame(X).add_prefix("x")
        table["class"] = classes
        table.to_csv(folder / f"{name}.csv", index=False)


if __name__ == "__main__":
    write_sets(Path(__file__).parents[1] / "results" / "sets")
