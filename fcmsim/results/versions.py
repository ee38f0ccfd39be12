"""What made a result. Trials are only ever continued under the very same."""

import platform
from importlib.metadata import version

import numpy as np
import pandas as pd

from fcmsim.version import __version__

ENGINE = 3  # raised by any change that may move the last digit of a trial

VERSIONS = {
    "fcmsim": __version__,
    "engine": str(ENGINE),
    "python": platform.python_version(),
    "numpy": np.__version__,
    "numba": version("numba"),
    "pandas": pd.__version__,
}
