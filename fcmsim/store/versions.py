"""The versions that a result is stored with.

Other versions may round differently, so a study is continued only under the same ones.
"""

import platform
from importlib.metadata import version

import numpy as np
import pandas as pd

from fcmsim.version import __version__

ENGINE = 6  # raised by any change that may move the last digit of a trial

VERSIONS = {
    "fcmsim": __version__,
    "engine": str(ENGINE),
    "python": platform.python_version(),
    "numpy": np.__version__,
    "numba": version("numba"),
    "pandas": pd.__version__,
}
