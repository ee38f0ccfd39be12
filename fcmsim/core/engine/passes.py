"""One pass over the data, as the loop takes it from Python: by the steps, or by a kernel."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fcmsim.common import Array
from fcmsim.core.algorithms.covariance import SingularError
from fcmsim.core.algorithms.declarations import Parameters
from fcmsim.core.engine.fused import Fused, FusedMedians
from fcmsim.core.engine.loop import Run
from fcmsim.core.engine.method import Method, stacked, unstacked
from fcmsim.core.engine.prepared import PreparedData
from fcmsim.core.engine.stopping import Pass
from fcmsim.core.kernels import worth_compiling

MAX_FUSED_COVARIANCE = 250  # features; with more, BLAS's own blocking for the cache wins


@dataclass
class Unfused:
    """A run of any algorithm, by its own steps. U is K × n here, and n × K to them."""

    data: PreparedData
    method: Method
    U: Array | None = None
    last: Parameters | None = None  # those that gave U
    objective: float = math.inf  # of the last pass

    def __post_init__(self) -> None:
        self.method = replace(self.method, algorithm=self.method.algorithm.for_a_run())

    def _update(self, U: Array, present: Array) -> Array:
        """Give the parameters that U leads to, or NaN if a covariance has no inverse."""
        X = self.data.coordinates
        weights = self.data.weights
        try:
            found = self.method.algorithm.update(X, weights, U.T, self.method.m, self.last)
        except SingularError:  # which ends the run, if it needs another pass
            return np.full_like(present, np.nan)
        following = stacked(found)
        return np.where(np.isnan(following), present, following)  # where no sample pulls

    def begin(self, U: Array, parameters: Array) -> None:
        """Move the stacked parameters to those that starting memberships lead to."""
        self.U = U
        parameters[:] = self._update(U, parameters)

    def renew(self, parameters: Parameters) -> Pass:
        """Replace the memberships by those that `parameters` give."""
        algorithm = self.method.algorithm
        m = self.method.m
        weights = self.data.weights
        distances = algorithm.measure(self.data.coordinates, parameters)
        U = algorithm.memberships(distances, m)
        before = self.U
        lagged = 0.0
        moved = 0.0
        self.U, self.last = U.T, parameters
        was = self.objective
        self.objective = algorithm.objective(weights, U, distances, m)
        if before is not None:
            change = (U.T[: len(before)] - before).ravel("K")
            moved = math.sqrt(change @ change)
            rose = self.objective > was and self.method.solver == "plain"
            if rose or self.method.stop == "objective":
                lagged = algorithm.objective(weights, before.T, distances, m)
            if rose:
                algorithm.rose(was, lagged, self.objective)
        descent = self.objective
        if self.data.holes is not None and self.method.solver == "accelerated":
            descent = algorithm.objective(self.data.unstretched_weights, U, distances, m)
        return Pass(self.objective, lagged, moved, descent)

    def one_pass(self, run: Run) -> Pass:
        if math.isnan(run.present[0, 0, 0]):
            return Pass(*[math.nan] * 4)
        now = self.renew(unstacked(run.present.copy()))
        assert self.U is not None
        run.following[:] = self._update(self.U, run.present)
        if len(run.history):  # only the accelerated solver needs them
            run.mass[:] = self.data.weights @ self.method.algorithm.pull(self.U.T, self.method.m)
        return now


def can_fuse(data: PreparedData, method: Method) -> bool:
    too_wide = method.algorithm.shaped and len(data.mean) > MAX_FUSED_COVARIANCE
    return worth_compiling() and method.algorithm.kernel is not None and not too_wide


def make_passes(data: PreparedData, method: Method, K: int) -> Fused | Unfused:
    if not can_fuse(data, method):
        return Unfused(data, method)
    return (FusedMedians if method.algorithm.kernel == "manhattan" else Fused)(data, method, K)


def memberships_at(
    data: PreparedData, parameters: Parameters, method: Method
) -> tuple[Array, float]:
    """The memberships that some clusters give, a row for each, and their objective."""
    work = make_passes(data, method, len(parameters.centers))
    now = work.renew(parameters)
    assert work.U is not None
    return work.U, now.objective
