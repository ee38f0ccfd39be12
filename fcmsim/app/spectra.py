"""`spectra`: the features of a record's windows, as a table."""

import pandas as pd

from fcmsim.common import InputError
from fcmsim.common.context import Context
from fcmsim.common.study import Study
from fcmsim.records.settings import Spectra
from fcmsim.tables.loading import read_record
from fcmsim.tables.spectra import with_units


def run(settings: Spectra, context: Context) -> Study:
    if settings.window is None:
        raise InputError("--window is needed: a length in samples (1000) or in seconds (10s).")
    data = read_record(settings, context)
    data.require(1)
    assert data.windows is not None
    labels = data.labels.assign(rms=data.windows.rms[:, 0])
    titles = with_units(data.features, data.windows.recipe.channels)
    spectra = pd.concat([labels, pd.DataFrame(data.X, columns=titles)], axis=1)
    tables = {"spectra": spectra, "rejected": data.windows.rejected}
    return Study(settings, tables, [*data.notes], data.inputs, data.read)
