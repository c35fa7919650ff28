"""Recommends a method from the measured scores. Results are ordered from the simplest method to the most complex."""

from collections.abc import Callable, Sequence

from kpca_audit.commands.compare.results import MethodResult

SCORE_MARGIN = 0.02  # a simpler method is preferred unless another exceeds its score by more than this
MIN_TRUSTWORTHINESS = 0.8  # a random embedding scores about 0.5
MIN_REPORTED_DRIFT = 0.001
LINEAR_METHODS = ("pca", "mds")


def build_recommendation(results: Sequence[MethodResult]) -> list[str]:
    if not (fitted := [result for result in results if result.data]):
        return []
    selected = _select_simplest(fitted, _get_trustworthiness)
    if (best_score := max(map(_get_trustworthiness, fitted))) < MIN_TRUSTWORTHINESS:
        return [
            f"No method reaches trustworthiness {MIN_TRUSTWORTHINESS}: the best score is {best_score:.3f}, and a "
            "random embedding scores about 0.5. Try fewer columns.",
            *_describe_control(selected),
        ]
    return [
        *_describe_linear_baseline(fitted, selected),
        *_recommend_transform(fitted),
        *_recommend_visualisation(fitted, selected),
        *_describe_control(selected),
    ]


def build_headline(results: Sequence[MethodResult]) -> str:
    if not (fitted := [result for result in results if result.data]):
        return "No method produced an embedding."
    if max(map(_get_trustworthiness, fitted)) < MIN_TRUSTWORTHINESS:
        return f"No method reaches trustworthiness {MIN_TRUSTWORTHINESS}."
    headline = f"For visualisation: {_select_simplest(fitted, _get_trustworthiness).title}."
    if candidates := [result for result in fitted if result.placement]:
        headline += f" To transform new points: {_select_simplest(candidates, _get_held_out_score).title}."
    return headline


def _describe_linear_baseline(fitted: list[MethodResult], selected: MethodResult) -> list[str]:
    linear = fitted[0]
    if linear.method not in LINEAR_METHODS or not linear.data:
        return []
    scores = (
        f"It explains {linear.data.explained_variance:.0%} of the variance, "
        f"with trustworthiness {_get_trustworthiness(linear):.3f}"
    )
    if all(result.method in LINEAR_METHODS for result in fitted):
        return [f"Linear baseline: {linear.title}. {scores}. No nonlinear method was measured."]
    if selected is linear:
        return [
            f"Linear baseline: {linear.title} is sufficient. {scores}, and no method exceeds that "
            f"by more than {SCORE_MARGIN}."
        ]
    return [f"Linear baseline: {linear.title}. {scores}, but other methods preserve neighbours better."]


def _recommend_transform(fitted: list[MethodResult]) -> list[str]:
    if not (candidates := [result for result in fitted if result.placement]):
        return []
    selected = _select_simplest(candidates, _get_held_out_score)
    others = [f"{_get_held_out_score(other):.3f} for {other.title}" for other in candidates if other is not selected]
    text = f"To transform new points: {selected.title}. "
    text += f"Held-out points have trustworthiness {_get_held_out_score(selected):.3f}"
    text += f", against {', '.join(others)}." if others else "."
    if selected.placement and (drift := selected.placement.drift) >= MIN_REPORTED_DRIFT:
        text += f" A point's transform depends on its batch, by up to {drift:.1%} of the embedding's width."
    return [text]


def _recommend_visualisation(fitted: list[MethodResult], selected: MethodResult) -> list[str]:
    if selected.method in LINEAR_METHODS:
        return []
    text = f"For visualisation: {selected.title}, with trustworthiness {_get_trustworthiness(selected):.3f}."
    if selected.uses_seed:
        text += " Its cluster sizes and inter-cluster distances are not meaningful."
    correlations = {
        result.title: correlation
        for result in fitted
        if result.data and (correlation := result.data.quality.rank_correlation)
    }
    if correlations:
        best_title = max(correlations, key=lambda title: round(correlations[title], 3))
        text += f" Distances are best preserved by {best_title}, with rank correlation {correlations[best_title]:.2f}."
    return [text]


def _describe_control(selected: MethodResult) -> list[str]:
    if not selected.control:
        return []
    score = selected.control.quality.trustworthiness
    return [
        f"A high score is no evidence of groups: {selected.title} scores {score:.3f} on the negative control. "
        "To test for groups, use kpca-audit sweep."
    ]


def _select_simplest(results: list[MethodResult], get_score: Callable[[MethodResult], float]) -> MethodResult:
    """Return the first method within SCORE_MARGIN of the best score, at its best setting."""
    best_score = max(map(get_score, results))
    method = next(result.method for result in results if get_score(result) >= best_score - SCORE_MARGIN)
    return max((result for result in results if result.method == method), key=get_score)


def _get_trustworthiness(result: MethodResult) -> float:
    assert result.data
    return result.data.quality.trustworthiness


def _get_held_out_score(result: MethodResult) -> float:
    assert result.placement
    return result.placement.trustworthiness
