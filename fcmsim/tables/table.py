"""Take a sheet as a Dataset: a sample to a row, its columns sorted into features and labels."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, filterfalse

import numpy as np
import pandas as pd

from fcmsim.common import Array, InputError, listing, plural
from fcmsim.common.arrays import trailing
from fcmsim.io import sentinels
from fcmsim.io.cells import Kind, among, bare_name, cell_kind, has_bounds, is_unit
from fcmsim.io.roles import digits_of_a_code, find_roles, role_by_name
from fcmsim.io.sheet import Sheet, check_units, sliced, unconverted, with_numbers
from fcmsim.io.times.titles import names_time
from fcmsim.tables import spectra
from fcmsim.tables.categories import as_levels
from fcmsim.tables.dataset import Dataset

MAX_FOOTER = 20  # rows of statistics or of notes; more than that is another table
JUDGED_COLUMNS = 20
DOUBTFUL_DIGITS = 7  # as of a price or a coordinate in metres; longer numbers are asked about
MIN_SAMPLES = 4  # among fewer, one is often the sum of the others, as in 0, 1, 9, 10
MAX_ROUNDING = 0.01  # relative: how far a sum of rounded numbers may be from their rounded sum
MAX_CHANCE = 1e-4  # that a sample passes for the sum or the mean of the others
MIN_RECORD_ROWS = 1000  # of a table that may have been meant as a record
_AXIS = re.compile(r"time|times|time ?points?|freq(uency)?|wave ?(length|number)s?|время|частота")
_MEASURE = re.compile(r"[-+]?\d+(?:[.,]\d+[dD][-+]\d+|(?:[.,]\d+ ?| )([^\d\s]\S*))")


def _numbers(sheet: Sheet) -> pd.DataFrame:
    return sheet.frame.select_dtypes("number", exclude="timedelta")


def _keeping(sheet: Sheet, rows: slice, remark: str) -> Sheet:
    return sliced(replace(sheet, remarks=[*sheet.remarks, f"left out {remark}"]), rows)


def _last_digit(value: float) -> float:
    """What a step in a number's last decimal is worth. Floats add up to about six."""
    return 0.1 ** len(f"{value:f}".rstrip("0").partition(".")[2])


def _footer_length(values: Array, labelled: bool, most: int = MAX_FOOTER) -> int:
    """Count the last rows, if one of them is the sum or, with a label, the mean of those above.

    The chance that a sample agrees as closely is reckoned from the digits that agree. The axes of
    the arrays are the footer's length, its rows from the last one up, and the columns.
    """
    most = min(most, len(values) - MIN_SAMPLES, len(values) // 2)
    if most < 1 or not values.size:
        return 0
    samples = values[:-most]
    rows = values[::-1][:most]
    filled = np.isfinite(rows)
    digit = np.vectorize(_last_digit)(rows)
    total = np.nansum(values, axis=0) - np.nancumsum(rows, axis=0)[:, None]
    count = np.isfinite(values).sum(axis=0) - filled.cumsum(axis=0)[:, None]
    error = np.abs(rows - total)
    size = np.abs(total)
    agree = error <= np.minimum(digit * np.sqrt(count), MAX_ROUNDING * size)
    agree &= size > np.nanmax(np.abs(samples), axis=0)
    chances = np.prod(np.maximum(2 * error, digit) / size, axis=2, where=agree) / len(values)
    # Years, rates and codes have no sum, so a third of the columns will do.
    chances[3 * agree.sum(axis=2) < filled.sum(axis=1).clip(1)] = 1
    if labelled:
        is_mean = np.abs(rows - total / count) <= digit / 2
        each = np.where(is_mean, np.minimum(1, digit / np.nanstd(samples, axis=0)), np.inf)
        chances = np.fmin(chances, each.prod(axis=2, where=filled))
    lengths = np.arange(1, most + 1)
    unlikely = chances * lengths[:, None] ** 2 < MAX_CHANCE  # a longer footer has had more tries
    return min(lengths[np.tril(unlikely).any(axis=1)], default=0)


def _named(sheet: Sheet, rows: range) -> str:
    text = sheet.frame.iloc[rows].select_dtypes([object, str]).dropna(axis=1)
    return listing([*text.iloc[:, :1].to_numpy().ravel(), sheet.lines(rows)])


def _without_totals(sheet: Sheet) -> Sheet:
    labelled = any(dtype.kind == "O" for dtype in sheet.frame.dtypes)
    if sheet.how["format"] == "memory" and not labelled:  # a caller counts on an array's rows
        return sheet
    values = _numbers(sheet).iloc[:, :JUDGED_COLUMNS].to_numpy(float, na_value=np.nan)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):  # empty columns
        # The first row may be a total too, which no footer counts.
        if length := _footer_length(values, labelled) or _footer_length(values[1:], labelled):
            named = _named(sheet, range(len(values))[-length:])
            sheet = _keeping(sheet, slice(-length), f"what sums up the rows above ({named})")
            values = values[:-length]
        if _footer_length(values[::-1], labelled=False, most=1):
            named = _named(sheet, range(1))
            return _keeping(sheet, slice(1, None), f"the sum of the rows below ({named})")
    return sheet


def _without_axis(sheet: Sheet) -> Sheet:
    """A first row such as "Time", whose numbers are in order, says where each column lies."""
    for name in sheet.frame[:1].select_dtypes([object, str]).to_numpy().flat:
        if len(sheet.frame) > 1 and _AXIS.fullmatch(bare_name(str(name))):
            axis = _numbers(sheet).iloc[0].dropna()
            if len(axis) > 2 and (axis.is_monotonic_increasing or axis.is_monotonic_decreasing):
                remark = f"the row {name}, which is the axis of the columns"
                return _keeping(sheet, slice(1, None), remark)
    return sheet


def _without_footnotes(sheet: Sheet) -> Sheet:
    """Words alone in a column of numbers, as in "Source: ...", below an empty row."""
    title, *others = sheet.frame
    if title not in unconverted(sheet) or not others:
        return sheet
    last = sheet.frame[-MAX_FOOTER - 1 :]
    is_note = last[title].map(lambda cell: cell_kind(str(cell).strip()) is Kind.TEXT)
    is_note &= last[others].isna().all(axis=1)
    count = trailing(is_note.to_numpy())
    if not 0 < count < len(last) or last.index[-count] - last.index[-count - 1] < 2:
        return sheet
    return _keeping(sheet, slice(-count), f"{plural(count, 'line')} of notes at the end")


@dataclass(frozen=True)
class Choice:
    """What is settled about a table's columns."""

    columns: Sequence[str] = ()  # the features; if the user names none, they are worked out
    exclude: Sequence[str] = ()
    weights: Sequence[str] = ()  # one column, or none
    categories: Sequence[str] = ()  # clustered by their levels, and carried as labels too
    origin: str = ""  # the model or the first file, if it is not the user who has settled this

    @property
    def names_features(self) -> bool:
        return bool(self.columns or self.origin)

    def sure_labels(self, titles: Sequence[str]) -> set[str]:
        """The labels that are known from the titles, so that a reader can keep them as typed."""
        if self.names_features:
            labels = {*filterfalse(names_time, titles)} - among(titles, self.columns)
        else:
            labels = set(filter(role_by_name, titles))
        numbers = among(titles, self.weights) | spectra.own_labels(titles)
        return (labels | among(titles, [*self.exclude, *self.categories])) - numbers


def _check_labels(sheet: Sheet, titles: Iterable[str]) -> None:
    """Numbers in a form that we cannot read must not pass for labels."""
    for title in titles:
        cells = [str(cell).strip() for cell in sheet.frame[title].iloc[:50]]
        found = [_MEASURE.fullmatch(cell) for cell in cells]
        if all(match and (not match[1] or is_unit(match[1])) for match in found):
            remedy = "Put any unit in the header, or make the column a label with --exclude."
            raise sheet.error(0, title, f"{cells[0]!r} is not a plain number. {remedy}")


def _refuse_first(sheet: Sheet, titles: list[str], bad: Array, problem: str) -> None:
    if bad.any():
        row, column = np.argwhere(bad)[0]
        raise sheet.error(row, titles[column], problem)


def _values(sheet: Sheet, titles: list[str], missing: Sequence[str]) -> Array:
    frame = sheet.frame[titles]
    if titles and (missing or any(dtype.kind not in "iuf" for dtype in frame.dtypes)):
        advice = " If the column holds labels, --exclude it."
        values = np.column_stack([sheet.numbers(title, missing, advice) for title in titles])
    else:
        values = frame.to_numpy(float, na_value=np.nan)
    remedy = "Mend the row, leave the column out with --exclude, or give --missing inf."
    _refuse_first(sheet, titles, np.isinf(values), f"the value is infinite. {remedy}")
    return values


def _measured(
    sheet: Sheet, titles: list[str], missing: Sequence[str], centers: Array | None
) -> tuple[Array, list[str]]:
    """Give the features' values without their sentinels, and remarks on how they were read."""
    X = _values(sheet, titles, missing)
    remarks = []
    if bounded := [title for title in titles if has_bounds(sheet.frame[title])]:
        remarks.append(f"a bound such as <0.01 counts as its number, in {listing(bounded)}")
    if sentinels.are_sought(missing):
        X, found = sentinels.without_sentinels(X, titles, centers)
        if centers is None:
            sentinels.refuse_doubtful(sheet.name, found)
        remarks += sentinels.remarks(found)
    return X, remarks


def _weights(sheet: Sheet, names: Sequence[str], missing: Sequence[str], used: Array) -> Array:
    titles = _found(sheet, names)
    values = _values(sheet, titles, missing)
    lacking = np.isnan(values) & used[:, None]
    _refuse_first(sheet, titles, lacking, "the weight is missing. Mend or remove the row.")
    _refuse_first(sheet, titles, values < 0, "a weight is negative.")
    return values[used].ravel()


def measurements(sheet: Sheet, titles: Iterable[str]) -> tuple[list[str], dict[str, str]]:
    """Those of some columns that are measurements, and what each other column of numbers is."""
    unfit = sheet.words | spectra.own_labels(sheet.frame.columns)
    numeric = [title for title in titles if title not in unfit]
    roles = find_roles(sheet.frame, numeric) | {t: "the index" for t in numeric if t in sheet.index}
    return [title for title in numeric if title not in roles], roles


def _about_the_guesses(sheet: Sheet, features: list[str], roles: dict[str, str]) -> Iterator[str]:
    """Say which numbers were taken for labels, and which features may be identifiers."""
    if guessed := listing(f"{title} ({role})" for title, role in roles.items()):
        yield f"Taken as labels, not features: {guessed}. --columns overrides that."
    doubtful = []
    for title in features:
        digits = digits_of_a_code(title, sheet.frame[title])
        if digits > DOUBTFUL_DIGITS:
            raise InputError(
                f"{sheet.name}, column {title} holds long whole numbers, as identifiers "
                f"do. If they are, give --exclude '{title}'. If they are measured, name the "
                "features with --columns."
            )
        if digits == DOUBTFUL_DIGITS:
            doubtful.append(title)
    if doubtful:
        yield (
            f"Check {listing(doubtful, 4)}: if these long whole numbers are identifiers, name the "
            "column in --exclude."
        )


def _found(sheet: Sheet, names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(map(sheet.find, names)))


def _sorted_columns(
    sheet: Sheet, choice: Choice, empty: set[str]
) -> tuple[list[str], list[str], dict[str, str]]:
    """Find the features, the categories, and what each number is that we take for a label."""
    categories = _found(sheet, choice.categories)
    excluded = _found(sheet, [*choice.exclude, *choice.weights])
    if both := [title for title in excluded if title in categories]:
        raise InputError(
            f"{both[0]} is in --categories, so it cannot be in --exclude, --truth or --weights."
        )
    left_out = {*excluded, *categories}
    if choice.names_features:
        features = [title for title in _found(sheet, choice.columns) if title not in left_out]
        roles = dict[str, str]()
    else:
        left_out |= empty
        offered = [title for title in sheet.frame if title not in left_out]
        _check_labels(sheet, sorted(sheet.words - left_out))
        features, roles = measurements(sheet, offered)
        if not (features or categories):  # then the numbers that look like labels are all there is
            features = list(roles)
            roles = {}
    if not (features or categories):
        hint = " `cluster --categories` takes text." * bool(sheet.words)
        raise InputError(f"{sheet.name} has no column of numbers left to cluster.{hint}")
    if choice.origin:
        check_units(sheet.name, features, choice.columns, choice.origin)
    return features, categories, roles


def _as_typed(labels: pd.DataFrame) -> pd.DataFrame:
    """An empty cell makes floats of a column of whole numbers, which would be written as 7.0."""
    floats = labels.select_dtypes("floating")
    holes = floats.isna()
    whole = (floats % 1 == 0) & (floats.abs() < 2**53)
    titles = floats.columns[holes.any() & (whole | holes).all()]
    return labels.astype(dict.fromkeys(titles, "Int64"))


def _remarks(sheet: Sheet, labels: list[str], empty: set[str], unused: Array) -> Iterator[str]:
    if labels:
        yield f"kept as labels: {listing(labels)}"
    if sheet.line_breaks():
        yield "a quoted label runs over several lines, so look for a stray quote"
    if empty:
        yield f"left out {plural(len(empty), 'empty column')} ({listing(sorted(empty))})"
    if len(unused):
        count = plural(len(unused), "row")
        yield f"left out {count} with every feature missing ({sheet.lines(unused)})"


def _kinds(features: list[str], categories: list[str]) -> str:
    kinds = []
    if features:
        kinds.append(f"{plural(len(features), 'feature')} ({listing(features, 8)})")
    if categories:
        noun = "category" if len(categories) == 1 else "categories"
        kinds.append(f"{len(categories):,} {noun} ({listing(categories, 8)})")
    return " and ".join(kinds)


def make_table(
    name: str, whole: Sheet, choice: Choice, missing: Sequence[str], centers: Array | None
) -> Dataset:
    """Sort a sheet's columns into features and labels, and leave out what is no sample.

    A model's `centers` help to tell sentinels, and then nothing is asked.
    """
    sheet = whole
    for trim in (_without_footnotes, _without_axis, _without_totals):
        if (trimmed := trim(sheet)) is not sheet:  # a column's only words may have gone
            sheet = with_numbers(trimmed, (), choice.sure_labels([*sheet.frame]))
    frame = sheet.frame
    empty = set(frame.columns[frame.isna().all()])
    features, categories, roles = _sorted_columns(sheet, choice, empty)
    notes = [] if choice.names_features else [*_about_the_guesses(sheet, features, roles)]
    empty -= {*features, *categories}
    labels = frame.drop(columns=[*features, *empty])
    labels = _as_typed(labels) if sheet.is_text else labels
    are_spectra = spectra.are_spectra(features, labels.columns)

    X, remarks = _measured(sheet, features, missing, centers)
    cells = pd.DataFrame({t: as_levels(frame[t], missing) for t in categories}, frame.index)
    used = ~np.isnan(X).all(axis=1) | pd.notna(cells.to_numpy()).any(axis=1)
    if not used.any():
        raise InputError(
            f"{sheet.name}: every value of {listing(features + categories)} is missing."
        )
    blank = np.isnan(np.fmax.reduce(X))  # marks from top to bottom
    if blank.any() and not choice.names_features:
        empty.update(compress(features, blank))
        features = [*compress(features, ~blank)]
        X = X[:, ~blank]
    if len(unused := np.flatnonzero(~used)):
        X = X[used]
        labels = labels[used]
        cells = cells[used]
    only_labels = [title for title in labels if title not in categories]
    remarks += _remarks(sheet, only_labels, empty, unused)

    said = f"Read {name}: {plural(len(X), 'row')} of {_kinds(features, categories)}"
    said = "; ".join([said, *sheet.remarks, *remarks]) + "."
    timed = len(X) >= MIN_RECORD_ROWS and any(map(names_time, labels))
    if timed and not (choice.origin or are_spectra or categories):
        said += " It looks like a time series: to cluster stretches of it, add --window 10s."
    if choice.origin:  # whose titles then stand for this table's own
        features = [*choice.columns]
        cells.columns = choice.categories
    left_out_above = whole.frame.index.searchsorted(frame.index[0])
    rows = left_out_above + np.flatnonzero(used)
    found = {"rows": len(X), "columns": len(features), "labels": [*labels]}
    return Dataset(
        X,
        features,
        labels.reset_index(drop=True) if labels.shape[1] else pd.DataFrame({"row": rows + 1}),
        inputs=[{"file": name, **sheet.how, **found}],
        read=[said],
        rows=rows,
        weights=_weights(sheet, choice.weights, missing, used) if choice.weights else None,
        notes=notes,
        spectra=are_spectra,
        categories=cells,
    )
