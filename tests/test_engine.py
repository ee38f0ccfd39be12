"""The engine against two independent versions, and against its invariances."""

import numpy as np
import pytest
from skfuzzy import cmeans
from sklearn.datasets import load_wine

import fcmsim
from fcmsim.clustering import memory
from fcmsim.clustering.engine import SOLVERS, Method, solve
from fcmsim.clustering.space import prepare
from fcmsim.clustering.starts import STARTS, Start, draw_block
from fcmsim.clustering.stopping import RULES


def textbook(X, U, m):
    """Every pass: centers, squared distances, and the memberships before and after."""
    while True:
        W = U**m
        centers = W.T @ X / W.sum(axis=0)[:, None]
        d = ((X[:, None] - centers) ** 2).sum(axis=2)
        new = 1 / ((d[:, :, None] / d[:, None, :]) ** (1 / (m - 1))).sum(axis=2)
        yield centers, d, U, new
        U = new


def textbook_run(X, U, m, stop="membership", tol=1e-5):
    spread, last = np.sqrt(X.var(axis=0).sum()), None
    for count, (centers, d, old, new) in enumerate(textbook(X, U, m), 1):
        now = centers, (old**m * d).sum(), (new**m * d).sum()
        changes = {"membership": np.linalg.norm(new - old)}
        if last:
            changes["centers"] = np.linalg.norm(now[0] - last[0], axis=1).max() / spread
            changes["objective"] = abs(now[1] - last[1])
            changes["relative"] = abs(now[2] - last[2]) / last[2]
        if changes.get(stop, np.inf) < tol:
            return count, centers, new, now[2]
        last = now


def blobs(seed, n=60, dimensions=3, K=3):
    rng = np.random.default_rng(seed)
    return 5 * rng.normal(size=(K, dimensions))[rng.integers(K, size=n)] + rng.normal(
        size=(n, dimensions)
    )


@pytest.mark.parametrize("m", [1.5, 2, 3])
@pytest.mark.parametrize("name", ["iris", "wine", "periodograms"])
def test_plain_is_scikit_fuzzy_and_the_textbook(name, m, request):
    X = load_wine().data if name == "wine" else request.getfixturevalue(name)
    for seed, start in enumerate(["method1", "method2", "normalized", "dirichlet"]):
        U0 = fcmsim.draw_start(start, K=3, n=len(X), seed=seed)
        fit = fcmsim.fit(X, start=U0, m=m, solver="plain")
        _, U, *_, passes, _ = cmeans(X.T, 3, m, 1e-5, 1000, init=U0.T)
        count, centers, book, J = textbook_run(X, U0, m)
        assert fit.iterations == passes == count
        assert np.abs(fit.memberships - U.T).max() < 1e-8
        assert np.abs(fit.memberships - book).max() < 1e-8
        assert fit.centers == pytest.approx(centers, abs=1e-8 * np.abs(X).max())
        assert fit.objective == pytest.approx(J, rel=1e-9)


@pytest.mark.parametrize("stop", RULES)
@pytest.mark.parametrize("trials", [5, 80])  # the two ways that a block is stored
def test_every_trial_of_a_block_stops_where_the_textbook_does(iris, stop, trials):
    X = iris * 3 + 100
    space = prepare(X)
    start = draw_block(space, "method1", 3, trials, 0, 0)
    expected = [textbook_run(X, U.T, 1.8, stop) for U in start.memberships.swapaxes(0, 1)]
    end = solve(space, start, Method("plain", 1.8, stop, 1e-5, 1000))
    assert end.iterations.tolist() == [run[0] for run in expected]
    assert space.objective(end.objective) == pytest.approx([run[3] for run in expected])


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("start", STARTS)
def test_every_start_and_solver_reach_the_iris_optimum(iris, start, solver):
    fit = fcmsim.fit(iris, 3, start=start, solver=solver, m=2, restarts=2)
    assert fit.objective == pytest.approx(60.50571, abs=1e-5)


def test_seeded_centers_cost_one_pass(iris):
    centers = iris[[0, 60, 120]] + 0.01
    d = ((iris[:, None] - centers) ** 2).sum(axis=2)
    count = textbook_run(iris, 1 / d / (1 / d).sum(axis=1, keepdims=True), 2)[0]
    assert fcmsim.fit(iris, centers=centers, m=2, solver="plain").iterations == count + 1


def test_centers_outside_the_span_of_the_samples():
    X, centers = blobs(0, 6, 20), np.random.default_rng(1).normal(size=(2, 20))
    d = ((X[:, None] - centers) ** 2).sum(axis=2)
    fit = fcmsim.fit(X, centers=centers, m=2, max_iter=1)
    assert fit.memberships == pytest.approx(1 / d / (1 / d).sum(axis=1, keepdims=True))


@pytest.mark.parametrize("seed", range(10))
def test_memberships_sum_to_one_and_the_plain_objective_never_rises(seed):
    rng = np.random.default_rng(seed)
    X, m = blobs(seed, 50, int(rng.integers(1, 90))), rng.uniform(1.05, 4)
    space, history = prepare(X), []
    start = draw_block(space, STARTS[seed % len(STARTS)], 4, 1, seed, 0)
    method = Method("plain", m, "membership", 1e-7, 200)
    solve(space, start, method, watch=lambda _, now: history.append(now.objective[0]))
    assert (np.diff(history) <= 1e-12 * history[0]).all()
    U = fcmsim.fit(X, 4, m=m, restarts=2).memberships
    assert U.min() >= 0
    assert U.sum(axis=1) == pytest.approx(1, abs=1e-14)


@pytest.mark.parametrize("seed", range(6))
def test_scaling_shifting_rotating_and_reordering_change_nothing_else(seed):
    rng = np.random.default_rng(seed)
    X = blobs(seed, 45, (3, 60)[seed % 2])
    turn = np.linalg.qr(rng.normal(size=(X.shape[1],) * 2))[0]
    order, scale = rng.permutation(len(X)), 10 ** rng.uniform(-100, 100)
    base = fcmsim.fit(X, 3, tol=1e-10)
    moved = fcmsim.fit((X[order] @ turn + 1e4) * scale, 3, tol=1e-10, seed=seed)
    assert moved.m == base.m
    assert moved.memberships == pytest.approx(base.memberships[order], abs=1e-8)
    assert moved.centers / scale - 1e4 == pytest.approx(base.centers @ turn, abs=1e-7)
    assert moved.objective / scale**2 == pytest.approx(base.objective)


@pytest.mark.parametrize("m", [1.5, 2])
def test_weights_are_repeated_rows(m):
    X, weights = blobs(3), np.random.default_rng(3).integers(0, 4, 60)
    weighted = fcmsim.fit(X, 3, weights=weights, m=m, tol=1e-10)
    repeated = fcmsim.fit(X.repeat(weights, axis=0), 3, m=m, tol=1e-10)
    assert weighted.centers == pytest.approx(repeated.centers, abs=1e-8)
    assert weighted.objective == pytest.approx(repeated.objective)


@pytest.mark.parametrize("shape", [(5003, 3), (1001, 70), (333, 900)])
def test_long_and_wide_data_are_the_textbook_too(shape):
    X, U0 = blobs(0, *shape), fcmsim.draw_start("method1", 3, shape[0])
    fit = fcmsim.fit(X, start=U0, m=1.5, solver="plain")
    count, _, U, J = textbook_run(X, U0, 1.5)
    assert (fit.iterations, fit.objective) == (count, pytest.approx(J))
    assert np.abs(fit.memberships - U).max() < 1e-10


def test_tiles_change_only_rounding_and_threads_change_nothing(monkeypatch):
    X, U0 = blobs(0, 3000), fcmsim.draw_start("dirichlet", 3, 3000)
    whole = fcmsim.fit(X, start=U0, m=2, solver="plain")
    monkeypatch.setattr(memory, "TILE", 300)
    one, three = (fcmsim.fit(X, start=U0, m=2, solver="plain", jobs=jobs) for jobs in (1, 3))
    assert np.array_equal(one.memberships, three.memberships)
    assert one.memberships == pytest.approx(whole.memberships, abs=1e-12)


@pytest.mark.parametrize("seed", range(8))
def test_accelerated_ends_at_a_fixed_point_of_the_plain_update(seed):
    X, m = blobs(seed, 120, 4), (1.5, 2, 3)[seed % 3]
    fit = fcmsim.fit(X, 5, m=m, start="method2", restarts=1, seed=seed)
    _, _, old, new = next(textbook(X, fit.memberships, m))
    assert fit.converged
    assert np.linalg.norm(new - old) < 1e-4


@pytest.mark.parametrize("stop", RULES)
def test_accelerated_leaves_the_unstable_mean(iris, stop):
    nudge = 1e-6 * np.random.default_rng(0).normal(size=(2, 100, 150))
    U = 0.5 + nudge - nudge.mean(axis=0)
    end = solve(prepare(iris), Start(U), Method("accelerated", 2, stop, 1e-3, 1000))
    assert prepare(iris).objective(end.objective) == pytest.approx(128.895, rel=0.01)


def test_rejected_jumps_are_counted(iris):
    space, history = prepare(iris), []
    for block in range(10):
        history.append([])
        end = solve(
            space,
            draw_block(space, "method2", 6, 1, 0, block),
            Method("accelerated", 2, "membership", 1e-5, 1000),
            watch=lambda _, now: history[-1].append(now.objective[0]),
        )
        assert end.iterations[0] == len(history[-1])
    assert any((np.diff(run) > 0).any() for run in history)


def test_kmeans_plus_plus_accelerated_takes_a_third_of_the_papers_iterations(iris, periodograms):
    ratios = []
    for X, K in ((iris, 3), (iris, 6), (load_wine().data, 3), (periodograms, 3)):
        paper = fcmsim.iterations(X, K=K, starts="method1", jobs=1).summary
        ours = fcmsim.iterations(X, K=K, starts="kmeans++", solver="accelerated", jobs=1).summary
        ratios.append(ours["iterations_mean"][0] / paper["iterations_mean"][0])
        assert ours["objective_best"][0] <= paper["objective_best"][0] * (1 + 1e-8)
    assert np.exp(np.log(ratios).mean()) <= 1 / 3
