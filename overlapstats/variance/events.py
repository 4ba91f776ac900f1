"""The limit for a rate that saw no events, or only events."""

from dataclasses import dataclass

import numpy as np

from overlapstats.support.inputs import Array
from overlapstats.variance.base import Spread


@dataclass(frozen=True)
class NoEvents(Spread):
    """Clopper and Pearson's one-sided limit for `size` independent trials. `side` is +1 at a rate of 0, -1 at 1."""

    size: Array | float = 1.0
    side: Array | float = 1.0

    def limits(self, alpha: float | Array, alternative: str) -> tuple[Array, Array]:
        reach = np.asarray(self.side * (1 - alpha ** (1 / self.size)))
        return np.minimum(reach, 0), np.maximum(reach, 0)

    def test(self, effect: Array, alternative: str) -> tuple[Array, Array]:
        faces = {"less": effect < 0, "greater": effect > 0, "two-sided": np.full(len(effect), True)}[alternative]
        return np.full(len(effect), np.nan), np.where(faces, (1 - np.abs(effect)) ** self.size, 1.0)
