"""Making records, describing them, and labelling new data."""

from typing import Any

import pandas as pd

from fcmsim.api.calling import Folder, Names, Several, run, settings_of
from fcmsim.api.keywords import DEFAULT, documented, speaks_python
from fcmsim.commands.simulate import simulated_log, write_simulated
from fcmsim.common import InputError
from fcmsim.config.records import Predict, Simulate, Spectra
from fcmsim.config.values import InMemory
from fcmsim.results.study import Study


@speaks_python
@documented(Predict)
def predict(
    result: Folder | Study,
    X: Any = None,
    *,
    separator: str | None = DEFAULT,
    decimal: str | None = DEFAULT,
    header: int | str | None = DEFAULT,
    encoding: str | None = DEFAULT,
    sheet: str | None = DEFAULT,
    transpose: bool = DEFAULT,
    missing: Several[float | str] = DEFAULT,
    time: str | None = DEFAULT,
    rate: float | None = DEFAULT,
    max_windows: int | None = DEFAULT,
    seed: int = DEFAULT,
    out: Folder | None = DEFAULT,
    report: bool = DEFAULT,
    jobs: int | None = DEFAULT,
    config: Folder | None = None,
    **other: Any,
) -> Study:
    """New data in the clusters of a study or a result folder. Tables: summary, memberships.

    X is an array, a DataFrame, or one or more paths.
    """
    if isinstance(result, Study) and result.model is None:
        raise InputError(f"A study of {result.settings.command} has no model. cluster makes one.")
    if isinstance(result, Study):
        return run(Predict, locals() | {"result": result.folder or InMemory("model", result.model)})
    return run(Predict, locals())


@speaks_python
@documented(Spectra)
def spectra(
    X: Any = None,
    *,
    window: int | str | None = DEFAULT,
    channel: Names = DEFAULT,
    overlap: float | str = DEFAULT,
    features: str = DEFAULT,
    band: str | tuple[float, float] | None = DEFAULT,
    separator: str | None = DEFAULT,
    decimal: str | None = DEFAULT,
    header: int | str | None = DEFAULT,
    encoding: str | None = DEFAULT,
    sheet: str | None = DEFAULT,
    transpose: bool = DEFAULT,
    missing: Several[float | str] = DEFAULT,
    time: str | None = DEFAULT,
    rate: float | None = DEFAULT,
    max_windows: int | None = DEFAULT,
    seed: int = DEFAULT,
    out: Folder | None = DEFAULT,
    report: bool = DEFAULT,
    jobs: int | None = DEFAULT,
    config: Folder | None = None,
    **other: Any,
) -> Study:
    """The features of a record's windows. Tables: spectra, rejected.

    X is an array, a DataFrame, or one or more paths.
    """
    return run(Spectra, locals())


@speaks_python
@documented(Simulate)
def simulate(
    *,
    minutes: float = DEFAULT,
    rate: float = DEFAULT,
    seed: int = DEFAULT,
    out: Folder = DEFAULT,
    force: bool = DEFAULT,
    **other: Any,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A simulated hull-strain log, and its true regimes. Only `out` writes them."""
    settings = settings_of(Simulate, locals())
    tables = simulated_log(settings)
    if out is not DEFAULT:
        write_simulated(settings, tables)
    return tables
