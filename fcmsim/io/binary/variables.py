"""Make one sheet of a file's named arrays. MAT, NetCDF and HDF5 share these rules.

Arrays that have the same rows stand side by side. Where it is not plain which are meant, --sheet
must say. Only those that are used are read, and the others are named.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.common import InputError, listing
from fcmsim.common.values import shown
from fcmsim.io.binary.frames import array_frame, check_values, choose, frame_sheet
from fcmsim.io.cells import MAY_STATE_RATE, SECONDS, folded, matching, titled
from fcmsim.io.sheet import Reading, Sheet
from fcmsim.io.source import Source
from fcmsim.io.times.titles import names_time

MIN_MAIN_SHARE = 0.9  # of a file's values, in vectors of one length; the rest are then details
_FLOAT = np.dtype(float)
_HERTZ = {"hz": 1, "khz": 1000}
_RATE_NAME = re.compile(r"(?:fs|sr|s?rate|.*sampl(?:e|ing)(?:rate|freq|frequency))(?:hz)?")
_STEP_NAME = re.compile(r"dt|deltat|tinterval|.*sampl(?:e|ing)(?:interval|period)")

Axis = tuple[str, int]  # a dimension's name, if it has one, and its length


@dataclass(frozen=True, eq=False)
class Variable:
    name: str  # groups are parted by "/", and structs by "."
    shape: tuple[int, ...]
    load: Callable[[], Any]  # gives an array, or else times or a frame of named fields
    label: bool = False  # text, or a coordinate: it goes with the data whose rows it has
    dtype: np.dtype[Any] = _FLOAT
    attributes: Mapping[str, Any] = field(default_factory=dict)
    dimensions: tuple[str, ...] = ()

    @property
    def axes(self) -> tuple[Axis, ...]:
        """Two arrays share an axis if its name is the same or, with no names, its length."""
        return tuple(axis for axis in zip_longest(self.dimensions, self.shape) if axis[1] != 1)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def cell_size(self) -> int:
        """In values, of which a long string counts as several."""
        return max(1, math.ceil(self.dtype.itemsize / _FLOAT.itemsize))

    @property
    def group(self) -> str:
        """The start of its name, with the last slash."""
        return self.name[: self.name.rfind("/") + 1]

    @property
    def short_name(self) -> str:
        return re.split("[./]", self.name)[-1]

    def stated(self, attribute: str) -> str:
        return as_text(self.attributes.get(attribute, ""))

    @property
    def unit(self) -> str:
        return self.stated("units") or self.stated("unit") or self.stated("Units")

    @property
    def is_dated(self) -> bool:
        return len(self.axes) == 1 and " since " in self.unit.lower()

    @property
    def is_time(self) -> bool:
        return self.is_dated or (len(self.axes) == 1 and names_time(self.short_name))


# What a reader finds in a file. What it cannot read, it only describes.
Contents = Iterator[Variable | str]


def as_text(attribute: Any) -> str:
    words = (w.decode(errors="replace") if isinstance(w, bytes) else w for w in np.ravel(attribute))
    return " ".join(map(str, words))


def scalars(prefix: str, attributes: Mapping[str, Any]) -> Contents:
    """An attribute may state the rate, as a variable with one value may."""
    for name, value in attributes.items():
        yield Variable(prefix + name, (), np.asarray(value).copy)


def _rate(scalar: Variable) -> float | None:
    """Read a rate or a step: a number, or text such as "20 Hz" or "50 ms"."""
    found = re.fullmatch(r"(\d+\.?\d*(?:e[-+]?\d+)?) ?(\w*)", as_text(scalar.load()))
    if not found or not 0 < (number := float(found[1])) < np.inf:
        return None
    name = re.sub("[ _]", "", scalar.short_name.lower())
    unit = (found[2] or scalar.unit).lower()
    if _RATE_NAME.fullmatch(name) and unit not in SECONDS and (not found[2] or unit in _HERTZ):
        return number * _HERTZ.get(unit, 1)
    if _STEP_NAME.fullmatch(name) and (unit in SECONDS or (not unit and number % 1)):
        return float(f"{1 / number / SECONDS[unit or 's']:.12g}")  # a bare 20 may be ms
    return None


def _stated_rate(every: list[Variable], used: list[Variable]) -> tuple[float | None, list[str]]:
    """That of the used variables or the groups around them, and what else may be the rate."""
    stated = [v for v in every if not v.axes and MAY_STATE_RATE.search(v.short_name)]
    near = (v for v in stated if any(f"{data.name}/".startswith(v.group) for data in used))
    rates = {v.name: rate for v in near if (rate := _rate(v))}
    if len({*rates.values()}) > 1:
        named = listing(f"{name} = {rate:g}" for name, rate in rates.items())
        return None, [f"several rates ({named})"]
    notes = [f"{v.name} = {shown(as_text(v.load()))}" for v in stated]
    return max(rates.values(), default=None), notes


def _asked_for(source: Source, arrays: list[Variable], reading: Reading) -> list[Variable]:
    """The variable or the group that --sheet names, or else the group of the chosen channels."""
    if reading.sheet is not None:
        wanted = folded(reading.sheet).strip("/")
        inside = [v for v in arrays if folded(v.name).startswith((f"{wanted}/", f"{wanted}."))]
        alike = [v for v in arrays if folded(v.short_name) == wanted]
        if inside or len(alike) == 1:
            return inside or alike
        return [choose(source, "variable", arrays, reading.sheet.strip("/"))]
    data = [v for v in arrays if not v.label]
    channels = [v for v in data if matching([v.name, v.name[len(v.group) :]], reading.channel)]
    if len(axes := {v.axes for v in channels}) == 1 and len(*axes) == 1:
        groups = {v.group for v in channels}
        data = [v for v in data if v.axes in axes and v.group in groups]
    if len(rivals := {v.group for v in arrays if v.is_time} & {v.group for v in data}) > 1:
        names = listing(group.rstrip("/") for group in sorted(rivals))
        raise InputError(f"{source.name} has several groups. Choose with --sheet from: {names}.")
    return data


def _side_by_side(
    source: Source, arrays: list[Variable], reading: Reading
) -> tuple[list[Variable], list[Variable]]:
    """The time that says which axis is the rows, if there is one, and the data."""
    data = _asked_for(source, arrays, reading)
    near = {"", *(v.group for v in data)}
    for time in arrays:
        if time.is_time and time.group in near and (reading.record or time.label):
            along = [v for v in data if v is not time and time.axes[0] in v.axes]
            if flat := [v for v in along if len(v.axes) < 3]:
                return [time], flat
    if data:
        largest = max(data, key=lambda v: v.size)
        vectors = [v for v in data if v.axes == largest.axes[:1]]
        main = sum(v.size for v in vectors) >= MIN_MAIN_SHARE * sum(v.size for v in data)
        if main and len(vectors) > 1:
            return [], vectors
    return [], [choose(source, "variable", data)]


def _columns(source: Source, name: str, variable: Variable, across: bool) -> pd.DataFrame:
    values = variable.load()
    if isinstance(values, pd.DatetimeIndex):
        return pd.DataFrame({name: values})
    if isinstance(values, pd.DataFrame):
        return values
    frame = array_frame(source.name, np.asarray(values).squeeze(), across)
    if variable.dtype.names:
        return frame
    names = [f"{name}({n})" if name else f"column{n}" for n in range(1, frame.shape[1] + 1)]
    single = name and len(variable.axes) == 1
    return frame.set_axis([titled(n, variable.unit) for n in ([name] if single else names)], axis=1)


def variables_sheet(source: Source, form: str, contents: Contents, reading: Reading) -> Sheet:
    found = list(contents)
    unreadable = [what for what in found if isinstance(what, str)]
    every = [v for v in found if isinstance(v, Variable)]
    arrays = [v for v in every if v.size > 1]
    if unreadable and all(v.label for v in arrays):
        raise InputError(
            f"{source.name} holds its data in {listing(unreadable)}, which cannot be "
            "clustered as it is. Save a plain matrix of real numbers, or a CSV file."
        )
    time, data = _side_by_side(source, arrays, reading)
    used = time + data
    others = [v for v in arrays if v not in used]
    # A matrix alone has numbered columns, as has any array that a MAT file holds beside others.
    alone = len(data) == 1 and (len(data[0].axes) > 1 or (form == "MAT" and reading.sheet))
    flipped = reading.transpose and not time and len(data) == 1 and (alone or others)
    rows = used[0].axes[1:] if flipped else used[0].axes[:1]
    labels = [v for v in others if v.label and v.axes == rows]
    columns = labels + used
    check_values(source, sum(v.size * v.cell_size for v in columns))
    shared = len({v.group for v in data}) == 1 and "/" not in "".join(reading.channel)
    prefix = data[0].group if shared else ""
    frames = []
    for v in columns:
        name = "" if alone and v in data else v.name.removeprefix(prefix)
        across = bool(flipped) if v in data and not time else v.axes[:1] != rows
        frames.append(_columns(source, name, v, across))
    sheet = frame_sheet(source.name, form, pd.concat(frames, axis=1))
    rate, rate_notes = _stated_rate(every, used)
    unread = [v.name for v in others if not v.label and not reading.sheet] + unreadable
    remarks = [f"not read: {listing(unread, 6)}"] if unread else []
    index = frozenset(sheet.frame.columns[: len(labels)])
    return replace(sheet, rate=rate, remarks=remarks, index=index, rate_notes=rate_notes)
