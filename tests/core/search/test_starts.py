"""The starts and their exact moments, against the values derived for the paper's methods."""

import numpy as np
import pytest
from scipy import stats

import fcmsim
from fcmsim.core.search.starts import MEMBERSHIP_STARTS, STARTS, is_deterministic
from fcmsim.studies.statistics.moments import EXACT

# K: mean and SD of r under Method 1, then Method 2, and Method 2's acceptance, at n = 40.
DERIVED = {
    2: (6.66667, 0.94281, 3.78861, 0.65450, 1),
    3: (8.88889, 1.07955, 2.97881, 0.41477, 0.94635),
    4: (10.74074, 1.19551, 2.43198, 0.31953, 0.90421),
    5: (12.24691, 1.25340, 2.04866, 0.26205, 0.87107),
    6: (13.41564, 1.27719, 1.77001, 0.22304, 0.84458),
    7: (14.31315, 1.28612, 1.55900, 0.19457, 0.82289),
    10: (16.00102, 1.29080, 1.15173, 0.14143, 0.77602),
}


def assert_simulated_is_exact(summary):
    for figure in ("r_mean", "r_sd", "r1_mean", "r1_sd"):
        assert (
            abs(summary[figure] - summary[f"{figure}_exact"]) < 4 * summary[f"{figure}_se"]
        ).all()


@pytest.mark.parametrize("name", STARTS)
@pytest.mark.parametrize("K", [1, 2, 7])
def test_every_start_is_a_seeded_membership_matrix(name, K, iris):
    U, same, other = (fcmsim.draw_start(name, K, 150, seed, X=iris) for seed in (1, 1, 2))
    assert U.shape == (150, K)
    assert U.min() >= 0
    assert U.sum(axis=1) == pytest.approx(1)
    assert np.array_equal(U, same)
    assert np.array_equal(U, other) == (K == 1 or is_deterministic(name))


@pytest.mark.parametrize("name", ["samples", "kmeans++"])
def test_seeded_centers_are_different_rows(name):
    for seed in range(10):
        U = fcmsim.draw_start(name, 3, seed=seed, X=[0] * 50 + [1, 2])
        assert sorted(U.sum(axis=0)) == [1, 1, 50]


def test_method_2_draws_from_the_sine_density():
    first = fcmsim.draw_start("method2", 2, 20_000)[:, 0]
    assert stats.kstest(first * np.pi, lambda x: (1 - np.cos(x)) / 2).pvalue > 1e-4


def test_table_1_at_20000_trials():
    summary = fcmsim.init_stats(K=list(DERIVED), trials=20_000, jobs=1).summary
    one, two = (summary[summary["start"] == name] for name in ("method1", "method2"))
    exact = [one["r_mean_exact"], one["r_sd_exact"], two["r_mean_exact"], two["r_sd_exact"]]
    assert np.transpose([*exact, two["accepted_exact"]]) == pytest.approx(
        np.array([*DERIVED.values()]), abs=1e-5
    )
    assert_simulated_is_exact(summary)
    assert (abs(two["accepted"] - two["accepted_exact"]) <= 4 * two["accepted_se"] + 1e-12).all()
    halves = one.iloc[2][["u1_mean", "u2_mean", "u3_mean", "u4_mean"]]
    assert halves.tolist() == pytest.approx(
        [1 / 2, 1 / 4, 1 / 8, 1 / 8], abs=4 * one.iloc[2]["u1_se"]
    )
    assert two.iloc[5]["u7_mean"] * 7 == pytest.approx(1.34, abs=0.01)


def test_100_levels_give_the_printed_table():
    summary = fcmsim.init_stats(trials=20_000, levels=100, jobs=1).summary
    assert_simulated_is_exact(summary)
    for row in summary.itertuples():
        mean, sd = row.r_mean_paper, row.r_sd_paper
        assert abs(row.r_mean - mean) < 3 * row.r_sd / 200**0.5
        assert abs(row.r_sd - sd) < 3 * row.r_sd / 398**0.5


def test_every_membership_start_has_exact_moments_at_any_size():
    assert set(EXACT) == set(MEMBERSHIP_STARTS)
    assert_simulated_is_exact(
        fcmsim.init_stats(starts="all", K=[2, 9], n=[1, 7], trials=4000).summary
    )
    assert_simulated_is_exact(fcmsim.init_stats(starts="all", K=1000, n=3, trials=300).summary)


def test_standard_errors_are_the_scatter_of_repeated_runs():
    runs = [
        fcmsim.init_stats(K=3, n=2, starts="method1", seed=seed).summary.iloc[0]
        for seed in range(120)
    ]
    for figure in ("r_mean", "r_sd"):
        claimed = np.mean([run[f"{figure}_se"] for run in runs])
        assert np.std([run[figure] for run in runs]) == pytest.approx(claimed, rel=0.25)
