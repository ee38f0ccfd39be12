"""The Python face: its signatures, its wording, and studies held in memory."""

import inspect
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fcmsim
from fcmsim.app.api.calling import in_keywords
from fcmsim.app.commands import EXPERIMENTS
from fcmsim.core.search.validity_indices import INDICES, Index
from fcmsim.core.settings import Search
from tests.conftest import ROOT


@pytest.mark.parametrize("command", EXPERIMENTS)
def test_a_function_shows_every_setting_of_its_command(command):
    function, settings = getattr(fcmsim, command.replace("-", "_")), EXPERIMENTS[command]
    keywords = inspect.signature(function).parameters.keys() - {"X", "config"}
    assert keywords == settings.model_fields.keys() - {"data", "format"}
    assert "\nseed\n    Seed of all random numbers.  [default: 0]\n" in function.__doc__


@pytest.mark.parametrize("name", [name for name in fcmsim.__all__ if name[0].islower()])
def test_a_function_documents_its_parameters_and_what_it_returns(name):
    function = getattr(fcmsim, name)
    parameters, returns = inspect.getdoc(function).split("Parameters\n---")[1].split("Returns\n---")
    heads = [line.split(" : ")[0] for line in parameters.splitlines()[1:] if line[:1].strip()]
    assert ", ".join(heads).split(", ") == list(inspect.signature(function).parameters)
    assert returns.strip("-\n")


def test_a_wrong_keyword_is_named_with_the_nearest_right_one(iris):
    for function in (fcmsim.cluster, fcmsim.fit):
        with pytest.raises(fcmsim.InputError, match=r"restart is not a .* mean restarts"):
            function(iris, K=3, restart=None)


def test_fit_has_the_defaults_of_cluster():
    ours = inspect.signature(fcmsim.fit).parameters
    defaults = {name: f.default for name, f in Search.model_fields.items() if name != "K"}
    assert {name: ours[name].default for name in defaults} == defaults


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("Raise --max-iter.", "Raise `max_iter`."),
        ("Try --m auto or a smaller K.", 'Try m="auto" or a smaller K.'),
        ("add --window 10s.", 'add window="10s".'),
        ("--header 3 or --header none.", 'header=3 or header="none".'),
        ("--separator , or --decimal ,", 'separator="," or decimal=","'),
        ("use --transpose; --no-relocate", "use transpose=True; relocate=False"),
        ("--K 2..8 --time-format '%d %H'", "K=\"2..8\" time_format='%d %H'"),
        ("a--m, and --nothing", "a--m, and --nothing"),
    ],
)
def test_flags_become_keywords(flags, keywords):
    assert in_keywords(flags) == keywords


def test_advice_suits_the_caller(run, iris_csv):
    assert "Raise --max-iter." in run(f"cluster {iris_csv} --K 3 --max-iter 2 --out a").stderr
    for study in (fcmsim.cluster(iris_csv, K=3, max_iter=2), fcmsim.load("a")):
        assert any("Raise `max_iter`." in note for note in study.notes)
    with pytest.raises(fcmsim.InputError, match='window="10s"'):
        fcmsim.cluster(iris_csv, K=3, overlap="50%")


def test_a_simulated_log_is_written_only_on_request():
    fcmsim.simulate(minutes=1)
    assert not list(Path().iterdir())
    fcmsim.simulate(minutes=1, out="a.csv")
    assert Path("a.csv").exists()


def test_a_fit_predicts(iris):
    frame = pd.DataFrame(iris, columns=list("abcd"))
    fit = fcmsim.fit(frame, 3)
    assert fit.predict_proba(iris) == pytest.approx(fit.memberships)
    assert np.array_equal(fit.predict(frame.iloc[:, ::-1]), fit.labels)
    with pytest.raises(fcmsim.InputError, match="n × 4"):
        fit.predict(iris[0])
    with pytest.raises(fcmsim.InputError, match="lacks columns of the fit: d"):
        fit.predict(frame.rename(columns={"d": "e"}))


def test_a_study_in_memory_predicts_and_is_saved_and_reported(iris, refused):
    study = fcmsim.cluster(iris, K=3)
    labels = study.memberships["cluster"].tolist()
    assert fcmsim.predict(study, iris).memberships["cluster"].tolist() == labels
    assert not list(Path().iterdir())

    assert fcmsim.save(study, "a").folder == Path("a")
    assert fcmsim.load("a").memberships["cluster"].tolist() == labels
    assert fcmsim.predict("a", iris).memberships["cluster"].tolist() == labels
    assert fcmsim.report(fcmsim.predict(study, iris), out="b") == Path("b/report.html")
    assert fcmsim.cluster(iris, K=3, out="a").folder == Path("a")
    with pytest.raises(fcmsim.InputError, match="another experiment"):
        fcmsim.cluster(iris + 1, K=3, out="a")
    refused("verify a", "in memory")


def test_a_study_of_files_that_is_saved_later_verifies(iris_csv):
    folder = fcmsim.save(fcmsim.iterations(iris_csv, trials=5)).folder
    assert folder == fcmsim.save(fcmsim.iterations(iris_csv, trials=9)).folder
    assert fcmsim.verify(folder) == []


def test_an_index_is_one_function_and_one_entry(run, iris_csv, monkeypatch):
    run(f"cluster {iris_csv} --K 2..3 --out before")
    monkeypatch.setitem(INDICES, "count", Index(lambda fit: len(fit.U), "clusters", "CNT", True))
    run(f"cluster {iris_csv} --K 2..3 --out a --report")
    assert "CNT" in Path("a/report.html").read_text("utf-8")
    assert fcmsim.load("a").summary["count"].tolist() == [2, 3]
    run("report before")


def test_kernels_are_compiled_once_also_from_a_read_only_install(tmp_path):
    shutil.copytree(ROOT / "fcmsim", "site/fcmsim", ignore=shutil.ignore_patterns("__pycache__"))
    Path("site/fcmsim/core/kernels/__pycache__").touch()  # which stops even root
    script = (
        "from fcmsim.app.cli.console import tell_of_compiling; tell_of_compiling();"
        "from fcmsim.core.engine.distances import gaps, np; gaps(np.eye(2))"
    )
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    env |= {"PYTHONPATH": "site", "XDG_CACHE_HOME": str(tmp_path / "home")}
    first, second = (
        subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, check=True)
        for _ in range(2)
    )
    assert (first.stderr.count(b"Compiling"), second.stderr) == (1, b"")


def test_data_that_are_no_table_are_bad_input(iris):
    for X in ([iris, iris], pd.DataFrame({"a": iris[:, 0], "b": [[1, 2]] * 150})):
        with pytest.raises(fcmsim.InputError, match="one value to a cell"):
            fcmsim.cluster(X, K=2)
