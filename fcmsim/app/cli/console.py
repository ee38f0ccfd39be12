"""What the commands share: click's parameters from the settings, notes, and a progress bar."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from fcmsim.common import Progress, no_progress
from fcmsim.common.config import ALIASES, resolve
from fcmsim.common.config import S as Kind
from fcmsim.common.layout import printable, wrapped
from fcmsim.common.settings import Settings, as_flag, declared_flag, help_text, ordered
from fcmsim.core.plugins import from_file
from fcmsim.store.migrations.configs import lift_config

QUIET_SECONDS = 0.3  # a job that ends sooner shows no bar


def say(text: str) -> None:
    """In a log, a message stays on one line so that it can be searched for."""
    click.echo(wrapped(text) if sys.stderr.isatty() else printable(text), file=sys.stderr)


class _Saying(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def tell_of_compiling() -> None:
    """The library never prints, so it logs the one wait that has no progress bar."""
    logger = logging.getLogger("fcmsim")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Saying())


@contextmanager
def progress_bar() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield no_progress
        return
    began = time.monotonic()
    bar: Any = None

    def draw(task: str, done: float, total: float) -> None:
        nonlocal bar
        if time.monotonic() - began < QUIET_SECONDS:
            return
        if bar is None:
            from rich import console, progress

            bar = progress.Progress(console=console.Console(stderr=True), transient=True)
            bar.add_task(task)
            bar.start()
        (line,) = bar.tasks
        if task != line.description:  # the time left is estimated afresh
            bar.reset(line.id, description=task)
        bar.update(line.id, completed=done, total=total)

    try:
        yield draw
    finally:
        if bar:
            bar.stop()


def parameters(kind: type[Settings]) -> list[click.Parameter]:
    """Every value stays text here: the settings parse flags and YAML alike."""
    found: list[click.Parameter] = []
    for name in ordered(kind):
        if name in kind.unused:
            continue
        field = kind.model_fields[name]
        option = as_flag(name)
        flag = declared_flag(field)
        text = help_text(field)
        if flag is None:
            found.append(click.Option([f"{option}/--no-{option[2:]}"], help=text))
        elif flag.argument:
            count = -1 if flag.repeatable else 1
            found.append(click.Argument([name], required=False, nargs=count, metavar=flag.metavar))
        else:
            spellings = [option, *([f"--{ALIASES[name]}"] if name in ALIASES else []), name.lower()]
            found.append(
                click.Option(spellings, metavar=flag.metavar, multiple=flag.repeatable, help=text)
            )
    config = click.Option(
        ["--config"], metavar="FILE", help="A YAML file of settings; flags beat it."
    )
    return [*found, config]


def typed_settings(kind: type[Kind]) -> Kind:
    """Only the flags that the user typed beat the config."""
    context = click.get_current_context()
    typed = {
        name: value
        for name, value in context.params.items()
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE and value != ()
    }
    if "plugin" in typed:  # typed by the user, and so the one place where the shell runs their code
        typed["plugin"] = [from_file(Path(name)) for name in dict.fromkeys(typed["plugin"])]
    config = typed.pop("config", None)
    return resolve(
        kind, typed, None if config is None else Path(config), flags=True, lift=lift_config
    )
