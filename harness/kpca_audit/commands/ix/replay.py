"""Replays recordings bit for bit, and attributes each mismatch to the C library or to the transcription."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from kpca_audit.commands.ix.stages import Difference, Stages, compare_stages, decode_stages, run_transcription
from kpca_cases.kernels import Kernel
from kpca_cases.problems import Array
from kpca_cases.progress import track_progress
from kpca_cases.recordings import Recording, read_recordings
from kpca_implementations.ix import arithmetic
from kpca_implementations.ix.model import KernelPca

Cause = Literal["transcription", "C library"]

RECORDED_LIBM_FINGERPRINT = "283f14b7ffae89e9"  # of the C library that reproduces the shipped recordings
LIBM_REASON = "the difference is consistent with 1 ulp of error in each exp or pow, and the controls are reproduced"
SINGLE_SCORE_REASON = "only one value differs, and no other recording indicates a different C library"
TRIAL_COUNT = 16
TRIAL_SAFETY_FACTOR = 8  # multiplies the largest difference in the trials
MIN_TRUNCATED_COUNT = 4  # this many differing values are unlikely to all have 15 digits by chance
MAX_TRUNCATION_ULPS = 2**43  # about three equal leading digits


@dataclass(frozen=True)
class Mismatch:
    id: str
    first_difference: Difference
    cause: Cause
    reason: str


def replay_recordings(recordings: Sequence[Recording]) -> list[Mismatch]:
    failures = [
        (recording, differences)
        for recording in track_progress(recordings, "Replaying recordings", len(recordings))
        if (differences := _find_differences(recording))
    ]
    controls_match = bool(failures) and _are_controls_reproduced()
    reasons = [_explain_mismatch(recording, differences, controls_match) for recording, differences in failures]
    if LIBM_REASON in reasons:  # a C library that is known to differ can also change a single new score
        reasons = [LIBM_REASON if reason == SINGLE_SCORE_REASON else reason for reason in reasons]
    return [
        Mismatch(recording.id, differences[0], "C library" if reason == LIBM_REASON else "transcription", reason)
        for (recording, differences), reason in zip(failures, reasons, strict=True)
    ]


def compute_libm_fingerprint() -> str:
    """A digest of the C library's exp and pow. Libraries differ on about one argument in a thousand, or more."""
    x, y = np.arange(1, 301.0)[:, None] / 61, np.arange(1, 301.0)[:, None] / 67
    kernel_codes = (arithmetic.RBF, arithmetic.POLYNOMIAL)
    values = np.array([arithmetic.compute_kernel(x, y, code, 1.0, 2.5, 1.0) for code in kernel_codes])
    return hashlib.sha256(values.astype("<f8").tobytes()).hexdigest()[:16]


def _find_differences(recording: Recording) -> list[Difference]:
    return compare_stages(decode_stages(recording), run_transcription(recording.problem))


def _uses_libm(recording: Recording) -> bool:
    return (kernel := recording.problem.inputs.get("kernel")) is not None and kernel.name in ("rbf", "polynomial")


def _are_controls_reproduced() -> bool:
    """The controls are the shipped recordings without exp and pow, or all of them if the fingerprint matches."""
    is_same_libm = compute_libm_fingerprint() == RECORDED_LIBM_FINGERPRINT
    controls = [recording for recording in read_recordings() if is_same_libm or not _uses_libm(recording)]
    return not any(map(_find_differences, controls))


def _explain_mismatch(recording: Recording, differences: Sequence[Difference], controls_match: bool) -> str:
    """The first reason that rules out a different C library, or `LIBM_REASON` if there is none."""
    is_close = all(difference.ulps is not None and difference.ulps < MAX_TRUNCATION_ULPS for difference in differences)
    element_count = sum(difference.element_count for difference in differences)
    if is_close and element_count >= MIN_TRUNCATED_COUNT and _is_truncated(decode_stages(recording)):
        return "all recorded values have at most 15 digits; 17 are required"
    if not _uses_libm(recording):
        return "this problem calls neither exp nor pow"
    if not controls_match:
        return "shipped control recordings, which the C library cannot affect, also differ"
    if differences[0].ulps is None:
        return "rounding does not change a refusal, a shape or a NaN"
    if not _is_within_libm_error(recording, differences):
        return "the difference is larger than 1 ulp of error in each exp or pow can cause"
    if len(differences) > 1 or element_count > 1:
        return LIBM_REASON
    if differences[0].stage == "new_scores":
        return SINGLE_SCORE_REASON
    return "only one value differs; a different kernel matrix would change several"


def _is_truncated(stages: Stages) -> bool:
    return isinstance(stages, dict) and all(float(f"{x:.15g}") == x for array in stages.values() for x in array.flat)


def _is_within_libm_error(recording: Recording, differences: Sequence[Difference]) -> bool:
    recorded, transcribed = decode_stages(recording), run_transcription(recording.problem)
    trials = [
        run_transcription(recording.problem, partial(_PerturbedKernelPca, seed=seed)) for seed in range(TRIAL_COUNT)
    ]
    assert isinstance(recorded, dict)
    assert isinstance(transcribed, dict)
    signed_stages = [name for name in ("scores", "alphas", "new_scores") if name in recorded and name in transcribed]

    def compute_distance(stages: dict[str, Array], stage: str) -> float:
        """A rounding difference may flip a component's sign, but only in all signed stages together."""
        arrays = {name: stages[name].reshape(transcribed[name].shape) for name in (stage, *signed_stages)}
        inner_products = sum(np.nansum(arrays[name] * transcribed[name], axis=0) for name in signed_stages)
        signs = np.where(inner_products < 0, -1, 1) if stage in signed_stages else 1
        return float(np.nan_to_num(np.abs(signs * arrays[stage] - transcribed[stage])).max())

    def compute_tolerance(stage: str) -> float:
        distances = (compute_distance(trial, stage) for trial in trials if isinstance(trial, dict))
        return TRIAL_SAFETY_FACTOR * max(distances, default=0)

    return all(difference.ulps is not None for difference in differences) and all(
        compute_distance(recorded, difference.stage) <= compute_tolerance(difference.stage)
        for difference in differences
    )


class _PerturbedKernelPca(KernelPca):
    """IX with each distinct kernel value perturbed at random by at most one ulp."""

    def __init__(self, components: int, kernel: Kernel, seed: int) -> None:
        super().__init__(components, kernel)
        self.rng = np.random.default_rng(seed)

    def compute_kernel(self, points: Array) -> Array:
        values, indices = np.unique(super().compute_kernel(points), return_inverse=True)
        perturbed = values + self.rng.integers(-1, 2, len(values)) * np.nan_to_num(np.spacing(values))
        return np.asarray(perturbed[indices].reshape(len(points), len(self.points)))
