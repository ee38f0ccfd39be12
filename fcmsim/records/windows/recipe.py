"""Say how a record becomes samples, the same for training and for new data.

A `Recipe` names the channels, the windows, and one of the `FEATURES` that describe a window:
spectra on several scales, or its autocorrelation.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fcmsim.common import Array, InputError
from fcmsim.common.words import name_and_unit
from fcmsim.io.cells import is_pattern
from fcmsim.records.settings import MAX_WINDOW, MIN_WINDOW, Windowed, band_edges, parse_seconds
from fcmsim.records.windows.shapes import Dictionary

BAND_EDGES = 65  # spaced evenly in log frequency; those within one bin merge, leaving about 48
FLOOR = 1e-6  # of a channel's typical power density: decibels below it are noise about nothing
HANN_BINS = 1.5  # the taper's noise bandwidth
MAX_DROPOUT = 0.02  # of a window: a longer run of missing samples is not bridged
ROUNDING = 3  # shared samples that are no overlap: a step of a quarter window may be rounded down


def _frequencies(length: int, rate: float) -> Array:
    return np.arange(length // 2 + 1) * rate / length


def _density(windows: Array, taper: Array, rate: float) -> Array:
    """One-sided power spectral density."""
    spectrum = np.fft.rfft(windows * taper)
    density: Array = (spectrum.real**2 + spectrum.imag**2) / (rate * (taper @ taper))
    density[:, 1 : (len(taper) + 1) // 2] *= 2
    return density


def centered(windows: Array) -> Array:
    deviations: Array = windows - windows.mean(axis=1, keepdims=True)
    return deviations


def _detrended(windows: Array) -> Array:
    ramp = np.linspace(-1, 1, windows.shape[1])
    deviations = centered(windows)
    deviations -= np.outer(np.vecdot(deviations, ramp) / (ramp @ ramp), ramp)
    return deviations


@cache
def _hann(length: int) -> Array:
    return np.hanning(length + 1)[:-1]


def periodogram(windows: Array, rate: float) -> Array:
    """The paper's literal feature: mean removed, no taper, all bins."""
    return _density(centered(windows), np.ones(windows.shape[1]), rate)


def tapered_density(windows: Array, rate: float) -> Array:
    return _density(_detrended(windows), _hann(windows.shape[1]), rate)


def equivalent_sine(windows: Array, rate: float) -> Array:
    """The amplitude of a sine that has each bin's power: √2 times its RMS."""
    bandwidth = HANN_BINS * rate / windows.shape[1]
    amplitudes: Array = np.sqrt(2 * bandwidth * tapered_density(windows, rate))
    return amplitudes


def amplitude(windows: Array, rate: float) -> Array:
    """Scaled so that a cosine on a bin shows its own amplitude.

    At 0 Hz and at the Nyquist frequency all its samples are peaks, so its RMS is its amplitude.
    """
    amplitudes = equivalent_sine(windows, rate)
    amplitudes[:, [0] if windows.shape[1] % 2 else [0, -1]] /= np.sqrt(2)
    return amplitudes


@cache
def _edges(length: int) -> Array:
    return np.unique(np.geomspace(1, length // 2 + 1, BAND_EDGES).round().astype(int))


def _band_frequencies(length: int, rate: float) -> Array:
    edges = _edges(length)
    middles: Array = (edges[:-1] + edges[1:] - 1) / 2 * rate / length
    return middles


def band_number(bin_number: int, length: int) -> int:
    return int(np.searchsorted(_edges(length), bin_number, "right")) - 1


def band_means(density: Array, length: int) -> Array:
    edges = _edges(length)
    means: Array = np.add.reduceat(density, edges[:-1], axis=-1) / np.diff(edges)
    return means


def _lags(length: int, rate: float) -> Array:
    return np.arange(1, length // 2 + 1) / rate


def autocorrelation(windows: Array, rate: float) -> Array:
    """Lags 1 to half the window, over lag 0: the shape of the load without its strength."""
    length = windows.shape[1]
    power = np.abs(np.fft.rfft(centered(windows), 2 * length)) ** 2
    covariance = np.fft.irfft(power)
    return covariance[:, 1 : length // 2 + 1] / covariance[:, :1]


class Feature(NamedTuple):
    compute: Callable[[Array, float], Array] | None  # None for the bands, which every window has
    axis: Callable[[int, float], Array]  # the frequency or lag of each value
    axis_unit: str = "Hz"
    decibels: bool = False


_BANDS = Feature(None, _band_frequencies, decibels=True)
FEATURES = {
    "auto": _BANDS,  # and beside them the shapes, in a learned metric
    "bands": _BANDS,
    "periodogram": Feature(periodogram, _frequencies),
    "amplitude": Feature(amplitude, _frequencies),
    "equivalent-sine": Feature(equivalent_sine, _frequencies),
    "db": Feature(tapered_density, _frequencies, decibels=True),
    "autocorrelation": Feature(autocorrelation, _lags, axis_unit="s"),
}


def decibel_floor(power: Array) -> float:
    """The median over windows, so that one wild window cannot raise the floor of all."""
    return max(FLOOR * float(np.median(power.mean(axis=1))), float(np.finfo(float).tiny))


def to_decibels(power: Array, floor: float) -> Array:
    levels: Array = 10 * np.log10(power + floor)
    return levels


@dataclass(frozen=True)
class Recipe:
    channels: list[str]  # with their units
    rate: float
    rate_given: bool  # by the user, so that it also serves new files that state none
    window: int
    step: int
    features: str
    floors: list[float]  # under each channel's decibels
    band: list[float] = field(default_factory=list)  # the lowest and highest Hz; empty for all
    patterns: list[str] = field(default_factory=list)  # --channel as typed, if it has a pattern
    shapes: Dictionary = field(default_factory=list)  # that are counted, if the features are auto
    date_order: str = ""  # such as "mdy", if the files' dates showed one
    # What a model's training showed:
    context: list[str] = field(default_factory=list)  # the slow channels that it allows for
    coarse: list[bool] = field(default_factory=list)  # the gauges that stand still, though healthy
    rests: bool = False  # the machine was at rest for a while

    def in_band(self, frequencies: Array) -> Array:
        low, high = self.band or (0, np.inf)
        return (frequencies >= low * (1 - 1e-9)) & (frequencies <= high * (1 + 1e-9))

    @property
    def lag(self) -> int:
        """How many windows on, the first comes that does not overlap this one."""
        return math.ceil((self.window - ROUNDING) / self.step)

    @property
    def max_dropout(self) -> int:
        """The most consecutive samples that are bridged."""
        return max(1, round(MAX_DROPOUT * self.window))

    @property
    def axis(self) -> Array:
        """The frequency or lag of each of a channel's features."""
        whole = FEATURES[self.features].axis(self.window, self.rate)
        chosen: Array = whole[self.in_band(whole)]
        return chosen


def feature_names(recipe: Recipe) -> list[str]:
    unit = FEATURES[recipe.features].axis_unit
    digits = len(str(recipe.window)) + 2
    names = [name_and_unit(title)[0] for title in recipe.channels]
    names = names if len(set(names)) == len(names) else list(recipe.channels)
    return [f"{name} {at:.{digits}g} {unit}" for name in names for at in recipe.axis]


def make_recipe(settings: Windowed, channels: list[str], rate: float) -> Recipe:
    """Without its floors, which need all the windows."""

    def samples(length: Any) -> float:
        seconds = parse_seconds(length)
        return float(length) if seconds is None else round(seconds * rate)

    window = int(samples(settings.window))
    if not MIN_WINDOW <= window <= MAX_WINDOW:
        bound = f"under {MIN_WINDOW}" if window < MIN_WINDOW else f"over {MAX_WINDOW:,}"
        raise InputError(f"--window {settings.window} is {bound} samples at {rate:g} Hz.")
    shared = samples(settings.overlap)
    step = window - round(shared * window if shared < 1 else shared)
    if step < 1:
        raise InputError(f"--overlap {settings.overlap} must be shorter than the window.")
    band = band_edges(settings.band) if settings.band else []
    if band and FEATURES[settings.features].axis_unit != "Hz":
        raise InputError(f"--band is for spectra, not for --features {settings.features}.")
    patterns = list(settings.channel) if any(map(is_pattern, settings.channel)) else []
    given = settings.rate is not None
    recipe = Recipe(channels, rate, given, window, step, settings.features, [], band, patterns)
    if band and not len(recipe.axis):
        raise InputError(
            f"--band {settings.band} holds none of the features, which lie between "
            f"{rate / window:g} and {rate / 2:g} Hz. Widen it, or use a longer --window."
        )
    return recipe
