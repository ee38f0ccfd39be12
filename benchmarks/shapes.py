"""Simulated tables of known shapes. Each gives X and its classes.

The class −1 is not scored.
"""

import numpy as np
import pandas as pd

Labelled = tuple[np.ndarray, np.ndarray]


def blobs(n: int, dimensions: int, K: int) -> np.ndarray:
    """Round ones with unit noise, for timing. They come without their classes."""
    rng = np.random.default_rng(0)
    centers = 3 * rng.normal(size=(K, dimensions))
    return centers[rng.integers(K, size=n)] + rng.normal(size=(n, dimensions))


def _turned(rng: np.random.Generator, X: np.ndarray) -> np.ndarray:
    angle = rng.uniform(0, np.pi)
    return X @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def parallel_streaks(seed: int) -> Labelled:
    """Three of 150 points, with SDs of 8 along and 0.4 across, 3 apart, at a random angle."""
    rng, y = np.random.default_rng(seed), np.repeat(range(3), 150)
    return _turned(rng, rng.normal(size=(len(y), 2)) * [8, 0.4] + np.outer(y, [0, 3])), y


def crossing_streaks(seed: int) -> Labelled:
    """Two such, at 60°. Points within 2.5 of the crossing are not scored."""
    rng, y = np.random.default_rng(seed), np.repeat(range(2), 200)
    X = rng.normal(size=(len(y), 2)) * [8, 0.4]
    X[y == 1] @= np.array([[1, 3**0.5], [-(3**0.5), 1]]) / 2
    return _turned(rng, X), np.where(np.hypot(*X.T) < 2.5, -1, y)


def uneven_blobs(seed: int) -> Labelled:
    """1,000, 100 and 30 points, with SDs of 2, 0.7 and 0.3."""
    rng, y = np.random.default_rng(seed), np.repeat(range(3), [1000, 100, 30])
    centers, deviations = np.array([[0, 0], [10, 0], [3, 8]]), np.array([[2], [0.7], [0.3]])
    return _turned(rng, centers[y] + deviations[y] * rng.normal(size=(len(y), 2))), y


def _three_blobs(rng: np.random.Generator, others: np.ndarray) -> Labelled:
    y = np.repeat(range(3), 100)
    X = np.array([[0, 0], [8, 0], [3, 8]])[y] + rng.normal(size=(len(y), 2))
    return np.vstack([X, others]), np.append(y, np.full(len(others), -1))


def cluttered_blobs(seed: int) -> Labelled:
    """Three of 100 points with unit noise. A fifth of all points are uniform on 40 × 40."""
    rng = np.random.default_rng(seed)
    return _three_blobs(rng, rng.uniform(-16, 24, (75, 2)))


def blobs_and_outliers(seed: int) -> Labelled:
    """The same blobs, and 1 to 15 points that lie 30 to 1e9 away; for odd seeds, together."""
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 16)
    places = 1 if seed % 2 else count
    angles, distances = rng.uniform(0, 2 * np.pi, places), 30 * 3e7 ** (rng.random(places) ** 3)
    far = (distances * [np.cos(angles), np.sin(angles)]).T + rng.normal(size=(count, 2))
    return _three_blobs(rng, far)


def scaled_directions(seed: int) -> Labelled:
    """Three directions in 20 features, with noise of SD 0.7, at lengths from 1 to 1,000."""
    rng, y = np.random.default_rng(seed), np.repeat(range(3), 100)
    X = rng.normal(rng.normal(size=(3, 20))[y], 0.7)
    return X * 1000 ** rng.random((len(y), 1)), y


def heavy_tails(seed: int, degrees: float) -> Labelled:
    """Three centers of SD 3 in 10 features, with Student's t noise of so many degrees."""
    rng, y = np.random.default_rng(seed), np.repeat(range(3), 100)
    return rng.normal(0, 3, (3, 10))[y] + rng.standard_t(degrees, (len(y), 10)), y


def expression_profiles(seed: int) -> Labelled:
    """Four shapes over 12 times, each row with its own level and gain. 5% are holes."""
    rng, y, t = np.random.default_rng(seed), np.repeat(range(4), 100), np.linspace(0, 1, 12)
    shapes = np.array([2 * t - 1, 1 - 2 * t, np.cos(2 * np.pi * t), np.sin(2 * np.pi * t + 4)])
    X = shapes[y] + 0.25 * rng.normal(size=(len(y), len(t)))
    X = rng.normal(8, 3, (len(y), 1)) + rng.lognormal(0, 0.7, (len(y), 1)) * X
    return np.where(rng.random(X.shape) < 0.05, np.nan, X), y


def profiles_and_flat_rows(seed: int) -> Labelled:
    """Four shapes over 8 times with gains of 1 to 3, and as many rows of the same noise alone."""
    rng, t = np.random.default_rng(seed), np.linspace(0, 1, 8)
    y = np.repeat([0, 1, 2, 3, -1], [100, 100, 100, 100, 400])
    shapes = np.array(
        [2 * t - 1, 1 - 2 * t, np.cos(2 * np.pi * t), np.sin(2 * np.pi * t + 4), 0 * t]
    )
    level, gain = rng.normal(8, 3, (len(y), 1)), rng.uniform(1, 3, (len(y), 1))
    return level + gain * shapes[y] + 0.25 * rng.normal(size=(len(y), len(t))), y


def even_cross(seed: int) -> Labelled:
    """Two streaks of 200 at a right angle, uniform along their length. The middle is not scored."""
    rng, y = np.random.default_rng(seed), np.repeat(range(2), 200)
    X = np.column_stack([rng.uniform(-10, 10, len(y)), rng.normal(0, 0.3, len(y))])
    X[y == 1] = X[y == 1, ::-1]
    return _turned(rng, X), np.where(np.hypot(*X.T) < 1.5, -1, y)


def small_group(seed: int) -> Labelled:
    """Blobs of 1,000, 1,000 and 15 points with unit noise, and 10 outliers."""
    rng, y = np.random.default_rng(seed), np.repeat(range(3), [1000, 1000, 15])
    X = rng.normal(np.array([[0, 0], [10, 0], [3, 12]])[y])
    return np.vstack([X, rng.uniform(-30, 40, (10, 2))]), np.append(y, np.full(10, -1))


def text_groups(seed: int, n: int = 600) -> tuple[pd.DataFrame, np.ndarray]:
    """Three groups in the text columns a, b and c, beside a column x of noise.

    In each of the three, 7% of the rows have another group's level.
    """
    rng, y = np.random.default_rng(seed), np.arange(n) % 3
    wrong = (rng.random((3, n)) < 0.07) * rng.integers(1, 3, (3, n))
    text = np.array(["red", "green", "blue"])[(y + wrong) % 3]
    return pd.DataFrame(dict(zip("abc", text, strict=True))).assign(x=rng.normal(50, 10, n)), y


def customers(seed: int, n: int = 4338) -> tuple[pd.DataFrame, np.ndarray]:
    """Four groups with log-normal money and counts. One in 700 spends 150 times as much."""
    rng = np.random.default_rng(seed)
    y = rng.choice(4, n, p=[0.42, 0.33, 0.15, 0.1])
    medians = np.array([[210, 0.6, 45], [40, 5, 110], [7, 24, 260], [12, 1.5, 900]])
    recency, rate, basket = rng.lognormal(np.log(medians)[y], 0.45).T
    giant = np.arange(n) % 700 == 0
    orders = (1 + rng.poisson(rate)) * np.where(giant, 12, 1)
    table = {
        "customer": [f"C{10000 + i}" for i in range(n)],
        "recency [days]": recency.round(),
        "orders": orders,
        "spend [EUR]": (orders * basket * np.where(giant, 12.5, 1)).round(2),
    }
    return pd.DataFrame(table), y
