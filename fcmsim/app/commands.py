"""Each experiment's settings and module, by its name. Only the one that is asked for is loaded."""

from importlib import import_module
from typing import TYPE_CHECKING

from fcmsim.common.context import Context
from fcmsim.common.settings import Experiment
from fcmsim.monitor.settings import Learn, Predict
from fcmsim.records.settings import Spectra
from fcmsim.studies.settings import Benchmark, InitStats, Iterations, Replay, Reproduce
from fcmsim.tables.settings import Cluster

if TYPE_CHECKING:  # it needs pandas, which --help does not
    from fcmsim.common.study import Study

MODULES: dict[type[Experiment], str] = {
    Reproduce: "fcmsim.studies.reproduce",
    InitStats: "fcmsim.studies.init_stats",
    Iterations: "fcmsim.studies.iterations",
    Benchmark: "fcmsim.studies.benchmark",
    Cluster: "fcmsim.app.cluster",
    Predict: "fcmsim.monitor.predict",
    Learn: "fcmsim.monitor.learning.learn",
    Spectra: "fcmsim.app.spectra",
    Replay: "fcmsim.studies.replay",
}
EXPERIMENTS = {kind.command: kind for kind in MODULES}


def compute(settings: Experiment, context: Context) -> "Study":
    study: Study = import_module(MODULES[type(settings)]).run(settings, context)
    return study
