"""What all figures share."""

import io
from typing import Any

from matplotlib import colormaps
from matplotlib.figure import Figure

from fcmsim.views.layout import printable

# Okabe and Ito's palette, which readers with the common color deficiencies can tell apart.
_COLORS = ["#0072B2", "#E69F00", "#CC79A7", "#009E73", "#56B4E9", "#D55E00", "#F0E442", "#777777"]

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "legend.frameon": False,
    "text.usetex": False,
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


def png(figure: Figure) -> bytes:
    figure.savefig(content := io.BytesIO(), format="png", dpi=120, metadata={"Software": None})
    return content.getvalue()
