"""Hand a run to the kernels: pass by pass with stripes of the data on threads, or whole."""

import math
from typing import Any

import numpy as np

from fcmsim.common import Array, threads
from fcmsim.core.algorithms.declarations import Parameters
from fcmsim.core.algorithms.geometry import MIN_MASS
from fcmsim.core.algorithms.metrics import directions
from fcmsim.core.engine.loop import Run
from fcmsim.core.engine.method import Method, stacked
from fcmsim.core.engine.prepared import PreparedData, over_stripes, stripe_edges
from fcmsim.core.engine.stopping import Pass, Stopping
from fcmsim.core.kernels import GROUP, LANES, Stage, aligned, compiled

MIN_SAMPLED = 500_000  # memberships; fewer stay in the cache, where storing them costs nothing
NEARLY = 10  # times the tolerance: a sample of U that moves less may soon meet the rule


def _kernel_data(data: PreparedData, method: Method) -> PreparedData:
    """The samples as the method's kernel reads them."""
    return data.directions if method.algorithm.kernel == "cosine" else data


def kernel_centers(centers: Array, method: Method) -> Array:
    """The same for centers."""
    return directions(centers) if method.algorithm.kernel == "cosine" else centers


def _job(data: PreparedData, method: Method, K: int) -> Any:
    data = _kernel_data(data, method)
    noise = method.tuning.noise_distance
    scales = method.tuning.scales
    return compiled("job").Job(
        data.holed_panels,
        data.panel_weights,
        data.n,
        K,
        rows=K + bool(noise) + len(scales),
        m=float(method.m),
        lag=method.stop == "objective",
        holes=data.holes is not None,
        stretch=data.stretch,
        noise=float(noise) ** 2,
        gammas=np.array(scales, float) ** 2,
        cosine=method.algorithm.kernel == "cosine",
        manhattan=method.algorithm.kernel == "manhattan",
        scalable=not (scales or method.algorithm.shaped),
    )


def _shapes(data: PreparedData, method: Method) -> Any:
    if not method.algorithm.shaped:
        return None
    rows, columns = np.zeros((2, 0), int) if data.holes is None else data.holes.nonzero()
    return compiled("job").Shapes(
        method.algorithm.kernel == "likelihood",
        np.array(method.tuning.ridge or [0] * len(data.mean), float),
        float(method.tuning.borrowed),
        float(method.tuning.features * data.weights.sum()),
        np.searchsorted(rows, np.arange(data.panel_weights.size + 1 if len(rows) else 0)),
        np.ascontiguousarray(columns),
        int(np.bincount(rows).max(initial=0)),
    )


class Fused:
    """A run on large data, with stripes of each pass on threads."""

    def __init__(self, data: PreparedData, method: Method, K: int) -> None:
        self.data, self.method, self.K = data, method, K
        self.job = _job(data, method, K)
        self.shapes = _shapes(data, method)
        self.panels = aligned(self.job.rows, len(data.panels))
        self.U = self.panels.reshape(self.job.rows, -1)[: K + len(self.job.gammas), : data.n]
        # Each stripe has sums of its own, so with covariances it must be longer to be worth them.
        heavier = 1 + len(data.mean) // (GROUP * LANES) if self.shapes else 1
        self.edges = stripe_edges(data.panels, K * heavier)
        # Storing U takes most of a pass over long data. While a sample of it moves by more than
        # the tolerance, so does the whole, and the rest is not needed.
        simple = self.job.scalable and not self.job.manhattan and self.panels.size >= MIN_SAMPLED
        self.sampling = simple and (method.solver, method.stop) == ("plain", "membership")
        self.passes, self.moved = 0, math.inf
        self.last: Parameters | None = None  # the centers that gave U

    def _sweep(self, stage: Stage, present: Array, following: Array, mass: Array) -> Pass:
        kernels = compiled("sweep")
        count = len(self.edges) - 1
        layers, K, d = present.shape
        layers = max(layers, 1 + self.job.holes)
        sums = np.zeros((count, layers, K, d + 4))
        figures = np.zeros((count, 4))
        given = self.job, self.panels, int(stage), present, self.shapes
        over_stripes(kernels.stripes, given, self.edges, sums, figures)
        totals = (sums.sum(axis=0), figures.sum(axis=0)) if count > 1 else (sums[0], figures[0])
        if stage == Stage.MEMBERSHIPS and self.shapes is None:  # there is nothing to conclude
            objective, lagged, moved, descent = totals[1].tolist()
            return Pass(objective, lagged, math.sqrt(moved), descent)
        found = kernels.conclude(
            self.job, int(stage), *totals, present, following, mass, self.shapes
        )
        return Pass(*found)

    def begin(self, U: Array, parameters: Array) -> None:
        """Move the stacked parameters to those that a start leads to: see `load_start`."""
        self.U.reshape(-1, *U.shape)[:] = U
        largest = self.U.max(axis=1, keepdims=True, initial=MIN_MASS) if self.job.scalable else 1
        self.U /= largest
        for stage in (Stage.MEANS, Stage.SCATTER) if self.shapes else (Stage.MEANS,):
            self._sweep(stage, parameters, parameters, np.ones(self.K))
        self.U *= largest

    def renew(self, parameters: Parameters) -> Pass:
        """Replace the memberships by those that `parameters` give."""
        present = stacked(parameters)
        present[0] = kernel_centers(present[0], self.method)
        return self._sweep(Stage.MEMBERSHIPS, present, present, np.ones(self.K))

    def one_pass(self, run: Run) -> Pass:
        self.passes += 1
        state = run.present, run.following, run.mass
        before = self.last
        self.last = Parameters(run.present[0].copy())
        if not self.sampling or before is None:
            return self._sweep(Stage.PASS, *state)

        self.sampling = self.moved > NEARLY * self.method.tol and self.passes < self.method.max_iter
        now = self._sweep(Stage.SAMPLED if self.sampling else Stage.RESTORED, *state)
        if now.moved < self.method.tol:  # the sample cannot tell, so both passes are made again
            self.sampling = False
            self.renew(before)
            return self._sweep(Stage.PASS, *state)
        self.moved = now.moved
        return now


class FusedMedians(Fused):
    """A median is no sum over stripes. So a sweep only renews U, and the features go on threads."""

    def _sweep(self, stage: Stage, present: Array, following: Array, mass: Array) -> Pass:
        now = Pass(0, 0, 0, 0)
        kernels = compiled("medians")
        d = present.shape[2]
        if stage != Stage.MEANS:
            now = super()._sweep(Stage.MEMBERSHIPS, present, following, mass)
        if stage != Stage.MEMBERSHIPS:
            pull = aligned(-(-self.K // LANES), self.job.weights.size)
            kernels.pull_by_sample(self.job, self.panels, pull)
            following[:] = present
            given = self.job.panels, self.data.order, pull, following[0]
            parts = threads.shares(d) if len(self.edges) > 2 else [slice(0, d)]
            threads.each(lambda own: kernels.medians(*given, own.start, own.stop), parts)
        return now


def whole_runs(
    data: PreparedData, method: Method, stopping: Stopping, U: Array, batch: Any, together: bool
) -> None:
    """Take a batch of trials to their ends in one kernel: side by side, or one by one."""
    _, _, K, d = batch.parameters.shape
    job = _job(data, method, K)
    shapes = _shapes(data, method)
    given = stopping, method.solver == "accelerated", U, batch, shapes
    if not together:
        compiled("runs").one_by_one(job, *given)
        return
    # There a sample takes a whole panel, so its weight goes to every lane.
    data = _kernel_data(data, method)
    X = np.zeros((-(-data.n // GROUP) * GROUP, d))
    weights = np.zeros((len(X), LANES))
    X[: data.n], weights[: data.n] = data.coordinates, data.weights[:, None]
    if shapes:
        X = np.column_stack([X, np.ones(len(X))])
        a, b = np.tril_indices(d + 1)
        X = np.ascontiguousarray(X[:, a] * X[:, b])
    job = job._replace(weights=weights, n=data.n * LANES)
    compiled("trials").side_by_side(job, *given, X, data.basis is not None)
