import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import silhouette_samples

import fcmsim
from fcmsim.core.algorithms.declarations import Parameters
from fcmsim.core.engine.prepared import prepare
from fcmsim.core.search.validity_indices import INDICES, Fitted, fuzzy_silhouette

ROUND = [name for name, index in INDICES.items() if not index.shaped]


def indices(X, **settings):
    return fcmsim.cluster(X, m=2, tol=1e-11, **settings).summary.iloc[0]


def test_four_points():
    found = indices([0, 1, 9, 10], K=2)
    expected = {
        "partition_coefficient": 0.9938085,
        "entropy": 0.0210144,
        "xie_beni": 0.00307648,
        "fukuyama_sugeno": -79.510889,
        "kwon": 0.2623059,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=3e-6)


def test_iris(iris):
    found = indices(iris, K=3)
    expected = [0.7833975, 0.6750962, 0.3954916, 0.1369082, -444.5639, 21.957698, 0.8091446]
    assert [found[name] for name in ROUND] == pytest.approx(expected, rel=1e-6)


def test_silhouette_is_that_of_all_pairs():
    X = np.vstack([np.random.default_rng(0).normal(size=(80, 3)), [[40, 0, 0]]])
    study = fcmsim.cluster(X, K=4, m=2)
    U = np.sort(study.memberships[["u1", "u2", "u3", "u4"]])
    pairs = silhouette_samples(X, study.memberships["cluster"], metric="sqeuclidean")
    expected = np.average(pairs, weights=U[:, -1] - U[:, -2])
    assert study.summary["fuzzy_silhouette"][0] == pytest.approx(expected)


def test_the_silhouette_makes_no_copy_of_the_data():
    X = np.random.default_rng(0).normal(size=(20_000, 100))
    U = np.array([X[:, 0] > 0, X[:, 0] <= 0], float)
    fitted = Fitted(prepare(X), Parameters(X[:2].copy()), U, 2, 1)
    fuzzy_silhouette(fitted._replace(data=prepare(X)))  # which loads the kernels
    tracemalloc.start()
    fuzzy_silhouette(fitted)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_weights_count_as_repeats(iris):
    weights = np.random.default_rng(0).integers(1, 6, 150)
    weighted = indices(pd.DataFrame(iris).assign(w=weights), K=3, weights="w")
    repeated = indices(iris.repeat(weights, axis=0), K=3)
    assert [weighted[name] for name in ROUND] == pytest.approx([repeated[name] for name in ROUND])


@pytest.mark.parametrize("K", [3, 6, 10, 15])
def test_the_true_k_is_chosen_and_written(K):
    rng = np.random.default_rng(K)
    grid = np.mgrid[:12, :12].reshape(2, -1).T * 8
    X = rng.permutation(grid)[:K].repeat(25, axis=0) + rng.normal(size=(25 * K, 2))
    study = fcmsim.cluster(X, K=range(max(2, K - 3), K + 3))
    assert study.summary["K"][study.summary["chosen"]].tolist() == [K]
    assert study.clusters["size"].tolist() == [25] * K


@pytest.mark.parametrize("seed", range(3))
def test_a_simulated_log_has_three_regimes(seed):
    study = fcmsim.cluster(
        fcmsim.simulate(minutes=30, seed=seed)[0], channel="bow", window="10s", K="2..5"
    )
    assert len(study.centers) == 3
