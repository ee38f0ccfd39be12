"""Lay out what each command prints, in the format of `--format`."""

import io
import json
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fcmsim.app.commands import COMMANDS, imported
from fcmsim.common.layout import Block, laid_out
from fcmsim.common.study import Study
from fcmsim.store.tidy import write_csv
from fcmsim.studies.settings import Runs


def printed_blocks(study: Study) -> list[Block]:
    return list(imported(COMMANDS[study.settings.command].blocks)(study))


def _json(study: Study) -> str:
    content: dict[str, Any] = {
        "command": study.settings.command,
        "seed": study.settings.seed,
        "folder": study.folder and str(study.folder),
        "notes": study.notes,
        "text": [block for block in printed_blocks(study) if isinstance(block, str)],
    }
    for name, table in study.tables.items():
        if name in COMMANDS[study.settings.command].in_json:
            plain = table.astype(object).replace([math.nan, math.inf, -math.inf], None)
            content[name] = plain.to_dict("records")
    return json.dumps(content, indent=1) + "\n"


def in_detail(study: Study) -> Study:
    """As if it had been run with `--details`, where its command has that."""
    if not isinstance(study.settings, Runs):
        return study
    return replace(study, settings=study.settings.model_copy(update={"details": True}))


def show(study: Study, form: str = "table", wording: Callable[[str], str] = str) -> str:
    """The text that the command prints. Its paragraphs go through `wording`."""
    if form == "json":
        return _json(study)
    if form == "csv":
        write_csv(next(iter(study.tables.values())), text := io.StringIO())
        return text.getvalue()
    blocks = printed_blocks(study)
    return laid_out([wording(b) if isinstance(b, str) else b for b in blocks], form)
