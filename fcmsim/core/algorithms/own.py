"""Run a user's own algorithm: call each step, check what it gives, and say what went wrong.

A mistake is reported with the step that made it, before it can show up as a NaN three steps later.
A step gets copies of all but X, so that it may work in place.

Each run has its own copy of the user's object. Of what a run leaves there, only the learned
attributes are kept, so they are checked to give the run's memberships again.
"""

import ctypes
import inspect
import math
import pickle
import traceback
from collections.abc import Callable
from contextlib import suppress
from copy import copy, deepcopy
from functools import partial
from typing import Any, Self

import numpy as np

from fcmsim.common import Array, InputError, listing
from fcmsim.core.algorithms.declarations import Learned, Parameters
from fcmsim.core.algorithms.fcm import Algorithm

MT19937_BYTES = 2500  # its state is 624 words of 4 bytes, and the place of the next
STEPS = ("distances", "memberships", "centers", "objective")
ROUNDING = 1e-7  # a rise of J, or a negative value, within this share of the largest is rounding
SAME_MEMBERSHIP = 1e-4  # what a run that has converged may still owe to its last pass


def what_was_raised(error: BaseException) -> str:
    """The exception, and the last line that it passed in the file where the user's code began."""
    said = f"{type(error).__name__}: {error}".rstrip(".: ")
    frames = traceback.walk_tb(error.__traceback__)
    theirs = [
        (frame.f_code.co_filename, line)
        for frame, line in frames
        if not frame.f_globals.get("__name__", "").startswith("fcmsim.")
    ]
    if not theirs:
        return said
    file = theirs[0][0]
    return f"{said} ({file}, line {[line for name, line in theirs if name == file][-1]})"


def _global_generator() -> bytes:
    """The state of NumPy's global generator, which any draw from it changes.

    It is read where it lies: `get_state` takes as long as a whole pass on small data.
    """
    bits = np.random.get_bit_generator()  # type: ignore[attr-defined]
    if type(bits) is np.random.MT19937:
        return ctypes.string_at(bits.ctypes.state_address, MT19937_BYTES)
    return pickle.dumps(bits.state)


def checked_call(
    function: Callable[..., Any], arguments: Any, failed: Callable[[str], InputError], remedy: str
) -> Array:
    """Call a user's function, and give a copy of its result as doubles, with NaN where masked.

    `failed` makes an error of what went wrong. `remedy` says where to get random numbers.
    """
    before = _global_generator()
    try:
        given = function(*arguments)
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        raise failed(f"raised {what_was_raised(error)}.") from error
    if _global_generator() != before:
        raise failed(
            "used NumPy's global generator, as np.random.rand and random_state=None do, "
            f"so its results would differ from run to run. {remedy}"
        )
    with suppress(TypeError, ValueError):
        if given is not None and not np.iscomplexobj(given):
            filled = np.ma.filled(given, np.nan) if np.ma.is_masked(given) else given
            return np.array(filled, float)
    what = "nothing" if given is None else f"a {type(given).__name__}"
    raise failed(f"gave {what}, not an array of real numbers.")


def learned_among(attributes: dict[str, Any]) -> dict[str, Array]:
    """Copies of the attributes that end in one `_` and hold finite numbers."""
    found = {}
    for name, value in attributes.items():
        if name.endswith("_") and not name.endswith("__"):
            with suppress(ValueError):  # of a ragged list
                array = np.array(value)
                if array.dtype.kind in "biuf" and np.isfinite(array).all():
                    found[name] = array
    return found


def restored(attributes: dict[str, Any]) -> dict[str, Any]:
    """Stored attributes as the steps get them, with arrays for nested lists."""
    return {name: np.array(x) if isinstance(x, list) else x for name, x in attributes.items()}


def _copied(steps: Algorithm) -> Algorithm:
    """A copy that shares no state with the original, not even an array of its class."""
    fresh = copy(steps)
    state = {
        name: value
        for kind in reversed(inspect.getmro(type(steps)))
        for name, value in vars(kind).items()
        if isinstance(value, np.ndarray | list | dict | set) and not name.endswith("__")
    }
    copies = {id(steps): fresh, id(steps.known_rows): steps.known_rows}  # those rows are only read
    for name, value in (state | vars(steps)).items():
        with suppress(TypeError):  # a module or a lock has no copy, and is shared
            vars(fresh)[name] = deepcopy(value, copies)
    return fresh


class OwnAlgorithm(Algorithm):
    """A user's algorithm, whose `original` object is never changed.

    `pickled_as` is what goes to a Dask worker in place of that, and unpickles as it. `attributes`
    are set on each copy: what a fit has learned, or the rows whose class a study tells.
    """

    name = ""
    own = True

    def __init__(
        self,
        name: str,
        original: Algorithm | type[Algorithm],
        pickled_as: object = None,
        attributes: dict[str, Any] | None = None,
    ) -> None:
        if not isinstance(original, Algorithm):
            try:
                original = original()
            except (Exception, SystemExit) as error:
                raise InputError(
                    f"{name}() raised {what_was_raised(error)}. If it takes arguments, name an "
                    f"instance instead, as in mine = {name}(0.5)."
                ) from error
        self.name = name
        self.original = original
        self.pickled_as = pickled_as
        self.attributes = attributes or {}
        self.steps = steps = _copied(original)
        vars(steps).update(restored(self.attributes))
        self.takes_holes = steps.takes_holes
        self.accelerates = steps.accelerates
        self.chooses_m = steps.chooses_m
        self.rises: dict[str, float] = {}  # the largest share by which each step has raised J
        # What it inherits needs no checking, which on small data costs as much as a step.
        for step in STEPS if _inherits(steps, "pull") else ():
            if _inherits(steps, step):
                setattr(self, step, getattr(steps, step))
        # Memberships of its own may well take negative distances, such as logarithms.
        self.signed = ["centers", "objective"]
        if not _inherits(steps, "memberships"):
            self.signed.append("distances")

    def __reduce__(self) -> tuple[Any, ...]:
        return OwnAlgorithm, (self.name, self.pickled_as or self.original, None, self.attributes)

    def given(self, attributes: dict[str, Any]) -> Self:
        """A fresh copy that has these attributes too."""
        fresh = type(self)(self.name, self.original, self.pickled_as, self.attributes | attributes)
        fresh.rises = self.rises
        return fresh

    def for_a_run(self) -> Self:
        return self.given({})

    def _look_up_known_rows(self, X: Array) -> None:
        """A copy only ever sees one X, so this is done once."""
        known = self.steps.known_rows
        if (known or self.steps.supervised_share) and "known_clusters" not in vars(self.steps):
            clusters = [(known or {}).get(tuple(row), -1) for row in X.tolist()]
            vars(self.steps)["known_clusters"] = np.array(clusters)

    def measure(self, X: Array, parameters: Parameters) -> Array:
        if parameters.learned:
            vars(self.steps).update(restored(parameters.learned.attributes))
        self._look_up_known_rows(X)
        distances = self.distances(X, parameters.centers)
        vars(self.steps)["previous_centers"] = parameters.centers.copy()
        # A run ends at these centers, but only after `centers` has gone on to learn for the next.
        self.measured = X, parameters.centers, learned_among(vars(self.steps))
        return distances

    def update(
        self, X: Array, weights: Array, U: Array, m: float, last: Parameters | None
    ) -> Parameters:
        self._look_up_known_rows(X)
        if "known_clusters" in vars(self.steps) and self.steps.known_clusters.max() < 0:
            raise InputError(
                f"The algorithm {self.name} knows the class of no row. A study takes them from "
                "--truth. Elsewhere, put rows in its known_rows, with their values as clustered."
            )
        centers = self.centers(X, weights, U, m)
        vars(self.steps)["previous_memberships"] = U.copy()
        self.last_memberships = U
        self.m = m
        return Parameters(centers)

    def _labelled(self, X: Array, parameters: Parameters, m: float) -> tuple[Self, Array]:
        """A fresh copy, and the memberships that it gives as in `predict`."""
        fresh = self.for_a_run()
        return fresh, fresh.memberships(fresh.measure(X, parameters), m)

    def learned(self) -> Learned:
        """What this copy's run has learned, checked by working out its memberships again."""
        X, centers, arrays = self.measured
        learned = Learned({name: array.tolist() for name, array in arrays.items()})
        stored = Parameters(centers, learned=learned)
        again = self.for_a_run()
        with suppress(InputError):  # of a step that misses an attribute
            again, U = self._labelled(X, stored, self.m)
            if np.allclose(U, self.last_memberships, 0, SAME_MEMBERSHIP):
                return learned._replace(fault=self._fault_on_fewer_rows(again, U, stored))
        lost = [
            name
            for name, value in vars(self.steps).items()
            if name not in arrays and repr(value) != repr(vars(again.steps).get(name))
        ]
        suspects = [name for name in lost if not name.startswith("previous_")] or lost
        return learned._replace(
            fault=f"The algorithm {self.name} gives other memberships from what is stored than in "
            f"its run, which also had {listing(suspects)}. Only an attribute that ends in _ and "
            "holds finite numbers is stored."
        )

    def _fault_on_fewer_rows(self, on_all: Self, U: Array, stored: Parameters) -> str:
        """Find an attribute that follows the rows at hand, and so would be another on new ones."""
        X = self.measured[0]
        half = len(X) // 2
        try:
            on_half, fewer = self._labelled(X[:half], stored, self.m)
        except (InputError, ValueError):  # it labels only the fit's rows, as `predict` will say
            return ""
        if not np.allclose(fewer, U[:half], 0, SAME_MEMBERSHIP):
            for name, value in vars(on_all.steps).items():
                other = vars(on_half.steps).get(name)
                by_row = getattr(value, "shape", ()) != getattr(other, "shape", ())
                if not by_row and repr(value) != repr(other):
                    return (
                        f"The algorithm {self.name} takes {name} from the rows that it labels, so "
                        "new rows would get another. Learn it in centers, or only while it is "
                        "None, and end its name in _."
                    )
        return ""

    def knows_clusters_by_number(
        self, X: Array, weights: Array, parameters: Parameters, m: float, order: Array
    ) -> bool:
        """Whether putting the centers in this `order` does more than renumber the clusters."""
        attributes, fault = parameters.learned or Learned({})
        if fault or any(len(order) in np.shape(value) for value in attributes.values()):
            return True  # we cannot tell which axis of an attribute is the clusters'

        def one_pass(centers: Array) -> Array:
            fresh, U = self._labelled(X, parameters._replace(centers=centers), m)
            moves = fresh.update(X, weights, U, m, None).centers - centers
            return np.hstack([U.T, moves / (np.nanstd(X - np.nanmean(X, axis=0)) or 1)])

        as_fitted = one_pass(parameters.centers)[order]
        return not np.allclose(as_fitted, one_pass(parameters.centers[order]), 0, ROUNDING, True)

    def tuned(self, **changes: Any) -> Self:
        return self  # its settings are its own

    def distances(self, X: Array, centers: Array) -> Array:
        return self._called("distances", (len(X), len(centers)), X, centers.copy())

    def memberships(self, distances: Array, m: float) -> Array:
        return self._called("memberships", distances.shape, distances.copy("K"), m)

    def centers(self, X: Array, weights: Array, U: Array, m: float) -> Array:
        found = self._called("centers", (U.shape[1], X.shape[1]), X, weights.copy(), U.copy("K"), m)
        if not math.isfinite(np.vdot(found, found)):  # quicker than a look at each value
            empty = weights @ U**m == 0  # such a center is 0/0, and the engine leaves it in place
            found[empty] = 0
            self._valid("centers", found)
            found[empty] = np.nan
        return found

    def objective(self, weights: Array, U: Array, distances: Array, m: float) -> float:
        copies = weights.copy(), U.copy("K"), distances.copy("K")
        return float(self._called("objective", (), *copies, m))

    def pull(self, U: Array, m: float) -> Array:
        return self.steps.pull(U, m)

    def rose(self, before: float, between: float, after: float) -> None:
        size = max(abs(before), abs(after))
        for step, rise in (("centers", between - before), ("memberships", after - between)):
            if min(rise, after - before) > ROUNDING * size:
                self.rises[step] = max(self.rises.get(step, 0), rise / size)

    def _failed(self, step: str, how: str) -> InputError:
        return InputError(f"The algorithm {self.name}, in its step {step}, {how}")

    def _called(self, step: str, shape: tuple[int, ...], *arguments: Any) -> Array:
        remedy = "Make a generator with a fixed seed inside the step."
        failed = partial(self._failed, step)
        found = checked_call(getattr(self.steps, step), arguments, failed, remedy)
        if found.shape != shape:
            sides = "K × features" if step == "centers" else "n × K"
            wanted = f"{sides}, here {shape[0]} × {shape[1]}" if shape else "one number"
            raise failed(f"gave the shape {found.shape}. It must give {wanted}.")
        return found if step == "centers" else self._valid(step, found)

    def _valid(self, step: str, found: Array) -> Array:
        """Finite, and of the right sign. Both searches stop at a NaN, and beat `min` for speed."""
        flat = found.ravel("K")
        least, most = flat[flat.argmin()], flat[flat.argmax()]
        if not -math.inf < least <= most < math.inf:
            hint = " A sample may lie on a center, at distance 0." if step == "memberships" else ""
            raise self._failed(step, f"gave NaN or infinity.{hint}")
        if least >= 0 or step in self.signed:
            return found
        if -least > ROUNDING * most:
            raise self._failed(step, f"gave a negative value, {least:.3g}.")
        return np.maximum(found, 0)  # as 1 − cos is, by rounding


def _inherits(steps: Algorithm, step: str) -> bool:
    return getattr(getattr(steps, step), "__func__", None) is getattr(Algorithm, step)
