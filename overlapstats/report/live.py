"""What to expect after the backtest, in words."""

from typing import TYPE_CHECKING

import numpy as np

from overlapstats.inference import Estimate
from overlapstats.report.estimates import figures_of, interval_name, title
from overlapstats.support.output import date_text, digits, plain

if TYPE_CHECKING:
    from overlapstats.multiple import Monitor, Winner


def winner_text(found: "Winner") -> str:
    value, low, high, _ = figures_of(found)
    raw = digits([found.raw.value], found.standard_error)[0]
    quantity = found.question.against if found.question.paired else found.question.metric.name
    return plain(
        f"Allowing for its having been chosen from {found.n_trials:,}, the {quantity} of {found.name} is "
        f"{value} ({interval_name(found.question)} {low} to {high}), against a raw {raw}."
    )


def future_text(estimate: Estimate) -> str:
    steps = max(int(estimate.steps[0]) // 2, 1)
    low, high = digits(estimate.prediction_interval(steps), estimate.standard_error)
    return plain(
        f"Over the next {steps:,} steps, expect {estimate.names[0]} to score from {low} to {high} "
        f"({100 * estimate.question.confidence_level:g}% prediction interval). That is wider than the interval for its "
        "expected value, since those steps have their own luck."
    )


def _decision(watch: "Monitor") -> str:
    if not watch.estimate.question.tested:
        return "nothing to decide, as there is no baseline"
    if (look := watch.decision) is None:
        return "not decided" + (", and the planned end is reached" if watch.next_look is None else " yet")
    found = look.estimate
    outcome = (
        f"{found.better} is better"
        if found.better
        else f"the score is {'above' if found.value > found.null else 'below'} {found.null:.3g}"
    )
    return f"decided at {date_text(look.time)}, after {look.steps:,} steps: {outcome}"


def monitor_text(watch: "Monitor") -> str:
    upcoming = "" if watch.next_look is None else f"; the next is at {watch.next_look:,} steps"
    if not watch.looks:
        return f"{title(watch.estimate)}: no look yet, after {watch.estimate.steps[0]:,} steps{upcoming}"
    last = watch.looks[-1]
    value, low, high = digits([last.estimate.value, last.low[0], last.high[0]], last.estimate.standard_error)
    planned = "" if watch.planned_steps is None else f" of {watch.planned_steps:,} planned"
    lines = [
        f"{title(watch.estimate)}: {plain(_decision(watch))}",
        f"at {date_text(last.time)}, after {last.steps:,} steps{planned}: {value}  "
        f"{interval_name(watch.estimate.question)} [{low}, {high}], which holds at all looks at once",
        f"{len(watch.looks):,} looks so far{upcoming}",
    ]
    if watch.predicted is not None:
        low, high = digits(watch.predicted, np.fmax(last.estimate.standard_error, 0))
        if watch.departure is None:
            lines.append(f"the live score is within the backtest's range, {low} to {high}")
        else:
            when = date_text(watch.departure.time)
            lines.append(f"the live score left the backtest's range at {when}; that range is now {low} to {high}")
    return "\n".join(lines)
