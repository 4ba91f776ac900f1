"""The form that every metric takes."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from overlapstats.metrics.batch import Batch
from overlapstats.support.inputs import Array, floats

type OfSums = Callable[[list[Array]], Array]
type OfRows = Callable[[Array, Array], ArrayLike]


def ratio(totals: list[Array]) -> Array:
    return totals[1] / totals[0]


def every_row(sums: list[Array]) -> Array:
    return sums[0]


@dataclass(frozen=True)
class Reads:
    """What a metric needs of the rows.

    Attributes:
        outputs: What it reads of a model. With "scores", the rows hold the scores themselves, and no predictions.
        levels: The quantile levels that it reads, if not all.
        names: For a user's loss, the outputs that it reads of a model with several, or () for all. Otherwise None.
        scale_power: If not 0, it reads `rows.columns["scale"]`: the mean naive error in training, to this power.
        unit_power: If not 0, a row's loss has the outcome's units to this power, so large series weigh more in it.
        centre: Which of a model's mean and median it scores, if it gives both and no plain forecast.
        in_pieces: A row's part in it does not depend on other steps' rows, so they may be summed a few at a time.
    """

    outputs: Literal["point", "quantiles", "classes", "draws", "scores"] = "point"
    levels: tuple[float, ...] = ()
    names: tuple[Hashable, ...] | None = None
    scale_power: int = 0
    unit_power: int = 0
    centre: Literal["mean", "median"] = "mean"
    in_pieces: bool = False


@dataclass(frozen=True)
class Form:
    """How a metric differs from a plain mean.

    Attributes:
        pool: Makes per-step statistics additive once all steps are known, where sums alone would lose precision.
        fitted: How many means and variances it estimates along the way. Each costs one independent step.
        power: The score to this power is a mean, as for RMSE.
        chance: Turns the totals into the no-skill value, where that depends on the data.
        factors: Turns the pooled sums into a predictor and an outcome per step, whose covariance the score is.
        trials: For a rate from 0 to 1, turns the sums into the weight of its trials.
        squares: Turns the pooled sums into each step's squares of an outcome and of a predictor, if a few steps with
            large ones could carry the score.
        statistic: Any function of the rows, in place of sums. It can only be bootstrapped.
    """

    pool: Callable[[list[Array]], list[Array]] = list
    fitted: int = 0
    power: int = 1
    chance: OfSums | None = None
    factors: Callable[[list[Array]], tuple[Array, Array]] | None = None
    trials: OfSums | None = None
    squares: Callable[[list[Array]], Sequence[Array]] | None = None
    statistic: OfRows | None = None


@dataclass(frozen=True)
class Metric:
    """A score, as sums per step and a smooth function of their totals.

    Most users need only `from_loss`, `from_cross_section` or `from_statistic`.

    Attributes:
        name: How results print it.
        sums: Turns rows into (models, steps) arrays. The first is the step's weight, zero where it is undefined.
        value: Turns the totals of those arrays into the score. It must accept complex numbers,
            which is how it is differentiated.
        higher_is_better: The direction, or None if it has none.
        no_skill: The value that the p-value tests, or None.
        bounds: The range that intervals respect.
        unit: What one observation is: a "row", a "step", or the whole "sample" for pooled ranks.
        has_target: It should be at its no-skill value, as bias should, so that no side of that is better.
        key: Its name in the catalogue, if it has one.
        reads: What it needs of the rows.
        form: How it differs from a plain mean.
    """

    name: str
    sums: Callable[[Batch], list[Array]]
    value: OfSums = ratio
    higher_is_better: bool | None = False
    no_skill: float | None = None
    bounds: tuple[float, float] = (-math.inf, math.inf)
    unit: Literal["row", "step", "sample"] = "row"
    has_target: bool = False
    key: str = ""
    reads: Reads = Reads()
    form: Form = Form()

    @property
    def is_mean(self) -> bool:
        return self.value is ratio

    def __reduce__(self) -> tuple[object, ...]:
        """A result holds its metric, and must be picklable even if that is made of lambdas."""
        from joblib import wrap_non_picklable_objects

        return _rebuilt, (wrap_non_picklable_objects(dict(vars(self)), keep_wrapper=False),)

    def directed(self, higher_is_better: bool | None) -> Metric:
        """This metric in a stated direction, which must not contradict one that its name gives."""
        if higher_is_better in (None, self.higher_is_better):
            return self
        if self.has_target or (self.key and self.higher_is_better is not None):
            raise ValueError(
                f"higher_is_better={higher_is_better} contradicts the metric {self.name}, whose direction is known. "
                "Leave it out."
            )
        return replace(self, higher_is_better=higher_is_better)

    @classmethod
    def from_loss(
        cls,
        loss: OfRows,
        *,
        name: str | None = None,
        higher_is_better: bool = False,
        no_skill: float | None = None,
        outputs: Sequence[Hashable] = (),
    ) -> Metric:
        """The mean of `loss(y, prediction)`, which gives one number per row.

        Args:
            loss: Takes the outcomes and one model's predictions. For a model with several outputs, those are an
                array with a column for each.
            name: How results print it.
            higher_is_better: The direction.
            no_skill: The value that the p-value tests, or None.
            outputs: The names of those outputs, in the order of the columns. By default it is the first model's order.

        Returns:
            The `Metric`.

        Examples:
            >>> Metric.from_loss(lambda y, p: abs(y - p) ** 3, name="cubed error").name
            'cubed error'
        """
        title = name or _name(loss, "loss")
        outputs = [outputs] if isinstance(outputs, str) else outputs
        sums = partial(_losses, loss, title)
        return cls(title, sums, higher_is_better=higher_is_better, no_skill=no_skill, reads=Reads(names=tuple(outputs)))

    @classmethod
    def from_cross_section(
        cls,
        function: OfRows,
        *,
        name: str | None = None,
        higher_is_better: bool | None = True,
        no_skill: float | None = 0.0,
    ) -> Metric:
        """The mean over dates of a number that is worked out from each date's rows.

        Args:
            function: Takes one date's outcomes and predictions. A date on which it gives NaN is left out.
            name: How results print it.
            higher_is_better: The direction.
            no_skill: The value that the p-value tests, or None.

        Returns:
            The `Metric`.

        Examples:
            >>> Metric.from_cross_section(lambda y, p: y[p.argmax()] - y.mean(), name="top pick").unit
            'step'
        """
        title = name or _name(function, "cross-sectional score")
        sums = partial(_cross_sections, function, title)
        return cls(title, sums, higher_is_better=higher_is_better, no_skill=no_skill, unit="step")

    @classmethod
    def from_statistic(
        cls,
        statistic: OfRows,
        *,
        name: str | None = None,
        higher_is_better: bool | None = None,
        no_skill: float | None = None,
    ) -> Metric:
        """Any number `statistic(y, prediction)`, such as a median error. Use it with `BlockBootstrap`.

        Args:
            statistic: Takes the outcomes and one model's predictions.
            name: How results print it.
            higher_is_better: The direction.
            no_skill: The value that the p-value tests, or None.

        Returns:
            The `Metric`.
        """
        title = name or _name(statistic, "statistic")
        form = Form(statistic=statistic)
        return cls(title, _rows_by_step, higher_is_better=higher_is_better, no_skill=no_skill, form=form)


type MetricLike = str | Metric | OfRows


def _rebuilt(fields: dict[str, object]) -> Metric:
    return Metric(**fields)  # type: ignore[arg-type]


def _losses(loss: OfRows, name: str, rows: Batch) -> list[Array]:
    losses = floats(name, [loss(rows.y[0].copy(), each.copy()) for each in rows.prediction])
    if losses.shape != rows.prediction.shape[:2]:
        raise ValueError(
            f"metric {name} must return one finite number per row; got shape {losses.shape[1:]}. "
            "A single number needs method=BlockBootstrap()."
        )
    rows.check(np.isfinite(losses), losses, f"metric {name} must return one finite number per row")
    return rows.average(losses)


def _cross_sections(function: OfRows, name: str, rows: Batch) -> list[Array]:
    edges = rows.steps.sizes.cumsum()[:-1]
    found = [
        list(map(function, np.split(rows.y[0].copy(), edges), np.split(each.copy(), edges), strict=True))
        for each in rows.prediction
    ]
    values = floats(name, found)
    if values.ndim != 2 or np.isinf(values).any():
        raise ValueError(f"metric {name} must return one finite number, or NaN, for each date's rows.")
    return rows.per_step(values, ~np.isnan(values))


def _rows_by_step(rows: Batch) -> list[Array]:
    """A function of all the rows has no sums, so each step keeps its (rows, 2) outcomes and predictions."""
    if rows.weights is not None:
        raise ValueError("A metric that is a function of all the rows takes no weights. Leave them out.")
    kept = np.empty((len(rows.prediction), rows.steps.n), object)
    for prediction, out in zip(rows.prediction, kept, strict=True):
        out[:] = np.fromiter(np.split(np.c_[rows.y[0], prediction], rows.steps.sizes.cumsum()[:-1]), object)
    return [rows.mass, kept]


def _name(function: object, default: str) -> str:
    name = getattr(function, "__name__", default)
    return default if name == "<lambda>" else str(name)
