"""Write the figures and report.html of a result folder or a history.

The page holds its figures and needs no other file, so that it can be sent on.
"""

import base64
import html
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

from matplotlib import rc_context

from fcmsim.app import clusters_view
from fcmsim.app.commands import COMMANDS, imported
from fcmsim.app.running import shown_settings
from fcmsim.app.show import in_detail, printed_blocks
from fcmsim.app.stored import load
from fcmsim.common.config import config_text
from fcmsim.common.figures import FORMS, STYLE, Figures, saved
from fcmsim.common.layout import Block, Table, laid_out, printable
from fcmsim.common.study import Study
from fcmsim.common.words import cluster_names
from fcmsim.core.plugins import Plugin
from fcmsim.monitor import view as on_board
from fcmsim.monitor.figures import of_a_record
from fcmsim.monitor.loads import view as loads
from fcmsim.monitor.rules import NO_CLUSTERS
from fcmsim.monitor.settings import Predict
from fcmsim.records.regimes.view import described, succession
from fcmsim.records.settings import WHOLE, Period
from fcmsim.store.disk import replacing
from fcmsim.store.folder import add_report
from fcmsim.store.manifest import check_unchanged, is_history
from fcmsim.studies.settings import Runs
from fcmsim.studies.views.paper import files_for_a_paper
from fcmsim.tables.figures import centers_figure, indices_figure, projection_figure, shapes_figure
from fcmsim.tables.view import label_counts

PAGE = "report.html"
MAX_ALARMS = 50  # about a printed page; alarms.csv has all
MAX_NOTES = 12  # on the files that were read; more are folded away

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }}
h1 {{ font-size: 1.5rem; }}
h2 {{ font-size: 1.05rem; margin-top: 2rem; }}
table {{ border-collapse: collapse; display: block; overflow-x: auto; }}
th, td {{ padding: .15rem .7rem; text-align: right; font-variant-numeric: tabular-nums; }}
th[colspan]:not([colspan="1"]) {{ text-align: center; }}
th:not(:empty) {{ border-bottom: 1px solid #999; }}
td:first-child, thead tr:last-child th:first-child {{ text-align: left; }}
td {{ white-space: nowrap; }}
tbody tr:nth-child(even) {{ background: #f6f6f6; }}
.alarms {{ border-left: 4px solid #d00000; padding-left: 1rem; }}
.alarms td, .alarms th {{ text-align: left; }}
@media print {{
  body {{ font-size: 11px; margin: 0; }} h1 {{ margin-top: 0; }} figure {{ margin: 1rem 0; }}
  h2 {{ font-size: 13px; margin: 1rem 0 .3rem; break-after: avoid; }}
  table, figure {{ break-inside: avoid; }} .findings {{ break-after: page; }}
}}
figure {{ margin: 2rem 0; }}
img {{ max-width: 100%; }}
figcaption {{ color: #555; }}
pre {{ overflow-x: auto; }}
</style>
<h1>{title}</h1>
{body}
<details><summary>Settings</summary><pre>{settings}</pre></details>
</html>
"""


def cluster_figures(study: Study) -> Figures:
    if "profiles" in study.tables and len(study.centers) > 1:
        caption = "The centers in the table's own units, colored by their distance from the mean."
        yield "profiles", caption, centers_figure(study)
    if "trace" in study.tables:
        yield from of_a_record(study)
    else:
        caption = "The samples, paler where their membership is weak, and the centers."
        yield "projection", caption, projection_figure(study)
    if "shapes" in study.tables:
        caption = "Each cluster's rows, colored by their membership, and its center in red."
        yield "shapes", caption, shapes_figure(study)
    if study.settings.command == "cluster" and len(study.summary) > 1:
        yield (
            "indices",
            "The indices against K. The dotted line is the chosen K.",
            indices_figure(study.summary),
        )


def _drawn(study: Study) -> tuple[dict[str, str], dict[str, bytes]]:
    """Each figure's part of the page, by its name; and its files, with those of a paper."""
    parts = {}
    files = dict[str, bytes]()
    captions = {}
    place = COMMANDS[study.settings.command].figures
    figures = imported(place)(study) if place else ()
    with rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the page has the text itself
        for name, caption, figure in figures:
            captions[name] = caption
            files |= {f"{name}.{form}": saved(figure, form) for form in FORMS}
            source = base64.b64encode(files[f"{name}.png"]).decode()
            said = html.escape(caption)
            parts[name] = (
                f'<figure><img src="data:image/png;base64,{source}" alt="{said}">'
                f"<figcaption>{said}</figcaption></figure>"
            )
    if isinstance(study.settings, Runs):
        files |= files_for_a_paper(study, captions)
    return parts, files


def _html(blocks: Iterable[Block]) -> str:
    return laid_out([*blocks], "html")


def _of_a_record(study: Study, regimes: Iterable[Block], figures: dict[str, str]) -> list[str]:
    """A page of findings, and then a client's questions. The figures it places are taken out."""
    many = loads.has_many_gauges(study)
    caveats = [NO_CLUSTERS] if study.structureless else []
    alarms = on_board.alarms(study, loads.MAX_FIRST)
    raised = any(isinstance(block, Table) for block in alarms)
    return [
        '<section class="findings">',
        _html([*on_board.overview(study), *caveats, *loads.answers(study)]),
        f'<section class="alarms">{_html(alarms)}</section>' if raised else _html(alarms),
        _html(loads.gauges(study, loads.MAX_FIRST) if many else []),
        figures.pop("gauges" if many else "timeline", ""),
        "</section>",
        figures.pop("timeline", ""),
        _html(
            [
                *regimes,
                *described(study),
                *succession(study, cluster_names(study)),
                *on_board.days(study),
            ]
        ),
        figures.pop("days", ""),
        _html(loads.fatigue(study)),
        figures.pop("damage", ""),
        _html(loads.return_values(study)),
        figures.pop("tails", ""),
        _html(loads.by_context(study)),
        _html(on_board.each_alarm(study, MAX_ALARMS)),
        _html(loads.events(study)),
        _html(on_board.extremes(study)),
        figures.pop("spectra", ""),
        _html(on_board.availability(study)),
    ]


def _results(study: Study, figures: dict[str, str]) -> list[str]:
    """How K was chosen is for the specialist, and comes last."""
    command = study.settings.command
    blocks: Iterable[Block]
    last = list[Block]()
    if command == "cluster":
        blocks = clusters_view.fit_blocks(study, in_report=True)
        last = [*label_counts(study, cluster_names(study)), *clusters_view.choice_of_k(study)]
    elif command == "predict":
        blocks = clusters_view.prediction_blocks(study)
    else:
        blocks = printed_blocks(study)
    indices = figures.pop("indices", "")
    record = command in ("cluster", "predict") and "availability" in study.tables
    parts = _of_a_record(study, blocks, figures) if record else [_html(blocks)]
    return [*parts, *figures.values(), _html(last), indices]


def _notes(study: Study) -> list[str]:
    read = _html(study.read)
    if len(study.read) > MAX_NOTES:
        read = (
            f"<details><summary>How {len(study.read):,} files were read</summary>{read}</details>"
        )
    return ["<h2>Notes</h2>", read, _html(study.notes)] if study.read or study.notes else []


def _title(study: Study, folder: Path) -> str:
    kind = f"fcmsim {study.settings.command}"
    if "episodes" in study.tables:
        kind = "Load regimes" if study.settings.command == "cluster" else "Load monitoring"
    given = study.settings.title if isinstance(study.settings, Predict) else None
    return given or f"{kind}: {folder.resolve().name}"


def report(
    folder: Path, title: str | None = None, plugins: Sequence[Plugin] = (), period: Period = WHOLE
) -> Path:
    """Add the figures and the page to a result folder, from what is stored there alone."""
    if not is_history(folder):
        check_unchanged(folder)
    study = in_detail(load(folder, plugins, period, for_a_report=True))
    figures, files = _drawn(study)
    page = _PAGE.format(
        title=html.escape(printable(title or _title(study, folder))),
        body="\n".join(_results(study, figures) + _notes(study)),
        # Files go by their bare names, since the page is made to be passed on.
        settings=html.escape(config_text(shown_settings(study, lambda path: path.name))),
    )
    files[PAGE] = page.encode()
    if is_history(folder):  # it moves on, so its report is always replaced
        for name, content in files.items():
            with replacing(folder / name) as draft:
                draft.write_bytes(content)
    else:
        add_report(folder, files)
    return folder / PAGE
