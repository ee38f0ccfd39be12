"""The input files of an experiment, one sheet after another."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path

import pandas as pd

from fcmsim.common import InputError
from fcmsim.core.threads import cores
from fcmsim.files.binary import sheet_of
from fcmsim.files.formats import read_sheet
from fcmsim.files.sheet import Reading, Sheet
from fcmsim.studies.fit import as_matrix
from fcmsim.studies.settings import INCIDENTAL, Files
from fcmsim.studies.study import Context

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
    if context.data is not None:
        frame = context.data
        if isinstance(frame, pd.DataFrame) and frame.index.dtype.kind in "OM":
            frame = frame.reset_index(allow_duplicates=True)  # names or times
        elif not isinstance(frame, pd.DataFrame):
            frame = pd.DataFrame(frame if record else as_matrix(frame, "X")).rename(
                columns=lambda _: ""
            )
        yield (
            "X",
            sheet_of("X", "memory", frame.T if settings.transpose else frame, reading),
            reading,
        )
        return
    if not settings.data:
        raise InputError("There is no data. Name the files, or list them under data in the config.")
    for name, path in zip(short_names(settings.data), settings.data, strict=True):
        yield name, read_sheet(path, reading, context.progress), reading
