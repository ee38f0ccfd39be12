"""Text formats whose header states the layout: Campbell TOA5 and LabVIEW LVM."""

from dataclasses import replace

from fcmsim.common import InputError, Progress
from fcmsim.data.readers.cells import titled
from fcmsim.data.readers.dialect import rows_of
from fcmsim.data.readers.layout import layout_of
from fcmsim.data.readers.sheet import Reading, Sheet
from fcmsim.data.readers.source import Source
from fcmsim.data.readers.text import Head, read_bulk


def read_toa5(source: Source, reading: Reading, progress: Progress, head: Head) -> Sheet:
    """Four header lines: the station, names, units, and how each value was made."""
    lines, encoding = head
    if len(lines) < 5:
        raise InputError(f"{source.name} has no rows of data below its TOA5 header.")
    lines[0] = lines[3] = ""
    layout = layout_of(source.name, lines, replace(reading, header=2))
    sheet = read_bulk(source, layout, encoding, reading, progress)
    return replace(sheet, how=sheet.how | {"format": "TOA5"})


def read_lvm(source: Source, reading: Reading, progress: Progress, head: Head) -> Sheet:
    lines, encoding = head
    separator = "," if any(line.startswith("Separator,") for line in lines) else "\t"
    header: dict[str, list[str]] = {}
    for row in rows_of(lines, separator):
        header[row.cells[0]] = row.cells[1:]
        if row.cells[0] == "X_Value":
            break
    else:
        raise InputError(f"{source.name} has no X_Value line, where LabVIEW names the channels.")

    def segment(start: int) -> int | None:
        return next((i for i in range(start, len(lines)) if lines[i].startswith("Channels")), None)

    body = [""] * (row.line - 1) + lines[row.line - 1 : segment(row.line)]
    decimal = reading.decimal or next(iter(header.get("Decimal_Separator", [])), None)
    known = replace(reading, separator=separator, decimal=decimal, header=row.line)
    layout = layout_of(source.name, body, known)
    units = ["", *header.get("Y_Unit_Label", []), *[""] * len(layout.titles)]
    titles = [titled(name, unit) for name, unit in zip(layout.titles, units, strict=False)]
    sheet = read_bulk(source, replace(layout, titles=titles), encoding, reading, progress)
    if (again := sheet.frame["X_Value"] == "X_Value").any() or segment(row.line):
        line = again.idxmax() if again.any() else segment(row.line)
        raise InputError(
            f"{source.name} starts another segment near line {line}, and the time between segments "
            'is not known. Save it with "One header only", or a segment to a file.'
        )

    steps = {step.replace(",", ".") for step in header.get("Delta_X", []) if step}
    if len(steps) > 1:
        raise InputError(f"{source.name}: its channels have different steps (Delta_X).")
    step = float(steps.pop()) if steps else 0
    # With an X column LabVIEW often leaves Delta_X at 1, so the column has the last word.
    stated = step > 0 and sheet.frame["X_Value"].isna().all()
    return replace(
        sheet,
        how=sheet.how | {"format": "LVM"},
        words=sheet.words | {"Comment"} & {*titles},
        rate=1 / step if stated else None,
    )
