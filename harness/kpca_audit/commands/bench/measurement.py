"""The times and the verdict of one implementation on one problem, and their ranking."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from kpca_audit.runner.results import Result
from kpca_audit.workers.subject import Subject

TIE_FACTOR = 1.05


@dataclass
class Measurement:
    """`result` is the worst among the timed answers."""

    regime: str
    n: int
    subject: Subject
    threads: int
    result: Result
    is_external: bool  # supplied by the user, so its failure fails the run
    times: list[float] = field(default_factory=list)
    transfer_times: list[float] = field(default_factory=list)
    contentions: list[float] = field(default_factory=list)  # the fraction of each call spent waiting for a core
    peak_bytes: int | None = None
    best_seconds: float = math.inf  # the shortest call, with the warm-up and without waiting; it decides the schedule

    @property
    def name(self) -> str:
        return self.subject.name

    @property
    def precision(self) -> str:
        return self.subject.conventions.precision

    @property
    def limitation(self) -> str | None:
        """The reason that it is ranked separately from complete answers at the full accuracy of its precision."""
        omissions = {"residual": "no eigenvectors", "new points": "no transform"}
        accuracy = None if self.subject.conventions.digits is None else "judged at fewer digits"
        return next((omissions[check] for check in self.result.skipped if check in omissions), accuracy)

    @property
    def median(self) -> float:
        return statistics.median(self.times)

    @property
    def quartiles(self) -> tuple[float, float]:
        times = self.times * 2 if len(self.times) == 1 else self.times  # `quantiles` needs two values
        low, _, high = statistics.quantiles(times, method="inclusive")
        return low, high

    @property
    def transfer_seconds(self) -> float | None:
        return statistics.median(self.transfer_times) if self.transfer_times else None

    @property
    def contention(self) -> float:
        return statistics.median(self.contentions or [0.0])

    def is_same_series(self, other: "Measurement") -> bool:
        return (self.regime, self.name, self.threads) == (other.regime, other.name, other.threads)


@dataclass(frozen=True)
class Ranking:
    """The winners among the measurements of one regime, size, precision and thread count."""

    exact: Sequence[Measurement]  # with all outputs, at full accuracy
    approximate: Sequence[Measurement]  # with a limitation, and faster beyond a tie

    def has_winner(self, measurement: Measurement) -> bool:
        return any(measurement is winner for winner in (*self.exact, *self.approximate))


def rank_peers(measurement: Measurement, measurements: Sequence[Measurement]) -> Ranking:
    """Rank the `measurements` that are comparable with `measurement`."""

    def get_key(entry: Measurement) -> tuple[str, int, str, int]:
        return entry.regime, entry.n, entry.precision, entry.threads

    peers = [entry for entry in measurements if get_key(entry) == get_key(measurement)]
    exact, overall = _find_winners([entry for entry in peers if not entry.limitation]), _find_winners(peers)
    return Ranking(exact, overall if all(entry.limitation for entry in overall) else [])


def fit_exponent(series: Sequence[Measurement]) -> float | None:
    """Return the slope of log time against log n over the three largest sizes, where overhead matters least."""
    timed = [entry for entry in series if entry.times and entry.median > 0][-3:]
    if len(timed) < 2:
        return None
    return float(np.polyfit(np.log([entry.n for entry in timed]), np.log([entry.median for entry in timed]), 1)[0])


def _find_winners(measurements: Sequence[Measurement]) -> list[Measurement]:
    """Return the fastest measurement that passes, and those tied with it."""
    passing = [entry for entry in measurements if entry.times and entry.result.verdict == "pass"]
    passing.sort(key=lambda entry: entry.median)
    return [entry for entry in passing if entry.quartiles[0] <= TIE_FACTOR * passing[0].quartiles[1]]
