"""How well clusters agree with true classes."""

import numpy as np

from fcmsim.common import Array


def confusion(classes: Array, labels: Array, shape: tuple[int, int]) -> Array:
    """Counts, a class to a row. Both are numbered from 0; a negative class is not known."""
    known = classes >= 0
    cells = np.bincount(classes[known] * shape[1] + labels[known], minlength=shape[0] * shape[1])
    return cells.reshape(shape)


def adjusted_rand_index(counts: Array) -> float:
    """Hubert and Arabie (1985): 1 is perfect, and 0 is what chance gives."""

    def pairs(sizes: Array) -> float:
        return float((sizes * (sizes - 1.0)).sum() / 2)

    both, rows, columns = pairs(counts), pairs(counts.sum(axis=1)), pairs(counts.sum(axis=0))
    if both == rows == columns:
        return 1.0
    chance = rows * columns / pairs(counts.sum())
    return (both - chance) / ((rows + columns) / 2 - chance)


def normalized_mutual_information(counts: Array) -> float:
    """Over the mean of the two entropies."""

    def entropy(sizes: Array) -> float:
        shares = sizes[sizes > 0] / sizes.sum()
        return float(-shares @ np.log(shares))

    apart = entropy(counts.sum(axis=1)) + entropy(counts.sum(axis=0))
    return max(0.0, 2 * (apart - entropy(counts)) / apart) if apart else 1.0
