"""The commands. Heavy modules are imported inside them, so that --help is instant."""

import atexit
import errno
import gc
import io
import json
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fcmsim.app.cli.console import parameters, progress_bar, say, tell_of_compiling, typed_settings
from fcmsim.app.cli.help import ByJob
from fcmsim.app.commands import EXPERIMENTS
from fcmsim.common import InputError, RunError, plural
from fcmsim.common.config import resolve
from fcmsim.common.layout import laid_out, printable
from fcmsim.common.settings import Experiment
from fcmsim.core.kernels import spare_small_jobs
from fcmsim.core.plugins import from_file
from fcmsim.monitor.settings import Naming, Predict, Watch
from fcmsim.records.settings import WHOLE, Period, Simulate
from fcmsim.studies.settings import MonteCarlo
from fcmsim.version import __version__

if TYPE_CHECKING:
    from fcmsim.monitor.live.status import Status

# Exit codes
ALARM = 3
INTERRUPTED = 130

OWN_PROCESS = "own process"  # the context's object, where no other program runs the command
PIPE_BYTES = 1 << 16
FOLLOW_SECONDS = 1.0
HOME_AND_CLEAR = "\x1b[H\x1b[J"  # in one write with the text, so that the screen does not flicker


class Commands(ByJob):
    def invoke(self, ctx: click.Context) -> Any:
        """Every expected failure is one message and an exit code."""
        try:
            return super().invoke(ctx)
        except InputError as error:
            message = str(error)
            code = 2
        except RunError as error:
            message = str(error)
            code = 1
        except MemoryError:
            message = "Out of memory. Use fewer samples, features or clusters."
            code = 1
        except KeyboardInterrupt:
            message = "Interrupted. The same command carries on from any finished trials."
            code = INTERRUPTED
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise  # click ends quietly
            where = f" ({error.filename})" if error.filename else ""
            message = f"{error.strerror or error}{where}. Finished trials are kept."
            code = 1
        say(f"Error: {message}")
        ctx.exit(code)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="fcmsim")
def cli() -> None:
    """Fuzzy c-means, and Monte-Carlo studies of how it is started.

    Begin with `fcmsim reproduce`, or `fcmsim cluster table.csv`.

    `fcmsim COMMAND -h` shows a command's common options, and examples.
    """


def _add_experiment(kind: type[Experiment]) -> None:
    def command(**_: Any) -> None:
        with redirect_stdout(sys.stderr):  # what a plug-in prints is no part of the result
            settings = typed_settings(kind)

        from fcmsim.app.running import run_and_keep
        from fcmsim.app.show import show
        from fcmsim.common.context import Context

        with redirect_stdout(sys.stderr), progress_bar() as progress:
            study = run_and_keep(settings, Context(progress, say, spools=True))
        assert study.folder is not None
        for note in study.notes:
            say(note)
        text = show(study, settings.format)  # CSV is exact in a file, and harmless on a terminal
        click.echo(printable(text) if sys.stdout.isatty() else text, nl=False, color=True)
        if settings.format == "csv" and isinstance(settings, MonteCarlo):
            say(f"Seed {settings.seed}.")
        say(f"Results are in {study.folder}")
        if settings.report:
            _write_report(study.folder)
        if isinstance(settings, Predict) and settings.alarm and len(study.alarms):
            sys.exit(ALARM)

    cli.command(kind.command, params=parameters(kind), help=kind.__doc__)(command)


def _write_report(
    folder: Path, title: str | None = None, plugin: tuple[Path, ...] = (), period: Period = WHOLE
) -> None:
    from fcmsim.app.report import report

    say(f"The report is {report(folder, title, [*map(from_file, plugin)], period)}")


for _kind in EXPERIMENTS.values():
    _add_experiment(_kind)


@cli.command(params=parameters(Simulate), help=Simulate.__doc__)
def simulate(**_: Any) -> None:
    settings = typed_settings(Simulate)

    from fcmsim.records.simulator import simulated_log, write_simulated

    log, truth = write_simulated(settings, simulated_log(settings))
    say(
        f"Wrote {settings.minutes:g} simulated minutes at {settings.rate:g} Hz "
        f"(seed {settings.seed}) to {log}, and their true regimes to {truth}."
    )


@cli.command()
@click.argument("result_dir", type=Path)
@click.option("--title", help="The page's title.")
@click.option(
    "--plugin",
    type=Path,
    metavar="FILE",
    multiple=True,
    help="For a history of your own algorithm.",
)
@click.option("--since", metavar="TIME", help="Of a history, leave out what is before this time.")
@click.option("--until", metavar="TIME", help="Leave out this time, and all that is after it.")
def report(result_dir: Path, title: str | None, plugin: tuple[Path, ...], **period: str) -> None:
    """Add figures and an HTML page to a result folder or a history."""
    _write_report(result_dir, title, plugin, resolve(Period, period))


@cli.command()
@click.argument("result_dir", type=Path, nargs=-1, required=True)
@click.option("--jobs", type=click.IntRange(1, 1024), help="Cores to use.  [default: all]")
@click.option(
    "--plugin", type=Path, metavar="FILE", multiple=True, help="The file of your own code."
)
@click.option(
    "--config",
    type=Path,
    metavar="FILE",
    help="Also check that this config still describes the result.",
)
def verify(
    result_dir: tuple[Path, ...], jobs: int | None, plugin: tuple[Path, ...], config: Path | None
) -> None:
    """Run stored experiments again; exit 1 if a cell moved."""
    from fcmsim.app.stored import verify
    from fcmsim.common.context import Context

    moved = False
    plugins = tuple(map(from_file, plugin))
    for folder in result_dir:
        with progress_bar() as progress:
            found = verify(folder, Context(progress, say), jobs, plugins, config)
        moved |= bool(found)
        verdict = f"{folder}: {'MOVED' if found else 'every cell agrees with a fresh run.'}"
        click.echo(printable("\n  ".join([verdict, *found])))
    sys.exit(int(moved))


@cli.command(help=Naming.__doc__)
@click.argument("result_dir")
@click.argument("names", nargs=-1, required=True)
def name(result_dir: str, names: tuple[str, ...]) -> None:
    settings = resolve(Naming, {"result": result_dir, "names": names})

    from fcmsim.app import stored
    from fcmsim.app.clusters_view import fit_blocks
    from fcmsim.monitor.learning.view import learn

    study = stored.name(settings)
    blocks = fit_blocks if study.settings.command == "cluster" else learn
    click.echo(laid_out(blocks(study), "table"), nl=False)
    say(f"The names are stored in {settings.result}")


def _print(lines: list[dict[str, Any]]) -> None:
    """Each line is one write, which a kill does not cut short. JSON escapes all but ASCII."""
    for line in lines:
        click.echo(json.dumps(line))


def _read_stdin() -> bytes:
    """Not through Python's buffer, whose lock a waiting thread would still hold at exit."""
    try:
        return os.read(sys.stdin.fileno(), PIPE_BYTES)
    except io.UnsupportedOperation:  # it is no file, but a stream in memory
        return sys.stdin.buffer.read(PIPE_BYTES)


@cli.command(params=parameters(Watch), help=Watch.__doc__)
def watch(**_: Any) -> None:
    settings = typed_settings(Watch)
    try:
        from fcmsim.monitor.live import watch as watching

        alarms = watching.watch(settings, _print, say, _read_stdin)
    except KeyboardInterrupt:
        say("Stopped. The same command carries on from here.")
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        raise  # click ends quietly
    except OSError as error:
        raise RunError(f"{error}. Once that is mended, the same command carries on.") from error
    if settings.once and alarms and settings.out:
        watching.settle(settings.out)
        if click.get_current_context().obj == OWN_PROCESS:
            os._exit(ALARM)  # a kill during Python's slow shutdown would lose the exit code
        sys.exit(ALARM)


def _screen(found: "Status", form: str) -> str:
    if form == "json":
        return json.dumps(found, default=vars) + "\n"

    from fcmsim.monitor.live.status import screen

    return laid_out(screen(found), "table")


def _follow(look: Callable[[], "Status"], form: str) -> None:
    """A terminal is drawn anew. Anything else gets what has changed, other than by its age."""
    before = None
    redraw = form != "json" and sys.stdout.isatty()
    while True:
        found = look()
        if redraw:
            click.echo(HOME_AND_CLEAR + _screen(found, form), nl=False, color=True)
        elif (news := found.but_for_its_age()) != before:
            click.echo(_screen(found, form), nl=form != "json")
            before = news
        time.sleep(FOLLOW_SECONDS)


@cli.command()
@click.argument("history", type=Path)
@click.option("--follow", is_flag=True, help="Keep the screen live, until Ctrl-C.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "json"]),
    default="table",
    help="What is printed.",
)
def status(history: Path, follow: bool, form: str) -> None:
    """Show how things stand in a history; exit 3 while an alarm waits."""
    from fcmsim.monitor.live import status as looking

    if follow:
        with suppress(KeyboardInterrupt):
            _follow(lambda: looking.status(history), form)
        sys.exit(INTERRUPTED)
    click.echo(_screen(found := looking.status(history), form), nl=False)
    sys.exit(ALARM if found.waiting else 0)


@cli.command()
@click.argument("history", type=Path)
def acknowledge(history: Path) -> None:
    """Mark the alarms that wait in a history as seen."""
    from fcmsim.monitor.live import status as looking

    seen = looking.acknowledge(history)
    said = f"Acknowledged {plural(len(seen), 'alarm')}." if seen else "No alarm was waiting."
    click.echo(laid_out([said, *looking.shown(seen)], "table"), nl=False)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # files and pipes get UTF-8, like the CSV
            stream.reconfigure(
                encoding=stream.encoding if stream.isatty() else "utf-8", errors="replace"
            )
    tell_of_compiling()
    spare_small_jobs()
    # Importing pandas makes a great many objects that live to the end. Searching them for cycles,
    # while they are made and again at exit, is a good part of a short command.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as batch systems stop a job
    # Patterns are expanded with the settings, which first look for a file of that very name.
    cli(prog_name="fcmsim", windows_expand_args=False, obj=OWN_PROCESS)
