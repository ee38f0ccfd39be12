"""Sentinels: the numbers that loggers write where they have no value, such as -9999.

A sentinel has a telltale shape, and stands apart from the rest of its column. One that no
instrument reads is missing. Any other may be a reading, as a price of 99 is, and so it is never
removed on a guess: training asks the user, and a model takes it as it stands.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fcmsim.common import Array, InputError, listing, plural

APART = 0.25  # of a number's own size, from the other values; a code must be twice as far
LONG = 999  # a shorter number is often met by chance, so it is doubtful only if it comes again
HUGE = 1e18  # no instrument reads on up to such a number
SINGLE = 2e-7  # relative: what single precision, and printing it, does to a number


def _both_signs(numbers: Sequence[float]) -> Array:
    return np.union1d(numbers, np.negative(numbers))


_DIGITS = range(1, 10)
# 99, 9.99, 999.9, 9.999e9 and so on. Well logs have 999.25, and some agencies count down.
_NINES = [float(f"{'9' * count}e{power}") for count in _DIGITS[1:] for power in range(-4, 1)]
_NINES += [float(f"9.{'9' * count}e{power}") for count in (2, 3) for power in range(9, 18)]
_NINES += [999.25, *(int(digit * count) for digit in "678" for count in (4, 5)), 9998, 99998]
# Loggers also count tenths, hundredths or thousandths in the integer types.
_INTEGER_ENDS = 32767, 32768, 65535, 2.0**31 - 1, 2.0**31, 2.0**32 - 1, 2.0**63
_TYPE_ENDS = np.outer(_INTEGER_ENDS, [1, 0.1, 0.01, 0.001]).ravel()
_TYPE_ENDS = _both_signs([*_TYPE_ENDS, 2**23 - 1, 9.9e37])  # 24 bits; SCPI's
_OVER_RANGE = _both_signs([*_TYPE_ENDS, 7999, 6999])  # Campbell's two-byte floats
# NetCDF's fill and the ends of the floating types, however they are rounded in print.
_FILLS = 9.96921e36, np.finfo("f4").max, np.finfo("f4").max / 2, np.finfo("f8").max
_HUGE = [float(f"{fill:.{decimals}e}") for fill in _FILLS for decimals in _DIGITS]
_HUGE += [
    float(f"{digits}e{power}")
    for digits in ("1", "9.9", "9.91", "9.99", "9.999")
    for power in range(20, 39)
]
_BYTE_ENDS = 127, 128, 255
_SHAPES = np.union1d(_both_signs([*_NINES, *_HUGE, *_BYTE_ENDS, *_OVER_RANGE]), -9)
_SHAPES = _SHAPES[np.isfinite(_SHAPES) & (np.abs(_SHAPES) > 1)]


def _nearest(values: Array, numbers: Array) -> Array:
    """Find the nearest of some sorted numbers to each value."""
    between = numbers[:-1] / 2 + numbers[1:] / 2
    return numbers[between.searchsorted(values)]


@np.errstate(all="ignore")
def _is_among(values: Array, numbers: Array) -> Array:
    """Whether each value is one of some sorted numbers, perhaps rounded to single precision."""
    near = np.abs(values / _nearest(values, numbers) - 1) <= SINGLE
    # 9,999,999 lies as near as that to ten million, which is no sentinel.
    size = np.abs(values)
    return np.asarray(near & ((size > HUGE) | (np.log10(size) % 1 != 0)))


def has_shape(values: Array) -> Array:
    return _is_among(values, _SHAPES)


def is_over_range(values: Array) -> Array:
    """Which are the codes of a reading beyond the range, as opposed to no reading."""
    return np.asarray(_is_among(values, _OVER_RANGE) | np.isinf(values))


def are_sought(missing: Sequence[str]) -> bool:
    return "none" not in {mark.lower() for mark in missing}


@dataclass(frozen=True)
class Sentinel:
    """A number that stood apart in a column, and in how many cells."""

    value: float
    column: str
    doubtful: bool
    cells: int


def ordinary_range(values: Array) -> Array:
    """The least and the greatest of a column's values that cannot be sentinels, or two NaNs."""
    ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    if not (np.isinf(ends) | has_shape(ends)).any():  # as in most columns, which spares the search
        return ends
    return ordinary_range(np.where(np.isinf(values) | has_shape(values), np.nan, values))


def judge(
    values: Array, usual: Array, column: str = "", gauge: bool = True
) -> tuple[Array, list[Sentinel], Array]:
    """Find a column's sentinels, by their distance from the `usual` range of its values.

    That range grows with each ordinary value, so a signal that rises to a number has read it, and
    no verdict waits for later rows. Gives the places of the sentinels that are beyond doubt, a
    tally of all, and the range at the end. 7999 is a code for a `gauge`, and may be a price.
    """
    places = np.flatnonzero(np.isfinite(values) & ~((values >= usual[0]) & (values <= usual[1])))
    if not len(places):  # as in most batches
        return places, [], usual
    shaped = has_shape(values[places])
    ordinary = np.where(shaped, np.nan, values[places])
    lows = np.fmin.accumulate(np.append(usual[0], ordinary))
    highs = np.fmax.accumulate(np.append(usual[1], ordinary))
    usual = np.array([lows[-1], highs[-1]])

    places = places[shaped]
    suspects = values[places]
    # The distance is a share of the suspect's size, and NaN where there is nothing to compare with.
    size = np.abs(suspects)
    sign = np.sign(suspects)
    distance = np.maximum(lows[1:][shaped] / size - sign, sign - highs[1:][shaped] / size)
    ends = _OVER_RANGE if gauge else _TYPE_ENDS
    is_code = (size > HUGE) | (suspects <= -LONG) | (_is_among(suspects, ends) & (size > LONG))
    sure = is_code & ~(distance < 2 * APART)
    apart = sure | (distance >= APART)
    tally = Counter(zip(suspects[apart].tolist(), (~sure[apart]).tolist(), strict=True))
    found = [Sentinel(value, column, doubtful, cells) for (value, doubtful), cells in tally.items()]
    return places[sure], found, usual


def merged(found: Sequence[Sentinel]) -> list[Sentinel]:
    """Add up the tallies of several batches."""
    cells = Counter[tuple[float, str, bool]]()
    for one in found:
        cells[one.value, one.column, one.doubtful] += one.cells
    return [Sentinel(*key, count) for key, count in sorted(cells.items())]


def _spelled(found: Sequence[Sentinel]) -> list[str]:
    """As a user would type them. Single precision makes -999.9000244 of -999.9."""
    shapes = _nearest(np.array([one.value for one in found]), _SHAPES)
    return [f"{shape:.10g}" for shape in np.unique(shapes)]


def _where(found: Sequence[Sentinel]) -> str:
    cells = plural(sum(one.cells for one in found), "cell")
    return f"in {cells} of {listing(dict.fromkeys(one.column for one in found))}"


def refuse_doubtful(name: str, found: Sequence[Sentinel]) -> None:
    """Stop, with both answers, if a file has numbers that may be readings or marks."""
    doubtful = [one for one in found if one.doubtful and (one.cells > 1 or abs(one.value) >= LONG)]
    if not doubtful:
        return
    numbers = _spelled(doubtful)
    # "none" also ends the search for the sure ones, so those must then be named.
    readings = ["none", *_spelled([one for one in found if not one.doubtful])]
    raise InputError(
        f"{name} has {listing(numbers)} far from the other values, {_where(doubtful)}. If that "
        f"marks a missing value, give --missing {' --missing '.join(numbers)}, or for one column "
        f"alone --missing '{doubtful[0].column}={_spelled(doubtful[:1])[0]}'. "
        f"If it is a reading, give --missing {' --missing '.join(readings)}."
    )


def remarks(found: Sequence[Sentinel]) -> list[str]:
    """Say which numbers were taken for missing, if any were."""
    if not (sure := [one for one in found if not one.doubtful]):
        return []
    return [
        f"took {listing(_spelled(sure))} for a logger's mark of a missing value, {_where(sure)} "
        "(--missing none keeps such numbers)"
    ]


def without_sentinels(
    table: Array, titles: Sequence[str], known: Array | None = None
) -> tuple[Array, list[Sentinel]]:
    """Blank the sure sentinels of a table. `known` has more ordinary rows, such as centers."""
    # A sentinel lies outside the other values, so it is an extreme of its column.
    suspects = has_shape(np.fmin.reduce(table)) | has_shape(np.fmax.reduce(table))
    if suspects.any():
        table = table.copy(order="K")  # it may be the caller's own array
    found: list[Sentinel] = []
    for c in np.flatnonzero(suspects).tolist():
        usual = ordinary_range(
            table[:, c] if known is None else np.append(table[:, c], known[:, c])
        )
        sure, own, _ = judge(table[:, c], usual, titles[c], gauge=False)
        table[sure, c] = np.nan
        found += own
    return table, found
