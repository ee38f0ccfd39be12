"""From settings to the samples of an experiment."""

from dataclasses import replace

from fcmsim.common import InputError
from fcmsim.config.fitting import Data
from fcmsim.config.reading import Files, Windowed
from fcmsim.context import Context
from fcmsim.data.arrays import check_weights
from fcmsim.data.dataset import Dataset, of_windows
from fcmsim.data.pooling import read_tables
from fcmsim.data.scaling import standardizing
from fcmsim.data.windowing import read_windows

_FOR_RECORDS = ("channel", "rate", "time", "overlap", "max_windows", "features")
_FOR_TABLES = ("columns", "exclude", "weights")


def check_kind(settings: Files, record: bool, why: str) -> None:
    """An option that would do nothing is a mistake."""
    for key in _FOR_TABLES if record else _FOR_RECORDS:
        field = type(settings).model_fields.get(key)
        if field and getattr(settings, key) != field.default:
            raise InputError(f"--{key.replace('_', '-')} {why}")


def read_data(settings: Windowed, context: Context) -> Dataset:
    if settings.window is None:
        check_kind(settings, False, "is for records. Add --window, as in --window 10s.")
        data = read_tables(settings, context)
    else:
        check_kind(settings, True, "is for tables. With --window, choose by --channel.")
        data = of_windows(read_windows(settings, context))
    check_weights(data.weights)
    if isinstance(settings, Data) and settings.standardize and len(data.X):
        return replace(data, scaling=standardizing(data.X, data.weights))
    return data
