"""The diagnostics of a fit, in words that a user can act on."""

import math
from collections.abc import Sequence

import numpy as np

from fcmsim.common import Array, listing, plural
from fcmsim.core.diagnostics import LEAST_SEPARATION, collapse_bound, variance_shares
from fcmsim.core.search import FUZZIFIERS, Found, apartness
from fcmsim.core.space import Space

STICKY = 10
NEARLY_ALL = 0.9


def bound(space: Space, m: float) -> str:
    limit = collapse_bound(space)
    if m > limit:
        return f"On these data the mean attracts every center unless m < {limit:.3g}."
    safe = f"needs m > {limit:.3g}" if math.isfinite(limit) else "is not possible at any m"
    return f"Attraction to the mean {safe}, so the cause is the start, the stopping rule or K."


def about_m(space: Space, found: Found, auto: bool) -> list[str]:
    K, apart = len(found.centers), apartness(space, found)
    if found.collapsed:
        remedy = "Try a smaller K or another start." if auto else "Try --m auto."
        return [
            f"The fit collapsed at m = {found.m:g}: its centers do not make {K} distinct clusters. "
            f"{bound(space, found.m)} {remedy}"
        ]
    if apart < LEAST_SEPARATION:
        remedy = "No m mends that, so try a smaller K." if auto else "Try --m auto or a smaller K."
        return [f"At m = {found.m:g} some centers have nearly merged, or own no sample. {remedy}"]
    if not auto or K == 1:
        return [f"At m = {found.m:g} centers stick to single samples. Try 2."] * (found.m > STICKY)
    if found.m == FUZZIFIERS[0]:
        return [f"m = 2, which keeps the {K} clusters distinct."]
    return [f"m = {found.m:g}, the largest that keeps {K} clusters distinct: at 2, centers merge."]


def about_search(found: Found, max_iter: int) -> list[str]:
    notes = []
    if not found.converged:
        notes.append(
            f"Stopped at the cap of {max_iter:,} iterations, unconverged. Raise --max-iter."
        )
    hits, runs = found.hits, len(found.objectives)
    more = " A better one may exist: raise --restarts."
    if not hits:
        notes.append(f"Moving a stranded center beat all of {plural(runs, 'restart')}.")
    elif runs > 1:
        notes.append(f"{hits} of {runs} restarts found the best optimum.{more * (hits == 1)}")
    return notes


def small_clusters(labels: Array, K: int) -> list[str]:
    small = np.flatnonzero(np.bincount(labels, minlength=K) <= 2) + 1
    if not len(small):
        return []
    which = f"Cluster {small[0]} has" if len(small) == 1 else f"Clusters {listing(small)} each have"
    return [f"{which} at most two samples. Look for outliers there, or try a smaller K."]


def dominant_column(X: Array, names: Sequence[str] | None) -> list[str]:
    return _dominant("Column", variance_shares(X), names)


def dominant_channel(X: Array, names: Sequence[str]) -> list[str]:
    return _dominant("Channel", variance_shares(X).reshape(len(names), -1).sum(axis=1), names)


def _dominant(noun: str, shares: Array, names: Sequence[str] | None) -> list[str]:
    top = int(shares.argmax())
    if np.count_nonzero(shares) < 2 or shares[top] < NEARLY_ALL:
        return []
    return [
        f"{noun} {names[top] if names else top + 1} carries {shares[top]:.1%} of the variance, "
        "so it all but decides the clusters. If the units differ, use --standardize."
    ]
