import numpy as np
import pytest

from eval import eer
from eval.matching import cohort as cohorts
from eval.matching.backend import Backend, Scoring, cannot_be_judged
from eval.matching.claims import Claims, claims_among
from eval.matching.vectors import unit

WHITENED = Scoring(0.01)


def people_of(rng, people, offset=0.0):
    """Twenty samples per person. Two loud directions hide who it is."""
    owners = np.arange(20 * people) // 20
    noise = rng.normal(size=(len(owners), 30)) * ([9] * 2 + [0.5] * 28)
    return (rng.normal(size=(people, 30))[owners] + noise + offset).astype("f"), owners


def everyone_against_everyone(owners):
    enrolments = [np.flatnonzero(owners == person)[:5] for person in np.unique(owners)]
    probes = np.setdiff1d(np.arange(len(owners)), np.concatenate(enrolments))
    claims = Claims(enrolments, probes.repeat(len(enrolments)), np.tile(np.arange(len(enrolments)), len(probes)))
    return claims, owners[claims.probe] == claims.target


@pytest.mark.parametrize("cohort_size", [40, 5000])
def test_every_score_follows_its_definition(monkeypatch, cohort_size):
    monkeypatch.setattr(cohorts, "COSINES_PER_PASS", 3 * cohort_size)
    monkeypatch.setattr(cohorts, "COHORT_BLOCK", 1500)
    rng = np.random.default_rng(0)
    references, probes, cohort = (unit(rng.normal(size=(n, 8)).astype("f")) for n in (5, 7, cohort_size))
    claims = Claims([np.array([0, 3]), np.array([1, 2, 4])], rng.permutation(7), rng.integers(2, size=7))
    scorings = [Scoring(None, k, pool) for k in (None, 5, 9) for pool in ("prototype", "mean", "max")]
    found = Backend(None, cohort).scores(references, probes, claims, scorings)

    def score(probe, reference, k):
        tops = [np.sort(cohort @ side)[-k:] for side in (probe, reference)] if k else []
        return np.mean([(probe @ reference - top.mean()) / (top.std() + 1e-6) for top in tops] or probe @ reference)

    for claim, (probe, target) in enumerate(zip(probes[claims.probe], claims.target, strict=True)):
        own = references[claims.enrolments[target]]
        for how in scorings:
            each = [score(probe, reference, how.top_k) for reference in own]
            expected = {
                "prototype": score(probe, unit(own.mean(0)), how.top_k),
                "mean": np.mean(each),
                "max": max(each),
            }
            assert found[how][claim] == pytest.approx(expected[how.pool], rel=1e-3, abs=1e-4)


def test_whitening_removes_what_varies_within_a_person():
    rng = np.random.default_rng(0)
    backend, (tested, owners) = Backend.fit(*people_of(rng, 30)), people_of(rng, 10)
    (claims, labels), tested = everyone_against_everyone(owners), backend.transform(tested)
    found = backend.scores(tested, tested, claims, [Scoring(), WHITENED])
    assert eer(labels, found[WHITENED]) < 2 < 20 < eer(labels, found[Scoring()])


def test_adapting_removes_what_all_enrolled_people_share():
    rng = np.random.default_rng(0)
    backend, (tested, owners) = Backend.fit(*people_of(rng, 30)), people_of(rng, 15, offset=1.5 * rng.normal(size=30))
    (claims, labels), tested = everyone_against_everyone(owners), backend.transform(tested)
    adapted = [backend.adapt(tested, claims.enrolments[:people]) for people in (2, 15)]
    levels = [one.scores(tested, tested, claims, [WHITENED])[WHITENED][~labels].mean() for one in (backend, *adapted)]
    assert levels[0] > 0.5 and levels[0] > levels[1] > levels[2] and abs(levels[2]) < 0.1


def test_a_blank_reference_counts_for_nothing():
    rng = np.random.default_rng(0)
    backend, tested = Backend.fit(*people_of(rng, 9)), people_of(rng, 2)[0]
    tested[[0, 39]] = 0
    tested, ways = backend.transform(tested), [Scoring(0.1, 0.2, pool) for pool in ("prototype", "mean", "max")]
    with_blank, without = (Claims([np.arange(first, 5)], np.arange(5, 40), np.zeros(35, int)) for first in (0, 1))
    found = [backend.adapt(tested, one.enrolments).scores(tested, tested, one, ways) for one in (with_blank, without)]
    assert all(np.allclose(found[0][how], found[1][how]) for how in ways)
    assert cannot_be_judged(tested, tested, with_blank).tolist() == [False] * 34 + [True]
    assert cannot_be_judged(tested, tested, Claims([np.array([0])], np.array([9]), np.array([0]))).all()


@pytest.mark.parametrize("people", [1, 2, 7])
def test_claims_among_the_enrolled_are_all_the_impostor_claims(people):
    claims = claims_among(list(np.arange(3 * people).reshape(people, 3)))
    pairs = set(zip(claims.probe.tolist(), claims.target.tolist(), strict=True))
    assert pairs == {(row, other) for row in range(3 * people) for other in range(people) if row // 3 != other}
