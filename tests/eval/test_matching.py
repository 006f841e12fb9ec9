import numpy as np
import pytest

from eval import eer
from eval.matching import cohort as cohorts
from eval.matching.backend import Backend, Scoring, cannot_be_judged
from eval.matching.claims import Claims, claims_among
from eval.matching.rivals import RIVAL_SHARE, GalleryWhitening, rival_penalties
from eval.matching.vectors import unit
from eval.matching.whitening import Whitening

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


def test_the_difference_of_two_feet_cancels_their_shoes():
    rng = np.random.default_rng(0)

    def in_shoes(people):
        """Each person has four shoes of five samples. A shoe adds the same to both feet, in every direction."""
        owners, shoes = np.arange(20 * people) // 20, np.arange(20 * people) // 5
        feet = rng.normal(size=(people, 2, 20))[owners] + 3 * rng.normal(size=(4 * people, 1, 20))[shoes]
        return (feet + 0.3 * rng.normal(size=feet.shape)).reshape(len(owners), -1).astype("f"), owners, shoes % 4

    (training, trained, shoes), (tested, owners, _) = in_shoes(40), in_shoes(10)
    (claims, labels), backend = everyone_against_everyone(owners), Backend.fit(training, trained, 2, shoes)
    rows = backend.transform(tested)
    paired, plain = (
        one.scores(own, own, claims, [WHITENED])[WHITENED]
        for one, own in ((backend, rows), (Backend(None, tested), unit(tested)))
    )
    assert eer(labels, paired) < 5 and eer(labels, plain) > 25


def test_what_differs_between_conditions_is_shrunk_more_than_other_noise():
    rng = np.random.default_rng(0)
    owners, shoes = np.arange(4000) // 100, np.arange(4000) // 25
    samples = np.column_stack([rng.normal(size=160)[shoes], 1.2 * rng.normal(size=4000)]).astype("f")
    largest = [Backend.fit(samples, owners, 1, given).whitening.axes[:, -1] for given in (None, shoes % 4)]
    assert abs(largest[0][1]) > 0.99 and abs(largest[1][0]) > 0.99


def test_plda_finds_the_one_feature_that_differs_between_people():
    rng = np.random.default_rng(0)

    def measured(people):
        owners = np.arange(20 * people) // 20
        noise = rng.normal(size=(len(owners), 3)) * [0.3, 1, 0]
        return (noise + [5, 0, 0] * rng.normal(size=(people, 1))[owners]).astype("f"), owners

    backend, (tested, owners) = Backend.fit(*measured(60)), measured(30)
    (claims, labels), tested = everyone_against_everyone(owners), backend.transform(tested)
    found = backend.scores(tested, tested, claims, [Scoring(plda=True), WHITENED])
    assert eer(labels, found[Scoring(plda=True)]) < 10 < 20 < eer(labels, found[WHITENED])


def test_the_gallery_whitening_parts_people_who_share_a_direction():
    shared = unit(np.eye(8)[:4] + 1.5 * np.eye(8)[7])
    prototypes = np.vstack([shared, np.eye(8)[4:6]])
    parted = GalleryWhitening(prototypes)(prototypes)
    assert prototypes[0] @ prototypes[1] > 0.69 and parted[0] @ parted[1] < 0.45
    assert parted[4:] == pytest.approx(prototypes[4:])


def test_only_present_rivals_of_the_same_side_lower_a_score():
    scores, sides = np.array([[5.0, 3, 2, 9], [-1, -2, -3, -4]]), np.array([0, 0, 0, 1])
    probe, target, absent = np.array([[0, 0, 0, 0, 1], [0, 1, 1, 3, 0], [-1, -1, 0, -1, -1]])
    penalties = rival_penalties(scores, Claims([], probe, target, absent), np.arange(4), sides)
    assert penalties == pytest.approx(RIVAL_SHARE * np.array([3, 5, 2, 0, 0]))


def test_a_person_who_enrols_again_is_not_their_own_rival():
    rng = np.random.default_rng(0)
    backend, (tested, owners) = Backend.fit(*people_of(rng, 30)), people_of(rng, 10)
    tested, how = backend.transform(tested), Scoring(0.01, rivals=True)
    adapted = backend.adapt(tested, everyone_against_everyone(owners)[0].enrolments)
    first, again = (
        adapted.scores(tested, tested, Claims([rows], np.arange(70, 80), np.zeros(10, int)), [how])[how].mean()
        for rows in (np.arange(60, 65), np.arange(65, 70))
    )
    assert again == pytest.approx(first, abs=0.08)


def test_one_foot_of_a_pair_does_not_depend_on_the_other():
    rng = np.random.default_rng(0)
    pairs = (rng.normal(size=(60, 2, 8)) + rng.normal(size=(2, 8))).astype(np.float32)
    whitening, sides = Whitening.fit(pairs.reshape(60, -1), np.arange(60) // 6, parts=2), np.arange(60) % 2
    both_alike = (pairs - whitening.mean)[np.arange(60), sides][:, None] + whitening.mean
    assert np.allclose(
        whitening.one_foot(whitening.transform(pairs), sides), whitening.transform(both_alike), atol=1e-4
    )
