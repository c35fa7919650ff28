"""The replay detects mismatches and attributes mismatch to the transcription or the C library."""

import copy
import json
from dataclasses import replace

import numpy as np
import pytest

from kpca_audit.commands.ix import replay as replay_module
from kpca_audit.commands.ix.replay import replay_recordings
from kpca_audit.commands.ix.stages import compare_stages, run_transcription
from kpca_cases.errors import InputError
from kpca_cases.recordings import read_recordings
from kpca_implementations.ix import arithmetic, jacobi, model

SMALL_RECORDINGS = {recording.id: recording for recording in read_recordings() if recording.problem.size <= 50}


@pytest.fixture(autouse=True)
def use_small_controls(monkeypatch):
    monkeypatch.setattr(replay_module, "read_recordings", SMALL_RECORDINGS.values)


def regenerate_recording(recording):
    """Replace the recorded stages with the transcription's current output."""
    stages = run_transcription(recording.problem)
    if isinstance(stages, str):
        return recording
    fields = {key: value.tolist() for key, value in stages.items()}
    return replace(recording, answer=fields, state={key: fields[key] for key in recording.state})


def perturb_recording(recording, stage, factor=None):
    perturbed = copy.deepcopy(regenerate_recording(recording))
    stages = perturbed.state if stage in perturbed.state else perturbed.answer
    values = np.array(stages[stage])
    if factor:
        values *= factor
    else:
        values.flat[0] = np.nextafter(values.flat[0], np.inf)
    perturbed.answer[stage] = stages[stage] = values.tolist()
    return perturbed


def patch_libm(monkeypatch):
    """Simulate a C library whose exp and pow are one ulp higher for about one argument in sixteen."""
    original_compute_kernel = arithmetic.compute_kernel

    def compute_kernel(x, y, kind, *parameters):
        values = original_compute_kernel(x, y, kind, *parameters)
        perturbation_mask = (values.view(np.int64) % 16 == 5) & (kind != arithmetic.LINEAR)
        return np.where(perturbation_mask, np.nextafter(values, np.inf), values)

    monkeypatch.setattr(arithmetic, "compute_kernel", compute_kernel)


def test_changed_summation_order_is_detected_at_row_means(monkeypatch):
    monkeypatch.setattr(arithmetic, "compute_interleaved_sum", arithmetic.compute_sequential_sum)
    mismatches = {mismatch.id: mismatch for mismatch in replay_recordings(list(SMALL_RECORDINGS.values()))}
    assert mismatches["gauss-33x2/linear"].first_difference.stage == "row_means"
    assert {mismatch.cause for mismatch in mismatches.values()} == {"transcription"}


@pytest.mark.parametrize("factor", [0.1, 10])
@pytest.mark.parametrize(
    ("module", "name"),
    [(jacobi, "CONVERGENCE_TOLERANCE"), (jacobi, "ROTATION_THRESHOLD"), (model, "NORMALISATION_THRESHOLD")],
)
def test_changed_solver_tolerance_is_detected(monkeypatch, module, name, factor):
    monkeypatch.setattr(module, name, getattr(module, name) * factor)
    assert {mismatch.cause for mismatch in replay_recordings(list(SMALL_RECORDINGS.values()))} == {"transcription"}


@pytest.mark.parametrize("recording_id", ["three/linear", "gauss-9x9/rbf"])
@pytest.mark.parametrize("stage", ["row_means", "grand_mean", "eigenvalues", "scores", "alphas", "new_scores"])
def test_one_ulp_change_is_detected_at_its_stage(recording_id, stage):
    (mismatch,) = replay_recordings([perturb_recording(SMALL_RECORDINGS[recording_id], stage)])
    assert (mismatch.first_difference.stage, mismatch.first_difference.ulps, mismatch.cause) == (
        stage,
        1,
        "transcription",
    )


def test_large_difference_is_attributed_to_transcription():
    (mismatch,) = replay_recordings([perturb_recording(SMALL_RECORDINGS["gauss-9x9/rbf"], "scores", 1 + 1e-9)])
    assert (mismatch.cause, "larger" in mismatch.reason) == ("transcription", True)


def test_sign_flip_in_single_stage_is_attributed_to_transcription():
    (mismatch,) = replay_recordings([perturb_recording(SMALL_RECORDINGS["gauss-9x9/rbf"], "scores", -1)])
    assert mismatch.cause == "transcription"


def test_15_digit_values_are_reported_as_truncated():
    recording = regenerate_recording(SMALL_RECORDINGS["gauss-9x9/rbf"])
    truncated_answer = json.loads(json.dumps(recording.answer), parse_float=lambda text: float(f"{float(text):.15g}"))
    (mismatch,) = replay_recordings([replace(recording, answer=truncated_answer, state={})])
    assert (mismatch.cause, "15 digits" in mismatch.reason) == ("transcription", True)


def test_incorrect_short_values_are_not_reported_as_truncated():
    recording = SMALL_RECORDINGS["gauss-9x9/rbf"]
    (mismatch,) = replay_recordings(
        [replace(recording, answer={"scores": np.zeros_like(recording.answer["scores"]).tolist()}, state={})]
    )
    assert (mismatch.cause, "larger" in mismatch.reason) == ("transcription", True)


def test_different_local_libm_is_attributed_to_c_library(monkeypatch):
    patch_libm(monkeypatch)
    causes = [mismatch.cause for mismatch in replay_recordings(list(SMALL_RECORDINGS.values()))]
    assert len(causes) > 20
    assert set(causes) == {"C library"}


def test_different_recorded_libm_is_attributed_to_c_library(monkeypatch):
    with monkeypatch.context() as patch:
        patch_libm(patch)
        recordings = [regenerate_recording(recording) for recording in SMALL_RECORDINGS.values()]
    assert {mismatch.cause for mismatch in replay_recordings(recordings)} == {"C library"}


def test_kernel_error_with_matching_fingerprint_is_attributed_to_transcription(monkeypatch):
    fingerprint = replay_module.compute_libm_fingerprint()
    patch_libm(monkeypatch)
    monkeypatch.setattr(replay_module, "compute_libm_fingerprint", lambda: fingerprint)
    monkeypatch.setattr(replay_module, "RECORDED_LIBM_FINGERPRINT", fingerprint)
    assert {mismatch.cause for mismatch in replay_recordings(list(SMALL_RECORDINGS.values()))} == {"transcription"}


@pytest.mark.parametrize(
    ("recorded", "transcribed", "ulps"),
    [(np.nan, -np.nan, []), (-0.0, 0.0, [1]), (-5e-324, 5e-324, [3]), (1.0, np.nan, [None]), (-1.0, -2.0, [2**52])],
)
def test_ulp_distance_uses_bit_patterns(recorded, transcribed, ulps):
    assert [
        difference.ulps
        for difference in compare_stages({"scores": np.array([recorded])}, {"scores": np.array([transcribed])})
    ] == ulps


@pytest.mark.parametrize(
    ("recording_id", "answer", "stage"),
    [
        ("three/linear", {"error": "EmptyInput"}, "refusal"),
        ("refused/n-components", {"error": "EmptyInput"}, "refusal"),
        ("three/linear", {"scores": [[1.0, 2.0]]}, "scores"),
    ],
)
def test_refusal_or_shape_mismatch_has_no_ulp_distance(recording_id, answer, stage):
    (mismatch,) = replay_recordings([replace(SMALL_RECORDINGS[recording_id], answer=answer)])
    assert (mismatch.first_difference.stage, mismatch.first_difference.ulps) == (stage, None)


def test_invalid_answer_raises_input_error_with_recording_id():
    with pytest.raises(InputError, match=r"three/linear.*scores"):
        replay_recordings([replace(SMALL_RECORDINGS["three/linear"], answer={})])
