"""Fitted clusters in the data's own units, and the memberships or labels of samples in them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fcmsim.common import Array, threads
from fcmsim.core.algorithms import BUILT_IN
from fcmsim.core.algorithms.covariance import covariance_matrices, whitening
from fcmsim.core.algorithms.declarations import Parameters
from fcmsim.core.algorithms.fcm import Algorithm
from fcmsim.core.algorithms.own import OwnAlgorithm, restored
from fcmsim.core.algorithms.robust import of_noise
from fcmsim.core.engine.checks import check_matrix, check_suits
from fcmsim.core.engine.distances import over_rows, squared_distances
from fcmsim.core.engine.method import Method
from fcmsim.core.engine.passes import memberships_at
from fcmsim.core.engine.prepared import PreparedData, prepare
from fcmsim.core.kernels import compiled, pass_work, worth_compiling

NO_CLUSTER = -1  # the label of noise, and of a row with no value


@dataclass(frozen=True)
class Clusters:
    algorithm: str
    m: float
    centers: Array  # K × features
    covariances: Array | None = None  # K × features × features
    priors: Array | None = None
    noise_distance: float | None = None
    scales: Array | None = None
    own: OwnAlgorithm | None = None  # a user's algorithm, which its name cannot bring back

    @property
    def steps(self) -> Algorithm:
        return self.own or BUILT_IN[self.algorithm]

    @property
    def learned(self) -> dict[str, Any]:
        """The attributes that a user's algorithm has learned."""
        return restored(self.own.attributes) if self.own else {}


class Assignment(NamedTuple):
    memberships: Array  # n × K
    labels: Array
    objective: float
    typicalities: Array | None  # n × K


def restored_clusters(data: PreparedData, parameters: Parameters, method: Method) -> Clusters:
    centers, mass, triangles, learned = parameters
    own = method.algorithm if isinstance(method.algorithm, OwnAlgorithm) else None
    return Clusters(
        method.algorithm.name,
        method.m,
        data.restore(centers),
        None if triangles is None else covariance_matrices(triangles) * data.scale**2,
        None if mass is None else mass / mass.sum(),
        method.tuning.noise_distance * data.scale or None,
        np.multiply(method.tuning.scales, data.scale) if method.tuning.scales else None,
        own.given(learned.attributes) if own and learned else own,
    )


def assigned(data: PreparedData, parameters: Parameters, method: Method) -> Assignment:
    rows, objective = memberships_at(data, parameters, method)
    U = rows[: len(parameters.centers)]
    typicalities = rows[len(parameters.centers) :]
    if not worth_compiling():
        labels = U.argmax(axis=0)
    else:
        compiled("samples").largest_rows(U, labels := np.empty(data.n, int))
    if method.tuning.noise_distance:
        labels[of_noise(U) > U.max(axis=0)] = NO_CLUSTER
    if data.holes is not None:
        empty = data.holes.all(axis=1)
        rows[:, empty], labels[empty] = np.nan, NO_CLUSTER
    J = float(data.objective(objective))
    return Assignment(U.T, labels, J, typicalities.T if len(typicalities) else None)


def assign(
    X: Array, clusters: Clusters, weights: Array | None = None, jobs: int | None = None
) -> Assignment:
    """New samples in given clusters. Every kind of prediction comes here."""
    if not len(X):
        return Assignment(np.empty((0, len(clusters.centers))), np.empty(0, int), 0, None)
    check_matrix(len(clusters.centers), len(X))
    worth_compiling(pass_work(len(X), X.shape[1], len(clusters.centers)))
    algorithm = clusters.steps
    covariances = clusters.covariances
    with threads.using(jobs), threads.one_blas_thread():
        data = prepare(X, weights, clusters.centers, algorithm.invariant_to)
        check_suits(data, algorithm)
        triangles = None if covariances is None else whitening(covariances) * data.scale
        method = Method(clusters.m, algorithm).tuned(
            features=data.features_present,
            noise_distance=(clusters.noise_distance or 0) / data.scale,
            scales=() if clusters.scales is None else tuple(clusters.scales / data.scale),
        )
        parameters = Parameters(data.place(clusters.centers), clusters.priors, triangles)
        return assigned(data, parameters, method)


def distances(X: Array, clusters: Clusters) -> Array:
    """n × K, by the algorithm's own measure. Where that is a square, this is its root."""
    algorithm = clusters.steps
    centers = clusters.centers
    if clusters.covariances is not None:
        parameters = Parameters(centers, clusters.priors, whitening(clusters.covariances))
        # Gath and Geva's measure is a logarithm, and so is counted from its least value.
        least = algorithm.measure(centers, parameters).min()
        return np.asarray(np.maximum(algorithm.measure(X, parameters) - least, 0) ** 0.5)
    if not algorithm.euclidean:
        return algorithm.for_a_run().measure(X, Parameters(centers))
    data = prepare(X, centers=centers)
    return squared_distances(data.coordinates, data.place(centers)).T ** 0.5 * data.scale


def predict_labels(
    X: Array, clusters: Clusters, jobs: int | None, check: Callable[[Array], object] = np.asarray
) -> Array:
    """As `assign` gives them. Only rows with holes, or with extreme values, go through it.

    `check` is called with X before that, so a caller need not look for infinities beforehand.
    """
    if not (clusters.steps.euclidean and len(X) and worth_compiling()):
        check(X)
        return assign(X, clusters, jobs=jobs).labels
    labels = np.empty(len(X), int)
    kernels = compiled("samples")
    centers = np.array(clusters.centers, float, order="C")
    reach = float(clusters.noise_distance or np.inf)
    with threads.using(jobs):
        over_rows(kernels.nearest, X, centers, reach * reach, labels)
    if len(rest := np.flatnonzero(labels == kernels.UNDECIDED)):
        check(X)
        labels[rest] = assign(X[rest], clusters, jobs=jobs).labels
    return labels
