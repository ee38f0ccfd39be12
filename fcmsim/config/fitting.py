"""Settings that say what is clustered, and how the best clustering is looked for."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from fcmsim.clustering.method import SOLVERS
from fcmsim.clustering.starts import STARTS
from fcmsim.clustering.stopping import RULES
from fcmsim.common import listing
from fcmsim.config.ranges import once_each, sweep
from fcmsim.config.reading import Windowed
from fcmsim.config.settings import Jobs, Seed, Settings, setting
from fcmsim.config.values import Flag, Name, Names, Positive, Real, Whole, one_of

MOST_K = 5000
STOP_HELP = f"Stopping rule: {listing(RULES)}."
TOL_HELP = "The stopping rule's threshold."


def _lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Switch = Annotated[bool | Literal["auto"], BeforeValidator(_lower_case)]
SWEEP = Flag("LIST", repeatable=True)
ClusterCount = Annotated[Whole, Field(ge=1, le=MOST_K)]
Ks = Annotated[tuple[ClusterCount, ...], sweep(step=1), once_each, SWEEP]
Fuzzifier = Annotated[Real, Field(gt=1, le=100)]
StartName = Annotated[str, one_of(STARTS)]
SolverName = Annotated[str, one_of(SOLVERS)]
RuleName = Annotated[str, one_of(RULES)]
Cap = Annotated[Whole, Field(ge=1, le=1_000_000, description="The cap on iterations."), Flag("N")]


class Data(Windowed):
    columns: Names = setting((), "The table's columns to cluster.  [default: all numeric]")
    exclude: Names = setting((), "Columns to carry as labels, not features.")
    weights: Name = setting(None, "The column of sample weights.")
    standardize: bool = setting(False, "Scale every feature to unit variance.")


class Search(Settings):
    """How the best clustering is looked for."""

    K: Ks = setting(..., "The number of clusters, or several (2..8) to choose from.")
    m: Annotated[Fuzzifier | Literal["auto"], BeforeValidator(_lower_case), Flag("X")] = setting(
        "auto", "The fuzzifier. auto is 2, or the largest that keeps the clusters distinct."
    )
    start: Annotated[StartName, Flag("NAME")] = setting("kmeans++", f"One of {listing(STARTS)}.")
    restarts: Annotated[Whole, Field(ge=1, le=10_000), Flag("N")] = setting(
        10, "Runs to keep the best of."
    )
    relocate: Switch = setting(
        "auto", "Move stranded centers after the restarts. auto does so if there are several."
    )
    screen: bool = setting(True, "On large data, try the restarts and each m on a sample.")
    solver: Annotated[SolverName, Flag("NAME")] = setting(
        "accelerated", f"One of {listing(SOLVERS)}."
    )
    stop: Annotated[RuleName, Flag("NAME")] = setting("membership", STOP_HELP)
    tol: Annotated[Positive, Flag("X")] = setting(1e-5, TOL_HELP)
    max_iter: Cap = 1000
    seed: Seed = 0
    jobs: Jobs = None


class Cluster(Search, Data):
    """Cluster a table or a record, and say what each cluster is."""

    command = "cluster"
