"""The forward splitter."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

import numpy as np

from overlapstats.labels.clock import Size, duration, is_elapsed
from overlapstats.labels.labels import Labels
from overlapstats.splits.base import MAX_SPLITS, Splitter, labels_of_rows
from overlapstats.support.inputs import Array, Column, Table, distinct, whole

_SIZES = ("min_train_size", "max_train_size", "test_size", "stride")


@dataclass(eq=False)
class WalkForward(Splitter):
    """Test blocks in time order, each trained only on labels that were available at its first start.

    Sizes are steps or timedeltas, counted before purging. The default blocks are those of scikit-learn's
    `TimeSeriesSplit`, on steps.

    Args:
        n_splits: The number of folds, counted back from the end. By default as many as fit `test_size`, or else 5.
        min_train_size: The first training window. Without `n_splits`, testing starts right after it.
        max_train_size: Roll a window of this size. By default the window expands.
        test_size: Each test block's size.
        stride: The distance between test blocks' starts; by default `test_size`.
        horizon: The labels' length. Give this or `labels`.
        labels: In place of `horizon`, for panels and labels of varying length.

    Examples:
        >>> cv = WalkForward(min_train_size=4, test_size=3, horizon=2)
        >>> for train, test in cv.split(range(10), groups=range(10)):
        ...     print(train, test)
        [0 1 2] [4 5 6]
        [0 1 2 3 4 5] [7 8 9]
    """

    n_splits: int | None = None
    _: KW_ONLY
    min_train_size: Size | None = None
    max_train_size: Size | None = None
    test_size: Size | None = None
    stride: Size | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_splits is not None:
            self.n_splits = whole("n_splits", self.n_splits, 1, MAX_SPLITS)
        for name in _SIZES:
            size = getattr(self, name)
            if size is not None:
                setattr(self, name, duration(name, size))
        if self.stride is not None and self.test_size is None:
            raise ValueError(f"stride needs test_size; got stride={self.stride!r} alone.")
        least = self.min_train_size
        most = self.max_train_size
        if isinstance(least, int) and isinstance(most, int) and least > most:
            raise ValueError(f"min_train_size must not exceed max_train_size; got {least} and {most}.")

    def get_n_splits(self, X: Table | None = None, y: Column | None = None, groups: Column | None = None) -> int:
        if self.n_splits is not None or self.test_size is None:
            return self.n_splits or 5
        labels = labels_of_rows(self.horizon, self.labels, X, groups, y)
        return len(self._blocks(labels if labels.known is None else labels[labels.known]))

    def _blocks(self, labels: Labels) -> list[tuple[int, int]]:
        """Each test block's first time, and the time just past it."""
        clock = labels.clock
        for name in _SIZES:
            given = getattr(self, name)
            if given is not None:
                labels.check_size(name, given)
        occupied = distinct(labels.step)[0]
        times = clock.time(np.r_[occupied, occupied[-1] + 1])

        def shift(time: int, size: Size, sign: int = 1) -> int:
            return int(clock.shift(np.array([time]), size, sign)[0])

        count = self.n_splits or (5 if self.test_size is None else None)
        first_window = self.min_train_size or (self.max_train_size if count is None else None)
        earliest = times[0] + 1 if first_window is None else shift(times[0], first_window)
        blocks = []
        if self.test_size is None:
            assert count is not None
            room = len(occupied) - int(np.searchsorted(times, earliest))
            size = len(occupied) // (count + 1) if first_window is None else room // count
            edges = times[len(occupied) - size * np.arange(count, -1, -1)] if size > 0 else times[:0]
            blocks = list(zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True))
        else:
            forward = count is None and first_window is not None
            if not forward and count is None:  # as many as leave something to train on
                earliest = max(earliest, labels.ticks.available.min(), labels.ticks.end.min())
            origin = earliest if forward else shift(times[-1], self.test_size, -1)
            stride = self.stride or self.test_size
            for number in range(MAX_SPLITS + 1):
                begin = shift(origin, stride * number, 1 if forward else -1) if number else origin
                if is_elapsed(stride) and self.stride is None:  # months added twice can miss a month's end
                    stop = shift(origin, stride * (number + 1)) if forward else blocks[-1][0] if blocks else times[-1]
                else:
                    stop = shift(begin, self.test_size)
                if begin < earliest or stop > times[-1] or len(blocks) == count:
                    break
                if np.searchsorted(times, begin) < np.searchsorted(times, stop):
                    blocks.append((begin, stop))
            else:
                raise ValueError(f"{self!r} makes more than {MAX_SPLITS:,} folds. Use a larger test_size.")
        if len(blocks) < (count or 1):
            raise ValueError(
                f"{self!r} needs {count or 1} folds, but {len(blocks)} fit in {len(occupied):,} steps. "
                "Use fewer folds or smaller sizes."
            )
        return sorted(blocks)

    def _masks(self, labels: Labels) -> Iterator[tuple[Array, Array]]:
        start, end, available = labels.ticks
        ready = np.maximum(end, available)
        for begin, stop in self._blocks(labels):
            test = (start >= begin) & (start < stop)
            train = ready <= start[test].min()
            if self.max_train_size is not None:
                train &= start >= labels.clock.shift(np.array([begin]), self.max_train_size, -1)
            yield train, test
