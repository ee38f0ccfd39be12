"""`Study`: the tables, notes and model that every command returns, stored or not."""

import os
import pickle
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar

import pandas as pd

T = TypeVar("T")
SPOOL_BYTES = 1 << 21  # that stay in memory


class Spool:
    """Keeps values out of memory, in a temporary file that goes with the process."""

    def __init__(self) -> None:
        self.file = SpooledTemporaryFile(SPOOL_BYTES)  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def keep(self, value: T) -> Callable[[], T]:
        """Gives a function that reads it back."""
        place = self.file.seek(0, os.SEEK_END)
        pickle.dump(value, self.file, pickle.HIGHEST_PROTOCOL)

        def read() -> Any:
            self.file.seek(place)
            return pickle.load(self.file)

        return read


def concatenated(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One below the other. Those with no rows have no say in the columns' types."""
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)


@dataclass(frozen=True, repr=False)
class Study:
    """An experiment's result. Each table is also an attribute: `study.summary`, `study.trials`."""

    settings: Any
    tables: dict[str, pd.DataFrame]
    notes: list[str] = field(default_factory=list)  # diagnostics, in words
    inputs: list[dict[str, Any]] = field(default_factory=list)  # how each file was read
    read: list[str] = field(default_factory=list)  # the same in words
    model: dict[str, Any] | None = None
    folder: Path | None = None
    structureless: bool = False  # its clusters only divide data in which none were found
    findings: Sequence[object] = ()  # what a command found, before it is put into `notes`
    # Tables that may be too long to hold, each as functions that give its parts.
    spooled: Mapping[str, Sequence[Callable[[], pd.DataFrame]]] = field(default_factory=dict)

    def in_memory(self) -> "Study":
        """With the spooled tables among the others."""
        whole = {name: concatenated([part() for part in own]) for name, own in self.spooled.items()}
        return replace(self, tables=self.tables | whole, spooled={})

    def parts(self, name: str) -> Iterator[pd.DataFrame]:
        """Give a table a part at a time, whether it is spooled or in memory."""
        if name in self.tables:
            yield self.tables[name]
        for part in self.spooled.get(name, ()):
            yield part()

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name in vars(self).get("tables", {}):
            return self.tables[name]
        raise AttributeError(name)

    def __repr__(self) -> str:
        return f"<Study of {self.settings.command}: {', '.join(self.tables)}>"


def with_columns(frame: pd.DataFrame, ours: dict[str, Any], first: bool = False) -> pd.DataFrame:
    """Add our columns. One of the user's with the same name is kept, as input_NAME."""
    for name in ours.keys() & set(frame.columns):
        renamed = f"input_{name}"
        while renamed in frame:
            renamed = f"input_{renamed}"
        frame = frame.rename(columns={name: renamed})
    added = pd.DataFrame(ours, index=frame.index, copy=False)
    return pd.concat([added, frame] if first else [frame, added], axis=1)
