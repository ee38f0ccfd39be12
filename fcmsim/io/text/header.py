"""Find which of the first rows of delimited text, comments too, are names, units and data.

The last rows of the sample show what each column holds. Rows above that have words where those
have numbers are the header. Where a row could be either, the file is refused rather than guessed.
"""

import re
from collections import Counter
from itertools import chain, dropwhile, pairwise
from statistics import mode

from fcmsim.common import InputError, line_error, listing, plural
from fcmsim.io.cells import Kind, are_lists, cell_kind, is_unit
from fcmsim.io.sheet import Reading
from fcmsim.io.text.dialect import Row, columns, last_rows, split_rows, usual_width

MAX_NOTES = 8  # rows between the units and the data
MIN_AXIS = 8  # numbers in order, which a sample gives by a chance of 1 in 20,000
MIN_UNIT_SHARE = 0.6  # of a row's cells that are known units; no list knows them all
MAX_STEP_ERROR = 0.02  # relative: what rounding in print does to the even steps of an axis
YEARS = range(1900, 2100)  # that head the columns of a table by year
MIN_DOUBTFUL_AXIS = 6  # numbers in order, a chance of 1 in 360: too few to be sure either way
MIN_LABELLED_AXIS = 3  # the same beside a label, where a header of numbers is more usual
MIN_BELOW = 5  # values in the other rows, to show that the first row's lie outside their range
MIN_BARE_ROWS = 10  # of data with no names above them, after which none are looked for
GAPS = (r"\s+(?![\s\[(])", r"\s{2,}|\t", "\n")  # between names that may have spaces in them
_HEADER_WORD = re.compile(
    r"(|names?|labels?|ids?|samples?|rows?|index|windows?|files?|time|date|f|hz|freq\w*|wave\w*"
    r"|spectr\w*|частота|окно)( ?[\[(].*)?",
    re.IGNORECASE,
)
_NAMES_FOLLOW = re.compile(r"(?:columns?|fields?|names?|variables?)\s*[:=,\s]\s*", re.IGNORECASE)


def _usual_kind(cells: tuple[str, ...]) -> Kind:
    seen = Counter(map(cell_kind, cells))
    del seen[Kind.MISSING]
    if are_lists(seen):
        return Kind.TEXT
    seen[Kind.NUMBER] += seen[Kind.LIST] + seen[Kind.BOUND]
    # A tie goes to numbers, so that a stray word is refused.
    return max(Kind.MISSING, Kind.NUMBER, Kind.TIME, Kind.TEXT, key=seen.__getitem__)


def column_kinds(rows: list[Row]) -> list[Kind]:
    """What each column mostly holds."""
    return [*map(_usual_kind, columns(rows))]


def _numbers(row: Row) -> list[float]:
    plain = (cell.replace(",", ".") for cell in row.under(Kind.NUMBER))
    return [float(c) for c in plain if re.fullmatch(r"[-+]?\d*\.?\d+([eE][-+]?\d+)?", c)]


def _ordered(values: list[float]) -> bool:
    rising = sorted({*values})
    return len(values) > 1 and values in (rising, rising[::-1])


def _even(values: list[float]) -> bool:
    steps = [b - a for a, b in pairwise(values)]
    return len(steps) > 1 and all(abs(s - steps[0]) < MAX_STEP_ERROR * abs(s) for s in steps)


def _years(values: list[float]) -> bool:
    return bool(values) and all(value in YEARS for value in values)


def _is_numeric_header(name: str, first: Row, *rest: Row) -> bool:
    """Whether a first row with numbers in it names the columns, as frequencies or years do."""
    labelled = first.kinds[0] is not Kind.NUMBER
    worded = labelled or first.words
    if worded and _HEADER_WORD.fullmatch(first.cells[0]):
        return True
    values, *others = map(_numbers, (first, *rest))
    below = [*chain(*others)]
    if len(values) > 2 and values == [*range(len(values))] and any(x % 1 for x in below):
        return True  # as pandas counts columns that have no names
    # What sets the first row apart from most others.
    years, ordered, even = (
        test(values) and sum(map(test, others)) < len(others) / 2
        for test in (_years, _ordered, _even)
    )
    shape, *shapes = (re.sub(r"\d+", "0", row.cells[0]) for row in (first, *rest))
    odd_label = len({*shapes}) == 1 and shape not in shapes
    axis = (even and odd_label) or (ordered and len(values) >= MIN_AXIS)
    if worded and (axis or (years and len({*values}) == len(values))):
        return True
    apart = len(below) >= MIN_BELOW and not any(min(below) <= x <= max(below) for x in values[:3])
    outside = apart and _ordered(values) and (labelled or len(values) > 2)
    enough = MIN_LABELLED_AXIS if labelled else MIN_DOUBTFUL_AXIS
    if first.words or years or outside or ((ordered or even) and len(values) >= enough):
        raise line_error(
            name,
            first.line,
            "it is ambiguous: it may be a header of numbers or a sample. "
            f"Settle it with --header {first.line} or --header none.",
        )
    return False


def is_units(row: Row) -> bool:
    """Dashes alone may as well be a sample with no values, which must not go unsaid."""
    cells = [cell for cell in row.cells if cell]
    others = [cell for cell in cells if not is_unit(cell)]
    # Names such as t and V look like units too, but do not repeat or have these signs.
    plainly = len({*cells}) < len(row.cells) or re.search("[/^%°]", "".join(cells))
    few = bool(plainly) and len(others) <= (1 - MIN_UNIT_SHARE) * len(cells)
    worded = all(cell_kind(cell) is Kind.TEXT and " " not in cell for cell in others)
    return (not others or (few and worded)) and {*row.cells} != {"-"}


def _is_note(row: Row) -> bool:
    """Unlike names, a note repeats itself, leaves cells blank or states a value."""
    blank = any(cell_kind(cell) is Kind.MISSING for cell in row.cells)
    return blank or len({*row.cells}) < len(row.cells) or any("=" in cell for cell in row.cells)


def _find_header(name: str, above: list[Row], data: list[Row]) -> Row | None:
    wide = [row for row in above if len(row.cells) >= len(data[0].cells)]
    wordy = [row for row in above if row.words > row.values]
    if len(data[0].kinds) > 1:  # a title fills only the first cell
        wordy = [row for row in wordy if len(row.cells) > 1]
    if not wordy:
        rows = [row for row in wide if not row.cells[0].endswith(":")][-1:] + data
        return rows[0] if _is_numeric_header(name, *rows) else None
    # Notes may follow the units, and a channel may be called 1: the names are just above the units.
    for names, units in pairwise(above[-MAX_NOTES - 1 :]):
        if units.line == names.line + 1 and units in wordy and is_units(units):
            numbered = names in wide and all(re.fullmatch(r"\d", c) for c in names.cells[1:])
            if notes := wordy[wordy.index(units) + 1 :]:
                if names in wordy and names in wide and all(map(_is_note, notes)):
                    return names
            elif names in wordy or numbered:
                return names
    header = wordy.pop()
    if wordy and (rival := wordy[-1]).line == header.line - 1:
        complete = len({*rival.cells} - {""}) == len(header.cells) > 1
        if complete and not rival.cells[0].endswith(":"):
            raise line_error(
                name,
                header.line,
                f"{header.cells[-1]!r} in column {rival.cells[-1]} is "
                f"not a number, so lines {rival.line} and {header.line} both look like headers. "
                "Mend the line, or name the one with the column names with --header LINE.",
            )
    return header


def _ways_to_split(text: str, separator: str) -> list[list[str]]:
    """Names may have spaces in them, even where spaces part the cells."""
    if separator == " ":
        return [[cell.strip('"') for cell in re.split(gap, text.strip())] for gap in GAPS]
    return [row.cells for row in split_rows([text], separator)]


def column_names(name: str, header: Row, text: str, separator: str, data: list[Row]) -> list[str]:
    width = usual_width(data)
    names = [header.cells[0].lstrip("#%; "), *header.cells[1:]]
    if separator == " ":
        ways = names, *_ways_to_split(text.lstrip("#% \t"), separator)
        names = next((way for way in ways if len(way) == width), names)
    firsts = [row.cells[0] for row in data]
    row_names = cell_kind(firsts[0]) is not Kind.NUMBER or firsts[:3] == ["1", "2", "3"]
    row_names |= text.startswith('"') and len(set(firsts)) == len(firsts)
    if header.fields == len(names) == width - 1 and row_names:  # R leaves that column unnamed
        return ["", *names]
    if max(header.fields, len(names)) < width or (separator == " " and len(names) != width):
        raise line_error(
            name,
            header.line,
            f"it has {len(names)} names, but the rows below have {width} cells. "
            "Check the file, or set --separator, --decimal or --header.",
        )
    return names + [""] * (width - len(names))


def _first_data(rows: list[Row]) -> int:
    """Which row is the first that is plainly data."""
    width = usual_width(last_rows(rows))
    start = None
    headed = False
    for i, row in enumerate(rows):
        if len(row.cells) < width:
            continue
        if row.words and not headed:
            # Above a table of names and values, details such as "Rows,150" look just like data.
            if row.kinds == [Kind.TEXT, Kind.NUMBER] and row.line > rows[i - 1].line + 1:
                start = None
            headed = True
        elif start is None and row.values and not row.words:
            start = i
        if start is not None and (headed or i > start + MIN_BARE_ROWS):
            break
    return len(rows) // 2 if start is None else start


def _bare_data(name: str, above: list[Row], data: list[Row], told: bool) -> list[Row]:
    """Where there is no header, the rows begin with any that have holes or a stray word."""
    for row in reversed(above):
        found = {*map(cell_kind, row.cells)}
        if row.fields == data[0].fields and (row.values or found == {Kind.MISSING}):
            data = [row, *data]
        elif found == {Kind.NUMBER} and not told:
            raise line_error(
                name,
                row.line,
                f"it has {plural(len(row.cells), 'number')}, but the rows below have "
                f"{len(data[0].cells)} cells. Mend the line, or skip it with --header none.",
            )
        else:
            break
    return data


def _units_and_data(below: list[Row], first_data: Row, told: bool) -> tuple[list[str], list[Row]]:
    """Sort the rows below the names. Units come first, and notes may follow them.

    If the user has `told` where the names are, any rows of words are header too, and so is
    whatever stands between the names and the units, such as serial numbers.
    """
    further = (i for i, row in enumerate(below[:MAX_NOTES]) if row.words and is_units(row))
    units, *rest = below[next(further, 0) if told else 0 :]
    found = is_units(units) and units.words >= units.values

    def is_header_too(row: Row) -> bool:
        wordy = row.line < first_data.line and row.words > row.values
        return wordy and (told or (found and not row.values and _is_note(row)))

    data = [*dropwhile(is_header_too, rest if found else below)]
    only_row_between = data == rest  # that holds the units, however they are written
    return (units.cells if found or only_row_between else []), data


def split_header(
    name: str, rows: list[Row], reading: Reading
) -> tuple[Row | None, list[str], list[Row]]:
    """The header, the units and the data."""
    kinds = column_kinds(last_rows(rows))
    rows = [row._replace(kinds=kinds) for row in rows]
    header = next((row for row in rows if row.line == reading.header), None)
    if Kind.NUMBER not in kinds and not (reading.record and Kind.TIME in kinds):
        if reading.text_columns and header and (data := rows[rows.index(header) + 1 :]):
            return header, [], data
        hint = "" if reading.record else " `cluster --categories` takes text, by its column names."
        if reading.text_columns:
            hint = f" No line above some rows names all of {listing(reading.text_columns)}."
        raise InputError(f"{name} has no column of numbers, or no rows below its header.{hint}")
    if reading.header and not header:
        raise InputError(f"{name}, line {reading.header} (--header) is empty or too far down.")

    start = _first_data(rows)
    told = reading.header is not None
    if not told:
        header = _find_header(name, rows[:start], rows[start:])
    if not header:
        return None, [], _bare_data(name, rows[:start], rows[start:], told)
    if data := rows[rows.index(header) + 1 :]:
        units, data = _units_and_data(data, rows[start], told)
    if not data:
        raise InputError(f"{name} has no rows of data below its header.")
    return header, units, data


def _names_in(comment: str, separator: str, data: list[Row]) -> list[str]:
    """Its words, if there is one to a column. Prose must not pass for names."""
    text = comment.lstrip("#%;/ \t")
    for names in (text, _NAMES_FOLLOW.sub("", text, 1)):
        for way in _ways_to_split(names, separator):
            fits = usual_width(data) <= len(way) <= mode(row.fields for row in data)
            worded = all(re.search(r"\w|^-$", cell) and not cell.endswith(":") for cell in way)
            numbers = sum(cell_kind(cell) is Kind.NUMBER for cell in way)
            if fits and worded and 2 * numbers < len(way):
                return way
    return []


def header_in_comments(
    comments: dict[int, str], header: Row | None, separator: str, data: list[Row]
) -> tuple[Row, list[str]] | None:
    """The names and units, where NumPy or gnuplot put them in the last comments above the rows.

    An ordinary `header` beats them, unless it is only their units or does not fit the rows.
    """
    above = (i for i, text in comments.items() if i < data[0].line and re.search(r"\w", text))
    line = max(above, default=0)
    before, last = (
        Row(i, _names_in(comments.get(i, ""), separator, data)) for i in (line - 1, line)
    )
    if not last.cells:
        return None
    if header:
        # "time,V" looks like units, but names its columns.
        unnamed = is_units(header) and header.cells[0].lower() not in ("t", "time", "date")
        if unnamed and header.line == line + 1:
            return last, header.cells
        if header.line > line or header.fields in (len(last.cells), data[0].fields):
            return None
    return (before, last.cells) if before.cells and is_units(last) else (last, [])
