"""Tables whose rows are spectra: those that `spectra` writes, and other people's."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.common.words import name_and_unit
from fcmsim.io.cells import titled

LABELS = {"first_sample", "time", "rms"}  # the numbers in spectra.csv that are no features
YEARS = range(1900, 2100)
_NUMBER = r"(\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?)"
_FREQUENCY = re.compile(rf"(?:.*?[ _=]|f)??{_NUMBER}[ _]?(?:k?Hz|к?Гц)", re.IGNORECASE)


def with_units(features: Sequence[str], channels: Sequence[str]) -> list[str]:
    """Titles for spectra.csv. Each ends in its channel's unit, by which tables are compared."""
    units = np.repeat([name_and_unit(c)[1] for c in channels], len(features) // len(channels))
    return [titled(name, str(unit)) for name, unit in zip(features, units, strict=True)]


def own_labels(titles: Collection[str]) -> set[str]:
    """The label columns of a table that `spectra` wrote; none for any other table."""
    return LABELS.intersection(titles) if "first_sample" in titles else set()


def row_strengths(labels: pd.DataFrame) -> Array | None:
    """Each row's RMS, in a table that `spectra` wrote."""
    if "rms" in own_labels(labels.columns) and labels["rms"].dtype.kind == "f":
        return np.asarray(labels["rms"])
    return None


def are_spectra(features: Sequence[str], labels: Collection[str]) -> bool:
    """Whether the features are named by frequencies, with the unit or as bare rising numbers."""
    if own_labels(labels):
        return True
    names = [name_and_unit(title)[0] for title in features]
    if len(names) < 3:
        return False
    if not all(re.fullmatch(_NUMBER, name) for name in names):
        return all(map(_FREQUENCY.fullmatch, names))
    axis = pd.Index(float(name.replace(",", ".")) for name in names)
    numbered = names[0] in ("0", "1") and (np.diff(axis) == 1).all()  # as by pandas
    ordered = axis.is_monotonic_increasing or axis.is_monotonic_decreasing
    return ordered and not (numbered or axis.isin(YEARS).all())
