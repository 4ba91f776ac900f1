"""Self-contained HTML pages. A section is a list of parts: text, a table (a list of rows) or a figure."""

import base64
import io
import os
import platform
import threading
import warnings
from collections.abc import Callable
from importlib import metadata, resources
from pathlib import Path
from typing import Any

from overlapstats.report.axes import Axes
from overlapstats.support.output import cell_text, table_columns, write_text
from overlapstats.support.version import __version__

type Section = list[object]

# Matplotlib's settings are global, so threads that each set and restored them would leave one another's behind.
_DRAWING = threading.Lock()
_WIDTH = 4.8  # inches: two fit side by side, and one can still be read on a phone


def figure(plot: Callable[..., Axes], subject: object, *, height: float = 3.0, **options: object) -> dict[str, object]:
    """Draw one of `plots` as a part of a page."""
    import matplotlib
    from matplotlib.figure import Figure

    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9, "text.usetex": False}
    with _DRAWING, matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, with its own fonts
        canvas = Figure((_WIDTH, height), layout="constrained")
        ax = plot(subject, canvas.subplots(), **options)
        svg = io.BytesIO()
        canvas.savefig(svg, format="svg", metadata={"Date": None})
    return {"svg": base64.b64encode(svg.getvalue()).decode(), "alt": ax.get_title("left")}


def versions() -> str:
    libraries = ", ".join(f"{name} {metadata.version(name)}" for name in ("numpy", "scipy", "pandas"))
    return f"overlapstats {__version__}, Python {platform.python_version()}, {libraries}."


def write_page(
    path: str | os.PathLike[str], title: str, sections: dict[str, Section], folded: dict[str, Section] | None = None
) -> Path:
    """The `folded` sections are closed on screen, and open in print."""
    from jinja2 import Environment

    source = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    template = Environment(autoescape=True, trim_blocks=True).from_string(source)
    return write_text(
        path,
        template.render(title=title, sections=sections, folded=folded or {}, columns_of=table_columns, cell=cell_text),
    )
