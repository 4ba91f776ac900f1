"""Running a study's cases in parallel, and stating Monte Carlo error."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import track


@dataclass(frozen=True)
class Run:
    quick: bool = True
    n_jobs: int = 1
    root: Path | None = None

    def reps(self, full, quick):
        return quick if self.quick else full

    def map(self, function, cases):
        jobs = Parallel(self.n_jobs, return_as="generator")(delayed(function)(*case) for case in cases)
        return list(track(jobs, function.__name__, len(cases), console=Console(stderr=True), transient=True))

    def keep(self, name, table):
        if self.root:
            table.round(4).to_csv(self.root / "validation" / "results" / f"{name}.csv", index=False)

    def draw(self, name, plot, table):
        if self.root:
            plot(table).savefig(self.root / "docs" / "img" / f"{name}.png", dpi=110)


def seeded(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def covers(estimate, truth=0.0):
    """A refusal counts as a miss."""
    return (estimate.low <= truth) & (truth <= estimate.high)


def interval_score(low, high, truth):
    """Gneiting and Raftery's score of a 95% interval: its width, plus 40 times the distance by which it misses."""
    return high - low + 40 * (np.maximum(low - truth, 0) + np.maximum(truth - high, 0))


def per_cent(hits, places=1):
    """A rate with one Monte Carlo standard error."""
    rate, count = np.mean(hits), np.size(hits)
    return f"{100 * rate:.{places}f} ± {100 * np.sqrt(max(rate * (1 - rate), 1 / count) / count):.{places}f}"


def rate_of(text):
    return float(text.split(" ±")[0])
