"""Every start with both solvers on several data sets: the figures of docs/starts.md."""

import numpy as np
from datasets import for_iterations
from tabulate import tabulate

import fcmsim
from fcmsim.montecarlo.statistics import t_quantile

TRIALS = 1000


def ten_restarts(X: np.ndarray, K: int) -> list[str]:
    """The accelerated best against the plain best, and how far one more plain pass moves it."""
    study = fcmsim.iterations(X, K=K, starts="method1,kmeans++", solver="all", trials=10)
    best = study.trials.groupby(["start", "solver"], observed=True)["objective"].min()
    fit = fcmsim.fit(X, K, m=2)
    again = fcmsim.fit(X, start=fit.memberships, m=2, solver="plain", max_iter=1)
    moved = np.linalg.norm(again.memberships - fit.memberships)
    return [f"{best['kmeans++', 'accelerated'] / best['method1', 'plain']:.6f}", f"{moved:.0e}"]


def main() -> None:
    sets = for_iterations()
    studies = {
        name: fcmsim.iterations(X, K=K, starts="all", solver="all", trials=TRIALS).summary
        for name, (X, K) in sets.items()
    }
    for solver in ("plain", "accelerated"):
        rows = []
        for name, summary in studies.items():
            own = summary[summary["solver"] == solver]
            halves = t_quantile(TRIALS) * own["iterations_mean_se"]
            cells = zip(own["iterations_mean"], halves, own["best"] / TRIALS, strict=True)
            rows.append(
                [name, *(f"{mean:.1f} ± {half:.1f} ({best:.0%})" for mean, half, best in cells)]
            )
        print(f"\n{solver}\n\n{tabulate(rows, ['data', *own['start']], 'github')}")

    rows, ratios = [], []
    for name, summary in studies.items():
        means = summary.set_index(["start", "solver"])["iterations_mean"]
        ratios.append(means["kmeans++", "accelerated"] / means["method1", "plain"])
        rows.append([name, f"{ratios[-1]:.0%}", *ten_restarts(*sets[name])])
    rows.append(["geometric mean", f"{np.exp(np.log(ratios).mean()):.0%}", "", ""])
    headers = ["data", "iterations", "best J of 10", "one more pass"]
    print(f"\n{tabulate(rows, headers, 'github', disable_numparse=True)}")
    print(
        "\ncollapsed, capped:",
        *(sum(s[c].sum() for s in studies.values()) for c in ("collapsed", "capped")),
    )


if __name__ == "__main__":
    main()
