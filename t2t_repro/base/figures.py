"""Making and saving a picture. matplotlib takes a second to import, so that waits until here."""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from t2t_repro.base import console
from t2t_repro.base.storage import atomic_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = (".png", ".svg", ".pdf")
DOTS_PER_INCH = 150
MAX_DOTS = 8000  # on a PNG's longer side
BLUE, ORANGE, GREY = "#2563c9", "#e2680f", "#6b7280"
STYLE = {
    "text.parse_math": False,  # a $ in a user's text stays a $
    "text.usetex": False,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@contextlib.contextmanager
def drawing(path: Path, width: float, height: float) -> Iterator["Figure"]:
    """A figure of that many inches, saved whole in the format that the name ends with."""
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(STYLE), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure = Figure((width, height), layout="constrained")
        yield figure
        dots = min(DOTS_PER_INCH, MAX_DOTS / max(width, height))
        with atomic_file(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower(), dpi=dots)
    if any("missing from" in str(warning.message) for warning in caught):
        console.warn(f"the font lacks characters of {path}. Set font.family in a matplotlibrc.")
