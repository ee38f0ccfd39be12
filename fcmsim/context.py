"""The surroundings of a run: where its progress and remarks go, and where it keeps its place."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fcmsim.common import Progress, no_progress


@dataclass(frozen=True)
class Context:
    progress: Progress = no_progress
    say: Callable[[str], None] = lambda note: None
    journal: Any = None
    earlier: Any = None
