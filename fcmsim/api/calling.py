"""From a call in Python to a finished study."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from fcmsim.api.keywords import DEFAULT
from fcmsim.common import InputError
from fcmsim.config.resolve import resolve
from fcmsim.config.settings import Experiment, Settings
from fcmsim.config.values import InMemory
from fcmsim.context import Context
from fcmsim.results.study import Study
from fcmsim.running import experiment

T = TypeVar("T")
S = TypeVar("S", bound=Settings)
Folder = str | os.PathLike[str]
Several: TypeAlias = Iterable[T] | T | str  # one value, a list, or text such as "3..7"
Names = str | Iterable[str] | None


def settings_of(kind: type[S], arguments: dict[str, Any]) -> S:
    """`arguments` are a function's own: its keywords, and perhaps `X`, `config` and `other`."""
    given = {name: value for name, value in arguments.items() if value is not DEFAULT}
    X, config = given.pop("X", None), given.pop("config", None)
    given |= given.pop("other", {})  # other spellings, and mistakes to be told of
    named = X if isinstance(X, list | tuple) and X else [X]
    if all(isinstance(name, str | os.PathLike) for name in named):
        given["data"] = named
    elif X is not None:
        given["data"] = InMemory("X", X)
    return resolve(kind, given, config and Path(config))


def run(kind: type[Experiment], arguments: dict[str, Any]) -> Study:
    settings = settings_of(kind, arguments)
    if settings.out is None:
        if settings.report:
            raise InputError("report needs a result folder: name one with --out.")
        return experiment.run(settings, Context())
    study = experiment.run_and_keep(settings, Context())
    if settings.report:
        from fcmsim.views.report import report

        report(settings.out)
    return study
