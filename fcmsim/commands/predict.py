"""`predict`: new data in the clusters of a stored model."""

from dataclasses import replace

import numpy as np

from fcmsim.commands.fit import about_the_samples, place
from fcmsim.commands.labelled import labelled
from fcmsim.config.records import Predict
from fcmsim.config.resolve import resolve
from fcmsim.context import Context
from fcmsim.data.dataset import of_windows
from fcmsim.data.inputs import READING
from fcmsim.data.loading import check_kind
from fcmsim.data.pooling import read_tables
from fcmsim.data.scaling import by_shape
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
    X = by_shape(data.X) if model.standardize_rows else data.X
    data = replace(data, X=X, scaling=model.standardize)

    clusters = model.shape.around(data.scale(np.array(model.centers)), model.m)
    samples, usual = place(data.scaled, clusters, jobs=settings.jobs), model.usual
    scores = novelty.scores(data.X, np.array(usual.means), np.array(usual.deviations))
    tables = labelled(data, clusters, samples, model.standardize_rows, scores > usual.limit)
    tables = {"summary": tables.pop("clusters")} | tables
    found = about_the_samples(np.isnan(data.X), clusters, samples.labels)
    return Study(settings, tables, [], data.inputs, data.read, findings=found)
