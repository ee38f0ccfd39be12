"""False alarms, and how often faults are found: the figures of docs/on-board.md.

The bounds in fcmsim/monitoring were chosen on seeds below 200, and the figures are from the next.
An argument sets the first seed.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np
import pandas as pd
from datasets import RECORDS
from tabulate import tabulate

import fcmsim

MODELS = 10
BOW, WINDOW = "bow [um/m]", 1000
PLACES = (0, 1, 50, 250, 500, 750, 950, 999)  # samples into a window


def impact(size: float) -> Callable[[np.ndarray, int], np.ndarray]:
    return lambda x, at: x + size * (np.arange(len(x)) == at)


def step(size: float) -> Callable[[np.ndarray, int], np.ndarray]:
    return lambda x, at: x + size * (np.arange(len(x)) >= at)


def tone(size: float) -> Callable[[np.ndarray, int], np.ndarray]:
    def add(x: np.ndarray, at: int) -> np.ndarray:
        each = np.arange(len(x))
        return x + size * np.sin(2 * np.pi * 0.31 * each) * (each >= at)

    return add


def stuck(x: np.ndarray, at: int) -> np.ndarray:
    return np.where(np.arange(len(x)) >= at, x[at], x)


def drift(x: np.ndarray, at: int) -> np.ndarray:
    return x + 500 * np.arange(len(x)) / 360_000


def found(model: fcmsim.Study, x: np.ndarray, fault: Callable, at: int) -> tuple[bool, bool]:
    """Whether the fault's window or the next is marked, and whether there is an alarm."""
    first = (at // WINDOW - 5) * WINDOW
    at -= first
    record = pd.DataFrame({"x": fault(x[first : first + 12 * WINDOW], at)})
    study = fcmsim.predict(model, record, channel="x", rate=100)
    marked = study.memberships.set_index("first_sample")["unfamiliar"]
    firsts = (at // WINDOW + np.arange(2)) * WINDOW  # one that is set aside has no row
    return bool(marked.reindex(firsts, fill_value=True).any()), bool(len(study.alarms))


def show_found(title: str, hits: dict[str, list[tuple[bool, bool]]]) -> None:
    rows = [[name, len(each), *np.sum(each, axis=0)] for name, each in hits.items()]
    print(tabulate(rows, [title, "tried", "marked", "alarm"], "github"), "\n")


def simulated(seeds: range) -> None:
    """Each model is trained on one hour, and given ten others."""
    faults = {
        "one sample, +5,000 µm/m": impact(5000),
        "one sample, +500 µm/m": impact(500),
        "a step of 500 µm/m": step(500),
        "a step of 200 µm/m": step(200),
        "a 31 Hz tone of 5 µm/m": tone(5),
        "a stuck gauge": stuck,
        "drift of 500 µm/m an hour": drift,
    }
    shares, alarms, hits = defaultdict(list), defaultdict(list), defaultdict(list)
    for seed in seeds:
        hour, later = fcmsim.simulate(seed=seed)[0], fcmsim.simulate(minutes=600, seed=seed + 50)[0]
        for channels in ("bow,midship", "bow"):
            model = fcmsim.cluster(hour, channel=channels, window=WINDOW, K=3)
            study = fcmsim.predict(model, later)
            shares[channels].append(study.memberships["unfamiliar"].mean())
            alarms[channels].append(study.alarms["alarm"].tolist())
        rng, x = np.random.default_rng(seed), later[BOW].to_numpy()
        for name, fault in faults.items():
            for place in PLACES:
                hits[name].append(found(model, x, fault, rng.integers(9, 3590) * WINDOW + place))
    rows = [
        [
            channels,
            f"{min(each):.1%} to {max(each):.1%}",
            max(map(len, alarms[channels])),
            dict(Counter(kind for raised in alarms[channels] for kind in raised)) or 0,
        ]
        for channels, each in shares.items()
    ]
    headers = ["Unchanged", "unfamiliar", "most alarms in 10 h", f"in all {10 * len(seeds)} h"]
    print(tabulate(rows, headers, "github"), "\n")
    show_found("Simulated", hits)


def bridge() -> None:
    """Trained on one record, and given the other."""
    paths = sorted((RECORDS / "bridge").glob("load_0[12].csv.zip"))
    faults = {f"one sample, +{size:,} µm/m": impact(size) for size in (5000, 50, 5)}
    faults |= {f"a step of {size} µm/m": step(size) for size in (500, 5)}
    hits, rows = defaultdict(list), []
    for old, new in zip(paths, paths[::-1], strict=True):
        model = fcmsim.cluster(old, window=WINDOW, K=2)
        study = fcmsim.predict(model, new)
        marked = study.memberships["unfamiliar"]
        rows.append([new.name, f"{marked.sum()} of {len(marked)}", len(study.alarms)])
        x = pd.read_csv(new).iloc[:, -1].to_numpy(float)
        for name, fault in faults.items():
            for window, place in zip(range(8, 64, 7), PLACES, strict=True):
                hits[name].append(found(model, x, fault, window * WINDOW + place))
    if paths:
        print(tabulate(rows, ["Bridge, unchanged", "unfamiliar", "alarms"], "github"), "\n")
        show_found("Bridge", hits)


if __name__ == "__main__":
    first_seed = int(sys.argv[1]) if sys.argv[1:] else 200
    simulated(range(first_seed, first_seed + MODELS))
    bridge()
