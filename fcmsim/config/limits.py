"""The sizes past which a job is refused before it starts."""

from fcmsim.common import InputError

MOST_FEATURE_VALUES = 500_000_000  # windows × features
MOST_ROWS = 50_000_000  # trials over all cells
MOST_CELLS = 10_000
MOST_MEMBERSHIPS = 500_000_000  # in one matrix: 4 GB


def check_matrix(K: int, n: int) -> None:
    if K * n > MOST_MEMBERSHIPS:
        raise InputError(
            f"K = {K:,} with n = {n:,} needs {8e-9 * K * n:,.0f} GB for one membership matrix. "
            f"The limit on K × n is {MOST_MEMBERSHIPS:,}."
        )


def check_study(cells: int, trials: int) -> None:
    if cells > MOST_CELLS or cells * trials > MOST_ROWS:
        raise InputError(
            f"{cells:,} settings of {trials:,} trials are too many. The limits are {MOST_CELLS:,} "
            f"settings and {MOST_ROWS:,} trials in all."
        )
