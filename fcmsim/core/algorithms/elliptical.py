"""The algorithms for elliptical clusters: Gustafson and Kessel (1979), and Gath and Geva (1989).

A cluster may be as long and as tilted as its samples are, but all have the same volume.

Its distance is the inverse of a Gaussian density. That overflows a few dozen deviations out, so
distances here are logarithms.
"""

import numpy as np

from fcmsim.common import Array
from fcmsim.core.algorithms.covariance import Shaped, log_determinants, mahalanobis
from fcmsim.core.algorithms.declarations import Parameters
from fcmsim.core.algorithms.geometry import MIN_MASS, stretch

MIN_EXPONENT = -200  # a smaller power of e counts for nothing, and near −700 it is slow


class GustafsonKessel(Shaped):
    name, kernel = "gustafson-kessel", "volume"

    def measure(self, X: Array, parameters: Parameters) -> Array:
        """d_ij² = det(F_i)^(1/features) · (x_j − c_i)ᵀ F_i⁻¹ (x_j − c_i)

        Like a partial distance, that of a sample with holes is scaled up to all the features.
        """
        volumes: Array = np.exp(log_determinants(parameters) / X.shape[1])
        return np.asarray(np.outer(stretch(np.isnan(X)), volumes) * mahalanobis(X, parameters)[0])


class GathGeva(Shaped):
    name, kernel = "gath-geva", "likelihood"
    chooses_m = False  # its memberships are probabilities at m = 2, and it does not collapse there
    guide = GustafsonKessel()  # it seldom moves far from its start; clusters of one volume do

    def scatter_pull(self, U: Array, m: float) -> Array:
        """Priors and covariances go by the posterior probabilities, which are u itself at m = 2."""
        return np.asarray(U ** (m - 1) / (U ** (m - 1)).sum(axis=1)[:, None])

    def measure(self, X: Array, parameters: Parameters) -> Array:
        """The logarithm of d_ij² = √det(F_i) / P_i · exp((x_j − c_i)ᵀ F_i⁻¹ (x_j − c_i) / 2)"""
        assert parameters.mass is not None
        priors = np.maximum(parameters.mass / parameters.mass.sum(), MIN_MASS)
        sizes: Array = log_determinants(parameters) / 2 - np.log(priors)
        squared, of_holes = mahalanobis(X, parameters)
        return np.asarray(sizes + (squared + of_holes) / 2)

    def memberships(self, distances: Array, m: float) -> Array:
        """u_ij = 1 / Σ_k (d_ij² / d_kj²)^(1/(m−1)), as in fuzzy c-means."""
        shares = _ratios(distances, 1 / (m - 1))
        return np.asarray(shares / shares.sum(axis=1)[:, None])

    @np.errstate(over="ignore")
    def objective(self, weights: Array, U: Array, distances: Array, m: float) -> float:
        """The sum of squares of one round Gaussian that is just as likely as the mixture.

        Like the other algorithms' J it is positive, least at the best fit, and a squared length.
        """
        values = weights.sum() * self.tuning.features
        return float(values * np.exp(2 * (weights @ surprises(distances)) / values - 1))


def surprises(distances: Array) -> Array:
    """Minus the logarithm of the mixture's density Σ_i 1/d_ij² at each sample, less a constant."""
    return np.asarray(distances.min(axis=1) - np.log(_ratios(distances, 1).sum(axis=1)))


def _ratios(distances: Array, power: float) -> Array:
    """(d² of the nearest cluster / d²) ^ power"""
    exponents = (distances.min(axis=1)[:, None] - distances) * power
    return np.asarray(np.exp(np.maximum(exponents, MIN_EXPONENT)))
