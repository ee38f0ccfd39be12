"""Settings as keywords: their documentation, and messages that name them in place of flags."""

import inspect
import re
import textwrap
from collections.abc import Callable
from dataclasses import replace
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

from fcmsim.common import InputError, RunError
from fcmsim.config.describe import flag_of, help_of
from fcmsim.config.experiments import EXPERIMENTS
from fcmsim.config.records import Simulate
from fcmsim.config.settings import Settings
from fcmsim.results.study import Study

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

_FLAG = re.compile(
    r"(?<![\w-])--(?P<no>no-)?(?P<name>[a-zA-Z]+(?:-[a-z]+)*)"
    r"(?: (?P<value>[.,](?=\s|$)|\d(?:[\w.]*\w)?|(?:auto|none|all|plain|noise|bands|fcm)\b))?"
)


class _Default:
    def __repr__(self) -> str:
        return "default"


DEFAULT: Any = _Default()  # the config's value, or else the setting's own default


@cache
def _switches() -> dict[str, bool]:
    """Every setting, and whether its flag takes no value."""
    kinds: list[type[Settings]] = [*EXPERIMENTS.values(), Simulate]
    fields = {name: field for kind in kinds for name, field in kind.model_fields.items()}
    return {name: flag_of(field) is None for name, field in fields.items()}


def _keyword(flag: re.Match[str]) -> str:
    name, value = flag["name"].replace("-", "_"), flag["value"]
    if name not in _switches():
        return flag[0]
    if _switches()[name]:
        return f"{name}={not flag['no']}" + (f" {value}" if value else "")
    if value is None:
        return f"`{name}`"
    return f"{name}={value}" if re.fullmatch(r"\d[\d.]*", value) else f'{name}="{value}"'


def in_keywords(text: str) -> str:
    """Advice is written with flags: "Try --m auto" becomes 'Try m="auto"'."""
    return _FLAG.sub(_keyword, text) if "--" in text else text


def speaks_python(function: Callable[P, R]) -> Callable[P, R]:
    """Its errors, and the notes of a study that it gives, name keywords."""

    @wraps(function)
    def speaking(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            result: Any = function(*args, **kwargs)
        except (InputError, RunError) as error:
            error.args = (in_keywords(str(error)),)
            raise
        if isinstance(result, Study):
            notes, read = ([*map(in_keywords, lines)] for lines in (result.notes, result.read))
            result = replace(result, notes=notes, read=read)
        return result  # type: ignore[no-any-return]

    return speaking


def documented(kind: type[Settings]) -> Callable[[F], F]:
    """Add each keyword's help and default to the docstring, from where they are declared."""

    def add(function: F) -> F:
        lines = [
            textwrap.fill(f"{name}: {in_keywords(text)}", 96, subsequent_indent="    ")
            for name in inspect.signature(function).parameters
            if name in kind.model_fields and (text := help_of(kind.model_fields[name]))
        ]
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", *lines])
        return function

    return add
