import numpy as np
import pytest


@pytest.fixture
def tied_claims():
    """Many small sets of labels and scores, from all tied to none."""
    rng, cases = np.random.default_rng(0), []
    for _ in range(40):
        labels = np.append(rng.random(rng.integers(1, 300)) < rng.uniform(0.1, 0.9), [True, False])
        cases.append((labels, (rng.normal(size=len(labels)) + labels * rng.uniform(0, 3)).round(rng.integers(-1, 5))))
    return cases


@pytest.fixture
def population():
    """Draws (labels, scores, people, claimed) from a world in which some people are harder than others."""

    def draw(people, claims, seed):
        rng = np.random.default_rng(seed)
        claimed = rng.integers(people, size=claims)
        true = np.where(rng.random(claims) < 0.2, claimed, rng.integers(people, size=claims))
        ease, typical = rng.normal(2.5, 0.6, people), rng.normal(0, 0.3, people)
        means = np.where(true == claimed, ease[true], typical[true] + typical[claimed])
        return true == claimed, rng.normal(means), true, claimed

    return draw
