import pytest

from kpca_audit.commands.claims.catalogue import load_published_claims
from kpca_audit.commands.claims.command import claims, recompute_claim

TOPICS = ("lesson58_swiss_roll", "lesson58_tsne", "lesson58_umap")
CLAIMS = [claim for claim in load_published_claims() if claim.topic in TOPICS and not claim.statement.unchecked]
MARKS = {None: (), "minutes": pytest.mark.slow, "umap": pytest.mark.extras}
THOROUGH_IDS = ("tsne-objective", "tsne-perplexity-tradeoff", "tsne-ranges")
EXPECTED_VERDICTS = {
    **dict.fromkeys(["swiss-kpca-partial", "swiss-tsne-unrolls", "tsne-ranges", "perplexity-quiz"], ("refuted",)),
    **dict.fromkeys(
        ["tsne-default-learning-rate", "tsne-one-iteration", "umap-parametric", "umap-distances"], ("refuted",)
    ),
    "umap-global-structure": ("varies",),
    "tsne-kl": ("varies", "refuted"),  # the stated value is at the edge of the spread, which depends on the platform
    "speed-n10000": ("holds", "refuted"),  # no test asserts a time
}


def get_marks(claim):
    return pytest.mark.thorough if claim.id in THOROUGH_IDS else MARKS[claim.statement.needs]


@pytest.mark.parametrize("claim", [pytest.param(claim, id=claim.id, marks=get_marks(claim)) for claim in CLAIMS])
def test_claim_has_expected_verdict(claim):
    assert recompute_claim(claim).verdict in EXPECTED_VERDICTS.get(claim.id, ["holds"])


def test_umap_claims_are_not_run_by_default():
    skipped_ids = [record["id"] for record in claims("umap-*").data["not_run"]]
    assert skipped_ids == [claim.id for claim in CLAIMS if claim.id.startswith("umap-")]
