"""The commands for use on board."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from fcmsim.results.study import Study

ON_BOARD: list[click.Command] = []


def exit_on_alarm(study: "Study") -> None:
    """An alarm is exit code 3."""
