"""Read MATLAB's MAT files: up to version 7 by SciPy, and version 7.3, which is HDF5.

SciPy believes the type and the size that each element states, and one wrong byte there crashes
the whole process. So the elements are walked first.
"""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from fcmsim.io.binary.frames import check_values, read_as
from fcmsim.io.binary.hdf5 import read_hdf5
from fcmsim.io.binary.variables import Contents, Variable, variables_sheet
from fcmsim.io.sheet import Reading, Sheet
from fcmsim.io.source import MAX_BYTES, Source, check_size

HEADER = 128  # bytes
MATRIX, COMPRESSED = 14, 15
TYPES = {*range(1, 19)} - {8, 10, 11, COMPRESSED}  # within a matrix; the three are reserved
CHAR, SPARSE, LAST_NUMERIC, OPAQUE = 4, 5, 15, 17  # classes of a matrix
COMPLEX = 1 << 11  # among its flags
MAX_CELLS = 1000  # arrays in one cell or struct array that become variables of their own


def _elements(content: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """Each one's type and its data."""
    while len(content) >= 8:
        kind, size = struct.unpack_from(f"{order}II", content)
        start = 8
        end = 8 + size + (0 if kind == COMPRESSED else -size % 8)
        if kind >> 16:  # a small one has its size and its data within the tag
            kind, size, start, end = kind & 0xFFFF, kind >> 16, 4, 8
        if start + size > min(end, len(content)):
            raise ValueError("it is damaged or cut short.")
        yield kind, content[start : start + size]
        content = content[end:]


def _check_matrix(content: memoryview, order: str) -> None:
    kinds, parts = zip(*_elements(content, order), strict=True)
    flags, _ = struct.unpack(f"{order}II", parts[0])
    form = flags & 0xFF
    valid = {*kinds} <= TYPES and (form == OPAQUE or len(parts[1]) >= 8)  # which is its shape
    if CHAR <= form <= LAST_NUMERIC:  # with a name, any indices, and the values
        count = (6 if form == SPARSE else 4) + bool(flags & COMPLEX)
        valid &= len(kinds) == count and MATRIX not in kinds
    if not valid:
        raise ValueError("it is damaged.")
    for kind, data in zip(kinds, parts, strict=True):
        if kind == MATRIX and data:  # an empty cell has none
            _check_matrix(data, order)


def _checked(name: str, content: bytes) -> bytes:
    order = "<" if content[HEADER - 2 : HEADER] == b"IM" else ">"
    pieces: list[Any] = [content[:HEADER]]
    size = 0
    for kind, data in _elements(memoryview(content)[HEADER:], order):
        if kind == COMPRESSED:
            unpacked = zlib.decompressobj().decompress(data, MAX_BYTES + 1 - size)
            check_size(name, size := size + len(unpacked))
            kind, data = next(_elements(memoryview(unpacked), order))
        if kind != MATRIX:
            raise ValueError("it is damaged.")
        _check_matrix(data, order)
        pieces += struct.pack(f"{order}II", kind, len(data)), data
    return b"".join(pieces)


def _contents(name: str, value: Any) -> Contents:
    """Structs and cells are opened, under the names that MATLAB would use."""
    from scipy.io.matlab import MatlabFunction, MatlabOpaque
    from scipy.sparse import issparse

    if isinstance(value, MatlabFunction | MatlabOpaque):
        yield f"{name} (a MATLAB function or object)"
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _contents(f"{name}.{key}" if name else key, inner)
    elif issparse(value):
        value.check_format(True)  # toarray trusts the indices
        yield Variable(name, value.shape, value.toarray)
    elif isinstance(value, list) or (array := np.asarray(value)).dtype == object:
        yield from _cells(name, list(value))
    elif array.dtype.kind == "c":
        yield f"{name} (complex numbers)"
    elif array.dtype.kind in "biufU":
        yield Variable(name, array.shape, lambda: array, label=array.dtype.kind == "U")


def _cells(name: str, cells: list[Any]) -> Contents:
    kinds = set(map(type, cells))
    if kinds == {dict}:  # a struct array: a row to a struct
        for key in cells[0]:
            yield from _cells(f"{name}.{key}", [cell.get(key) for cell in cells])
    elif kinds == {str}:
        yield from _contents(name, np.array(cells))
    elif all(np.size(cell) < 2 and np.asarray(cell).dtype.kind in "biuf" for cell in cells):
        yield from _contents(name, np.array([cell if np.size(cell) else np.nan for cell in cells]))
    elif kinds == {np.ndarray} and len(cells) <= MAX_CELLS:
        for number, cell in enumerate(cells, 1):
            yield from _contents(f"{name}{{{number}}}", cell)
    else:
        yield name


def read_mat(source: Source, reading: Reading) -> Sheet:
    from scipy.io import loadmat, whosmat
    from scipy.io.matlab import matfile_version

    with read_as(source, "a MAT file"):
        if (version := matfile_version(source.stream)[0]) == 2:
            return read_hdf5(source, reading)
        read = source.stream.read
        file = io.BytesIO(_checked(source.name, read()) if version else read())  # 0 is version 4
        with suppress(TypeError):  # SciPy cannot list a MATLAB object, which has no shape
            dense = (shape for _, shape, kind in whosmat(file) if kind != "sparse")
            check_values(source, sum(map(math.prod, dense)))
        found = loadmat(file, simplify_cells=True)
        contents = _contents("", {name: value for name, value in found.items() if name[:2] != "__"})
        return variables_sheet(source, "MAT", contents, reading)
