"""fcmsim beside other packages, on the same data from the same starts: docs/performance.md."""

import timeit

import numpy as np
from datasets import SHIP, periodograms, simulated_periodograms
from rivals import NEVER, Run, installed, ours
from sklearn.datasets import load_iris
from tabulate import tabulate

import fcmsim

TRIALS = 100_000
RIVAL_TRIALS = 200
REPEATS = 3  # the best is taken
SHAPES = [(1_000_000, 3, 8), (200_000, 16, 10), (20_000, 501, 5)]
RIVALS = installed()


def check(name: str, centers: np.ndarray, expected: np.ndarray, within: float) -> None:
    if (off := np.abs(centers - expected).max() / np.abs(expected).max()) > within:
        raise SystemExit(f"{name} disagrees with fcmsim by {off:.1e}; no timing would be fair.")


def row(work: str, m: float, mine: float, theirs: list[float]) -> list[str]:
    return [
        work,
        f"{m:g}",
        f"{1e3 * mine:.3g}",
        *(f"{t / mine:.3g}×".removesuffix(".") for t in theirs),
    ]


def to_convergence(X: np.ndarray, m: float) -> list[float]:
    starts = [fcmsim.draw_start("method1", 3, len(X), seed) for seed in range(RIVAL_TRIALS)]
    expected, seconds = ours(X, starts[-1:], m, 1e-5, 1000)[0], []
    for name, run in RIVALS.items():
        centers, taken = min(
            (run(X, starts, m, 1e-5, 1000) for _ in range(REPEATS)), key=lambda r: r[1]
        )
        check(name, centers, expected, 1e-3 if name == "e1071" else 1e-8)
        seconds.append(taken / len(starts))
    return seconds


def trials(name: str, X: np.ndarray, m: float) -> list[str]:
    def study() -> None:
        fcmsim.iterations(X, K=3, starts="method1", m=m, trials=TRIALS)

    mine = min(timeit.repeat(study, number=1, repeat=REPEATS)) / TRIALS
    return row(f"a trial: 40 × 501 ({name}), K = 3", m, mine, to_convergence(X, m))


def small_fit() -> list[str]:
    X = load_iris().data
    starts = [fcmsim.draw_start("method1", 3, len(X), seed) for seed in range(RIVAL_TRIALS)]
    mine = ours(X, starts, 2, 1e-5, 1000)[1] / len(starts)
    return row("one whole fit: Iris, K = 3", 2, mine, to_convergence(X, 2))


def passes(n: int, dimensions: int, K: int, m: float) -> list[list[str]]:
    rng = np.random.default_rng(0)
    X = 3 * rng.normal(size=(K, dimensions))[rng.integers(K, size=n)]
    X += rng.normal(size=X.shape)
    start = [0.99 * np.ascontiguousarray(fcmsim.draw_start("kmeans++", K, X=X)) + 0.01 / K]

    def measure(run: Run, more: int, repeats: int) -> tuple[np.ndarray, float, float]:
        """The centers after 2 passes, their time, and the time of each further pass."""
        short, long = (
            [run(X, start, m, NEVER, cap) for _ in range(repeats)] for cap in (2, 2 + more)
        )
        brief = min(seconds for _, seconds in short)
        return short[0][0], brief, (min(seconds for _, seconds in long) - brief) / more

    expected, *mine = measure(ours, 20, REPEATS)
    theirs = []
    for name, run in RIVALS.items():
        centers, *seconds = measure(run, 4, REPEATS)
        check(name, centers, expected, 1e-8)
        theirs.append(seconds)
    shape, (whole, each) = f"{n:,} × {dimensions}, K = {K}", zip(*theirs, strict=True)
    rows = [row(f"one pass: {shape}", m, mine[1], list(each))]
    if m == 2 and dimensions > 100:
        rows.append(row(f"set-up and two passes: {shape}", m, mine[0], list(whole)))
    return rows


if __name__ == "__main__":
    rows = []
    for m in (2, 1.5):
        rows.append(trials("simulated", simulated_periodograms(), m))
        if SHIP:
            rows.append(trials("ship section", periodograms(SHIP, channel="Fy"), m))
        rows += [line for shape in SHAPES for line in passes(*shape, m)]
    rows.append(small_fit())
    print(tabulate(rows, ["work", "m", "fcmsim, ms", *RIVALS], "github", disable_numparse=True))
