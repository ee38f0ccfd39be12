"""Declare the settings of the Monte-Carlo studies, and find the data sets in a folder.

Public suites ship a data set as a pair of files with one stem: `iris.data.gz` and
`iris.labels0.gz`, `s1.txt` and `s1-label.pa`, `wine.csv` and `wine_labels.csv`.
"""

import re
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import Field, PlainValidator, TypeAdapter

from fcmsim.common import InputError, listing
from fcmsim.common.settings import Experiment, FromStudy, setting
from fcmsim.common.values import Flag, InMemory, Positive, Text, Whole, once_each, one_of, sweep
from fcmsim.core.algorithms import ALGORITHMS, METRICS
from fcmsim.core.engine.method import SOLVERS
from fcmsim.core.engine.stopping import RULES
from fcmsim.core.plugins import Pluggable, start_among
from fcmsim.core.search.starts import MEMBERSHIP_STARTS, STARTS
from fcmsim.core.settings import (
    STOP_HELP,
    SWEEP,
    TOL_HELP,
    AlgorithmName,
    Cap,
    ClusterCount,
    Counts,
    Fuzzifier,
    Ks,
    MetricName,
    Ridge,
    RuleName,
    SolverName,
    StartName,
    Tuned,
)
from fcmsim.tables.settings import Data, Truth, column_or_classes

SCORES = ("ari", "nmi", "accuracy")  # against the true classes
TABLE1_TRIALS, TABLE2_TRIALS = 200, 50  # as in the paper
PAPERS_LEVELS = 100  # of the uniform variate. The paper states none, but these fit its Table 1
MAX_TRIALS = 10_000_000  # of one setting: a standard error of 0.03% of the SD
MAX_TRIALS_IN_ALL = 50_000_000  # over all settings: a table of trials of a few GB
MAX_SETTINGS = 10_000  # settings of one study; more are a mistyped range

_PACKED = r"(?:\.(?:gz|bz2|xz|zip|zst))?"
_LABELS = re.compile(
    rf"(.+?)(?:[._-](?:labels?\d*|truth|classes|targets?|gt|y)(?:\.[a-z]\w*)??|(?:-ga)?\.pa){_PACKED}",
    re.IGNORECASE,
)
# If one stem has several, the first of these is the data; `iris.txt` may be a description.
_ENDINGS = "data csv tsv arff npy parquet mat xlsx xls ods h5 dat txt"
_DATA = re.compile(
    rf"(.+?)(?:[._-](?:data|features|x))?\.({_ENDINGS.replace(' ', '|')}){_PACKED}", re.IGNORECASE
)
_NOT_DATA = (".", "~", "readme", "license", "licence", "news", "requirements")


def _pairs_in(folder: Path) -> dict[Path, Path | None]:
    """Each data file with its labels: here, and below but for hidden folders and results."""
    labels: dict[str, Path] = {}
    data: dict[str, list[tuple[int, Path]]] = {}
    below: dict[Path, Path | None] = {}
    for path in sorted(folder.iterdir()):
        if path.is_dir():
            is_a_result = (path / "manifest.json").exists()
            if not (path.name.startswith(".") or path.is_symlink() or is_a_result):
                below |= _pairs_in(path)
        elif not path.is_file() or path.name.lower().startswith(_NOT_DATA):
            continue
        elif found := _LABELS.fullmatch(path.name):
            labels.setdefault(found[1], path)  # labels0 before labels1
        elif found := _DATA.fullmatch(path.name):
            data.setdefault(found[1], []).append((_ENDINGS.split().index(found[2].lower()), path))
    if alone := [path.name for stem, path in labels.items() if stem not in data]:
        raise InputError(f"{folder} holds labels with no data of the same name: {listing(alone)}.")
    return {min(files)[1]: labels.get(stem) for stem, files in data.items()} | below


def _suite_in(top: Path) -> dict[Path, Path | None]:
    try:
        found = _pairs_in(top)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
    if not found:
        raise InputError(f"{top} holds no file that ends in {listing(_ENDINGS.split(), 20)}.")
    return found


def data_set_key(path: Path) -> str:
    """What a config may call a data file, besides its data set's name."""
    return f"{path.parent.resolve().name}/{path.name}"


T = TypeVar("T")
Several = Annotated[tuple[T, ...], once_each, SWEEP]
Trials = Annotated[Whole, Field(ge=2, le=MAX_TRIALS), Flag("N")]
TwoOrMore = Annotated[ClusterCount, Field(ge=2)]
SampleCount = Annotated[Whole, Field(ge=1, le=10_000_000)]
MembershipStart = Annotated[str, start_among(list(MEMBERSHIP_STARTS))]
Levels = Annotated[Whole, Field(ge=10, le=1_000_000)]


class MonteCarlo(Experiment, Pluggable):
    trials: Trials
    precision: Annotated[Positive | None, Flag("X")] = setting(
        None, "Add trials until every mean's 95% interval is within ±X."
    )
    max_trials: Trials = setting(1_000_000, "Where --precision gives up.")
    scheduler: Annotated[Text | None, Flag("ADDRESS")] = setting(
        None, "Run the trials on this Dask scheduler."
    )


class InitStats(MonteCarlo):
    """Table 1: how far random starting matrices lie from 1/K."""

    command = "init-stats"

    K: Annotated[Several[TwoOrMore], sweep(step=1)] = setting(
        (3, 4, 5, 6, 7), "Numbers of clusters: 3, 3,5 or 3..7."
    )
    n: Annotated[Several[SampleCount], sweep(step=1)] = setting((40,), "Numbers of samples.")
    starts: Annotated[Several[MembershipStart], sweep(every=MEMBERSHIP_STARTS)] = setting(
        ("method1", "method2"), f"Any of {listing(MEMBERSHIP_STARTS)}, all, or your own."
    )
    levels: Annotated[Levels | None, Flag("N")] = setting(
        None, "Draw the two methods' uniform variates from N levels. 100 gives the printed table."
    )
    trials: Trials = setting(TABLE1_TRIALS, "Matrices to draw for each cell.")


class Runs(MonteCarlo, Tuned, Data):
    """The settings that `iterations` and `benchmark` sweep."""

    starts: Annotated[Several[StartName], sweep(every=STARTS)] = setting(
        ("method1", "method2"),
        f"Any of {listing(STARTS)}, all, or your own. The first is the baseline.",
    )
    algorithm: Annotated[Several[AlgorithmName], sweep(every=ALGORITHMS)] = setting(
        ("fcm",), f"Any of {listing(ALGORITHMS)}, or your own."
    )
    metric: Annotated[Several[MetricName], sweep(every=METRICS)] = setting(
        ("euclidean",), f"The distances of fcm: any of {listing(METRICS)}."
    )
    solver: Annotated[Several[SolverName], sweep(every=SOLVERS)] = setting(
        ("plain",), f"Any of {listing(SOLVERS)}."
    )
    m: Annotated[Several[Fuzzifier], sweep(step=0.5, decimals=True)] = setting(
        (2.0,), "Fuzzifiers: 2, 1.5,2 or 1.5..3:0.25."
    )
    stop: Annotated[Several[RuleName], sweep(every=RULES)] = setting(("membership",), STOP_HELP)
    tol: Annotated[Several[Positive], sweep(decimals=True)] = setting(
        (1e-5,), f"{TOL_HELP} 1e-3..1e-6 goes by powers of ten."
    )
    max_iter: Cap = 1000
    standardize: bool = setting(False, "Scale every feature to unit variance.")
    trials: Trials = setting(TABLE2_TRIALS, "Runs for each setting.")
    ridge: Annotated[Ridge | None, Flag("X")] = setting(
        None,
        "The share of each feature's variance that is added to every cluster's, or auto "
        "for that of cluster.  [default: 0, the textbook form]",
    )
    scores: Annotated[Several[Annotated[str, one_of(SCORES)]], sweep(every=SCORES)] = setting(
        ("ari",), "What the tables show against --truth beside ARI: nmi, accuracy or all."
    )
    details: bool = setting(False, "Also print the methods, and a benchmark's every table.")


class Iterations(Runs):
    """Table 2: iterations to convergence, and which start is better."""

    command = "iterations"

    K: Ks = setting((3,), "Numbers of clusters: 3, 3,5 or 3..7.")
    truth: Truth = None


def _counts_by_set(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            str(name): TypeAdapter(ClusterCount).validate_python(K) for name, K in value.items()
        }
    return None if value is None else TypeAdapter(Counts).validate_python(value)


def _truth_by_set(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(name): column_or_classes(truth) for name, truth in value.items()}
    return column_or_classes(value)


class Benchmark(Runs):
    """Rank starts or algorithms over several data sets: files, or a folder of them."""

    command = "benchmark"

    K: Annotated[tuple[int, ...] | dict[str, int] | None, PlainValidator(_counts_by_set), SWEEP] = (
        setting(
            None,
            "Numbers of clusters; in YAML also {iris: 3, wine: 4}.  [default: that of --truth]",
        )
    )
    truth: Annotated[
        str | Path | InMemory | dict[str, str | Path | InMemory | None] | None,
        PlainValidator(_truth_by_set),
        Flag("COLUMN"),
    ] = setting(None, "The column of true classes; in YAML also {iris: species, wine: labels.txt}.")

    def with_folders_opened(self) -> Self:
        """Each file in a folder is a data set, and a file of labels beside it is its truth."""
        data: list[Path | InMemory] = []
        labels: dict[str, Any] = {}
        for source in self.data:
            if isinstance(source, Path) and source.is_dir():
                pairs = _suite_in(source)
                data += pairs
                labels |= {data_set_key(path): truth for path, truth in pairs.items() if truth}
            else:
                data.append(source)
        truth: Any = self.truth
        if labels and isinstance(truth, dict):
            truth = labels | truth
        elif labels:  # a column is for the data sets that have no such file
            truth = {data_set_key(path): truth for path in data if isinstance(path, Path)} | labels
        return self.model_copy(update={"data": tuple(data), "truth": truth})


class Replay(FromStudy, Experiment, Pluggable):
    """Run one trial of a stored study again, pass by pass."""

    command = "replay"

    trial: Annotated[Whole, Field(ge=1, le=MAX_TRIALS), Flag("N")] = setting(
        ..., "Its number in trials.csv."
    )


class Reproduce(Experiment):
    """Both of the paper's tables, beside the printed ones."""

    command = "reproduce"


def check_study(cells: int, trials: int) -> None:
    if cells > MAX_SETTINGS or cells * trials > MAX_TRIALS_IN_ALL:
        raise InputError(
            f"{cells:,} settings of {trials:,} trials are too many. The limits are "
            f"{MAX_SETTINGS:,} settings and {MAX_TRIALS_IN_ALL:,} trials in all."
        )
