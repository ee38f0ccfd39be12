"""From a tile's distances to its memberships, their pull, and their part of J, for every algorithm.

All share one rule: u is a power of the ratio of the nearest distance to its own, over the sum of
those. The noise is one more distance, typicalities come on top, and Gath-Geva's distances are
logarithms. Below, g is a group of panels among all, and s its place in the tile.
"""

from typing import Any

from fcmsim.common import Array
from fcmsim.core.algorithms.elliptical import MIN_EXPONENT
from fcmsim.core.algorithms.geometry import MIN_MASS
from fcmsim.core.kernels import GROUP, LANES
from fcmsim.core.kernels.compiling import inlined
from fcmsim.core.kernels.job import Job, Work
from fcmsim.core.kernels.lanes import (
    LN2,
    Lanes,
    exp2,
    greatest,
    groups,
    is_whole,
    lane_numbers,
    least,
    like,
    log2,
    panel_total,
    power,
    where,
)

MIN_UNFLOORED_M = 1.2  # above it, the floor under Gath-Geva's ratios is below J's last digit


@inlined
def _typicalities(job: Job, work: Work, g: int, s: int) -> tuple[Lanes, Lanes, Lanes]:
    """Renew them. Gives their part of J, of J with those before, and of the squared change."""
    U = groups(work.U)
    pull = groups(work.pull)
    K = len(job.gammas)
    cost = lagged = moved = like(pull[0, s], 0)
    for k in range(K):
        gamma = job.gammas[k]
        squared = pull[k, s]
        old = U[K + k, g]
        t = U[K + k, g] = gamma / (gamma + squared)
        cost += t * squared  # which t²·d² + γ·(1 − t)² comes to
        moved += (t - old) * (t - old)
        if job.lag:
            lagged += old * old * squared + gamma * (1 - old) * (1 - old)
    return cost, lagged, moved


@inlined
def _ratios(m: float, work: Work, s: int, nearest: Lanes) -> Lanes:
    """Put nearest / distance in each distance's place, and its power in `shares`. Gives their sum.

    Ratios lie in [0, 1], so no unit and no m can make them overflow. A sample on one or more
    centers has the ratio 1 for those, and 0 for the others.
    """
    pull = groups(work.pull)
    shares = groups(work.shares)
    whole = like(nearest, 0)
    p = 1 / (m - 1)
    series = not is_whole(p)
    for k in range(len(pull)):
        share = pull[k, s] = where(pull[k, s] > 0, nearest / pull[k, s], 1)
        if m != 2:
            share = shares[k, 0] = p * log2(share) if series else power(share, p)
        whole += share
    if m != 2 and series:  # in a loop of its own, since short chains of steps overlap better
        whole = like(nearest, 0)
        for k in range(len(pull)):
            share = shares[k, 0] = exp2(shares[k, 0])
            whole += share
    return whole


@inlined
def _likelihoods(
    job: Job, work: Work, s: int, nearest: Lanes, weight: Lanes, posterior: Array
) -> tuple[Lanes, Lanes]:
    """The same from logarithms. It also renews the weighted `posterior`, and gives the surprise."""
    pull = groups(work.pull)
    shares = groups(work.shares)
    whole = like(nearest, 0)
    density = ratios = like(nearest, 0)
    for k in range(len(pull)):
        exponent = (nearest - pull[k, s]) * (1 / LN2)
        floored = greatest(exponent, MIN_EXPONENT / LN2 * (job.m - 1))
        ratio = share = exact = pull[k, s] = exp2(floored)
        if job.m != 2:
            share = shares[k, 0] = exp2(floored * (1 / (job.m - 1)))
            exact = ratio if job.m > MIN_UNFLOORED_M else exp2(exponent)
        whole = whole + share
        density = density + exact
        ratios = ratios + ratio
    scale = weight / ratios
    for k in range(len(pull)):
        groups(posterior)[k, s] = pull[k, s] * scale
    return whole, nearest - LN2 * log2(density)


@inlined
def _renew(
    usual: bool, job: Job, work: Work, first: int, last: int, keep: bool, compare: bool, room: Any
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    U = groups(work.U)
    pull = groups(work.pull)
    shares = groups(work.shares)
    m, lag, noise = (2.0, False, 0.0) if usual else (job.m, job.lag, job.noise)
    typical = 0 if usual else len(job.gammas)
    K = job.K
    objective = lagged = moved = descent = panel_total(like(pull[0, 0], 0))
    for s in range((last - first) // GROUP):
        g = first // GROUP + s
        weight = groups(job.weights)[g]
        cost = before = change = like(weight, 0)
        if noise:
            pull[K, s] = noise
        if typical:
            cost, before, change = _typicalities(job, work, g, s)
        nearest = pull[0, s]
        for k in range(1, len(pull)):
            nearest = least(pull[k, s], nearest)
        for k in range(len(pull) if lag else 0):
            before += pull[k, s] * (U[k, g] * U[k, g] if m == 2 else power(U[k, g], m))

        logarithms = False
        if room is not None and room.shapes.likelihood:
            logarithms = True
            whole, cost = _likelihoods(job, work, s, nearest, weight, room.posterior)
        else:
            whole = _ratios(m, work, s, nearest)

        # u^(m−1) = ratio · largest^(m−1), which gives u^m and J with one more power for all K.
        largest = 1 / whole
        factor = largest if m == 2 else power(largest, m - 1)
        cost = weight * (cost if logarithms else cost + nearest * factor)
        factor *= weight
        for k in range(K):
            u = (pull[k, s] if m == 2 else shares[k, 0]) * largest
            pull[k, s] *= u * factor
            if compare:
                change += (u - U[k, g]) * (u - U[k, g])
            if keep:
                U[k, g] = u
        if noise and keep:
            U[K, g] = (pull[K, s] if m == 2 else shares[K, 0]) * largest
        for k in range(typical):
            pull[k, s] += weight * U[K + k, g] * U[K + k, g]

        objective += panel_total(cost)
        moved += panel_total(where(lane_numbers(change) < job.n - g * GROUP * LANES, change, 0))
        if lag:
            lagged += panel_total(cost if logarithms else weight * before)
        if job.holes:
            descent += panel_total(cost / groups(job.stretch)[g])
    return objective, lagged, moved, descent if job.holes else objective


@inlined
def renew(
    job: Job, work: Work, first: int, last: int, keep: bool, compare: bool, room: Any
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """From the distances in `work.pull`, renew U for some panels, and leave w·u^m in their place.

    Gives each lane's part of the figures of a `Pass`. U is written only with `keep`, and read only
    with `compare`.
    """
    if room is None and job.m == 2 and not (job.lag or job.noise or len(job.gammas)):
        # The usual case gets a copy of the loop from which the compiler has dropped the others.
        return _renew(True, job, work, first, last, keep, compare, room)
    return _renew(False, job, work, first, last, keep, compare, room)


@inlined
def load_start(job: Job, start: Array, U: Array, relative: bool) -> None:
    """Put K × n memberships into U. They serve as typicalities too, and the noise has none.

    If `relative`, they are taken over each cluster's largest, or minute ones would pull with 0.
    """
    K, n = start.shape
    for row in range(len(U)):
        k, scale = row % K, 1.0
        if job.noise and row == K:
            scale = 0.0
        elif relative:
            largest = MIN_MASS
            for j in range(n):
                largest = greatest(start[k, j], largest)
            scale = 1 / largest
        for j in range(n):
            U[row, j] = start[k, j] * scale


@inlined
def pull_of_start(job: Job, work: Work, first: int, last: int, room: Any) -> None:
    """Put the pull of some panels' starting memberships into `work.pull`."""
    U = groups(work.U)
    pull = groups(work.pull)
    K = job.K
    for s in range((last - first) // GROUP):
        g = first // GROUP + s
        weight = groups(job.weights)[g]
        for k in range(K):
            pull[k, s] = weight * power(U[k, g], job.m)
            if len(job.gammas):
                pull[k, s] += weight * U[k, g] * U[k, g]
        if room is not None and room.shapes.likelihood:
            posterior = groups(room.posterior)
            whole = like(weight, 0)
            for k in range(K):
                posterior[k, s] = power(U[k, g], job.m - 1)
                whole += posterior[k, s]
            for k in range(K):
                posterior[k, s] *= where(whole > 0, weight / whole, 0)
