"""Settings of the commands that make records, describe them and label them."""

from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import Field

from fcmsim.config.reading import Files, Windowed
from fcmsim.config.settings import RESULT_DIR, Seed, Settings, setting
from fcmsim.config.values import Flag, Place, Real, Source


class Spectra(Windowed):
    """Write the features of a record's windows as a table."""

    command = "spectra"


class Predict(Files):
    """Label new data with the clusters of a stored result."""

    command = "predict"

    result: Annotated[Source, RESULT_DIR]


class Simulate(Settings):
    """Write a simulated hull-strain log, and its true regimes beside it."""

    command: ClassVar[str] = "simulate"

    out: Annotated[Place, Flag("FILE")] = setting(
        Path("hull.csv"), "The log, .csv or .csv.gz. The truth goes to NAME.regimes.csv."
    )
    minutes: Annotated[Real, Field(gt=0.1, le=10_080), Flag("X")] = setting(60, "Its length.")
    rate: Annotated[Real, Field(gt=10, le=10_000), Flag("HZ")] = setting(100, "Its rate.")
    seed: Seed = 0
    force: bool = setting(False, "Replace files that hold something else.")
