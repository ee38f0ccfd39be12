"""Each algorithm where it should do well, beside k-means and a Gaussian mixture."""

from functools import partial

import numpy as np
import shapes
from accuracy import SEEDS, chosen, show, span
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, load_wine
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import fcmsim

METRIC_SEEDS = range(20)
SHAPED = [{"algorithm": "gustafson-kessel"}, {"algorithm": "gath-geva"}]
NOISE = {"algorithm": "noise"}
CASES = {
    "three parallel streaks": (shapes.parallel_streaks, SHAPED),
    "two streaks that cross": (shapes.crossing_streaks, SHAPED),
    "blobs of 1,000, 100 and 30": (shapes.uneven_blobs, SHAPED[1:]),
    "Iris": (lambda _: load_iris(return_X_y=True), SHAPED[1:]),
    "wine": (lambda _: load_wine(return_X_y=True), SHAPED[1:]),
    "blobs in 20% clutter": (shapes.cluttered_blobs, [NOISE, {"algorithm": "possibilistic"}]),
    "blobs and 1 to 15 outliers": (shapes.blobs_and_outliers, [NOISE]),
    "expression profiles": (shapes.expression_profiles, [{"standardize_rows": True}]),
}


def ours(**settings):
    return lambda X, K, seed: fcmsim.cluster(X, K=K, seed=seed, **settings).memberships["cluster"]


def theirs(model, **settings):
    """They take no holes, so those get their row's mean."""

    def labels(X, K, seed):
        filled = np.where(np.isnan(X), np.nanmean(X, axis=1, keepdims=True), X)
        return model(K, random_state=seed, **settings).fit_predict(filled)

    return labels


def scores(make, method) -> str:
    found = []
    for seed in SEEDS:
        X, y = make(seed)
        labels = np.asarray(method(X, y.max() + 1, seed))
        found.append(adjusted_rand_score(y[y >= 0], labels[y >= 0]))
    return span(found)


def marked() -> None:
    rows = []
    for name in ("blobs and 1 to 15 outliers", "blobs in 20% clutter"):
        sets = [CASES[name][0](seed) for seed in SEEDS]
        noise = [(fcmsim.fit(X, 3, algorithm="noise").labels == -1, y) for X, y in sets]
        shares = [
            [found[(y < 0) == others].mean() for found, y in noise] for others in (True, False)
        ]
        rows.append([name, *(span(own, ".1%") for own in shares)])
    show("Marked as noise", ["data", "of the outliers or clutter", "of the blobs"], rows)


def metrics() -> None:
    cases = {"directions, at lengths from 1 to 1,000": (shapes.scaled_directions, "cosine")}
    for degrees in (2, 1.5, 1):
        make = partial(shapes.heavy_tails, degrees=degrees)
        cases[f"Student's t noise, {degrees} degrees of freedom"] = make, "manhattan"
    rows = []
    for name, (make, metric) in cases.items():
        sets = [make(seed) for seed in METRIC_SEEDS]
        plain, other = (
            np.mean([adjusted_rand_score(y, fcmsim.fit(X, 3, metric=each).labels) for X, y in sets])
            for each in ("euclidean", metric)
        )
        right = (
            [chosen(X, K=Ks, metric=metric) for X, _ in sets].count(3) for Ks in ("2..6", "1..6")
        )
        rows.append([name, f"{plain:.2f}", f"`{metric}` {other:.2f}", *right])
    headers = ["data", "`euclidean`", "the other", "K = 3 of 2..6", "of 1..6"]
    show(f"The other metrics, in {len(METRIC_SEEDS)} sets", headers, rows)


if __name__ == "__main__":
    rows = []
    for name, (make, variants) in CASES.items():
        others = [
            scores(make, m) for m in (ours(), theirs(KMeans, n_init=10), theirs(GaussianMixture))
        ]
        for settings in variants:
            algorithm = settings.get("algorithm", "fcm --standardize-rows")
            rows.append([name, f"`{algorithm}`", scores(make, ours(**settings)), *others])
    headers = ["data", "algorithm", "ARI", "`fcm`", "k-means", "`GaussianMixture`"]
    show("The algorithms, with the true K", headers, rows)
    marked()
    metrics()
