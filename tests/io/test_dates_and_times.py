"""Time stamps as people write them give the right times."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fcmsim
from fcmsim.common.context import Context
from fcmsim.io.text import chunks
from fcmsim.monitor.envelope import adjoining
from fcmsim.monitor.live.feed import Feed
from fcmsim.records.reading import read_windows
from fcmsim.records.settings import Spectra
from fcmsim.records.timekeeping import outages, time_axis
from fcmsim.records.windows.windows import joined

NOISE = np.random.default_rng(0).normal(size=120).round(2)
TIMES = pd.date_range("2023-05-16 22:00", periods=120, freq="10min")
FINE = pd.date_range("2023-05-16 09:59:50", periods=120, freq="250ms")


def spectra(columns, **settings):
    frame = pd.DataFrame(columns)
    frame.assign(bow=NOISE).to_csv("r.csv", index=False, header=settings.pop("named", True))
    return fcmsim.spectra("r.csv", window=20, **settings)


def starts(columns, **settings):
    return pd.to_datetime(spectra(columns, **settings).spectra["time"]).tolist()


def spelled(times, **forms):
    return {title: times.strftime(form) for title, form in forms.items()}


@pytest.mark.parametrize(
    "form",
    [
        *("%m/%d/%Y %I:%M:%S %p", "%d %m %Y %H:%M", "%Y %m %d %H %M", "%a %b %d %H:%M:%S %Y"),
        *("%Y%m%dT%H%M%S", "%Y-%m-%d_%H-%M-%S", "%d%b%Y:%H:%M:%S", "%Y:%m:%d %H:%M:%S"),
        *("%H:%M %d.%m.%Y", "%A, %B %d, %Y %I:%M %p", "%Y年%m月%d日 %H:%M", "%Y%m%d%H%M"),
        *("%Y-%j %H:%M", "%d.%m.%Y %H.%M.%S", "%d/%m/%Y %Hh%M"),
    ],
)
def test_one_column(form):
    assert starts(spelled(TIMES, when=form)) == TIMES[::20].tolist()


@pytest.mark.parametrize(
    "forms",
    [
        {"Year": "%Y", "Month": "%m", "Day": "%d", "Hour": "%H", "Minute": "%M"},
        {"YY": "%y", "MM": "%m", "DD": "%d", "hh": "%H", "mm": "%M"},
        {"year": "%Y", "DOY": "%j", "time": "%H%M"},
        {"Date": "%d.%m.%Y", "Hour": "%H", "Min": "%M"},
        {"day": "%d", "month": "%b", "year": "%Y", "hour": "%H", "minute": "%M"},
        {"Time": "%H:%M", "Date": "%d %m %Y"},
        {"Date": "%Y%m%d", "Time": "%H%M%S"},
        {"Date": "%F 00:00:00", "Time": "%I:%M", "half": "%p"},
    ],
)
def test_several_columns(forms):
    assert starts(spelled(TIMES, **forms)) == TIMES[::20].tolist()


def test_parts_of_a_date_with_no_header():
    columns = spelled(TIMES, a="%Y", b="%m", c="%d", d="%H", e="%M")
    assert starts(columns, named=False, header="none") == TIMES[::20].tolist()


def test_a_date_to_a_row_and_the_same_beside_seconds():
    days = pd.date_range("2020-01-01", periods=120)
    assert starts(spelled(days, date="%d/%m/%Y")) == days[::20].tolist()
    assert spectra({"date": "2020-01-01", "time": np.arange(120) / 4}).inputs[0]["rate"] == 4


@pytest.mark.parametrize("settings", [{}, {"time_format": "%F %H:%M"}])
def test_midnight_as_24(settings):
    late = (TIMES - pd.Timedelta("1D")).strftime("%F 24:00")
    text = np.where(TIMES.normalize() == TIMES, late, TIMES.strftime("%F %H:%M"))
    assert starts({"time": text}, **settings) == TIMES[::20].tolist()


def test_odd_stamps_in_a_later_batch_than_plain_ones(monkeypatch, refused):
    monkeypatch.setattr(chunks, "CHUNK", 200)
    monkeypatch.setattr(chunks, "MIN_ROWS", 1)
    text = TIMES.strftime("%F %H:%M").tolist()
    text[12] = "2023-05-16 24:00"
    assert starts({"time": text}) == TIMES[::20].tolist()
    text[50] = "oops"
    pd.DataFrame({"time": text, "bow": NOISE}).to_csv("r.csv", index=False)
    refused("spectra r.csv --window 20", "line 52", "'oops'")


@pytest.mark.parametrize(
    ("name", "settings", "hours"),
    [
        *(("CEST", {}, 2), ("UTC+5:30", {}, 5.5), ("PDT", {}, -7), ("Europe/Oslo", {}, 2)),
        *(("CST", {"timezone": "Asia/Shanghai"}, 8), ("MESZ", {"timezone": "Europe/Berlin"}, 2)),
    ],
)
def test_zone_names(name, settings, hours):
    utc = TIMES.tz_localize("UTC") - pd.Timedelta(hours=hours)
    assert starts(spelled(TIMES, time=f"%F %T {name}"), **settings) == utc[::20].tolist()


def test_a_zone_name_with_two_meanings_is_said():
    assert "took CST for UTC-6" in spectra(spelled(TIMES, time="%F %T CST")).read[0]


@pytest.mark.parametrize(
    ("day", "step", "told"),
    [
        *(("2024-03-30", "10min", "option"), ("2024-03-30", "1h", "nothing")),
        *(("2024-10-26", "10min", "nothing"), ("2024-10-26", "10min", "option")),
        *(("2024-10-26", "1h", "option"), ("2024-10-26", "1h", "name")),
    ],
)
def test_summer_time_is_no_gap_in_a_file_or_as_it_grows(day, step, told):
    true = pd.date_range(f"{day} 18:00", periods=120, freq=step, tz="Europe/Oslo")
    zone = {"timezone": "Europe/Oslo"} if told == "option" else {}
    expected = true.tz_localize(None) if told == "nothing" else true
    columns = spelled(true, time="%F %T %Z" if told == "name" else "%F %T")
    assert starts(columns, **zone) == expected[::20].tolist()

    settings = Spectra(data=Path("r.csv"), window=20, **zone)
    whole = read_windows(settings, Context())
    assert ("summer time" in whole.read[0]) == (told == "nothing")
    feed, lines = Feed("r.csv", settings, whole.recipe), Path("r.csv").read_bytes().splitlines(True)
    cuts = [0, 25, *((9, 10, 11) if step == "1h" else (48, 49, 54, 55, 56)), 121]
    cuts.sort()
    parts = [feed.take(b"".join(lines[a:b])) for a, b in pairwise(cuts)]
    pd.testing.assert_frame_equal(joined([*filter(None, parts)]).timeline, whole.timeline)


def test_a_file_that_begins_in_the_second_of_the_doubled_hours():
    true = pd.date_range("2024-10-27 01:20Z", periods=120, freq="10min")
    columns = spelled(true.tz_convert("Europe/Oslo"), time="%F %T")
    assert starts(columns, timezone="Europe/Oslo") == true[::20].tolist()


def test_an_hour_that_is_lost_on_another_day_is_a_gap():
    times = TIMES + pd.to_timedelta((np.arange(120) >= 24).astype(int), unit="h")
    assert "1 gap" in spectra({"time": times}).read[0]


def test_a_time_that_the_zone_skips(refused):
    spectra({"time": pd.date_range("2024-03-31", periods=120, freq="10min")})
    refused("spectra r.csv --window 20 --timezone Europe/Oslo", "line 14", "no such time")


@pytest.mark.parametrize("form", ["%F %T", "%T", "%d.%m.%Y %H:%M"])
def test_newest_first(form):
    forward = spectra(spelled(TIMES, time=form)).spectra
    frame = pd.read_csv("r.csv")[::-1]
    frame.to_csv("r.csv", index=False)
    for data in ("r.csv", frame):
        backward = fcmsim.spectra(data, window=20).spectra
        pd.testing.assert_frame_equal(backward.iloc[:, 1:], forward.iloc[:, 1:])


def test_times_as_numbers():
    assert spectra({"time": 1_700_000_000 + 60 * np.arange(120)}).inputs[0][
        "rate"
    ] == pytest.approx(1 / 60, rel=1e-4)
    rounded = {"Time 1 - default rate [s]": (np.arange(120) + 1) // 2 / 10}
    assert spectra(rounded).inputs[0]["rate"] == 20
    packed = spectra({"time": FINE.strftime("%H%M%S.%f").astype(float)})
    assert packed.spectra["time"].tolist()[1:3] == ["09:59:55.000000", "10:00:00.000000"]
    assert spectra({"time": 95_950 + np.arange(120) / 4}).spectra["time"][2] == 95_960


@pytest.mark.parametrize("start", ["10:00:00", "10:00:00.001"])
def test_milliseconds_without_their_zeros_or_in_a_column_of_their_own(start):
    times = pd.date_range(f"2023-05-16 {start}", periods=120, freq="20ms")
    ms = times.microsecond // 1000
    assert starts({"time": times.strftime("%F %T.") + ms.astype(str)}) == times[::20].tolist()
    assert starts(spelled(times, Date="%F", Time="%T") | {"ms": ms}) == times[::20].tolist()


def test_a_date_with_no_year_is_not_read_with_the_hour_for_one(refused):
    pd.DataFrame(spelled(FINE, time="%b %d %T") | {"bow": NOISE}).to_csv("r.csv", index=False)
    refused("spectra r.csv --window 20", "line 2", "--time-format")


def test_a_12_hour_clock_is_refused_by_name(refused):
    pd.DataFrame(spelled(TIMES, time="%F %I:%M:%S") | {"bow": NOISE}).to_csv("r.csv", index=False)
    refused("spectra r.csv --window 20", "line 14", "12-hour")


def test_times_that_cannot_be_read_are_never_passed_over(refused):
    assert "times in a," in spectra(spelled(TIMES, a="%d. Mai %Y", b="%T")).read[0]
    assert "times in time," in spectra({"time": NOISE}, rate=1, channel="bow").read[0]
    odd = spelled(TIMES, stamp="day %j of %Y, %Hh%M")
    assert "stamp, such as 'day 136" in spectra(odd, rate=1 / 600).read[0]
    assert "cannot be read" not in spectra(odd, rate=1 / 600, time="none").read[0]
    refused("spectra r.csv --window 20", "line 2, column stamp", "--time-format")
    refused("spectra r.csv --window 20 --time-format %H:%M", "does not fit")
    refused("spectra r.csv --window 20 --time-format %Q", "strptime")
    refused("spectra r.csv --window 20 --timezone Europe/Olso", "Europe/Oslo")


def test_a_format_for_several_columns_and_for_numbers():
    columns = spelled(TIMES, a="%d", b="%m", c="%y", d="%H%M")
    told = {"time": "a,b,c,d", "time_format": "%d %m %y %H%M"}
    assert starts(columns, **told) == TIMES[::20].tolist()
    minutes = spectra(spelled(TIMES, time="%H%M"), time_format="%H%M").spectra["time"]
    assert minutes[1] == "01:20:00.000000"


def test_the_format_and_the_zone_are_kept_in_the_model(run):
    spectra(spelled(TIMES, stamp="%j/%Y %Hh%M"), rate=1)
    run("cluster r.csv --window 20 --K 2 --time-format '%j/%Y %Hh%M' --timezone Asia/Tokyo --out m")
    assert fcmsim.predict("m", "r.csv").memberships["time"][0] == "2023-05-16 13:00:00.000000Z"
    first = json.loads(run("watch m r.csv --once --out h").stdout.splitlines()[0])
    assert first["time"] == "2023-05-16 13:00:00.000000Z"


def hourly_files(first, zone="Europe/Oslo"):
    true = pd.date_range(first, periods=240, freq="30s", tz=zone)
    for name, times in (("a.csv", true[:120]), ("b.csv", true[120:])):
        pd.DataFrame({"time": times.strftime("%F %T"), "bow": NOISE}).to_csv(name, index=False)
    return ["a.csv", "b.csv"]


@pytest.mark.parametrize(("zone", "lost"), [(None, []), ("UTC", [3600])])
def test_a_new_file_as_summer_time_begins(zone, lost):
    settings = Spectra(data=hourly_files("2024-03-31 01:00"), window=20, timezone=zone)
    windows = read_windows(settings, Context())
    assert outages(windows, time_axis(windows))["seconds"].round().tolist() == lost


@pytest.mark.parametrize(
    ("before", "after", "adjoins"),
    [
        ("2024-03-31 01:50", "2024-03-31 03:00", True),
        ("2024-10-27 02:50", "2024-10-27 02:00", True),
        ("2024-05-16 01:50", "2024-05-16 03:00", False),
    ],
)
def test_alarms_compare_windows_across_summer_time(before, after, adjoins):
    recipe = read_windows(Spectra(data=hourly_files("2024")[:1], window=20), Context()).recipe
    stamps = np.array([pd.Timestamp(time).timestamp() for time in (before, after)])
    assert adjoining(stamps, recipe).tolist() == [False, adjoins]


def test_a_file_within_the_doubled_hour_is_said_to_be():
    files = hourly_files(pd.Timestamp("2024-10-27 01:00Z").tz_convert("Europe/Oslo"))
    said = read_windows(Spectra(data=files, window=20, timezone="Europe/Oslo"), Context()).read
    assert ["comes twice" in line for line in said] == [True, False]


def test_a_column_that_is_not_beside_the_hour_is_no_minute():
    hours = pd.date_range("2023-05-16", periods=120, freq="h")
    columns = spelled(hours, year="%Y", month="%m", day="%d", hour="%H")
    columns |= {"site": "a", "min": np.arange(120) % 7}
    assert starts(columns, channel="bow") == hours[::20].tolist()


@pytest.mark.parametrize(("zone", "utc"), [("GMT-3:30", "05-17 01:30"), ("EST", "05-17 03:00")])
def test_zones_behind_utc(zone, utc):
    assert starts(spelled(TIMES, time=f"%d %b %Y %H:%M {zone}"))[0] == pd.Timestamp(f"2023-{utc}Z")


def test_plain_seconds_that_are_newest_first():
    seconds = np.arange(120)[::-1] + np.tile([0, 0.1, 0.05], 40)
    assert spectra({"time": seconds}).spectra["time"].is_monotonic_increasing
