"""The input files of an experiment, one sheet after another."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path

import pandas as pd

from fcmsim.clustering.threads import cores
from fcmsim.common import InputError
from fcmsim.config.reading import Files
from fcmsim.config.settings import INCIDENTAL
from fcmsim.config.values import InMemory
from fcmsim.context import Context
from fcmsim.data.arrays import as_matrix
from fcmsim.data.readers.binary import sheet_of
from fcmsim.data.readers.formats import read_sheet
from fcmsim.data.readers.sheet import Reading, Sheet

READING = sorted({part.name for part in fields(Reading)} & Files.model_fields.keys() - INCIDENTAL)


def short_names(paths: Sequence[Path]) -> list[str]:
    """What results call the files: their names, with as many folders as tell them apart."""
    full = [path.parent.resolve() / path.name for path in paths]
    if len(set(full)) < len(full):
        raise InputError(f"{next(p for p in full if full.count(p) > 1).name} is named twice.")
    depth = 1
    while len({path.parts[-depth:] for path in full}) < len(full):
        depth += 1
    return ["/".join(path.parts[-depth:]) for path in full]


def sheets(
    settings: Files, context: Context, record: bool, channels: Sequence[str] = ()
) -> Iterator[tuple[str, Sheet, Reading]]:
    options = {key: getattr(settings, key) for key in READING}
    reading = Reading(record, channel=channels, jobs=settings.jobs or cores(), **options)
    if not settings.data:
        raise InputError("There is no data. Name the files, or list them under data in the config.")
    paths = [source for source in settings.data if isinstance(source, Path)]
    names = dict(zip(paths, short_names(paths), strict=True))
    for source in settings.data:
        if isinstance(source, InMemory):
            yield source.name, _in_memory(source, reading), reading
        else:
            yield names[source], read_sheet(source, reading, context.progress), reading


def _in_memory(source: InMemory, reading: Reading) -> Sheet:
    frame = source.values
    if not isinstance(frame, pd.DataFrame):
        values = frame if reading.record else as_matrix(frame, source.name)
        frame = pd.DataFrame(values).rename(columns=lambda _: "")
    elif frame.index.dtype.kind in "OM":  # names or times
        frame = frame.reset_index(allow_duplicates=True)
    return sheet_of(source.name, "memory", frame.T if reading.transpose else frame, reading)
