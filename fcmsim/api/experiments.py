"""The Python function behind each command. Keywords are the settings, as in a config.

Nothing is written unless `out` names a result folder.
"""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from fcmsim.commands.simulate import simulated_log, write_simulated
from fcmsim.common import InputError
from fcmsim.config.fitting import Cluster
from fcmsim.config.records import Predict, Simulate, Spectra
from fcmsim.config.resolve import resolve
from fcmsim.config.settings import Experiment
from fcmsim.config.studies import InitStats, Iterations, Replay, Reproduce
from fcmsim.config.values import InMemory
from fcmsim.context import Context
from fcmsim.results.study import Study
from fcmsim.running import experiment
from fcmsim.running import verify as verifying

Folder = str | Path


def _run(kind: type[Experiment], given: dict[str, Any], X: Any = None) -> Study:
    named = X if isinstance(X, list | tuple) and X else [X]
    if all(isinstance(name, str | os.PathLike) for name in named):
        given, X = given | {"data": named}, None
    elif X is not None:
        given = given | {"data": InMemory("X", X)}
    config = given.pop("config", None)
    chosen = resolve(kind, given, config and Path(config))
    if chosen.out is None:
        if chosen.report:
            raise InputError("report needs a result folder: name one with out.")
        return experiment.run(chosen, Context())
    if X is not None:
        raise InputError("out needs the data in files, so that the stored config can run again.")
    study = experiment.run_and_keep(chosen, Context())
    if chosen.report:
        report(chosen.out)
    return study


def init_stats(**given: Any) -> Study:
    """Table 1. Tables: summary, trials."""
    return _run(InitStats, given)


def iterations(X: Any = None, **given: Any) -> Study:
    """Table 2 on an array, a DataFrame, or files. Tables: summary, comparisons, trials."""
    return _run(Iterations, given, X)


def cluster(X: Any = None, **given: Any) -> Study:
    """Cluster an array, a DataFrame, or files. Tables: summary, centers, memberships, clusters."""
    return _run(Cluster, given, X)


def predict(result: Folder | Study, X: Any = None, **given: Any) -> Study:
    """Label new data with a stored model. Tables: summary, memberships."""
    if isinstance(result, Study):
        if result.folder is None:
            raise InputError("predict needs a stored model: give cluster files and out.")
        result = result.folder
    return _run(Predict, given | {"result": result}, X)


def spectra(X: Any = None, **given: Any) -> Study:
    """The features of a record's windows. Tables: spectra, rejected."""
    return _run(Spectra, given, X)


def replay(result: Folder, trial: int, **given: Any) -> Study:
    """One trial of a stored study. Tables: summary, start, passes."""
    return _run(Replay, given | {"result": result, "trial": trial})


def reproduce(**given: Any) -> Study:
    """Both tables beside the printed ones. Tables: summary, table1, table2, comparisons."""
    return _run(Reproduce, given)


def simulate(**given: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A simulated hull-strain log, and its true regimes."""
    chosen = resolve(Simulate, given)
    tables = simulated_log(chosen)
    if "out" in given:
        write_simulated(chosen, tables)
    return tables


def verify(result: Folder) -> list[str]:
    """Run a stored experiment again, and list what moved."""
    return verifying.verify(Path(result), Context())


def report(result: Folder) -> Path:
    """Add figures and an HTML page to a result folder."""
    from fcmsim.views import report as reporting

    return reporting.report(Path(result))
