"""Which reader a file goes to."""

import csv
from pathlib import Path

from fcmsim.common import InputError, Progress
from fcmsim.data.readers.binary import BY_SUFFIX
from fcmsim.data.readers.loggers import read_lvm, read_toa5
from fcmsim.data.readers.sheet import Reading, Sheet
from fcmsim.data.readers.source import opened
from fcmsim.data.readers.text import head_of, read_delimited

BY_FIRST_WORDS = {"TOA5": read_toa5, "LabVIEW Measurement": read_lvm}


def read_sheet(path: Path, reading: Reading, progress: Progress) -> Sheet:
    with opened(path) as source:
        if source.suffix in BY_SUFFIX:
            return BY_SUFFIX[source.suffix](source, reading, progress)
        try:
            head = head_of(source, reading)
            first = head[0][0].lstrip('"')
            readers = (read for words, read in BY_FIRST_WORDS.items() if first.startswith(words))
            return next(readers, read_delimited)(source, reading, progress, head)
        except UnicodeError as error:
            raise InputError(
                f"Cannot read {path} as text: {error}. Name its --encoding."
            ) from error
        except csv.Error as error:
            raise InputError(f"Cannot read {path} as delimited text: {error}.") from error
