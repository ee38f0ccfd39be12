"""What loggers and disks do to a log. Every window is judged once, or an alarm says why not."""

import errno
import gzip
import os
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from fcmsim import load, watch
from fcmsim.common.config import resolve
from fcmsim.monitor.history import records
from fcmsim.monitor.live import follower, positions, reader
from fcmsim.monitor.live import watch as watching
from fcmsim.monitor.settings import Watch
from tests.monitor.live.conftest import age, append, text

LOG = Path("log.csv")


@pytest.fixture
def short(log):
    """Twelve windows, with an overload in the sixth."""
    return log[2000:3200]


def assert_all_once(lines, count=12):
    times = [line["time"] for line in lines if line["cluster"] is not None]
    with closing(sqlite3.connect("h/history.sqlite")) as db:
        stored = db.execute("SELECT start FROM windows WHERE cluster ORDER BY record, id")
        assert times == [start for (start,) in stored]
    assert len(times) == count
    assert np.diff(times).min() > 4.9
    assert {"overload", "unread"} & {line["alarm"] for line in lines} == {"overload"}


def unread(lines):
    return [line["reason"] for line in lines if line["alarm"] == "unread"]


@pytest.mark.parametrize(("keeps_place", "cut"), [(False, 9), (True, 0)])
def test_copytruncate_with_no_new_header(short, once, keeps_place, cut, monkeypatch):
    for module in (positions, reader):  # so that the hole is longer than a piece
        monkeypatch.setattr(module, "MAX_READ", 4000)
    content, end = text(short), len(text(short[:400])) + cut
    append(LOG, content[: end - 500])
    lines = once(LOG)
    append("log.csv.1", content[:end])
    LOG.write_bytes(bytes(end * keeps_place) + content[end:])
    lines += once(LOG)
    assert_all_once(lines, 11 if cut else 12)  # the line that was cut in two is left out
    assert load("h").extremes["least"].item() == short.iloc[:, 1].min()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_preallocated_file(short, once, encoding):
    content, lines = text(short).decode().encode(encoding), []
    LOG.write_bytes(bytes(len(content) + 5000))
    for share in (0, 0.301, 0.7, 1):
        with LOG.open("r+b") as file:
            file.write(content[: int(share * len(content)) // 2 * 2])
        lines += once(LOG)
    assert_all_once(lines)


def test_nul_bytes_after_a_power_cut(short, once):
    append(LOG, text(short[:401])[:-12] + bytes(4096))
    lines = once(LOG)
    append(LOG, text(short[500:], header=False))
    assert_all_once(lines + once(LOG), 11)


@pytest.mark.parametrize(("name", "padded"), [("log.csv", False), ("log.csv.gz", True)])
def test_a_file_that_is_copied_over_itself(short, once, name, padded):
    pack = gzip.compress if name.endswith("gz") else bytes
    whole, lines = pack(text(short)), []
    for content in (pack(text(short[:800])), b"", whole[:3000].ljust(padded * len(whole), b"\0")):
        Path(name).write_bytes(content)
        lines += once(name)
    Path(name).write_bytes(whole)
    assert_all_once(lines + once(name))


def test_a_new_log_under_a_long_header_is_no_copy(short, once):
    header = b"# the same in every file of this logger\n" * 50
    LOG.write_bytes(header + text(short[:800]))
    lines = once(LOG)
    LOG.write_bytes(header + text(short[800:]))
    assert_all_once(lines + once(LOG))


@pytest.mark.parametrize(("factor", "first"), [(2, 800), (0.5, 30), (1.05, 800)])
def test_a_passing_change_of_rate(log, once, factor, first):
    log = log[:3000].copy()
    steps = np.full(len(log), 0.05)
    steps[first : first + 400] *= factor
    log["time [s]"] = steps.cumsum().round(4)
    append(LOG, text(log))
    lines = once(LOG)
    assert [reason[:9] for reason in unread(lines)] == ["log.csv: "]
    assert "overload" in [line["alarm"] for line in lines]
    judged = [line["first_sample"] for line in lines if line["cluster"] is not None]
    assert not [start for start in judged if first + 200 < start < first + 350]
    assert len(judged) >= 23


@pytest.mark.parametrize(
    "names",
    [["log.csv.2.gz", "log.csv.1.gz"], ["log-8.csv", "log-9.csv"]],
)
def test_two_rotations_between_polls(short, once, names):
    append("log.csv.3", text(short + 1))  # from before the watch began
    append(LOG, text(short[:250]))
    age("log.csv.3")
    os.utime(LOG, (1.1e9, 1.1e9))
    lines = once(LOG)
    for name, part in zip(names, (short[:400], short[400:800]), strict=True):
        append(name, (gzip.compress if name.endswith("gz") else bytes)(text(part)))
    append("log2.csv", text(short + 2))  # another logger's
    LOG.write_bytes(text(short[800:]))
    assert_all_once(lines + once(LOG) + once(LOG))


def test_rotations_after_the_log_was_seen_empty(short, once):
    append(LOG, b"")
    age(LOG)
    lines = once(LOG)
    append("log.csv.2", text(short[:400]))
    append("log.csv.1", text(short[400:800]))
    LOG.write_bytes(text(short[800:]))
    lines += once(LOG)
    Path("log.csv.2").rename("log.csv.3")
    Path("log.csv.1").rename("log.csv.2")
    assert once(LOG) == []
    assert_all_once(lines)


def test_a_log_that_was_a_mere_header_is_known_by_its_inode(model, short, monkeypatch):
    def rotate():
        append(LOG, text(short[:800], header=False))
        LOG.rename("old")
        append(LOG, text(short[800:]))

    append(LOG, text(short[:0]))
    assert_all_once(polling(model, monkeypatch, rotate))


def test_a_garbled_log_that_is_packed_before_it_gave_a_window(model, short, monkeypatch):
    def pack():
        append("in/log.csv.gz", gzip.compress(Path("in/log.csv").read_bytes()))
        age("in/log.csv.gz")
        Path("in/log.csv").unlink()

    Path("in").mkdir()
    append("in/log.csv", text(short[:40]) + b"1,2,3,4,5\n" + text(short[41:250], header=False))
    polling(model, monkeypatch, pack, source="in")
    assert load("h").memberships["file"].tolist() == ["log.csv"] * 2


def test_a_truncated_log_ends_once_it_is_plainly_no_copy(short, once):
    append(LOG, text(short[:800]))
    lines = once(LOG)
    shutil.rmtree(f"h/{reader.FOLDER}")
    LOG.write_bytes(b"")  # as a copy over it would begin
    assert once(LOG) == []
    LOG.write_bytes(text(short[800:]))
    assert_all_once(lines + once(LOG))
    assert load("h").memberships["file"].unique().tolist() == ["log.csv", "log.csv#2"]


def test_a_packed_file_that_is_cut_short_and_then_completed(short, once):
    packed = gzip.compress(text(short))
    append("a.csv.gz", packed[: len(packed) * 7 // 10])
    lines = once("a.csv.gz")
    assert "overload" in [line["alarm"] for line in lines]
    assert "a.csv.gz" in unread(lines)[0]
    assert once("a.csv.gz") == []
    Path("a.csv.gz").write_bytes(packed)
    assert_all_once([line for line in lines if line["alarm"] != "unread"] + once("a.csv.gz"))


def test_old_files_that_are_packed_or_renamed_later(short, once, monkeypatch):
    monkeypatch.setattr(records, "MAX_RECENT", 2)
    Path("in").mkdir()
    for i in range(12):
        append(f"in/{i:02}.csv", text(short[100 * i : 100 * i + 100]))
    lines = once("in")
    for path in (Path("in/00.csv"), Path("in/01.csv")):
        append(f"{path}.gz", gzip.compress(path.read_bytes()))
    Path("in/00.csv").unlink()
    Path("in/02.csv").rename("in/old.csv")
    assert once("in") == []
    assert_all_once(lines)


def test_data_that_cannot_be_read_is_an_alarm_and_no_data_is_none(model, short, run):
    Path("in").mkdir()
    append("in/empty.csv", b"")
    append("in/header.csv", text(short[:0]))
    append("in/packed.csv.gz", gzip.compress(text(short[:0])))
    run(f"watch {model} in --out h --once")
    append("in/other.csv", text(short.set_axis(["time [s]", "a", "b"], axis=1)))
    append("in/garbled.csv", text(short[:300]) + b"1,2,3,4,5\n" * 120)
    run(f"watch {model} in --out h --once", code=3)
    alarms = load("h").alarms
    assert sorted(alarms[alarms["alarm"] == "unread"]["file"]) == ["garbled.csv", "other.csv"]
    append("in/third.npy", b"nothing")
    run(f"watch {model} in --out h --once --mute unread")


def test_a_file_that_was_unreadable_for_a_while(short, once, monkeypatch):
    def refuse(path, flags):
        raise OSError(errno.EIO, "Input/output error")

    lines = []
    for last in (300, 1200):
        LOG.write_bytes(text(short[:last]))
        with monkeypatch.context() as patch:
            patch.setattr(positions, "_shared", refuse)
            assert unread(once(LOG) + once(LOG)) == ["Cannot read log.csv: Input/output error."]
        lines += once(LOG)
    assert_all_once(lines)


def polling(model, monkeypatch, *events, source=LOG):
    """A `watch` that keeps running, with one event between each two polls."""
    events, lines = list(events), []

    def between_polls(seconds):
        if not events:
            raise KeyboardInterrupt
        events.pop(0)()

    monkeypatch.setattr(watching, "time", SimpleNamespace(**vars(time) | {"sleep": between_polls}))
    with pytest.raises(KeyboardInterrupt):
        watch(model, source, out="h", on_line=lines.append)
    return lines


def test_a_short_lock_is_no_alarm(model, short, monkeypatch):
    def locked(path, flags):
        raise PermissionError(errno.EACCES, "Permission denied")

    append(LOG, text(short))
    monkeypatch.setattr(follower, "LOOK_SECONDS", 0)
    shared = positions._shared
    monkeypatch.setattr(positions, "_shared", locked)
    unlock = lambda: monkeypatch.setattr(positions, "_shared", shared)  # noqa: E731
    assert_all_once(polling(model, monkeypatch, unlock))


@pytest.mark.parametrize("what", ["h", "h/history.sqlite-wal"])
def test_a_history_that_is_deleted_while_it_is_written(model, short, monkeypatch, what):
    append(LOG, text(short[:400]))
    lines = polling(
        model,
        monkeypatch,
        lambda: (shutil.rmtree if what == "h" else os.remove)(what),
        lambda: append(LOG, text(short[400:], header=False)),
    )
    assert_all_once(lines)


@pytest.mark.parametrize("how", ["stalls", "is stopped", "breaks"])
def test_the_unfinished_window_on_standard_input(model, short, how):
    pieces, lines = [text(short[:550]) + b"127.5,1"], []

    def read():
        if pieces:
            return pieces.pop()
        time.sleep(0.3 if how == "breaks" else 3)
        raise OSError(errno.EIO, "Input/output error")

    def give(new):
        lines.extend(new)
        if how == "is stopped" and len(lines) == len(new):
            raise KeyboardInterrupt
        if new[-1]["alarm"] == "overload" and how == "stalls":
            raise SystemExit

    silence = {"silence": "0.1s"} if how == "stalls" else {}
    settings = resolve(Watch, {"result": model, "sources": ["-"], "out": "h"} | silence)
    ending = {"stalls": SystemExit, "is stopped": KeyboardInterrupt, "breaks": ValueError}[how]
    with pytest.raises(ending):
        watching.watch(settings, give, print, read)
    assert (lines[-1]["first_sample"], lines[-1]["alarm"]) == (500, "overload")
    assert len(load("h").memberships) == 5


@pytest.mark.parametrize("source", ["in/log.csv", "in"])
def test_a_clock_that_is_set_back_leaves_silent_on(short, once, monkeypatch, source):
    Path("in").mkdir()
    append("in/log.csv", text(short[:300]))
    once(source)
    now = time.time()
    for seconds, alarms in ((-86_400, []), (-86_000, ["silent"]), (-200_000, ["silent"])):
        monkeypatch.setattr(time, "time", lambda seconds=seconds: now + seconds)
        assert [line["alarm"] for line in once(source)] == alarms


def test_on_windows_a_log_may_be_renamed_while_it_is_read(monkeypatch):
    """By a stand-in for Windows: only the request is checked."""
    asked = []
    create = lambda path, access, share, *_: asked.append(share) or os.open(path, 0)  # noqa: E731
    winapi = SimpleNamespace(GENERIC_READ=0, OPEN_EXISTING=3, CreateFile=create)
    monkeypatch.setitem(sys.modules, "_winapi", winapi)
    monkeypatch.setitem(sys.modules, "msvcrt", SimpleNamespace(open_osfhandle=lambda h, _: h))
    monkeypatch.setattr(positions, "sys", SimpleNamespace(platform="win32"))
    append(LOG, b"abc")
    assert positions.take_fingerprint(LOG) == (3, b"abc", b"abc")
    assert asked[0] & 4  # FILE_SHARE_DELETE
