import math

import numpy as np
import pytest

from eval.matching.gallery import Recordings
from eval.matching.open_set import OpenSetRule, is_comparable, stranger_score_limit
from eval.matching.vectors import unit

SIZE = 60


def population(rng, people, each, noise=0.15, places=None, spread=0.3):
    """People around a common mean. `places` gives each person's place, which moves everyone in it alike."""
    person = np.repeat(np.arange(people), each)
    vectors = spread * rng.normal(size=(people, SIZE))[person] + noise * rng.normal(size=(len(person), SIZE))
    if places is not None:
        vectors += 0.8 * np.random.default_rng(0).normal(size=(10, SIZE))[np.asarray(places)[person]]
    return Recordings([f"p{one:03}" for one in person], [""] * len(person), 1 + vectors)


def decide(enrolled, probes, ceiling=0.35, background=None, score_limit=math.inf):
    cosines, people = unit(probes) @ unit(enrolled.vectors).T, np.array(enrolled.subjects)
    scores = np.column_stack([cosines[:, people == name].max(1) for name in enrolled.people])
    return OpenSetRule(enrolled, background, ceiling, score_limit).decide(probes, scores), scores


def on_a_circle(**angles):
    names = [name for name, own in angles.items() for _ in own]
    turns = np.concatenate(list(angles.values()))
    return Recordings(names, names, np.column_stack([np.cos(turns), np.sin(turns)]))


def named(enrolled, angles, **options):
    return [decision.person for decision in decide(enrolled, on_a_circle(x=angles).vectors, **options)[0]]


@pytest.mark.parametrize("people", [1, 2, 4, 10])
@pytest.mark.parametrize("each", [2, 3, 12])
@pytest.mark.parametrize("apart", [False, True])
def test_strangers_are_turned_away_even_under_a_ceiling_that_is_far_too_high(people, each, apart):
    rng, places = np.random.default_rng([people, each]), np.arange(people) * apart
    everyone = population(rng, people, each + 5, places=places)
    is_probe = np.arange(len(everyone)) % (each + 5) >= each
    enrolled, probes = everyone.part(np.flatnonzero(~is_probe)), everyone.part(np.flatnonzero(is_probe))
    strangers = population(rng, 100, 1, places=rng.choice(places, 100))
    assert np.mean([one.person is not None for one in decide(enrolled, strangers.vectors, 2)[0]]) <= 0.05
    given = [one.person for one in decide(enrolled, probes.vectors, 2)[0]]
    assert np.mean(np.array(given) == np.repeat(np.arange(people), 5)) >= 0.8


def test_each_limit_by_hand():
    assert named(on_a_circle(a=[0]), [0.28, 0.31]) == [0, None]  # 0.85 of the ceiling
    assert named(on_a_circle(a=[0, 0.1]), [0.21, 0.23]) == [0, None]  # 1.2 of the person's own variation
    assert named(on_a_circle(a=[0, 1.5]), [-0.34, -0.36]) == [0, None]  # the ceiling
    assert named(on_a_circle(a=[0], b=[0.2]), [-0.19, -0.21]) == [0, None]  # the gap to b
    assert named(on_a_circle(a=[0], b=[0.2]), [0.085, 0.095, 0.12]) == [0, None, 1]  # 0.8 of the distance to the other
    assert named(on_a_circle(a=[0], b=[2, 2.1]), [0.11, 0.13]) == [0, None]  # b's variation stands in for a's
    assert named(on_a_circle(a=[0]), [-0.21, 0.2], background=on_a_circle(z=[0.2])) == [None, None]


def test_a_mean_of_several_recordings_must_come_nearer():
    rule = OpenSetRule(on_a_circle(a=[0, 1.5]), None, 0.5)
    decisions = rule.decide(on_a_circle(x=[-0.42, -0.42, -0.38]).vectors, np.ones((3, 1)), [0, 0.3, 0.3])
    assert [decision.person for decision in decisions] == [0, None, 0]


def test_an_enrolled_recording_is_named_even_without_a_ceiling():
    assert named(on_a_circle(a=[0], b=[1]), [1, 0.05], ceiling=0) == [1, None]


def test_a_high_score_counts_only_within_the_extent_of_the_persons_recordings():
    assert named(on_a_circle(a=[0, 1]), [-0.6, -1.2], score_limit=0) == [0, None]
    assert named(on_a_circle(a=[0, 0.1]), [-0.13, -0.15], score_limit=0) == [0, None]
    assert named(on_a_circle(a=[0, 1]), [-0.6], score_limit=0.9) == [None]


@pytest.mark.parametrize("seed", range(5))
def test_the_threshold_agrees_with_the_decision_and_scale_does_not_matter(seed):
    everyone = population(np.random.default_rng(seed), 8, 4, noise=0.2)
    enrolled = everyone.part(row for row in range(20) if row % 4)
    decisions, scores = decide(enrolled, everyone.vectors, score_limit=0.96)
    assert {one.person is None for one in decisions} == {True, False}
    for one, row in zip(decisions, scores, strict=True):
        assert row.max() <= one.threshold if one.person is None else row[one.person] > one.threshold
    scaled = decide(
        Recordings(enrolled.subjects, enrolled.sources, 9 * enrolled.vectors), everyone.vectors / 9, 0.35, None, 0.96
    )
    assert [one.person for one in scaled[0]] == [one.person for one in decisions]


@pytest.mark.parametrize("people", [6, 10, 50])
def test_the_score_limit_holds_for_new_people(people):
    rng, person = np.random.default_rng(people), np.repeat(np.arange(people), 5)
    limits = [stranger_score_limit(rng.normal(size=people)[person], person) for _ in range(300)]
    assert np.mean(rng.normal(size=(100, 300)) > limits) < 0.015 and np.median(limits) < 4.5


def test_five_people_give_no_score_limit():
    assert stranger_score_limit(np.arange(500.0), np.arange(500) % 5) == math.inf


def test_background_from_another_place_does_not_play_strangers():
    rng = np.random.default_rng(0)
    enrolled, here, there = (population(rng, 6, 3, places=[place] * 6) for place in (0, 0, 1))
    assert is_comparable(enrolled, here) and not is_comparable(enrolled, there)
    assert not is_comparable(enrolled, here.part(range(3)))
