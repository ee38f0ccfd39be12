"""A record gives the same windows however its bytes are cut, and as soon as they have arrived."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fcmsim.common import InputError
from fcmsim.common.context import Context
from fcmsim.io.text import chunks
from fcmsim.monitor.history.records import Record
from fcmsim.monitor.live import reader
from fcmsim.monitor.live.feed import Feed
from fcmsim.records import opening, reading, stream
from fcmsim.records import rows as extra_rows
from fcmsim.records.settings import Spectra
from fcmsim.records.windows.windows import joined

COUNT, RATE, WINDOW = 2400, 20, 100
NOISE = np.random.default_rng(0).normal(size=COUNT).round(3)
SECONDS = np.arange(COUNT) / RATE
STAMPS = pd.Timestamp("2024-03-15 23:59:10.35") + pd.to_timedelta(np.arange(COUNT) * 50, "ms")
LOG = Path("log.csv")


def troubled(times, separator=","):
    """Rows with dropouts, a stuck gauge, marks, an overload, lost rows and gaps."""
    cells = NOISE.astype(str).astype(object)
    cells[[199, 200, 299, *range(495, 520)]] = ""
    cells[500:520] = "NaN"
    cells[670:830] = "3.3"
    cells[[899, 900, 1010]] = "-9999", "-9999", "7999"
    cells[1098:1102] = "7999", "7999", "7999", "900"
    rows = [f"{time}{separator}{cell}" for time, cell in zip(times, cells, strict=True)]
    return rows[:1250] + rows[1252:1530] + rows[1700:]


def with_extras(rows):
    event = ['13.02,,"two\nlines"', "# a comment", ""]
    return rows[:261] + event + rows[261:1400] + rows[1280:1800] + rows[1799:] + rows[5:300]


TOA5 = ['"TOA5","7"', '"TIMESTAMP","bow"', '"TS","kN"', '"","Smp"']
LVM = ["LabVIEW Measurement\t", "Separator\tTab", "", "Delta_X\t0.05", "X_Value\tbow\tComment"]
JITTER = np.random.default_rng(1).uniform(0, 0.02, COUNT)
LOGS = {
    "seconds": "\n".join(["time [s],bow,note", *with_extras(troubled(SECONDS))]).encode(),
    "jitter": "\r".join(["time,bow", *troubled((SECONDS + JITTER).round(4))]).encode(),
    "TOA5": "\r\n".join([*TOA5, *troubled(STAMPS.strftime('"%F %T.%f"')), ""]).encode(),
    "whole seconds": "\n".join(["at,bow", *troubled(STAMPS.strftime("%d/%m/%Y %T"))]).encode(),
    "UTF-16": "\r\n".join(["Время;bow", *troubled(STAMPS.strftime("%T.%f"), ";")]).encode("utf-16"),
    "LVM": "\n".join([*LVM, *troubled([""] * COUNT, "\t")]).encode(),
}


def settings(**more):
    return Spectra(**{"data": LOG, "window": WINDOW, "channel": "bow", "jobs": 1} | more)


def read(recipe=None, **more):
    return reading.read_windows(settings(**more), Context(), recipe)


def restarted(feed):
    reader.save(Path(), record := Record(1, feed.name, rows=feed.state.rows), feed.state)
    state = reader.load(Path(), record)
    assert state.read == feed.state.read
    return Feed(feed.name, feed.task.settings, feed.task.recipe, state)


def assert_same(found, whole):
    pd.testing.assert_frame_equal(found.timeline, whole.timeline, check_exact=True)
    for name in ("X", "stats", "bands", "lines", "outline"):
        np.testing.assert_array_equal(getattr(found, name), getattr(whole, name), name)


def plain_log(count=COUNT):
    return "".join(
        ["t,bow\n", *(f"{t},{x}\n" for t, x in zip(SECONDS[:count], NOISE, strict=False))]
    )


@pytest.fixture
def recipe():
    LOG.write_text(plain_log())
    return read().recipe


@pytest.mark.parametrize("seed", range(len(LOGS)), ids=list(LOGS))
def test_any_batches_and_any_pieces_with_kills_give_the_same(seed, monkeypatch):
    rng, content = np.random.default_rng(seed), [*LOGS.values()][seed]
    LOG.write_bytes(content)
    trained = read(overlap=seed % 2 * 0.3)
    assert {"dropout", "stuck gauge"} == set(trained.rejected["reason"])
    assert len(trained.X) > 10
    whole = read(trained.recipe)
    assert np.array_equal(whole.stats.rms, trained.stats.rms, equal_nan=True)
    assert np.array_equal(whole.X, trained.X)

    feed, parts, first = Feed(LOG.name, settings(), trained.recipe), [], 0
    while first < len(content):
        size = int(rng.choice([1, 7, 40, len(content) // 20]))
        parts.append(feed.take(content[first : first + size]))
        first += size
        if rng.random() < 0.1:
            feed = restarted(feed)
    assert_same(joined([*filter(None, [*parts, feed.finish()])]), whole)
    assert [feed.summary()] == whole.read

    monkeypatch.setattr(chunks, "CHUNK", int(rng.integers(2000, 9000)))
    monkeypatch.setattr(chunks, "MIN_ROWS", 1)
    monkeypatch.setattr(opening, "MAX_ROWS", int(rng.integers(50, 150)))
    assert_same(batched := read(overlap=seed % 2 * 0.3), trained)
    assert batched.read == trained.read


def test_each_window_comes_with_its_last_sample(recipe):
    feed, lines = Feed("-", settings(), recipe), plain_log(300).encode().splitlines(keepends=True)
    for end in (100, 200, 300):
        assert feed.take(b"".join(lines[end - 99 if end > 100 else 0 : end])) is None
        assert feed.take(lines[end][:-2]) is None
        assert feed.take(lines[end][-2:]).labels["first_sample"].tolist() == [end - 100]


def test_empty_rows_and_headers_count_across_pieces(recipe):
    lines = ["bow", *NOISE[:150], *[""] * 4, "# a", *NOISE[150:330], "bow", *NOISE[330:450]]
    LOG.write_text("\n".join(map(str, lines)))
    feed, text = Feed(LOG.name, settings(rate=RATE), recipe), LOG.read_bytes().splitlines(True)
    pieces = [text[:151], text[151:153], text[153:156], text[156:336], text[336:337], text[337:]]
    parts = [*(feed.take(b"".join(piece)) for piece in pieces), feed.finish()]
    assert_same(found := joined([*filter(None, parts)]), read(recipe, rate=RATE))
    assert found.labels["time"].tolist() == [0, 7.7, 16.7]


def test_the_state_does_not_grow(recipe, monkeypatch):
    monkeypatch.setattr(extra_rows, "REMEMBERED", 200)
    feed, lines, sizes = Feed("-", settings(), recipe), plain_log().encode().splitlines(True), []
    for part in (lines[:801], lines[801:]):
        feed.take(b"".join(part))
        restarted(feed)
        sizes.append(Path(reader.FOLDER, "1").stat().st_size)
    assert sizes[1] < sizes[0] + 100


def test_a_late_change_of_rate_is_refused(monkeypatch):
    monkeypatch.setattr(stream, "MAX_OPENING", 1000)
    seconds = np.append(SECONDS[:1500], 75 + np.arange(900) / 25)
    pd.DataFrame({"t": seconds, "bow": NOISE}).to_csv(LOG, index=False)
    with pytest.raises(InputError, match=r"line 1[56]\d\d: the rate changes from 20 to 25"):
        read()


def test_late_dates_settle_the_order_of_day_and_month(monkeypatch):
    monkeypatch.setattr(stream, "MAX_OPENING", 500)
    monkeypatch.setattr(chunks, "CHUNK", 1)
    times = (STAMPS - pd.Timedelta(days=43)).strftime("%m/%d/%Y %T.%f")
    pd.DataFrame({"at": times, "bow": NOISE}).to_csv(LOG, index=False)
    times = read().labels["time"]
    assert (times[0], times[23]) == ("2024-02-01 23:59:10.350000", "2024-02-02 00:01:05.350000")
