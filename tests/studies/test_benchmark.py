"""Several data sets: their tables, their ranks, and the tests on those."""

import re
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_digits, make_blobs
from sklearn.utils import Bunch
from statsmodels.stats.multitest import multipletests

import fcmsim
from fcmsim.common.context import Context
from fcmsim.studies import benchmark
from fcmsim.studies.iterations import prepare_study
from fcmsim.studies.statistics.rank_tables import worse_endings
from fcmsim.studies.statistics.ranks import Margins, ranked
from fcmsim.studies.views.figures import bars


def blobs(count):
    return {
        f"set{i}": make_blobs(60, centers=3 + i % 3, cluster_std=0.4, random_state=i)
        for i in range(count)
    }


@pytest.fixture
def files():
    for name, (X, y) in blobs(3).items():
        pd.DataFrame({"x": X[:, 0], "y": X[:, 1], "class": y}).to_csv(f"{name}.csv", index=False)


@pytest.fixture(scope="module")
def study():
    return fcmsim.benchmark(blobs(12), starts="method1,method2,kmeans++", trials=20)


def test_each_data_set_has_the_trials_of_its_own_study(study):
    X, y = blobs(2)["set1"]
    alone = fcmsim.iterations(X, K=4, truth=y, starts="method1,method2,kmeans++", trials=20).trials
    own = study.trials[study.trials["dataset"] == "set1"]
    assert own[list(alone)].values.tolist() == alone.values.tolist()


def test_ranks_and_friedmans_p_are_scipys(study):
    ranks = study.ranks.set_index(["measure", "start"])
    assert set(study.ranks["measure"]) == {"iterations", "objective", "success", "ari"}
    for measure, column, sign in (("iterations", "iterations_mean", 1), ("success", "success", -1)):
        means = sign * study.summary.pivot(index="dataset", columns="start", values=column)
        own = ranks.loc[measure]
        assert own["mean_rank"].to_dict() == pytest.approx(means.rank(axis=1).mean().to_dict())
        assert own["friedman_p"].iloc[0] == pytest.approx(
            stats.friedmanchisquare(*means.T.values).pvalue
        )
    ahead = study.pairs.query("measure == 'iterations' and verdict == 'better'")
    assert set(ahead["against"][ahead["rival"] == "kmeans++"]) == {"method1", "method2"}
    assert "By iterations, kmeans++ is ahead of Method" in fcmsim.show(study)


def test_each_pair_has_its_wins_and_the_p_of_scipy_and_statsmodels(study):
    means = study.summary.pivot(index="dataset", columns="start", values="iterations_mean")
    pairs = study.pairs.query("measure == 'iterations' and rival < against")
    gains = [means[row.against] - means[row.rival] for row in pairs.itertuples()]
    alone = [stats.wilcoxon(gain).pvalue for gain in gains]
    assert pairs["p_uncorrected"].tolist() == pytest.approx(alone)
    assert pairs["p"].tolist() == pytest.approx(multipletests(alone, method="holm")[1])
    tallies = [[(gain > 0).sum(), (gain == 0).sum(), (gain < 0).sum()] for gain in gains]
    assert pairs[["wins", "ties", "losses"]].to_numpy().tolist() == tallies


def test_it_prints_the_ranks_and_leaves_the_rest_to_details(study):
    brief, whole = fcmsim.show(study), " ".join(fcmsim.show(study, details=True).split())
    assert len(brief.splitlines()) < 30
    assert "set0" not in brief
    assert "set0 60 2 3" in whole
    means = study.summary.pivot(index="dataset", columns="start", values="iterations_mean")
    assert f"kmeans++ Method 1 {(means['kmeans++'] < means['method1']).sum()}/0/" in whole
    assert f"fcmsim {fcmsim.__version__}" in whole


def test_latex_has_captions_labels_and_the_best_of_each_row(study):
    text = fcmsim.show(study, "latex", details=True)
    assert r"\hline" not in text
    labels = re.findall(r"\\label\{(.*)\}", text)
    assert text.count(r"\caption") == text.count(r"\begin{table}") == len(set(labels)) == 8
    _, row, *_ = (line for line in text.splitlines() if line.startswith("set0"))
    best = study.summary["iterations_mean"][:3].argmin()
    assert [r"\textbf" in cell for cell in row.split("&")[1:]] == [i == best for i in range(3)]


def test_no_test_is_made_on_too_few_data_sets():
    few = fcmsim.benchmark(blobs(3), starts="method1,kmeans++", trials=5)
    assert set(few.ranks["test"]) == {"none"}
    assert "No test of ranks is valid on only 3 data sets" in fcmsim.show(few)


def test_rivals_tie_in_quality_where_every_trial_collapsed():
    X, classes = load_digits(return_X_y=True)
    sets = {"a": (X[:150], classes[:150]), "b": (X[150:300], classes[150:300])}
    study = fcmsim.benchmark(sets, trials=4, m=1.6)
    assert (study.summary["collapsed"] == 4).all()
    assert (study.pairs.query("measure != 'iterations'")["ties"] == 2).all()


def test_objectives_at_one_optimum_tie():
    assert ranked(np.array([[5 + 1e-9, 7, 5]]), Margins(1e-4)).tolist() == [[1.5, 3, 1.5]]


def test_it_extends_verifies_replays_and_reports(run, files):
    line = "benchmark set*.csv --truth class --starts method1,samples"
    run(f"{line} --trials 400 --out whole")
    run(f"{line} --trials 390 --out a")
    assert run(f"{line} --trials 400 --out a").stderr.count("Carrying on") == 3
    assert Path("a/trials.csv").read_bytes() == Path("whole/trials.csv").read_bytes()
    run("verify a")
    stored = fcmsim.load("a").trials.query("trial == 399")
    assert fcmsim.replay("a", 399).summary["ari"].tolist() == stored["ari"].tolist()
    run("report a")
    section, references = (
        Path("a", name).read_text() for name in ("section.tex", "references.bib")
    )
    cited = set(re.findall(r"\\cite\{(.*?)\}", section))
    assert (
        cited
        == set(re.findall(r"@\w+\{(.*),", references))
        == {"bezdek1981", "hubert1985", "zvyagin"}
    )
    assert all(Path("a", name).exists() for name in re.findall(r"\{([\w-]+\.pdf)\}", section))
    assert {path.suffix for path in Path("a").glob("critical-difference-ari.*")} == {
        ".png",
        ".pdf",
        ".svg",
    }


def test_data_sets_of_one_shape_keep_their_own_blocks(run, files):
    run("benchmark set*.csv --exclude class --K 3 --precision 20 --out a")
    assert fcmsim.load("a").summary["objective_best"].round(3).nunique() == 3
    run("verify a")


def test_k_and_truth_set_by_set(run, refused, write, files):
    write(
        "c.yaml",
        "data: set*.csv\nK: {set0: 2, set2: 6}\ntruth: {set0: class, set1: class}\ntrials: 4",
    )
    run("benchmark --config c.yaml --m 1.5,2 --out a")
    study = fcmsim.load("a")
    first = study.summary.drop_duplicates("dataset")
    assert (first["K"].tolist(), first["ari_mean"].isna().tolist()) == (
        [2, 4, 6],
        [False, False, True],
    )
    assert (
        study.ranks.query("measure == 'ari'")[["m", "datasets"]].values.tolist()
        == [[1.5, 2]] * 2 + [[2, 2]] * 2
    )
    assert study.ranks["level"].tolist() == pytest.approx([0.05 / (2 * 5)] * len(study.ranks))
    run("verify a")
    refused("benchmark set*.csv", "set0 needs --K")
    refused("benchmark set*.csv --truth kind", "Data set set0", "kind")
    write("c.yaml", "data: set*.csv\nK: {sat0: 2}")
    refused("benchmark --config c.yaml", "sat0", "set0, set1, set2")
    write("c.yaml", "data: set*.csv\nK: {set0: 0}")
    refused("benchmark --config c.yaml", "line 2", "at least 1")


def test_arrays_need_names():
    with pytest.raises(fcmsim.InputError, match="Name each data set"):
        fcmsim.benchmark(list(blobs(2).values()))


def test_algorithms_compete_from_the_same_starts_and_never_by_objective():
    sets = blobs(2)
    study = fcmsim.benchmark(sets, starts="maximin,kkz", algorithm="fcm,gath-geva", trials=3)
    assert study.ranks.groupby("measure").size().to_dict() == {"iterations": 4, "ari": 4}
    across = study.comparisons.query("compared == 'algorithm'")
    assert set(across["objective_verdict"]) == set(across["success_verdict"]) == {"not compared"}
    assert "Mean objective" not in fcmsim.show(study, details=True)
    one = benchmark.studies_by_set(study.settings)["set0"]
    problem, cells = prepare_study(*benchmark.opened(one, Context()), Context())
    fcm, _, other, _ = (cell.trial_start(problem.data, 0).centers for cell in cells)
    assert np.array_equal(fcm, other)


def test_memory_holds_one_data_set_at_a_time(files, monkeypatch):
    read, alive, real = [], [], benchmark.read_data

    def watched(*given):
        alive.append(sum(X() is not None for X in read))
        read.append(weakref.ref((data := real(*given)).X))
        return data

    monkeypatch.setattr(benchmark, "read_data", watched)
    fcmsim.benchmark("set*.csv", truth="class", trials=3)
    assert alive == [0, 0, 0]


def test_a_start_gets_no_credit_for_stopping_soon_at_worse_optima():
    def crowded(X, K, rng):
        """It collapses at once, but has every chance on the data sets with five clusters."""
        return fcmsim.fit(X, K, m=2).centers if K == 5 else np.tile(X.mean(axis=0), (K, 1))

    study = fcmsim.benchmark(blobs(9), starts=["kmeans++", crowded], trials=10)
    assert set(study.pairs.query("verdict == 'better'")["measure"]) == {"iterations"}
    verdict = " ".join(fcmsim.show(study).split("Verdict on")[1].split())
    assert "Cheaper than a rival, and costlier than none: crowded" not in verdict
    assert "crowded is cheaper, but ends worse than a rival on 6 data sets" in verdict


def test_the_data_sets_on_which_a_rival_ends_worse_are_counted():
    cells = pd.DataFrame(
        {
            "dataset": ["x", "x", "y", "y", "z", "z"],
            "start": ["a", "b"] * 3,
            "objective_mean": [10, 13, 10, 11, 10, 10],
            "objective_mean_ci": 1,
            "ari_mean": [1, 1, 1, 1, 0.9, 0.5],
            "ari_mean_ci": 0.1,
        }
    )
    assert worse_endings(cells, ["start"]).tolist() == [0, 2]


def test_a_bar_is_a_longest_run_in_which_no_two_differ():
    differing = pd.DataFrame([*map(list, ["ac", "ca", "be", "eb", "de", "ed"])])
    assert bars([*"abcde"], differing.set_axis(["rival", "against"], axis=1)) == [(0, 1), (1, 3)]


def test_no_difference_is_not_claimed_where_none_could_be_seen():
    sets = blobs(3) | {"set0": Bunch(data=blobs(1)["set0"][0], target=blobs(1)["set0"][1])}
    text = " ".join(fcmsim.show(fcmsim.benchmark(sets, starts="all", trials=5)).split())
    assert "By objective, it takes 12 data sets to tell any two of so many rivals apart." in text
    assert "do not differ" not in text


def test_a_rival_that_always_fails_comes_last():
    """No covariance has an inverse where a feature is constant."""
    sets = {name: (np.pad(X, [(0, 0), (0, 1)]), y) for name, (X, y) in blobs(2).items()}
    study = fcmsim.benchmark(sets, algorithm="gath-geva,fcm", starts="method1", trials=3)
    assert study.ranks["mean_rank"].tolist() == [2, 1, 2, 1]
    assert study.comparisons["difference"].isna().all()  # giving up is not converging
    alone = fcmsim.iterations(sets["set0"][0], algorithm="gath-geva", trials=3)
    for text in (fcmsim.show(one, details=True) for one in (study, alone)):
        assert "6 trials failed" in text
        assert not re.search(r"\bnan\b", text)
