"""The loop that takes the time: out[j, i] = Σ_t term(A[i, t], B[j, t]), a block at a time.

Distances, weighted sums, whitening and scatter all have this form. A block is four rows of A by a
few of B. Its sums stay in registers, so a load serves several terms, and enough of them are under
way at once to fill the processor. A and B hold vectors or plain numbers, in any layout.

The block fits the processor. Where a register holds less than a vector, the lanes are taken a
register at a time, and with few registers a block has fewer rows of B. Each sum is taken in the
order of t, so none of this changes a digit.
"""

import platform
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from fcmsim.common import Array
from fcmsim.core.kernels import LANES
from fcmsim.core.kernels.compiling import FEATURES, allocation_free, inlined
from fcmsim.core.kernels.lanes import builtin, instruction, multiply_add, repeated, shuffled

BLOCK = 4
# The doubles in a register, and the most rows of B in a block: its sums take half of the registers.
if "+avx512f" in FEATURES:
    REGISTER, MAX_WIDTH = 8, 4
elif platform.machine().lower() in ("arm64", "aarch64"):
    REGISTER, MAX_WIDTH = 2, 4
else:
    REGISTER, MAX_WIDTH = 4, 2


# Terms: like `multiply_add`, each gives `so_far` plus its term of a and b. NaN in a is a hole.


def squared_difference(builder: Any, so_far: Any, a: Any, b: Any) -> Any:
    difference = builder.fsub(a, b)
    return multiply_add(builder, so_far, difference, difference)


def absolute_difference(builder: Any, so_far: Any, a: Any, b: Any) -> Any:
    return builder.fadd(so_far, builtin(builder, "fabs", builder.fsub(a, b)))


def second(builder: Any, so_far: Any, a: Any, b: Any) -> Any:
    return builder.fadd(so_far, b)


def unless_hole(term: Callable[..., Any]) -> Callable[..., Any]:
    return lambda builder, so_far, a, b: builder.select(
        builder.fcmp_ordered("ord", a, a), term(builder, so_far, a, b), so_far
    )


# Endings: what becomes of the four sums of one row of B. Each has its place in `out`.


def _load(builder: Any, place: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(place, kind.as_pointer()), align=8)


def _store(builder: Any, value: Any, place: Any) -> None:
    builder.store(value, builder.bitcast(place, value.type.as_pointer()), align=8)


def stored(builder: Any, sums: list[Any], places: list[Any]) -> None:
    for x, place in zip(sums, places, strict=True):
        _store(builder, x, place)


def added(builder: Any, sums: list[Any], places: list[Any]) -> None:
    for x, place in zip(sums, places, strict=True):
        _store(builder, builder.fadd(_load(builder, place, x.type), x), place)


def squares_added(builder: Any, sums: list[Any], places: list[Any]) -> None:
    for x, place in zip(sums, places, strict=True):
        _store(builder, multiply_add(builder, _load(builder, place, x.type), x, x), place)


def totals_added(builder: Any, sums: list[Any], places: list[Any]) -> None:
    """`out` holds plain numbers, and the totals of the lanes go to four neighbours at once."""

    def halved(a: Any, b: Any, order: list[int], step: int) -> Any:
        return builder.fadd(*(shuffled(builder, a, b, [i + s for i in order]) for s in (0, step)))

    # These orders stay within pairs of lanes as long as they can, which is cheapest.
    ab, cd = (halved(sums[r], sums[r + 1], [0, 8, 2, 10, 4, 12, 6, 14], 1) for r in (0, 2))
    both = halved(ab, cd, [0, 1, 8, 9, 4, 5, 12, 13], 2)
    totals = halved(both, both, [0, 1, 2, 3], 4)
    added(builder, [totals], places[:1])


def _address(builder: Any, array: Any, *index: Any) -> Any:
    address = builder.bitcast(array.data, cgutils.voidptr_t)
    for i, stride in zip(index, cgutils.unpack_tuple(builder, array.strides), strict=False):
        address = builder.gep(address, [builder.mul(i, stride)])
    return address


def _element(builder: Any, array: Any, row: Any, t: Any, lanes: range) -> Any:
    place = _address(builder, array, row, t)
    if array.kind.dtype == types.float64:
        return repeated(builder, _load(builder, place, ir.DoubleType()), len(lanes))
    place = builder.gep(place, [t.type(8 * lanes.start)])
    return _load(builder, place, ir.VectorType(ir.DoubleType(), len(lanes)))


def _joined(builder: Any, registers: list[Any]) -> Any:
    while len(registers) > 1:
        order = range(2 * registers[0].type.count)
        registers = [
            shuffled(builder, a, b, order)
            for a, b in zip(registers[::2], registers[1::2], strict=True)
        ]
    return registers[0]


def _prefetch(builder: Any, address: Any) -> None:
    place = builder.inttoptr(address, cgutils.voidptr_t)
    whole = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [place.type, whole, whole, whole])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [place, whole(0), whole(2), whole(1)])  # to read, level 2, as data


def make_block(term: Callable[..., Any], ending: Callable[..., None]) -> Any:
    """Make a function for the rows of A from i, and `count` rows of B from j.

    t runs from `first` to `last`. Rows past A's last repeat it, and `out` must have room for them.
    If `out` has one axis, all rows of B go to it. `ahead` is None, or an address and a pace in
    bytes for each t, of memory that is called into the cache meanwhile.
    """

    def typer(*kinds: Any) -> Any:
        return types.none, *(types.intp if isinstance(x, types.Integer) else x for x in kinds)

    @instruction(typer)
    def block(
        builder: Any,
        A: Any,
        i: Any,
        B: Any,
        j: Any,
        count: Any,
        first: Any,
        last: Any,
        out: Any,
        ahead: Any,
    ) -> None:
        whole = i.type
        top = builder.sub(builder.extract_value(A.shape, 0), whole(1))
        places = [builder.add(i, whole(r)) for r in range(BLOCK)]
        rows = [builder.select(builder.icmp_signed("<", x, top), x, top) for x in places]

        def sums_in(lanes: range, columns: list[Any]) -> dict[tuple[int, int], Any]:
            zero = ir.VectorType(ir.DoubleType(), len(lanes))(None)
            pairs = product(range(BLOCK), range(len(columns)))
            sums = {pair: cgutils.alloca_once_value(builder, zero) for pair in pairs}
            with cgutils.for_range(builder, last, first) as loop:
                b = [_element(builder, B, column, loop.index, lanes) for column in columns]
                for (r, c), cell in sums.items():
                    a = _element(builder, A, rows[r], loop.index, lanes)
                    builder.store(term(builder, builder.load(cell), a, b[c]), cell)
                if lanes.start == 0 and isinstance(ahead.type, ir.ArrayType):
                    address, pace = cgutils.unpack_tuple(builder, ahead)
                    _prefetch(builder, builder.add(address, builder.mul(loop.index, pace)))
            return {pair: builder.load(cell) for pair, cell in sums.items()}

        for width in range(1, MAX_WIDTH + 1):
            with builder.if_then(builder.icmp_signed("==", count, whole(width))):
                columns = [builder.add(j, whole(c)) for c in range(width)]
                size = min(LANES, REGISTER * (MAX_WIDTH // width))  # the lanes that fit at once
                parts = [sums_in(range(x, x + size), columns) for x in range(0, LANES, size)]
                for c, column in enumerate(columns):
                    lead = [column][: out.kind.ndim - 1]
                    own = [_joined(builder, [part[r, c] for part in parts]) for r in range(BLOCK)]
                    ending(builder, own, [_address(builder, out, *lead, place) for place in places])

    return block


@inlined
def width_for(rows: int) -> int:
    """Share the rows of B evenly among blocks, since a narrow one leaves the processor idle."""
    blocks = (rows + MAX_WIDTH - 1) // MAX_WIDTH
    return (rows + blocks - 1) // blocks


_product = make_block(multiply_add, stored)


@allocation_free
def multiply(A: Array, B: Array, triangular: bool, out: Array) -> None:
    """out = B·Aᵀ, where B is in lanes. A `triangular` A has only zeros before its diagonal."""
    width = width_for(len(out))
    for i in range(0, len(A), BLOCK):
        for k in range(0, len(out), width):
            _product(A, i, B, k, min(width, len(out) - k), i * triangular, A.shape[1], out, None)


@inlined
def upcoming(panels: Array, first: int, last: int, K: int, half: int) -> tuple[Any, int]:
    """The address and pace at which blocks fetch one `half` of the panels that follow these.

    The distances fetch the first and the sums the second, so that memory is never idle.
    """
    size = (last - first) * panels.strides[0]
    address = np.int64(panels.ctypes.data) + last * panels.strides[0] + half * size // 2
    return address, 2 * 8 * LANES // ((K + MAX_WIDTH - 1) // MAX_WIDTH)
