"""Which module runs each experiment. Only the one that is asked for is loaded."""

from importlib import import_module
from typing import Any

from fcmsim.context import Context
from fcmsim.results.study import Study

COMMANDS = {
    "reproduce": "fcmsim.commands.reproduce",
    "init-stats": "fcmsim.commands.init_stats",
    "iterations": "fcmsim.commands.iterations",
    "benchmark": "fcmsim.commands.benchmark",
    "cluster": "fcmsim.commands.cluster",
    "predict": "fcmsim.commands.predict",
    "spectra": "fcmsim.commands.spectra",
    "replay": "fcmsim.commands.replay",
}


def compute(settings: Any, context: Context) -> Study:
    study: Study = import_module(COMMANDS[settings.command]).run(settings, context)
    return study
