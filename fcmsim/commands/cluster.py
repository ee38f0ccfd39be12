"""`cluster`: the best fit for each K, the choice among them, and the model."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.clustering import threads
from fcmsim.clustering.diagnostics import distinct_rows
from fcmsim.clustering.findings import ChoiceOfK
from fcmsim.clustering.partition import hard_partition
from fcmsim.clustering.passes import memberships_at
from fcmsim.clustering.prepared import PreparedData
from fcmsim.clustering.restarts import BestRun
from fcmsim.clustering.search import search
from fcmsim.clustering.validity import INDICES, Fitted
from fcmsim.commands.fit import Clustering, finish, in_stable_order, plan_of, prepared_for
from fcmsim.commands.labelled import labelled
from fcmsim.common import Array
from fcmsim.config.fitting import Cluster
from fcmsim.context import Context
from fcmsim.data.dataset import Dataset, with_columns
from fcmsim.data.inputs import READING
from fcmsim.data.loading import read_data
from fcmsim.monitoring import novelty
from fcmsim.results.model import Model, NoveltyModel
from fcmsim.results.study import Study

NEAR_BEST = 0.05  # of the fuzzy silhouette


def _row(data: PreparedData, best: BestRun) -> dict[str, Any]:
    U, m = memberships_at(data, best.centers, best.method)[0], best.method.m
    fitted = Fitted(data, best.centers, U, m, best.objective)
    return {
        "K": len(U),
        "m": m,
        "objective": float(data.objective(best.objective)),
        "iterations": best.iterations,
        "converged": best.converged,
        "collapsed": best.collapsed,
        "best_restarts": best.hits,
    } | {name: index.compute(fitted) for name, index in INDICES.items()}


def choose_k(rows: list[dict[str, Any]], xie_beni: Callable[[int], float]) -> int:
    """Of the K whose silhouette is near the best, the one after which Xie-Beni jumps the most.

    The silhouette alone merges close clusters when others lie far off. One cluster too many splits
    a true one, which puts two centers close together and sends Xie-Beni up sharply.
    """
    sound = [
        row for row in rows if not row["collapsed"] and not math.isnan(row["fuzzy_silhouette"])
    ]
    if not sound:
        return int(rows[0]["K"])
    top = max(row["fuzzy_silhouette"] for row in sound)
    near = [int(row["K"]) for row in sound if row["fuzzy_silhouette"] >= top - NEAR_BEST]
    if len(near) == 1:
        return near[0]
    return max(near, key=lambda K: xie_beni(K + 1) / xie_beni(K) if xie_beni(K) else math.inf)


def _quietest_first(data: PreparedData, best: BestRun, strength: Array) -> BestRun:
    labels, K = hard_partition(data, best.centers).labels, len(best.centers)
    power = np.bincount(labels, strength**2, K) / np.maximum(np.bincount(labels, minlength=K), 1)
    return replace(best, centers=best.centers[np.argsort(power, kind="stable")])


def _model(settings: Cluster, data: Dataset, fit: Clustering, centers: Array) -> Model:
    counted = slice(None) if data.weights is None else data.weights > 0
    usual = novelty.learn(data.X[counted], fit.labels[counted], centers)
    return Model(
        fit.m,
        data.features,
        {key: getattr(settings, key) for key in READING},
        data.windows.recipe if data.windows else None,
        data.scaling,
        centers.tolist(),
        NoveltyModel(usual.means.tolist(), usual.deviations.tolist(), usual.limit),
    )


def run(settings: Cluster, context: Context) -> Study:
    data, Ks = read_data(settings, context), sorted(settings.K)
    data.require(Ks[-1])
    with threads.using(settings.jobs), threads.one_blas_thread():
        prepared, plan = prepared_for(data.scaled, data.weights, Ks[-1]), plan_of(settings)

        @cache
        def fitted(K: int) -> tuple[BestRun, dict[str, Any]]:
            best = search(prepared, K, plan)
            return best, _row(prepared, best)

        def xie_beni(K: int) -> float:
            """The rule may look one beyond the K that were asked for."""
            possible = K in Ks or distinct_rows(data.scaled, data.weights, K) == K
            return float(fitted(K)[1]["xie_beni"]) if possible else math.inf

        rows = []
        for done, K in enumerate(Ks):
            context.progress("Clustering", done, len(Ks))
            rows.append(fitted(K)[1])
        best, chosen = fitted(choose_k(rows, xie_beni))
        best = in_stable_order(prepared, best)
        if data.strength is not None:
            best = _quietest_first(prepared, best, data.strength)
        fit = finish(prepared, best, plan)

        centers = data.unscale(fit.centers)
        summary = pd.DataFrame(rows)
        summary.insert(5, "chosen", summary["K"] == chosen["K"])
        numbers = {"cluster": np.arange(1, len(centers) + 1)}
        tables = {
            "summary": summary,
            "centers": with_columns(pd.DataFrame(centers, columns=data.features), numbers, True),
        } | labelled(data, centers, fit.memberships)
    model = _model(settings, data, fit, centers).as_json()
    choice = [ChoiceOfK(Ks, chosen["K"], chosen["fuzzy_silhouette"])] if len(Ks) > 1 else []
    findings = [*fit.findings, *choice, *data.dominance()]
    return Study(settings, tables, [*data.notes], data.inputs, data.read, model, findings=findings)
