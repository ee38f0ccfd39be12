"""`watch`: the same windows as `predict`, however the bytes arrive and whenever it is stopped."""

import gzip
import json
import shutil
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fcmsim
from fcmsim import load, watch
from fcmsim.app.cli.main import cli
from fcmsim.monitor.history import windows as stored
from fcmsim.monitor.live import reader, recorder
from fcmsim.monitor.live.feed import Feed
from tests.conftest import ROOT
from tests.monitor.live.conftest import age, append, assert_as_predicted, text

FIELDS = {"file", "first_sample", "time", "cluster", "name", "membership", "unfamiliar"}


def test_pieces_of_any_size_give_what_predict_gives(model, log, once):
    content, lines = text(log), []
    cuts = np.sort(np.random.default_rng(0).integers(len(content), size=14))
    for first, last in zip([0, 9, *cuts], [9, *cuts, None], strict=True):
        append("log.csv", content[first:last])
        lines += once("log.csv")
    age("log.csv")
    assert once("log.csv") == []
    assert_as_predicted(model, "log.csv", ("memberships", "alarms", "summary", "availability"))
    assert [line["first_sample"] for line in lines] == list(range(0, 5900, 100))
    assert {*FIELDS, "reason", "alarm"} <= lines[0].keys()
    usable = pd.DataFrame([line for line in lines if line["cluster"]])
    assert usable["name"].tolist() == load(Path("h")).memberships["name"].tolist()
    assert [lines[i]["alarm"] for i in (25, 33, 50)] == ["overload", "step", "gauge lost"]


@pytest.mark.parametrize(
    ("module", "step"), [(stored, "write"), (recorder, "save"), (reader, "save")]
)
def test_a_stop_within_any_step_loses_nothing(model, log, once, monkeypatch, module, step):
    def stop(*args, **keywords):
        original(*args, **keywords)
        raise KeyboardInterrupt

    content, original = text(log), getattr(module, step)
    append("log.csv", content[:50_000])
    lines = once("log.csv")
    append("log.csv", content[50_000:])
    age("log.csv")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(module, step, stop)
        watch(model, "log.csv", out="h", once=True, on_line=lines.append)
    lines += once("log.csv")
    assert [line["first_sample"] for line in lines] == list(range(0, 5900, 100))
    assert_as_predicted(model, "log.csv")


@pytest.mark.parametrize("seed", range(3))
def test_any_cut_into_polls_gives_the_windows_and_alarms_of_predict(seed):
    """Each poll is a new run. The log has a gap, a clock that is set, and faults at random."""
    rng, overlap = np.random.default_rng(seed), seed % 2 / 2
    training = fcmsim.simulate(minutes=10, rate=20)[0]
    model = fcmsim.cluster(training, channel="bow,midship", window="5s", K=2, overlap=overlap)
    log = fcmsim.simulate(minutes=4, rate=20, seed=seed + 1)[0]
    spike, tone, stuck, gap = rng.permutation([500, 1300, 2100, 3900]) + rng.integers(100, size=4)
    log.iloc[spike, 1] += 9000
    log.iloc[tone : tone + 600, 2] += 300 * np.sin(2.2 * np.arange(600))
    log.iloc[stuck : stuck + 600, 1] = 3
    log.iloc[3400:, 1] += 900
    stamps = pd.to_datetime(
        log.pop("time [s]") + 8e8 * (log.index >= 3400), unit="s", origin="2000"
    )
    content, lines = text(log.assign(at=stamps.dt.round("ms")).drop(range(gap, gap + 130))), []
    for piece in np.split(
        np.frombuffer(content, np.uint8), np.sort(rng.integers(len(content), size=7))
    ):
        append("log.csv", piece.tobytes())
        if rng.random() < 0.3:
            shutil.rmtree(f"h/{reader.FOLDER}", ignore_errors=True)
        watch(model, "log.csv", out="h", once=True, on_line=lines.append)
    age("log.csv")
    watch(model, "log.csv", out="h", once=True, on_line=lines.append)

    whole = assert_as_predicted(model, "log.csv")
    assert {"overload", "step", "gauge lost", "unfamiliar"} <= {line["alarm"] for line in lines}
    printed = pd.DataFrame([line for line in lines if line["cluster"]])
    for column in ("first_sample", "time", "cluster", "unfamiliar", "score", "reason", "alarm"):
        ours, theirs = (t[column].astype(object).fillna("") for t in (printed, whole.memberships))
        assert ours.tolist() == pytest.approx(theirs.tolist()), column


@pytest.mark.parametrize(("old", "new"), [('"gaps":', '"holes":'), ("}", ""), ('["0.', '["9.')])
def test_a_checkpoint_that_does_not_fit_is_not_used(model, log, once, monkeypatch, old, new):
    append("log.csv", text(log[:1050]))
    lines = once("log.csv")
    (path := Path("h", reader.FOLDER, "1")).write_text(path.read_text().replace(old, new))
    taken, take = [], Feed.take
    monkeypatch.setattr(Feed, "take", lambda feed, piece: taken.append(piece) or take(feed, piece))
    append("log.csv", text(log[1050:1500], header=False))
    lines += once("log.csv")
    assert b"".join(taken) == text(log[:1500])
    assert [line["first_sample"] for line in lines] == list(range(0, 1500, 100))


def test_a_line_that_was_not_printed_is_given_by_the_next_run(model, log, once):
    append("log.csv", text(log))
    with pytest.raises(ZeroDivisionError):
        watch(model, "log.csv", out="h", once=True, on_line=lambda line: 1 / 0)
    assert len(once("log.csv")) == 59


def test_it_is_read_while_it_runs_and_survives_a_kill(model, log, once, run):
    content = text(log)
    append("log.csv", content[:40_000])
    command = [sys.executable, "-m", "fcmsim", "watch", model, "log.csv", "--out", "h"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert json.loads(process.stdout.readline())["first_sample"] == 0
            append("log.csv", content[40_000:80_000])
            while json.loads(process.stdout.readline())["first_sample"] < 3500:
                pass
            assert len(load(Path("h")).memberships) > 35
            run("report h")
            assert "Another watch" in run(f"watch {model} log.csv --out h --once", code=1).stderr
        finally:
            process.kill()
    assert "overload" in Path("h/report.html").read_text()
    append("log.csv", content[80_000:])
    age("log.csv")
    once("log.csv")
    assert_as_predicted(model, "log.csv")


def test_what_was_read_is_not_read_again(log, once, monkeypatch):
    append("log.csv", text(log[:3000]))
    once("log.csv")
    append("log.csv", text(log[3000:5000], header=False))
    age("log.csv")
    once("log.csv")  # takes it to have ended
    taken, take = [], Feed.take
    monkeypatch.setattr(Feed, "take", lambda feed, piece: taken.append(piece) or take(feed, piece))
    append("log.csv", rest := text(log[5000:], header=False))
    once("log.csv")
    assert b"".join(taken) == rest


def test_a_folder_of_any_formats_with_bad_files(model, log, run):
    Path("in").mkdir()
    append("in/1.csv", text(log[:2000]))
    append("in/2.csv.gz", gzip.compress(text(log[2000:3300])))
    log[3300:].to_parquet("in/3.parquet")
    bad = {"bad.csv": b"no\x00thing", "empty.csv": b"", "x.npy": b"1", "4.csv.part": text(log)}
    for name, content in bad.items():
        append(f"in/{name}", content)
    said = run(f"watch {model} in --out h --once", code=3).stderr
    assert said.count("Skipped") == 3
    assert_as_predicted(model, ["in/1.csv", "in/2.csv.gz", "in/3.parquet"], ["memberships"])
    assert load(Path("h")).alarms.query("alarm == 'unread'")["file"].tolist() == [
        "bad.csv",
        "x.npy",
    ]
    assert run(f"watch {model} in --out h --once").output == ""
    append("in/empty.csv", text(log[:200]))
    assert len(run(f"watch {model} in --out h --once").stdout.splitlines()) == 2


@pytest.mark.parametrize("source", ["in/log.csv", "in"])
@pytest.mark.parametrize("way", ["rename", "copy"])
def test_a_rotated_log(log, once, source, way):
    Path("in").mkdir()
    append(path := Path("in/log.csv"), text(log[:1050]))
    lines = once(source)
    append(path, text(log[1050:2000], header=False))
    if way == "rename":
        path.rename("in/log.csv.1")
    else:
        append("in/log.csv.1", path.read_bytes())
        lines += once(source)
    path.write_bytes(text(log[2000:3000]))
    lines += once(source)
    append("in/log.csv.2.gz", gzip.compress(Path("in/log.csv.1").read_bytes()))
    Path("in/log.csv.1").unlink()
    lines += once(source)
    found = load(Path("h")).memberships
    assert [line["time"] for line in lines] == found["time"].tolist() == list(range(0, 150, 5))
    assert found["file"].unique().tolist() == ["log.csv", "log.csv#2"]


@pytest.mark.parametrize("line", [40, 700])
@pytest.mark.parametrize("junk", [b"1,2,3,4,5", b"35.05,1#\xff,2", b'"', b"\0\0\0"])
def test_a_garbled_line_is_left_out(model, log, run, line, junk):
    lines = text(log[:1200]).split(b"\n")
    append("log.csv", b"\n".join([*lines[:line], junk, *lines[line + 1 :]]))
    result = run(f"watch {model} log.csv --out h --once")
    assert len(load(Path("h")).memberships) == 12, result.stderr
    assert not junk.strip(b"\0") or f"line {line + 1}" in result.stderr


def test_garbled_lines_in_a_short_file_are_left_out(log, once):
    lines = text(log[:300]).split(b"\n")
    lines[40] = lines[250] = b"1,2,3,4,5"
    append("log.csv", b"\n".join(lines) + b"15,1#")
    assert [line["first_sample"] for line in once("log.csv")] == [0, 99, 199]
    append("log.csv", b"\n" + text(log[301:400], header=False))
    once("log.csv")  # reads it all again
    assert load("h").read[0].endswith(" 3 bad lines left out.")


def test_a_log_that_turns_into_something_else_is_given_up_once(model, log, run, monkeypatch):
    monkeypatch.setattr(reader, "MAX_CONSECUTIVE", 5)
    append("log.csv", text(log[:1000]) + b"1,2,3,4,5\n" * 9)
    result = run(f"watch {model} log.csv --out h --once", code=3)
    assert [json.loads(line)["alarm"] for line in result.stdout.splitlines()] == [None] * 10 + [
        "unread"
    ]
    assert result.stderr.count("Skipped the rest") == 1
    append("log.csv", b"1,2,3,4,5\n")
    assert run(f"watch {model} log.csv --out h --once").output == ""


def test_a_wrong_channel_can_be_mended(model, log, once):
    append("log.csv", text(log.rename(columns={"bow [um/m]": "fore [um/m]"})))
    assert [line["alarm"] for line in once("log.csv")] == ["unread"]
    assert len(once("log.csv", channel="fore")) == 59


def test_standard_input_that_is_piped_again(model, log):
    printed = ""
    for rows in (2050, len(log)):
        words = ["watch", str(model), "-", "--out", "h"]
        printed += CliRunner().invoke(cli, words, text(log[:rows]), catch_exceptions=False).stdout
    assert len(printed.splitlines()) == 59
    append("stdin", text(log))
    assert_as_predicted(model, "stdin")


def test_a_source_that_falls_silent(model, log, run, monkeypatch):
    Path("in").mkdir()
    append("in/a.csv", text(log[:2400]))
    line, now = f"watch {model} in --out h --once", time.time()
    run(line)
    monkeypatch.setattr(time, "time", lambda: now + 200)
    run(line)
    assert json.loads(run(f"{line} --silence 3min", code=3).stdout)["alarm"] == "silent"
    monkeypatch.setattr(time, "time", lambda: now + 400)
    run(line, code=3)
    (alarm,) = load(Path("h")).alarms.to_dict("records")
    assert (alarm["alarm"], alarm["seconds"]) == ("silent", pytest.approx(400, abs=30))
    run("report h")


def test_windows_keep_the_rules_that_they_were_judged_by(log, once):
    append("log.csv", text(log[:1000]))
    once("log.csv", threshold=1e-3)
    append("log.csv", text(log[1000:2000], header=False))
    once("log.csv", threshold=1e3)
    assert load(Path("h")).memberships["unfamiliar"].tolist() == [True] * 10 + [False] * 10


def test_a_period_needs_times_that_go_on_from_file_to_file(log, once):
    for name, part in (("1.csv", log[:300]), ("2.csv", log[300:600])):
        append(name, text(part))
    once("*.csv")
    assert load("h", since=10, until=20).memberships["time"].tolist() == [10, 15]
    append("3.csv", text(log[:400] + 1))
    once("*.csv")
    with pytest.raises(fcmsim.InputError, match="each file by itself"):
        load("h", since=10)


def test_a_model_in_format_1(run):
    old = ROOT / "tests/stored/format1"
    printed = run(f"watch {old}/cluster-record {old}/new-log.csv.gz --out h --once").stdout
    expected = pd.read_csv(old / "predict-record/memberships.csv")["cluster"].tolist()
    assert [json.loads(line)["cluster"] for line in printed.splitlines()] == expected
    assert load(Path("h")).memberships["cluster"].tolist() == expected


def test_mistakes(model, run, refused, write, iris_csv):
    write("log.csv", "")
    refused(f"watch {model} log.csv", "--out")
    refused(f"watch {model} gone.csv --out h --once", "gone.csv")
    refused(f"watch {model} log.csv --out . --once", "other files")
    refused(f"watch {model} log.csv --out h --limit aft=1", "aft")
    run(f"cluster {iris_csv} --K 3 --out t")
    refused("watch t log.csv --out h", "table")
    run(f"watch {model} log.csv --out h --once")
    refused(
        f"watch {ROOT}/tests/stored/format1/cluster-record log.csv --out h --once", "another model"
    )
    refused("verify h", "history")
    run("report h")
    assert load(Path("h")).memberships.empty
    sqlite3.connect("h/history.sqlite").execute("PRAGMA user_version = 9").connection.close()
    assert "newer" in run("report h", code=2).stderr


@pytest.mark.parametrize("names", [["31-01.csv", "01-02.csv"], ["log9.parquet", "log10.parquet"]])
def test_files_that_arrive_together_are_taken_in_order(log, once, names):
    stamps = pd.Timestamp("2026-01-31 23:58") + pd.to_timedelta(log["time [s]"], unit="s")
    dated = log.drop(columns="time [s]").assign(time=stamps)
    Path("in").mkdir()
    for name, part in zip(names, (dated[:3300], dated[3330:]), strict=True):
        (part.to_csv if name.endswith("csv") else part.to_parquet)(Path("in", name), index=False)
    lines = once("in")
    assert list(dict.fromkeys(line["file"] for line in lines)) == names
    assert "step" in [line["alarm"] for line in lines]


def test_a_log_that_was_packed_as_it_was_rotated_is_read_to_its_end(model, log, once, run):
    append("log.csv", text(log[:1000]))
    once("log.csv")
    Path("log.csv.1.gz").write_bytes(gzip.compress(text(log[:3000])))
    Path("log.csv").write_bytes(text(log[3000:3200]))
    assert "overload" in [line["alarm"] for line in once("log.csv")]
    Path("log.csv").write_bytes(text(log[:200] + 0.5))
    assert "nowhere in its folder" in run(f"watch {model} log.csv --out h --once").stderr


@pytest.mark.parametrize("name", ["old.csv", "log.csv.1.gz"])
def test_a_rotated_log_whose_rest_cannot_be_read_is_an_alarm(log, once, monkeypatch, name):
    monkeypatch.setattr(reader, "MAX_CONSECUTIVE", 5)
    append("log.csv", text(log[:500]))
    once("log.csv")
    garbled = text(log[:1000]) + b"1,2,3,4,5\n" * 9
    cut_short = gzip.compress(text(log[:2000]))[:-999]
    append(name, cut_short if name.endswith(".gz") else garbled)
    Path("log.csv").write_bytes(text(log[2000:2200]))
    lines = once("log.csv") + once("log.csv")
    assert [line["file"] for line in lines if line["alarm"] == "unread"] == ["log.csv"]
    assert [line["file"] for line in lines[-2:]] == ["log.csv#2"] * 2
