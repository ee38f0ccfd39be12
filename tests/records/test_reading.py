"""Records as loggers write them: rates, gaps, dropouts, and features."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from nptdms import ChannelObject, TdmsWriter
from scipy import signal
from scipy.io import savemat

import fcmsim
from fcmsim.records.channels import EMPTY
from fcmsim.records.settings import FEATURES

NOISE = np.random.default_rng(0).normal(size=4000).round(4)


def record(rate=20, **columns):
    return pd.DataFrame({"time [s]": np.arange(4000) / rate, "bow [kN]": NOISE} | columns)


def spectra(frame, **settings):
    frame.to_csv("r.csv", index=False)
    return fcmsim.spectra("r.csv", **{"window": 200} | settings)


def stamps(form, start="2024-03-15 23:59:10.35", rate=20):
    return (
        (pd.Timestamp(start) + pd.to_timedelta(np.arange(4000) / rate, unit="s"))
        .round("us")
        .strftime(form)
    )


TIMES = {
    "ISO": ("time", stamps("%Y-%m-%d %H:%M:%S.%f")),
    "ISO with a zone": ("when", stamps("%Y-%m-%dT%H:%M:%S.%f+03:00")),
    "whole seconds": ("time", stamps("%Y-%m-%d %H:%M:%S")),
    "day first": ("time", stamps("%d/%m/%Y %H:%M:%S.%f")),
    "day first, over an ambiguous midnight": (
        "time",
        stamps("%d/%m/%Y %H:%M:%S.%f", "2024-02-01 23:59"),
    ),
    "month first, 12 hours": ("time", stamps("%m/%d/%Y %I:%M:%S.%f %p", "2024-02-01 23:59")),
    "dots and a decimal comma": ("Время", stamps("%d.%m.%y %H:%M:%S,%f")),
    "month names": ("time", stamps("%d-%b-%Y %H:%M:%S.%f")),
    "time of day": ("time", stamps("%H:%M:%S.%f")),
    "a colon before the fraction": ("time", stamps("%H:%M:%S:%f")),
    "the same after a date": ("time", stamps("%F %H:%M:%S:%f")),
    "minutes and seconds": ("time", stamps("%M:%S.%f")),
    "a unit in words": ("Time in ms", np.arange(4000) * 50),
    "a unit in camel case": ("TimeMs", np.arange(4000) * 50),
    "float32": ("t", (80_000 + np.arange(4000) / 20).astype(np.float32).astype(float)),
    "whole numeric seconds": ("Time", np.arange(7, 4007) // 20),
    "milliseconds": ("time_ms", np.arange(4000) * 50),
    "milliseconds since 1970": ("timestamp", 1_700_000_000_000 + np.arange(4000) * 50),
    "year first": ("time", stamps("%y/%m/%d %H:%M:%S.%f", "2021-06-03 23:59")),
    "a long name": ("Time 1 - default sample rate [s]", np.arange(4000) / 20),
    "only a unit": ("x-axis [ms]", np.arange(4000) * 50),
    "durations": ("time", pd.to_timedelta(86_300_000 + np.arange(4000) * 50, unit="ms")),
    "minutes": ("Time (min)", np.arange(4000) / 1200),
    "jitter": ("time", np.arange(4000) / 20 + np.random.default_rng(1).uniform(0, 0.02, 4000)),
}


@pytest.mark.parametrize(("title", "times"), TIMES.values(), ids=TIMES)
def test_the_rate_from_any_spelling_of_time(title, times):
    study = spectra(pd.DataFrame({title: times, "bow": NOISE}), window="10s")
    assert study.inputs[0]["rate"] == 20
    assert study.spectra["first_sample"].tolist() == list(range(0, 4000, 200))


@pytest.mark.parametrize(("rate", "decimals"), [(30, 2), (80, 2), (1024, 3), (12.5, 0)])
def test_rounded_times_are_not_gaps(rate, decimals):
    study = spectra(record(**{"time [s]": (np.arange(4000) / rate).round(decimals)}))
    assert study.inputs[0]["rate"] == pytest.approx(rate, rel=1e-3)
    assert len(study.spectra) == 20


def test_a_coarse_gauge_under_coarse_stamps_is_not_copies():
    frame = pd.DataFrame({"time": stamps("%F %T"), "bow": (NOISE * 0.3).round()})
    assert len(spectra(frame).spectra) == 20


def test_times_keep_their_meaning():
    def first(**times):
        return spectra(pd.DataFrame(times | {"bow": NOISE})).spectra["time"][0]

    assert (
        first(Date=stamps("%d.%m.%Y"), Time=stamps("%H:%M:%S.%f")) == "2024-03-15 23:59:10.350000"
    )
    assert first(t=stamps("%Y-%m-%dT%H:%M:%S.%f+03:00")) == "2024-03-15 20:59:10.350000Z"
    assert first(t=stamps("%m/%d/%Y %H:%M:%S.%f", "2024-02-01")) == "02/01/2024 00:00:00.000000"


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%d %H:%M:%S"])
def test_no_window_spans_a_gap(form):
    frame = pd.DataFrame({"time": stamps(form), "bow": NOISE}).drop(range(1100, 2900))
    study = spectra(frame)
    assert study.inputs[0]["rate"] == 20
    assert study.spectra["first_sample"].tolist() == [*range(0, 1000, 200), *range(1100, 2100, 200)]
    assert "1 gap" in study.read[0]


def test_a_clock_that_steps_back_ends_a_stretch():
    study = spectra(record(**{"time [s]": np.arange(4000) % 2100 / 20}))
    assert study.spectra["first_sample"].tolist() == [*range(0, 2000, 200), *range(2100, 3900, 200)]


@pytest.mark.parametrize(
    ("mark", "missing"), [("", []), ("NaN", []), (-9999, [-9999]), ("ERR", ["err"])]
)
def test_short_dropouts_are_bridged_and_long_ones_set_aside(mark, missing):
    frame, mended = record(**{"bow [kN]": (NOISE + 500).astype(object)}), NOISE + 500
    frame.iloc[[*range(250, 253), *range(630, 680)], 1] = mark
    mended[249:254] = np.linspace(mended[249], mended[253], 5)
    study = spectra(frame, missing=missing, features="periodogram")
    expected = signal.periodogram(np.delete(mended.reshape(20, 200), 3, axis=0), 20)[1]
    assert study.spectra.iloc[:, 4:].to_numpy() == pytest.approx(expected, abs=1e-9)
    assert study.rejected.values.tolist() == [["r.csv", 600, 30.0, "bow [kN]", "dropout"]]


@pytest.mark.parametrize("mark", ["", "NaN", "ERR"])
def test_a_record_that_begins_with_a_long_dropout(mark, write):
    values = [mark] * 600 + NOISE[600:].tolist()
    study = spectra(pd.DataFrame({"at": stamps("%F %T.%f"), "bow": values}), missing="ERR")
    assert study.rejected["first_sample"].tolist() == [0, 200, 400]
    if mark:
        bare = write("bare.csv", "\n".join(map(str, values[550:])))
        assert fcmsim.spectra(bare, window=200, rate=20, missing="ERR").inputs[0]["rows"] == 3450


def test_heavy_loss_of_rows_is_not_a_lower_rate():
    lost = (np.arange(4000) > 2000) & (np.random.default_rng(0).random(4000) < 0.2)
    study = spectra(record()[~lost])
    assert study.inputs[0]["rate"] == 20
    assert study.spectra["first_sample"].tolist() == list(range(0, 2000, 200))


def test_empty_rows_in_a_record_without_times(write):
    lines = [
        *map(str, NOISE[:300]),
        "",
        *map(str, NOISE[300:450]),
        *[""] * 50,
        *map(str, NOISE[500:900]),
    ]
    study = fcmsim.spectra(write("r.csv", "\n".join(["x", *lines])), window=200, rate=20)
    assert study.spectra["time"].tolist() == [0, 10, 25, 35]


def changing(second):
    return record(**{"time [s]": np.append(np.arange(1500) / 20, 75 + np.arange(2500) / second)})


def test_the_times_can_be_ignored():
    assert len(spectra(changing(40), time="none", rate=20).spectra) == 20


def test_a_few_lost_rows_are_a_dropout():
    study = spectra(record().drop([250, 251]))
    assert study.spectra["time"].tolist() == list(range(0, 200, 10))
    assert study.spectra["first_sample"].tolist()[:3] == [0, 200, 398]
    assert "2 missing samples bridged" in study.read[0]


@pytest.mark.parametrize("features", [name for name in FEATURES if name != "auto"])
def test_a_stuck_gauge_is_set_aside(features):
    frame = record(midship=np.where((np.arange(4000) >= 400) & (np.arange(4000) < 700), 3.3, NOISE))
    study = spectra(frame, channel=["BOW", "midship"], features=features)
    assert study.rejected[["first_sample", "channel", "reason"]].values.tolist() == [
        [400, "midship", "stuck gauge"],
        [600, "midship", "stuck gauge"],
    ]
    assert np.isfinite(study.spectra.iloc[:, 4:]).all(axis=None)


@pytest.mark.parametrize("overlap", [0.5, "50%", "5s", 100])
def test_overlap(overlap):
    assert spectra(record(), overlap=overlap).spectra["first_sample"].tolist() == list(
        range(0, 3801, 100)
    )


def test_windows_never_span_files_and_stop_at_the_maximum():
    for name in "ab":
        record()[:500].to_csv(f"{name}.csv", index=False)
    found = fcmsim.spectra(["a.csv", "b.csv"], window=200, max_windows=3).spectra
    assert found[["file", "first_sample"]].values.tolist() == [
        ["a.csv", 0],
        ["a.csv", 200],
        ["b.csv", 0],
    ]


def test_unused_columns_are_named_even_if_the_times_title_contains_them():
    assert "not used: m, s." in spectra(record(m=NOISE, s=NOISE), channel="bow").read[0]


def test_only_a_table_is_advised_to_exclude_a_column():
    frame = record(**{"bow [kN]": [*NOISE[:-1], "OVER"]})
    with pytest.raises(fcmsim.InputError, match=r"`missing`\.$"):
        fcmsim.spectra(frame, window=200)
    with pytest.raises(fcmsim.InputError, match="`exclude`"):
        fcmsim.cluster(frame, K=2)


def test_channels_are_joined_window_by_window():
    frame = record(midship=NOISE[::-1])
    both, bow, midship = (
        spectra(frame, channel=c).spectra for c in ("bow,Midship", "bow [kN]", "midship")
    )
    assert np.array_equal(both.iloc[:, 4:], np.hstack([bow.iloc[:, 4:], midship.iloc[:, 4:]]))


@pytest.mark.parametrize("cycles", [20, 100], ids=["inside", "nyquist"])
def test_a_cosine_shows_its_amplitude(cycles):
    x = 3 * np.cos(2 * np.pi * cycles / 200 * np.arange(400))
    found = fcmsim.spectra(x, rate=20, window=200, features="amplitude").spectra
    assert found.iloc[0, cycles - 101] == pytest.approx(3, rel=1e-3)


@pytest.mark.parametrize("length", [200, 125])
def test_features_against_scipy(length):
    def ours(name):
        return spectra(record(), window=length, features=name).spectra.iloc[:, 4:].to_numpy()

    windows = NOISE.reshape(-1, length)
    tapered = signal.periodogram(windows, 20, "hann", detrend="linear")[1]
    power = signal.periodogram(windows, 20, "hann", detrend="linear", scaling="spectrum")[1]
    first = windows[0] - windows[0].mean()
    lagged = np.correlate(first, first, "full")[length - 1 :]
    assert ours("periodogram") == pytest.approx(signal.periodogram(windows, 20)[1], abs=1e-12)
    assert ours("amplitude")[:, 1:-1] == pytest.approx(np.sqrt(2 * power)[:, 1:-1])
    assert 10 ** (ours("db") / 10) == pytest.approx(tapered, abs=2e-7)
    assert 10 ** (ours("bands")[:, :5] / 10) == pytest.approx(tapered[:, 1:6], abs=2e-7)
    assert ours("autocorrelation")[0] == pytest.approx(lagged[1 : length // 2 + 1] / lagged[0])


def test_bands_ignore_unit_offset_and_drift():
    plain = spectra(record(), window=1000).spectra.iloc[:, 4:].to_numpy()
    other = spectra(record(**{"bow [kN]": 1e-9 * (NOISE + 300 + np.arange(4000))}), window=1000)
    assert other.spectra.iloc[:, 4:].to_numpy() == pytest.approx(plain - 180)
    assert 45 <= plain.shape[1] <= 50


def test_formats_that_state_their_rate(write):
    rows = list(zip(stamps("%Y-%m-%d %H:%M:%S.%f"), NOISE, strict=True))
    toa5 = ['"TOA5","7","CR1000"', '"TIMESTAMP","RECORD","bow"', '"TS","RN","kN"', '"","","Smp"']
    write("r.dat", "\r\n".join([*toa5, *(f'"{t}",{i + 900},{x}' for i, (t, x) in enumerate(rows))]))
    lvm = [
        "LabVIEW Measurement\t",
        "Separator\tTab",
        "Decimal_Separator\t,",
        "***End_of_Header***\t",
        "\t",
    ]
    lvm += ["Channels\t1\t", "Y_Unit_Label\tkN\t", "Delta_X\t0,05\t", "X_Value\tbow\tComment"]
    write("r.lvm", "\n".join([*lvm, *(f"\t{x}".replace(".", ",") for x in NOISE)]))
    with TdmsWriter("r.tdms") as writer:
        writer.write_segment(
            [ChannelObject("hull", "bow", NOISE, {"wf_increment": 0.05, "unit_string": "kN"})]
        )
    savemat("r.mat", {"bow": NOISE, "Fs": 20})
    pd.DataFrame({"bow": NOISE}, pd.to_datetime([t for t, _ in rows])).to_parquet("r.parquet")
    pd.DataFrame({"at": pd.to_datetime([t for t, _ in rows]), "bow": NOISE}).to_excel(
        "r.xlsx", index=False
    )
    expected = spectra(record(), window="10s").spectra.iloc[:, 3:]
    for suffix in ("dat", "lvm", "tdms", "mat", "parquet", "xlsx"):
        found = fcmsim.spectra(f"r.{suffix}", window="10s").spectra.iloc[:, 3:]
        assert found.to_numpy() == pytest.approx(expected.to_numpy())
    assert fcmsim.spectra("r.lvm", window="10s").inputs[0]["channels"] == ["bow [kN]"]
    write("two.lvm", Path("r.lvm").read_text() + "\n" + "\n".join([*lvm[4:], "\t1,5"]))
    with pytest.raises(fcmsim.InputError, match="another segment"):
        fcmsim.spectra("two.lvm", window="10s")


def test_a_rate_given_by_the_user():
    assert spectra(record()[["bow [kN]"]], rate=20).spectra["time"][1] == 10
    assert (
        spectra(pd.DataFrame({"time": np.arange(4000) * 50, "bow": NOISE}), rate=20).spectra[
            "time"
        ][1]
        == 10
    )
    assert (
        spectra(record().set_axis(["clock", "bow"], axis=1), time="clock").inputs[0]["rate"] == 20
    )


@pytest.mark.parametrize(
    ("frame", "flags", "words"),
    [
        (record(midship=NOISE), "", ["--channel", "bow [kN], midship"]),
        (record(midship=NOISE), "--channel stern", ["'stern'", "bow [kN], midship"]),
        (record()[:500], "", ["500 samples", "2 windows of 200", "3 needed"]),
        (record()[:50], "", ["50 samples", "0 windows of 200"]),
        (record()[["bow [kN]"]], "", ["--rate"]),
        (record(), "--rate 100", ["20 Hz", "100"]),
        (
            record(**{"time [s]": stamps("%F %T.%f")}).sample(frac=1, random_state=0),
            "",
            ["do not run forward"],
        ),
        (changing(40), "", ["rate changes from 20 to 40 Hz", "--time none"]),
        (changing(10), "", ["rate changes from 20 to 10 Hz"]),
        (changing(22), "", ["rate changes from 20 to 22 Hz"]),
        (changing(25).round({"time [s]": 0}), "", ["rate changes"]),
        (record().loc[np.arange(2000).repeat(2)], "", ["2 rows for each time", "copies"]),
        (
            record(**{"time [s]": np.arange(4000) // 2 / 10, "sensor": ["A", "B"] * 2000}),
            "",
            ["2 rows for each time", "sensor"],
        ),
        (record(**{"time [s]": stamps("%M:%S", rate=1)}), "", ["ambiguous", "--time none"]),
        (pd.DataFrame({"time": 45_000.5 + np.arange(4000) / 24, "bow": NOISE}), "", ["ambiguous"]),
        (record(at="noon"), "--time at", ["'noon'", "--rate"]),
        (record(), "--overlap 10s", ["--overlap"]),
        (record(), "--window 1e8h", ["over 100,000,000 samples at 20 Hz"]),
        (record(), "--columns bow", ["--channel"]),
        (pd.DataFrame({"time": np.arange(4000) * 50, "bow": NOISE}), "", ["ambiguous", "--rate"]),
        (
            pd.DataFrame({"time": 45_000 + np.arange(4000) / 86_400, "bow": NOISE}),
            "",
            ["ambiguous"],
        ),
        (record(**{"bow [kN]": [*NOISE[:-1], "OVER"]}), "", ["line 4001", "'OVER'", "--missing"]),
        (record(**{"time [s]": [*stamps("%F %T.%f")[:-1], "soon"]}), "", ["line 4001", "'soon'"]),
    ],
)
def test_refused_records(refused, frame, flags, words):
    frame.to_csv("r.csv", index=False)
    refused(f"cluster r.csv --window 200 --K 3 {flags}", *words)


def test_a_record_with_nothing_but_times(write, refused):
    write("r.csv", "time,bow\n" + "".join(f"{i / 10},\n" for i in range(50)))
    refused("spectra r.csv --window 10", "no column of numbers besides its times")


def test_a_slow_channels_value_holds_for_ten_minutes():
    logged, asked = np.array([100.0, 2000]), np.array([99.0, 100, 700, 701, 2000])
    speed = EMPTY.then(logged, logged, np.array([12.0, 14]))
    np.testing.assert_array_equal(speed.at(asked, asked), [np.nan, 12, 12, np.nan, 14])
