"""NetCDF by netCDF4, and HDF5 and MAT 7.3 by h5py, with what the CF conventions state.

Nothing outside the file is read, even if it says so.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.common import Array, InputError
from fcmsim.io.binary.frames import array_frame, check_values, read_as
from fcmsim.io.binary.variables import Contents, Variable, as_text, scalars, variables_sheet
from fcmsim.io.cells import SECONDS
from fcmsim.io.sheet import Reading, Sheet
from fcmsim.io.source import Source

MIN_COARSE_STEP = 0.1  # seconds; days in floating point then stand for whole milliseconds
_FAILED = re.compile(r"(?!not?_)(?:.*_)?(?:fail|bad|missing|invalid)", re.IGNORECASE)
_PACKING = {"scale_factor", "add_offset", "_Unsigned", "missing_value", "_FillValue"}
_PACKING |= {"valid_range", "valid_min", "valid_max"}
MAX_OBJECTS = 20_000  # groups and datasets, of which h5py opens some thousands in a second


def _failed(flag: Variable) -> Array:
    """Find where a quality flag says that the sample failed."""
    codes = np.ma.getdata(flag.load())

    def listed(key: str) -> Array:
        """Many files list the numbers as text, and some have a character for each code."""
        return np.array(re.findall(r"(?<![\d.])-?\d+", flag.stated(key)), int).astype(codes.dtype)

    failed = np.zeros(codes.shape, bool)
    meanings = (flag.stated("flag_assessments") or flag.stated("flag_meanings")).split()
    tests = zip_longest(listed("flag_masks"), listed("flag_values"))
    for meaning, (mask, value) in zip(meanings, tests, strict=False):
        if _FAILED.match(meaning):
            bits = codes if mask is None else codes & mask
            failed |= bits != 0 if value is None else bits == value
    return failed


def _times(numbers: Array, unit: str, calendar: str) -> Array | pd.DatetimeIndex:
    """cftime dates the first. They stay numbers if that is no real date, or before 1677."""
    import cftime

    name, origin = re.split(" since ", unit, maxsplit=1, flags=re.IGNORECASE)
    first = numbers[np.isfinite(numbers).argmax()]
    step = SECONDS.get(name.strip().lower())
    if step is None or calendar not in ("standard", "gregorian", "proleptic_gregorian"):
        return numbers
    try:
        zero = cftime.num2date(0, f"seconds since {origin}", calendar)
        since_1970 = float(cftime.date2num(zero, "seconds since 1970-01-01", calendar))
        start = pd.Timestamp(since_1970 + float(first) * step, unit="s", tz="UTC").as_unit("ns")
    except (ValueError, OverflowError):
        return numbers
    seconds = (numbers - first).astype(float) * step
    coarse = np.nanmedian(np.abs(np.diff(seconds))) >= MIN_COARSE_STEP
    return (start + pd.to_timedelta(seconds, unit="s")).round("ms" if coarse else "us")


def _numbers(stored: Variable, flags: list[Variable]) -> Array | pd.DatetimeIndex:
    """Load a variable with NaN where it has no value, or as times if its unit says so."""
    masked = stored.load()
    lacking = np.ma.getmaskarray(masked)
    for flag in flags:
        if flag.shape == stored.shape:
            lacking = lacking | _failed(flag)
    numbers = np.where(lacking, np.nan, masked) if lacking.any() else np.ma.getdata(masked)
    if not stored.is_dated:
        return numbers
    return _times(numbers.ravel(), stored.unit, stored.stated("calendar").lower() or "standard")


def _spelled(stored: Variable) -> Variable:
    """Text that has a character to a cell, as strings."""
    dtype = np.dtype(f"S{stored.shape[-1]}")
    return replace(
        stored,
        shape=stored.shape[:-1],
        dimensions=stored.dimensions[:-1],
        dtype=dtype,
        load=lambda: np.asarray(stored.load()).view(dtype),
    )


def _by_conventions(variables: list[Variable]) -> Contents:
    """Apply flags and dates. Variables that describe others are labels, and no data themselves."""
    by_name = {v.name: v for v in variables}

    def named(owner: Variable, attribute: str) -> list[Variable]:
        near = (by_name.get(owner.group + name) for name in owner.stated(attribute).split())
        return [v for v in near if v and v is not owner]

    links = "bounds", "coordinates", "ancillary_variables"
    describing = {other for v in variables for link in links for other in named(v, link)}
    for v in variables:
        coded = {"flag_values", "flag_masks", "cf_role"} & v.attributes.keys()
        label = v.label or bool(coded) or v in describing or v.is_dated or v.dtype.kind in "SOU"
        labelled = replace(v, label=label)
        if v.dtype.kind in "iuf":
            yield replace(labelled, load=partial(_numbers, v, named(v, "ancillary_variables")))
        else:
            yield _spelled(labelled) if v.dtype == "S1" and len(v.shape) > 1 else labelled


def _unpacked(stored: Array, attributes: Mapping[str, Any]) -> Array:
    """Have netCDF4 mask and scale an array from a file that is not NetCDF."""
    packing = {key: attributes[key] for key in _PACKING & attributes.keys()}
    if not packing:
        return stored
    import netCDF4

    with netCDF4.Dataset("array", "w", diskless=True) as file:
        file.createDimension("cell", stored.size)
        dtype = np.promote_types(stored.dtype, "f4" if stored.dtype.kind == "f" else stored.dtype)
        fill = packing.pop("_FillValue", None)
        variable = file.createVariable("array", dtype, "cell", fill_value=fill)
        variable[:] = stored.ravel()
        variable.setncatts(packing)
        values: Array = variable[:]
    return values.reshape(stored.shape)


def _groups(group: Any) -> Iterator[Any]:
    yield group
    for inner in group.groups.values():
        yield from _groups(inner)


def _netcdf_contents(file: Any) -> Contents:
    variables = []
    for group in _groups(file):
        prefix = f"{group.path}/".lstrip("/")
        yield from scalars(prefix, vars(group))
        for name, node in group.variables.items():
            path = prefix + name
            yield from scalars(f"{path}/", vars(node))
            load = partial(node.__getitem__, ...)
            axes = node.dimensions
            dtype = np.dtype(node.dtype)
            found = Variable(path, node.shape, load, name in axes, dtype, vars(node), axes)
            variables.append(found)
    yield from _by_conventions(variables)


def read_netcdf(source: Source, reading: Reading) -> Sheet:
    source.stream.seek(0)
    content = source.stream.read()
    # A wrong count of dimensions in this one version crashes the whole process.
    if content.startswith(b"CDF\x05") and int.from_bytes(content[16:24]) > len(content):
        raise InputError(f"{source.name} is damaged: its header cannot be right. Copy it again.")
    with read_as(source, "NetCDF"):
        import netCDF4

        # From bytes and under a name of ours, since netCDF4 takes some names for addresses.
        with netCDF4.Dataset("input", memory=content) as file:
            file.set_auto_chartostring(False)
            return variables_sheet(source, "NetCDF", _netcdf_contents(file), reading)


def _attributes(node: Any) -> dict[str, Any]:
    """Without any that h5py has no type for."""
    found = {}
    for key in node.attrs:
        with suppress(OSError, TypeError):
            found[key] = node.attrs[key]
    return found


def _is_readable(node: Any) -> bool:
    import h5py

    elsewhere = node.external or node.is_virtual or h5py.check_ref_dtype(node.dtype)
    return not (elsewhere or node.shape is None or node.dtype.kind == "c")


def _dense(source: Source, parts: list[Any], shape: tuple[int, int]) -> Any:
    """A matrix from its values, their rows, and where each column begins among them."""
    from scipy.sparse import csc_array

    check_values(source, sum(part.size for part in parts))
    matrix = csc_array(tuple(part[()] for part in parts), shape)
    matrix.check_format(True)  # toarray trusts the indices
    return matrix.toarray()


def _matlab_contents(source: Source, nodes: dict[str, Any]) -> Contents:
    """MATLAB stores columns where HDF5 has rows."""
    for path, node in nodes.items():
        name = path.replace("/", ".")
        stated = node.attrs
        kind = as_text(stated.get("MATLAB_class", ""))
        no_data = kind == "char" or "MATLAB_empty" in stated or "MATLAB_sparse" in node.parent.attrs
        if "MATLAB_sparse" in stated:
            parts: list[Any] = [nodes.get(f"{path}/{key}") for key in ("data", "ir", "jc")]
            if all(part and _is_readable(part) for part in parts):
                shape = int(stated["MATLAB_sparse"]), len(parts[2]) - 1
                yield Variable(name, shape, partial(_dense, source, parts, shape))
        elif no_data or not hasattr(node, "dtype"):
            continue
        elif "MATLAB_object_decode" in stated or not _is_readable(node) or node.dtype.names:
            kind = "complex array" if node.dtype.names else kind or "struct array"
            yield f"{name} (a MATLAB {kind})"
        else:
            yield Variable(name, node.shape[::-1], partial(np.transpose, node))


def _values(node: Any, stated: dict[str, Any]) -> Array | pd.DataFrame:
    """Masked where nothing was ever written: there HDF5 makes up zeros, or the dataset's fill."""
    cells = np.asarray(node)
    if node.dtype.kind not in "iuf" and not node.dtype.names:
        return cells
    unwritten = np.full(node.shape, bool(node.chunks) or not node.id.get_storage_size())

    def mark(chunk: Any) -> None:
        ends = np.add(chunk.chunk_offset, node.chunks)
        unwritten[*map(slice, chunk.chunk_offset, ends)] = False

    if node.chunks:
        node.id.chunk_iter(mark)
    if node.dtype.names:
        fields = array_frame(node.name, cells.squeeze())
        return fields[~unwritten.ravel()].reindex(fields.index)  # with NaN in their place
    fill = {"_FillValue": node.fillvalue} if node.fillvalue else {}
    return np.ma.masked_where(unwritten, _unpacked(cells, fill | stated), False)


def _hdf5_contents(source: Source, nodes: dict[str, Any]) -> Contents:
    variables = []
    for name, node in nodes.items():
        stated = _attributes(node)
        if "pandas_type" in stated:
            raise InputError(f"{source.name} is a store of pandas. Save the frame with to_parquet.")
        yield from scalars(f"{name}/".lstrip("/"), stated)
        if not hasattr(node, "dtype"):
            continue
        if _is_readable(node):
            load = partial(_values, node, stated)
            variables.append(Variable(name, node.shape, load, node.is_scale, node.dtype, stated))
        else:
            yield name
    yield from _by_conventions(variables)


def read_hdf5(source: Source, reading: Reading) -> Sheet:
    matlab = source.stream.read(6) == b"MATLAB"
    form = "MAT" if matlab else "HDF5"
    links: dict[str, Any] = {}

    def visit(name: str, link: Any) -> bool | None:
        if not (matlab and name.startswith("#")):  # where MATLAB keeps the insides of cells
            links[name] = link
        return len(links) > MAX_OBJECTS or None

    with read_as(source, form):
        import h5py

        with h5py.File(source.stream, "r") as file:
            if file.visititems_links(visit):
                raise InputError(
                    f"{source.name} is over the limit of {MAX_OBJECTS:,} groups and datasets."
                )
            nodes = {name: file[name] for name in links if isinstance(links[name], h5py.HardLink)}
            datasets = (node for node in nodes.values() if isinstance(node, h5py.Dataset))
            # netCDF4 would follow links into other files.
            alone = len(nodes) == len(links) and all(map(_is_readable, datasets))
            if alone and ("_NCProperties" in file.attrs or source.suffix in (".nc", ".nc4")):
                return read_netcdf(source, reading)
            contents = _matlab_contents if matlab else _hdf5_contents
            return variables_sheet(source, form, contents(source, {"": file} | nodes), reading)
