"""Each kernel against the steps that it stands for, by each of the ways that a run can take."""

import numba
import numpy as np
import pytest

import fcmsim
from fcmsim.core.algorithms import BUILT_IN
from fcmsim.core.engine import fused, passes, prepared, solving
from fcmsim.core.engine.method import Method, Start
from fcmsim.core.engine.prepared import prepare
from fcmsim.core.engine.solving import solve
from fcmsim.core.kernels import compiled, products
from fcmsim.core.kernels.lanes import lanes
from fcmsim.core.search.starts import draw_block

COMPILED = [name for name, algorithm in BUILT_IN.items() if algorithm.kernel]
RULES = [(1.05, "objective"), (2, "membership"), (1.7, "centers"), (1.5, "relative")]


def blobs(n, features, holes=0.0, seed=1):
    rng = np.random.default_rng(seed)
    y = rng.integers(5, size=n)
    X = 3 * rng.normal(size=(5, features))[y] + rng.normal(size=(n, features))
    X[rng.random(X.shape) < holes] = np.nan
    if holes:
        X[7] = np.nan
    return X, y


def tuned(name, data):
    tunings = {
        "noise_distance": {"noise_distance": 4.0},
        "scales": {"scales": (1, 2, 3, 2, 1.5)},
        "ridge": {"ridge": (0.01,) * 6, "borrowed": 0.02, "features": data.features_present},
    }
    algorithm = BUILT_IN[name]
    return algorithm.tuned(**{k: v for s in algorithm.settings for k, v in tunings[s].items()})


def figures(end):
    """How the trials ended, and each one's centers, masses and triangles."""
    parameters = (x for t in range(len(end.centers)) for x in end.parameters(t) if x is not None)
    return [end.objective, end.iterations, end.converged, end.collapsed, *parameters]


def by_the_steps(patch):
    for module in (solving, passes):
        patch.setattr(module, "can_fuse", lambda *_: False)


def on_stripes(patch):
    patch.setattr(solving, "MAX_FOR_ONE_THREAD", 0)
    patch.setattr(prepared, "STRIPE", 1500)


@pytest.mark.parametrize(
    ("name", "holes"),
    [(name, holes) for name in COMPILED for holes in (0, 0.15)[: 1 + BUILT_IN[name].takes_holes]],
)
def test_a_kernel_is_its_steps(monkeypatch, name, holes):
    weights, algorithm = np.random.default_rng(0).integers(0, 9, 301) / 7, BUILT_IN[name]
    data = prepare(blobs(301, 6, holes)[0], weights, allowed=algorithm.invariant_to)
    for i, (m, stop) in enumerate(RULES):
        for j, solver in enumerate(["plain", "accelerated" if algorithm.accelerates else "plain"]):
            start = draw_block(data, ["method2", "kmeans++"][(i + j) % 2], 5, 2, 0, 0)
            given = data, start, Method(m, tuned(name, data), solver, stop, 1e-3, 9)
            found = [solve(*given), solve(*given, many=True)]
            with monkeypatch.context() as patch:
                on_stripes(patch)
                found.append(solve(*given))
                by_the_steps(patch)
                expected = solve(*given)
            for end in found:
                for ours, theirs in zip(figures(end), figures(expected), strict=True):
                    np.testing.assert_allclose(1.0 * ours, theirs, 1e-8, 1e-8)


@pytest.mark.parametrize("solver", ["plain", "accelerated"])
@pytest.mark.parametrize("name", ["fcm", "noise", "possibilistic"])
def test_a_trial_ends_the_same_in_any_company(name, solver):
    data = prepare(blobs(21, 50)[0] / 4, allowed=BUILT_IN[name].invariant_to)
    start, method = draw_block(data, "method1", 5, 19, 0, 0), Method(1.6, tuned(name, data), solver)
    together = solve(data, start, method, many=True)
    for t in (0, 9, 18):
        alone = solve(data, start.only(slice(t, t + 1)), method, many=True)
        assert np.array_equal(alone.centers[0], together.centers[t])
    assert together.objective == pytest.approx(solve(data, start, method).objective)


@pytest.mark.parametrize("nearly", [10, 0])  # with 0, the end always comes as a surprise
@pytest.mark.parametrize("cap", [5, 1000])
def test_keeping_only_a_sample_of_the_memberships_changes_nothing(monkeypatch, nearly, cap):
    X, U0 = blobs(9000, 2)[0], fcmsim.draw_start("method1", 3, 9000)
    monkeypatch.setattr(solving, "MAX_FOR_ONE_THREAD", 0)
    whole = fcmsim.fit(X, start=U0, m=2, solver="plain", max_iter=cap)
    monkeypatch.setattr(fused, "MIN_SAMPLED", 0)
    monkeypatch.setattr(fused, "NEARLY", nearly)
    sampled = fcmsim.fit(X, start=U0, m=2, solver="plain", max_iter=cap)
    assert (sampled.iterations, sampled.objective) == (whole.iterations, whole.objective)


@pytest.mark.parametrize(("holes", "m"), [(0, 2), (0.1, 2), (0, 30)])  # at 30 the clusters merge
def test_kernels_score_trials_as_their_memberships_would(monkeypatch, holes, m):
    X, y = blobs(90, 6, holes)
    given = {"algorithm": "fcm,noise", "K": 4, "m": m, "trials": 3, "starts": "method1", "jobs": 1}
    given |= {"truth": np.where(np.arange(90) % 11, y, None), "noise_distance": 5}
    ours = fcmsim.iterations(X, **given).trials
    on_stripes(monkeypatch)
    theirs = fcmsim.iterations(X, **given).trials
    assert ours["collapsed"].any() or m == 2
    np.testing.assert_allclose(ours[["ari", "nmi"]], theirs[["ari", "nmi"]], atol=1e-12)


@pytest.mark.parametrize("name", ["fcm", "noise"])
def test_acceleration_saves_passes_with_holes_too(iris, name):
    X = np.where(np.random.default_rng(0).random(iris.shape) < 0.2, np.nan, iris)
    given = {"K": 4, "starts": "method1", "solver": "plain,accelerated", "trials": 30, "jobs": 1}
    plain, accelerated = fcmsim.iterations(X, algorithm=name, **given).summary["iterations_mean"]
    assert accelerated < 0.6 * plain


@pytest.mark.parametrize("route", [lambda patch: None, on_stripes, by_the_steps])
def test_a_singular_covariance_ends_one_trial_of_a_study_but_refuses_a_fit(monkeypatch, route):
    route(monkeypatch)
    data, U = prepare(blobs(60, 3)[0]), np.zeros((2, 2, 60))
    U[0, 0, :3] = U[1, 0, :30] = 1  # three samples lie in a plane
    U[:, 1] = 1 - U[:, 0]
    method = Method(2, BUILT_IN["gustafson-kessel"].tuned(ridge=(0,) * 3), "plain")
    end = solve(data, Start(U), method, many=True)
    assert (np.isnan(end.objective).tolist(), end.converged.tolist()) == ([1, 0], [0, 1])
    with pytest.raises(fcmsim.InputError, match="lie in a plane"):
        solve(data, Start(U), method)


@pytest.mark.parametrize("name", ["gustafson-kessel", "gath-geva"])
def test_nothing_cancels_in_the_covariance_of_a_tight_cluster_far_away(name):
    X, y = blobs(200, 6)
    data = prepare(X + 1e7 * (y == 0)[:, None])
    U = np.stack([y == np.arange(5)[:, None], (y + 1) % 5 == np.arange(5)[:, None]]) * 1.0
    method = Method(2, tuned(name, data).tuned(borrowed=0), "plain", max_iter=5)
    together, alone = (solve(data, Start(U), method, many) for many in (True, False))
    assert together.objective == pytest.approx(alone.objective, rel=1e-9)


@pytest.mark.parametrize("many", [False, True])
def test_covariances_begin_round_and_as_wide_as_the_samples_lie(many):
    data = prepare(blobs(200, 6)[0], weights=np.arange(200.0) % 3)
    start = draw_block(data, "kmeans++", 4, 3, 0, 0)
    end = solve(data, start, Method(2, tuned("gath-geva", data), "plain", max_iter=1), many)
    for t, centers in enumerate(start.centers):
        nearest = ((data.coordinates[:, None] - centers) ** 2).sum(axis=2).min(axis=1)
        deviation = np.sqrt(np.average(nearest, weights=data.weights) / 6)
        _, mass, triangles, _ = end.parameters(t)
        assert triangles == pytest.approx(np.tile(np.eye(6) / deviation, (4, 1, 1)))
        assert np.ptp(mass) == 0


@pytest.mark.parametrize("many", [False, True])
@pytest.mark.parametrize("route", [lambda patch: None, on_stripes])
def test_minute_starting_memberships_still_pull_their_center(monkeypatch, route, many):
    route(monkeypatch)
    data, method = prepare(blobs(200, 6)[0]), Method(2, max_iter=1)
    U = draw_block(data, "method1", 3, 2, 0, 0).memberships
    usual, minute = (solve(data, Start(U * [[1], [x], [1]]), method, many) for x in (1, 1e-200))
    assert minute.centers == pytest.approx(usual.centers)


def test_many_clusters_in_many_features_are_the_steps_too(monkeypatch):
    for holes in (0, 0.1):
        data = prepare(blobs(400, 19, holes)[0])
        given = (
            data,
            draw_block(data, "kmeans++", 18, 1, 0, 0),
            Method(1.3, solver="plain", max_iter=4),
        )
        with monkeypatch.context() as patch:
            by_the_steps(patch)
            expected = solve(*given)
        assert solve(*given).centers == pytest.approx(expected.centers, abs=1e-9)


@pytest.mark.parametrize("K", [4, 20])
def test_a_collapse_is_two_clusters_within_a_hundredth_or_an_empty_one(K):
    U = np.random.default_rng(0).dirichlet(np.ones(K) / 9, 300).T
    for factor, expected in ((1.009, True), (1.011, False), (0, True)):
        assert compiled("endings").collapsed(np.vstack([U, factor * U[1]]), K + 1, 300) == expected


def test_the_blocks_of_every_processor_give_the_same_digits(monkeypatch):
    rng = np.random.default_rng(0)
    panels, centers, found = rng.normal(size=(4, 9, 8)), rng.normal(size=(3, 9)), []
    for register, width in ((8, 4), (4, 2), (2, 4)):  # AVX-512, AVX2 and NEON
        monkeypatch.setattr(products, "REGISTER", register)
        monkeypatch.setattr(products, "MAX_WIDTH", width)
        block = products.make_block(products.squared_difference, products.stored)

        def distances(panels, centers, width, out):
            for k in range(0, 3, width):
                block(lanes(panels), 0, centers, k, min(width, 3 - k), 0, 9, lanes(out), None)  # noqa: B023

        numba.njit(distances)(panels, centers, width, out := np.zeros((3, 4, 8)))
        found.append(out)
    assert found[0] == pytest.approx(((panels - centers[:, None, :, None]) ** 2).sum(axis=2))
    assert np.array_equal(found[0], found[1]) and np.array_equal(found[0], found[2])
