"""Settings that say which files are read, and how they become samples."""

import codecs
import re
import time
import zoneinfo
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from fcmsim.common.settings import Experiment, setting
from fcmsim.common.values import (
    Flag,
    Name,
    Real,
    Source,
    Text,
    Whole,
    any_number_of,
    did_you_mean,
    one_of,
    shown,
)

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}


def _separator(value: str) -> str:
    mark = _SEPARATORS.get(value.lower(), value)
    if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n':
        raise ValueError(f"{shown(value)} is not one mark, or comma, semicolon, tab or space.")
    return mark


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"{shown(name)} is not a known text encoding, such as cp1251.") from None
    return codecs.lookup(name).name


def _time_format(form: str) -> str:
    form = form.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S")
    try:
        time.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(form), form)
    except (ValueError, re.error):
        form = ""
    if not re.search("%[djHIMcxX]", form):
        raise ValueError("it is not a strptime format of a time, such as '%d.%m.%Y %H:%M:%S'.")
    return form


def _timezone(name: str) -> str:
    zones = {zone.lower(): zone for zone in zoneinfo.available_timezones()}
    if name.lower() not in zones:
        near = did_you_mean(name.lower(), zones) or "europe/oslo"
        raise ValueError(f"{shown(name)} is not an IANA time zone, such as {zones[near]}.")
    return zones[name.lower()]


def _none_is_zero(value: Any) -> Any:
    return 0 if str(value).strip().lower() == "none" else value


Separator = Annotated[str, AfterValidator(_separator)]
Decimal = Annotated[str, one_of((".", ","))]
HeaderLine = Annotated[Whole, Field(ge=0, le=400), BeforeValidator(_none_is_zero)]
Encoding = Annotated[Text, AfterValidator(_encoding)]
TimeFormat = Annotated[Text, AfterValidator(_time_format)]
TimeZone = Annotated[Text, AfterValidator(_timezone)]
Rate = Annotated[Real, Field(gt=1e-9, le=1e12)]
Count = Annotated[Whole, Field(ge=1, le=10**9)]


class Files(Experiment):
    """Which files are read, and how."""

    data: Annotated[tuple[Source, ...], any_number_of, Flag("DATA...", True, argument=True)] = ()
    separator: Annotated[Separator | None, Flag("MARK")] = setting(
        None, "What sets columns apart: a mark, tab or space."
    )
    decimal: Annotated[Decimal | None, Flag("MARK")] = setting(None, "The decimal mark.")
    header: Annotated[HeaderLine | None, Flag("LINE")] = setting(
        None, "The line with the column names, or none."
    )
    encoding: Annotated[Encoding | None, Flag("NAME")] = setting(None, "The text encoding.")
    sheet: Name = setting(None, "The sheet, variable or group to read.")
    transpose: bool = setting(False, "The file has a sample to a column.")
    missing: Annotated[tuple[Text, ...], any_number_of, Flag("MARK", repeatable=True)] = setting(
        (),
        "A mark of a missing value, or COLUMN=NUMBER for one column; repeatable. "
        "none: numbers such as 99 and -9999 are readings.",
    )
    time: Name = setting(None, "A record's time column, or its columns, or none.")
    time_format: Annotated[TimeFormat | None, Flag("FORMAT")] = setting(
        None, "How the times are written, as for strptime: '%d.%m.%Y %H:%M'."
    )
    timezone: Annotated[TimeZone | None, Flag("ZONE")] = setting(
        None, "The zone of times that name none, such as Europe/Oslo."
    )
    rate: Annotated[Rate | None, Flag("HZ")] = setting(
        None, "The sample rate of a record that states none."
    )
    max_windows: Annotated[Count | None, Flag("N")] = setting(None, "Use only the first N windows.")
