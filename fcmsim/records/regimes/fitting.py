"""Fit a record's regimes for `cluster --features auto`, by the engine, in the learned metric."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fcmsim.common import Array, listing
from fcmsim.core import findings
from fcmsim.core.algorithms.fcm import FCM
from fcmsim.core.algorithms.geometry import MIN_MASS, weighted_means
from fcmsim.core.engine.clusters import Assignment, Clusters, assigned
from fcmsim.core.engine.method import Method
from fcmsim.core.engine.prepared import PreparedData, prepare
from fcmsim.core.fit import Clustering, in_stable_order
from fcmsim.core.regimes.lasting import Lasting
from fcmsim.core.search.choice_of_k import Candidate, Choice
from fcmsim.core.search.choice_of_m import at_the_best_m
from fcmsim.core.search.restarts import BestRun, Plan, from_centers
from fcmsim.core.search.validity_indices import Fitted, indices
from fcmsim.records.regimes import learning
from fcmsim.records.regimes.metric import Metric, make_metric
from fcmsim.records.windows.windows import Windows

HIGHEST_M = 1.5  # at 2, the noise of twelve dimensions draws the centers of like regimes together
PATIENCE = 200  # iterations; regimes that are distinct settle in a few
ROUGH_TOL = 1e-3  # of J, for a K that is not chosen, whose fit only fills a row of the summary


class Regimes(NamedTuple):
    choice: Choice  # in the learned coordinates
    fit: Clustering  # its centers are each regime's mean bands, which an engineer can read
    metric: Metric
    notes: list[str]


def _run(data: PreparedData, centers: Array, method: Method) -> tuple[BestRun, Assignment]:
    """A fit in which a regime has lost all its windows counts as collapsed."""
    run = from_centers(data, data.place(centers), method)
    samples = assigned(data, run.parameters, method)
    lost = len(np.unique(samples.labels)) < len(centers)
    return replace(run, collapsed=run.collapsed or lost), samples


def fit_regimes(windows: Windows, Ks: list[int], plan: Plan) -> Regimes:
    learned = learning.learn(windows, learning.Search(Ks, plan.restarts, plan.seed))
    data = prepare(learned.Z, allowed=Lasting.invariant_to)
    method = replace(plan.method, algorithm=Lasting(learned.penalties), solver="plain")
    brief = replace(method, max_iter=min(method.max_iter, PATIENCE))

    def stages(m: float) -> Iterator[tuple[PreparedData, BestRun]]:
        run, _ = _run(data, learned.path.centers, brief.at(m) if plan.choose_m else method)
        if plan.choose_m and not run.converged:  # which rules this m out, as a collapse does
            run = replace(run, collapsed=True)
        yield data, run

    best = in_stable_order(data, at_the_best_m(stages, plan, HIGHEST_M), windows.rms[:, 0])
    m, samples = best.method.m, assigned(data, best.parameters, best.method)
    rough = replace(brief, m=m, stop="relative", tol=ROUGH_TOL)
    candidates, gains = {}, learned.gains
    tested = gains.favorite(Ks)
    for K in Ks:
        run, own = best, samples
        if K != learned.K:
            run, own = _run(data, learned.paths[K - 1].centers, rough)
        figures = indices(Fitted(data, run.parameters, own.memberships.T, m, run.objective))
        gap = gains.lead if K > 1 and tested == K else np.nan
        candidates[K] = Candidate(run, figures | {"gain": gains.by_K[K - 1]}, gap)

    pull = samples.memberships.T**m + MIN_MASS
    clusters = Clusters(FCM.name, m, weighted_means(windows.X, pull))
    found: list[object] = [] if best.converged else [findings.Capped(best.iterations)]
    metric = make_metric(windows, learned.weights, pull, float(learned.penalties.max()))
    levels = listing([windows.recipe.channels[c] for c in metric.levels()], 4)
    note = f"The level of {levels} moves in steps, and helps to tell the regimes apart."
    fit = Clustering(clusters, samples, best, found)
    return Regimes(Choice(data, candidates, learned.K), fit, metric, [note] if levels else [])
