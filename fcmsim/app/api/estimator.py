"""Offer `fcmsim.fit` as a scikit-learn estimator, which can also cluster on categories."""

import warnings
from dataclasses import KW_ONLY, dataclass, make_dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from fcmsim.app.api.calling import (
    speaks_python,
    with_own_code,
    with_parameters,
)
from fcmsim.app.api.fitting import Fit, fit
from fcmsim.common import Array, InputError, install_hint, listing, threads
from fcmsim.common.arrays import as_matrix, as_weights
from fcmsim.common.config import resolve
from fcmsim.common.context import Context
from fcmsim.common.settings import help_text
from fcmsim.core.algorithms import ALGORITHMS, METRICS
from fcmsim.core.algorithms.fcm import FCM
from fcmsim.core.engine.checks import prepared_for
from fcmsim.core.engine.clusters import assign, distances, predict_labels
from fcmsim.core.settings import Search, Trust, check_takes_categories
from fcmsim.core.stability import Stability
from fcmsim.studies.settings import MonteCarlo
from fcmsim.studies.stability import Tested, stabilities
from fcmsim.tables import categories as coding
from fcmsim.tables.categories import level_distance
from fcmsim.tables.explaining import in_a_core

try:
    from joblib import effective_n_jobs  # type: ignore[import-untyped]
    from sklearn import base
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils import check_random_state
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError:
    raise ImportError(install_hint("FuzzyCMeans", "sklearn")) from None


@dataclass(frozen=True)
class Coder:
    """Turns rows with categories into the numbers that are clustered."""

    places: list[int]  # of the categories among the columns
    levels: coding.Levels
    features: list[str]
    deviations: Array  # that each feature is divided by

    def coded(self, X: Any, takes_holes: bool = True) -> Array:
        measured, cells = _parted(pd.DataFrame(X), self.places)
        cells = cells.set_axis([*self.levels], axis=1)
        raw = coding.with_indicators(measured, cells, self.levels, takes_holes)
        return np.asarray(raw / self.deviations)

    def in_own_units(self, centers: Array) -> Array:
        return np.asarray(centers * self.deviations)


def _parted(table: pd.DataFrame, places: list[int]) -> tuple[Array, pd.DataFrame]:
    rest = table.iloc[:, [i for i in range(table.shape[1]) if i not in places]]
    cells = pd.DataFrame(
        {str(table.columns[i]): coding.as_levels(table.iloc[:, i]) for i in places}
    )
    return as_matrix(rest, "X", holes=True) if rest.size else np.empty(rest.shape), cells


def _places(categories: Any, titles: list[Any]) -> list[int]:
    """Find the columns that are given by their names, their positions or a mask."""
    given = np.array(categories, object, ndmin=1)
    if all(isinstance(flag, bool | np.bool_) for flag in given):
        if len(given) != len(titles):
            raise InputError(f"A mask of categories needs {len(titles)} entries, one a column.")
        given = np.flatnonzero(given)
    places = []
    for column in given:
        if isinstance(column, int | np.integer) and -len(titles) <= column < len(titles):
            places.append(int(column) % len(titles))
        elif column in titles:
            places.append(titles.index(column))
        else:
            raise InputError(f"categories names {column!r}, but X has {listing(titles)}.")
    return list(dict.fromkeys(places))


@speaks_python
def coder_for(X: Any, categories: Any, weights: Any, algorithm: Any) -> Coder | None:
    if categories is None or not np.size(categories):
        return None
    table = pd.DataFrame(X)
    titles = [*table.columns]
    if not (places := _places(categories, titles)):
        return None
    if built_in := ALGORITHMS.get(str(algorithm).lower()):
        check_takes_categories(built_in)
    measured, cells = _parted(table, places)
    levels = coding.find_levels(cells)
    raw = coding.with_indicators(measured, cells, levels)
    divisors = np.array(coding.balanced(raw, as_weights(weights, len(raw)), levels))
    names = [str(title) for i, title in enumerate(titles) if i not in places]
    return Coder(places, levels, names + coding.indicator_names(levels), divisors)


@speaks_python
def _stability(fit: Fit, X: Array, weights: Any, count: int, given: dict[str, Any]) -> Stability:
    """`given` are the fit's keywords. Resamples start afresh, so not from a given matrix."""
    K = len(fit.centers)
    given = {name: x for name, x in given.items() if name != "start" or np.ndim(x) < 2} | {"K": K}
    settings = resolve(Search, with_own_code(given, stored=False))
    plan = settings.plan()
    data = prepared_for(X, as_weights(weights, len(X)), K, [plan.method.algorithm])
    study = MonteCarlo(trials=count, jobs=settings.jobs)
    return stabilities(data, plan, [Tested(K, fit.m, fit.labels)], study, Context())[0]


# scikit-learn reads an estimator's parameters from its __init__, made here from the settings.
_SETTINGS = {
    name: declared
    for name, declared in (Search.model_fields | Trust.model_fields).items()
    if name not in ("K", "seed", "jobs", "plugin")
}
_Parameters: Any = make_dataclass(
    "_Parameters",
    [
        ("n_clusters", Any, 3),
        ("_", KW_ONLY),
        *((name, Any, declared.default) for name, declared in _SETTINGS.items()),
        ("categories", Any, None),
        ("random_state", Any, 0),
        ("n_jobs", Any, None),
    ],
    repr=False,
    eq=False,
)


class FuzzyCMeans(
    _Parameters,  # type: ignore[misc]
    base.ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    base.TransformerMixin,  # type: ignore[misc]
    base.ClusterMixin,  # type: ignore[misc]
    base.BaseEstimator,  # type: ignore[misc]
):
    """Fuzzy c-means with the defaults of `fcmsim.fit`. Nothing is standardized.

    Parameters
    ----------
    n_clusters : int
        The number of clusters.
    **settings
    categories : list
        Columns of text or codes to cluster on too, by name, position or mask.
    random_state : int, RandomState or None
        The seed.
    n_jobs : int
        As in scikit-learn: None is one core, and −1 is all.

    Attributes
    ----------
    cluster_centers_, memberships_, labels_, m_, objective_, n_iter_, converged_, collapsed_, notes_
        As in the result of `fcmsim.fit`.
    clusters_
        With any covariances and, in `learned`, what an algorithm of your own has learned.
    center_features_
        With `categories`, the columns of a center: the measurements, then each level's share.
    core_
        With `core`, a mask of the samples whose membership reaches it.
    stability_, stability_se_
        With `stability`, how well each cluster comes back, and its standard error.
    """

    __doc__ = with_parameters(__doc__, {name: help_text(one) for name, one in _SETTINGS.items()})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        built_in = METRICS.get(str(self.metric), FCM), ALGORITHMS.get(str(self.algorithm))
        chosen = (algorithm or self.algorithm for algorithm in built_in)
        tags.input_tags.allow_nan = all(getattr(a, "takes_holes", False) for a in chosen)
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        settings = self.get_params()
        K, seed, *_ = (
            settings.pop(name) for name in ("n_clusters", "random_state", "n_jobs", "categories")
        )
        asked = {name: x for name in ("core", "stability") if (x := settings.pop(name)) is not None}
        extras = resolve(Trust, asked) if asked else None
        for optional in ("center_features_", "core_", "stability_", "stability_se_"):
            self.__dict__.pop(optional, None)  # it is of the fit before
        self._coder = coder_for(X, self.categories, sample_weight, self.algorithm)
        if self._coder:
            validate_data(self, X, skip_check_array=True)
            self.center_features_ = np.array(self._coder.features, object)
            X = self._coder.coded(X)
        else:
            X = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan")
        if isinstance(K, int) and len(X) < K:
            raise InputError(f"n_samples={len(X)} must be at least n_clusters={K}.")
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        settings |= {"seed": seed, "jobs": self._jobs}
        result = fit(X, K, weights=sample_weight, **settings)
        if self._coder and not self.noise_distance and (reach := result.clusters.noise_distance):
            # As in `cluster`, an unusual level alone makes no row noise.
            settings["noise_distance"] = np.hypot(reach, level_distance(self._coder.deviations))
            result = fit(X, K, weights=sample_weight, **settings)
        self.cluster_centers_ = (
            self._coder.in_own_units(result.centers) if self._coder else result.centers
        )
        self.memberships_ = result.memberships
        self.labels_ = result.labels
        self.m_ = result.m
        self.notes_ = result.notes
        self.objective_ = result.objective
        self.n_iter_ = result.iterations
        self.converged_ = result.converged
        self.collapsed_ = result.collapsed
        self.clusters_ = result.clusters
        self._n_features_out = len(result.centers)
        if extras and extras.core:
            self.core_ = in_a_core(X, result.memberships, result.labels, extras.core)
        if extras and extras.stability:
            found = _stability(result, X, sample_weight, extras.stability, settings)
            self.stability_ = found.mean
            self.stability_se_ = found.error
        if result.collapsed or not result.converged:
            warnings.warn(" ".join(result.notes), ConvergenceWarning, stacklevel=2)
        return self

    @property
    def _jobs(self) -> int:
        return int(effective_n_jobs(self.n_jobs))

    def _checked(self, X: Any) -> Array:
        check_is_fitted(self)
        if self._coder:
            validate_data(self, X, skip_check_array=True, reset=False)
            return self._coder.coded(X, self.clusters_.steps.takes_holes)
        checked: Array = validate_data(
            self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False
        )
        return checked

    def predict_proba(self, X: Any) -> Array:
        """The n × K memberships."""
        return assign(self._checked(X), self.clusters_, jobs=self._jobs).memberships

    def predict(self, X: Any) -> Array:
        return predict_labels(self._checked(X), self.clusters_, self._jobs)

    def transform(self, X: Any) -> Array:
        """The distances to the centers, by the fitted algorithm's own measure."""
        with threads.using(self._jobs):
            return distances(self._checked(X), self.clusters_)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the objective. It rises with K and with m, so it cannot choose between them."""
        X = self._checked(X)
        return -assign(X, self.clusters_, as_weights(sample_weight, len(X)), self._jobs).objective
