"""Vectors of doubles that the kernels treat as one number, with their logarithms and powers.

The compiler seldom vectorizes short loops well, and never one that calls `pow`. With these types a
kernel is written as for one sample, and runs on the widest instructions that the machine has.
`lanes(A)` reads an array as one of such vectors, and `groups(A)` as one of vectors four times as
long. A plain number stands for itself in every lane, and `where` takes the place of `if`.
Nothing here assumes away NaN or infinity: the one liberty taken is to fuse a multiply and an add.
"""

import math
import operator
from collections.abc import Callable
from functools import wraps
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

from fcmsim.core.kernels import GROUP, LANES
from fcmsim.core.kernels.compiling import allocation_free, inlined

MAX_WHOLE_POWER = 64  # up to which multiplying is quicker than the series
LN2 = math.log(2)
_ROOT_HALF = 0x3FE6A09E667F3BCD  # the bits of √½
_ROUNDER = 1.5 * 2.0**52  # adding this and taking it away again rounds to a whole number
_FUSED = ("contract",)

Lanes = Any  # to mypy; numba knows it as a `Doubles`


class _Vector(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"{type(self).__name__}{count}")


class Doubles(_Vector):
    def can_convert_from(self, context: Any, other: Any) -> Any:
        """A number converts to a vector as safely as a small integer does to a double."""
        if isinstance(other, types.Number):
            return context.can_convert(types.int8, types.float64)
        return None


class Truths(_Vector):
    """What a comparison of `Doubles` gives."""


for _kind, _element in ((Doubles, ir.DoubleType()), (Truths, ir.IntType(1))):
    register_model(_kind)(
        lambda manager, kind, element=_element: models.PrimitiveModel(
            manager, kind, ir.VectorType(element, kind.count)
        )
    )


def shuffled(builder: Any, a: Any, b: Any, order: Any) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), len(order))(list(order)))


def multiply_add(builder: Any, so_far: Any, a: Any, b: Any) -> Any:
    return builder.fadd(so_far, builder.fmul(a, b, flags=_FUSED), flags=_FUSED)


def repeated(builder: Any, number: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, 1)(None), number, ir.IntType(32)(0))
    return shuffled(builder, first, first, [0] * count)


@lower_cast(types.Number, Doubles)
def _in_every_lane(context: Any, builder: Any, kind: Any, wanted: Any, value: Any) -> Any:
    return repeated(builder, context.cast(builder, value, kind, types.float64), wanted.count)


def instruction(typer: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Turn a function that emits LLVM code into one that kernels call, without its `builder`.

    `typer` takes the arguments' types, and gives the result's and those to convert them to. An
    array arrives as numba's record of it, with its type in `kind`.
    """

    def declare(emit: Callable[..., Any]) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            def operand(value: Any, kind: Any) -> Any:
                if not isinstance(kind, types.Array):
                    return value
                array = context.make_array(kind)(context, builder, value)
                object.__setattr__(array, "kind", kind)
                return array

            value = emit(builder, *map(operand, values, signature.args))
            return context.get_dummy_value() if value is None else value

        @wraps(emit)  # which gives it as many arguments
        def typed(context: Any, *kinds: Any) -> Any:
            result, *converted = typer(*kinds)
            return result(*converted), lower

        return intrinsic(typed)

    return declare


_unary = instruction(lambda x: (x, x))  # whose result has the type of its one argument


def widest(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Doubles)), types.float64)


def _operator(sign: Any, result: Any, emit: Callable[..., Any]) -> None:
    def typer(a: Any, b: Any) -> Any:
        return result(widest(a, b).count) if isinstance(widest(a, b), Doubles) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = zip(values, signature.args, strict=True)
        kind = widest(*signature.args)
        return emit(builder, *(context.cast(builder, *x, kind) for x in given))

    type_callable(sign)(lambda context: typer)
    for pair in ((Doubles, Doubles), (Doubles, types.Number), (types.Number, Doubles)):
        lower_builtin(sign, *pair)(lower)


for _name, _code in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    for _sign in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        _operator(_sign, Doubles, lambda b, x, y, f=_code: getattr(b, f)(x, y, flags=_FUSED))
for _sign, _code in ((operator.lt, "<"), (operator.gt, ">"), (operator.eq, "==")):
    _operator(_sign, Truths, lambda b, x, y, f=_code: b.fcmp_ordered(f, x, y))


def _chosen(test: Any, a: Any, b: Any) -> Any:
    kind = Doubles(test.count) if isinstance(test, Truths) else widest(a, b)
    return kind, test, kind, kind


@instruction(_chosen)
def where(builder: Any, test: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(test, then, otherwise)


_binary = instruction(lambda a, b: (widest(a, b),) * 3)  # of numbers, vectors or one of each


@_binary
def least(builder: Any, a: Any, b: Any) -> Any:
    """Like `greatest`, it gives b where either is NaN."""
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_binary
def greatest(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_binary
def like(builder: Any, x: Any, number: Any) -> Any:
    """The number, in as many lanes as x has."""
    return number


@instruction(lambda x, lane: (types.float64, x, lane))
def in_lane(builder: Any, x: Any, lane: Any) -> Any:
    return builder.extract_element(x, lane)


@instruction(lambda test: (types.boolean, test))
def anywhere(builder: Any, test: Any) -> Any:
    bits = ir.IntType(getattr(test.type, "count", 1))
    return builder.icmp_unsigned("!=", builder.bitcast(test, bits), bits(0))


def builtin(builder: Any, name: str, x: Any) -> Any:
    """One of LLVM's own functions, of a number or a vector."""
    suffix = f"v{x.type.count}f64" if isinstance(x.type, ir.VectorType) else "f64"
    kind = ir.FunctionType(x.type, [x.type])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
    return builder.call(function, [x])


sqrt = _unary(lambda builder, x: builtin(builder, "sqrt", x))
exp = _unary(lambda builder, x: builtin(builder, "exp", x))  # lane by lane: `exp2` is quicker
type_callable(abs)(lambda context: lambda x: x if isinstance(x, Doubles) else None)
lower_builtin(abs, Doubles)(lambda context, builder, _, values: builtin(builder, "fabs", *values))


@_unary
def lane_numbers(builder: Any, x: Any) -> Any:
    """0, 1, 2, … in as many lanes as x has."""
    return x.type([*map(float, range(x.type.count))])


def _folded(builder: Any, x: Any, count: int) -> Any:
    """Add the two halves of a vector until `count` lanes are left."""
    while (half := x.type.count // 2) >= count:
        x = builder.fadd(*(shuffled(builder, x, x, range(i, i + half)) for i in (0, half)))
    return x


@instruction(lambda x: (Doubles(LANES), x))
def panel_total(builder: Any, x: Any) -> Any:
    """Lane by lane, the sum of a group's panels."""
    return _folded(builder, x, LANES)


@instruction(lambda x: (types.float64, x))
def total(builder: Any, x: Any) -> Any:
    return builder.extract_element(_folded(builder, x, 1), ir.IntType(32)(0))


def _view(count: int) -> Any:
    """Make what reads a C-ordered array, whose last axis is of `LANES`, as one of vectors."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = cgutils.create_struct_proxy(signature.args[0])(context, builder, values[0])
        made = cgutils.create_struct_proxy(signature.return_type)(context, builder)
        *shape, panels, _ = cgutils.unpack_tuple(builder, given.shape)
        *strides, _, _ = cgutils.unpack_tuple(builder, given.strides)
        whole = panels.type
        made.data = builder.bitcast(given.data, made.data.type)
        made.itemsize = whole(8 * count)
        made.nitems = builder.udiv(given.nitems, whole(count))
        made.shape = cgutils.pack_array(
            builder, [*shape, builder.udiv(panels, whole(count // LANES))]
        )
        made.strides = cgutils.pack_array(builder, [*strides, made.itemsize])
        if context.enable_nrt:  # the new array keeps the memory alive too
            made.meminfo = given.meminfo
            context.nrt.incref(builder, signature.args[0], values[0])
        return made._getvalue()

    @intrinsic
    def view(context: Any, array: Any) -> Any:
        kind = types.Array(Doubles(count), array.ndim - 1, "C", aligned=False)
        return (kind(array), lower) if array.layout == "C" else None

    return view


lanes, groups = _view(LANES), _view(GROUP * LANES)


def _bits(builder: Any, x: Any) -> Any:
    """Read a number or a vector as integers."""
    long = ir.IntType(64)
    kind = ir.VectorType(long, x.type.count) if isinstance(x.type, ir.VectorType) else long
    return builder.bitcast(x, kind)


def _whole_exponent(builder: Any, bits: Any) -> Any:
    return builder.ashr(builder.sub(bits, bits.type(_ROOT_HALF)), bits.type(52))


@_unary
def mantissa(builder: Any, x: Any) -> Any:
    """x / 2^e, for the whole e that brings it between √½ and √2."""
    bits = _bits(builder, x)
    scale = builder.shl(_whole_exponent(builder, bits), bits.type(52))
    return builder.bitcast(builder.sub(bits, scale), x.type)


@_unary
def exponent(builder: Any, x: Any) -> Any:
    """That e."""
    # Added to the bits of this number, a small whole number adds itself to its value.
    carrier = x.type(_ROUNDER)
    carried = builder.add(_bits(builder, carrier), _whole_exponent(builder, _bits(builder, x)))
    return builder.fsub(builder.bitcast(carried, x.type), carrier)


@_unary
def _two_to_the(builder: Any, whole: Any) -> Any:
    """Adding 2^52 + 1023 leaves the biased exponent in the lowest bits."""
    biased = _bits(builder, builder.fadd(whole, whole.type(2.0**52 + 1023)))
    return builder.bitcast(builder.shl(biased, biased.type(52)), whole.type)


def _polynomial(factors: list[float]) -> Any:
    """By Horner's rule. Its steps wait for each other, but a group's panels take turns."""

    @_unary
    def value_at(builder: Any, x: Any) -> Any:
        value, *lower = map(x.type, reversed(factors))
        for factor in lower:
            value = multiply_add(builder, factor, value, x)
        return value

    return value_at


# log2((1 + s) / (1 − s)) / s as a series in s², for |s| < 0.172; and 2^r, for |r| ≤ ½.
_log_series = _polynomial([2 / LN2 / (2 * i + 1) for i in range(10)])
_exp_series = _polynomial([LN2**i / math.factorial(i) for i in range(13)])


@inlined
def log2(x: Lanes) -> Lanes:
    """For x below 1e300. That of 0 is −1e300, which any power makes 0 again."""
    s = (mantissa(x) - 1) / (mantissa(x) + 1)
    return where(x > 0, exponent(x) + s * _log_series(s * s), -1e300)


@inlined
def exp2(y: Lanes) -> Lanes:
    """For y ≤ 0. Below 1e-300 it is 0."""
    whole = (y + _ROUNDER) - _ROUNDER
    return where(y < -996, 0, _exp_series(y - whole) * _two_to_the(whole))


@inlined
def is_whole(p: float) -> bool:
    return p < MAX_WHOLE_POWER and abs(p - int(p + 0.5)) <= 1e-15 * p


@allocation_free
def power(x: Lanes, p: float) -> Lanes:
    """x^p for x in [0, 1] and p > 0, to about 1e-15 × |log of the result|.

    The usual values of m lead to whole powers and square roots, which need no series.
    """
    if p == 0.5:
        return sqrt(x)
    times = int(p + 0.5)
    if not is_whole(p):
        return exp2(p * log2(x))
    result = x if times & 1 else like(x, 1)
    while times > 1:
        x, times = x * x, times >> 1
        if times & 1:
            result = result * x
    return result
