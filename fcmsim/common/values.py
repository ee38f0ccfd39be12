"""The kinds of value that a setting takes, and sweeps such as 3,5 or 3..7 or 1.5..3:0.25."""

import difflib
import math
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, ValidationInfo

from fcmsim.common import listing

MAX_VALUES = 1000  # in one list or range; more are a mistyped step
MAX_DECADES = 300  # a double ends near 1e308


def items(value: Any) -> Iterable[Any]:
    """A lone value is a list of one."""
    listed = isinstance(value, Iterable) and not isinstance(value, str | dict)
    return value if listed else [value]


def _range(text: str, step: float | None) -> list[str]:
    """With no `step`, a range goes by powers of ten."""
    first, rest = text.split("..", 1)
    last, _, by = rest.partition(":")
    try:
        low = float(first)
        high = float(last)
        stride = float(by or step or 1)
    except ValueError:
        raise ValueError(f"{text:.40} is not a range, such as 3..7 or 1.5..3:0.25.") from None
    if not all(0 < number < math.inf for number in (low, high, stride)):
        raise ValueError(f"{text:.40} is not a range of numbers above 0.")
    if step is None and not by:
        decades = round(math.log10(high) - math.log10(low))
        powers = range(decades + 1) if decades >= 0 else range(0, decades - 1, -1)
        return [f"{low * 10.0**power:.12g}" for power in powers if abs(power) < MAX_DECADES]
    if low > high:
        raise ValueError(f"{text} runs backwards. Put the smaller first: {last}..{first}.")
    if (high - low) / stride >= MAX_VALUES:
        raise ValueError(f"{text} has more than {MAX_VALUES:,} values, the limit.")
    return [f"{low + i * stride:.12g}" for i in range(int((high - low) / stride + 1e-9) + 1)]


def sweep(
    step: float | None = None, every: Collection[str] = (), decimals: bool = False
) -> BeforeValidator:
    """Spell out lists and ranges; pydantic then checks each value. "all" means `every`."""

    def values(entry: Any, in_yaml: bool) -> Iterator[Any]:
        if not isinstance(entry, str):
            yield entry
            return
        pair = decimals and re.fullmatch(r"(\d+),\d+(e[-+]?\d+)?", entry.strip())
        # On the command line "2,3" is a list. In YAML, which has lists of its own, it is not.
        if pair and (in_yaml or int(pair[1]) < 2):
            raise ValueError(f"{entry} has a decimal comma. Use a point; a list is [1.5, 2].")
        for item in entry.split(","):
            if every:
                yield from every if item.strip().lower() == "all" else [item]
            else:
                yield from _range(item, step) if ".." in item else [item]

    def spelled_out(given: Any, info: ValidationInfo) -> list[Any]:
        in_yaml = info.field_name in (info.context or ())
        each = (value for entry in items(given) for value in values(entry, in_yaml))
        if len(found := list(islice(each, MAX_VALUES + 1))) > MAX_VALUES:
            raise ValueError(f"there are more than {MAX_VALUES:,} values, the limit.")
        if not found:
            raise ValueError("the list is empty.")
        return found

    return BeforeValidator(spelled_out)


once_each = AfterValidator(lambda values: tuple(dict.fromkeys(values)))


@dataclass(frozen=True)
class Flag:
    """How a setting shows on the command line."""

    metavar: str
    repeatable: bool = False
    argument: bool = False


@dataclass(frozen=True, eq=False)
class Named:
    """A setting's value that is no plain data. A config holds its name alone."""

    name: str


@dataclass(frozen=True, eq=False)
class InMemory(Named):
    """An array, a DataFrame or a model, in the place of a file."""

    values: Any


def shown(value: Any) -> str:
    return "an empty value" if value is None or not str(value) else f"{value!s:.40}"


def did_you_mean(word: str, among: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(word, list(among), 1)), None)


def as_number(value: Any) -> Any:
    """Pydantic alone would take True for 1, and would not take 1e6 for a whole number."""
    if isinstance(value, str):
        if re.fullmatch(r"[-+]?\d*,\d+([eE][-+]?\d+)?", value.strip()):
            raise ValueError(f"{value} has a decimal comma or grouped digits. Use a point: 1.5.")
        with suppress(ValueError):
            return int(value) if value.strip().isdecimal() else float(value)
    if isinstance(value, str | bool) or not hasattr(value, "__float__"):
        raise ValueError(f"{shown(value)} is not a number.")
    return value


def name_among(names: Collection[str], value: Any) -> str:
    if (name := str(value).strip().lower()) in names:
        return name
    hint = f" Did you mean {close}?" if (close := did_you_mean(name, names)) else ""
    raise ValueError(f"{shown(value)} is not one of {listing(names, 40)}.{hint}")


def one_of(names: Collection[str]) -> BeforeValidator:
    """A name from one of the dicts of starts, solvers and so on, in any letter case."""
    return BeforeValidator(lambda value: name_among(names, value))


def _path(value: Any) -> Path | InMemory:
    if isinstance(value, InMemory):
        return value
    if not isinstance(value, str | os.PathLike) or not value or "\0" in str(value):
        raise ValueError(f"{shown(value)} is not a path.")
    return Path(os.path.expanduser(value))  # noqa: PTH111  (Path's own raises for "~$lock.xlsx")


def _names(value: Any) -> list[Any]:
    """ "a,b" is two names, but "strain, um/m" and "Strain(1,2)" are one each."""
    names: list[Any] = []
    for entry in _each(value):
        text = isinstance(entry, str)
        names += filter(None, re.split(r",(?!\s|[^(\[]*[)\]])", entry)) if text else [entry]
    return names


def _each(value: Any) -> list[Any]:
    return [] if value is None else list(items(value))


any_number_of = BeforeValidator(_each)
Whole = Annotated[int, BeforeValidator(as_number)]
Real = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(as_number)]
Positive = Annotated[Real, Field(gt=0)]
Text = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]
Place = Annotated[Path, PlainValidator(_path)]
Source = Annotated[Path | InMemory, PlainValidator(_path)]
Name = Annotated[Text | None, Flag("NAME")]
Names = Annotated[tuple[Text, ...], BeforeValidator(_names), Flag("NAME", repeatable=True)]
