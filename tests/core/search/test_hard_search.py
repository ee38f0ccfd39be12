"""The search from k-means, held to scikit-learn's k-means and to the search by fuzzy restarts."""

from functools import partial

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import fcmsim
from fcmsim.core.engine.distances import hard_partition
from fcmsim.core.engine.prepared import prepare
from fcmsim.core.search import hard_search, plain_search, relocation
from fcmsim.core.search.choice_of_m import highest_useful_m


def groups(n, features, K, spread, seed=0):
    rng = np.random.default_rng(seed)
    truth = np.arange(n) % K
    return spread * rng.normal(size=(K, features))[truth] + rng.normal(size=(n, features)), truth


@pytest.fixture
def always_from_k_means(monkeypatch):
    monkeypatch.setattr(plain_search, "MAX_LIGHT_WORK", 0)


def test_k_means_is_lloyds():
    X, weights = groups(150, 3, 4, 1)[0], np.random.default_rng(1).uniform(1, 1.9, 150)
    data = prepare(X, weights)
    ours = hard_search.k_means(data, data.place(X[:4]))
    theirs = KMeans(4, init=X[:4], tol=0).fit(X, sample_weight=weights)
    assert data.restore(ours.centers) == pytest.approx(theirs.cluster_centers_)
    assert data.objective(ours.objective) == pytest.approx(theirs.inertia_)


def test_relocation_mends_many_groups_in_few_rounds(monkeypatch):
    monkeypatch.setattr(relocation, "MAX_ROUNDS", 5)
    X, truth = groups(1200, 20, 60, 3)
    data = prepare(X)
    stranded = hard_search.k_means(data, data.rows(np.flatnonzero(truth < 30)[:60]))
    assert len(np.unique(hard_partition(data, stranded.centers).labels[:60])) < 50
    _, mended = relocation.improved(data, stranded, partial(hard_search.k_means, data))
    assert adjusted_rand_score(truth, mended.labels) == 1


def test_groups_in_many_features_get_an_m_below_the_usual_ladder():
    X, truth = groups(1500, 256, 15, 0.33)
    fit = fcmsim.fit(X, 15)
    assert fit.m < 1.05
    assert adjusted_rand_score(truth, fit.labels) > 0.97
    assert fit.converged and not fit.collapsed


@pytest.mark.usefixtures("always_from_k_means")
@pytest.mark.parametrize("shape", [(400, 2, 5, 8), (400, 30, 4, 0.8), (9000, 10, 3, 1.5)])
@pytest.mark.parametrize("holes", [0, 0.05])
def test_it_ends_where_fuzzy_restarts_do(shape, holes):
    X, K = groups(*shape)[0], shape[2]
    X[np.random.default_rng(1).random(X.shape) < holes] = np.nan
    ours, full = fcmsim.fit(X, K), fcmsim.fit(X, K, screen=False, restarts=3)
    assert ours.m == full.m
    assert ours.objective == pytest.approx(full.objective, rel=1e-7)


@pytest.mark.usefixtures("always_from_k_means")
def test_an_outlier_gets_no_center_where_only_k_means_would_give_it_one():
    X, truth = groups(800, 12, 8, 2)
    X[0] += 22
    assert np.bincount(KMeans(8, n_init=10, random_state=0).fit_predict(X)).min() == 1
    assert adjusted_rand_score(truth, fcmsim.fit(X, 8, m=2).labels) > 0.95


@pytest.mark.usefixtures("always_from_k_means")
def test_the_threads_move_no_digit_and_the_cap_holds():
    X = groups(2500, 6, 12, 1)[0]
    one, two = (fcmsim.fit(X, 12, jobs=jobs, max_iter=7) for jobs in (1, 2))
    assert np.array_equal(one.centers, two.centers)
    assert (one.iterations, one.converged) == (7, False)


@pytest.mark.usefixtures("always_from_k_means")
@pytest.mark.parametrize("K", [1, 2, 5])
def test_as_many_clusters_as_distinct_rows(K):
    X = np.arange(K, dtype=float).repeat([3000] + [1] * (K - 1))[:, None]
    fit = fcmsim.fit(X, K)
    assert np.sort(fit.centers[:, 0]) == pytest.approx(np.arange(K))


@pytest.mark.parametrize(("features", "spread"), [(2, 5), (30, 0), (30, 0.5), (200, 0.5)])
def test_no_m_that_would_do_is_skipped(features, spread):
    X = groups(600, features, 6, spread)[0]
    fit, data = fcmsim.fit(X, 6, screen=False, restarts=2), prepare(X)
    highest = highest_useful_m(hard_partition(data, data.place(fit.centers)), data.weights)
    assert fit.m <= highest
    assert (highest < 2) == (features > 2)
