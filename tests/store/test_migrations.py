"""What was stored in each released format still opens, reports, predicts and verifies."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fcmsim
from fcmsim.store.migrations.configs import lift_config
from fcmsim.store.migrations.models import lift_model
from fcmsim.studies.statistics.intervals import share_interval
from tests.conftest import ROOT

STORED = {
    1: ROOT / "tests/stored/format1",
    2: ROOT / "tests/stored/format2/folders",
    3: ROOT / "tests/stored/format3/folders",
}


def stored(*beginnings):
    return [
        (version, path.parent.name)
        for version, folder in STORED.items()
        for path in sorted(folder.glob("*/manifest.json"))
        if path.parent.name.startswith(beginnings or "")
    ]


def plugin_for(folder):
    return "mine.py" if "plugin" in folder else None


@pytest.fixture
def a_copy(version, in_an_empty_folder):
    shutil.copytree(STORED[version], ".", dirs_exist_ok=True)


pytestmark = pytest.mark.usefixtures("a_copy")


@pytest.mark.parametrize(("version", "folder"), stored())
def test_it_loads_whole_and_reports(run, unrendered, version, folder):
    study = fcmsim.load(folder)
    for path in Path(folder).glob("*.csv"):
        table = pd.read_csv(path)
        name = "shapes" if (version, path.stem) == (2, "profiles") else path.stem
        assert set(table) <= set(study.tables[name])
        numbers = table.select_dtypes("number").dropna(axis=1, how="all")
        lifted = study.tables[name][numbers.columns].astype(float)
        pd.testing.assert_frame_equal(lifted, numbers.astype(float), check_column_type=False)
    run(f"report {folder}")
    assert "<h1>" in Path(folder, "report.html").read_text()
    assert json.loads(Path(folder, "manifest.json").read_text())["format_version"] == version


@pytest.mark.parametrize(("version", "folder"), stored("predict"))
def test_its_model_predicts_the_same_clusters(folder):
    before = fcmsim.load(folder)
    model, data = before.settings.result, before.settings.data
    fresh = fcmsim.predict(model, data, plugin=plugin_for(folder)).memberships
    assert fresh["cluster"].tolist() == before.memberships["cluster"].tolist()
    assert fresh["u1"].tolist() == pytest.approx(before.memberships["u1"].tolist(), abs=1e-10)


@pytest.mark.parametrize(
    ("version", "folder"),
    stored("init-stats")
    + [(2, "iterations-wide")]  # which has fewer curves
    + [case for case in stored("iterations", "benchmark") if case[0] == 3],
)
def test_its_trials_verify(folder):
    assert fcmsim.verify(folder, plugin=plugin_for(folder)) == []


@pytest.mark.parametrize("version", [1])
def test_a_rule_that_has_changed_is_not_replayed():
    """Format 1 compared iterations alone, so its intervals were narrower."""
    *moved, advice = fcmsim.verify("iterations-wide")
    assert any(line.startswith("comparisons.csv") and ", low: " in line for line in moved)
    assert advice.startswith("fcmsim 0.1.0 made this result")


@pytest.mark.parametrize("version", [3])
def test_an_edited_cell_does_not_verify_and_the_advice_renews_it(run):
    table = pd.read_csv("iterations/comparisons.csv")
    table.loc[0, "low"] -= 1
    table.drop(columns="high").to_csv("iterations/comparisons.csv", index=False)
    moved, advice = fcmsim.verify("iterations")
    assert moved.startswith("comparisons.csv, row 1")
    assert advice.startswith("fcmsim 0.3.0 made this result")
    run(advice.split(": fcmsim ")[1])
    run("verify NEW_FOLDER")


@pytest.mark.parametrize("version", [3])
def test_a_damaged_old_result_is_refused_with_a_message():
    Path("cluster-auto/model.json").write_text('{"format_version": 3}')
    with pytest.raises(fcmsim.InputError, match="cluster-auto is damaged"):
        fcmsim.verify("cluster-auto")


@pytest.mark.parametrize("version", [2])
def test_a_stored_config_keeps_its_meaning():
    """Studies of format 2 regularized covariances unasked."""
    config = "iterations-algorithms/config.yaml"
    assert fcmsim.load("iterations-algorithms").settings.ridge == "auto"
    assert fcmsim.iterations(config=config, trials=2).settings.ridge == "auto"


@pytest.mark.parametrize("version", [1])
def test_the_lifted_columns_follow_from_the_stored_trials():
    study = fcmsim.load("iterations-wide")
    each = study.trials["iterations"].to_numpy().reshape(len(study.summary), -1)
    for row, counts in zip(study.summary.itertuples(), each, strict=True):
        interval = stats.ttest_1samp(counts, 0).confidence_interval()
        assert row.iterations_mean + row.iterations_mean_ci == pytest.approx(interval.high)
        assert (row.algorithm, row.iterations_median) == ("fcm", np.median(counts))
        shares = row.success_low, row.success_high
        assert shares == pytest.approx(share_interval(row.best, row.trials))


@pytest.mark.parametrize("version", [2])
@pytest.mark.parametrize(
    "command",
    [
        "init-stats --starts all --K 2,5 --n 40 --trials 13 --out init-stats",
        "iterations table.csv --exclude w --plugin mine.py --starts method1,maximin --trials 5 "
        "--out iterations-plugin",
        "cluster table.csv --K 3 --exclude w --out cluster-fcm",
        "cluster --config cluster-record/config.yaml --out cluster-record",
    ],
)
def test_a_command_still_knows_its_folder(run, command):
    run(command)
    manifest = Path(command.split()[-1], "manifest.json")
    assert json.loads(manifest.read_text())["format_version"] == 4


@pytest.mark.parametrize("version", [2])
def test_a_model_keeps_the_amplitude_that_it_was_made_with():
    content = json.loads(Path("cluster-periodogram/model.json").read_text())
    content["record"]["features"] = "amplitude"
    assert lift_model(content, None)["record"]["features"] == "equivalent-sine"


@pytest.mark.parametrize("version", [3])
def test_a_table_whose_means_were_all_0_was_standardized_all_the_same():
    config, model = (Path("cluster-standardized", name) for name in ("config.yaml", "model.json"))
    content = json.loads(model.read_text())
    content["standardize"]["mean"] = [0.0] * len(content["columns"])
    model.write_text(json.dumps(content))
    assert lift_config({"standardize": "auto"}, config)["standardize"] == "true"
