"""Compares measurements with those of an earlier report.json."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec

from kpca_audit.commands.bench.measurement import Measurement
from kpca_audit.commands.bench.noise import MIN_COMPARABLE_SECONDS, Sample, Slowdown, compare_samples
from kpca_audit.reporting.environment import collect_environment
from kpca_audit.reporting.report import ReportRecord, decode_report
from kpca_audit.verification.verdict import Verdict, is_conclusive
from kpca_cases.errors import InputError
from kpca_implementations.registry import BUILT_IN_IMPLEMENTATIONS


class BaselineMeasurement(msgspec.Struct):
    """Older reports lack the keys that have a default."""

    regime: str
    n: int
    implementation: str
    verdict: Verdict
    times: list[Annotated[float, msgspec.Meta(ge=0)]]
    threads: int = 1
    contention: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0
    precision: str | None = None
    setting: str | None = None
    digest: str | None = None
    external: bool | None = None

    @property
    def is_external(self) -> bool:
        return self.implementation not in BUILT_IN_IMPLEMENTATIONS if self.external is None else self.external

    @property
    def median(self) -> float:
        return statistics.median(self.times)

    def has_same_problem(self, measurement: Measurement) -> bool:
        result = measurement.result
        return (
            (self.regime, self.n, self.threads) == (measurement.regime, measurement.n, measurement.threads)
            and self.precision in (None, measurement.precision)
            and self.setting in (None, result.setting)
            and self.digest in (None, result.digest)
        )


class _BaselineReport(ReportRecord):
    measurements: list[BaselineMeasurement]
    environment: dict[str, Any] = msgspec.field(default_factory=dict)


@dataclass(frozen=True)
class Change:
    """`slowdown` is None if there is no longer an answer to time. A control does not affect the exit status."""

    after: Measurement
    before: BaselineMeasurement
    slowdown: Slowdown | None
    is_control: bool

    @property
    def outcome(self) -> str:
        return self.slowdown.outcome if self.slowdown else "no longer passes"

    @property
    def is_regression(self) -> bool:
        return not self.is_control and (self.slowdown is None or self.slowdown.outcome == "slower")

    @property
    def is_noisy(self) -> bool:
        return not self.is_control and self.outcome == "too noisy"

    def build_record(self) -> dict[str, Any]:
        after, slowdown = self.after, self.slowdown
        return {
            "regime": after.regime,
            "n": after.n,
            "implementation": after.name,
            "threads": after.threads,
            "outcome": self.outcome,
            "slowdown": slowdown and slowdown.ratio,
            "interval": slowdown and [slowdown.low, slowdown.high],
            "control": self.is_control,
        }


@dataclass(frozen=True)
class BaselineComparison:
    changes: Sequence[Change]
    max_slowdown: float
    uncompared_names: Sequence[str]  # of implementations that should have been compared
    notes: Sequence[str]

    @property
    def regressions(self) -> list[Change]:
        return [change for change in self.changes if change.is_regression]

    @property
    def has_comparisons(self) -> bool:
        return any(not change.is_control for change in self.changes)

    def build_data(self) -> dict[str, Any]:
        return {"max_slowdown": self.max_slowdown, "comparisons": [change.build_record() for change in self.changes]}


@dataclass(frozen=True)
class Baseline:
    path: Path
    measurements: Sequence[BaselineMeasurement]
    environment: dict[str, Any]

    @classmethod
    def read_report(cls, path: Path) -> Self:
        report = decode_report(path, _BaselineReport, "a bench")
        return cls(path, report.measurements, report.environment)

    def require_overlap(self, regime_names: Sequence[str], names: Sequence[str], external_names: Sequence[str]) -> None:
        """Raise InputError before any timing if nothing can be compared."""
        earlier_regimes = dict.fromkeys(entry.regime for entry in self.measurements)
        if not earlier_regimes.keys() & set(regime_names):
            listed = "; ".join(earlier_regimes) or "none"
            raise InputError(f"{self.path} has none of the regimes of this run; its regimes are: {listed}")
        earlier_names, gated_names = _list_names(self.measurements), external_names or names
        if not {self._get_earlier_name(name, external_names) for name in gated_names} & set(earlier_names):
            raise InputError(f"{self.path} has times for {', '.join(earlier_names)}, but none for {gated_names[0]}")

    def compare_measurements(
        self, measurements: Sequence[Measurement], max_slowdown: float, seed: int
    ) -> BaselineComparison:
        """Beside a user's implementations, the built-in ones are controls for the speed of the machine."""
        names = list(dict.fromkeys(measurement.name for measurement in measurements))
        external_names = list(dict.fromkeys(entry.name for entry in measurements if entry.is_external))
        gated_names = external_names or names
        pairs = [
            (after, before)
            for after in measurements
            for before in self.measurements
            if before.has_same_problem(after)
            and before.implementation == self._get_earlier_name(after.name, external_names)
            and before.times
            and not after.result.cached
        ]
        controls = [(after, before) for after, before in pairs if after.name not in gated_names and after.times]
        changes = []
        for after, before in pairs:
            is_control, verdict = after.name not in gated_names, after.result.verdict
            if before.verdict == "pass" and (after.result.fails() or not is_conclusive(verdict)):
                changes.append(Change(after, before, None, is_control))
            elif after.times:
                samples = Sample(before.times, before.contention), Sample(after.times, after.contention)
                drift = 1.0 if is_control else _estimate_drift(after, controls)
                changes.append(Change(after, before, compare_samples(*samples, max_slowdown, drift), is_control))
        uncompared = [name for name in gated_names if all(change.after.name != name for change in changes)]
        return BaselineComparison(changes, max_slowdown, uncompared, self._describe_differences(seed))

    def _get_earlier_name(self, name: str, external_names: Sequence[str]) -> str:
        """If each run has one implementation of the user's, they are compared, since files and commands get renamed."""
        earlier = _list_names([entry for entry in self.measurements if entry.is_external])
        return earlier[0] if len(earlier) == 1 and list(external_names) == [name] else name

    def _describe_differences(self, seed: int) -> list[str]:
        current = collect_environment(seed)
        return [
            f"The baseline has another {label} ({self.environment[key]}), which can change the times."
            for key, label in (("cpu", "processor"), ("seed", "seed"))
            if self.environment.get(key, current[key]) != current[key]
        ]


def _list_names(measurements: Sequence[BaselineMeasurement]) -> list[str]:
    return list(dict.fromkeys(entry.implementation for entry in measurements))


def _estimate_drift(measurement: Measurement, controls: Sequence[tuple[Measurement, BaselineMeasurement]]) -> float:
    """Return the median slowdown of the controls on the same problem, whose calls were interleaved with these."""
    ratios = [
        after.median / before.median
        for after, before in controls
        if (after.regime, after.n, after.threads) == (measurement.regime, measurement.n, measurement.threads)
        and before.median >= MIN_COMPARABLE_SECONDS
    ]
    return statistics.median(ratios or [1.0])
