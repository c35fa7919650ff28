"""The arrays of each computation stage, from a recording or from the transcription, and their distance in ulps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from kpca_cases import protocol
from kpca_cases.errors import InputError, Refused, Unsupported
from kpca_cases.problems import Answer, Array, KernelPCAProblem, Problem
from kpca_cases.recordings import Recording
from kpca_implementations.ix import answers
from kpca_implementations.ix.model import KernelPca

Stages = dict[str, Array] | str  # a string is the message of a refusal

STAGE_NAMES = ("row_means", "grand_mean", "eigenvalues", "eigenvectors", "scores", "alphas", "new_scores")  # in order


@dataclass(frozen=True)
class Difference:
    """One stage that differs. `ulps` is None for a refusal, a shape mismatch or a NaN, which have no distance."""

    stage: str
    element_count: int
    ulps: int | None
    recorded: str
    transcribed: str


def run_transcription(problem: Problem, model_factory: Callable[..., KernelPca] = KernelPca) -> Stages:
    runners: dict[str, Callable[[Any], dict[str, Array]]] = {
        "kpca": partial(_fit_stages, model_factory),
        "eigen": lambda eigenproblem: _get_answer_stages(answers.solve_eigenproblem(eigenproblem)),
    }
    try:
        return runners[problem.kind](problem)
    except (Refused, Unsupported) as refusal:
        return str(refusal)


def _fit_stages(model_factory: Callable[..., KernelPca], problem: KernelPCAProblem) -> dict[str, Array]:
    model, answer = answers.fit_model(problem, model_factory)
    state = {"row_means": model.row_means, "grand_mean": np.array(model.grand_mean), "alphas": model.alphas}
    return _get_answer_stages(answer) | state


def decode_stages(recording: Recording) -> Stages:
    try:
        answer = protocol.decode_answer(recording.answer, recording.problem)
        state = {key: protocol.decode_array(value, key) for key, value in recording.state.items() if key in STAGE_NAMES}
    except (Refused, Unsupported) as refusal:
        return str(refusal)
    except InputError as error:
        raise InputError(f"recording {recording.id!r}: {error}") from error
    return state | _get_answer_stages(answer)


def find_unknown_keys(recordings: Sequence[Recording]) -> list[str]:
    """Keys that the protocol ignores. They are reported because one may be a misspelt stage name."""
    keys = {key for recording in recordings for key in (*recording.answer, *recording.state)}
    return sorted(keys - {*STAGE_NAMES, "seconds", "notes", "error", "unsupported"})


def compare_stages(recorded: Stages, transcribed: Stages) -> list[Difference]:
    """The differences in computation order. A stage that was not recorded is skipped."""
    if isinstance(recorded, str) or isinstance(transcribed, str):
        labels = [stages if isinstance(stages, str) else "an answer" for stages in (recorded, transcribed)]
        return [] if recorded == transcribed else [Difference("refusal", 1, None, *labels)]
    common_names = [name for name in STAGE_NAMES if name in recorded and name in transcribed]
    return list(filter(None, (_compare_arrays(name, recorded[name], transcribed[name]) for name in common_names)))


def _get_answer_stages(answer: Answer) -> dict[str, Array]:
    arrays = {
        "eigenvalues": answer.eigenvalues,
        "eigenvectors": answer.eigenvectors,
        "scores": answer.scores,
        "new_scores": answer.new_scores,
    }
    return {name: array for name, array in arrays.items() if array is not None}


def _compare_arrays(stage: str, recorded: Array, transcribed: Array) -> Difference | None:
    if recorded.size == transcribed.size == 0:
        return None
    if recorded.squeeze().shape != transcribed.squeeze().shape:
        return Difference(stage, recorded.size, None, f"shape {recorded.shape}", f"shape {transcribed.shape}")
    recorded, transcribed = recorded.ravel(), transcribed.ravel()
    both_nan_mask = np.isnan(recorded) & np.isnan(transcribed)
    indices = np.flatnonzero((recorded.view(np.int64) != transcribed.view(np.int64)) & ~both_nan_mask)
    if not len(indices):
        return None
    ulps = {int(i): abs(_get_ordinal(recorded[i]) - _get_ordinal(transcribed[i])) for i in indices}
    nan_indices = indices[np.isnan(recorded[indices]) | np.isnan(transcribed[indices])]
    index = nan_indices[0] if len(nan_indices) else max(ulps, key=ulps.__getitem__)
    distance = None if len(nan_indices) else ulps[index]
    return Difference(stage, len(indices), distance, repr(float(recorded[index])), repr(float(transcribed[index])))


def _get_ordinal(number: np.float64) -> int:
    """The index of `number` in the ordered sequence of all float64 values, where −0 directly precedes 0."""
    bits = int(number.view(np.int64))
    return bits if bits >= 0 else ~(bits + 2**63)
