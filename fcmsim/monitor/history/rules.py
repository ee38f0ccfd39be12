"""The tables `models` and `rules`: what each window of a history was judged by.

A history may go on under a model that `learn` has made from its own, since there every regime
keeps its number. Any other model would give the same numbers to other regimes.
"""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from sqlite3 import Connection

import numpy as np

from fcmsim.common import InputError
from fcmsim.common.config import resolve
from fcmsim.common.settings import defining, seen_from
from fcmsim.monitor.model import Model, parse_model
from fcmsim.monitor.rules import Rules, make_rules
from fcmsim.monitor.settings import Predict


def _are_kin(one: Model, other: Model) -> bool:
    """Whether the regimes of one are the first of the other's."""
    pairs = zip(one.centers, other.centers, strict=False)
    return one.record == other.record and all(ours == theirs for ours, theirs in pairs)


def _content(model: Model) -> str:
    return json.dumps(model.as_json())


def _store_model(db: Connection, model: Model, folder: Path) -> int | None:
    """The same model may have got new names."""
    same, content = None, _content(model)
    for number, stored in db.execute("SELECT id, content FROM models").fetchall():
        if not _are_kin(before := parse_model(json.loads(stored), folder), model):
            raise InputError(
                f"{folder} is the history of another model. It can go on only under one that "
                "learn has made from its latest. Choose another --out."
            )
        same = number if _content(replace(before, names=model.names)) == content else same
    query = "INSERT INTO models VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET content = ?2"
    added = db.execute(query, (same, content))
    return same or added.lastrowid


def limits(rules: Rules) -> str:
    return json.dumps(
        [[None if np.isinf(x) else x for x in own] for own in rules.limits.T.tolist()]
    )


def store(db: Connection, rules: Rules, folder: Path) -> int:
    """Gives their number in the history."""
    values = defining(rules.settings, partial(seen_from, Path()))
    kept = Predict.model_fields.keys() - {"command"}
    given = {name: value for name, value in values.items() if name in kept and value is not None}
    given["result"] = Path(given["result"]).name or "."
    query = """INSERT INTO rules
        VALUES (NULL, ?, ?, 1 + (SELECT ifnull(max(used), 0) FROM rules), ?)
        ON CONFLICT (model, settings) DO UPDATE SET used = excluded.used"""
    db.execute(query, (_store_model(db, rules.model, folder), json.dumps(given), limits(rules)))
    return int(db.execute("SELECT id FROM rules ORDER BY used DESC").fetchone()[0])


def read(db: Connection, path: Path) -> dict[int, Rules]:
    """By their numbers, with those of the latest run last."""
    query = "SELECT rules.id, settings, content FROM rules JOIN models ON model = models.id"
    return {
        number: make_rules(
            resolve(Predict, json.loads(given)), parse_model(json.loads(content), path)
        )
        for number, given, content in db.execute(f"{query} ORDER BY used").fetchall()
    }
