"""Standard error: notes, and a progress bar where there is a terminal to draw it on."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from fcmsim.common import Progress, no_progress
from fcmsim.views.layout import printable, wrapped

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
    tasks: dict[str, Any] = {}
    bar: Any = None

    def progress(task: str, done: float, total: float) -> None:
        nonlocal bar
        if bar is None:
            if time.monotonic() - began < QUIET_SECONDS:
                return
            from rich import console, progress

            bar = progress.Progress(console=console.Console(stderr=True), transient=True)
            bar.start()
        if task not in tasks:
            for finished in tasks.values():
                bar.remove_task(finished)
            tasks.clear()
            tasks[task] = bar.add_task(task)
        bar.update(tasks[task], completed=done, total=total)

    try:
        yield progress
    finally:
        if bar:
            bar.stop()
