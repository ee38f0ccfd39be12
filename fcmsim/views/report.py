"""The report of a stored study: its figures, and one page that needs nothing else."""

import base64
import html
import warnings
from importlib import import_module
from pathlib import Path

from matplotlib import rc_context

from fcmsim.config.describe import defining
from fcmsim.config.yaml_file import config_text
from fcmsim.results.folder import add_report
from fcmsim.results.manifest import check_unchanged
from fcmsim.results.stored import load
from fcmsim.results.study import Study
from fcmsim.views.layout import laid_out, printable
from fcmsim.views.registry import VIEWS
from fcmsim.views.style import FORMS, STYLE, Figures, saved

PAGE = "report.html"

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
figure {{ margin: 2rem 0; }}
img {{ max-width: 100%; }}
figcaption {{ color: #555; }}
pre {{ overflow-x: auto; }}
</style>
<h1>{title}</h1>
{results}
{figures}
{notes}
<details><summary>Settings</summary><pre>{settings}</pre></details>
</html>
"""


def _figures(study: Study) -> Figures:
    if place := VIEWS[study.settings.command].figures:
        module, function = place.split(".")
        yield from getattr(import_module(f"fcmsim.views.{module}"), function)(study)


def report(folder: Path) -> Path:
    """Add the figures and the page to a result folder, from what is stored there alone."""
    check_unchanged(folder)
    study = load(folder)
    command, figures = study.settings.command, []
    files: dict[str, bytes] = {}
    with rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the page has the text itself
        for name, caption, figure in _figures(study):
            files |= {f"{name}.{form}": saved(figure, form) for form in FORMS}
            image = files[f"{name}.png"]
            source, said = base64.b64encode(image).decode(), html.escape(caption)
            figures.append(
                f'<figure><img src="data:image/png;base64,{source}" alt="{said}">'
                f"<figcaption>{said}</figcaption></figure>"
            )
    notes = [*study.read, *study.notes]
    page = _PAGE.format(
        title=html.escape(printable(f"fcmsim {command}: {folder.resolve().name}")),
        results=laid_out(VIEWS[command].blocks(study), "html"),
        figures="\n".join(figures),
        notes="<h2>Notes</h2>\n" + laid_out([*notes], "html") if notes else "",
        settings=html.escape(config_text(_portable(study, folder))),
    )
    add_report(folder, files | {PAGE: page.encode()})
    return folder / PAGE


def _portable(study: Study, folder: Path) -> dict[str, object]:
    """The settings with bare file names: the page is made to be passed on."""
    settings = defining(study.settings, folder)
    if "data" in settings:
        settings["data"] = [Path(path).name for path in settings["data"]]
    if "result" in settings:
        settings["result"] = Path(settings["result"]).name
    return settings
