"""Settings of the commands that make records, describe them and label them."""

from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BeforeValidator, Field

from fcmsim.common.settings import RESULT_DIR, FromModel, Settings, setting
from fcmsim.common.values import (
    Flag,
    Names,
    Place,
    Positive,
    Text,
    Whole,
    any_number_of,
    as_number,
)
from fcmsim.core.plugins import Pluggable
from fcmsim.io.settings import Files
from fcmsim.records.settings import Channels, Duration, Loads, Period


def parse_limit(text: str) -> tuple[str, float, float]:
    """The channel, and its least and greatest reading: "bow=800", "bow=-200..800" or "800"."""
    name, _, bounds = text.rpartition("=")
    edges = [float(as_number(edge)) for edge in bounds.split("..")]
    low, high = (-edges[0], edges[0]) if len(edges) == 1 else edges[:2]
    if len(edges) > 2 or not low < high:
        raise ValueError(f"{text:.40} is no limit, such as bow=800 or bow=-200..800.")
    return name.strip() or "*", low, high


def _limit(text: str) -> str:
    parse_limit(text)
    return text


def _limits(value: Any) -> Any:
    return [f"{name}={x}" for name, x in value.items()] if isinstance(value, dict) else value


Limits = Annotated[
    tuple[Annotated[Text, AfterValidator(_limit)], ...], any_number_of, BeforeValidator(_limits)
]


class WithModel(FromModel, Files, Channels, Period, Pluggable):
    """What every command has that compares new data with a model."""

    channel: Names = setting((), "The channels that stand for the model's, in its order.")
    threshold: Annotated[Positive, Flag("X")] = setting(
        1.0, "The score above which a sample is unfamiliar."
    )
    limit: Annotated[Limits, Flag("NAME=X", repeatable=True)] = setting(
        (), "A reading past this is an overload: bow=800 (±), or bow=-200..800; repeatable."
    )
    run: Annotated[Whole, Field(ge=1, le=100_000), Flag("N")] = setting(
        3, "What holds in so many consecutive windows, or rows of a table, is an alarm."
    )


class Predict(Loads, WithModel):
    """Label new data with the clusters of a stored result."""

    command = "predict"

    mute: Annotated[Names, Flag("KIND", repeatable=True)] = setting(
        (), "Raise no alarm of this kind, such as level after loading cargo; repeatable."
    )
    alarm: bool = setting(False, "The command exits 3 if the table of alarms has a row.")
    title: Annotated[Text | None, Flag("TEXT")] = setting(None, "The report's title.")


class Watch(Predict):
    """Label a record as it arrives, with a line of JSON for each window.

    A SOURCE is a file, a folder, a quoted pattern, or - for standard input.
    """

    command = "watch"
    unused: ClassVar[tuple[str, ...]] = ("data", "alarm", "max_windows", "seed", "format", "report")
    unused += ("since", "until")

    sources: Annotated[
        tuple[Place, ...], any_number_of, Flag("SOURCE...", True, argument=True)
    ] = ()
    out: Annotated[Place | None, Flag("HISTORY")] = setting(
        None, "The folder that keeps the history.  [required]"
    )
    once: bool = setting(False, "Do what is new and exit: with 3, if there is an alarm.")
    silence: Annotated[Duration | None, Flag("TIME")] = setting(
        None, "So long with nothing new is an alarm.  [default: 5min, or two files' length]"
    )


class Learn(WithModel):
    """Add a record's lasting unfamiliar stretches and new levels to a model.

    The old regimes keep their numbers and names. No overload and no faulty gauge is learned.
    """

    command = "learn"

    names: Names = setting((), "A name for each new regime, quietest first.")


class Naming(Settings):
    """Name the clusters of a result, in their order."""

    command: ClassVar[str] = "name"

    result: Annotated[Place, RESULT_DIR]
    names: Names = ()
