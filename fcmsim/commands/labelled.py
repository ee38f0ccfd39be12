"""The tables that `cluster` and `predict` share: memberships, and what each cluster is."""

import numpy as np
import pandas as pd

from fcmsim.clustering.algorithms.noise import of_noise
from fcmsim.clustering.clusters import NO_CLUSTER, Assignment, Clusters
from fcmsim.commands.projection import profiles, projected
from fcmsim.common import Array
from fcmsim.data.dataset import Dataset, with_columns
from fcmsim.monitoring import regimes


def _shares(data: Dataset, samples: Assignment, unfamiliar: Array | None) -> pd.DataFrame:
    """A row for each cluster, after one for the noise, which is cluster 0."""
    U, numbers = samples.memberships, samples.labels - NO_CLUSTER
    count = U.shape[1] + 1
    known = np.ones(len(U), bool) if unfamiliar is None else ~unfamiliar
    weights = known * (1.0 if data.weights is None else data.weights / data.weights.max())
    mass = np.bincount(numbers, weights, count)
    own = np.bincount(numbers, weights * np.where(numbers, U.max(axis=1), of_noise(U.T)), count)
    table = pd.DataFrame(
        {
            "cluster": np.arange(count),
            "size": np.bincount(numbers[known], minlength=count),
            "share": mass / (mass.sum() + (~known).sum()),
            "mean_membership": np.divide(own, mass, out=np.full(count, np.nan), where=mass > 0),
        }
    )
    if unfamiliar is not None:
        table["unfamiliar"] = np.bincount(numbers[unfamiliar], minlength=count)
    return table


def labelled(
    data: Dataset,
    clusters: Clusters,
    samples: Assignment,
    by_shape: bool,
    unfamiliar: Array | None = None,
) -> dict[str, pd.DataFrame]:
    """Unfamiliar samples keep their nearest cluster's number, but count in none of its figures."""
    labels, shares = samples.labels, _shares(data, samples, unfamiliar)
    if not clusters.noise_distance:
        shares = shares[1:].reset_index(drop=True)
    ours = {"cluster": labels - NO_CLUSTER}
    for letter, values in (("u", samples.memberships), ("t", samples.typicalities)):
        if values is not None:
            ours |= {f"{letter}{k + 1}": column for k, column in enumerate(values.T)}
    if unfamiliar is not None:
        ours["unfamiliar"] = unfamiliar
    tables = {"memberships": with_columns(data.labels, ours), "clusters": shares}
    if data.windows is None:
        tables |= projected(data, clusters, samples)
        return tables | ({"profiles": profiles(data, clusters)} if by_shape else {})
    counted = labels if unfamiliar is None else np.where(unfamiliar, NO_CLUSTER, labels)
    loads, spectra = regimes.loads(data.windows, counted)
    return tables | {
        "clusters": shares.merge(loads.astype({"cluster": int}), how="left"),
        "episodes": regimes.episodes(data.windows, labels, unfamiliar),
        "rejected": data.windows.rejected,
        "cluster_spectra": spectra,
        "trace": regimes.trace(data.windows),
    }
