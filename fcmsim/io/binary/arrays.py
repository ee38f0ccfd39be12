"""Read the formats that hold one array or table: NumPy's .npy (never a pickle), Parquet and WAV."""

import io
import re
import struct
from dataclasses import replace

import numpy as np
import pandas as pd

from fcmsim.common import InputError
from fcmsim.io.binary.frames import array_frame, check_values, frame_sheet, read_as
from fcmsim.io.sheet import Reading, Sheet
from fcmsim.io.source import Source, check_size

FIRST_CHUNK = 12  # bytes into a WAV file, which is itself a chunk called RIFF
_CHUNK = struct.Struct("<4sI")  # its name and its length


def read_npy(source: Source, reading: Reading) -> Sheet:
    with read_as(source, "a NumPy array"):
        array = np.lib.format.read_array(source.stream, allow_pickle=False)
        return frame_sheet(source.name, "npy", array_frame(source.name, array, reading.transpose))


def read_parquet(source: Source, reading: Reading) -> Sheet:
    with read_as(source, "Parquet"):
        from pyarrow.parquet import ParquetFile

        file = ParquetFile(source.stream)
        check_size(source.name, 8 * file.metadata.num_rows * file.metadata.num_columns)
        frame = file.read().to_pandas()
        if not isinstance(frame.index, pd.RangeIndex) and frame.index.names == [None]:
            frame = frame.rename_axis("index")  # it was stored, so it means something
        return frame_sheet(source.name, "Parquet", frame)


def _is_metadata(rest: bytearray) -> bool:
    """Whether the bytes after the samples are nothing, a chunk or a music player's tag."""
    if len(rest) < _CHUNK.size or rest.startswith((b"ID3", b"TAG")):
        return True
    name, length = _CHUNK.unpack_from(rest)
    return bool(re.fullmatch(rb"\w[\w ]{3}", name)) and length <= len(rest)


def _mend_lengths(content: bytearray) -> bool:
    """Put the true lengths in a header, and say whether the recording was never closed.

    A recorder that loses power leaves a length of 0 or an earlier one, and half a last frame.
    """
    at = FIRST_CHUNK
    frame = 1
    name = b""
    while name != b"data":
        name, stated = _CHUNK.unpack_from(content, at)
        start = at + _CHUNK.size
        at = start + stated + stated % 2
        if name == b"fmt ":
            (frame,) = struct.unpack_from("<12xH", content, start)  # its bytes
    # Some writers leave out the byte that pads an odd length.
    end = start + stated
    closed = end <= len(content) and (_is_metadata(content[at:]) or _is_metadata(content[end:]))
    size = (stated if closed else len(content) - start) // frame * frame
    del content[start + size :]
    _CHUNK.pack_into(content, 0, b"RIFF", len(content) - _CHUNK.size)
    _CHUNK.pack_into(content, start - _CHUNK.size, name, size)
    return not closed


def read_wav(source: Source, reading: Reading) -> Sheet:
    """Whole numbers become shares of full scale, so that files of any bit depth compare."""
    from scipy.io import wavfile

    with read_as(source, "WAV"):
        content = bytearray(source.stream.read())
        unclosed = content.startswith(b"RIFF") and _mend_lengths(content)
        # From bytes, since from a file SciPy sets aside all that the header promises.
        rate, samples = wavfile.read(io.BytesIO(content))
        check_values(source, samples.size)
        if samples.dtype.kind in "iu":
            ends = np.iinfo(samples.dtype)
            half = (ends.max - ends.min + 1) / 2
            samples = (samples - (ends.min + half)) / half
        frame = array_frame(source.name, samples)
    if not rate:
        raise InputError(f"{source.name} is damaged: its header states a rate of 0.")
    frame.columns = [f"channel{number}" for number in range(1, frame.shape[1] + 1)]
    remarks = ["it does not end where its header says"] * unclosed
    return replace(frame_sheet(source.name, "WAV", frame), rate=float(rate), remarks=remarks)
