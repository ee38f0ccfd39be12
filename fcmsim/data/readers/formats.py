"""Which reader a file goes to."""

import csv
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from fcmsim.common import InputError, Progress
from fcmsim.data.readers.binary import read_mat, read_npy, read_parquet
from fcmsim.data.readers.loggers import read_arff, read_lvm, read_toa5
from fcmsim.data.readers.sheet import Reading, Sheet
from fcmsim.data.readers.source import Source, opened
from fcmsim.data.readers.spreadsheets import read_spreadsheet
from fcmsim.data.readers.tdms import read_tdms
from fcmsim.data.readers.text import head_of, read_delimited
from fcmsim.decoding import encoding_of

BY_SUFFIX: dict[str, Callable[[Source, Reading, Progress], Sheet]] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), read_spreadsheet),
    ".npy": read_npy,
    ".mat": read_mat,
    ".parquet": read_parquet,
    ".tdms": read_tdms,
}
BY_FIRST_WORDS = {"toa5": read_toa5, "labview measurement": read_lvm, "@relation": read_arff}


def read_sheet(path: Path, reading: Reading, progress: Progress, size: int | None = None) -> Sheet:
    """With a `size`, only so many of the file's bytes are read."""
    with opened(path, size) as source:
        if source.suffix in BY_SUFFIX:
            return BY_SUFFIX[source.suffix](source, reading, progress)
        unsettled = False
        try:
            lines, _ = head = head_of(source, reading)
            unsettled = not reading.encoding and all(map(str.isascii, lines))
            first = next((line for line in lines if line.strip() and line[0] != "%"), "")
            first = first.lstrip('"').lower()
            readers = (read for words, read in BY_FIRST_WORDS.items() if first.startswith(words))
            return next(readers, read_delimited)(source, reading, progress, head)
        except UnicodeError as error:
            if not (unsettled and isinstance(error, UnicodeDecodeError)):
                raise InputError(
                    f"Cannot read {path} as text: {error}. Name its --encoding."
                ) from error
            # The first lines were ASCII, and said nothing of the encoding. These bytes do.
            encoding = encoding_of(source.name, error.object, "Name its --encoding.")
        except csv.Error as error:
            raise InputError(f"Cannot read {path} as delimited text: {error}.") from error
    return read_sheet(path, replace(reading, encoding=encoding), progress, size)
