"""`simulate`: a simulated strain log of a ship in ice, for the paper's unpublished record.

The forms of the loads follow the ice-load literature; every number here is an assumption.
"""

import re
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fcmsim.common import Array, InputError
from fcmsim.records.settings import Simulate
from fcmsim.store.disk import making_parents, replacing
from fcmsim.store.manifest import sha256
from fcmsim.store.tidy import write_csv

Generator = np.random.Generator

HULL_MODES = ((1.6, 0.03), (3.2, 0.03))  # Hz and damping ratio: two- and three-node bending
FRAME_MODE = (14.0, 0.08)  # the local frame that carries the bow gauge
EPISODE_SECONDS = (120, 300)
SHIFT_SECONDS = 1.0  # one regime fades into the next
NOISE = 0.5  # µm/m, as are all strains
MAX_ROWS = 100_000_000  # a log is made in memory, at some 100 bytes a row


@dataclass(frozen=True)
class Log:
    bow: Array
    midship: Array
    episodes: list[tuple[float, float, str]]  # start and end in seconds, and the true regime


def _filtered(signal: Array, gain: Array) -> Array:
    return np.fft.irfft(np.fft.rfft(signal, 2 * len(signal)) * gain)[: len(signal)]


def _frequencies(count: int, rate: float) -> Array:
    return np.fft.rfftfreq(2 * count, 1 / rate)  # padded, so that no response wraps around


def _ring(load: Array, rate: float, mode: tuple[float, float]) -> Array:
    """A damped mode's response to a load, less the static part."""
    r = _frequencies(len(load), rate) / mode[0]
    return _filtered(load, r**2 / (1 - r**2 + 2j * mode[1] * r))


def _noise(rng: Generator, count: int, rate: float, peak: float, width: float) -> Array:
    """Gaussian noise of unit variance whose amplitude spectrum falls away from `peak` Hz."""
    gain = 1 / (1 + ((_frequencies(count, rate) - peak) / width) ** 2)
    return _filtered(rng.standard_normal(count), gain / np.sqrt(np.mean(gain**2)))


def _open_water(rng: Generator, count: int, rate: float) -> tuple[Array, Array]:
    """No ice; waves of about 7 s bend the hull."""
    return np.zeros(count), 6 * _noise(rng, count, rate, 0.14, 0.04)


def _level_ice(rng: Generator, count: int, rate: float) -> tuple[Array, Array]:
    """Bending failure, a sawtooth that rises for 80% of each period, over lognormal crushing."""
    thickness = rng.uniform(0.8, 1.2)
    speed = rng.uniform(2.2, 2.8)
    teeth = int(count / rate) * 2 + 2
    periods = 4 * thickness / speed * rng.uniform(0.7, 1.3, teeth)
    phase = np.interp(np.arange(count) / rate, np.cumsum(periods) - periods[0], np.arange(teeth))
    tooth = np.interp(phase % 1, [0, 0.8, 1], [0, 1, 0])
    peaks = 25 * thickness * rng.lognormal(0, 0.25, teeth)
    crushing = 8 * np.exp(0.4 * _noise(rng, count, rate, 0, 4))
    return tooth * peaks[phase.astype(int)] + crushing, np.zeros(count)


def _ramming(rng: Generator, count: int, rate: float) -> tuple[Array, Array]:
    """Bow impacts, Poisson in time with exponential peaks, over the crushing of heavy ice."""
    blows = rng.poisson(0.8 / rate, count) * rng.exponential(150, count)
    pulse = np.interp(np.arange(int(rate) + 1) / rate, [0, 0.06, 0.5], [0, 1, 0])
    crushing = 30 * np.exp(0.5 * _noise(rng, count, rate, 0, 4))
    return np.convolve(blows, pulse)[:count] + crushing, np.zeros(count)


# Each gives the ice load at the bow and the wave bending amidships.
REGIMES = {"open water": _open_water, "level ice": _level_ice, "ramming": _ramming}


def _episodes(rng: Generator, seconds: float) -> list[tuple[float, float, str]]:
    """Rounds of all the regimes in random order; a short log has shorter episodes."""
    shrink = min(1, seconds / (len(REGIMES) * EPISODE_SECONDS[1]))
    episodes: list[tuple[float, float, str]] = []
    start = 0.0
    while start < seconds:
        for regime in rng.permutation(list(REGIMES)).tolist():
            if start < seconds and not (episodes and regime == episodes[-1][2]):
                end = min(seconds, round(start + shrink * rng.uniform(*EPISODE_SECONDS), 2))
                episodes.append((start, end, regime))
                start = end
    return episodes


def simulate(seconds: float, rate: float, seed: int) -> Log:
    rng = np.random.default_rng(seed)
    count = round(seconds * rate)
    episodes = _episodes(rng, seconds)
    bow, midship = np.zeros((2, count))
    for start, end, regime in episodes:
        # The hull rings on after an episode, so its loads are followed for a while longer.
        first = round(start * rate)
        last = min(count, round((end + 20) * rate))
        if first == last:
            continue
        time = np.arange(first, last) / rate
        rise = np.clip((time - start) / SHIFT_SECONDS, 0, 1) if start else 1
        fade = rise * np.clip(1 + (end - time) / SHIFT_SECONDS, 0, 1)
        ice, waves = (fade * load for load in REGIMES[regime](rng, last - first, rate))
        whipping = sum(_ring(ice, rate, mode) for mode in HULL_MODES)
        bow[first:last] += ice + 0.3 * _ring(ice, rate, FRAME_MODE) + 0.02 * whipping + 0.4 * waves
        midship[first:last] += 0.15 * ice + 0.08 * whipping + waves
    hours = np.arange(count) / rate / 3600
    for gauge in (bow, midship):
        drift = 10 * np.sin(2 * np.pi * (hours / 6 + rng.random()))  # with temperature
        gauge += rng.uniform(-200, 200) + drift + NOISE * rng.standard_normal(count)
    return Log(bow, midship, episodes)


def simulated_log(settings: Simulate) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The log, rounded as a logger would round it, and its episodes in seconds."""
    if (rows := settings.minutes * 60 * settings.rate) > MAX_ROWS:
        raise InputError(f"That would be {rows:,.0f} rows; the limit is {MAX_ROWS:,}.")
    log = simulate(round(settings.minutes * 60, 6), settings.rate, settings.seed)
    record = {
        "time [s]": (np.arange(len(log.bow)) / settings.rate).round(6),
        "bow [um/m]": log.bow.round(2),
        "midship [um/m]": log.midship.round(2),
    }
    return pd.DataFrame(record), pd.DataFrame(log.episodes, columns=["start", "end", "regime"])


def write_simulated(
    settings: Simulate, tables: tuple[pd.DataFrame, pd.DataFrame]
) -> tuple[Path, Path]:
    out = settings.out
    named = re.fullmatch(r"(.*)\.csv(\.gz)?", out.name, re.IGNORECASE)
    if not named or out.is_dir():
        raise InputError(f"--out {out} must name a file that ends in .csv or .csv.gz.")
    paths = out, out.with_name(named[1] + ".regimes.csv")
    with making_parents(out), ExitStack() as stack:
        for path, table in zip(paths, tables, strict=True):
            draft = stack.enter_context(replacing(path))
            write_csv(table, draft)
            if path.exists() and not settings.force and sha256(path) != sha256(draft):
                raise InputError(
                    f"{path} holds something else. Choose another --out, or add --force."
                )
    return paths
