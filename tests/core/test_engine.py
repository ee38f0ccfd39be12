"""The engine against two independent versions, and against its invariances."""

from functools import partial

import numpy as np
import pytest
from skfuzzy import cmeans
from sklearn.datasets import load_wine

import fcmsim
from fcmsim.core.algorithms.fcm import FCM
from fcmsim.core.engine import prepared, solving
from fcmsim.core.engine.method import SOLVERS, Method, Start
from fcmsim.core.engine.prepared import prepare
from fcmsim.core.engine.solving import solve
from fcmsim.core.engine.stopping import RULES
from fcmsim.core.search.starts import STARTS, draw_block

ROUTES = ["side by side", "compiled", "threaded", "unfused", "in NumPy"]


@pytest.fixture(params=ROUTES)
def by_any_route(request, monkeypatch):
    """`solve`, made to take each of its ways in turn."""
    if request.param == "threaded":
        monkeypatch.setattr(solving, "MAX_FOR_ONE_THREAD", 0)
        monkeypatch.setattr(prepared, "STRIPE", 100)
    if request.param == "unfused":
        for module in ("solving", "passes"):
            monkeypatch.setattr(f"fcmsim.core.engine.{module}.can_fuse", lambda *_: False)
    if request.param == "in NumPy":
        monkeypatch.setattr("fcmsim.core.kernels._sparing", True)
    return partial(solve, many=request.param == "side by side")


def objectives_of(data, start, method):
    room = np.zeros(method.max_iter)
    return room[: solve(data, start, method, objectives=room).iterations[0]]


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
@pytest.mark.parametrize(("shape", "m"), [((75, 5), 1.8), ((21, 50), 2)])
def test_every_trial_stops_where_the_textbook_does(by_any_route, stop, shape, m):
    X = blobs(0, *shape) * 3 + 100
    data = prepare(X)
    start = draw_block(data, "method1", 3, 19, 0, 0)
    expected = [textbook_run(X, U.T, m, stop) for U in start.memberships]
    end = by_any_route(data, start, Method(m, FCM, "plain", stop, 1e-5, 1000))
    assert end.iterations.tolist() == [run[0] for run in expected]
    assert data.objective(end.objective) == pytest.approx([run[3] for run in expected])
    assert data.restore(end.centers) == pytest.approx(np.array([run[1] for run in expected]))


@pytest.mark.parametrize("m", [1.001, 1.05, 1.35, 1.5, 3, 100])
def test_the_kernels_power_is_exact_over_the_whole_range(m):
    x = np.append(np.zeros(600), 10.0 ** np.linspace(-140, -0.31, 500))  # with a median of 0
    ratio = ((x / (1 - x)) ** 2) ** (1 / (m - 1))
    found = fcmsim.fit(x, centers=[0, 1], m=m, max_iter=1).memberships[:, 1]
    assert found == pytest.approx(ratio / (1 + ratio), rel=1e-12, abs=1e-299)


@pytest.mark.parametrize("columns", [2, 30])
def test_nothing_cancels_in_a_tight_cluster_far_from_the_rest(by_any_route, columns):
    """|x|² − 2x·c + |c|² would have no digit left here."""
    far = 1e8 + np.array([0, 1, 9, 10.0])
    X = np.outer(np.append(np.zeros(5), far), np.ones(columns)) / np.sqrt(columns)
    U = np.eye(3)[[0] * 5 + [1, 1, 2, 2]].T
    end = by_any_route(prepare(X), Start(U[None]), Method(2, FCM, "plain", "membership", 1e-9, 99))
    assert end.objective[0] == pytest.approx(0.996894381, abs=1e-6)


def test_the_relative_rule_is_met_where_the_objective_is_zero(by_any_route):
    data = prepare(np.repeat([[0.0], [4.0]], 4, axis=0))
    start = Start(centers=data.coordinates[None, [0, -1]])
    end = by_any_route(data, start, Method(2, FCM, "plain", "relative"))
    assert (end.objective[0], end.iterations[0], end.converged[0]) == (0, 2, True)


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
    data = prepare(X)
    start = draw_block(data, STARTS[seed % len(STARTS)], 4, 1, seed, 0)
    history = objectives_of(data, start, Method(m, FCM, "plain", "membership", 1e-7, 200))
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


def test_stripes_change_only_rounding_and_threads_change_nothing(monkeypatch):
    X, U0 = blobs(0, 3000), fcmsim.draw_start("dirichlet", 3, 3000)
    whole = fcmsim.fit(X, start=U0, m=2, solver="plain")
    monkeypatch.setattr(solving, "MAX_FOR_ONE_THREAD", 0)
    monkeypatch.setattr(prepared, "STRIPE", 300)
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
    end = solve(
        prepare(iris), Start(U.swapaxes(0, 1)), Method(2, FCM, "accelerated", stop, 1e-3, 1000)
    )
    assert prepare(iris).objective(end.objective) == pytest.approx(128.895, rel=0.01)


def test_an_uphill_jump_is_counted_and_undone(iris):
    data, method, rises = (
        prepare(iris),
        Method(2, FCM, "accelerated", "membership", 1e-5, 1000),
        0,
    )
    for block in range(30):
        J = objectives_of(data, draw_block(data, "method2", 6, 1, 0, block), method)
        for rise in np.flatnonzero(J[1:-1] > J[:-2] * (1 + 1e-9)):
            assert J[rise + 2] <= J[rise]  # a plain step from where the jump left
            rises += 1
    assert rises > 10


def test_kmeans_plus_plus_accelerated_takes_a_third_of_the_papers_iterations(iris, periodograms):
    ratios = []
    for X, K in ((iris, 3), (iris, 6), (load_wine().data, 3), (periodograms, 3)):
        paper = fcmsim.iterations(X, K=K, starts="method1", jobs=1).summary
        ours = fcmsim.iterations(X, K=K, starts="kmeans++", solver="accelerated", jobs=1).summary
        ratios.append(ours["iterations_mean"][0] / paper["iterations_mean"][0])
        assert ours["objective_best"][0] <= paper["objective_best"][0] * (1 + 1e-8)
    assert np.exp(np.log(ratios).mean()) <= 1 / 3
