"""`--stability`: refit resamples, each as a trial, and see how well each cluster comes back."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.common.context import Context
from fcmsim.core.engine.clusters import assigned
from fcmsim.core.engine.prepared import PreparedData
from fcmsim.core.fit import in_stable_order
from fcmsim.core.search.choice_of_k import Choice
from fcmsim.core.search.restarts import Plan
from fcmsim.core.stability import Stability, resampled, summarized, verdict
from fcmsim.studies.settings import MonteCarlo
from fcmsim.studies.trials.blocks import Block, Problem
from fcmsim.studies.trials.runner import collect
from fcmsim.tables.settings import Cluster


class Tested(NamedTuple):
    """A fit whose clusters are to be found again."""

    K: int
    m: float
    labels: Array


class ResampleCell(NamedTuple):
    K: int
    plan: Plan
    place: int  # of the fit's labels, among the problem's classes
    room: int  # for the largest K, since all of a study's records are of one size
    size: int = 1  # a trial is a whole search

    @property
    def start(self) -> object:
        return self.plan.start

    def run(self, problem: Problem, block: int, count: int) -> Block:
        assert problem.classes is not None
        labels = problem.classes[self.place].astype(int)
        found = resampled(problem.data, labels, self.K, self.plan, block)
        return Block(np.pad(found, (0, self.room - self.K)))


def stabilities(
    data: PreparedData, plan: Plan, fits: Sequence[Tested], settings: MonteCarlo, context: Context
) -> list[Stability]:
    """Search each resample by the `plan`, with each fit's K and m."""
    room = max(fit.K for fit in fits)
    cells = [
        ResampleCell(K, replace(plan, method=plan.method.at(m), choose_m=False), place, room)
        for place, (K, m, _) in enumerate(fits)
    ]
    problem = Problem(data, np.array([fit.labels for fit in fits], np.int16))
    found = collect(settings, cells, problem, context, np.dtype((float, (room,)))).trials
    return [summarized(own[:, : fit.K]) for own, fit in zip(found, fits, strict=True)]


def stability_table(
    choice: Choice, strength: Array | None, plan: Plan, settings: Cluster, context: Context
) -> pd.DataFrame:
    """Each K's clusters are numbered as they would be if it were chosen. K = 1 is not tested."""
    assert settings.stability
    fits, parts = [], []
    for K, candidate in choice.candidates.items():
        if K > 1:
            best = in_stable_order(choice.data, candidate.best, strength)
            labels = assigned(choice.data, best.parameters, best.method).labels
            fits.append(Tested(K, best.method.m, labels))
    study = MonteCarlo(trials=settings.stability, jobs=settings.jobs, scheduler=settings.scheduler)
    found = stabilities(choice.data, plan, fits, study, context)
    for (K, _, labels), (mean, error, dissolved) in zip(fits, found, strict=True):
        counted = labels[choice.data.weights > 0] + 1
        columns = {
            "K": K,
            "cluster": np.arange(1, K + 1),
            "size": np.bincount(counted, minlength=K + 1)[1:],
            "stability": mean,
            "stability_se": error,
            "dissolved": dissolved,
            "verdict": [verdict(value) for value in mean],
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)
