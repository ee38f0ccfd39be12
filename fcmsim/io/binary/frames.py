"""What the binary readers share: calling a library safely, and making a Sheet of its result."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.common import Array, InputError, install_hint, listing
from fcmsim.io.cells import folded, holds_words
from fcmsim.io.sheet import Sheet, check_width, distinct_titles
from fcmsim.io.source import MAX_GZIP_RATIO, Source, check_size

MAX_VALUES_IN_ANY = 20_000_000  # that a file may stand for however small it is, as a sparse one may


@contextmanager
def read_as(source: Source, form: str) -> Iterator[None]:
    """Turn a library's failure into a message. It is imported within, for it may be missing.

    These libraries fail on a damaged file in more ways than they document.
    """
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            yield
    except InputError:
        raise
    except ImportError:
        raise InputError(install_hint(f"Reading {source.name}", "formats")) from None
    except Exception as error:
        # Only these errors are worded for users. Others are slips within the library.
        detail = f" ({error})" if isinstance(error, ValueError | OSError | MemoryError) else ""
        raise InputError(
            f"Cannot read {source.name} as {form}: it is damaged, cut short or of a kind that is "
            f"not supported{detail}. Copy or save it again, or export its data as CSV."
        ) from error


def check_values(source: Source, count: int) -> None:
    """Before they are read: a few bytes can declare an array that fills the memory."""
    check_size(source.name, 8 * count)
    if count > MAX_VALUES_IN_ANY and count > MAX_GZIP_RATIO * source.stream.seek(0, io.SEEK_END):
        raise InputError(
            f"{source.name} declares {count:,} values, which is over the limit for a file of its "
            "size. It is damaged, or nearly all of it is empty."
        )


def choose(source: Source, noun: str, items: Sequence[Any], wanted: str | None = None) -> Any:
    """Pick a sheet, a group or a variable by its name, or else the only one."""
    found = [item for item in items if wanted is None or folded(item.name) == folded(wanted)]
    if len(found) == 1:
        return found[0]
    if not items:
        raise InputError(f"{source.name} holds no data.")
    problem = f"several {noun}s" if wanted is None else f"no {noun} {wanted!r}"
    names = listing(item.name for item in items)
    raise InputError(f"{source.name} has {problem}. Choose with --sheet from: {names}.")


def frame_sheet(name: str, form: str, frame: pd.DataFrame) -> Sheet:
    """An index that has a name, or holds names or times, becomes the first columns."""
    check_width(name, frame.shape[1])
    if frame.empty:
        raise InputError(f"{name} holds no data.")
    if isinstance(frame.index, pd.PeriodIndex):
        frame = frame.to_timestamp()
    levels = frame.index.nlevels if frame.index.name or frame.index.dtype.kind in "OMm" else 0
    if levels:
        frame = frame.reset_index(allow_duplicates=True)
    frame = frame.set_axis(distinct_titles([str(title) for title in frame.columns]), axis=1)
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    words = set()
    for title, dtype in frame.dtypes.items():
        if dtype.kind == "c":
            raise InputError(f"{name} holds complex numbers. Save their magnitudes.")
        if dtype == np.dtype(object) or dtype.kind == "S":
            frame[title] = frame[title].map(_as_cell)
        if dtype.kind not in "iuf" and (dtype == "category" or holds_words(frame[title])):
            words.add(title)
    index = frozenset(frame.columns[:levels])
    return Sheet(name, frame, {"format": form}, frozenset(words), index=index)


def array_frame(name: str, array: Array, transpose: bool = False) -> pd.DataFrame:
    """Its columns have no titles, unless they are named fields."""
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if array.dtype.names:
        return pd.DataFrame(array)
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(f"{name} holds an array of shape {array.shape}, not a table.")
    table = array.reshape(len(array), -1)
    table = table.T if transpose else table
    check_width(name, table.shape[1])
    return pd.DataFrame(table).rename(columns=lambda _: "")


def _as_cell(value: object) -> object:
    """Bytes, lists and the like become text, which is all that a label can be."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if pd.api.types.is_scalar(value) else str(value)
