"""The Monte-Carlo studies."""

from typing import Any

from fcmsim.api.calling import Folder, Names, Several, run
from fcmsim.api.keywords import DEFAULT, documented, speaks_python
from fcmsim.config.studies import InitStats, Iterations, Replay, Reproduce
from fcmsim.results.study import Study


@speaks_python
@documented(InitStats)
def init_stats(
    *,
    K: Several[int] = DEFAULT,
    n: Several[int] = DEFAULT,
    starts: Several[str] = DEFAULT,
    levels: int | None = DEFAULT,
    trials: int = DEFAULT,
    precision: float | None = DEFAULT,
    max_trials: int = DEFAULT,
    scheduler: str | None = DEFAULT,
    seed: int = DEFAULT,
    out: Folder | None = DEFAULT,
    report: bool = DEFAULT,
    jobs: int | None = DEFAULT,
    config: Folder | None = None,
    **other: Any,
) -> Study:
    """Table 1: the spread of starting matrices. Tables: summary, trials."""
    return run(InitStats, locals())


@speaks_python
@documented(Iterations)
def iterations(
    X: Any = None,
    *,
    K: Several[int] = DEFAULT,
    starts: Several[str] = DEFAULT,
    algorithm: Several[str] = DEFAULT,
    solver: Several[str] = DEFAULT,
    m: Several[float] = DEFAULT,
    stop: Several[str] = DEFAULT,
    tol: Several[float] = DEFAULT,
    max_iter: int = DEFAULT,
    trials: int = DEFAULT,
    precision: float | None = DEFAULT,
    max_trials: int = DEFAULT,
    scheduler: str | None = DEFAULT,
    columns: Names = DEFAULT,
    exclude: Names = DEFAULT,
    weights: str | None = DEFAULT,
    standardize: bool = DEFAULT,
    standardize_rows: bool = DEFAULT,
    ridge: float | None = DEFAULT,
    noise_distance: float | None = DEFAULT,
    scales: Several[float] | None = DEFAULT,
    window: int | str | None = DEFAULT,
    channel: Names = DEFAULT,
    overlap: float | str = DEFAULT,
    features: str = DEFAULT,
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
    """Table 2: iterations to convergence. Tables: summary, comparisons, trials.

    X is an array, a DataFrame, or one or more paths.
    """
    return run(Iterations, locals())


@speaks_python
@documented(Replay)
def replay(
    result: Folder,
    trial: int,
    *,
    seed: int = DEFAULT,
    out: Folder | None = DEFAULT,
    report: bool = DEFAULT,
    jobs: int | None = DEFAULT,
    config: Folder | None = None,
    **other: Any,
) -> Study:
    """One trial of a stored study, pass by pass. Tables: summary, start, passes."""
    return run(Replay, locals())


@speaks_python
@documented(Reproduce)
def reproduce(
    *,
    seed: int = DEFAULT,
    out: Folder | None = DEFAULT,
    report: bool = DEFAULT,
    jobs: int | None = DEFAULT,
    config: Folder | None = None,
    **other: Any,
) -> Study:
    """Both tables beside the printed ones. Tables: summary, table1, table2, comparisons."""
    return run(Reproduce, locals())
