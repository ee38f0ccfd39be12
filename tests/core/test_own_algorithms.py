"""A user's own algorithm: it gets all that the built-in ones get, and only what it has allowed."""

import inspect
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import fcmsim


class Medians(fcmsim.Algorithm):
    """Neither its distances nor its centers survive a rotation."""

    def distances(self, X, centers):
        return np.abs(X[:, None] - centers).sum(axis=2)

    def centers(self, X, weights, U, m):
        median = {"q": 0.5, "axis": 0, "method": "inverted_cdf"}
        return np.array([np.quantile(X, weights=weights * u**m, **median) for u in U.T])


MINE = f"""
from pathlib import Path

import numpy as np

import fcmsim

Path("ran").touch()

{inspect.getsource(Medians)}"""


class Entropy(fcmsim.Algorithm):
    """Its objective is negative."""

    def memberships(self, distances, m):
        distances -= distances.min(axis=1, keepdims=True)  # in place, on a copy
        return np.exp(-distances / 2) / np.exp(-distances / 2).sum(axis=1, keepdims=True)

    def centers(self, X, weights, U, m):
        return super().centers(X, weights, U, 1)

    def objective(self, weights, U, distances, m):
        return (U * (distances + 2 * np.log(U + 1e-300))).sum() - 1000


def having(**steps):
    return type("Mine", (fcmsim.Algorithm,), steps)()


@pytest.fixture
def X():
    """Fewer samples than features, which fuzzy c-means would rotate; and far from the origin."""
    rng = np.random.default_rng(0)
    return 1e6 + 3 * rng.normal(size=(3, 80)).repeat([12, 10, 8], 0) + rng.laplace(size=(30, 80))


def plain_loop(X, U, m):
    steps, count = Medians(), 0
    while count := count + 1:
        centers = steps.centers(X, np.ones(len(X)), U, m)
        d = steps.distances(X, centers)
        new = 1 / ((d[:, :, None] / d[:, None, :]) ** (1 / (m - 1))).sum(axis=2)
        if np.linalg.norm(new - U) < 1e-5:
            return count, centers, new, (new**m * d).sum()
        U = new


def test_it_is_a_plain_loop_over_its_steps(X):
    U0 = fcmsim.draw_start("dirichlet", 3, 30)
    count, centers, U, J = plain_loop(X, U0, 1.2)
    fit = fcmsim.fit(X, start=U0, m=1.2, algorithm=Medians())
    assert (fit.iterations, fit.objective) == (count, pytest.approx(J))
    assert np.array_equal(fit.centers, centers)
    assert fit.memberships == pytest.approx(U, abs=1e-12)
    assert not any("rose" in note for note in fit.notes)
    assert pickle.loads(pickle.dumps(fit)).predict_proba(X[:5]) == pytest.approx(U[:5], abs=1e-12)


def test_one_that_overrides_nothing_is_fuzzy_c_means_from_the_same_starts(iris):
    study = fcmsim.iterations(iris, algorithm=["fcm", having()], starts="method1,kkz", trials=3)
    built_in, own = (trials for _, trials in study.trials.groupby("algorithm", observed=True))
    assert own["iterations"].tolist() == built_in["iterations"].tolist()
    assert own["objective"].tolist() == pytest.approx(built_in["objective"].tolist())


def test_it_sees_every_one_of_the_users_numbers_and_cannot_change_them():
    X, seen = 1e20 * np.random.default_rng(0).normal(size=(9000, 2)) * [1, 1e4], []

    def centers(self, samples, weights, U, m):
        seen.append(np.array_equal(samples, X) and not samples.flags.writeable)
        return fcmsim.Algorithm.centers(self, samples, weights, U, m)

    fcmsim.cluster(X, K=2, m=2, algorithm=having(centers=centers), restarts=2, max_iter=2)
    assert set(seen) == {True}


def test_the_best_of_negative_objectives_is_the_least(iris):
    settings = {"K": 6, "m": 2, "algorithm": Entropy(), "seed": 1, "max_iter": 3}
    trials = fcmsim.iterations(iris, starts="samples", trials=4, **settings)
    assert trials.summary["best"][0] >= 1
    fits = [fcmsim.fit(iris, restarts=n, relocate=False, **settings).objective for n in (1, 8)]
    assert fits[1] < fits[0] < 0


def test_the_estimator_takes_it(X):
    model = clone(fcmsim.FuzzyCMeans(algorithm=Medians(), m=1.2, restarts=2)).fit(X)
    assert model.predict(X).tolist() == np.repeat([0, 1, 2], [12, 10, 8]).tolist()
    assert model.transform(X) == pytest.approx(Medians().distances(X, model.cluster_centers_))


@pytest.mark.parametrize(
    ("step", "give", "words"),
    [
        ("distances", lambda X, c: np.ones((3, 150)), r"shape \(3, 150\).*n × K, here 150 × 3"),
        ("distances", lambda X, c: -np.ones((150, 3)), "negative value"),
        ("distances", lambda X, c: X.sort(), "read-only"),
        ("distances", lambda X, c: np.random.rand(150, 3), "global generator"),  # noqa: NPY002
        ("memberships", lambda d, m: d * np.nan, "NaN"),
        ("memberships", lambda d, m: None, "nothing"),
        ("centers", lambda X, w, U, m: X[:3].T, "K × features, here 3 × 4"),
        ("centers", lambda X, w, U, m: X[:3] * np.nan, "NaN"),
        ("objective", lambda w, U, d, m: d[0], "one number"),
        ("objective", lambda w, U, d, m: np.nan, "NaN"),
        ("objective", lambda w, U, d, m: 1 / 0, r"ZeroDivision.*test_own_algorithms.py, line \d+"),
    ],
)
def test_a_mistake_names_the_step(iris, step, give, words):
    with pytest.raises(fcmsim.InputError, match=f"Mine, in its step {step}, .*{words}"):
        fcmsim.fit(iris, 3, algorithm=having(**{step: staticmethod(give)}))


@pytest.mark.parametrize("step", ["centers", "memberships"])
def test_an_objective_that_rises_is_told_of_with_the_step(iris, step):
    plain, best = fcmsim.Algorithm(), fcmsim.fit(iris, 3, m=2).centers
    wrong = {
        "centers": lambda X, w, U, m: plain.centers(X, w, U, m) + 0.3,
        "memberships": lambda d, m: plain.memberships(d, 1.1),
    }
    mine = having(**{step: staticmethod(wrong[step])})
    notes = fcmsim.fit(iris, centers=best, m=2, algorithm=mine).notes
    (note,) = (note for note in notes if "rose" in note)
    assert f"its step {step}" in note


def test_steps_that_keep_state_are_refused(iris):
    def distances(self, X, centers):
        self.calls = getattr(self, "calls", 0) + 1
        return fcmsim.Algorithm.distances(self, X, centers) / self.calls

    with pytest.raises(fcmsim.InputError, match="for the same centers"):
        fcmsim.fit(iris, 3, m=2, restarts=1, algorithm=having(distances=distances))


def test_what_it_has_not_allowed_is_refused(X):
    with pytest.raises(fcmsim.InputError, match="cannot run Medians"):
        fcmsim.fit(X, 3, algorithm=Medians, solver="accelerated")
    with pytest.raises(fcmsim.InputError, match="too large or small for Medians"):
        fcmsim.fit(X * 1e200, 3, algorithm=Medians)
    with pytest.raises(fcmsim.InputError, match="name of a built-in algorithm"):
        fcmsim.fit(X, 3, algorithm={"noise": Medians()})
    X[0, 0] = np.nan
    with pytest.raises(fcmsim.InputError, match=r"missing values.*takes_holes"):
        fcmsim.fit(X, 3, algorithm=Medians)


def test_a_model_names_it_and_runs_no_code(run, refused, write, iris_csv):
    write("mine.py", MINE)
    refused("cluster iris.csv --K 3 --algorithm Medians", "--plugin")
    run("cluster iris.csv --K 3 --plugin mine.py --algorithm Medians --restarts 2 --out a")
    Path("ran").unlink()
    write("mine.py", f"{MINE}\n# changed, since a text that ran before would not run again")
    run("name a x y z")
    refused("predict a iris.csv", "Medians", "mine.py", "--plugin")
    refused("verify a", "Medians", "mine.py", "--plugin")
    assert not Path("ran").exists()
    assert "differs from the mine.py" in run("predict a iris.csv --plugin mine.py", code=2).stderr
    write("mine.py", MINE)
    run("predict a iris.csv --plugin mine.py --out b")
    fitted, again = (fcmsim.load(folder).memberships for folder in "ab")
    assert again["u1"].tolist() == pytest.approx(fitted["u1"].tolist())
    run("verify b --plugin mine.py")


def test_a_history_of_it_asks_for_the_code(write):
    fcmsim.simulate(minutes=1, rate=20)[0].to_csv("log.csv", index=False)
    own = {"plugin": write("mine.py", MINE)}
    how = {"channel": "bow", "window": "2s", "K": 2, "m": 1.2, "restarts": 1}
    fitted = fcmsim.cluster("log.csv", algorithm="Medians", out="a", **how, **own).memberships
    fcmsim.watch("a", "log.csv", out="h", once=True, **own)
    with pytest.raises(fcmsim.InputError, match=r"needs the code of mine\.py"):
        fcmsim.load("h")
    assert fcmsim.load("h", **own).memberships["u1"].tolist() == pytest.approx([*fitted["u1"]])


def test_a_study_in_memory_predicts_by_it(X):
    study = fcmsim.cluster(X, K=3, m=1.2, algorithm=Medians(), restarts=2)
    again = fcmsim.predict(study, X).memberships
    assert again["u1"].tolist() == pytest.approx(study.memberships["u1"].tolist())


def test_its_trials_extend_replay_and_do_not_depend_on_the_threads(run, write, iris_csv):
    line = f"iterations iris.csv --plugin {write('mine.py', MINE)} --algorithm Medians --max-iter 3"
    run(f"{line} --trials 4 --jobs 1 --out whole")
    run(f"{line} --trials 2 --jobs 2 --out a")
    run(f"{line} --trials 4 --jobs 2 --out a")
    assert Path("a/trials.csv").read_bytes() == Path("whole/trials.csv").read_bytes()
    again = fcmsim.replay("a", 4, plugin="mine.py").summary
    assert again["objective"][0] == fcmsim.load("a").trials["objective"][3]


def test_an_instance_of_a_class_has_one_hash_in_every_run():
    code = """
from fcmsim.core.plugins import packed
class Start:
    def __init__(self, by): self.by, self.kinds = by, {"a", "b", "c", "d"}
    def __call__(self, X, K, rng): return X[:K] + self.by
print(packed(Start(1))[1], packed(Start(2))[1])
"""
    first, second = (subprocess.check_output([sys.executable, "-c", code]).split() for _ in "ab")
    assert first == second
    assert first[0] != first[1]
