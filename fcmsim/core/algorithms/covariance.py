"""What the algorithms with a covariance F for each cluster share.

F is held as the triangle that whitens it, which makes a distance a sum of squares and the
determinant a product along the diagonal.

Holes are treated as in EM for Gaussian mixtures. A sample is measured by the features that it has.
For the update, each cluster fills its holes with what it expects there, and adds their uncertainty
to its scatter.
"""

import numpy as np

from fcmsim.common import Array, InputError, threads
from fcmsim.core.algorithms.declarations import Parameters
from fcmsim.core.algorithms.fcm import Algorithm
from fcmsim.core.algorithms.geometry import MIN_MASS, chunks

MIN_PIVOT = 1e-12  # the share of a feature's variance that the others leave; less is rounding


class SingularError(InputError):
    def __str__(self) -> str:
        return (
            "A cluster's samples lie in a plane, so its covariance has no inverse. Raise --ridge."
        )


class Shaped(Algorithm):
    invariant_to = ("shift", "scale")  # the ridge lies along the features
    shaped = takes_holes = True
    settings, stores = ("ridge",), ("covariances", "priors")

    def scatter_pull(self, U: Array, m: float) -> Array:
        """How much each sample counts in each covariance."""
        return self.pull(U, m)

    def update(
        self, X: Array, weights: Array, U: Array, m: float, last: Parameters | None
    ) -> Parameters:
        """The centers of fuzzy c-means, and F_i = Σ w·pull·(x − c_i)(x − c_i)ᵀ / Σ w·pull."""
        centers, pull = self.centers(X, weights, U, m), weights * self.scatter_pull(U, m).T
        scatter = np.zeros((len(centers), X.shape[1], X.shape[1]))
        filled, holed = X, np.isnan(X).any()
        for k, own in enumerate(pull):
            if holed and last:
                filled, scatter[k], _ = completed(X, last, k, own)
                centers[k] = self.centers(filled, weights, U[:, [k]], m)[0]
            scatter[k] += scatter_matrix(filled, own, centers[k])
        # A small cluster can lie almost in a plane by chance, and would then seem to fit very well.
        # So each borrows a few samples' worth of the scatter of all, and has a ridge.
        mass, tuning = pull.sum(axis=1), self.tuning
        scatter += tuning.borrowed * scatter.sum(axis=0)
        scatter /= np.maximum(mass + tuning.borrowed * mass.sum(), MIN_MASS)[:, None, None]
        return Parameters(centers, mass, whitening(scatter + np.diag(tuning.ridge)))


def scatter_matrix(X: Array, pull: Array, center: Array) -> Array:
    """Σ pull · (x − c)(x − c)ᵀ. A hole lies at the center."""

    def part(rows: slice) -> Array:
        offsets: Array = (X[rows] - center).T * np.sqrt(pull[rows])
        offsets[np.isnan(offsets)] = 0
        return offsets @ offsets.T

    return np.asarray(threads.total(part, chunks(len(X), 2 * len(center))))


def completed(X: Array, parameters: Parameters, k: int, pull: Array) -> tuple[Array, Array, Array]:
    """X with the values that cluster k expects in the holes, and Σ pull × their covariance.

    Also gives, for each sample, what its holes add to the logarithm of the determinant.
    """
    assert parameters.whitening is not None
    holes, precision = np.isnan(X), parameters.whitening[k].T @ parameters.whitening[k]
    offsets, counts = np.where(holes, 0, X - parameters.centers[k]), holes.sum(axis=1)
    uncertainty, logarithms = np.zeros(precision.shape), np.zeros(len(X))
    for count in np.unique(counts[counts > 0]):  # samples with as many holes go together
        rows = np.flatnonzero(counts == count)
        missing = holes[rows].nonzero()[1].reshape(-1, count)
        pairs = missing[:, :, None], missing[:, None, :]
        covariances = np.linalg.inv(precision[pairs])
        slopes = np.take_along_axis(offsets[rows] @ precision, missing, axis=1)
        offsets[rows[:, None], missing] = -(covariances @ slopes[..., None])[..., 0]
        np.add.at(uncertainty, pairs, pull[rows, None, None] * covariances)
        logarithms[rows] = -np.linalg.slogdet(covariances)[1]
    return offsets + parameters.centers[k], uncertainty, logarithms


def whitening(covariances: Array) -> Array:
    try:
        roots = np.linalg.cholesky(covariances)
    except np.linalg.LinAlgError:
        raise SingularError from None
    if (np.linalg.diagonal(roots) ** 2 <= MIN_PIVOT * np.linalg.diagonal(covariances)).any():
        raise SingularError
    return np.linalg.inv(roots)


def covariance_matrices(triangles: Array) -> Array:
    roots = np.linalg.inv(triangles)
    return roots @ roots.mT


def mahalanobis(X: Array, parameters: Parameters) -> tuple[Array, Array]:
    """n × K: (x − c)ᵀ F⁻¹ (x − c), and what the holes add to log det F.

    With its holes completed, a sample is just as far as by the features that it has.
    """
    centers, triangles = parameters.centers, parameters.whitening
    squared, of_holes = np.zeros((2, len(centers), len(X)))
    assert triangles is not None

    def measure(rows: slice) -> None:
        columns, holed = X[rows].T.copy(), np.isnan(X[rows]).any()
        for k, triangle in enumerate(triangles):
            if holed:
                filled, _, of_holes[k, rows] = completed(X[rows], parameters, k, squared[k, rows])
                columns = filled.T
            white = triangle @ (columns - centers[k, :, None])
            np.einsum("ij,ij->j", white, white, out=squared[k, rows])

    threads.each(measure, chunks(len(X), sum(centers.shape)))
    return squared.T, of_holes.T


def log_determinants(parameters: Parameters) -> Array:
    """Of the covariances."""
    assert parameters.whitening is not None
    return np.asarray(-2 * np.log(parameters.whitening.diagonal(axis1=1, axis2=2)).sum(axis=1))
