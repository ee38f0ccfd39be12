"""Every setting, declared once with its type, default and help, for flags, YAML and the API."""

from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from fcmsim.clustering.engine import SOLVERS
from fcmsim.clustering.starts import MEMBERSHIP_STARTS, STARTS
from fcmsim.clustering.stopping import RULES
from fcmsim.common import listing
from fcmsim.config import values as v
from fcmsim.config.values import Flag, parsed, several
from fcmsim.signals.features import FEATURES

MOST_K = 5000
MOST_TRIALS = 10_000_000
FORMATS = ("table", "markdown", "latex", "csv", "json")


def _setting(default: Any, help: str) -> Any:
    return Field(default, description=help)


_clusters = v.whole(1, MOST_K)
_fuzzifier = v.real(1, 100)
_tolerance = v.real(0)

Switch = Annotated[bool, parsed(v.switch)]
Name = Annotated[str | None, parsed(v.text, optional=True), Flag("NAME")]
Names = Annotated[tuple[str, ...], v.names, Flag("NAME", repeatable=True)]
Seed = Annotated[int, parsed(v.whole(0, 2**64 - 1)), Flag("N")]
Trials = Annotated[int, parsed(v.whole(2, MOST_TRIALS)), Flag("N")]
Cap = Annotated[int, parsed(v.whole(1, 1_000_000)), Flag("N")]
Jobs = Annotated[int | None, parsed(v.whole(1, 1024), optional=True), Flag("N")]
ResultDir = Annotated[Path, parsed(v.path), Flag("RESULT_DIR", argument=True)]
Ks = Annotated[tuple[int, ...], several(_clusters, step=1), Flag("LIST", repeatable=True)]
SWEEP = Flag("LIST", repeatable=True)

_STOP = f"Stopping rule: {listing(RULES)}."
_TOL = "The stopping rule's threshold."
_CAP = "The cap on iterations."
_SEED = "Seed of all random numbers."
_JOBS = "Cores to use.  [default: all]"


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Experiment(Settings):
    """What every experiment has. Of these, only the seed bears on the result."""

    command: ClassVar[str]

    seed: Seed = _setting(0, _SEED)
    out: Annotated[Path | None, parsed(v.path, optional=True), Flag("DIR")] = _setting(
        None, "The result folder.  [default: results/COMMAND-HASH]"
    )
    format: Annotated[str, parsed(v.one_of(FORMATS)), Flag("NAME")] = _setting(
        "table", f"What is printed: {listing(FORMATS)}."
    )
    report: Switch = _setting(False, "Also write figures and an HTML page.")
    jobs: Jobs = _setting(None, _JOBS)


# These say how a run is made and shown, so they are neither stored nor hashed.
INCIDENTAL = frozenset({"out", "format", "report", "jobs", "scheduler"})
# These say how far a study goes, so raising them extends it in the same folder.
EXTENT = frozenset({"trials", "precision", "max_trials"})


class MonteCarlo(Experiment):
    trials: Trials
    precision: Annotated[float | None, parsed(v.real(0), optional=True), Flag("X")] = _setting(
        None, "Add trials until every mean's 95% interval is within ±X."
    )
    max_trials: Trials = _setting(1_000_000, "Where --precision gives up.")
    scheduler: Annotated[str | None, parsed(v.text, optional=True), Flag("ADDRESS")] = _setting(
        None, "Run the trials on this Dask scheduler."
    )


class Files(Experiment):
    """Which files are read, and how."""

    data: Annotated[
        tuple[Path | v.InMemory, ...], v.each(v.source), Flag("DATA...", True, argument=True)
    ] = ()
    separator: Annotated[str | None, parsed(v.separator, optional=True), Flag("MARK")] = _setting(
        None, "What sets columns apart: a mark, tab or space."
    )
    decimal: Annotated[str | None, parsed(v.one_of((".", ",")), optional=True), Flag("MARK")] = (
        _setting(None, "The decimal mark.")
    )
    header: Annotated[
        int | None, parsed(v.word_or("none", 0, v.whole(0, 400)), optional=True), Flag("LINE")
    ] = _setting(None, "The line with the column names, or none.")
    encoding: Annotated[str | None, parsed(v.encoding, optional=True), Flag("NAME")] = _setting(
        None, "The text encoding."
    )
    sheet: Name = _setting(None, "The sheet, MAT variable or TDMS group to read.")
    transpose: Switch = _setting(False, "The file has a sample to a column.")
    missing: Annotated[tuple[str, ...], v.each(v.text), Flag("MARK", repeatable=True)] = _setting(
        (), "A value that marks a missing sample; repeatable."
    )
    time: Name = _setting(None, "A record's time column, if its name does not say so, or none.")
    rate: Annotated[float | None, parsed(v.real(1e-9, 1e12), optional=True), Flag("HZ")] = _setting(
        None, "The sample rate of a record that states none."
    )
    max_windows: Annotated[int | None, parsed(v.whole(1, 10**9), optional=True), Flag("N")] = (
        _setting(None, "Use only the first N windows.")
    )


class Windowed(Files):
    window: Annotated[int | str | None, parsed(v.window, optional=True), Flag("LENGTH")] = _setting(
        None, "DATA is a record: cut it into windows of so many samples (1000) or seconds (10s)."
    )
    channel: Names = _setting((), "A channel of the record; repeatable.")
    overlap: Annotated[float | int | str, parsed(v.overlap), Flag("LENGTH")] = _setting(
        0, "What neighbouring windows share: 50%, 5s, or samples."
    )
    features: Annotated[str, parsed(v.one_of(FEATURES)), Flag("NAME")] = _setting(
        "bands", f"What describes a window: {listing(FEATURES)}."
    )


class Data(Windowed):
    columns: Names = _setting((), "The table's columns to cluster.  [default: all numeric]")
    exclude: Names = _setting((), "Columns to carry as labels, not features.")
    weights: Name = _setting(None, "The column of sample weights.")
    standardize: Switch = _setting(False, "Scale every feature to unit variance.")


class Search(Settings):
    """How the best clustering is looked for."""

    K: Ks = _setting(..., "The number of clusters, or several (2..8) to choose from.")
    m: Annotated[float | str, parsed(v.word_or("auto", "auto", _fuzzifier)), Flag("X")] = _setting(
        "auto", "The fuzzifier. auto is 2, or the largest that keeps the clusters distinct."
    )
    start: Annotated[str, parsed(v.one_of(STARTS)), Flag("NAME")] = _setting(
        "kmeans++", f"One of {listing(STARTS)}."
    )
    restarts: Annotated[int, parsed(v.whole(1, 10_000)), Flag("N")] = _setting(
        10, "Runs to keep the best of."
    )
    solver: Annotated[str, parsed(v.one_of(SOLVERS)), Flag("NAME")] = _setting(
        "accelerated", f"One of {listing(SOLVERS)}."
    )
    stop: Annotated[str, parsed(v.one_of(RULES)), Flag("NAME")] = _setting("membership", _STOP)
    tol: Annotated[float, parsed(_tolerance), Flag("X")] = _setting(1e-5, _TOL)
    max_iter: Cap = _setting(1000, _CAP)
    seed: Seed = _setting(0, _SEED)
    jobs: Jobs = _setting(None, _JOBS)


class Cluster(Search, Data):
    """Cluster a table or a record, and say what each cluster is."""

    command = "cluster"


class InitStats(MonteCarlo):
    """Table 1: how far random starting matrices lie from 1/K."""

    command = "init-stats"

    K: Annotated[tuple[int, ...], several(v.whole(2, MOST_K), step=1), SWEEP] = _setting(
        (3, 4, 5, 6, 7), "Numbers of clusters: 3, 3,5 or 3..7."
    )
    n: Annotated[tuple[int, ...], several(v.whole(1, 10**7), step=1), SWEEP] = _setting(
        (40,), "Numbers of samples."
    )
    starts: Annotated[
        tuple[str, ...], several(v.one_of(MEMBERSHIP_STARTS), every=MEMBERSHIP_STARTS), SWEEP
    ] = _setting(("method1", "method2"), f"Any of {listing(MEMBERSHIP_STARTS)}, or all.")
    levels: Annotated[int | None, parsed(v.whole(10, 10**6), optional=True), Flag("N")] = _setting(
        None, "Draw the two methods' uniform variates from N levels. 100 gives the printed table."
    )
    trials: Trials = _setting(200, "Matrices to draw for each cell.")


class Iterations(MonteCarlo, Data):
    """Table 2: iterations to convergence, and which start needs fewer."""

    command = "iterations"

    K: Ks = _setting((3,), "Numbers of clusters: 3, 3,5 or 3..7.")
    starts: Annotated[tuple[str, ...], several(v.one_of(STARTS), every=STARTS), SWEEP] = _setting(
        ("method1", "method2"), f"Any of {listing(STARTS)}, or all. The first is the baseline."
    )
    solver: Annotated[tuple[str, ...], several(v.one_of(SOLVERS), every=SOLVERS), SWEEP] = _setting(
        ("plain",), f"Any of {listing(SOLVERS)}."
    )
    m: Annotated[tuple[float, ...], several(_fuzzifier, step=0.5, decimals=True), SWEEP] = _setting(
        (2.0,), "Fuzzifiers: 2, 1.5,2 or 1.5..3:0.25."
    )
    stop: Annotated[tuple[str, ...], several(v.one_of(RULES), every=RULES), SWEEP] = _setting(
        ("membership",), _STOP
    )
    tol: Annotated[tuple[float, ...], several(_tolerance, decimals=True), SWEEP] = _setting(
        (1e-5,), f"{_TOL} 1e-3..1e-6 goes by powers of ten."
    )
    max_iter: Cap = _setting(1000, _CAP)
    trials: Trials = _setting(50, "Runs for each setting.")


class Spectra(Windowed):
    """Write the features of a record's windows as a table."""

    command = "spectra"


class Predict(Files):
    """Label new data with the clusters of a stored result."""

    command = "predict"

    result: ResultDir


class Replay(Experiment):
    """Run one trial of a stored study again, pass by pass."""

    command = "replay"

    result: ResultDir
    trial: Annotated[int, parsed(v.whole(1, MOST_TRIALS)), Flag("N")] = _setting(
        ..., "Its number in trials.csv."
    )


class Reproduce(Experiment):
    """Both of the paper's tables, beside the printed ones."""

    command = "reproduce"


class Simulate(Settings):
    """Write a simulated hull-strain log, and its true regimes beside it."""

    command: ClassVar[str] = "simulate"

    out: Annotated[Path, parsed(v.path), Flag("FILE")] = _setting(
        Path("hull.csv"), "The log, .csv or .csv.gz. The truth goes to NAME.regimes.csv."
    )
    minutes: Annotated[float, parsed(v.real(0.1, 10_080)), Flag("X")] = _setting(60, "Its length.")
    rate: Annotated[float, parsed(v.real(10, 10_000)), Flag("HZ")] = _setting(100, "Its rate.")
    seed: Seed = _setting(0, _SEED)
    force: Switch = _setting(False, "Replace files that hold something else.")


EXPERIMENTS: dict[str, type[Experiment]] = {
    kind.command: kind
    for kind in (Reproduce, InitStats, Iterations, Cluster, Predict, Spectra, Replay)
}
