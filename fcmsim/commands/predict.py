"""`predict`: new data in the clusters of a stored model."""

from dataclasses import replace

import numpy as np

from fcmsim.commands.fit import assign
from fcmsim.commands.labelled import labelled
from fcmsim.config.records import Predict
from fcmsim.config.resolve import resolve
from fcmsim.context import Context
from fcmsim.data.dataset import of_windows
from fcmsim.data.inputs import READING
from fcmsim.data.loading import check_kind
from fcmsim.data.pooling import read_tables
from fcmsim.data.windowing import read_windows
from fcmsim.monitoring import novelty
from fcmsim.results.model import read_model
from fcmsim.results.study import Study


def run(settings: Predict, context: Context) -> Study:
    model = read_model(settings.result)
    inherited = resolve(Predict, {"result": settings.result} | model.reading)
    defaults = Predict.model_fields
    unset = [key for key in READING if getattr(settings, key) == defaults[key].default]
    reading = settings.model_copy(update={key: getattr(inherited, key) for key in unset})
    if model.record:
        data = of_windows(read_windows(reading, context, model.record))
        data.require(1)
    else:
        check_kind(settings, False, "is for records, and this model was made from a table.")
        data = read_tables(reading, context, model.columns, np.array(model.centers))
    data = replace(data, scaling=model.standardize)

    centers, usual = np.array(model.centers), model.usual
    U, _ = assign(data.scaled, data.scale(centers), model.m, jobs=settings.jobs)
    scores = novelty.scores(data.X, np.array(usual.means), np.array(usual.deviations))
    tables = labelled(data, centers, U, scores > usual.limit)
    return Study(settings, {"summary": tables.pop("clusters")} | tables, [], data.inputs, data.read)
