"""Read many models' scores, from per-row losses or from an estimate."""

import pandas as pd

from overlapstats.engine.question import Quantity, Question
from overlapstats.engine.reduce import solve_rows
from overlapstats.engine.solution import Solution
from overlapstats.engine.walks import RANDOM_WALK
from overlapstats.estimates.estimate import Estimate, solution_of
from overlapstats.labels import Labels
from overlapstats.labels.clock import Size
from overlapstats.metrics import MEAN
from overlapstats.rows.rows import prepare
from overlapstats.support.inputs import Column, Table, choice


def read_losses(
    losses: Table | Estimate,
    baseline: Column | float | str | None,
    horizon: Size | None,
    labels: Labels | None,
    higher_is_better: bool | None,
    nan_policy: str,
) -> Solution:
    """The models as a solution whose direction is known."""
    if isinstance(losses, Estimate):
        if baseline is not None or horizon is not None or labels is not None:
            raise ValueError("An Estimate already holds its baseline and labels. Pass it alone.")
        return solution_of(losses).directed(higher_is_better)
    arguments = {"prediction": losses, "baseline": baseline}
    if isinstance(baseline, str) and isinstance(losses, pd.DataFrame):
        name = choice("baseline", baseline, list(map(str, losses)))
        arguments = {"prediction": losses.drop(columns=name), "baseline": losses[name]}
    rows = prepare(arguments, "losses", horizon, labels, nan_policy)
    if rows.steps.n_rows == 1:
        raise ValueError("losses must hold one row per step, not one average per model; got a single row.")
    metric = MEAN.directed(bool(higher_is_better))
    return solve_rows(metric, Question(Quantity.of(metric, "nothing" if baseline is None else "difference")), rows)


def refuse_walks(candidates: Solution) -> None:
    """Ranking or watching equity curves would only rank or watch their luck."""
    walks = candidates.entries.name[candidates.figures.refused_as(RANDOM_WALK.flag)]
    if len(walks):
        raise ValueError(f"Model {walks[0]!r}: {RANDOM_WALK}")
