"""Make the lines that `watch` prints of windows and their verdicts, ready for JSON."""

import math
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from fcmsim.common.words import name_and_unit
from fcmsim.core.algorithms.robust import of_noise
from fcmsim.core.engine.clusters import NO_CLUSTER
from fcmsim.monitor.alarms.kinds import OF_WINDOWS
from fcmsim.monitor.judging import Verdicts
from fcmsim.monitor.model import Model
from fcmsim.records.regimes.tables import window_columns
from fcmsim.records.windows.windows import PLACE, Windows
from fcmsim.store.names import NOISE

Line = dict[str, Any]
# In every line, in this order. A window's statistics follow them.
BLANK: Line = {
    **dict.fromkeys([*PLACE, "cluster", "name", "membership"]),
    "unfamiliar": False,
    **dict.fromkeys(["score", "reason", "alarm", "left_out"]),
    "alarms": [],
}


def _number(value: float) -> float | None:
    """JSON has no NaN and no infinity."""
    return None if math.isnan(value) else min(float(value), sys.float_info.max)


def window_lines(windows: Windows, verdicts: Verdicts, model: Model) -> Iterator[Line]:
    """One for each row of the time line."""
    titles, stats = windows.recipe.channels, window_columns(windows, slice(None))
    stats |= windows.context
    for i, row in enumerate(windows.timeline.to_dict("records")):
        line = BLANK | {key: row[key] for key in PLACE}
        line |= {"reason": verdicts.reason[i], "alarm": verdicts.alarm[i]}
        line["alarms"] = [
            {"alarm": OF_WINDOWS[kind], "reason": verdicts.reason_for(i, kind, c, titles)}
            for kind, c in np.argwhere(verdicts.alarms[i]).tolist()
        ]
        if windows.usable[i]:
            own, k = verdicts.memberships[i], int(verdicts.labels[i]) - NO_CLUSTER
            named = model.names and not verdicts.unfamiliar[i]
            line |= {
                "cluster": k,
                "name": [NOISE, *model.names][k] if named else None,
                "membership": float(own[k - 1] if k else of_noise(own[:, None])[0]),
                "unfamiliar": bool(verdicts.unfamiliar[i]),
                "score": _number(verdicts.score[i]),
                "left_out": verdicts.left_out[i],
            }
        elif not line["reason"]:
            line["reason"] = f"{name_and_unit(row['channel'])[0]}: {row['reason']}"
        yield line | {title: _number(column[i]) for title, column in stats.items()}
