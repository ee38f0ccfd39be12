"""What each command prints and draws."""

from collections.abc import Callable
from typing import NamedTuple

from fcmsim.results.study import Study
from fcmsim.views import benchmark, clusters, counts, replay, reproduction, starts
from fcmsim.views.layout import Block


class View(NamedTuple):
    blocks: Callable[[Study], list[Block]]
    in_json: tuple[str, ...]  # of its tables
    figures: str | None = None  # "module.function" in this package; matplotlib is slow to load


VIEWS = {
    "reproduce": View(
        reproduction.reproduce,
        ("summary", "table1", "table2", "comparisons"),
        "study_figures.of_table1",
    ),
    "init-stats": View(starts.init_stats, ("summary",), "study_figures.of_table1"),
    "iterations": View(
        counts.iterations,
        ("summary", "comparisons", "times", "time_comparisons"),
        "study_figures.of_table2",
    ),
    "benchmark": View(benchmark.benchmark, benchmark.IN_JSON, "rank_figures.of_benchmark"),
    "replay": View(replay.replay, ("summary", "passes", "start")),
    "cluster": View(clusters.cluster, clusters.IN_JSON, "cluster_figures.of_clusters"),
    "predict": View(clusters.predict, clusters.IN_JSON, "cluster_figures.of_clusters"),
    "spectra": View(clusters.spectra, ("spectra",)),
}
