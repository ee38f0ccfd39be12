"""National Instruments TDMS: the channels of one group that share a time base."""

import io
import logging
import re
import struct
from bisect import bisect_left
from dataclasses import replace
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd

from fcmsim.common import Array, InputError, listing
from fcmsim.io.binary.frames import check_values, choose, frame_sheet, read_as
from fcmsim.io.cells import MAY_STATE_RATE, SECONDS, folded, matching, titled
from fcmsim.io.sheet import IGNORE_TIMES, Reading, Sheet
from fcmsim.io.source import Source, first_bytes
from fcmsim.io.times.clock import CLOCK_ERROR, rate_of_step
from fcmsim.io.times.seconds import start_at

UNDATED = pd.Timestamp("1904-01-01")  # LabVIEW's zero
FIRST_YEAR = 1970  # of a start that is a date, and not the time since some trigger
LEAD_IN = 28  # bytes before each segment
BIG_ENDIAN = 1 << 6  # in a segment's table of contents
_STEP = re.compile(rb"wf_increment.{12}", re.DOTALL)  # a property: its name, its type and a double


class Waveform(NamedTuple):
    length: int = 0
    step: float = 0  # in seconds, if it has one
    start: pd.Timestamp = UNDATED  # of its first sample

    @property
    def dated(self) -> bool:
        return bool(self.start.year >= FIRST_YEAR)


def _waveform(channel: Any) -> Waveform:
    stated = channel.properties
    # A step in a unit that is no time, such as Hz, gives no rate.
    unit = SECONDS.get(folded(str(stated.get("wf_xunit_string") or "s")), 0)
    start = pd.Timestamp(stated.get("wf_start_time"))
    dated = start.year >= FIRST_YEAR
    offset = pd.Timedelta(seconds=stated.get("wf_start_offset", 0) * unit)
    step = max(0, stated.get("wf_increment", 0) * unit)
    return Waveform(len(channel), step, (start if dated else UNDATED) + offset)


def _lag(a: Waveform, b: Waveform) -> float:
    """How many seconds later than `a` the first sample of `b` is, as far as they tell."""
    return (b.start - a.start).total_seconds() if a.dated == b.dated else 0


def _values(source: Source, channel: Any, around: list[dict[str, Any]]) -> Array:
    """Scaled by the channel's own scale, or else that of its group or file, which are `around`.

    For a scale that it does not know, npTDMS would give the raw counts.
    """
    from nptdms.scaling import get_scaling

    for stated in (channel.properties, *around):
        if stated.get("NI_Scaling_Status") == "scaled":
            return np.asarray(channel.read_data(scaled=False))
        if scales := [value for name, value in stated.items() if name.endswith("]_Scale_Type")]:
            if get_scaling(stated, {}, {}) is None:
                raise InputError(
                    f"{source.name}, channel {channel.name}: its scale ({listing(scales)}) cannot "
                    "be applied. Export the scaled values, or choose another --channel."
                )
            break
    return np.asarray(channel[:])


def _segments(stream: IO[bytes]) -> tuple[list[int], list[int]]:
    """Where each ends, and the ends of those that state steps which none before has stated."""
    size = stream.seek(0, io.SEEK_END)
    end = 0
    ends = []
    steps: dict[bytes, int] = {}
    while stream.seek(end) + LEAD_IN <= size:
        lead_in = stream.read(LEAD_IN)
        form = ">QQ" if lead_in[4] & BIG_ENDIAN else "<QQ"
        length, metadata = struct.unpack_from(form, lead_in, 12)
        end = min(size, end + LEAD_IN + length)
        ends.append(end)
        steps.setdefault(b"".join(_STEP.findall(stream.read(min(metadata, length, size)))), end)
    return ends, list(steps.values())


def _first_waveform(source: Source, channel: Any) -> Waveform:
    """A segment may state the start or the step anew, and npTDMS keeps only the last statement.

    So the file is read as it was when it was shorter.
    """
    from nptdms import TdmsFile

    last = _waveform(channel)
    if not last.step:
        return last
    ends, restating = _segments(source.stream)

    def until(end: int) -> Waveform:
        file = TdmsFile.read_metadata(first_bytes(source.stream, end))
        found = (c for group in file.groups() for c in group.channels() if c.path == channel.path)
        return next(map(_waveform, found), Waveform())

    for earlier in map(until, restating):
        if earlier.length and earlier.step and abs(earlier.step / last.step - 1) > CLOCK_ERROR:
            raise InputError(
                f"{source.name}, channel {channel.name} has segments at different rates, "
                f"{1 / earlier.step:g} and {1 / last.step:g} Hz. Save each to a file."
            )
    dated = (w for w in map(until, ends) if w.length and w.dated)
    first = next(dated) if last.dated else last
    if first.start == last.start:
        return last
    restated = bisect_left(ends, True, key=lambda end: until(end).start == last.start)
    elapsed = until(ends[restated - 1]).length * last.step
    if abs(_lag(first, last) - elapsed) > max(last.step / 2, CLOCK_ERROR * elapsed):
        raise InputError(
            f"{source.name} holds recordings with different start times, from {first.start} to "
            f"{last.start}, in segments of one channel. Save each to a file. {IGNORE_TIMES}"
        )
    return first


def _title(channel: Any) -> str:
    return titled(channel.name, str(channel.properties.get("unit_string", "")))


def _on_one_time_base(
    source: Source, channels: list[Any], reading: Reading, spare: int
) -> tuple[list[Any], list[Any]]:
    """The chosen channels, of which the first sets the times, and all that can stand beside them.

    In a file that was cut short, they may differ by `spare` values.
    """
    asked = matching([*map(_title, channels)], reading.channel)
    chosen = [c for c in channels if _title(c) in asked] or channels
    chosen = [c for c in chosen if c.dtype.kind != "M"] or chosen
    # The first leads, so it must be one with a rate.
    chosen = sorted(chosen, key=lambda channel: not _waveform(channel).step)
    base = _waveform(chosen[0])
    alike = []
    for channel in channels:
        own = _waveform(channel)
        unlike = abs(own.length - base.length) > spare or own.step not in (base.step, 0)
        late = reading.uses_times and own.step and abs(_lag(base, own)) > own.step / 2
        if not (unlike or late):
            alike.append(channel)
        elif channel in chosen:
            raise InputError(
                f"{source.name}: its channels differ in "
                f"{'length or rate' if unlike else 'their start times'}. Choose some that agree "
                f"with --channel from: {listing(channel.name for channel in channels)}."
            )
    return chosen, alike


def read_tdms(source: Source, reading: Reading) -> Sheet:
    with read_as(source, "TDMS"):
        import nptdms.log

        nptdms.log.log_manager.set_level(logging.ERROR)  # we say what matters
        declared = nptdms.TdmsFile.read_metadata(source.stream).groups()
        check_values(source, sum(len(c) for group in declared for c in group.channels()))
        source.stream.seek(0)
        file = nptdms.TdmsFile.read(source.stream)
        filled = [group for group in file.groups() if any(map(len, group.channels()))]
        group = choose(source, "group", filled, reading.sheet)
        status = file.file_status
        around = [group.properties, file.properties]
        last = (status.channel_statuses or {}).values()
        spare = max((part.expected_length for part in last), default=0)
        with_data = [channel for channel in group.channels() if len(channel)]
        chosen, channels = _on_one_time_base(source, with_data, reading, spare)
        columns = {}
        for channel in channels:
            try:
                columns[_title(channel)] = _values(source, channel, around)
            except InputError:  # an unknown scale is no matter if it is not chosen
                if channel in chosen:
                    raise
        rows = min(map(len, columns.values()))
        frame = pd.DataFrame({title: values[:rows] for title, values in columns.items()})
        sheet = frame_sheet(source.name, "TDMS", frame)
        lead = chosen[0]
        stamped = any(channel.dtype.kind == "M" for channel in channels)
        timed = reading.uses_times and not stamped
        base = _first_waveform(source, lead) if timed else _waveform(lead)
        start = start_at(base.start, "UTC") if base.step and base.dated else None
    stated = file.properties | group.properties | lead.properties
    cut_short = status.incomplete_final_segment or spare > 0
    return replace(
        sheet,
        how=sheet.how | {"group": group.name},
        remarks=["its last segment is cut short, and is read as far as it goes"] * cut_short,
        rate=rate_of_step(base.step) if base.step else None,
        start=start,
        rate_notes=[f"{k} = {stated[k]}" for k in filter(MAY_STATE_RATE.search, stated)],
    )
