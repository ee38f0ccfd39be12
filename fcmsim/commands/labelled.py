"""The tables that `cluster` and `predict` share: memberships, and what each cluster is."""

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.data.dataset import Dataset, with_columns
from fcmsim.monitoring import regimes

MOST_PROJECTED = 4000


def _projection(data: Dataset, centers: Array, U: Array) -> pd.DataFrame:
    """Some samples and all the centers in a plane, for the figure of a plain table."""
    rows = np.arange(0, len(U), -(-len(U) // MOST_PROJECTED))
    points, titles = np.vstack([data.X[rows], centers]), list(data.features)
    if len(titles) == 1:
        points = np.column_stack([points, np.append(U[rows].max(axis=1), np.ones(len(centers)))])
        titles.append("largest membership")
    elif len(titles) > 2:
        points = data.scale(points)
        points -= points[: len(rows)].mean(axis=0)
        axes = np.linalg.svd(points[: len(rows)][:: -(-len(rows) // 500)], full_matrices=False)[2]
        axes = np.vstack([axes, np.zeros(len(titles))])[:2]
        axes *= np.sign(axes[[0, 1], np.abs(axes).argmax(axis=1)])[:, None]  # the same everywhere
        points, titles = points @ axes.T, ["first principal axis", "second principal axis"]
    return pd.DataFrame(
        {
            "kind": ["sample"] * len(rows) + ["center"] * len(centers),
            "number": np.append(rows, np.arange(len(centers))) + 1,
            f"x: {titles[0]}": points[:, 0],
            f"y: {titles[1]}": points[:, 1],
        }
    )


def labelled(
    data: Dataset, centers: Array, U: Array, unfamiliar: Array | None = None
) -> dict[str, pd.DataFrame]:
    """Unfamiliar samples keep their nearest cluster's number, but count in none of its figures."""
    K, labels = len(centers), U.argmax(axis=1)
    known = np.ones(len(U), bool) if unfamiliar is None else ~unfamiliar
    weights = known * (1.0 if data.weights is None else data.weights / data.weights.max())
    mass = np.bincount(labels, weights, K)
    own = np.bincount(labels, weights * U.max(axis=1), K)
    clusters = pd.DataFrame(
        {
            "cluster": np.arange(1, K + 1),
            "size": np.bincount(labels[known], minlength=K),
            "share": mass / (mass.sum() + (~known).sum()),
            "mean_membership": np.divide(own, mass, out=np.full(K, np.nan), where=mass > 0),
        }
    )
    ours = {"cluster": labels + 1} | {f"u{k + 1}": U[:, k] for k in range(K)}
    if unfamiliar is not None:
        ours["unfamiliar"] = unfamiliar
        clusters["unfamiliar"] = np.bincount(labels[unfamiliar], minlength=K)
    tables = {"memberships": with_columns(data.labels, ours), "clusters": clusters}
    if data.windows is None:
        return tables | {"projection": _projection(data, centers, U)}
    loads, spectra = regimes.loads(data.windows, np.where(known, labels, -1))
    return tables | {
        "clusters": clusters.merge(loads.astype({"cluster": int}), how="left"),
        "episodes": regimes.episodes(data.windows, labels, unfamiliar),
        "rejected": data.windows.rejected,
        "cluster_spectra": spectra,
        "trace": regimes.trace(data.windows),
    }
