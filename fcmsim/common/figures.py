"""The style that all figures share, and the colors and legend of a clustering."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from fcmsim.common import Array
from fcmsim.common.layout import printable
from fcmsim.common.study import Study
from fcmsim.common.words import cluster_names

# Okabe and Ito's palette, which readers with the common color deficiencies can tell apart.
_COLORS = ["#0072B2", "#E69F00", "#CC79A7", "#009E73", "#56B4E9", "#D55E00", "#F0E442", "#777777"]


MAX_IN_LEGEND = 20  # clusters; more colors cannot be told apart
MAX_NAME_LENGTH = 30  # in a legend, which must leave room for the figure
UNFAMILIAR_COLOR, NOISE = "black", "#b0b0b0"

Figures = Iterator[tuple[str, str, Figure]]  # each with its file's name and its caption
# With no date in them, the same figure is the same bytes.
FORMS: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
}

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "date.converter": "concise",
    "legend.frameon": False,
    "text.usetex": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.hashsalt": "fcmsim",
}


def colors(count: int) -> list[Any]:
    if count <= len(_COLORS):
        return _COLORS[:count]
    return [colormaps["viridis"](i / (count - 1)) for i in range(count)]


def literal(text: str) -> str:
    """A user's text, which must not be read as mathematics."""
    return printable(text).replace("$", r"\$")


def panels(rows: int, columns: int, height: float, **options: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(9, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options).ravel()


def saved(figure: Figure, form: str) -> bytes:
    figure.savefig(content := io.BytesIO(), format=form, dpi=120, metadata=FORMS[form])
    figure.set_layout_engine("none")  # it is laid out now, and doing that again is half the work
    return content.getvalue()


def palette_for(study: Study) -> list[Any]:
    """A color for each cluster, then those of noise and unfamiliar."""
    return [*colors(max(cluster_names(study))), NOISE, UNFAMILIAR_COLOR]


def places_in_palette(study: Study, table: pd.DataFrame) -> Array:
    """Of each row of `memberships` or `episodes`."""
    K = max(cluster_names(study))
    unfamiliar = (
        table["unfamiliar"].to_numpy(bool) if study.settings.command == "predict" else False
    )
    numbers = table["cluster"].to_numpy(int)
    return np.select([numbers == 0, unfamiliar], [K, K + 1], numbers - 1)


def memberships_and_colors(study: Study) -> tuple[Array, Array, list[Any]]:
    """U, each sample's place in the palette, and the palette."""
    U = study.memberships[[f"u{k + 1}" for k in range(max(cluster_names(study)))]].to_numpy(float)
    return U, places_in_palette(study, study.memberships), palette_for(study)


def legend(figure: Figure, study: Study, states: Array) -> None:
    """Every cluster, noise and unfamiliar if they are among the `states`, and what has a label."""
    names = [name[:MAX_NAME_LENGTH] for k, name in cluster_names(study).items() if k]
    palette = colors(K := len(names))
    keys = [(color, name) for color, name in zip(palette, names, strict=True)][:MAX_IN_LEGEND]
    # Flat rows have the number 0 too, but only noise has a row among the clusters.
    outside = cluster_names(study).get(0, "in no cluster")
    for state, key in ((K, (NOISE, outside)), (K + 1, (UNFAMILIAR_COLOR, "unfamiliar"))):
        if (states == state).any():
            keys.append(key)
    labelled = (key for axes in figure.axes for key in axes.get_legend_handles_labels()[0])
    more = {key.get_label(): key for key in labelled}.values()
    # The space keeps a name that begins with "_", which matplotlib would hide.
    handles = [*(Patch(color=color, label=f" {literal(name)}") for color, name in keys), *more]
    columns = min(len(handles), 7, max(2, 100 // (max(map(len, names)) + 5)))
    figure.legend(handles=handles, loc="outside upper center", ncols=columns, handletextpad=0.4)
