"""Arrays that a caller passes in Python, checked; and the runs in a mask."""

import math
from typing import Any

import numpy as np

from fcmsim.common import Array, InputError


def as_matrix(values: Any, name: str, holes: bool = False, checked: bool = True) -> Array:
    """Doubles, a sample to a row. A flat sequence is one column.

    They must be finite. With `holes`, NaN is allowed too, and stands for masked cells and pd.NA.
    A caller that will see any infinity by itself may turn `checked` off.
    """
    try:
        if np.ma.is_masked(values) and not holes:
            raise ValueError("some are masked")
        if hasattr(values, "toarray"):
            raise ValueError("it is sparse, so pass its toarray()")
        matrix = np.asarray(values)
        if matrix.dtype.kind in "cmM":
            raise ValueError(f"its type is {matrix.dtype}")
        if holes and matrix.dtype.kind == "O":
            import pandas as pd

            matrix = np.where(pd.isna(matrix), np.nan, matrix)
        matrix = matrix.astype(float, copy=False)
        if np.ma.is_masked(values):
            matrix = np.where(np.ma.getmaskarray(values), np.nan, matrix)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} must hold real numbers: {error}.") from error
    if matrix.ndim not in (1, 2) or not matrix.size:
        raise InputError(f"{name} must be a table of numbers, but its shape is {matrix.shape}.")
    matrix = matrix.reshape(len(matrix), -1)
    if checked and not math.isfinite(
        np.einsum("ij->", matrix)
    ):  # one quick reading clears most data
        bad = np.isinf(matrix) if holes else ~np.isfinite(matrix)
        if bad.any():
            row, column = np.argwhere(bad)[0]
            value = matrix[row, column]
            raise InputError(f"{name}[{row}, {column}] is {value}, not a finite number.")
    return matrix


def as_weights(weights: Any, n: int) -> Array | None:
    if weights is None:
        return None
    column = as_matrix(weights, "weights")
    if column.shape != (n, 1) or column.min() < 0:
        raise InputError(f"weights must be {n} numbers, one for each row and none negative.")
    return column[:, 0]


def runs(mask: Array) -> tuple[Array, Array]:
    """Where each run of true values begins, and where it has ended."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def trailing(mask: Array) -> int:
    """Count the true values at the end of a mask."""
    return int(np.append(mask[::-1], False).argmin())
