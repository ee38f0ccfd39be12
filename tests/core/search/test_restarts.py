"""Restarts, relocation and screening, and the random numbers that they draw."""

import zlib

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import fcmsim
from fcmsim.core.algorithms.declarations import Parameters
from fcmsim.core.algorithms.fcm import FCM
from fcmsim.core.engine import random_streams
from fcmsim.core.engine.method import Method
from fcmsim.core.engine.passes import memberships_at
from fcmsim.core.engine.prepared import prepare
from fcmsim.core.engine.solving import solve
from fcmsim.core.search.coreset import coreset
from fcmsim.core.search.restarts import restart
from fcmsim.core.search.starts import draw_block, kmeans_plus_plus

METHOD = Method(2.0, FCM, "accelerated", "membership", 1e-5, 1000)


def grid_of_blobs(side, size, seed=0):
    truth = np.arange(side * side).repeat(size)
    centers = np.mgrid[:side, :side].reshape(2, -1).T * 10
    return centers[truth] + np.random.default_rng(seed).normal(size=(len(truth), 2)), truth


@pytest.mark.parametrize(
    ("shape", "trials", "restarts"),
    [
        ((3, 40, 501), 576, 3968),
        ((3, 150, 4), 144, 1111),
        ((2, 4, 1), 960, 62_500),
        ((9, 300, 20), 25, 185),
        ((3, 512, 2000), 32, 324),
        ((3, 513, 2000), 11, 83),
        ((8, 10**6, 3), 1, 1),
    ],
)
def test_the_blocks_are_those_of_format_1(shape, trials, restarts):
    assert random_streams.trials_in_a_block(*shape) == trials
    assert random_streams.restarts_in_a_block(*shape) == restarts


def test_the_streams_are_those_of_format_1():
    key = np.random.SeedSequence(7, spawn_key=(zlib.crc32(b"method1"), 2, 40, 0))
    first = np.random.default_rng(key).random(40)
    assert np.array_equal(fcmsim.draw_start("method1", 2, 40, seed=7)[:, 0], first)


def test_the_best_restart_is_kept():
    X = grid_of_blobs(4, 10)[0]
    ends = solve(prepare(X), draw_block(prepare(X), "samples", 16, 20, 0, 0), METHOD).objective
    fit = fcmsim.fit(X, 16, m=2, start="samples", restarts=20, relocate=False)
    assert ends.min() < 0.999 * min(ends[0], ends[-1])
    assert fit.objective == pytest.approx(ends.min())


def test_each_block_of_restarts_has_numbers_of_its_own(monkeypatch):
    monkeypatch.setattr("fcmsim.core.search.restarts.restarts_in_a_block", lambda *_: 1)
    data = prepare(grid_of_blobs(4, 10)[0])
    starts = [draw_block(data, "samples", 16, 1, 0, block) for block in range(12)]
    ends = np.array([solve(data, start, METHOD).objective[0] for start in starts])
    best = restart(data, 16, "samples", METHOD, 12, 0)
    assert best.hits == np.count_nonzero(ends < ends.min() * 1.0001) < 12


def test_kmeans_plus_plus_takes_the_best_of_its_candidates():
    X, K, trials, count = grid_of_blobs(3, 7)[0], 8, 20, 4
    marks = np.random.default_rng(3).random((1 + (K - 1) * count, trials))
    data = prepare(X)
    seeds = kmeans_plus_plus(np.random.default_rng(3), data, K, trials)
    squared = ((X[:, None] - X) ** 2).sum(axis=2)
    for own, found in zip(marks.T, data.restore(seeds), strict=True):
        rows = [int(own[0] * len(X))]
        for drawn in own[1:].reshape(K - 1, count):
            nearest = squared[rows].min(axis=0)
            candidates = np.searchsorted(nearest.cumsum(), drawn * nearest.sum(), "right")
            left = np.minimum(squared[candidates], nearest).sum(axis=1)
            rows.append(candidates[left.round(9).argmin()])
        assert found == pytest.approx(X[rows])


def test_relocation_has_a_switch():
    X, truth = grid_of_blobs(6, 10)

    def score(**settings):
        return adjusted_rand_score(
            truth, fcmsim.fit(X, 36, m=2, start="samples", **settings).labels
        )

    assert score(restarts=2) == score(restarts=1, relocate=True) == 1
    assert max(score(restarts=2, relocate=False), score(restarts=1)) < 0.99


def test_standardizing_counts_weights_as_repeats(iris):
    weights = np.where(np.arange(150) < 50, 9, 1)
    settings = {"K": 3, "standardize": True, "log": "none", "tol": 1e-10}
    weighted = fcmsim.cluster(pd.DataFrame(iris).assign(w=weights), weights="w", **settings)
    repeated = iris.repeat(weights, axis=0)
    assert weighted.model["standardize"]["mean"] == pytest.approx(repeated.mean(axis=0))
    assert weighted.model["standardize"]["deviation"] == pytest.approx(repeated.std(axis=0))


def test_the_best_objective_is_not_pooled_over_k_and_m(iris):
    study = fcmsim.iterations(iris, K=[2, 3], m=[1.5, 2], trials=10)
    assert study.summary["best"].tolist() == [10] * 8


def test_a_coreset_has_the_objective_of_the_whole():
    X = grid_of_blobs(2, 5000)[0]
    data = prepare(X, np.random.default_rng(0).uniform(0, 3, len(X)))
    sample = coreset(data, 4, seed=0)
    assert sample.n == pytest.approx(2000, rel=0.1)
    for centers in draw_block(data, "samples", 4, 5, 0, 0).centers:
        whole, part = (memberships_at(d, Parameters(centers), METHOD)[1] for d in (data, sample))
        assert part == pytest.approx(whole, rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_screening_finds_what_the_full_search_finds(seed):
    """Five rows in 20,000 make a cluster, which an even sample would mostly miss."""
    X = np.vstack([grid_of_blobs(2, 5000, seed)[0], np.full((5, 2), 500.0)])
    screened, full = (fcmsim.fit(X, 5, seed=seed, screen=screen) for screen in (True, False))
    assert screened.objective == pytest.approx(full.objective, rel=1e-9)
    assert np.bincount(screened.labels)[-1] == 5
    assert screened.converged


def test_a_far_outlier_hides_no_small_cluster_from_the_coreset():
    X = np.vstack([grid_of_blobs(2, 5000)[0], np.full((5, 2), 500.0), [[1e9, 0]]])
    data = prepare(X)
    for seed in range(5):
        rows = data.restore(coreset(data, 6, seed).coordinates)
        assert np.isclose(rows, 500).all(axis=1).any()
