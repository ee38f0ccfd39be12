"""Translate the config of an old result into today's settings. The file is left as it is."""

from pathlib import Path
from typing import Any

from fcmsim.store.manifest import CONFIG, MANIFEST, read_manifest, read_versioned

Values = dict[str, Any]  # by setting, as YAML gave them: text, lists of text, or None

# A folder's hash leaves out the settings that are at their defaults. These defaults have changed
# since, and the hash goes on using the first, so that a command still knows its old folder.
FIRST_DEFAULTS = {"standardize": False}


def _was_standardized(model: Path) -> bool:
    """Categories alone are scaled about 0, and so may be a column whose mean is just that."""
    content = read_versioned(model, "model")
    scaling = content.get("standardize")
    return bool(scaling and (any(scaling["mean"]) or not content.get("levels")))


def lift_config(values: Values, config: Path) -> Values:
    """Only a config in its result folder has a format. Any other is taken as it stands."""
    if config.name != CONFIG or not config.with_name(MANIFEST).is_file():
        return values
    values = dict(values)
    manifest = read_manifest(config.parent)
    version = manifest["format_version"]
    command = manifest["command"]
    shaped = {"gustafson-kessel", "gath-geva"}.intersection(values.get("algorithm") or ())
    if version <= 2 and command in ("iterations", "benchmark") and shaped:
        values["ridge"] = values.get("ridge") or "auto"  # as `cluster` still does
    if version <= 3 and values.get("features") == "equivalent-sine":
        values["features"] = "amplitude"  # the other is now computed for stored models alone
    if version <= 3 and command == "cluster" and not values.get("window"):
        # No logarithm was taken, and `auto` either standardized a table or left it.
        values.setdefault("log", "none")
        model = config.with_name("model.json")
        if values.get("standardize", "auto") == "auto" and model.is_file():
            values["standardize"] = str(_was_standardized(model)).lower()
    return values
