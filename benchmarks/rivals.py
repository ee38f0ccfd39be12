"""Each package behind one signature: run from a start, and give the centers and the seconds."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from fcmeans import FCM
from skfuzzy import cmeans

import fcmsim

NEVER = 1e-300  # a tolerance that leaves the number of passes to the cap

# The data, starting matrices (each n × K), m, the tolerance and the cap.
Run = Callable[[np.ndarray, list[np.ndarray], float, float, int], tuple[np.ndarray, float]]


def timed(one: Callable[..., np.ndarray]) -> Run:
    def run(X, starts, m, tol, cap):
        began = time.perf_counter()
        centers = [one(X, U, m, tol, cap) for U in starts]
        return centers[-1], time.perf_counter() - began

    return run


@timed
def ours(X, U, m, tol, cap):
    return fcmsim.fit(X, start=U, m=m, solver="plain", tol=tol, max_iter=cap).centers


@timed
def scikit_fuzzy(X, U, m, tol, cap):
    return cmeans(X.T, U.shape[1], m, tol, cap, init=U.T)[0]


@timed
def fuzzy_c_means(X, U, m, tol, cap):
    class Started(FCM):  # it has no option for a given start
        def _init_u(self, X):
            self.u = U

    model = Started(n_clusters=U.shape[1], m=m, error=max(tol, 1e-9), max_iter=cap)
    model.fit(X)
    return model.centers


_R = """
a <- as.numeric(commandArgs(TRUE)); n <- a[1]; d <- a[2]; K <- a[3]; runs <- a[4]
x <- matrix(readBin("x", "double", n * d), n, byrow = TRUE)
first <- matrix(readBin("first", "double", runs * K * d), ncol = d, byrow = TRUE)
library(e1071)
seconds <- system.time(for (i in 1:runs) fit <- cmeans(x, first[(i - 1) * K + 1:K, ], m = a[5],
  iter.max = a[7], control = list(reltol = a[6])))[["elapsed"]]
writeBin(c(seconds, t(fit$centers)), "out")
"""


def e1071(X, starts, m, tol, cap):
    """It starts from centers, which are those of our first pass, and stops on J's change."""
    first = [(U**m).T @ X / (U**m).sum(axis=0)[:, None] for U in starts]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        X.tofile(folder / "x")
        np.array(first).tofile(folder / "first")
        numbers = *X.shape, len(first[0]), len(first), m, tol**2 or NEVER, max(1, cap - 1)
        subprocess.run(["Rscript", "-e", _R, *map(str, numbers)], cwd=folder, check=True)
        out = np.fromfile(folder / "out")
    return out[1:].reshape(first[0].shape), out[0]


def installed() -> dict[str, Run]:
    found: dict[str, Run] = {"scikit-fuzzy": scikit_fuzzy, "fuzzy-c-means": fuzzy_c_means}
    probe = ["Rscript", "-e", "library(e1071)"]
    if shutil.which("Rscript") and not subprocess.run(probe, capture_output=True).returncode:
        found["e1071"] = e1071
    return found
