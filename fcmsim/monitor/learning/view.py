"""What `learn` prints: the regimes, any new levels, and what it left out."""

from fcmsim.common import plural
from fcmsim.common.layout import Block, Table
from fcmsim.common.study import Study
from fcmsim.common.words import label
from fcmsim.monitor.learning.learn import LEVEL
from fcmsim.monitor.view import tabulated

MAX_ROWS = 12  # of what was left out; changes.csv has all


def _regimes(study: Study) -> Table:
    table = study.summary.copy()
    labels = {row["cluster"]: label(row["cluster"], row.get("name")) for _, row in table.iterrows()}
    table[["cluster", "like"]] = table[["cluster", "like"]].map(labels.get)
    headings = {"cluster": "Regime", "like": "New, and most like", "difference": "But for"}
    title = "The regimes, with their windows in these data"
    return tabulated(title, table, headings | {"windows": "Windows"}, keys=3)


def _headline(study: Study, levels: int) -> str:
    counts = (study.summary["new"].sum(), "new regime"), (levels, LEVEL)
    taken = " and ".join(plural(n, noun) for n, noun in counts if n)
    said = f"Learned {taken}." if taken else "Nothing lasting was there to learn."
    windows, before, after = study.totals.iloc[0]
    return f"{said} Unfamiliar windows: {before:,} of {windows:,} before, and {after:,} now."


def learn(study: Study) -> list[Block]:
    is_level = study.changes["change"] == LEVEL
    blocks: list[Block] = [_headline(study, is_level.sum()), _regimes(study)]
    if is_level.any():
        headings = {"channel": "Gauge", "before": "In training", "after": "Now usual too"}
        blocks.append(tabulated("Levels", study.changes[is_level], headings))
    if len(left_out := study.changes[~is_level]):
        title = "Not taken for normal"
        if len(left_out) > MAX_ROWS:
            title += f" (the first {MAX_ROWS} of {len(left_out)})"
        headings = {"channel": "Gauge", "reason": "Why", "windows": "Windows"}
        blocks.append(tabulated(title, left_out[:MAX_ROWS], headings, keys=2))
    return blocks
