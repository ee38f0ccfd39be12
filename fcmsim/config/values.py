"""The kinds of value that a setting takes. Each accepts a flag's text, YAML's, or Python's own."""

import codecs
import difflib
import math
import numbers
import os
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import PlainValidator, ValidationInfo

from fcmsim.common import listing

MOST_VALUES = 1000  # in one list or range
_SECONDS = {"ms": 1e-3, "s": 1.0, "sec": 1.0, "min": 60.0, "h": 3600.0}
_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}

Parser = Callable[[Any], Any]


@dataclass(frozen=True)
class Flag:
    """How a setting shows on the command line."""

    metavar: str
    repeatable: bool = False
    argument: bool = False


@dataclass(frozen=True, eq=False)
class InMemory:
    """An array or a DataFrame, in the place of a file."""

    name: str
    values: Any


def source(value: Any) -> Path | InMemory:
    return value if isinstance(value, InMemory) else path(value)


def parsed(parser: Parser, optional: bool = False) -> PlainValidator:
    return PlainValidator(lambda value: None if optional and value is None else parser(value))


def _nearest(word: str, among: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(among), 1)
    return f" Did you mean {close[0]}?" if close else ""


def _shown(value: Any) -> str:
    return "an empty value" if value is None or not str(value) else f"{value!s:.40}"


def _number(value: Any) -> float:
    if isinstance(value, str) and re.fullmatch(r"[-+]?\d*,\d+([eE][-+]?\d+)?", value.strip()):
        raise ValueError(f"{value} has a decimal comma or grouped digits. Use a point, as in 1.5.")
    try:
        if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
            raise ValueError
        number = float(value)
    except (ValueError, OverflowError):
        raise ValueError(f"{_shown(value)} is not a number.") from None
    if not math.isfinite(number):
        raise ValueError(f"{_shown(value)} is not a finite number.")
    return number


def whole(least: int, most: int) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        number = _number(value)
        exact = int(value) if str(value).strip().isdecimal() else int(number)
        if number % 1 or not least <= exact <= most:
            raise ValueError(f"{_shown(value)} is not a whole number from {least:,} to {most:,}.")
        return exact

    return parse


def real(above: float, most: float = math.inf) -> Callable[[Any], float]:
    def parse(value: Any) -> float:
        if not above < (number := _number(value)) <= most:
            limit = f" and at most {most:g}" if most < math.inf else ""
            raise ValueError(f"{_shown(value)} is not allowed: it must be above {above:g}{limit}.")
        return number

    return parse


def one_of(names: Collection[str]) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        if (name := str(value).strip().lower()) not in names:
            raise ValueError(
                f"{_shown(value)} is not one of {listing(names)}.{_nearest(name, names)}"
            )
        return name

    return parse


def word_or(word: str, meaning: Any, parser: Parser) -> Parser:
    return lambda value: meaning if str(value).strip().lower() == word else parser(value)


def switch(value: Any) -> bool:
    return one_of(("true", "false", "yes", "no", "on", "off"))(value) in ("true", "yes", "on")


def text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | numbers.Real) or value == "":
        what = (
            _shown(value) if isinstance(value, str | bool | None) else f"a {type(value).__name__}"
        )
        raise ValueError(f"{what} is not the name of a column or a path.")
    return str(value)


def path(value: Any) -> Path:
    name = os.fspath(value) if isinstance(value, os.PathLike) else text(value)
    if "\0" in name:
        raise ValueError(f"{name!r} is not a path.")
    return Path(os.path.expanduser(name))  # noqa: PTH111  (Path's own raises for "~$lock.xlsx")


def encoding(value: Any) -> str:
    try:
        "".encode(text(value))
    except LookupError:
        raise ValueError(f"{_shown(value)} is not a known text encoding, such as cp1251.") from None
    return codecs.lookup(value).name


def separator(value: Any) -> str:
    mark = _SEPARATORS.get(str(value).lower(), str(value))
    if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n':
        raise ValueError(f"{_shown(value)} is not one mark, or comma, semicolon, tab or space.")
    return mark


def seconds_of(value: Any) -> float | None:
    """The length of "10s", "500ms" or "2min"; None if it has no such unit."""
    match = re.fullmatch(r"(.*?[\d.])\s*(ms|s|sec|min|h)", str(value).strip().lower())
    return match and real(0, 1e9)(match[1]) * _SECONDS[match[2]]


def window(value: Any) -> int | str:
    if seconds := seconds_of(value):
        return f"{seconds:.12g}s"
    try:
        return whole(8, 10**8)(value)
    except ValueError as error:
        raise ValueError(f"{error} Give samples, as in 1000, or a time, as in 10s.") from None


def overlap(value: Any) -> float | int | str:
    if seconds := seconds_of(value):
        return f"{seconds:.12g}s"
    percent = str(value).strip().endswith("%")
    number = _number(str(value).strip()[:-1]) / 100 if percent else _number(value)
    if number < 0 or (number >= 1 and (percent or number % 1)):
        raise ValueError(
            f"{value} is not a share below 1 (0.5, 50%), a time (5s) or samples (500)."
        )
    return number if number % 1 else int(number)


def _range(item: str, parser: Parser, step: float | None) -> list[Any]:
    """ "3..7" or "1.5..3:0.25". With no `step`, a range goes by powers of ten."""
    first, rest = item.split("..", 1)
    last, _, by = rest.partition(":")
    low, high = parser(first), parser(last)
    if step is None and not by:
        decades = round(math.log10(high) - math.log10(low))
        powers = range(decades + 1) if decades >= 0 else range(0, decades - 1, -1)
        return [float(f"{low * 10.0**power:.12g}") for power in powers if abs(power) < 300]
    if low > high:
        raise ValueError(f"{item} runs backwards. Put the smaller first: {last}..{first}.")
    stride = real(0)(by or step)
    if (high - low) / stride >= MOST_VALUES:
        raise ValueError(f"{item} has more than {MOST_VALUES:,} values, the limit.")
    count = int((high - low) / stride + 1e-9) + 1
    return [parser(f"{low + i * stride:.12g}") for i in range(count)]


def several(
    parser: Parser, step: float | None = None, every: Collection[str] = (), decimals: bool = False
) -> PlainValidator:
    """A sweep: one value, a list, or text such as "3,5" and "3..7". `every` is what "all" means."""

    def parse(value: Any, info: ValidationInfo) -> tuple[Any, ...]:
        values: list[Any] = []
        for entry in _items(value):
            pair = decimals and re.fullmatch(r"(\d+),(\d+)(e[-+]?\d+)?", str(entry).strip())
            # On the command line "2,3" is a list. In YAML, which has lists of its own, it is not.
            if pair and (int(pair[1]) < 2 or info.field_name in (info.context or ())):
                raise ValueError(f"{entry} has a decimal comma. Use a point; a list is [1.5, 2].")
            for item in entry.split(",") if isinstance(entry, str) else [entry]:
                if every:
                    values += every if str(item).lower() == "all" else [parser(item)]
                else:
                    values += _range(item, parser, step) if ".." in str(item) else [parser(item)]
                if len(values) > MOST_VALUES:
                    raise ValueError(f"there are more than {MOST_VALUES:,} values, the limit.")
        if not values:
            raise ValueError("the list is empty.")
        return tuple(dict.fromkeys(values))

    return PlainValidator(parse)


def _items(value: Any) -> Iterable[Any]:
    listed = isinstance(value, Iterable) and not isinstance(value, str | dict)
    return value if listed else [value]


def each(parser: Parser) -> PlainValidator:
    return PlainValidator(lambda value: () if value is None else tuple(map(parser, _items(value))))


def _names(value: Any) -> tuple[str, ...]:
    # "a,b" is two names, but "strain, um/m" is one.
    entries = () if value is None else map(text, _items(value))
    return tuple(name for entry in entries for name in re.split(r",(?!\s)", entry) if name)


names = PlainValidator(_names)
