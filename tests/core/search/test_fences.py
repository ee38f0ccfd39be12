import numpy as np
import pytest

from fcmsim.core.search.robust_search import widest_fence


def plain_fence(distances):
    fence = np.inf
    for _ in range(2):
        low, high = np.quantile(distances[distances <= fence], [0.25, 0.75], method="inverted_cdf")
        fence = high + 3 * (high - low)
    return fence


@pytest.mark.parametrize("seed", range(5))
def test_weights_count_as_repeats_and_a_small_cluster_has_no_say(seed):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat([0, 1, 3, 4], [120, 80, 1, 100]))
    distances = rng.lognormal(size=len(labels)) * np.where(labels == 3, 1e6, 1)
    weights = rng.integers(0, 4, len(labels))
    clusters = (distances.repeat(weights * (labels == k)) for k in (0, 1, 4))
    assert widest_fence(labels, distances, 1.0 * weights, gap=0) == max(map(plain_fence, clusters))
