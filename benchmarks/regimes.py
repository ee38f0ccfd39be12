"""How well `--window auto --features auto` finds regimes: the figures of docs/accuracy.md.

usage: regimes.py [labelled] [ideas] [noise] [ships]      (all four, unless some are named)
"""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import pandas as pd
from accuracy import SEEDS, show, span
from datasets import RECORDS
from scipy.signal import lfilter
from sklearn.metrics import adjusted_mutual_info_score as ami
from sklearn.metrics import adjusted_rand_score as ari

import fcmsim
from fcmsim.records.regimes.metric import WEIGHTS

SETS = ("TSSB", "UTSA", "SKAB")
AUTO, MATH = "fcmsim.records.regimes", "fcmsim.core.regimes"
# Each idea is taken away by replacing some names of one module.
WITHOUT = {
    "shapes": (f"{AUTO}.learning", {"WEIGHTS": WEIGHTS * [0, 1, 1, 1, 1]}),
    "the spectrum": (f"{AUTO}.learning", {"WEIGHTS": WEIGHTS * [1, 0, 0, 1, 1]}),
    "the level": (f"{MATH}.metric", {"MIN_EVIDENCE": np.inf}),
    "the test for steps in the level": (f"{MATH}.metric", {"MIN_EVIDENCE": -np.inf}),
    "playing down the noisy directions": (f"{MATH}.metric", {"RIDGE": 1e6, "SILENCE": 1e-12}),
    "the switching penalty": (f"{MATH}.lasting", {"PENALTY": 0.0}),
    "changes within a window": (f"{AUTO}.tables", {"_onsets": lambda _, labels, __: 0 * labels}),
}
Recording = tuple[np.ndarray, np.ndarray, bool]  # samples, states, and whether it was held out


def recurring(X: np.ndarray, y: np.ndarray, held_out: bool) -> Recording:
    """The first part of every stretch, then the second: equal slices of time cannot follow it."""
    edges = np.r_[0, np.flatnonzero(np.diff(y)) + 1, len(y)]
    shares = np.random.default_rng(len(y)).uniform(0.35, 0.65, len(edges) - 1)
    cuts = (edges[:-1] + np.diff(edges) * shares).astype(int)
    order = np.argsort(np.arange(len(y)) >= np.repeat(cuts, np.diff(edges)), kind="stable")
    return X[order], y[order], held_out


def labelled_sets() -> dict[str, list[Recording]]:
    """Every third recording was held out while the rules were made."""
    paths, sets = [RECORDS / "regimes" / f"{name}.npz" for name in SETS], {}
    if not all(path.exists() for path in paths):
        print("\nThe labelled recordings are not here; FCMSIM_RECORDS names their folder.")
        return {}
    for path in paths:
        arrays = np.load(path)
        names = [key[:-2] for key in arrays if key.endswith(".X")]
        sets[path.stem] = [
            (arrays[f"{name}.X"], arrays[f"{name}.y"], i % 3 == 2) for i, name in enumerate(names)
        ]
    several = [each for each in sets["TSSB"] + sets["UTSA"] if np.ptp(each[1])]
    return sets | {"Recurring": [recurring(*each) for each in several]}


def states(X: np.ndarray, **settings: object) -> np.ndarray:
    """Each sample has the regime of the last episode that began at or before it."""
    frame = pd.DataFrame(X).add_prefix("ch")
    study = fcmsim.cluster(frame, channel=list(frame), rate=1, time="none", jobs=1, **settings)
    episode = study.episodes["start"].searchsorted(np.arange(len(X)), "right") - 1
    return study.episodes["cluster"].to_numpy()[episode.clip(0)]


def labelled() -> None:
    rows = []
    for name, recordings in labelled_sets().items():
        start = time.process_time()
        scores = np.array(
            [[ami(y, states(X)), ami(y, states(X, K=len(set(y))))] for X, y, _ in recordings]
        )
        seconds, held = (time.process_time() - start) / scores.size, [r[2] for r in recordings]
        parts = scores, scores[np.logical_not(held)], scores[held]
        means = ["{:.2f} / {:.2f}".format(*part.mean(axis=0)) for part in parts]
        rows.append([name, len(scores), *means, f"{seconds:.2f}"])
    if rows:
        headers = ["set", "recordings", "all", "tuned on", "held out", "seconds"]
        show("Labelled recordings (AMI, K chosen / K given)", headers, rows)


def ideas() -> None:
    sets, rows = labelled_sets(), []
    for idea in ("nothing", *WITHOUT, "the choice of window (n/20)") if sets else ():
        row: list[object] = [idea]
        with ExitStack() as stack:
            if idea in WITHOUT:
                module, names = WITHOUT[idea]
                stack.enter_context(patch.multiple(module, **names))
            for recordings in sets.values():
                scores = [
                    ami(y, states(X, window=len(X) // 20 if "n/20" in idea else "auto"))
                    for X, y, held_out in recordings
                    if held_out
                ]
                row.append(f"{np.mean(scores):.2f}")
        rows.append(row)
    if rows:
        show("What each idea adds (AMI, K chosen, held out)", ["without", *sets], rows)


def noises(colour: str) -> Iterator[np.ndarray]:
    for seed in range(20):
        white = np.random.default_rng(seed).normal(size=24_000)
        if colour == "pink":
            spectrum = np.fft.rfft(white)
            yield np.fft.irfft(spectrum / np.sqrt(1 + np.arange(len(spectrum))))
        else:
            poles = {"white": [1], "red": [1, -0.98], "narrow": [1, -1.9, 0.97]}[colour]
            yield lfilter([1], poles, white)


def noise() -> None:
    cuts = {
        "auto": {},
        "200": {"window": 200},
        "200, overlap 75%": {"window": 200, "overlap": 0.75},
    }
    rows = [
        [colour]
        + [
            sum(not np.ptp(states(x, K="1..5", **cut)) for x in noises(colour))
            for cut in cuts.values()
        ]
        for colour in ("white", "pink", "red", "narrow")
    ]
    show("Stationary noise: K = 1 in so many of 20 records", ["noise", *cuts], rows)
    rows = []
    for strength in (2, 3, 10):
        exact = np.zeros(2, int)
        for seed, x in enumerate(noises("white")):
            loud = np.isin(
                np.arange(120), np.random.default_rng(seed).choice(120, 8, replace=False)
            )
            x *= np.where(loud, strength, 1).repeat(200)
            found = (fcmsim.cluster(x, rate=1, window=200, K=K).memberships for K in ("1..5", 2))
            exact += [(table["cluster"] == 1 + loud).all() for table in found]
        rows.append([f"{strength} times the noise", *exact])
    show(
        "Eight bursts in 120 windows: all right in so many of 20", ["RMS", "K 1..5", "K = 2"], rows
    )


def ships() -> None:
    """The simulated logs with no setting at all, and the next log with its other zero."""
    logs, rows = [fcmsim.simulate(seed=seed) for seed in SEEDS], []

    def score(study: fcmsim.Study, regimes: pd.DataFrame) -> float:
        seconds = np.arange(0.5, 3600)
        truth, found = (t["start"].searchsorted(seconds) - 1 for t in (regimes, study.episodes))
        return ari(regimes["regime"].to_numpy()[truth], study.episodes["cluster"].to_numpy()[found])

    for channel in ("bow", "midship"):
        figures = []
        for (log, regimes), (later, its_regimes) in zip(logs, logs[1:] + logs[:1], strict=True):
            study = fcmsim.cluster(log, channel=channel)
            scores = score(study, regimes), score(fcmsim.predict(study, later), its_regimes)
            figures.append((study.model["record"]["window"] / 100, len(study.centers), *scores))
        seconds, Ks, own, next_log = map(list, zip(*figures, strict=True))
        rows.append(
            [channel, span(seconds, "g"), f"{Ks.count(3)} of 10", span(own), span(next_log)]
        )
    headers = ["channel", "window, s", "K = 3 chosen", "ARI", "ARI, next log"]
    show("Simulated logs, second by second", headers, rows)


if __name__ == "__main__":
    for part in (labelled, ideas, noise, ships):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
