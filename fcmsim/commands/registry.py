"""Which function runs each experiment."""

from collections.abc import Callable
from typing import Any

from fcmsim.commands import (
    benchmark,
    cluster,
    init_stats,
    iterations,
    predict,
    replay,
    reproduce,
    spectra,
)
from fcmsim.context import Context
from fcmsim.results.study import Study

COMMANDS: dict[str, Callable[[Any, Context], Study]] = {
    "reproduce": reproduce.run,
    "init-stats": init_stats.run,
    "iterations": iterations.run,
    "benchmark": benchmark.run,
    "cluster": cluster.run,
    "predict": predict.run,
    "spectra": spectra.run,
    "replay": replay.run,
}
