"""The samples of an experiment: the rows of tables, or the windows of records."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.common import Array, InputError, listing, plural
from fcmsim.common.words import duration
from fcmsim.records.windows.recipe import feature_names
from fcmsim.records.windows.windows import Windows
from fcmsim.tables.categories import Levels
from fcmsim.tables.scaling import (
    Dominance,
    Scaling,
    dominant_column,
    some_rows,
    standardized_rows,
)

FIRST_ROWS = 200  # they show at a glance whether a label column names its rows
MAX_NAMED = 3  # flat rows, in the note on them
MAX_KINDS = 20  # a column with more different texts holds names, even if some repeat


@dataclass(frozen=True)
class Dataset:
    X: Array  # NaN where a table has a hole
    features: list[str]
    labels: pd.DataFrame
    inputs: list[dict[str, Any]]
    read: list[str]
    weights: Array | None = None
    windows: Windows | None = None
    scaling: Scaling | None = None
    strength: Array | None = None  # each sample's RMS, where the samples are spectra
    notes: Sequence[str] = ()  # what was done to the data unasked
    spectra: bool = False  # the features lie along one axis and share a unit
    rows: Array | None = None  # where the samples stood in their table, from 0, if there is one
    truth: pd.Categorical | None = None  # each sample's true class
    levels: Levels = field(default_factory=dict)  # of the categories; X ends with their indicators
    categories: pd.DataFrame = field(default_factory=pd.DataFrame)  # each sample's levels
    row_deviations: Array | None = None  # what each row was divided by, if X holds their shapes
    flat: Array | None = None  # true for the rows that have no shape, and so no weight

    @property
    def measured(self) -> int:
        """How many of the features are no indicators."""
        return len(self.features) - sum(map(len, self.levels.values()))

    @property
    def are_curves(self) -> bool:
        """Whether the rows are spectra or shapes, whose columns share one scale."""
        return self.spectra or self.row_deviations is not None

    @property
    def counts(self) -> Array:
        """How many times each sample counts."""
        return np.ones(len(self.X)) if self.weights is None else self.weights

    def scale(self, values: Array) -> Array:
        return self.scaling.scale(values) if self.scaling else values

    def unscale(self, values: Array) -> Array:
        return self.scaling.unscale(values) if self.scaling else values

    def logged(self, values: Array) -> Array:
        """Take the logarithms, and leave the scale as it is."""
        return self.scaling.logged(values) if self.scaling else values

    @cached_property
    def scaled(self) -> Array:
        return self.scale(self.X)

    @property
    def some_measurements(self) -> tuple[Array, Array | None]:
        """Enough rows to judge the columns by, and their weights."""
        return some_rows(self.X[:, : self.measured], self.weights)

    def as_shapes(self) -> "Dataset":
        X, deviations = standardized_rows(self.X)
        return replace(self, X=X, row_deviations=deviations)

    def without_flat_rows(self, limit: float) -> "Dataset":
        """They stay in the tables, but pull on no center."""
        if self.row_deviations is None or not (flat := self.row_deviations <= limit).any():
            return self
        return replace(self, flat=flat, weights=~flat * self.counts)

    def about_flat_rows(self, limit: float = 0) -> list[str]:
        if self.row_deviations is None:
            return []
        if not len(rows := np.flatnonzero(self.row_deviations <= limit)):
            return []
        named = listing(map(self.sample_name, rows[:MAX_NAMED]))
        named += " and others" * (len(rows) > MAX_NAMED)
        why = f"An SD up to {limit:.3g} is only noise here. " if limit else ""
        fate = "are in no cluster, and have the number 0"
        if self.flat is None:
            fate = "count as all zeros, and may gather in a cluster of their own"
        count = plural(len(rows), "flat row")
        return [f"{count} with no shape to standardize: {named}. {why}Such rows {fate}."]

    def _row(self, sample: int) -> str:
        return f"row {1 + (sample if self.rows is None else self.rows[sample])}"

    def sample_name(self, sample: int) -> str:
        """What a message calls a sample: its first labels."""
        cells = self.labels.iloc[[sample], :2].to_dict("records")[0]
        named = ", ".join(f"{title} {cell}" for title, cell in cells.items() if pd.notna(cell))
        if self.windows or "row" in cells:
            return named
        return self._row(sample) + (f" ({named})" if named else "")

    def short_names(self, rows: Array) -> list[str]:
        """Name rows by the label that best tells them apart, or else by their numbers."""
        first = self.labels[:FIRST_ROWS].select_dtypes(exclude="floating")
        counts = first.nunique()
        if not (2 * counts > len(first)).any():
            return [*map(self._row, rows)]
        title = counts.idxmax()
        texts = self.labels.iloc[rows].astype(str)
        shown = texts[title]
        if first[title].dtype.kind in "iu":  # a bare number says little
            varied = counts.index[counts > MAX_KINDS]
            if names := [t for t in varied if str(first[t].iloc[0])[:1].isalpha()]:
                shown += " " + texts[names[0]].fillna("")
            else:
                shown = f"{title} " + shown
        return [self.sample_name(row) if pd.isna(text) else text for row, text in shown.items()]

    def dominance(self) -> list[Dominance]:
        if self.windows:
            return dominant_column(self.scaled, self.windows.recipe.channels, "Channel")
        if self.spectra or self.measured < 2:  # in a spectrum, one line may well stand out
            return []
        return dominant_column(self.scaled[:, : self.measured], self.features[: self.measured])

    def require(self, count: int) -> None:
        if (windows := self.windows) and len(self.X) < count:
            length, aside = windows.recipe.window, windows.rejected
            causes = [
                f"{count:,} for a {reason} in {channel}"
                for (reason, channel), count in aside.value_counts(["reason", "channel"]).items()
            ]
            advice = "Use a shorter --window."
            if len(self.X) + len(aside) >= count:
                advice = "Choose another --channel, or a --window that is longer than the gauge "
                advice += "stands still, or shorter than the time between dropouts."
            raise InputError(
                f"{listing(windows.lengths, 4)}, which gives {plural(len(self.X), 'window')} of "
                f"{length:,} samples ({duration(length / windows.recipe.rate)}), "
                f"fewer than the {count} needed. "
                + f"Others are set aside: {listing(causes)}. " * bool(causes)
                + advice
            )


def of_windows(windows: Windows) -> Dataset:
    names = feature_names(windows.recipe) if len(windows.X) else []
    about = windows.labels, windows.inputs, windows.read
    return Dataset(
        windows.X, names, *about, windows=windows, strength=windows.rms[:, 0], spectra=True
    )
