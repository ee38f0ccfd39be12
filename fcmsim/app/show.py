"""Lay out what each command prints, in the format of `--format`, and name its figures."""

import io
import json
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from fcmsim.app import clusters_view
from fcmsim.common.layout import Block, laid_out
from fcmsim.common.study import Study
from fcmsim.monitor.learning import view as learn
from fcmsim.store.tidy import write_csv
from fcmsim.studies.settings import Runs
from fcmsim.studies.views import benchmark, init_stats, iterations, reproduce


class View(NamedTuple):
    blocks: Callable[[Study], list[Block]]
    in_json: tuple[str, ...]  # of its tables
    figures: str | None = None  # "module.function", since matplotlib is slow to load


VIEWS = {
    "reproduce": View(
        reproduce.reproduce,
        ("summary", "table1", "table2", "comparisons"),
        "studies.views.figures.table1_figures",
    ),
    "init-stats": View(init_stats.init_stats, ("summary",), "studies.views.figures.table1_figures"),
    "iterations": View(
        iterations.iterations,
        ("summary", "comparisons", "times", "time_comparisons"),
        "studies.views.figures.table2_figures",
    ),
    "benchmark": View(
        benchmark.benchmark, benchmark.IN_JSON, "studies.views.figures.benchmark_figures"
    ),
    "replay": View(iterations.replay, ("summary", "passes", "start")),
    "cluster": View(clusters_view.cluster, clusters_view.IN_JSON, "app.report.cluster_figures"),
    "predict": View(clusters_view.predict, clusters_view.IN_JSON, "app.report.cluster_figures"),
    "learn": View(learn.learn, learn.IN_JSON),
    "spectra": View(clusters_view.spectra, ("spectra",)),
}


def _json(study: Study) -> str:
    view = VIEWS[study.settings.command]
    content: dict[str, Any] = {
        "command": study.settings.command,
        "seed": study.settings.seed,
        "folder": study.folder and str(study.folder),
        "notes": study.notes,
        "text": [block for block in view.blocks(study) if isinstance(block, str)],
    }
    for name, table in study.tables.items():
        if name in view.in_json:
            plain = table.astype(object).replace([math.nan, math.inf, -math.inf], None)
            content[name] = plain.to_dict("records")
    return json.dumps(content, indent=1) + "\n"


def in_detail(study: Study) -> Study:
    """As if it had been run with `--details`, where its command has that."""
    if not isinstance(study.settings, Runs):
        return study
    return replace(study, settings=study.settings.model_copy(update={"details": True}))


def show(study: Study, form: str = "table", wording: Callable[[str], str] = str) -> str:
    """The text that the command prints. Its paragraphs go through `wording`."""
    if form == "json":
        return _json(study)
    if form == "csv":
        write_csv(next(iter(study.tables.values())), text := io.StringIO())
        return text.getvalue()
    blocks = VIEWS[study.settings.command].blocks(study)
    return laid_out([wording(b) if isinstance(b, str) else b for b in blocks], form)
