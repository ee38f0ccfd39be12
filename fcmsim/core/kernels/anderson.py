"""The compiled `engine/anderson.py`.

It is written without branches on its numbers, so the same code serves one run and eight in lanes.
A triple has a number for each remembered step, the newest first.
"""

import math
from typing import Any

from fcmsim.core.engine.anderson import (
    CEILING,
    CENTERS,
    FOLLOWING,
    INDEPENDENT,
    MIN_CURVATURE,
    NEAR_THE_MEAN,
    RESPONSES,
    ROUNDING,
    STEPS,
    STOPPED,
)
from fcmsim.core.engine.stopping import excess_change
from fcmsim.core.kernels.compiling import (
    Matrix,
    Stack,
    Vector,
    allocation_free,
    compiled_as,
    inlined,
    kernel,
)
from fcmsim.core.kernels.lanes import Lanes, anywhere, greatest, least, like, sqrt, where

compiled_as(excess_change, excess_change)  # its own module must not import numba

Triple = tuple[Any, Any, Any]

MAX_SWEEPS = 8  # of Jacobi's method, which on a 3 × 3 matrix needs about three


@kernel
def move(present: Stack, following: Stack) -> Lanes:
    longest = like(present[0, 0, 0], 0)
    for k in range(present.shape[1]):
        squared = like(longest, 0)
        for f in range(present.shape[2]):
            step = following[0, k, f] - present[0, k, f]
            squared += step * step
        longest = greatest(squared, longest)
    for i in range(present.size):
        present.flat[i] = following.flat[i]
    return sqrt(longest)


@kernel
def excess_near_mean(centers: Matrix, following: Matrix, mass: Vector, objective: float) -> Lanes:
    K, features = centers.shape
    between = moving = like(objective, 0)
    for f in range(features):
        middle = spread = steps = like(objective, 0)
        for k in range(K):
            middle += centers[k, f]
        for k in range(K):
            offset, step = centers[k, f] - middle * (1 / K), following[k, f] - centers[k, f]
            spread += mass[k] * offset * offset
            steps += mass[k] * step * step
        between += spread
        moving += steps
    return where(between < NEAR_THE_MEAN * objective, sqrt(moving / objective) * (1 / STOPPED), 0)


@inlined
def _dot(u: Triple, v: Triple | Vector) -> Lanes:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


@inlined
def _times(u: Triple, a: Lanes) -> Triple:
    return u[0] * a, u[1] * a, u[2] * a


@inlined
def _plus(u: Triple, v: Triple, a: Lanes) -> Triple:
    """u + v·a"""
    return u[0] + v[0] * a, u[1] + v[1] * a, u[2] + v[2] * a


@inlined
def _plus_outer(form: Triple, u: Triple, v: Triple) -> Triple:
    """form + v·uᵀ"""
    return _plus(form[0], u, v[0]), _plus(form[1], u, v[1]), _plus(form[2], u, v[2])


@inlined
def _image(form: Triple, u: Triple) -> Triple:
    return _dot(form[0], u), _dot(form[1], u), _dot(form[2], u)


@inlined
def _inner(u: Triple, v: Triple, form: Triple) -> Lanes:
    """By the symmetric part of a 3 × 3 form."""
    return (_dot(u, _image(form, v)) + _dot(v, _image(form, u))) * 0.5


@inlined
def _unit(u: Triple, squared: Lanes, floor: float) -> Triple:
    return _times(u, where(squared > floor, 1 / sqrt(squared), 0))


@allocation_free
def _conjugate(axes: Triple, squares: Triple, floor: float, form: Triple) -> tuple[Triple, Triple]:
    """Turn three axes until `form` is diagonal on them (Jacobi). Gives them, and that diagonal.

    They are first brought to length 1 from their squared lengths, or to 0 if those are too small.
    """
    u = _unit(axes[0], squares[0], floor)
    v = _unit(axes[1], squares[1], floor)
    w = _unit(axes[2], squares[2], floor)
    uu, vv, ww = _inner(u, u, form), _inner(v, v, form), _inner(w, w, form)
    uv, vw, wu = _inner(u, v, form), _inner(v, w, form), _inner(w, u, form)
    for _ in range(MAX_SWEEPS):
        if not anywhere(greatest(greatest(abs(uv), abs(vw)), abs(wu)) > ROUNDING):
            break
        for _ in range(3):  # turn u and v, and then pass the names round
            half = (vv - uu) * 0.5
            root = sqrt(half * half + uv * uv)
            tan = where(abs(uv) > ROUNDING, uv / where(half < 0, half - root, half + root), 0)
            cos = 1 / sqrt(1 + tan * tan)
            u, v, w = _times(_plus(v, u, tan), cos), w, _times(_plus(u, v, 0 - tan), cos)
            uu, vv, ww = vv + tan * uv, ww, uu - tan * uv
            uv, vw, wu = cos * (vw + tan * wu), cos * (wu - tan * vw), like(uv, 0)
    return (u, v, w), (uu, vv, ww)


@allocation_free
def _mixture(gram: Triple, hessian: Triple, slope: Triple) -> Triple:
    """How much of each remembered step leads to the bottom of the model of J."""
    zero, one = like(slope[0], 0), like(slope[0], 1)
    axes = (one, zero, zero), (zero, one, zero), (zero, zero, one)
    axes, strengths = _conjugate(axes, (gram[0][0], gram[1][1], gram[2][2]), 0.0, gram)
    axes, curvatures = _conjugate(axes, strengths, INDEPENDENT, hessian)
    mixture = zero, zero, zero
    for i, axis in enumerate(axes):
        bend = greatest(abs(curvatures[i]), MIN_CURVATURE)
        mixture = _plus(mixture, axis, _dot(axis, slope) / bend)
    return mixture


@inlined
def _pushed(entries: Vector, newest: Lanes, kept: Lanes) -> Triple:
    """Put an entry in front of the first two, or clear all three."""
    pushed = (
        where(kept > 0, newest, 0),
        where(kept > 0, entries[0], 0),
        where(kept > 0, entries[1], 0),
    )
    entries[0], entries[1], entries[2] = pushed
    return pushed


@kernel
def step(
    history: Stack,
    centers: Matrix,
    following: Matrix,
    mass: Vector,
    objective: float,
    excess: float,
    count: float,
    left: float,
) -> Lanes:
    uphill = where(count > 1, where(objective > history[CEILING, 0, 0], 1, 0), 0)
    kept = where(count > 1, 1 - uphill, 0)  # or there are no steps to go by, or they have misled
    stepped = residual = moved = zero = like(objective, 0)
    slope = mixture = zero, zero, zero
    gram = hessian = slope, slope, slope
    for k in range(len(centers)):
        for f in range(centers.shape[1]):
            center, plain = centers[k, f], following[k, f]
            entries = history[:, k, f]
            old, response = entries[CENTERS], entries[FOLLOWING]
            s = _pushed(entries[STEPS:], center - old, kept)
            r = _pushed(entries[RESPONSES:], plain - response, kept)
            # After a rise, back to the plain step that the jump replaced.
            entries[CENTERS] = where(uphill > 0, old, center)
            entries[FOLLOWING] = where(uphill > 0, response, plain)
            weighted, rest = _times(s, mass[k]), plain - center
            gram = _plus_outer(gram, weighted, s)
            hessian = _plus_outer(hessian, weighted, _plus(s, r, -1.0))
            slope = _plus(slope, weighted, rest)
            stepped += s[0] * s[0]
            residual += rest * rest

    # Where a plain step looks short enough to meet the stopping rule, take it and see.
    short = least(excess, 1e100) * sqrt(residual) < sqrt(stepped)
    jumps = where(left > 1, where(short, 0, kept), 0)
    if anywhere(jumps > 0):
        mixture = _mixture(gram, hessian, slope)
    for k in range(len(centers)):
        for f in range(centers.shape[1]):
            jump = where(jumps > 0, _dot(mixture, history[RESPONSES:, k, f]), 0)
            following[k, f] = history[FOLLOWING, k, f] + jump
            moved += abs(jump)
    history[CEILING, 0, 0] = where(moved > 0, objective * (1 + ROUNDING), math.inf)
    return where(moved > 0, 0, 1 - uphill)
