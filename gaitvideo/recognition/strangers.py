"""How often `identify` would name a stranger, measured on labelled clips."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from eval import mean_interval, subject_folds
from eval.matching.gallery import Recordings
from gaitvideo.recognition.matching import Matcher
from gaitvideo.recognition.projection import compact
from gaitvideo.recognition.protocols import ProtocolFold
from gaitvideo.signatures.settings import Settings

# These limits keep the time constant for a large data set.
MAX_PEOPLE, MAX_CLIPS_EACH, MAX_PROBES = 20, 12, 200
RATES = {
    "named_rightly": "Enrolled, named rightly",
    "named_wrongly": "Enrolled, named wrongly",
    "strangers_named": "Strangers given a name",
}


@dataclass(frozen=True, eq=False)
class OpenSet:
    """The decisions of `identify`'s rule on probes of enrolled people and of strangers.

    Attributes:
        people_enrolled: The fewest and the most people in a gallery.
        true: The true name of each probe.
        is_enrolled: Whether each probe's person was enrolled.
        named: The name that each probe was given, or "" for unknown.
    """

    people_enrolled: tuple[int, int]
    true: np.ndarray
    is_enrolled: np.ndarray
    named: np.ndarray

    @cached_property
    def rates(self) -> dict[str, tuple[float, tuple[float, float]]]:
        """The rates `named_rightly`, `named_wrongly` and `strangers_named` in percent, each with its 95% interval."""
        right, given = self.named == self.true, self.named != ""
        counted = {
            "named_rightly": (right, self.is_enrolled),
            "named_wrongly": (given & ~right, self.is_enrolled),
            "strangers_named": (given, ~self.is_enrolled),
        }
        return {
            key: (100 * float(events[among].mean()), mean_interval(100.0 * events[among], self.true[among]))
            for key, (events, among) in counted.items()
        }

    def as_dict(self) -> dict[str, Any]:
        return {
            **{key: rate for key, (rate, _) in self.rates.items()},
            "intervals": {key: interval for key, (_, interval) in self.rates.items()},
            "people_enrolled": self.people_enrolled,
            "enrolled_probes": int(self.is_enrolled.sum()),
            "stranger_probes": int((~self.is_enrolled).sum()),
        }


def _evenly_spaced(indices: np.ndarray, most: int) -> np.ndarray:
    return indices if len(indices) <= most else indices[np.linspace(0, len(indices) - 1, most).astype(int)]


def _choose_probes(probes: np.ndarray, is_enrolled: np.ndarray, has_signature: np.ndarray) -> np.ndarray:
    """Keep an enrolled person's failed probe, which counts as not named, but leave out a stranger's."""
    groups = probes[is_enrolled], probes[~is_enrolled & has_signature]
    return np.concatenate([_evenly_spaced(group, MAX_PROBES) for group in groups])


def _names_given(
    settings: Settings, subjects: list[str], gallery: np.ndarray, probes: np.ndarray, spreads: np.ndarray
) -> list[str]:
    """Enrol the `gallery` signatures, and return the name that each probe gets, or "" for unknown."""
    # The matcher fits a dozen projections. They are much faster on short vectors, and give the same scores.
    gallery, probes = np.split(compact(np.concatenate([gallery, probes])), [len(gallery)])
    enrolled = Recordings(subjects, [""] * len(subjects), gallery)
    _, decisions = Matcher.fit(settings, enrolled, enrolled.part([])).match(probes, spreads)
    people = enrolled.people
    return [
        people[decision.person] if decision.person is not None and probe.any() else ""
        for probe, decision in zip(probes, decisions, strict=True)
    ]


def measure_open_set(
    folds: Sequence[ProtocolFold],
    subjects: np.ndarray,
    vectors: np.ndarray,
    spreads: np.ndarray,
    settings: Settings,
    seed: int,
) -> OpenSet | None:
    """In each closed-set fold, enrol half of the people and treat the others as strangers. Then swap the halves.

    A large data set gets only one gallery per fold. Returns None unless both kinds of people could be probed.
    """
    has_signature = np.asarray(vectors.any(1))
    halves = [np.unique(subjects[half]) for _, half in subject_folds(subjects, 2, seed)]
    if len(halves[0]) > MAX_PEOPLE:
        halves = [np.random.default_rng(seed).permutation(halves[0])[:MAX_PEOPLE]]
    true, is_enrolled, named, sizes = [], [], [], []
    for fold in folds:
        usable = fold.only(has_signature).gallery
        for half in halves:
            gallery = np.concatenate(
                [_evenly_spaced(usable[subjects[usable] == name], MAX_CLIPS_EACH) for name in half]
            )
            if not len(gallery):
                continue
            people = subjects[gallery]
            probes = _choose_probes(fold.probes, np.isin(subjects[fold.probes], people), has_signature[fold.probes])
            true += subjects[probes].tolist()
            is_enrolled += np.isin(subjects[probes], people).tolist()
            named += _names_given(settings, people.tolist(), vectors[gallery], vectors[probes], spreads[probes])
            sizes.append(len(set(people)))
    if len(set(is_enrolled)) < 2:
        return None
    return OpenSet((min(sizes), max(sizes)), np.array(true), np.array(is_enrolled), np.array(named))
