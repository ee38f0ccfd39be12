"""Fast, careful fuzzy c-means, and Monte-Carlo studies of how it is started."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fcmsim.version import __version__

if TYPE_CHECKING:
    from fcmsim.api.experiments import *  # noqa: F403
    from fcmsim.api.fitting import Fit as Fit
    from fcmsim.api.fitting import draw_start as draw_start
    from fcmsim.api.fitting import fit as fit
    from fcmsim.common import InputError as InputError
    from fcmsim.common import RunError as RunError
    from fcmsim.estimator import FuzzyCMeans as FuzzyCMeans
    from fcmsim.results.stored import load as load
    from fcmsim.views.show import show as show

# Names are loaded on first use, so that `fcmsim --help` and workers start quickly.
_HOMES = {
    "api.experiments": "cluster init_stats iterations predict replay report reproduce simulate "
    "spectra verify",
    "common": "InputError RunError",
    "estimator": "FuzzyCMeans",
    "api.fitting": "Fit draw_start fit",
    "results.stored": "load",
    "results.study": "Study",
    "views.show": "show",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = ["__version__", *(name for name in _HOME_OF if name != "FuzzyCMeans")]


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'fcmsim' has no attribute {name!r}")
    return getattr(import_module(f"fcmsim.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return ["__version__", *_HOME_OF]
