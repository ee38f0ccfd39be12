"""model.json: the clusters, and how new data must be read and scaled to be compared with them.

It is plain JSON, checked as it is read, so that a model from someone else cannot run code.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

import numpy as np
from pydantic import PlainValidator, TypeAdapter

from fcmsim.common import Array, InputError
from fcmsim.common.values import InMemory
from fcmsim.core.algorithms import BUILT_IN
from fcmsim.core.algorithms.fcm import Algorithm
from fcmsim.core.algorithms.own import OwnAlgorithm, learned_among
from fcmsim.core.engine.clusters import Clusters
from fcmsim.core.plugins import Plugin, own_algorithm
from fcmsim.records.regimes.metric import Metric
from fcmsim.records.settings import MAX_WINDOW, MIN_WINDOW
from fcmsim.records.windows.recipe import FEATURES, Recipe
from fcmsim.store.manifest import FORMAT, MANIFEST, as_damaged
from fcmsim.store.migrations.models import lift_model
from fcmsim.store.model_file import FILE, model_path, read_content
from fcmsim.tables.categories import Levels, indicator_names
from fcmsim.tables.scaling import Scaling

_OF_CLUSTERS = ("covariances", "priors", "noise_distance", "scales")  # what an algorithm may store


# Nested lists in the file.
Numbers = Annotated[Array, PlainValidator(lambda values: np.array(values, float))]
Marks = Annotated[Array, PlainValidator(lambda values: np.array(values, bool))]


@dataclass(frozen=True)
class NoveltyModel:
    """What the training samples of each cluster were like."""

    means: Numbers  # clusters × features, as is the next
    deviations: Numbers
    limit: float


@dataclass(frozen=True)
class Envelope:
    """How large a record's loads were in training, by channel. A model may lack the steps."""

    peaks: Numbers  # that are usual in each cluster
    largest_peak: Numbers
    jumps: Numbers | None = None  # that are usual in each cluster
    largest_rise: Numbers | None = None


@dataclass(frozen=True)
class ContextEffect:
    """What the recipe's slow channels explained of each gauge's level and strength in training."""

    means: Numbers  # regimes × slow channels
    slopes: Numbers  # slow channels × (level, strength) × gauges
    precision: Numbers  # of the slow channels, over the independent windows
    ranges: Numbers  # of what they explained: (level, strength) × gauges


@dataclass(frozen=True)
class Baseline:
    """What the detector of lasting change, in `alarms/changes.py`, compares windows with."""

    units: Numbers  # each gauge's SD within the regimes
    waveforms: Marks  # the gauges whose zero wanders, and is not their signal
    levels: Numbers  # regimes × gauges, as is the next
    rms: Numbers
    related: Marks  # the gauges whose levels are compared
    level_covariance: Numbers  # in `units`
    covariances: Numbers  # of each regime, within its windows, in `rms`
    centers: Numbers  # regimes × quantities × statistics
    limits: Numbers  # regimes × (one window, many) × quantities × statistics
    context: ContextEffect | None = None
    later_levels: list[list[float]] = field(default_factory=list)  # shifts that `learn` has added
    calibrated: bool = True  # else its covariances serve only to find gauges out of step


@dataclass(frozen=True)
class Gauges:
    """What was usual for each of a record's gauges in training."""

    level: Numbers  # the median of its windows' means
    span: Numbers  # from its least reading to its greatest
    at_rail: Numbers  # the most samples that one window had piled at an extreme
    baseline: Baseline
    least: Numbers | None = None  # of its readings


Part = TypeVar("Part", bound=Any)


def appended(part: Part, **rows: Array) -> Part:
    """Add a new regime's row to the arrays of a part of a model."""
    longer = {name: np.append(getattr(part, name), [row], axis=0) for name, row in rows.items()}
    return replace(part, **longer)


def _defining_plugin(algorithm: str, plugins: Sequence[Plugin]) -> Plugin | None:
    return next((plugin for plugin in plugins if algorithm in plugin.algorithms), None)


@dataclass(frozen=True)
class Shape:
    """What an algorithm knows of its clusters besides their centers, in the units as clustered."""

    algorithm: str = "fcm"
    covariances: Numbers | None = None
    priors: Numbers | None = None
    noise_distance: float | None = None
    scales: Numbers | None = None
    plugin: str | None = None  # the name of what defines the algorithm, if it is the user's own
    plugin_sha256: str | None = None  # if that is a file
    attributes: dict[str, Any] = field(default_factory=dict)  # that such an algorithm has learned
    own: ClassVar[OwnAlgorithm | None] = None  # see `with_code`

    @staticmethod
    def from_clusters(clusters: Clusters, plugins: Sequence[Plugin]) -> "Shape":
        parts = {name: getattr(clusters, name) for name in _OF_CLUSTERS}
        if clusters.own and (home := _defining_plugin(clusters.algorithm, plugins)):
            parts |= {"plugin": home.name, "plugin_sha256": home.sha256 if home.is_file else None}
        attributes = clusters.own.attributes if clusters.own else {}
        return Shape(clusters.algorithm, **parts, attributes=attributes)


@dataclass(frozen=True)
class Model:
    m: float
    columns: list[str]  # with their units
    reading: dict[str, Any]  # the options that the training files were read with
    record: Recipe | None
    standardize: Scaling | None
    centers: list[list[float]]  # in the features' own units
    usual: NoveltyModel
    shape: Shape
    standardize_rows: bool
    envelope: Envelope | None = None
    gauges: Gauges | None = None
    levels: Levels = field(default_factory=dict)  # of the categories; their indicators come last
    flat_limit: float = 0.0  # the SD up to which a row has no shape
    metric: Metric | None = None  # of a record whose features are auto
    structureless: bool = False  # its clusters only divide data in which none were found
    learned: list[int] = field(default_factory=list)  # the regimes that each `learn` has added
    names: list[str] = field(default_factory=list)

    @cached_property
    def clusters(self) -> Clusters:
        """The trained ones, in the units as clustered."""
        shape = self.shape
        centers = np.array(self.centers[: len(self.centers) - sum(self.learned)])
        scaled = self.standardize.scale(centers) if self.standardize else centers
        parts = {name: getattr(shape, name) for name in _OF_CLUSTERS}
        own = shape.own or with_code(self, ()).shape.own  # which asks for a missing plug-in
        return Clusters(shape.algorithm, self.m, scaled, **parts, own=own)

    def as_json(self) -> dict[str, Any]:
        """The names come last, and only if there are any: without them it is the same file."""
        content = {"format_version": FORMAT} | asdict(self, dict_factory=_with_lists)
        return {key: value for key, value in content.items() if key != "names" or value}


def _with_lists(fields: Any) -> dict[str, Any]:
    return {name: x.tolist() if isinstance(x, np.ndarray) else x for name, x in fields}


def _check_sizes(part: object, above: float = -np.inf, **sizes: int | tuple[int, ...]) -> None:
    """Check some arrays of a part of a model, if it has them."""
    for name, size in sizes.items():
        if (values := getattr(part, name) if part else None) is not None:
            numbers = np.array(values, float)
            in_range = np.isfinite(numbers) & (numbers > above)
            shape = (size,) if isinstance(size, int) else size
            if numbers.shape != shape or not in_range.all():
                raise ValueError(f"{name} has the wrong size, or a number that is out of range")


def _check_shape(shape: Shape, K: int, features: int) -> None:
    algorithm = BUILT_IN.get(shape.algorithm) if shape.plugin is None else Algorithm()
    if algorithm is None:
        raise ValueError("its algorithm is not known")
    if {name for name in _OF_CLUSTERS if getattr(shape, name) is not None} != {*algorithm.stores}:
        raise ValueError(f"it does not hold what {shape.algorithm} needs")
    _check_sizes(shape, covariances=(K, features, features), priors=K, scales=K, noise_distance=())
    if learned_among(shape.attributes).keys() != shape.attributes.keys():
        raise ValueError("an attribute of its algorithm is not a learned array of numbers")


def _check_gauges(gauges: Gauges, K: int, C: int, N: int) -> None:
    """For K regimes, C gauges and N slow channels."""
    usual = gauges.baseline
    statistics = 2 * C + 1
    _check_sizes(gauges, level=C, span=C, at_rail=C, least=C)
    _check_sizes(usual, waveforms=C, related=C, levels=(K, C), centers=(K, 2, statistics))
    _check_sizes(usual, above=0, units=C, rms=(K, C), limits=(K, 2, 2, statistics))
    _check_sizes(usual, level_covariance=(C, C), covariances=(K, C, C))
    _check_sizes(usual.context, means=(K, N), slopes=(N, 2, C), precision=(N, N), ranges=(2, C))
    if usual.later_levels:
        _check_sizes(usual, later_levels=(len(usual.later_levels), C))
    np.linalg.cholesky([usual.level_covariance, *usual.covariances])  # or it raises a ValueError


def _check_record(record: Recipe, model: Model, trained: int) -> None:
    K = len(model.centers)
    C = len(record.channels)
    if record.features not in FEATURES or not MIN_WINDOW <= record.window <= MAX_WINDOW:
        raise ValueError("its features or window are not known")
    if record.step <= 0 or record.rate <= 0 or len(record.band) not in (0, 2):
        raise ValueError("its step, rate or band is out of range")
    if len(record.axis) * C != len(model.columns):
        raise ValueError("its window does not match its columns")
    if len(record.coarse) not in (0, C):
        raise ValueError("its coarse gauges do not match its channels")
    if len(record.floors) != C * FEATURES[record.features].decibels:
        raise ValueError("its floors do not match its channels")
    if len({record.features == "auto", bool(record.shapes), bool(model.metric)}) > 1:
        raise ValueError("its features do not match its shapes or its metric")
    _check_sizes(model.envelope, above=0, peaks=(K, C), jumps=(K, C))
    _check_sizes(model.envelope, above=0, largest_peak=C, largest_rise=C)
    if model.gauges:
        _check_gauges(model.gauges, K, C, len(record.context))
    if model.metric:
        model.metric.check(record, trained)


def _check(model: Model) -> None:
    K = len(model.centers)
    trained = K - sum(model.learned)
    features = len(model.columns)
    _check_sizes(model, centers=(K, features))
    _check_sizes(model.usual, means=(K, features))
    _check_sizes(model.usual, above=0, deviations=(K, features), limit=())
    _check_sizes(model.standardize, mean=features)
    _check_sizes(model.standardize, above=0, deviation=features)
    # These are 0 where no logarithm is taken.
    _check_sizes(model.standardize, above=-np.finfo(float).tiny, log_units=features)
    if not 1 < model.m <= 100:
        raise ValueError("m is out of range")
    if len(model.names) not in (0, K):
        raise ValueError("its names do not match its centers")
    if (coded := indicator_names(model.levels)) and model.columns[-len(coded) :] != coded:
        raise ValueError("its levels do not match its columns")
    if min([trained, *model.learned]) < 1:
        raise ValueError("its learned regimes do not match its centers")
    _check_shape(model.shape, trained, features)
    if model.record:
        _check_record(model.record, model, trained)


@cache
def _validator() -> TypeAdapter[Model]:
    return TypeAdapter(Model)


def parse_model(content: dict[str, Any], path: Path, folder: Path | None = None) -> Model:
    """Check the model in `content`, which was read from `path`, in the result `folder`."""
    with as_damaged(path):
        model = _validator().validate_python(lift_model(content, folder))
        _check(model)
    return model


def read_model(result: Path | InMemory) -> Model:
    if isinstance(result, InMemory):
        return _validator().validate_python(result.values)
    path = model_path(result)
    in_a_result = path.name == FILE and (path.parent / MANIFEST).exists()
    return parse_model(read_content(result), path, path.parent if in_a_result else None)


def with_code(model: Model, plugins: Sequence[Plugin]) -> Model:
    """A model only names a user's algorithm. Its code is no field, so it is never stored."""
    shape = replace(model.shape)
    if shape.plugin is None:
        return model
    home = _defining_plugin(shape.algorithm, plugins)
    if home and home.is_file and shape.plugin_sha256 not in (None, home.sha256):
        raise InputError(
            f"{home.name} differs from the {shape.plugin} that this model was fitted with, so "
            f"its {shape.algorithm} may not suit the centers. Give --plugin the file as it was "
            "then, or cluster again."
        )
    own = own_algorithm(shape.algorithm, plugins or [Plugin(shape.plugin)])
    vars(shape)["own"] = own.given(shape.attributes)
    return replace(model, shape=shape)


def model_to_apply(result: Path | InMemory, plugins: Sequence[Plugin]) -> Model:
    """Read a model for labelling new data, which takes the code of a user's own algorithm."""
    return with_code(read_model(result), plugins)
