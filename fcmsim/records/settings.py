"""Settings that say how a record is cut into windows, and what is measured along it."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    model_validator,
)

from fcmsim.common import listing
from fcmsim.common.settings import Seed, Settings, setting
from fcmsim.common.values import Flag, Names, Place, Positive, Real, Whole, as_number, items, one_of
from fcmsim.io.settings import Files

MIN_WINDOW, MAX_WINDOW = 8, 10**8  # samples: fewer have no spectrum, and more fill the memory
MAX_SECONDS = 1e14  # over a million years
MAX_HZ = 1e12  # beyond any logger
_SECONDS = {"ms": 1e-3, "s": 1.0, "sec": 1.0, "min": 60.0, "h": 3600.0}
_SECONDS |= dict.fromkeys(("d", "day", "days"), 86_400.0)
_SECONDS |= dict.fromkeys(("y", "year", "years"), 31_557_600.0)
# What may describe a window.
FEATURES = ("auto", "bands", "periodogram", "amplitude", "db", "autocorrelation")

MAX_REGIMES = 30  # with --features auto, whose search takes the square of K in time
USUAL_KS = tuple(range(1, 10))  # of a record
MAX_SLOPE = 30  # composites reach about 15; beyond, a range's power leaves what a double holds
CURVE = {"sn_slope", "sn_constant", "sn_knee", "stress_factor"}
# Those beside which a slow channel is stored under the name that it was given by.
_COLUMNS = {"file", "first_sample", "time", "cluster", "name", "membership", "unfamiliar", "score"}
_COLUMNS |= {"reason", "alarm", "alarms", "left_out", "channel", "value", "peak", "core"}


def parse_seconds(value: Any) -> float | None:
    """The length of "10s", "500ms" or "2min"; None if it has no such unit."""
    match = re.fullmatch(r"(.*?[\d.])\s*([a-z]+)", str(value).strip().lower())
    if not match or match[2] not in _SECONDS:
        return None
    if not 0 < (seconds := float(as_number(match[1])) * _SECONDS[match[2]]) <= MAX_SECONDS:
        raise ValueError(f"{value} is not a time above 0, and at most {MAX_SECONDS:g} s.")
    return seconds


def _duration(value: Any) -> str:
    """A bare number is seconds."""
    return f"{parse_seconds(value) or parse_seconds(f'{as_number(value)}s'):.12g}s"


def _window(value: Any) -> Any:
    if parse_seconds(value):
        return _duration(value)
    return "auto" if str(value).strip().lower() == "auto" else value


def _overlap(value: Any) -> float | int | str:
    if parse_seconds(value):
        return _duration(value)
    percent = str(value).strip().endswith("%")
    number = as_number(str(value).strip()[:-1]) / 100 if percent else as_number(value)
    if not number >= 0 or (number >= 1 and (percent or number % 1 != 0)):
        raise ValueError(
            f"{value} is not a share below 1 (0.5, 50%), a time (5s) or samples (500)."
        )
    return number if number % 1 else int(number)


def band_edges(band: str) -> list[float]:
    return [float(as_number(edge)) for edge in band.split("..")]


def _band(value: Any) -> str:
    text = "..".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    text = text.strip().lower().removesuffix("hz")
    if text.count("..") != 1 or "..." in text:
        raise ValueError(f"{text:.40} is not a band of frequencies in Hz, such as 0.5..20.")
    low, high = band_edges(text)
    if not 0 <= low < high <= MAX_HZ:
        raise ValueError(f"{text:.40} must run from a lower frequency to a higher, as in 0.5..20.")
    return f"{low:.12g}..{high:.12g}"


def _moment(value: Any) -> float | str:
    """Seconds, or a date and time in ISO 8601."""
    with suppress(ValueError):
        return float(parse_seconds(value) or str(value))
    with suppress(ValueError):
        return str(datetime.fromisoformat(str(value).strip()))
    raise ValueError(
        f"{value!s:.40} needs a date, as in 2026-01-05 or 2026-01-05T14:30. "
        "Only a record with no dates takes a time such as 30min."
    )


Moment = Annotated[float | str, PlainValidator(_moment)]
Band = Annotated[str, BeforeValidator(_band)]
Samples = Annotated[Whole, Field(ge=MIN_WINDOW, le=MAX_WINDOW)]
Seconds = Annotated[str, Field(pattern=r"^[\d.e+-]+s$")]
Window = Annotated[Samples | Seconds | Literal["auto"], BeforeValidator(_window)]
Duration = Annotated[str, BeforeValidator(_duration)]
Overlap = Annotated[float | int | str, PlainValidator(_overlap)]
Features = Annotated[str, one_of(FEATURES), Flag("NAME")]


class Period(Settings):
    """The part of a record or a history that is used."""

    since: Annotated[Moment | None, Flag("TIME")] = setting(
        None, "Leave out what is before this time: 2026-01-05T14:30 or, with no dates, 30min."
    )
    until: Annotated[Moment | None, Flag("TIME")] = setting(
        None, "Leave out this time, and all that is after it."
    )

    @property
    def is_whole(self) -> bool:
        return self.since is None and self.until is None


WHOLE = Period()


class Channels(Settings):
    channel: Names = setting((), "A channel of the record, or a pattern: 'B-S-*'; repeatable.")


class Windowed(Files, Channels, Period):
    window: Annotated[Window | None, Flag("LENGTH")] = setting(
        None,
        "DATA is a record: cut it into windows of so many samples (1000) or seconds (10s), or auto."
        "  [default: auto, with --channel or --rate]",
    )
    overlap: Annotated[Overlap, Flag("LENGTH")] = setting(
        0, "What neighbouring windows share: 50%, 5s, or samples."
    )
    features: Features = setting("bands", f"What describes a window: {listing(FEATURES[1:])}.")
    band: Annotated[Band | None, Flag("LOW..HIGH")] = setting(
        None, "Use only the frequencies in this band, in Hz: 0.5..20."
    )

    @model_validator(mode="after")
    def _with_the_defaults_of_a_record(self) -> Self:
        """They depend on other settings. Once they are filled in, a stored config keeps them."""
        if self.window is None and (self.channel or self.rate):
            vars(self)["window"] = "auto"
        usual = self.defaults_of_a_record() if self.window else {}
        vars(self).update({name: usual[name] for name in usual.keys() - self.model_fields_set})
        return self

    @property
    def reads_tables(self) -> bool:
        return self.window is None

    def cluster_counts(self) -> list[int]:
        """List the K that will be tried, which bear on the choice of a window."""
        return []

    def defaults_of_a_record(self) -> dict[str, Any]:
        return {}

    def against_auto(self) -> list[str]:
        """What was asked for that cannot be had with --features auto."""
        return [f"the command {self.command}"]


class Spectra(Windowed):
    """Write the features of a record's windows as a table."""

    command = "spectra"


class Simulate(Settings):
    """Write a simulated hull-strain log, and its true regimes beside it."""

    command: ClassVar[str] = "simulate"

    out: Annotated[Place, Flag("FILE")] = setting(
        Path("hull.csv"), "The log, .csv or .csv.gz. The truth goes to NAME.regimes.csv."
    )
    minutes: Annotated[Real, Field(gt=0.1, le=10_080), Flag("X")] = setting(60, "Its length.")
    rate: Annotated[Real, Field(gt=10, le=10_000), Flag("HZ")] = setting(100, "Its rate.")
    seed: Seed = 0
    force: bool = setting(False, "Replace files that hold something else.")


def _slopes(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else str(value).split(",")


def exposure_hours(text: str) -> float:
    if not (seconds := parse_seconds(text)):
        raise ValueError(f"{text:.40} is not a time such as 6h, 180d or 25y.")
    return seconds / 3600


def _not_ours(names: tuple[str, ...]) -> tuple[str, ...]:
    if taken := sorted(_COLUMNS.intersection(names)):
        raise ValueError(f"the results have a column {taken[0]}. Spell it {taken[0].upper()}.")
    return names


def parse_factor(entry: str) -> tuple[str, float]:
    """The gauges that "deck*=0.206" names, and their factor. A bare number is for all of them."""
    name, _, number = entry.rpartition("=")
    if not 0 < (factor := float(as_number(number))) < float("inf"):
        raise ValueError(f"{entry:.40} is no factor, such as 0.206 or deck=0.206.")
    return name.strip() or "*", factor


def _factors(value: Any) -> float | tuple[str, ...]:
    if isinstance(value, dict):
        value = [f"{name}={factor}" for name, factor in value.items()]
    entries = tuple(map(str, items(value)))
    factors = dict(map(parse_factor, entries))
    return entries if factors.keys() - {"*"} else factors.get("*", 1.0)


Factors = Annotated[float | tuple[str, ...], PlainValidator(_factors)]
Slope = Annotated[Real, Field(gt=0, le=MAX_SLOPE)]
Slopes = Annotated[tuple[Slope, ...], Field(max_length=2), BeforeValidator(_slopes)]
Exposure = Annotated[str, BeforeValidator(lambda value: f"{exposure_hours(str(value)):.12g}h")]


class Loads(Settings):
    sn_slope: Annotated[Slopes, Flag("M")] = setting(
        (), "Count rainflow cycles, and their damage on an S-N curve of this slope: 3, or 3,5."
    )
    sn_constant: Annotated[Positive, Flag("A")] = setting(
        1.0, "A stress range S is survived for A / S^M cycles."
    )
    sn_knee: Annotated[Positive | None, Flag("STRESS")] = setting(
        None, "The stress range below which the second slope holds."
    )
    stress_factor: Annotated[Factors, Flag("NAME=X", repeatable=True)] = setting(
        1.0, "From a gauge's unit to stress: 0.206 (µm/m to MPa), or 'deck*=0.206'; repeatable."
    )
    exposure: Annotated[Exposure | None, Flag("TIME")] = setting(
        None, "Also give the largest load to expect in so long: 180d, or 25y."
    )
    context: Annotated[Names, AfterValidator(_not_ours)] = setting(
        (), "A slow channel, such as speed, to set regimes and loads against; repeatable."
    )
