"""Each experiment's settings, work and views. Only what is asked for is imported."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

from fcmsim.common.settings import Experiment
from fcmsim.monitor.settings import Learn, Predict
from fcmsim.records.settings import Spectra
from fcmsim.studies.settings import Benchmark, InitStats, Iterations, Replay, Reproduce
from fcmsim.tables.settings import Cluster


class Command(NamedTuple):
    """Its functions are named as "module:function", for `imported`."""

    settings: type[Experiment]
    run: str  # makes a study from settings and a context
    blocks: str  # gives the tables and paragraphs that are printed of a study
    in_json: tuple[str, ...]  # the tables of `--format json`
    figures: str | None = None


def imported(function: str) -> Any:
    return resolve_name(f"fcmsim.{function}")


_CLUSTER_TABLES = (
    *("alarms", "summary", "centers", "clusters", "confusion"),
    *("profiles", "examples", "shared", "stability"),
    *("availability", "extremes", "unfamiliar_loads"),
    *("gauges", "fatigue", "return_values", "context", "context_loads"),
)

COMMANDS = {
    "reproduce": Command(
        Reproduce,
        "studies.reproduce:run",
        "studies.views.reproduce:reproduce",
        ("summary", "table1", "table2", "comparisons"),
        "studies.views.figures:table1_figures",
    ),
    "init-stats": Command(
        InitStats,
        "studies.init_stats:run",
        "studies.views.init_stats:init_stats",
        ("summary",),
        "studies.views.figures:table1_figures",
    ),
    "iterations": Command(
        Iterations,
        "studies.iterations:run",
        "studies.views.iterations:iterations",
        ("summary", "comparisons", "times", "time_comparisons"),
        "studies.views.figures:table2_figures",
    ),
    "benchmark": Command(
        Benchmark,
        "studies.benchmark:run",
        "studies.views.benchmark:benchmark",
        ("summary", "ranks", "pairs", "times", "time_ranks", "time_pairs"),
        "studies.views.figures:benchmark_figures",
    ),
    "replay": Command(
        Replay,
        "studies.replay:run",
        "studies.views.iterations:replay",
        ("summary", "passes", "start"),
    ),
    "cluster": Command(
        Cluster,
        "app.cluster:run",
        "app.clusters_view:cluster",
        _CLUSTER_TABLES,
        "app.report:cluster_figures",
    ),
    "predict": Command(
        Predict,
        "monitor.predict:run",
        "app.clusters_view:predict",
        _CLUSTER_TABLES,
        "app.report:cluster_figures",
    ),
    "learn": Command(
        Learn,
        "monitor.learning.learn:run",
        "monitor.learning.view:learn",
        ("summary", "changes", "totals"),
    ),
    "spectra": Command(Spectra, "app.spectra:run", "app.clusters_view:spectra", ("spectra",)),
}
EXPERIMENTS = {name: command.settings for name, command in COMMANDS.items()}
