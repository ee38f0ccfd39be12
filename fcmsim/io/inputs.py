"""Name the inputs of an experiment, and read each as sheets.

A file goes to its reader by its first bytes, or else by its suffix. The rest is text.
"""

import csv
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import fields, replace
from pathlib import Path
from statistics import mode
from typing import TypeVar

import numpy as np
import pandas as pd

from fcmsim.common import InputError, Progress
from fcmsim.common.arrays import as_matrix
from fcmsim.common.context import Context
from fcmsim.common.settings import INCIDENTAL
from fcmsim.common.threads import cores
from fcmsim.common.values import InMemory
from fcmsim.io.binary.arrays import read_npy, read_parquet, read_wav
from fcmsim.io.binary.frames import frame_sheet
from fcmsim.io.binary.hdf5 import read_hdf5, read_netcdf
from fcmsim.io.binary.mat import read_mat
from fcmsim.io.binary.spreadsheets import read_spreadsheet
from fcmsim.io.binary.tdms import read_tdms
from fcmsim.io.settings import Files
from fcmsim.io.sheet import ReadAgainError, Reading, Sheet, joined, sliced, with_late_words
from fcmsim.io.source import check_source_size, opened
from fcmsim.io.text.arff import read_arff
from fcmsim.io.text.delimited import SAMPLE_BYTES, decoded, text_batches, unreadable_text
from fcmsim.io.times.clock import Clock
from fcmsim.io.times.seconds import Calendar, shared_order, with_clock

BY_SUFFIX = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), read_spreadsheet),
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".he5"), read_hdf5),
    **dict.fromkeys((".nc", ".nc4"), read_netcdf),
    ".arff": read_arff,
    ".wav": read_wav,
    ".npy": read_npy,
    ".mat": read_mat,
    ".parquet": read_parquet,
    ".tdms": read_tdms,
}
_BY_SIGNATURE = {
    rb"\x89HDF": read_hdf5,
    rb"CDF[\x01\x02\x05]": read_netcdf,
    rb"(?:RIF[FX]|RF64)....WAVE": read_wav,
    rb"MATLAB \d\.\d MAT": read_mat,
    rb"\x93NUMPY": read_npy,
    rb"PAR1\x15": read_parquet,
    rb"TDSm": read_tdms,
    # @relation, in any encoding, below any comments.
    rb"(?i)(?:[\s\0\x80-\xff]|%[^\r\n]*+)*+@\0?r\0?e\0?l\0?a\0?t\0?i\0?o\0?n": read_arff,
}
MAX_REVERSED_CELLS = 100_000_000  # of a record that is newest first, and so is held in memory
READING = sorted({part.name for part in fields(Reading)} & Files.model_fields.keys() - INCIDENTAL)
Result = TypeVar("Result")


def short_names(paths: Sequence[Path]) -> list[str]:
    """What results call the files: their names, with as many folders as tell them apart."""
    full = [path.parent.resolve() / path.name for path in paths]
    if len(set(full)) < len(full):
        raise InputError(f"{mode(full).name} is named twice.")
    depth = 1
    while len({path.parts[-depth:] for path in full}) < len(full):
        depth += 1
    return ["/".join(path.parts[-depth:]) for path in full]


def reading_options(settings: Files, record: bool) -> Reading:
    options = {key: getattr(settings, key) for key in READING}
    return Reading(record, jobs=settings.jobs or cores(), **options)


def named_inputs(settings: Files) -> list[tuple[str, Path | InMemory]]:
    if not settings.data:
        raise InputError("There is no data. Name the files, or list them under data in the config.")
    paths = [source for source in settings.data if isinstance(source, Path)]
    names = dict(zip(paths, short_names(paths), strict=True))
    return [(names[s] if isinstance(s, Path) else s.name, s) for s in settings.data]


def _whole_record(sheet: Sheet, reading: Reading) -> Sheet:
    """A sheet that was read whole, with its clock if it is a record and has none yet."""
    if not reading.record or sheet.clock:
        return sheet
    if reading.newest_first:
        sheet = replace(sliced(sheet, slice(None, None, -1)), empty_above=None)
        sheet = replace(sheet, remarks=[*sheet.remarks, "its rows are newest first"])
    return with_clock(sheet, reading, Calendar())[0]


def _held_whole(sheets: Iterator[Sheet]) -> Sheet:
    parts = []
    cells = 0
    for sheet in sheets:
        parts.append(sheet)
        if (cells := cells + sheet.frame.size) > MAX_REVERSED_CELLS:
            raise InputError(
                f"{sheet.name} is newest first, and over the limit of {MAX_REVERSED_CELLS:,} cells "
                "for such a file. Sort its rows."
            )
    return joined(parts)


def read_batches(
    path: Path, reading: Reading, progress: Progress, size: int | None
) -> Generator[Sheet, None, None]:
    """Read a file in batches; a binary format is one. With a `size`, only so many bytes count."""
    with opened(path, size, batched=reading.record) as source:
        head = source.stream.read(SAMPLE_BYTES)
        source.stream.seek(0)
        shown = (read for form, read in _BY_SIGNATURE.items() if re.match(form, head, re.S))
        read_whole = next(shown, BY_SUFFIX.get(source.suffix))
        if read_whole and reading.record:  # it is not read in batches after all
            check_source_size(source)
        try:
            if read_whole:
                yield _whole_record(read_whole(source, reading), reading)
                return
            with decoded(source.name, source.stream, reading) as text:
                sheets = text_batches(source.name, text, reading)
                if reading.newest_first:
                    sheets = iter([_whole_record(_held_whole(sheets), reading)])
                for sheet in sheets:
                    progress("Reading", source.done(), 1)
                    yield sheet
        except (UnicodeError, csv.Error) as error:
            raise unreadable_text(source.name, error) from error


def read_input(
    source: Path | InMemory,
    reading: Reading,
    context: Context,
    use: Callable[[Iterator[Sheet]], Result],
) -> Result:
    """What `use` makes of an input's batches. It is called afresh if they must be read again."""
    try:
        if isinstance(source, InMemory):
            return use(iter([_whole_record(_sheet_in_memory(source, reading), reading)]))
        sheets = read_batches(source, reading, context.progress, context.sizes.get(source))
        with closing(sheets):
            return use(sheets)
    except ReadAgainError as again:
        if (changed := replace(reading, **again.changes)) == reading:
            raise
    return read_input(source, changed, context, use)


def whole_sheet(source: Path | InMemory, reading: Reading, context: Context) -> Sheet:
    whole = read_input(source, reading, context, lambda sheets: joined([*sheets]))
    return with_late_words(whole, reading.missing)


def _sheet_in_memory(source: InMemory, reading: Reading) -> Sheet:
    frame = source.values
    if reading.record and isinstance(frame, pd.Series):  # its index may hold the times
        frame = frame.to_frame("" if frame.name is None else frame.name)
    if not isinstance(frame, pd.DataFrame):
        if not reading.record or np.ma.is_masked(frame):
            frame = as_matrix(frame, source.name, holes=True)
        frame = pd.DataFrame(frame)
        frame = (frame.T if reading.transpose else frame).rename(columns=lambda _: "")
    elif reading.transpose:
        frame = frame.T
    return frame_sheet(source.name, "memory", frame)


def _clock_and_length(sheets: Iterator[Sheet]) -> tuple[Clock, float] | None:
    """Read on until the dates show their order, or the record ends."""
    clock, length = None, 0.0
    for clock in filter(None, (sheet.clock for sheet in sheets)):
        length = float(np.abs(clock.seconds).max())
        if clock.date_order:
            break
    return (replace(clock, seconds=clock.seconds[:1].copy()), length) if clock else None


def date_order_among(sources: Sequence[Path | InMemory], reading: Reading) -> str:
    """Look through some records for their order of day and month, until two of them settle it."""
    seen: list[tuple[Clock, float]] = []
    for source in sources:
        with suppress(InputError):  # which is reported when the file is read for its values
            if found := read_input(source, reading, Context(), _clock_and_length):
                seen.append(found)
            if order := shared_order(seen[-2:]):
                return order
    return shared_order(seen)
