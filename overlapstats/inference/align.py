"""Put the series of entries that cover different steps on the same ones."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from overlapstats.labels.steps import Overlap
from overlapstats.support.inputs import Array, distinct

if TYPE_CHECKING:
    from overlapstats.inference.estimate import Estimate

_AT_ONCE = 2**16  # values summarised at a time, so that they stay in the cache


def common_steps(overlaps: list[Overlap]) -> tuple[Overlap, dict[Overlap, Array]]:
    """The steps that any of some samples has, and where each sample's own steps lie among them."""
    overlaps = list(dict.fromkeys(overlaps))
    if len(overlaps) == 1:
        return overlaps[0], {}
    if len({each.clock.kind for each in overlaps}) > 1:
        raise ValueError("The models' times are of different kinds, so they cannot be paired. Score them alike.")
    keys = {each: each.starts if each.ticks is None else each.ticks for each in overlaps}
    ticks = distinct(np.concatenate(list(keys.values())))[0]
    shared = Overlap(len(ticks), math.ceil(max(each.horizon for each in overlaps)), None, ticks, overlaps[0].clock)
    return shared, {each: np.searchsorted(ticks, key) for each, key in keys.items()}


def on_common_steps(
    estimates: list["Estimate"], summary: Callable[[Array, Overlap], Array] = lambda series, _: series
) -> tuple[Array, Overlap]:
    """A `summary` of every entry's influence series on the steps of all, where it is zero if it has no score."""
    for each in estimates:
        if not each.has_series.all():
            name = each.names[each.has_series.argmin()]
            raise ValueError(f"Model {name!r} has no score per step. Leave it out, or use the default method.")
    offsets = np.cumsum([0, *(len(each.entries) for each in estimates)])
    blocks = [
        (offset + positions, block.linear, rows)
        for offset, each in zip(offsets, estimates, strict=False)
        for positions, block, rows in each.blocks()
    ]
    shared, places = common_steps([linear.overlap for _, linear, _ in blocks])
    size, parts = max(_AT_ONCE // shared.n, 1), []
    for _, linear, rows in blocks:
        for first in range(0, len(rows), size):
            series = linear.influence[rows[first : first + size]]
            if places:
                series, own = np.zeros((len(series), shared.n)), series
                series[:, places[linear.overlap]] = own * (shared.n / linear.overlap.n)
            parts.append(summary(series, shared))
    return np.concatenate(parts)[np.argsort(np.concatenate([positions for positions, _, _ in blocks]))], shared
