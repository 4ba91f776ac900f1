"""One refusal for all that a table leaves unclear, with a whole call to try. Its guesses are only ever suggested."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import replace
from operator import itemgetter

import numpy as np
import pandas as pd

from overlapstats.labels.clock import UNKNOWN, read_times
from overlapstats.support.frames import key_of
from overlapstats.tables.backtests import LOSS_NAME
from overlapstats.tables.columns import (
    KEY_COLUMN,
    LEVEL_COLUMN,
    MODEL_COLUMN,
    holds_times,
    is_bookkeeping,
    is_measured,
)
from overlapstats.tables.long import repeats_outcomes, row_keys
from overlapstats.tables.request import Doubt, Recognised
from overlapstats.variance.base import MIN_STEPS

_TIME = re.compile(r"(.*_)?(date|time|timestamp|ds|origin|period|era)|t|step|day|week|month|quarter|year")
_OUTCOME = re.compile(
    r"y|y_?(true|test|obs)|(.*_)?(actual|observed|truth|true|outcome|reali[sz]ed)(s|_.*)?|obs|target|label"
)
_PREDICTION = re.compile(r"y_?(hat|pred)|pred(ict(ion|ed))?s?|forecast|value|score")
_PLACE = re.compile(r"(.*_)?(location|fips|zip|state|region|country|site|station|id|code)")
_SIGNED_SCORE = re.compile(r"(.*_)?(ic|icir|returns?|pnl|sharpe|r2|auc|accuracy|f1)(_.*)?")
_PARTS_OF_A_DATE = ("year", "quarter", "month", "week")
_NEGLIGIBLE = 0.1  # overlap itself makes smaller autocorrelations hard to tell from chance
_MOST_LAGS = 260  # a year of trading days


class Unclear(ValueError):
    """`arguments` would probably settle all the `doubts`. `given` are those that the call had."""

    def __init__(self, doubts: list[str], arguments: Mapping[str, object], given: Mapping[str, object]) -> None:
        super().__init__(doubts, arguments, given)
        self.doubts = doubts
        self.arguments = arguments
        self.given = given

    def __str__(self) -> str:
        arguments = {**self.given, **self.arguments}
        shown = [f"{name}={value!r}" for name, value in arguments.items() if value is not None or name in ("y", "time")]
        call = [f"Check this call, and try it:\n  evaluate({', '.join(['frame', *shown])})"] if self.arguments else []
        return "\n".join(self.doubts + call)


class _Guesser:
    """Works through the roles in turn. `table` takes on each guess, so that the later ones can build on it."""

    def __init__(self, table: Recognised) -> None:
        self.table = replace(table, frame=table.frame.in_memory(), doubts=())
        self.frame = self.table.frame
        self.doubts: list[Doubt] = []
        for doubt in table.doubts:
            self.doubt(doubt.text, **doubt.arguments)

    def doubt(self, text: str, **arguments: object) -> None:
        self.doubts.append(Doubt(text, arguments))
        roles = {
            name: tuple(each) if name == "entity" and isinstance(each, list) else each
            for name, each in arguments.items()
        }
        self.table = self.table.asking(**roles)

    def role(self, name: str) -> Hashable:
        given = getattr(self.table.request, name)
        return self.frame.find(given[0] if isinstance(given, list) else given)

    @property
    def keys(self) -> list[Hashable]:
        found = [*map(self.role, ("time", "end", "model_column", "quantile_column")), self.table.kind_column]
        return [name for name in (*found, *map(self.frame.find, self.table.request.entity)) if name is not None]

    @property
    def free(self) -> list[Hashable]:
        taken = [*self.keys, *self.table.reserved, *map(self.role, ("y", "weights", "prediction"))]
        return [name for name in self.frame.names if name not in taken]

    @property
    def has_times(self) -> bool:
        return self.role("time") is not None and holds_times(self.frame, self.role("time"))

    def is_measured(self, name: Hashable) -> bool:
        return is_measured(self.frame, name)

    def is_spelled_date(self, name: Hashable) -> bool:
        """Whether a column holds dates such as 31.01.2020, which a file's reader can read once they are named."""
        return bool(self.frame.head(name).astype(str).str.match(r"\d{1,2}[./-]\d{1,2}[./-]\d{2}").all())

    def dated(self) -> dict[Hashable, pd.Series]:
        """The free columns of dates, earliest first; then those of whole numbers whose name says they are times."""
        found = []
        for name in self.free:
            if _PLACE.fullmatch(key_of(name)) or self.is_measured(name) or not holds_times(self.frame, name):
                continue
            ticks, clock = read_times("time", self.frame.head(name))
            if (ticks != UNKNOWN).any() and (clock.dated or _TIME.fullmatch(key_of(name)) or key_of(name) == "end"):
                found.append((not clock.dated, np.median(ticks[ticks != UNKNOWN]), name))
        found.sort(key=itemgetter(0, 1))
        return {name: self.frame.head(name) for _, _, name in found}

    def outcome(self) -> None:
        if not self.table.is_open("y"):
            return
        text = f"y must name one column; got 'y', and there are {self.frame.names[:30]}."
        numbers = [name for name in self.free if self.frame.is_numeric(name)]
        named = [name for name in numbers if _OUTCOME.fullmatch(key_of(name))]
        if named:
            self.doubt(f"{text} The outcomes seem to be {named[0]!r}.", y=named[0])
            return
        scores = [name for name in numbers if self.is_measured(name)]
        is_loss = [LOSS_NAME.fullmatch(str(name)) or not (self.frame.numbers(name) < 0).any() for name in scores]
        higher = not all(is_loss) or any(_SIGNED_SCORE.fullmatch(key_of(name)) for name in scores)
        higher = higher if self.table.request.higher_is_better is None else self.table.request.higher_is_better
        guess = f"The call below takes the columns as scores, of which {'higher' if higher else 'lower'} is better"
        self.doubt(f"{text} {guess}; if one holds the outcomes, name it with y=.", y=None, higher_is_better=higher)

    def times(self) -> None:
        request = self.table.request
        if self.table.is_open("time") and request.over == "time":
            text = f"time must name one column; got 'date', and there are {self.frame.names[:30]}."
            time = next(iter(self.dated()), None) or next(filter(self.is_spelled_date, self.free), None)
            if (
                key_of(time) in _PARTS_OF_A_DATE
                and self.frame.find("year")
                and self.frame.first_of(*_PARTS_OF_A_DATE[1:])
            ):
                raise ValueError(
                    f"{text} Join the year and its parts into one column of dates, and name it with time=."
                )
            if time is not None:
                self.doubt(f"{text} The forecasts seem to have been made at {time!r}.", time=time)
            elif any(not self.frame.is_numeric(name) and not is_bookkeeping(name) for name in self.free):
                self.doubt(f"{text} With no times, models can be compared across series or tasks.", over="entity")
            else:
                self.doubt(f"{text} The call below takes the rows as one series in time order.", time=None)

    def stacking(self) -> None:
        """A column that names models or levels is never fractional with many values, and never holds times."""
        request = self.table.request
        if row_keys(self.frame, self.keys)[0] == self.frame.n_rows:
            return
        arguments: dict[str, object] = {}
        texts = [name for name in self.free if not self.frame.is_numeric(name) and name not in self.dated()]
        models = [name for name in self.free if MODEL_COLUMN.fullmatch(key_of(name)) and not self.is_measured(name)]
        if not models and self.role("y") and self.role("time"):
            rows = np.arange(self.frame.n_rows)
            models = [
                name for name in texts if repeats_outcomes(self.frame, self.role("y"), self.role("time"), name, rows)
            ]
        levels = [name for name in self.free if LEVEL_COLUMN.fullmatch(key_of(name)) and self.frame.is_numeric(name)]
        if request.model_column is None and models:
            arguments["model_column"] = models[0]
        if request.quantile_column is None and levels:
            arguments["quantile_column"] = levels[0]
        if not arguments:
            return
        values = [name for name in self.free if name not in arguments.values() and self.is_measured(name)]
        values.sort(key=lambda name: not _PREDICTION.fullmatch(key_of(name)))
        value = {"prediction": values[0]} if values and request.prediction is None else {}
        self.doubt(f"The table is long: rows differ in {list(arguments.values())}.", **arguments, **value)

    def end(self) -> Hashable:
        """A column of times that come after the starts."""
        if not self.has_times:
            return None
        starts, clock = read_times("time", self.frame.head(self.role("time")))
        for name, cells in self.dated().items():
            ends, other = read_times("end", cells)
            if other.kind == clock.kind and ((ends > starts) | (ends == UNKNOWN)).all():
                return name
        return None

    def series(self) -> None:
        """The fewest columns that tell the rows apart."""
        entity = list(self.table.request.entity)
        keys = self.keys
        names = [n for n in self.free if not is_bookkeeping(n) and n not in self.dated() and not self.is_measured(n)]
        names = [name for name in names if not self.frame.is_numeric(name) or KEY_COLUMN.fullmatch(key_of(name))]
        while names and row_keys(self.frame, keys)[0] < self.frame.n_rows:
            best = max(names, key=lambda name: row_keys(self.frame, [*keys, name])[0])
            if row_keys(self.frame, [*keys, best])[0] == row_keys(self.frame, keys)[0]:
                break
            entity.append(best)
            keys.append(best)
        if len(entity) > len(self.table.request.entity):
            self.doubt(
                f"The series seem to be named by {entity}; if those are models, pass model_column=.", entity=entity
            )
        elif self.table.request.over == "entity" and not entity:
            self.doubt("over='entity' needs the column of series; got entity=None. Pass entity=.")

    def persistence(self) -> int:
        """The first lag at which the outcomes' means by step, or the scores', are no longer correlated."""
        measured = (name for name in self.free if self.is_measured(name) and not is_bookkeeping(name))
        name = self.role("y") or self.role("prediction") or next(measured, None)
        if name is None:
            return 1
        means = pd.Series(self.frame.numbers(name))
        if self.has_times:
            means = means.groupby(read_times("time", self.frame[self.role("time")])[0]).mean()
        lags = range(1, min(len(means) // (2 * MIN_STEPS), _MOST_LAGS))
        least = max(_NEGLIGIBLE, 2 / len(means) ** 0.5)
        with np.errstate(invalid="ignore", divide="ignore"):
            return next((lag for lag in lags if not means.autocorr(lag) > least), len(lags) + 1)

    def run(self) -> list[Doubt]:
        self.outcome()
        self.times()
        request = self.table.request
        text = (
            "Give exactly one of horizon= (each label's length in steps; 1 if labels do not overlap) and end= "
            f"(the column of label ends); got {'neither' if request.end is None else 'both'}."
        )
        lacks_length = request.over == "time" and request.horizon is None and request.end is None
        end = self.end() if lacks_length else None
        if end is not None:
            self.doubt(f"{text} The labels seem to end at {end!r}.", end=end)
        elif request.over == "time" and request.horizon is not None and request.end is not None:
            self.doubt(text, horizon=None)
        self.stacking()
        self.series()
        if lacks_length and end is None:
            ahead = self.frame.first_of("h", "horizon")
            stated = self.frame.numbers(ahead).max() if ahead and self.frame.is_numeric(ahead) else 1
            steps = int(np.fmax(self.persistence(), stated))
            self.doubt(f"{text} The table suggests {steps}, but only you know.", horizon=steps)
        return self.doubts


def refusal(table: Recognised, first: str | None = None) -> Unclear:
    """`first` is a doubt that the rows raised."""
    doubts = _Guesser(table).run()
    arguments = {name: value for doubt in doubts for name, value in doubt.arguments.items()}
    arguments = {
        name: each[0] if isinstance(each, list) and len(each) == 1 else each for name, each in arguments.items()
    }
    return Unclear([*filter(None, [first]), *(doubt.text for doubt in doubts)], arguments, {})
