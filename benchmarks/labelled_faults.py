"""The default alarms on other people's labelled faults, as docs/accuracy.md gives them.

faults.npz holds SET.RUN.later (rows × gauges) and SET.RUN.faulty for each run, and the rows to
train on as SET.RUN.sound or, for a whole set, SET.sound. A run with rows of its own is scored
twice more, with other rows to train on, to show how much the figures owe to that choice.
"""

import numpy as np
import pandas as pd
from datasets import RECORDS
from scipy.ndimage import maximum_filter1d

import fcmsim

MARGIN = 40  # rows beside a fault, in which an alarm is not called false
MOVED = 80  # rows by which training is cut short, or moved later


def train(rows: np.ndarray) -> fcmsim.Study:
    return fcmsim.cluster(rows, channel="*", rate=1, time="none")


def counts(model: fcmsim.Study, rows: np.ndarray, faulty: np.ndarray) -> dict[str, int]:
    alarms = fcmsim.predict(model, rows).alarms
    starts, ends = alarms[["start", "end"]].to_numpy(float).astype(int).T
    row = np.arange(len(rows))[:, None]
    alarmed = ((starts <= row) & (row < ends)).any(axis=1)
    healthy = ~maximum_filter1d(faulty, 2 * MARGIN + 1, mode="constant")
    masks = {"hits": alarmed & faulty, "alarmed": alarmed, "faulty": faulty}
    masks |= {"false": alarmed & healthy, "healthy": healthy}
    found = {name: int(mask.sum()) for name, mask in masks.items()}
    return found | {"incidents": alarms["incident"].nunique(), "runs": 1}


def main() -> None:
    if not (path := RECORDS / "faults.npz").exists():
        return
    arrays, models, runs = np.load(path), {}, []
    for run in (key.removesuffix(".later") for key in arrays if key.endswith(".later")):
        name = run.split(".")[0]
        source = f"{run}.sound" if f"{run}.sound" in arrays else f"{name}.sound"
        if source not in models:
            models[source] = train(arrays[source])
        later, faulty = arrays[f"{run}.later"], arrays[f"{run}.faulty"].astype(bool)
        runs.append({"set": name} | counts(models[source], later, faulty))
        if source == f"{run}.sound":
            healthy = arrays[source]
            cut = counts(train(healthy[:-MOVED]), later, faulty)
            runs.append({"set": f"{name}, training cut to {len(healthy) - MOVED} rows"} | cut)
            assert not faulty[:MOVED].any()
            model = train(np.vstack([healthy[MOVED:], later[:MOVED]]))
            moved = counts(model, later[MOVED:], faulty[MOVED:])
            runs.append({"set": f"{name}, training moved {MOVED} rows later"} | moved)
    total = pd.DataFrame(runs).groupby("set").sum()
    table = {
        "F1": 2 * total["hits"] / (total["alarmed"] + total["faulty"]),
        "false": total["false"] / total["healthy"],
        "incidents a run": total["incidents"] / total["runs"],
    }
    print(pd.DataFrame(table).round(3).to_markdown())


if __name__ == "__main__":
    main()
