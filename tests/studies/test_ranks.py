"""The tests over data sets, against SciPy and statsmodels, and on rivals that are all alike."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from fcmsim.studies.statistics.ranks import Margins, gains, holm, ranking, sets_needed, signed_ranks


def tables(values, level=0.05, **margins):
    """The table of the rivals, and that of the pairs, whose first row is 0 against 1."""
    return ranking(pd.DataFrame(values), Margins(**margins), level)


@pytest.mark.parametrize("sets", [1, 5, 8, 14, 17, 20])
def test_p_with_ties_and_zeros_is_that_of_a_full_enumeration(sets):
    for differences in np.random.default_rng(sets).normal(0.8, 2, (5, sets)).round():
        others = differences[differences != 0]
        ranks, sums = stats.rankdata(abs(others)), np.zeros(1)
        for rank in ranks:
            sums = np.concatenate([sums - rank, sums + rank])
        assert signed_ranks(differences)[1] == np.mean(abs(sums) >= abs(ranks @ np.sign(others)))


def test_p_is_exact_on_many_data_sets():
    differences = np.random.default_rng(0).normal(0.3, 2, 120)
    exact = stats.wilcoxon(differences, method="exact").pvalue
    assert signed_ranks(differences)[1] == pytest.approx(exact)
    # Where all differences are equal, it is the sign test.
    signs = np.repeat([1.0, 0, -1], [70, 30, 45])
    assert signed_ranks(signs)[1] == pytest.approx(stats.binomtest(70, 115).pvalue)


def test_each_tie_that_becomes_a_win_halves_p():
    p = [signed_ranks(np.maximum(wins - np.arange(14), 0))[1] for wins in range(15)]
    assert p == [1, *0.5 ** np.arange(14)]
    assert p[5] == 0.0625


def test_rounding_does_not_part_equal_differences():
    values = np.array([[0.1, 0.2], [0.3, 0.2], [0.7, 0.8], [0.9, 0.8]])
    assert signed_ranks(gains(*values.T, Margins()))[0] == 0


def test_the_correction_is_statsmodels():
    p = np.random.default_rng(0).random(28).round(2) ** 3
    assert holm(p) == pytest.approx(multipletests(p, method="holm")[1])


def test_few_data_sets_are_tested_by_every_order():
    ranks = np.array([[1, 2, 3], [1, 3, 2], [1, 2, 3], [1.5, 1.5, 3]])
    sums = [
        np.square(np.sum(rows, axis=0)).sum()
        for rows in itertools.product(*map(itertools.permutations, ranks))
    ]
    rivals, _ = tables(ranks)
    assert rivals["p"][0] == pytest.approx(np.mean(np.array(sums) >= sums[0]), abs=0.004)


def test_a_steady_small_lead_counts_whoever_else_takes_part():
    """Nemenyi's test needs a gap in mean rank, which only other rivals can open."""
    base = np.random.default_rng(0).random((12, 1))
    rivals, pairs = tables(base + np.array([0, 0.01, *range(5, 11)]), level=0.01)
    assert pairs["verdict"].iloc[0] == "better"
    assert rivals["critical_difference"][0] > -pairs["rank_difference"].iloc[0] == 1


@pytest.mark.parametrize("rivals", [3, 8, 12])
def test_the_data_sets_needed_are_enough_and_no_more(rivals):
    needed = sets_needed(rivals)
    for sets in (needed - 1, needed):
        values = np.outer(1 + np.arange(sets), np.arange(rivals))
        assert (tables(values)[1]["verdict"] == "better").any() == (sets == needed)


def test_objectives_differ_by_their_ratio_and_a_failure_comes_last():
    values = np.array(
        [[1, 2], [1, 3], [1e6 + 1e3, 1e6], [5, np.inf], [np.inf, np.inf], [7, 7.0001]]
    )
    _, pairs = tables(values, share=1e-4)
    assert pairs[["wins", "ties", "losses"]].to_numpy().tolist() == [[3, 2, 1], [1, 2, 3]]
    assert signed_ranks(gains(*values.T, Margins(1e-4)))[0] == 2 + 3 + 4 - 1
