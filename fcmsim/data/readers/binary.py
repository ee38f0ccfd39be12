"""Formats that store numbers as numbers: spreadsheets, NumPy, MATLAB, Parquet and TDMS."""

import importlib
import math
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.common import Array, InputError, Progress, install_hint, listing
from fcmsim.data.readers import stamps
from fcmsim.data.readers.cells import Kind, folded, kind_of, name_and_unit, titled
from fcmsim.data.readers.sheet import Reading, Sheet, check_width, distinct_titles, to_numbers
from fcmsim.data.readers.source import Source, check_size
from fcmsim.data.readers.text import as_csv, read_delimited

_RATE_NAMES = {"fs", "rate", "sample_rate", "samplerate", "sampling_rate"}


@contextmanager
def _as(source: Source, form: str) -> Iterator[None]:
    """These libraries fail on a damaged file in more ways than they document."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"Cannot read {source.name} as {form}: {error}") from error


def _extra(source: Source, module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(install_hint(f"Reading {source.name}", "formats")) from None


def _choose(source: Source, noun: str, names: Collection[str], wanted: str | None) -> str:
    found = [name for name in names if wanted is None or folded(name) == folded(wanted)]
    if len(found) == 1:
        return found[0]
    if not names:
        raise InputError(f"{source.name} holds no data.")
    problem = f"several {noun}s" if wanted is None else f"no {noun} {wanted!r}"
    raise InputError(f"{source.name} has {problem}. Choose with --sheet from: {listing(names)}.")


def sheet_of(name: str, form: str, frame: pd.DataFrame, reading: Reading) -> Sheet:
    check_width(name, frame.shape[1])
    if frame.empty:
        raise InputError(f"{name} holds no data.")
    frame = frame.set_axis(distinct_titles([str(title) for title in frame.columns]), axis=1)
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    if any(dtype.kind == "c" for dtype in frame.dtypes):
        raise InputError(f"{name} holds complex numbers. Save their magnitudes.")
    others = [title for title, dtype in frame.dtypes.items() if dtype.kind not in "iuf"]
    words = [title for title in others if to_numbers(frame[title][:200], ".", ())[1].mean() > 0.5]
    clock = None
    for title in words if reading.record else []:
        column, first = frame[title], str(frame[title].iloc[0])
        if reading.time and folded(reading.time) != folded(title):
            continue
        if column.dtype.kind == "M" and not column.hasnans:
            nanoseconds = column.to_numpy("datetime64[ns]").view(np.int64)
            part = stamps.Stamps(nanoseconds, None, column.dt.tz is not None)
        elif kind_of(first) is Kind.STAMP:
            part = stamps.split(name, title, column.astype(str), first)
        else:
            continue
        clock = stamps.join(name, [title], [part])
        break
    return Sheet(name, frame, {"format": form}, frozenset(words), clock=clock)


def _frame(source: Source, array: Array, reading: Reading) -> pd.DataFrame:
    if array.dtype.names:
        return pd.DataFrame(array)
    if array.ndim not in (1, 2):
        raise InputError(f"{source.name} holds an array of shape {array.shape}, not a table.")
    table = array.reshape(len(array), -1)
    table = table.T if reading.transpose else table
    check_width(source.name, table.shape[1])
    return pd.DataFrame(table.astype(table.dtype.newbyteorder("="))).rename(columns=lambda _: "")


def _has_numbers(sheet: Any) -> bool:
    rows = sheet.to_python(nrows=200)
    return sum(any(kind_of(str(cell)) is Kind.NUMBER for cell in row) for row in rows) > 1


def read_spreadsheet(source: Source, reading: Reading, progress: Progress) -> Sheet:
    """A sheet goes through the text reader, so that titles and units rows are treated alike."""
    from python_calamine import CalamineWorkbook

    with _as(source, "a spreadsheet"):
        if zipfile.is_zipfile(source.stream):
            members = zipfile.ZipFile(source.stream).infolist()
            check_size(source.name, sum(member.file_size for member in members))
        source.stream.seek(0)
        book = CalamineWorkbook.from_filelike(source.stream)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        }
        filled = [name for name in sheets if sheets[name].height]
        if reading.sheet is None:  # a sheet of notes is no rival to one of numbers
            filled = [name for name in filled if _has_numbers(sheets[name])] or filled
        name = _choose(source, "sheet", filled, reading.sheet)
        rows = sheets[name].to_python(skip_empty_area=False)
    cells = ([int(c) if isinstance(c, float) and c % 1 == 0 else c for c in row] for row in rows)
    plain = replace(reading, separator=",", encoding="utf_8")
    sheet = read_delimited(as_csv(source.name, cells), plain, progress)
    return replace(sheet, how=sheet.how | {"format": "spreadsheet", "sheet": name})


def read_npy(source: Source, reading: Reading, progress: Progress) -> Sheet:
    with _as(source, "a NumPy array"):
        frame = _frame(source, np.lib.format.read_array(source.stream, allow_pickle=False), reading)
    return sheet_of(source.name, "npy", frame, reading)


def _variables(found: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Array]]:
    for name, value in found.items():
        if isinstance(value, dict):
            yield from _variables(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray | int | float) and np.asarray(value).dtype.kind in "iufc":
            yield prefix + name, np.asarray(value)


def read_mat(source: Source, reading: Reading, progress: Progress) -> Sheet:
    """One matrix, or vectors of one length as columns. A scalar named `fs` is the rate."""
    from scipy.io import loadmat, whosmat

    with _as(source, "a MAT file (version 7.3 must be saved again with -v7)"):
        check_size(source.name, sum(8 * math.prod(v[1]) for v in whosmat(source.stream)))
        source.stream.seek(0)
        variables = dict(_variables(loadmat(source.stream, simplify_cells=True)))
    rates = [v for name, v in variables.items() if name.lower().split(".")[-1] in _RATE_NAMES]
    arrays = {name: value for name, value in variables.items() if value.size > 1}
    shapes = {value.shape for value in arrays.values()}
    if reading.sheet is None and len(shapes) == 1 and len(*shapes) == 1:
        frame = pd.DataFrame(arrays)
    else:
        frame = _frame(source, arrays[_choose(source, "variable", arrays, reading.sheet)], reading)
    rate = float(rates[0]) if rates and rates[0].ndim == 0 and rates[0] > 0 else None
    return replace(sheet_of(source.name, "MAT", frame, reading), rate=rate)


def read_parquet(source: Source, reading: Reading, progress: Progress) -> Sheet:
    parquet = _extra(source, "pyarrow.parquet")
    with _as(source, "Parquet"):
        file = parquet.ParquetFile(source.stream)
        check_size(source.name, 8 * file.metadata.num_rows * file.metadata.num_columns)
        frame = file.read().to_pandas()
        if frame.index.name or not isinstance(frame.index, pd.RangeIndex):
            frame = frame.reset_index()
    return sheet_of(source.name, "Parquet", frame, reading)


def read_tdms(source: Source, reading: Reading, progress: Progress) -> Sheet:
    nptdms = _extra(source, "nptdms")
    with _as(source, "TDMS"):
        groups = {
            group.name: [channel for channel in group.channels() if len(channel)]
            for group in nptdms.TdmsFile.read(source.stream).groups()
        }
        name = _choose(source, "group", [name for name in groups if groups[name]], reading.sheet)

        def timebase(channel: Any) -> tuple[int, float | None]:
            return len(channel), channel.properties.get("wf_increment")

        asked = {folded(name_and_unit(wanted)[0]) for wanted in reading.channel}
        chosen = [c for c in groups[name] if folded(name_and_unit(c.name)[0]) in asked] or groups[
            name
        ]
        bases = {timebase(channel) for channel in chosen if channel.dtype.kind != "M"}
        if len(bases) != 1:
            raise InputError(
                f"{source.name}: its channels differ in length or rate. Choose some that agree "
                f"with --channel from: {listing(channel.name for channel in groups[name])}."
            )
        length, step = bases.pop()
        frame = pd.DataFrame(
            {
                titled(channel.name, str(channel.properties.get("unit_string", ""))): channel[:]
                for channel in groups[name]
                if timebase(channel) in ((length, step), (length, None))
            }
        )
    sheet = sheet_of(source.name, "TDMS", frame, reading)
    sheet = replace(sheet, how=sheet.how | {"group": name})
    if not step or step <= 0 or sheet.clock:
        return sheet
    start = chosen[0].properties.get("wf_start_time")
    if start is None or pd.Timestamp(start).year < 1970:  # LabVIEW's zero, in 1904
        return replace(sheet, rate=1 / step)
    seconds = chosen[0].properties.get("wf_start_offset", 0) + np.arange(length) * step
    clock = stamps.Clock(seconds, ["wf_increment"], pd.Timestamp(start), stamps.ISO + "Z")
    return replace(sheet, rate=1 / step, clock=clock)


BY_SUFFIX: dict[str, Callable[[Source, Reading, Progress], Sheet]] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), read_spreadsheet),
    ".npy": read_npy,
    ".mat": read_mat,
    ".parquet": read_parquet,
    ".tdms": read_tdms,
}
