"""Binary files give what their format's own library reads from them."""

import io
import struct
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy.io import savemat, wavfile

import fcmsim
from fcmsim.common.context import Context
from fcmsim.io.inputs import whole_sheet
from fcmsim.io.sheet import Reading
from tests.io.samples import BOW, SECONDS, mat_73
from tests.io.test_formats import read

CLASSIC_TYPES = ["i1", "i2", "i4", "f4", "f8"]
ALL_TYPES = [*CLASSIC_TYPES, "u1", "u2", "u4", "i8", "u8"]
STATED = [
    {},
    {"scale_factor": 0.25, "add_offset": 3.0},
    {"missing_value": 7},
    {"valid_range": [3, 90]},
    {"_Unsigned": "true", "valid_min": 2},
]


def frame(name):
    return whole_sheet(Path(name), Reading(), Context()).frame


@pytest.mark.parametrize(
    ("form", "types"),
    [
        *((form, CLASSIC_TYPES) for form in ("NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET")),
        ("NETCDF4_CLASSIC", CLASSIC_TYPES),
        *((form, ALL_TYPES) for form in ("NETCDF3_64BIT_DATA", "NETCDF4")),
    ],
)
def test_netcdf_in_every_type_with_cells_never_written(form, types):
    with netCDF4.Dataset("t.dat", "w", format=form) as file:
        file.createDimension("row", 120)
        for kind in types:
            for i, stated in enumerate(STATED):
                for fill in (None, 11):
                    variable = file.createVariable(
                        f"{kind}_{i}_{fill}", kind, "row", fill_value=fill
                    )
                    variable[:100] = np.arange(100)
                    variable.setncatts(stated)
    ours = frame("t.dat")
    with netCDF4.Dataset("t.dat") as file:
        for name, variable in file.variables.items():
            np.testing.assert_array_equal(
                ours[name], variable[:].astype(float).filled(np.nan), name
            )
    assert ours["f4_1_None"].count() == 100


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_dimensions_of_one_length_are_told_apart_by_name(form):
    strain = np.arange(36.0).reshape(6, 6) ** 2
    with netCDF4.Dataset("t.nc", "w", format=form) as file:
        for name in ("gauge", "time"):
            file.createDimension(name, 6)
            file.createVariable(name, "i4", name)[:] = np.arange(6)
        file["time"].units = "minutes since 2024-03-01 12:00 +02:00"
        file.createVariable("gain", "f8", "gauge")[:] = BOW[:6]
        file.createVariable("strain", "f8", ("gauge", "time"))[:] = strain
    data = read("t.nc")
    assert data.X.tolist() == strain.T.tolist()
    assert data.labels["time"].tolist()[1] == pd.Timestamp("2024-03-01 10:01Z")
    assert "gauge" not in data.labels


@pytest.mark.parametrize(
    ("stated", "failed"),
    [
        ({"flag_values": [0, 1, 2, 3], "flag_meanings": "good not_bad suspect bad_data"}, [3]),
        ({"flag_masks": [1, 2], "flag_meanings": "interpolated sensor_failure"}, [2, 3]),
        ({"flag_masks": [1, 2], "flag_meanings": "a b", "flag_assessments": "Bad Fine"}, [1, 3]),
        ({}, []),
    ],
)
def test_a_flag_is_no_feature_and_a_failed_sample_is_missing(stated, failed):
    codes = np.arange(120) * 7 % 4
    with netCDF4.Dataset("t.nc", "w") as file:
        group = file.createGroup("hull")
        group.createDimension("row", 120)
        for name, values in {"bow": BOW, "stern": -BOW, "check": codes}.items():
            group.createVariable(name, values.dtype, "row")[:] = values
        group["bow"].ancillary_variables = "check"
        group["check"].setncatts(stated)
    data = read("t.nc")
    assert data.features == ["bow", "stern"]
    np.testing.assert_array_equal(data.X[:, 0], np.where(np.isin(codes, failed), np.nan, BOW))


@pytest.mark.parametrize("how", [{}, {"compression": "gzip"}, {"fillvalue": -1}])
def test_hdf5_chunks_that_were_never_written(how):
    with h5py.File("t.h5", "w") as file:
        X = file.create_dataset("X", (50, 3), "i4", chunks=(10, 2), **how)
        X[:10], X[30:, :2] = 0, 5
    expected = np.full((50, 3), np.nan)
    expected[:10], expected[30:, :2] = 0, 5
    np.testing.assert_array_equal(frame("t.h5"), expected)


def test_hdf5_rows_of_named_fields_that_were_never_written():
    with h5py.File("t.h5", "w") as file:
        rows = file.create_dataset("rows", (30,), [("count", "i2"), ("mass", "f8")], chunks=(10,))
        rows[:10] = np.array([(0, 2.5)], rows.dtype)
    np.testing.assert_array_equal(frame("t.h5"), [[0, 2.5]] * 10 + [[np.nan] * 2] * 20)


@pytest.mark.parametrize("kind", ["i1", "S1"])
def test_flag_values_that_are_listed_as_text(kind):
    with netCDF4.Dataset("t.nc", "w") as file:
        file.createDimension("row", 4)
        for name, values in {"bow": BOW[:4], "stern": -BOW[:4]}.items():
            file.createVariable(name, "f8", "row")[:] = values
        file.createVariable("check", kind, "row")[:] = np.array([1, 4, 1, 1], kind)
        file["bow"].ancillary_variables = "check"
        file["check"].setncatts({"flag_values": "1b, 4b", "flag_meanings": "good_data bad_data"})
    assert np.isnan(read("t.nc").X[:, 0]).tolist() == [False, True, False, False]


def test_a_flag_in_a_group_below_its_variable():
    with netCDF4.Dataset("t.nc", "w") as file:
        file.createDimension("row", 4)
        for name, values in {"bow": BOW[:4], "stern": -BOW[:4], "qc/bow": [1, 4, 1, 1]}.items():
            file.createVariable(name, "f8", "row")[:] = values
        file["bow"].ancillary_variables = "qc/bow"
        file["qc/bow"].setncatts({"flag_values": [1, 4], "flag_meanings": "good bad"})
    assert frame("t.nc")["bow"].isna().tolist() == [False, True, False, False]


def test_a_sparse_matrix_beside_text_in_mat_73():
    with h5py.File(mat_73("t.mat"), "r+") as file:
        file["X/data"], file["X/ir"], file["X/jc"] = [1.5, 2.5, 4.0], [0, 2, 1], [0, 2, 3]
        file["X"].attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=3)
        file["note"] = np.array([[104], [105]], "u2")
        file["note"].attrs["MATLAB_class"] = np.bytes_("char")
    assert frame("t.mat").to_numpy().tolist() == [[1.5, 0], [0, 4], [2.5, 0]]


def test_hdf5_strings_count_toward_the_limit(refused):
    with h5py.File("t.h5", "w") as file:
        file["x"], file["y"] = np.ones((2, 1000))
        file.create_dataset("note", (1000,), "S10000000", chunks=(1,))
    refused("cluster t.h5 --K 2", "limit")


def test_a_netcdf_file_does_not_lead_to_another():
    with h5py.File("other.h5", "w") as file:
        file["secret"] = BOW
    with h5py.File("t.nc", "w") as file:
        file["x"], file["y"], file["z"] = BOW, BOW, h5py.ExternalLink("other.h5", "secret")
    assert list(frame("t.nc")) == ["x", "y"]


def chunk(name, content):
    return struct.pack("<4sI", name, len(content)) + content + bytes(len(content) % 2)


TITLE = chunk(b"LIST", b"INFO" + chunk(b"INAM", b"fmt of the data\0\0"))


@pytest.mark.parametrize("kind", ["u1", "i2", "i4", "i8", "f4", "f8"])
@pytest.mark.parametrize("channels", [1, 3])
def test_wav_in_every_type_with_titles_and_stale_lengths(kind, channels):
    samples = (np.abs(BOW[:39, None]) * [100, 200, 300][:channels]).astype(kind)
    wavfile.write(file := io.BytesIO(), 50, samples)
    clean, theirs = file.getvalue(), wavfile.read(file)[1].reshape(39, -1).astype(float)
    if kind[0] != "f":
        theirs = theirs / 2 ** (8 * int(kind[1]) - 1) - (kind == "u1")
    at = clean.index(b"data")
    head, body = clean[:at], clean[at + 8 :]
    for content in (
        clean,
        head + TITLE + chunk(b"data", body) + TITLE,
        head + chunk(b"data", body) + b"TAG" + bytes(125),
        b"RIFF" + bytes(4) + clean[8:],
        head + struct.pack("<4sI", b"data", samples[:10].nbytes) + body,
    ):
        Path("t.wav").write_bytes(content)
        np.testing.assert_array_equal(frame("t.wav"), theirs)


def test_a_damaged_file_is_called_so(refused):
    Path("t.wav").write_bytes(b"RIFF\x40\0\0\0WAVE" + TITLE)
    refused("cluster t.wav --K 2", "damaged", "CSV")


def test_what_lies_beside_the_data_of_a_mat_file():
    savemat("t.mat", {"t": SECONDS, "bow": BOW, "H": BOW * 1j})
    assert "not read: H (complex" in read("t.mat", window=20).read[0]
    handle = Path(scipy.io.__file__).parent / "matlab/tests/data/testfunc_7.4_GLNX86.mat"
    if not handle.exists():
        pytest.skip("SciPy was installed without its sample of a function handle.")
    Path("t.mat").write_bytes(Path("t.mat").read_bytes() + handle.read_bytes()[128:])
    assert read("t.mat").X[:, 0].tolist() == BOW.tolist()


@pytest.mark.parametrize("cell", [b"\xff\x00\xfe", [1, 2], {"a": 1}])
def test_an_unused_column_of_parquet(cell):
    pd.DataFrame({"bow": BOW, "raw": [cell] * 120}).to_parquet("t.parquet")
    assert list(fcmsim.cluster("t.parquet", K=1).centers)[1:] == ["bow"]
    assert len(read("t.parquet", window=20, rate=20).X) == 6


def test_a_rate_under_another_name_is_used_or_named(refused, write):
    savemat("t.mat", {"bow": BOW, "ADC_SamplingRate": 512})
    assert read("t.mat", window=20).inputs[0]["rate"] == 512
    savemat("t.mat", {"bow": BOW, "acq_freq": 512})
    refused("cluster t.mat --K 2 --window 20", "acq_freq = 512", "--rate")
    write("t.csv", "Scan rate: 64 Hz\nbow\n" + "\n".join(map(str, BOW)))
    refused("cluster t.csv --K 2 --window 20", "64 Hz", "--rate")
