"""The fits of one question's scores, in order. An `Estimate` is its public face."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from overlapstats.engine.entries import Entries, Figures, objects
from overlapstats.engine.fit import Fit
from overlapstats.engine.flags import GLOSSARY, raised_by
from overlapstats.engine.future import future_reach
from overlapstats.engine.influence import Influence
from overlapstats.engine.question import Question
from overlapstats.support.inputs import Array, Selection
from overlapstats.variance import NoAnswer


@dataclass(frozen=True, eq=False)
class Solution:
    """Entries that cover different steps have different fits. Each is in fit number `owner`, at `row`."""

    question: Question
    entries: Entries
    figures: Figures
    fits: list[Fit]
    owner: Array
    row: Array

    @classmethod
    def of(cls, fits: list[Fit]) -> Solution:
        """In order of group and then of model."""
        entries = Entries.join([fit.influence.entries for fit in fits])
        figures = Figures.join([fit.figures for fit in fits])
        sizes = [len(fit.problems) for fit in fits]
        owner = np.arange(len(fits)).repeat(sizes)
        row = np.concatenate([np.arange(size) for size in sizes])
        found = cls(fits[0].influence.question, entries, figures, fits, owner, row)
        if len(fits) == 1 and not entries.group.any():
            return found
        return found.take(np.lexsort((entries.position, entries.group)))

    def __len__(self) -> int:
        return len(self.owner)

    def take(self, rows: Selection) -> Solution:
        entries = self.entries.take(rows)
        return Solution(self.question, entries, self.figures.take(rows), self.fits, self.owner[rows], self.row[rows])

    def each(self) -> list[Solution]:
        """One solution for each entry."""
        singles = [self.take(slice(position, position + 1)) for position in range(len(self))]
        for single, flags in zip(singles, self.flags, strict=True):
            vars(single)["flags"] = [flags]  # they are far cheaper worked out together
        return singles

    def members(self) -> Iterator[tuple[Array, Fit, Array]]:
        """The entries that share a fit: their positions, that fit, and their rows in it."""
        order = np.argsort(self.owner, kind="stable")
        for positions in np.split(order, np.flatnonzero(np.diff(self.owner[order])) + 1) if len(self) else ():
            yield positions, self.fits[self.owner[positions[0]]], self.row[positions]

    def gather(self, of_fit: Callable[[Fit], Array | float], width: tuple[int, ...] = ()) -> Array:
        """Each entry's part of what a function gives for all the rows of its fit."""
        found = np.empty((*width, len(self)))
        for positions, fit, rows in self.members():
            values = of_fit(fit)
            found[..., positions] = values[..., rows] if isinstance(values, np.ndarray) else values
        return found

    def influence_at(self, position: int = 0) -> Influence:
        """One entry's record."""
        row = self.row[position]
        return self.fits[int(self.owner[position])].influence.take(slice(row, row + 1))

    @cached_property
    def tested_by(self) -> Solution:
        """The solution whose tests of its null are this one's: of the excess, if there is one."""
        fits = [fit.excess or fit for fit in self.fits]
        if fits[0] is self.fits[0]:
            return self
        members = list(self.members())
        order = np.argsort(np.concatenate([positions for positions, _, _ in members]))
        figures = Figures.join([(fit.excess or fit).figures.take(rows) for _, fit, rows in members]).take(order)
        quantity = replace(
            fits[0].influence.question.quantity, higher_is_better=self.question.quantity.higher_is_better
        )
        return replace(self, question=replace(self.question, quantity=quantity), figures=figures, fits=fits)

    @property
    def names(self) -> list[Hashable]:
        return list(self.entries.name)

    @property
    def method(self) -> str:
        return "; ".join(filter(None, dict.fromkeys(self.figures.method)))

    @property
    def is_tested(self) -> bool:
        quantity = self.question.quantity
        return quantity.by_chance or (quantity.null is not None and not self.entries.is_loss.all())

    @property
    def gains(self) -> Array:
        """How far each entry is on the better side of its null."""
        return np.asarray(self.question.sign * (self.figures.value - self.figures.null))

    @cached_property
    def better(self) -> Array:
        """In a comparison, the name of the side that scored better, or None."""
        question = self.question
        names = np.where(self.gains > 0, self.entries.name, self.entries.baseline)
        has_sides = question.paired and question.has_direction and not question.quantity.nested
        return np.where(has_sides & (np.abs(self.gains) > 0), names, np.array(None))

    @cached_property
    def has_series(self) -> Array:
        """Which entries have a score at each step."""
        return np.asarray((self.gather(lambda fit: fit.influence.has_series) > 0) & np.isfinite(self.figures.value))

    @property
    def has_error(self) -> Array:
        """Which entries have a score at each step and a standard error."""
        return np.asarray(self.has_series & (self.figures.standard_error > 0))

    @cached_property
    def steps(self) -> Array:
        return self.gather(lambda fit: fit.influence.overlap.n).astype(int)

    @cached_property
    def independent(self) -> Array:
        return self.gather(lambda fit: fit.influence.independent)

    @property
    def naive_error(self) -> Array:
        """Each entry's standard error if steps were independent."""
        return np.asarray(self.figures.standard_error * np.sqrt(self.figures.effective_n / np.maximum(self.steps, 1)))

    @cached_property
    def flags(self) -> list[tuple[str, ...]]:
        table = np.zeros((len(self), len(GLOSSARY)), bool)
        columns = {flag: number for number, flag in enumerate(GLOSSARY)}
        for positions, fit, rows in self.members():
            for flag, raised in raised_by(fit, rows).items():
                table[positions, columns[flag]] = raised
        bits = table @ 2 ** np.arange(len(GLOSSARY))
        _, examples, kind = np.unique(bits, return_index=True, return_inverse=True)
        kinds = objects([tuple(compress(GLOSSARY, table[position])) for position in examples])
        found = self.entries.flags + kinds[kind]
        for position in np.flatnonzero(~self.figures.answered):
            found[position] = (self.figures.problem[position].flag, *found[position])
        return list(found)

    def flagged(self, flag: str, where: Array) -> Solution:
        """With a flag that the rows of some entries raised."""
        if not where.any():
            return self
        flags = objects([(*old, flag) if new else old for old, new in zip(self.entries.flags, where, strict=True)])
        return replace(self, entries=replace(self.entries, flags=flags))

    def directed(self, higher_is_better: bool | None) -> Solution:
        """With a direction: the one that is stated, which must not contradict its own, or else its own."""
        quantity = self.question.quantity
        if higher_is_better is None and quantity.higher_is_better is None:
            raise ValueError(f"The direction of {quantity.name!r} is unknown. Pass higher_is_better=True or False.")
        if higher_is_better in (None, quantity.higher_is_better):
            return self
        if quantity.higher_is_better is not None:
            raise ValueError(
                f"higher_is_better={higher_is_better} contradicts the estimate of {quantity.name!r}. Leave it out."
            )
        quantity = replace(quantity, higher_is_better=higher_is_better)
        return replace(self, question=replace(self.question, quantity=quantity))

    def limits(self, alpha: float | Array, alternative: str = "two-sided") -> Array:
        """The (2, entries) limits at another level: one for all, or one for each."""
        wanted = np.broadcast_to(np.nan_to_num(alpha, nan=self.question.alpha), len(self))
        found = np.empty((2, len(self)))
        for positions, fit, rows in self.members():
            levels = np.full(len(fit.problems), self.question.alpha)
            levels[rows] = wanted[positions]
            found[:, positions] = fit.limits(levels, alternative)[:, rows]
        return found

    def pvalues(self, alternative: str) -> Array:
        if alternative == self.question.alternative:
            return self.figures.pvalue
        return self.gather(lambda fit: fit.test(alternative)[1])

    def future_limits(self, steps: int, alpha: float) -> Array:
        """The (2, entries) limits of the score over the next steps. They hold the confidence limits."""
        if not self.question.in_time or not self.has_series.any():
            raise ValueError("A prediction interval needs a score for each step in time. Use the default method.")
        ahead = self.gather(lambda fit: fit.around(lambda each: future_reach(each, steps, alpha), "two-sided"), (2,))
        low, high = self.limits(alpha)
        return np.array([np.minimum(ahead[0], low), np.maximum(ahead[1], high)])

    def require_answer(self) -> Solution:
        """Refuse a solution in which no entry has an answer."""
        if not self.figures.answered.any():
            problem = self.figures.problem[0]
            raise NoAnswer(str(problem), problem.flag)
        return self
