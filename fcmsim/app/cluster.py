"""`cluster`: the best fit for each K, the choice among them, and the model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fcmsim.app.advice import about_the_choice, notes_on
from fcmsim.common import Array, InputError, listing, threads
from fcmsim.common.context import Context
from fcmsim.common.study import Study, with_columns
from fcmsim.core import agreement
from fcmsim.core.algorithms.fcm import Algorithm
from fcmsim.core.engine.checks import distinct_rows, prepared_for
from fcmsim.core.engine.clusters import NO_CLUSTER, assigned
from fcmsim.core.fit import Clustering, finish, in_stable_order
from fcmsim.core.search.choice_of_k import Choice, choose
from fcmsim.core.search.restarts import Plan
from fcmsim.io.inputs import READING
from fcmsim.monitor import envelope, health, novelty
from fcmsim.monitor.loads.tables import with_loads
from fcmsim.monitor.model import Model, NoveltyModel, Shape
from fcmsim.records.regimes import learning
from fcmsim.records.regimes.fitting import fit_regimes
from fcmsim.records.settings import USUAL_KS
from fcmsim.records.windows.windows import Windows
from fcmsim.store.names import check_names, with_names
from fcmsim.tables.categories import level_distance
from fcmsim.tables.dataset import Dataset
from fcmsim.tables.explaining import about_codes, cross_counts, explained, with_cores
from fcmsim.tables.labelled import labelled
from fcmsim.tables.loading import read_data
from fcmsim.tables.preparing import (
    as_judged,
    limit_of_flat_rows,
    with_columns_prepared,
    with_flat_rows_apart,
)
from fcmsim.tables.scaling import without_far_values
from fcmsim.tables.settings import Cluster


def _with_features_settled(data: Dataset, settings: Cluster, K: int) -> Dataset:
    """Say why a record goes by its bands unasked: for an option, or as it is too short."""
    windows = data.windows
    if windows and "features" not in settings.model_fields_set and settings.against_auto():
        note = (
            f"--features auto does not go with {listing(settings.against_auto())}, so the windows "
            "go by their bands alone, with no regard to time."
        )
        return replace(data, notes=[*data.notes, note])
    if not windows or not windows.recipe.shapes or learning.can_learn(windows, K):
        return data
    recipe = replace(windows.recipe, features="bands", shapes=[])
    note = "There are too few windows to learn a metric from, so they go by their bands alone."
    windows = replace(windows, recipe=recipe, shapes=windows.shapes[:, :, :0])
    return replace(data, windows=windows, notes=[*data.notes, note])


def _counts_to_try(settings: Cluster, data: Dataset, plan: Plan) -> list[int]:
    """The default range ends where a small table has no more rows to divide."""
    if settings.K:
        return sorted(settings.K)
    if data.truth is not None:
        return [len(data.truth.categories)]
    if settings.names:
        return [len(settings.names)]
    most = distinct_rows(data.scaled, data.weights, USUAL_KS[-1])
    if plan.method.algorithm.shaped:
        most = min(most, len(data.X) - len(data.features) - 1)
    return [K for K in USUAL_KS if 1 < K <= most] or [1]


def _summary(choice: Choice, truth: pd.Categorical | None) -> pd.DataFrame:
    rows = []
    for K, candidate in choice.candidates.items():
        best = candidate.best
        row = {
            "K": K,
            "m": best.method.m,
            "objective": float(choice.data.objective(best.objective)),
            "iterations": best.iterations,
            "converged": best.converged,
            "chosen": K == choice.K,
            "collapsed": best.collapsed,
            "best_restarts": best.hits,
            **candidate.indices,
            "gap": candidate.gap,
        }
        if truth is not None:
            labels = assigned(choice.data, best.parameters, best.method).labels
            counts = cross_counts(truth, labels, K)
            row["ari"] = agreement.adjusted_rand_index(counts)
            row["nmi"] = agreement.normalized_mutual_information(counts)
        rows.append(row)
    return pd.DataFrame(rows)


def _confusion_table(truth: pd.Categorical, fit: Clustering) -> pd.DataFrame:
    counts = cross_counts(truth, fit.samples.labels, len(fit.clusters.centers))
    columns = {f"cluster {k}": counts[:, k] for k in range(1, counts.shape[1])}
    if fit.clusters.noise_distance:
        columns["noise"] = counts[:, 0]
    return pd.DataFrame({"class": truth.categories.astype(str), **columns})


def _with_any_level(usual: NoveltyModel, centers: Array, measured: int) -> NoveltyModel:
    """No known level is unfamiliar, however rare in its cluster: an indicator gets an SD of 1."""
    means = centers.clip(0, 1)
    deviations = np.ones_like(centers)
    means[:, :measured] = usual.means[:, :measured]
    deviations[:, :measured] = usual.deviations[:, :measured]
    return replace(usual, means=means, deviations=deviations)


def _model(
    settings: Cluster, data: Dataset, fit: Clustering, centers: Array, flat_limit: float
) -> Model:
    labels = fit.samples.labels
    counted = (labels != NO_CLUSTER) & (data.counts > 0)
    if not counted.any():
        raise InputError("Every sample is noise. Raise --noise-distance.")
    own = slice(data.measured or 1)  # with no measurement, the figures of one feature are not used
    X = as_judged(data, fit.clusters.steps)[counted, own]
    recipe = data.windows.recipe if data.windows else None
    lag = recipe.lag if recipe and recipe.features == "auto" else 1  # which sets its overlap
    usual = novelty.learn(X, labels[counted], data.logged(centers)[:, own], recipe is not None, lag)
    if data.levels:
        usual = _with_any_level(usual, centers, data.measured)
    model = Model(
        fit.clusters.m,
        data.features,
        {key: getattr(settings, key) for key in READING},
        recipe,
        data.scaling,
        centers.tolist(),
        usual,
        Shape.from_clusters(fit.clusters, settings.plugin),
        settings.standardize_rows,
        levels=data.levels,
        flat_limit=flat_limit,
        names=list(settings.names),
    )
    return health.with_record(model, data.windows, labels) if data.windows else model


def _clustered(
    data: Dataset, Ks: list[int], plan: Plan, context: Context
) -> tuple[Choice, Clustering]:
    choice = choose(
        prepared_for(data.scaled, data.weights, Ks[-1], [plan.method.algorithm]),
        Ks,
        plan,
        lambda done: context.progress("Clustering", done, len(Ks)),
        on_sphere=data.row_deviations is not None,
    )
    best = in_stable_order(choice.data, choice.candidates[choice.K].best, data.strength)
    fit = finish(choice.data, best, plan, data.sample_name)
    return choice, replace(fit, samples=with_flat_rows_apart(data, fit.samples))


def _about_the_units(data: Dataset, algorithm: Algorithm) -> list[str]:
    """Warn of unscaled columns that decide. Clusters with covariances are blind to their units."""
    if algorithm.shaped or (data.scaling and any(data.scaling.mean)):
        return []
    if algorithm.robust:
        data = replace(data, X=without_far_values(data.X))
    return notes_on(data.dominance())


def _about_spikes(data: Dataset, windows: Windows) -> list[str]:
    spiked = listing(map(data.sample_name, np.flatnonzero(envelope.spikes(windows)).tolist()), 3)
    note = (
        f"A spike far beyond all other loads is in {spiked}. It does not raise the alarms' limits, "
        "but it counts in its cluster's RMS, by which clusters are numbered."
    )
    return [note] if spiked else []


def run(settings: Cluster, context: Context) -> Study:
    plan = settings.plan()
    algorithm = plan.method.algorithm
    settings.check_options(algorithm)
    data = with_columns_prepared(read_data(settings, context), settings, algorithm)
    if data.levels and data.scaling:
        plan = replace(plan, level_distance=level_distance(data.scaling.deviation))
    flat_limit = limit_of_flat_rows(data)
    data = data.without_flat_rows(flat_limit)
    Ks = _counts_to_try(settings, data, plan)
    if settings.names:
        check_names(settings.names, len(settings.names) if len(settings.names) in Ks else Ks[-1])
    data.require(Ks[-1])
    data = _with_features_settled(data, settings, Ks[-1])
    windows = data.windows
    metric = None
    with threads.using(settings.jobs), threads.one_blas_thread():
        if windows and windows.recipe.shapes:
            choice, fit, metric, notes = fit_regimes(windows, Ks, plan)
        else:
            choice, fit = _clustered(data, Ks, plan, context)
            notes = _about_the_units(data, algorithm)
        if settings.names and len(settings.names) != choice.K:
            raise InputError(
                f"K = {choice.K} was chosen, and --names has {len(settings.names)}. "
                f"Give --K {len(settings.names)}, or name the clusters afterwards."
            )
        centers = data.unscale(fit.clusters.centers)
        numbers = {"cluster": np.arange(choice.K) + 1}
        tables = {
            "summary": _summary(choice, data.truth),
            "centers": with_columns(pd.DataFrame(centers, columns=data.features), numbers, True),
        } | labelled(data, fit.clusters, fit.samples, metric=metric)
    notes = about_the_choice(choice, fit.findings) + notes + data.about_flat_rows(flat_limit)
    structureless = choice.K > 1 and choice.structureless
    model = _model(settings, data, fit, centers, flat_limit)
    model = replace(model, metric=metric, structureless=structureless)
    if windows and model.gauges:
        tables = with_loads(tables, windows, settings)
        tables["sensitivity"] = health.sensitivity(model.gauges, windows.recipe.channels)
        notes += _about_spikes(data, windows)
    else:
        tables, about_columns = explained(tables, data, fit, settings)
        notes += about_columns
    if settings.core:
        tables = with_cores(tables, data.X, fit.samples, settings.core)
    if settings.stability and Ks[-1] > 1:
        from fcmsim.studies.stability import stability_table

        tested = stability_table(choice, data.strength, plan, settings, context)
        own = tested.loc[tested["K"] == choice.K, ["cluster", "stability", "stability_se"]]
        tables |= {"clusters": tables["clusters"].merge(own, how="left"), "stability": tested}
    if data.truth is not None:
        tables["confusion"] = _confusion_table(data.truth, fit)
    return Study(
        settings,
        with_names(tables, settings.names),
        [*notes, *data.notes, *about_codes(data)],
        data.inputs,
        data.read,
        model.as_json(),
        structureless=structureless,
    )
