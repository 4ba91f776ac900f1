"""Methods that take the dependence as known. They are for comparison, not for conclusions."""

from dataclasses import dataclass
from typing import ClassVar

from overlapstats.variance.base import NoAnswer, Sample, Spread


@dataclass(frozen=True)
class Independent:
    """The usual error, `std / sqrt(n)` with a t interval, as if rows were independent.

    For a per-date metric the rows are dates. On overlapping labels it is several times too small.
    """

    of_rows: ClassVar[bool] = True

    def spread(self, sample: Sample) -> Spread:
        n = sample.overlap.n
        return Spread(sample.deviation / n**0.5, n - 1, "independent (a benchmark)", assumes_independence=True)


@dataclass(frozen=True)
class Analytic:
    """The error `std / sqrt(effective sample size)`, as if the score were as persistent as its labels and no more."""

    def spread(self, sample: Sample) -> Spread:
        n = sample.overlap.n
        size = sample.overlap.independent
        if size < 2:
            raise NoAnswer(f"Analytic needs 2 independent steps; these hold {size:.1f}. Use a longer sample.")
        # The sample variance misses the variance of the mean itself.
        scale = ((n - 1) / n * size / (size - 1)) ** 0.5
        return Spread(sample.deviation / size**0.5, size - 1, "analytic, overlap alone (a benchmark)", scale)
