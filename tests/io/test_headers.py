"""What a format's own header states is obeyed."""

import bz2
import sqlite3
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
from nptdms import ChannelObject, GroupObject, TdmsWriter
from scipy import sparse
from scipy.io import savemat, wavfile

import fcmsim
from tests.io import samples
from tests.io.samples import BOW, SECONDS, lvm
from tests.io.test_formats import VALUES, read

RMS = BOW.reshape(-1, 40).std(axis=1)


def spectra(name, **settings):
    return fcmsim.spectra(name, window=40, **settings)


def rms(name, **settings):
    return pytest.approx(spectra(name, **settings).spectra["rms"].to_numpy(), rel=1e-3)


def test_every_format_gives_the_same_record():
    for name in samples.write_all():
        study = spectra(name)
        assert study.inputs[0]["rate"] == 20, name
        assert study.spectra["rms"].to_numpy() == pytest.approx(RMS, rel=1e-3), name
    Path("r.h5").rename("r.bin")
    assert spectra("r.bin").inputs[0]["channels"] == ["bow [kN]"]


@pytest.mark.parametrize(
    ("x", "tags", "second_window"),
    [
        (SECONDS, {}, "2024-05-01 08:00:02.000000"),
        (SECONDS * 1000, {"X_Unit_Label": "ms"}, "2024-05-01 08:00:02.000000"),
        (
            [""] * 120,
            {"X_Unit_Label": "ms", "Delta_X": 50, "X0": 500},
            "2024-05-01 08:00:02.500000",
        ),
        (SECONDS + 3_791_181_100, {"Time_Pref": "Absolute"}, "2024-02-19 09:51:42.000000Z"),
        (SECONDS, {"Date": "1904/01/01"}, 2),
    ],
)
def test_labview_times(x, tags, second_window):
    study = spectra(lvm(x, **tags))
    assert (study.inputs[0]["rate"], study.spectra["time"][1]) == (20, second_window)


def test_a_labview_spectrum_is_no_record(refused):
    refused(f"spectra {lvm(X_Dimension='Frequency', X_Unit_Label='Hz')} --window 40", "frequency")


def tdms(*segments):
    with TdmsWriter("r.tdms") as writer:
        for objects in segments:
            writer.write_segment(objects)
    return "r.tdms"


def channel(name="bow", step=0.05, values=BOW):
    return ChannelObject("g", name, values, {"wf_increment": step})


def test_a_tdms_scale_on_the_group(refused):
    def group(kind):
        scale = {"Scale_Type": kind, "Linear_Slope": 3.0, "Linear_Y_Intercept": 0.0}
        stated = {f"NI_Scale[0]_{key}": value for key, value in scale.items()}
        return GroupObject("g", stated | {"NI_Number_Of_Scales": 1})

    assert rms(tdms([group("Linear"), channel()])) == 3 * RMS
    refused(f"spectra {tdms([group('Other'), channel()])} --window 40", "scale (Other)")


def test_a_tdms_file_that_was_cut_short():
    path = Path(tdms(*[[channel(), channel("stern")]] * 2))
    path.write_bytes(path.read_bytes()[: -8 * 75])
    study = spectra(path, channel="bow,stern")
    assert study.inputs[0]["rows"] == 165
    assert "cut short" in study.read[0]


def test_a_tdms_rate_that_changes_and_comes_back(refused):
    tdms([channel()], [channel(step=0.1)], [channel()])
    refused("spectra r.tdms --window 40", "10 and 20 Hz")


def test_tdms_segments_that_restate_only_their_offset():
    stated = {"wf_increment": 0.05, "wf_start_time": samples.START.to_numpy()}
    offsets = ({"wf_start_offset": seconds} for seconds in (0.0, 6.0))
    tdms(*([ChannelObject("g", "bow", BOW, stated | offset)] for offset in offsets))
    assert spectra("r.tdms").spectra["time"][0] == "2024-05-01 08:00:00.000000Z"


def test_names_that_differ_only_in_brackets():
    tdms([channel("Strain (bow)", 0.1), channel("Strain (mid)", values=2 * BOW)])
    assert rms("r.tdms", channel="Strain (mid)") == 2 * RMS
    frame = pd.DataFrame({"e(1,1)": BOW, "e(1,2)": 2 * BOW})
    assert rms(frame, channel="e(1,2)", rate=20) == 2 * RMS


def test_a_watched_folder_has_indexes_and_an_encoding_that_ends_in_16(run):
    Path("logs").mkdir()
    with TdmsWriter("logs/r.tdms", index_file=True) as writer:
        writer.write_segment([channel()])
    run("cluster logs/r.tdms --window 40 --K 2 --out m")
    done = run("watch m logs --once --out h")
    assert "tdms_index" not in done.stderr
    lines = [f"{t},{y}" for t, y in zip(SECONDS, BOW, strict=True)]
    lines[70] = "3.5,oops"
    Path("r.csv").write_text("\n".join(["time,bow", *lines, ""]))
    done = run("watch m r.csv --once --encoding iso8859-16 --out h2")
    assert len(done.stdout.splitlines()) >= 3


def test_sparse_arrays_structs_and_cells_in_mat(refused):
    savemat("t.mat", {"X": sparse.csc_array(VALUES)})
    assert read("t.mat").X.tolist() == VALUES
    savemat("t.mat", {"X": sparse.csc_array(VALUES), "gnd": [1, 1, 2, 2]})
    refused("cluster t.mat --K 2", "X, gnd")
    rows = [(f"n{i}", *row) for i, row in enumerate(VALUES)]
    savemat("t.mat", {"s": np.array(rows, [("name", "O"), ("x", "O"), ("y", "O")])})
    data = read("t.mat")
    assert (data.X.tolist(), data.labels["s.name"][3]) == (VALUES, "n3")
    savemat("t.mat", {"c": np.array([BOW, 2 * BOW, None], object)[:2], "t": SECONDS})
    assert rms("t.mat", channel="c{2}") == 2 * RMS


def test_a_matrix_beside_its_times_and_in_version_7_3():
    savemat("r.mat", {"t": SECONDS, "data": [BOW, 2 * BOW], "gains": [1, 2, 3]})
    assert rms("r.mat", channel="column2") == 2 * RMS
    assert "not read: gains" in spectra("r.mat", channel="column2").read[0]
    assert read(samples.mat_73("t.mat", X=VALUES)).X.tolist() == VALUES


def test_arff_with_quotes_sparse_rows_and_a_long_header(write):
    names = "".join(f"@attribute 'a\\'{i}' numeric\n" for i in range(600))
    dense = ",".join(["1.5"] * 600)
    rows = f"{dense},'ice, ridged' % so far\n{{1 2.5, 600 \"it's\"}}\n{{0 7}}\n"
    data = read(write("t.txt", f"@relation r\n{names}@attribute kind {{open,x}}\n@data\n{rows}"))
    assert (data.features[1], data.X[:, :2].tolist()) == ("a'1", [[1.5, 1.5], [0, 2.5], [7, 0]])
    assert data.labels["kind"].tolist() == ["ice, ridged", "it's", "open"]


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_netcdf_units_fills_and_times(form):
    with netCDF4.Dataset(samples.netcdf("r.nc", form), "a") as file:
        file["bow"][50:60] = np.ma.masked
    study = spectra("r.nc")
    assert study.rejected[["channel", "reason"]].values.tolist() == [["bow [kN]", "dropout"]]
    assert study.spectra["time"][1] == "2024-05-01 08:00:04.000000Z"
    assert np.nanmax(np.abs(read("r.nc").X[:50, 0] - BOW[:50])) < 1e-9


def test_hdf5_groups_tables_and_limits(refused):
    with h5py.File("r.h5", "w") as file:
        for number, step in ((1, 0.05), (2, 0.1)):
            file[f"run{number}/time"], file[f"run{number}/bow"] = np.arange(120) * step, BOW
    refused("spectra r.h5 --window 40", "--sheet", "run1, run2")
    assert spectra("r.h5", sheet="run2").inputs[0]["rate"] == 10
    assert spectra("r.h5", channel="run2/bow").inputs[0]["rate"] == 10
    with h5py.File("t.h5", "w") as file:
        file["t"] = np.array([(b"a", *row) for row in VALUES], "S1,>f8,f4")
    assert pytest.approx(np.array(VALUES)) == read("t.h5").X
    with h5py.File("t.h5", "w") as file:
        file.create_dataset("X", (100_000, 1000), "f8", chunks=(10, 10))
    refused("cluster t.h5 --K 2", "limit")
    with h5py.File("t.h5", "w") as file:
        file.create_dataset("X", (8, 2), "u1", external=[("r.h5", 0, 16)])
    refused("cluster t.h5 --K 2", "X")


def test_wav_files_of_any_depth_are_in_full_scale():
    for stored in (np.rint(BOW * 2**31).astype("i4"), BOW.astype("f4")):
        wavfile.write("r.wav", 20, np.column_stack([stored // 2, stored]))
        assert rms("r.wav", channel="channel2") == RMS


def test_other_binary_files_are_refused(refused):
    with sqlite3.connect("t.db") as db:
        db.execute("CREATE TABLE t (x)")
    db.close()
    refused("cluster t.db --K 2", "binary", "export")
    Path("t.csv").write_bytes(bz2.compress(BOW.tobytes()))
    refused("cluster t.csv --K 2", "Unpack")
    samples.FRAME.to_feather("t.feather")
    refused("cluster t.feather --K 2", "binary")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("size", [512, 4_100_001])
def test_nul_bytes(write, encoding, size):
    lines = [f"{t},{y}\n" for t, y in zip(SECONDS, BOW, strict=True)]
    hole, head = "\0" * size, "time,bow\n"
    cut = "".join([head, *lines[:40], "2.0,0.", hole, *lines[80:], hole])
    study = spectra(write("r.csv", cut, encoding))
    assert study.spectra["rms"].to_numpy() == pytest.approx(RMS[::2])
    assert "NUL bytes" in study.read[0]
    assert rms(write("r.csv", hole + head + "".join(lines), encoding)) == RMS
    assert rms(write("r.csv", head + "".join(lines).replace("\n", "\0\n"), encoding)) == RMS
