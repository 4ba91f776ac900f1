"""What the plots share: axes, colours, and users' names as literal text."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from overlapstats.engine.solution import Solution
from overlapstats.support.inputs import Array
from overlapstats.support.output import plain

type Axes = Any  # Matplotlib's, which is imported only when a plot is drawn

BLUE = "#0072b2"
ORANGE = "#e69f00"
GREY = "#777777"
MAX_POINTS = 2000
_CONTEXT = 8  # characters that a shortened name keeps on each side of where it differs, so that a word stays whole


def new_axes(ax: Axes, title: str, xlabel: str = "", ylabel: str = "") -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.set_title(title, loc="left")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def as_text(name: object, width: int = 36) -> str:
    """A user's name as literal text, shortened in the middle."""
    text = plain(name)
    text = text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"
    return (" " * text.startswith("_") + text).replace("$", r"\$")  # legends hide a leading underscore


def _shared_start(texts: list[str]) -> int:
    """How many characters all the texts begin with."""
    shortest = min(map(len, texts))
    return next((place for place in range(shortest) if len({text[place] for text in texts}) > 1), shortest)


def distinct_names(names: Sequence[object], width: int) -> list[str]:
    """Several names as text. Long ones that begin alike lose the start and end they share, to stay distinct."""
    texts = [str(name) for name in names]
    shown = []
    for text in texts:
        alike = {other for other in texts if other[: width // 2] == text[: width // 2] and len(other) > width}
        if len(alike) > 1 and text in alike:
            head = max(_shared_start(list(alike)) - _CONTEXT, 0)
            tail = max(_shared_start([each[::-1] for each in alike]) - _CONTEXT, 0)
            text = "…" * bool(head) + text[head : len(text) - tail] + "…" * bool(tail)
        shown.append(as_text(text, width))
    return shown


def quantity_of(solution: Solution) -> str:
    quantity = solution.question.quantity
    against = f" {'over' if quantity.against == 'ratio' else 'minus'} {as_text(solution.entries.baseline[0], 24)}"
    return as_text(quantity.name) + (against if solution.question.paired else "")


def date_axis(ax: Axes, dated: bool) -> None:
    if dated:
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))


def log_axis(ax: Axes) -> None:
    """A log scale along x, with plain numbers."""
    from matplotlib import ticker

    ax.set_xscale("log")
    ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5), numticks=12))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_locator(ticker.NullLocator())


def thinned(n: int) -> Array:
    return np.unique(np.linspace(0, n - 1, min(n, MAX_POINTS)).astype(int))
