"""Compile a kernel on its first call, and keep the machine code on disk for the next run.

numba loads whatever its cache files hold, and machine code that a power cut has zeroed would crash
every later run. So each kernel's files have a checksum, and are compiled again if it fails.
"""

import gc
import hashlib
import logging
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock
from types import FunctionType, UnionType
from typing import Annotated, Any, TypeVar

import numba
from llvmlite import binding
from numba import types
from numba.extending import overload

from fcmsim.common import Array

F = TypeVar("F", bound=Callable[..., Any])

# The arrays that kernels take. Those that are `Strided` are only read, and may have any layout.
Indices = Annotated[Array, types.int64[::1]]
Vector = Annotated[Array, types.float64[::1]]
Matrix = Annotated[Array, types.float64[:, ::1]]
Stack = Annotated[Array, types.float64[:, :, ::1]]
Stacks = Annotated[Array, types.float64[:, :, :, ::1]]
Ranks = Annotated[Array, types.int64[:, ::1]]
Counts = Annotated[Array, types.int64[:, :, ::1]]
Strided = Annotated[Array, types.Array(types.float64, 2, "A", readonly=True)]
StridedStack = Annotated[Array, types.Array(types.float64, 3, "A", readonly=True)]

# The processor to compile for: this one, unless numba's environment variables name another.
PROCESSOR = numba.config.CPU_NAME or binding.get_host_cpu_name()
FEATURES = numba.config.CPU_FEATURES or ""
if numba.config.CPU_FEATURES is None:
    with suppress(RuntimeError):  # LLVM cannot tell them on every system
        FEATURES = binding.get_host_cpu_features().flatten()

# Dividing by zero gives infinity or NaN, as in NumPy.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_PART = _OPTIONS | {"no_cpython_wrapper": True, "_nrt": False, "forceinline": False}
_INLINED = _PART | {"forceinline": True}

_ENGINE = "algorithms", "engine", "kernels"  # the folders that kernels take code or numbers from
_lock = Lock()  # threads may come at once, and only one must compile


def allocating(function: F) -> F:
    """Declare a part: a function that only kernels call. This kind may make arrays."""
    return numba.njit(**_PART | {"_nrt": True})(function)  # type: ignore[no-any-return]


def allocation_free(function: F) -> F:
    """Declare a part that makes no arrays, and so is spared counting references to them."""
    return numba.njit(**_PART)(function)  # type: ignore[no-any-return]


def inlined(function: F) -> F:
    """Declare an allocation-free step of an inner loop."""
    return numba.njit(**_INLINED)(function)  # type: ignore[no-any-return]


def compiled_as(name: Any, function: Any) -> None:
    """Make a call of the Python function `name` in a kernel one of `function`."""
    overload(name, jit_options=_INLINED, strict=False)(lambda *_: function)


def _numba_type(kind: Any) -> Any:
    """Translate an annotation: one of the arrays above, a number, or a named tuple of those."""
    if isinstance(kind, UnionType):
        return _numba_type(kind.__args__[0])
    if hasattr(kind, "_fields"):
        fields = [*map(_numba_type, kind.__annotations__.values())]
        return types.BaseTuple.from_types(fields, kind)
    return kind.__metadata__[0] if hasattr(kind, "__metadata__") else numba.typeof(kind())


@cache
def _engine_sources() -> str:
    """Hash all that is compiled into the engine's kernels. numba watches only a kernel's file."""
    core = Path(__file__).parents[1]
    return _checksum(path for name in _ENGINE for path in core.glob(f"{name}/*.py"))


def _checksum(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()


def _compile(dispatcher: Any, signature: tuple[Any, ...]) -> None:
    name = dispatcher.py_func.__name__
    logging.getLogger("fcmsim").info(f"Compiling the kernel {name} for this processor, once.")
    collecting = gc.isenabled()
    gc.disable()  # the compiler makes so many objects that this saves a fifth of its time
    try:
        dispatcher.compile(signature)
    finally:
        if collecting:
            gc.enable()


def _load_or_compile(dispatcher: Any, signature: tuple[Any, ...]) -> None:
    """Load a kernel if its cache files match their checksum, and else replace them."""
    folder = Path(dispatcher.stats.cache_path)
    name = dispatcher.py_func.__qualname__
    pattern = f"*.{name}-*.nb?"
    manifest = folder / f"{name}.sha256"
    with suppress(OSError):
        if manifest.read_bytes() == _checksum(folder.glob(pattern)).encode():
            dispatcher.compile(signature)  # which only loads it
            return
    for path in folder.glob(pattern):
        path.unlink(missing_ok=True)
    _compile(dispatcher, signature)
    manifest.write_text(_checksum(folder.glob(pattern)))


def load(function: Any, signature: tuple[Any, ...]) -> Any:
    """Give the machine code of a function, from the cache or else from the compiler.

    The cache lies beside the source, or else in the user's cache folder. Each build has files of
    its own there, so processes on several machines may share the folder.
    """
    build = signature, PROCESSOR, FEATURES, numba.__version__, sys.version, _engine_sources()
    source = Path(function.__code__.co_filename).stat().st_mtime
    copy = FunctionType(function.__code__, function.__globals__)
    copy.__qualname__ += "_" + hashlib.sha256(repr((build, source)).encode()).hexdigest()[:16]
    options = _OPTIONS | {"nogil": True, "_nrt": True}
    dispatcher = uncached = numba.njit(**options)(copy)
    with suppress(RuntimeError, OSError):  # with no folder to write in, or on a full disk
        dispatcher = numba.njit(cache=True, **options)(copy)
        _load_or_compile(dispatcher, signature)
    if not dispatcher.signatures:
        _compile(dispatcher := uncached, signature)
    dispatcher.disable_compile()
    return dispatcher


def kernel(function: F) -> F:
    """Declare a function that Python calls, with the types in its annotations. It frees the GIL.

    It is compiled when it is first called, and once more if an argument that may be None is not.
    Other kernels may call it too, with any types, if it makes no arrays.
    """
    kinds = [kind for name, kind in function.__annotations__.items() if name != "return"]
    optional = [i for i, kind in enumerate(kinds) if isinstance(kind, UnionType)]
    dispatchers: dict[tuple[int, ...], Any] = {}

    def call(*arguments: Any) -> Any:
        absent = tuple(i for i in optional if arguments[i] is None)
        if absent not in dispatchers:
            given = (types.none if i in absent else _numba_type(x) for i, x in enumerate(kinds))
            with _lock:
                dispatchers[absent] = dispatchers.get(absent) or load(function, tuple(given))
        return dispatchers[absent](*arguments)

    compiled_as(call, function)
    return call  # type: ignore[return-value]
