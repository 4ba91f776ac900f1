"""Frames of dates by assets, as columns with a row for each cell."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from overlapstats.labels import Labels
from overlapstats.labels.clock import Size
from overlapstats.rows.rows import omits
from overlapstats.support.inputs import floats


def stack_wide(name: str, values: object, like: pd.DataFrame) -> object:
    """A frame, or a dict of them, on the cells of `like`. None and numbers stay as they are."""
    if isinstance(values, Mapping):
        return {key: stack_wide(f"{name}[{key!r}]", each, like) for key, each in values.items()}
    if values is None or np.isscalar(values):
        return values
    if isinstance(values, pd.DataFrame) and all(
        mine.isin(its).any() for mine, its in zip(values.axes, like.axes, strict=True)
    ):
        return floats(name, values.reindex(index=like.index, columns=like.columns)).ravel()
    raise ValueError(
        f"y is a frame of dates by assets, so {name} must be one too, with the same dates and columns, or a dict "
        f"of them. Otherwise y must be one column; got {like.shape[1]} columns."
    )


@dataclass(frozen=True)
class Arguments:
    """A call's columns by role, with what it says of their labels and of missing values."""

    columns: dict[str, object]
    horizon: Size | None
    labels: Labels | None
    nan_policy: str | None

    @property
    def omit(self) -> bool:
        return self.nan_policy is not None and omits(self.nan_policy)

    def stacked(self, prediction_name: str = "prediction") -> Arguments:
        """The same, with a row for each cell if y is a frame of dates by assets."""
        like = self.columns["y"]
        if not isinstance(like, pd.DataFrame) or like.shape[1] == 1:
            return self
        names = {"prediction": prediction_name}
        columns = {role: stack_wide(names.get(role, role), each, like) for role, each in self.columns.items()}
        if self.labels is None:
            dates = Labels(like.index, horizon=self.horizon)
        else:
            dates = self.labels.select(len(like), like.index)
        cells = dates[np.arange(len(like)).repeat(like.shape[1])]
        cells.index = None
        # Assets come and go, so empty cells are expected unless the call says otherwise.
        return Arguments(columns, None, cells, self.nan_policy or "omit")
