"""Measure the error ratios of correct solvers on generated problems: python -m tests.verification.calibration -h."""

import argparse
import itertools
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from unittest import mock

import numpy as np
from tabulate import tabulate

from kpca_audit.problem_kinds import get_problem_spec
from kpca_audit.problem_kinds.sampling import RandomSampler
from kpca_audit.verification.reference import InvalidProblem, UndecidedReference
from kpca_audit.verification.verdict import PRECISION_LOSS_VERDICTS, verify_answer
from kpca_cases.conventions import Conventions
from kpca_cases.errors import Refused, Unsupported
from kpca_cases.problems import Answer
from tests.verification.solvers import CORRECT_SOLVERS, OTHER_SOLVERS

SETTINGS = list(itertools.product(("eigen", "kpca"), ("double", "single")))


@dataclass
class Measurements:
    """Verdict counts and worst ratios by table row, and a description of each `fail` and `undecided`."""

    counts: dict = field(default_factory=lambda: defaultdict(Counter))
    ratios: dict = field(default_factory=lambda: defaultdict(dict))
    messages: dict = field(default_factory=lambda: {"fail": [], "undecided": []})

    def add_result(self, row, verdict, ratios, description):
        self.counts[row][verdict] += 1
        for name, ratio in ratios.items():
            if ratio is not None:
                self.ratios[row][name] = max(self.ratios[row].get(name, 0), ratio)
        if verdict in self.messages:
            self.messages[verdict].append(f"{verdict}: {row}, {description}")

    def add_verification(self, row, result, conventions, description):
        ratios = result.ratios if result.verdict == "pass" else {}
        if result.verdict in PRECISION_LOSS_VERDICTS:
            ratios = {"excused": compute_textbook_ratio(result, conventions)}
        self.add_result(row, result.verdict, ratios, f"{description}: {result.detail}")

    def format_report(self):
        rows = sorted(self.counts)
        tables = [
            tabulate([{"": row, **table[row]} for row in rows], "keys", "github", floatfmt=".3g")
            for table in (self.counts, self.ratios)
        ]
        return "\n\n".join(["\n".join(itertools.chain(*self.messages.values())), *tables])


def compute_textbook_ratio(result, conventions):
    """Return the largest ratio under the widest tolerance, beyond which the verdict is `fail`."""
    tolerance = result.reference.compute_textbook_tolerances(conventions)["breakdown"]
    return result.reference.build_context(result.answer, tolerance).compute_max_ratio()


def measure_problem(measurements, seed, index, solvers, solver_count=None):
    """With `solver_count`, consecutive problems of one setting take that many of the solvers in rotation."""
    turn, setting_index = divmod(index, len(SETTINGS))
    kind, precision = SETTINGS[setting_index]
    spec, conventions = get_problem_spec(kind), Conventions(precision=precision)
    problem = conventions.round_problem(spec.generate_problem(RandomSampler(seed, index), conventions.number_format))
    reference = spec.reference_type.compute(problem, cache=False, hint=(Answer(), conventions))
    description = f"index {index}, {problem}"
    if isinstance(reference, InvalidProblem | UndecidedReference):
        verdict = "invalid" if isinstance(reference, InvalidProblem) else "undecided"
        measurements.add_result(f"{kind} {precision} (no reference)", verdict, {}, f"{description}: {reference.reason}")
        return
    names = list(solvers[kind])
    for name in np.roll(names, -turn)[:solver_count]:
        row = f"{kind} {precision} {name}"
        conventions = Conventions(precision=precision, cutoff=1e-12 if name == "sklearn" else 0)
        for request in problem.build_requests():
            try:
                outputs = solvers[kind][name](request, conventions.number_format.dtype).outputs
            except (Refused, Unsupported, ValueError, RuntimeError):
                measurements.add_result(row, "refused", {}, description)
                continue
            answer = Answer(**{key: array.astype(float) for key, array in outputs.items()})
            result = verify_answer(reference, answer, conventions, request)
            measurements.add_verification(row, result, conventions, description)


def measure_problems(count, seed, solvers=CORRECT_SOLVERS, solver_count=None):
    """The cross-check against mpmath is skipped, since it would take most of the time."""
    measurements = Measurements()
    with (
        mock.patch("kpca_audit.verification.reference.cross_check_reference"),
        warnings.catch_warnings(action="ignore"),
    ):
        for index in range(count):
            measure_problem(measurements, seed, index, solvers, solver_count)
    return measurements


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=400, help="the number of problems")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--solver-count", type=int, help="the number of solvers for each problem; by default all")
    parser.add_argument("--other-solvers", action="store_true", help="measure the solvers with known defects")
    options = parser.parse_args()
    selected_solvers = OTHER_SOLVERS if options.other_solvers else CORRECT_SOLVERS
    print(measure_problems(options.count, options.seed, selected_solvers, options.solver_count).format_report())
