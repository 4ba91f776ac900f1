"""Retrospective splitters: training rows lie on both sides of the test rows."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache, reduce
from itertools import combinations

import numpy as np

from overlapstats.labels.clock import Size, duration
from overlapstats.labels.labels import Labels
from overlapstats.splits.base import MAX_SPLITS, Splitter
from overlapstats.support.inputs import Array, Column, Table, distinct, whole


def _purged(labels: Labels, n_groups: int, n_test: int, embargo: Size) -> Iterator[tuple[Array, Array]]:
    """Cut the steps into runs as `KFold` does, and test each choice of `n_test` runs."""
    occupied = distinct(labels.step)[0]
    embargo = labels.check_size("embargo", embargo, 0)
    if n_groups > len(occupied):
        raise ValueError(f"Cannot cut {len(occupied):,} steps into {n_groups:,} groups. Use fewer.")
    edges = [part[0] for part in np.array_split(occupied, n_groups)] + [occupied[-1] + 1]
    start, end, _ = labels.ticks

    @lru_cache(maxsize=32 if n_test > 1 else 0)
    def masks(group: int) -> tuple[Array, Array]:
        block = (labels.step >= edges[group]) & (labels.step < edges[group + 1])
        rows = np.flatnonzero(block)
        reopens = labels.after(end[rows].max(keepdims=True), embargo)
        # No candidate starts inside a block, so its outer limits decide every overlap.
        return ((end <= start[rows].min()) | (start >= reopens)) & ~block, block

    for chosen in combinations(range(n_groups), n_test):
        trains, tests = zip(*map(masks, chosen), strict=True)
        yield reduce(np.logical_and, trains), reduce(np.logical_or, tests)


@dataclass(eq=False)
class PurgedKFold(Splitter):
    """K runs of steps, each tested once. Training rows that overlap a test label are purged.

    Args:
        n_splits: The number of folds.
        embargo: Steps (or a timedelta) also dropped after each test block's last end. Set it to the longest
            feature window.
        horizon: The labels' length. Give this or `labels`.
        labels: In place of `horizon`, for panels and labels of varying length.

    References:
        Lopez de Prado (2018). Advances in Financial Machine Learning, chapter 7.

    Examples:
        >>> cv = PurgedKFold(3, horizon=2, embargo=1)
        >>> for train, test in cv.split(range(9), groups=range(9)):
        ...     print(train, test)
        [5 6 7 8] [0 1 2]
        [0 1 8] [3 4 5]
        [0 1 2 3 4] [6 7 8]
    """

    n_splits: int = 5
    _: KW_ONLY
    embargo: Size = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.n_splits = whole("n_splits", self.n_splits, 2, MAX_SPLITS)
        self.embargo = duration("embargo", self.embargo, 0)

    def get_n_splits(self, X: Table | None = None, y: Column | None = None, groups: Column | None = None) -> int:
        return self.n_splits

    def _masks(self, labels: Labels) -> Iterator[tuple[Array, Array]]:
        return _purged(labels, self.n_splits, 1, self.embargo)


@dataclass(eq=False)
class CombinatorialPurgedKFold(Splitter):
    """Test every choice of `n_test_groups` among `n_groups` runs of steps, purged as in `PurgedKFold`.

    The folds join into several paths through the same outcomes. Paths are not extra observations.

    Args:
        n_groups: The number of runs of steps.
        n_test_groups: How many of them each fold tests.
        horizon: The labels' length. Give this or `labels`.
        labels: In place of `horizon`, for panels and labels of varying length.
        embargo: The steps, or the timedelta, dropped from training after each test block.

    References:
        Lopez de Prado (2018). Advances in Financial Machine Learning, chapter 12.

    Examples:
        >>> CombinatorialPurgedKFold(4, 2, horizon=1).paths()
        array([[0, 0, 1, 2],
               [1, 3, 3, 4],
               [2, 4, 5, 5]])
    """

    n_groups: int = 6
    n_test_groups: int = 2
    _: KW_ONLY
    embargo: Size = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.n_groups = whole("n_groups", self.n_groups, 2, MAX_SPLITS)
        self.n_test_groups = whole("n_test_groups", self.n_test_groups, 1, self.n_groups - 1)
        self.embargo = duration("embargo", self.embargo, 0)
        if self.get_n_splits() > MAX_SPLITS:
            raise ValueError(
                f"{self.n_test_groups} test groups of {self.n_groups} make more than {MAX_SPLITS:,} splits. Use fewer."
            )

    def get_n_splits(self, X: Table | None = None, y: Column | None = None, groups: Column | None = None) -> int:
        return math.comb(self.n_groups, self.n_test_groups)

    def paths(self) -> Array:
        """A (paths, groups) array: the fold whose predictions each path uses for each group."""
        tested = np.array(list(combinations(range(self.n_groups), self.n_test_groups)))
        return (np.argsort(tested.ravel(), kind="stable") // self.n_test_groups).reshape(self.n_groups, -1).T

    def _masks(self, labels: Labels) -> Iterator[tuple[Array, Array]]:
        return _purged(labels, self.n_groups, self.n_test_groups, self.embargo)
