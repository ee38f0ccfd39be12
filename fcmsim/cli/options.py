"""Click parameters from the settings' declarations."""

from pathlib import Path

import click
from click.core import ParameterSource

from fcmsim.config.describe import flag_of, help_of, ordered
from fcmsim.config.plugins import from_file
from fcmsim.config.resolve import ALIASES, resolve
from fcmsim.config.resolve import S as Kind
from fcmsim.config.settings import Settings


def parameters(kind: type[Settings]) -> list[click.Parameter]:
    """Every value stays text here: the settings parse flags and YAML alike."""
    found: list[click.Parameter] = []
    for name in ordered(kind):
        field, option = kind.model_fields[name], "--" + name.replace("_", "-")
        flag = flag_of(field)
        if flag is None:
            found.append(click.Option([f"{option}/--no-{option[2:]}"], help=help_of(field)))
        elif flag.argument:
            count = -1 if flag.repeatable else 1
            found.append(click.Argument([name], required=False, nargs=count, metavar=flag.metavar))
        else:
            spellings = [option, *([f"--{ALIASES[name]}"] if name in ALIASES else []), name.lower()]
            text = help_of(field)
            found.append(
                click.Option(spellings, metavar=flag.metavar, multiple=flag.repeatable, help=text)
            )
    config = click.Option(
        ["--config"], metavar="FILE", help="A YAML file of settings; flags beat it."
    )
    return [*found, config]


def typed_settings(kind: type[Kind]) -> Kind:
    """Only the flags that the user typed beat the config."""
    context = click.get_current_context()
    typed = {
        name: value
        for name, value in context.params.items()
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE and value != ()
    }
    if "plugin" in typed:  # typed by the user, and so the one place where the shell runs their code
        typed["plugin"] = [from_file(Path(name)) for name in dict.fromkeys(typed["plugin"])]
    config = typed.pop("config", None)
    return resolve(kind, typed, None if config is None else Path(config), flags=True)
