"""What serves speed alone: the algorithms' steps, compiled and fused into one reading of the data.

`sweep.py` is a pass, made of `distances.py`, `memberships.py`, `means.py` and `covariances.py`.
`runs.py` takes runs to their end one by one, and `trials.py` side by side.
All are written in the vectors of `lanes.py`, around the inner loop of `products.py`.

Kernels read the samples in panels: `panels[p, f]` holds feature f of the `LANES` samples from
p × LANES on. Samples are padded to a whole `GROUP` of panels, and the padding weighs nothing.
The clusters' `parameters` are stacked in one array, as `engine.method.stacked` describes.
"""

from enum import IntEnum
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from fcmsim.common import Array

LANES = 8
GROUP = 4  # panels that are worked on at once: enough to keep the processor's pipelines full
MAX_SMALL_JOB = 1e8  # the work that takes NumPy a second or two
EQUAL = 1e-12  # costs this near, relatively, differ by rounding alone
SAME_MEMBERSHIPS = 0.01  # two clusters are one when their memberships differ by less, relatively


class Stage(IntEnum):
    """What a sweep over the samples does."""

    MEANS = 0  # U is a start: gather its pull on the centers
    SCATTER = 1  # and then on the covariances
    PASS = 2  # renew U, see how far it has moved, and gather its pull
    SAMPLED = 3  # the same, but only a sample of U is kept
    RESTORED = 4  # all of U is kept again, but only the sample can be compared
    MEMBERSHIPS = 5  # only renew U


def aligned(rows: int, columns: int) -> Array:
    """Make rows × columns × lanes zeros that begin on a cache line, where lanes load fastest."""
    size = rows * columns * LANES
    spare = np.zeros(size + LANES)
    first = -np.int64(spare.ctypes.data) // 8 % LANES
    return spare[first : first + size].reshape((rows, columns, LANES))


_sparing = False  # true while this process takes the NumPy steps in place of kernels


def spare_small_jobs() -> None:
    """Let this process take the NumPy steps in place of kernels, until a job is large.

    That suits a command, which runs one job: importing numba takes longer than a small one, and
    compiling far longer. A Python session may fit thousands of times, so it always uses kernels.
    """
    global _sparing
    _sparing = True


def pass_work(n: int, features: int, K: int, shaped: bool = False) -> int:
    """Estimate the multiplications in a pass."""
    return n * K * (features + 8 + features**2 // 2 * shaped)


def worth_compiling(work: float = 0) -> bool:
    """Tell whether to use kernels. Once some `work` is large, all the rest of the job uses them.

    `work` is the number of runs ahead times the multiplications in a pass. A lone pass counts as a
    run. Only such sizes decide, so what the cache holds never changes a result.
    """
    global _sparing
    if work > MAX_SMALL_JOB:
        _sparing = False
    return not _sparing


@cache
def compiled(module: str) -> Any:
    """Import a module of kernels, and with it numba."""
    return import_module(f"{__name__}.{module}")
