"""From defaults, a config and flags to checked settings, and back to a config."""

import difflib
import glob
import os
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from fcmsim.common import InputError, listing
from fcmsim.config.settings import INCIDENTAL, Experiment, Files, Settings

S = TypeVar("S", bound=Settings)

ALIASES = {"K": "k", "starts": "start"}
_SYNONYMS = {
    "fuzzifier": "m",
    "fuzziness": "m",
    "clusters": "K",
    "tolerance": "tol",
    "files": "data",
}
_PATHS = ("data", "result", "out")


def _field(kind: type[Settings], key: str) -> str:
    """The setting that a key names, whatever its case and with - for _."""
    spelling = key.strip().lower().replace("-", "_")
    known = {ALIASES.get(name, name): name for name in kind.model_fields}
    return known.get(spelling, spelling)


def _suggestion(kind: type[Settings], key: str) -> str:
    names = {name.lower(): name for name in kind.model_fields}
    names |= {word: name for word, name in _SYNONYMS.items() if name in kind.model_fields}
    close = difflib.get_close_matches(key, list(names), 1)
    return (
        f" Did you mean {names[close[0]]}?"
        if close
        else f" They are: {listing(ordered(kind), 40)}."
    )


def _from_config(
    kind: type[Settings], config: Path
) -> tuple[dict[str, Any], dict[str, int], list[tuple[int, str]]]:
    """A config's values, their lines, and the mistakes in its keys."""
    from fcmsim.config.yaml_file import read_config

    given: dict[str, Any] = {}
    lines: dict[str, int] = {}
    mistakes = []
    for entry in read_config(config):
        name = _field(kind, entry.key)
        if name in lines:
            twice = f"{entry.key} is given twice; first on line {lines[name]}."
            mistakes.append((entry.line, f"{config}, line {entry.line}: {twice}"))
        given[name], lines[name] = entry.value, entry.line
    ours = getattr(kind, "command", "")
    if str(command := given.pop("command", None) or ours).lower().replace("_", "-") != ours:
        raise InputError(
            f"{config}, line {lines['command']}: it is a config for {command}, not {ours}."
        )
    return given, lines, mistakes


def _expanded(path: Path, base: Path) -> list[Path]:
    """A pattern such as runs/*.csv gives its files in name order."""
    if (base / path).exists():
        return [base / path]
    found = sorted(glob.glob(str(path), root_dir=base))  # noqa: PTH207  (Path.glob takes no "/")
    return [base / name for name in found or [str(path)]]


def resolve(
    kind: type[S], typed: dict[str, Any], config: Path | None = None, flags: bool = False
) -> S:
    """Defaults < `config` < `typed`. All mistakes are reported at once."""
    given, lines, mistakes = _from_config(kind, config) if config else ({}, {}, [])
    typed = {_field(kind, key): value for key, value in typed.items()}
    lines = {name: line for name, line in lines.items() if name not in typed}
    try:
        settings = kind.model_validate(given | typed, context=lines)
    except ValidationError as error:
        for mistake in error.errors():
            name = str(mistake["loc"][0])
            place = name
            if name in lines:
                place = f"{config}, line {lines[name]}: {name}"
            elif flags:
                place = "RESULT_DIR" if name == "result" else "--" + name.replace("_", "-")
            said = {
                "missing": " is needed.",
                "extra_forbidden": f" is not a setting.{_suggestion(kind, name)}",
            }.get(mistake["type"], ": " + mistake["msg"].removeprefix("Value error, "))
            mistakes.append((lines.get(name, 0), place + said))
    if mistakes:
        raise InputError("\n".join(message for _, message in sorted(mistakes)))

    placed: dict[str, Any] = {}
    for name in _PATHS:
        base = config.parent if config and name in lines else Path()
        if isinstance(value := getattr(settings, name, None), Path):
            placed[name] = base / value
        elif value and isinstance(value[0], Path):
            placed[name] = tuple(path for pattern in value for path in _expanded(pattern, base))
    return settings.model_copy(update=placed)


def defining(settings: Experiment, folder: Path = Path()) -> dict[str, Any]:
    """The settings that make the result, as plain values, with paths as seen from `folder`."""

    def plain(value: Any) -> Any:
        if isinstance(value, tuple):
            return [plain(item) for item in value]
        if not isinstance(value, Path):
            return value
        if value.is_absolute():
            return value.as_posix()
        return Path(
            os.path.relpath(value.parent.resolve() / value.name, folder.resolve())
        ).as_posix()

    names = [name for name in ordered(type(settings)) if name not in INCIDENTAL]
    return {"command": settings.command} | {name: plain(getattr(settings, name)) for name in names}


def ordered(kind: type[Settings]) -> list[str]:
    """Settings in the order that people look for them: a command's own first, reading last."""
    rank = dict.fromkeys(Files.model_fields, 1) | dict.fromkeys(Experiment.model_fields, 2)
    names = [name for cls in kind.__mro__ for name in vars(cls).get("__annotations__", {})]
    fields = [
        name for name in dict.fromkeys([*names, *kind.model_fields]) if name in kind.model_fields
    ]
    return sorted(fields, key=lambda name: {"result": -2, "data": -1}.get(name, rank.get(name, 0)))
