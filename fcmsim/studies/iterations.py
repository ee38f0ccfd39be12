"""`iterations`, the paper's Table 2: run trials on a data set, and compare the settings.

Each combination of the swept settings is a cell. All cells run the same number of trials, and
trial t of cells that share a start begins at the same matrix, so comparisons are paired.
"""

import inspect
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress, product
from numbers import Number
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.common import Array, InputError, threads
from fcmsim.common.context import Context
from fcmsim.common.study import Study
from fcmsim.core.algorithms.fcm import Algorithm
from fcmsim.core.algorithms.own import OwnAlgorithm
from fcmsim.core.engine.checks import prepared_for
from fcmsim.core.engine.method import Method
from fcmsim.core.engine.prepared import PreparedData
from fcmsim.core.engine.random_streams import stream, trials_in_a_block
from fcmsim.core.findings import Capped, CollapsedTrials, FailedTrials, RisingObjective
from fcmsim.core.kernels import worth_compiling
from fcmsim.core.plugins import unwrapped
from fcmsim.core.search.best_fit import for_trials
from fcmsim.core.search.diagnostics import collapse_bound
from fcmsim.core.search.restarts import Plan
from fcmsim.core.search.starts import is_deterministic
from fcmsim.studies.settings import Iterations, Runs, check_study
from fcmsim.studies.statistics.comparisons import (
    comparison_row,
    pair_table,
    rival_pairs,
    summary_row,
    time_comparison_row,
    timed,
    trial_measures,
)
from fcmsim.studies.trials.blocks import Problem
from fcmsim.studies.trials.runner import collect
from fcmsim.studies.trials.runs import (
    RunCell,
    check_repeatable,
    is_fine,
    numpy_work,
    trial_dtype,
)
from fcmsim.studies.trials.stored import compact, earlier_blocks, long_table
from fcmsim.tables.dataset import Dataset
from fcmsim.tables.loading import read_data

FOLLOWED_TRIALS = 21  # of each setting, whose objective is kept pass by pass: enough for quartiles
FOLLOWED_CELLS = 24  # more convergence curves than this make no figure
ROUNDING = 1e-12  # an objective below this share of the largest possible one counts as 0
# Values times clusters. With fewer, threads that run a user's steps only wait for Python's lock.
MIN_FOR_THREADS = 30_000
MAX_PARAMETER = 60  # letters of the value of a plug-in's parameter
MAX_TAIL = 1000  # iterations that --precision allows for unseen, however high the cap


def check_sweep(settings: Runs, problems: int) -> None:
    """Before any data are read. A problem is a data set with one K."""
    algorithms = settings.algorithms(settings.algorithm, settings.metric, settings.solver)
    for name in settings.starts:
        settings.start_named(name)
    sweeps = algorithms, settings.starts, settings.solver, settings.m, settings.stop, settings.tol
    check_study(problems * math.prod(map(len, sweeps)), settings.trials)


def _supervised(
    algorithms: list[Algorithm], X: Array, classes: Array, seed: int
) -> tuple[list[Algorithm], Array]:
    """Tell each semi-supervised algorithm its share of every class. Those rows are not scored."""
    told, scored = list(algorithms), classes.copy()
    for i, algorithm in enumerate(algorithms):
        if isinstance(algorithm, OwnAlgorithm) and (share := algorithm.steps.supervised_share):
            lots = pd.Series(stream(seed, "known rows", 0, len(X), 0).random(len(X)))
            by_class = lots.groupby(classes)
            chosen = ((by_class.rank() - 1) / by_class.transform("size") < share) & (classes >= 0)
            rows = list(map(tuple, X.tolist()))
            known = {rows[j]: int(classes[j]) for j in np.flatnonzero(chosen)}
            told[i] = algorithm.given({"known_rows": known})
            scored[[row in known for row in rows]] = -1
            if scored.max() < 0:
                raise InputError(f"{algorithm.name} is told every row, so none is left to score.")
    return told, scored


def prepare_study(
    settings: Iterations, data: Dataset, name: str = ""
) -> tuple[Problem, list[RunCell]]:
    data.require(max(settings.K))
    starts = [settings.start_named(start) for start in settings.starts]
    ways = list(product(settings.stop, settings.tol, settings.solver, starts))
    algorithms = settings.algorithms(settings.algorithm, settings.metric, settings.solver)
    ridge = None if settings.ridge == "auto" else settings.ridge or 0  # the textbook has none
    classes, scores = None, []
    if data.truth is not None:
        classes = data.truth.codes.astype(int)
        algorithms, classes = _supervised(algorithms, data.scaled, classes, settings.seed)
        # The accuracy costs as much as a small trial, so it must be asked for.
        scores = ["ari", "nmi", "accuracy"] if "accuracy" in settings.scores else ["ari", "nmi"]
    cells: list[RunCell] = []
    with threads.using(settings.jobs), threads.one_blas_thread():
        prepared = prepared_for(data.scaled, data.weights, max(settings.K), algorithms)
        for algorithm, K, m in product(algorithms, settings.K, settings.m):
            method = Method(m, algorithm, max_iter=settings.max_iter)
            plan = Plan(
                method,
                choose_m=False,
                seed=settings.seed,
                ridge=ridge,
                noise_distance=settings.noise_distance,
                scales=settings.scales or (),
            )
            method, inliers = for_trials(prepared, K, plan)
            size = trials_in_a_block(K, *data.X.shape)
            outliers = np.flatnonzero(inliers.weights != prepared.weights)
            for stop, tol, solver, start in ways:
                own = replace(method, solver=solver, stop=stop, tol=tol)
                followed = FOLLOWED_TRIALS if len(cells) < FOLLOWED_CELLS else 0
                block = 1 if is_deterministic(start) else size
                cells.append(RunCell(start, K, own, settings.seed, block, outliers, followed, name))
    open_ended = settings.precision or settings.scheduler
    work = settings.trials * sum(numpy_work(cell, prepared) for cell in cells)
    worth_compiling(math.inf if open_ended else work)
    if all(isinstance(start, str) for start in starts):  # then workers need no second copy
        prepared = replace(prepared, source=None)
    return Problem(prepared, classes, scores), cells


def _findings(
    summary: pd.DataFrame, methods: list[Method], prepared: PreparedData
) -> Iterator[object]:
    for algorithm in dict.fromkeys(method.algorithm for method in methods):
        if isinstance(algorithm, OwnAlgorithm):  # as seen in the trials that ran on this machine
            for rise in sorted(algorithm.rises.items()):
                yield RisingObjective(algorithm.name, *rise)
    yield from map(FailedTrials, summary["algorithm"][summary["failed"] > 0].unique())
    if hit := [*compress(methods, summary["collapsed"])]:
        known = all(method.algorithm.has_collapse_bound for method in hit)
        bound = collapse_bound(prepared) if known else math.nan
        yield CollapsedTrials(min(method.m for method in hit), bound)
    if summary["capped"].any():
        yield Capped(methods[0].max_iter)


def run_trials(
    settings: Iterations,
    data: Dataset,
    context: Context,
    name: str = "",
    iterations_alone: bool = False,
) -> Study:
    """Run and compare the trials: on every measure or, as the paper does, on `iterations_alone`."""
    problem, cells = prepare_study(settings, data, name)
    prepared, record = problem.data, trial_dtype(problem)
    with threads.one_blas_thread():
        check_repeatable(cells, prepared)
    earlier = context.earlier and earlier_blocks(cells, context.earlier, record)
    ceiling = min(settings.max_iter, MAX_TAIL)
    once = {cell for cell in cells if is_deterministic(cell.start)}
    methods = [cell.method for cell in cells]
    in_python = any(method.algorithm.own for method in methods)
    small = prepared.panels.size * max(settings.K) < MIN_FOR_THREADS
    how = settings.model_copy(update={"jobs": 1}) if in_python and small else settings
    trials, batches, curves, notes = collect(
        how, cells, problem, context, record, earlier, ceiling, once
    )

    axes = pd.DataFrame(cell.axes for cell in cells)
    ran = [own[:1] if cell in once else own for cell, own in zip(cells, trials, strict=True)]
    rounding = prepared.objective(ROUNDING * prepared.n * prepared.radius**2)
    measures = trial_measures(axes, trials, rounding)
    summary = axes.join(pd.DataFrame(map(summary_row, ran, measures["success"])))
    times = [*map(timed, batches)]
    pairs = rival_pairs(axes)
    family = len(pairs) * (len(measures) + 1)  # time is one more measure
    if iterations_alone:
        measures, family = {"iterations": measures["iterations"]}, len(pairs)
    comparisons, time_comparisons = [], []
    for pair in pairs:
        rival, baseline = cells[pair.rival], cells[pair.baseline]
        comparisons.append(comparison_row(pair, measures, family, {rival, baseline} <= once))
        fair = rival.plugged_in == baseline.plugged_in
        time_comparisons.append(
            time_comparison_row(times[pair.rival], times[pair.baseline], family, fair)
        )
    del measures  # before the longest table is made
    clock = "processor" if is_fine(time.thread_time) else "wall-clock"
    tables = {
        "summary": summary,
        "comparisons": pair_table(axes, pairs, comparisons),
        "trials": long_table(compact(axes), ran),
        "curves": long_table(axes, curves),
        "times": axes.join(pd.DataFrame(times)).assign(clock=clock),
        "time_comparisons": pair_table(axes, pairs, time_comparisons),
        "time_batches": long_table(axes, batches),
    }
    findings = [*_findings(summary, methods, prepared), *data.dominance()]
    return Study(settings, tables, [*notes, *data.notes], data.inputs, data.read, findings=findings)


def _declared(code: Any) -> dict[str, Any]:
    """What a user's function or object says of itself, for the methods of a paper."""
    values = dict(inspect.getmembers_static(code))
    if callable(code):
        values |= {name: x.default for name, x in inspect.signature(code).parameters.items()}
    parameters = [
        f"{name} = {shorten(str(value), MAX_PARAMETER)}"
        for name, value in values.items()
        if isinstance(value, Number | str | tuple | list | np.ndarray)
        and name == name.strip("_")
        and name not in (*dir(Algorithm), "deterministic")
    ]
    return {
        "description": " ".join((unwrapped(code).__doc__ or "").split("\n\n")[0].split()),
        "parameters": ", ".join(parameters),
        "citation": " ".join(str(values.get("citation") or "").split()),
        "supervised_share": float(values.get("supervised_share", 0)),
    }


def plugin_tables(settings: Runs) -> dict[str, pd.DataFrame]:
    """A table of the user's starts and algorithms, if the study has any."""
    rows = [
        {"kind": "start", "name": name} | _declared(plugin.starts[name].value)
        for name in settings.starts
        for plugin in settings.plugin
        if name in plugin.starts
    ] + [
        {"kind": "algorithm", "name": algorithm.name} | _declared(algorithm.original)
        for algorithm in map(settings.algorithm_named, settings.algorithm)
        if isinstance(algorithm, OwnAlgorithm)
    ]
    return {"plugins": pd.DataFrame(rows)} if rows else {}


def run(settings: Iterations, context: Context, iterations_alone: bool = False) -> Study:
    check_sweep(settings, len(settings.K))
    data = read_data(settings, context)
    study = run_trials(settings, data, context, iterations_alone=iterations_alone)
    study.tables.update(plugin_tables(settings))
    if data.truth is not None and (classes := len(data.truth.categories)) not in settings.K:
        study.notes.append(f"The truth has {classes} classes, which is not the --K of this study.")
    return study
