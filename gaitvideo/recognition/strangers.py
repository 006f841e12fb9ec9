"""How often `identify` would name a stranger, measured on labelled clips."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from eval import mean_interval, subject_folds
from eval.matching.gallery import Recordings
from gaitvideo.recognition.matching import Matcher
from gaitvideo.recognition.protocols import Fold
from gaitvideo.signatures.settings import Settings

# These keep the cost level for a large data set.
MAX_PEOPLE, MAX_CLIPS_EACH, MAX_PROBES = 20, 12, 200
RATES = {"named_rightly": "Enrolled, named rightly", "named_wrongly": "Enrolled, named wrongly"}
RATES["strangers_named"] = "Strangers given a name"


@dataclass(frozen=True, eq=False)
class OpenSet:
    """For each probe: who it shows, whether that person was enrolled, and the name that it got, or ""."""

    people_enrolled: tuple[int, int]  # the fewest and the most
    true: np.ndarray
    is_enrolled: np.ndarray
    named: np.ndarray

    @cached_property
    def rates(self) -> dict[str, tuple[float, tuple[float, float]]]:
        """Each key of `RATES` in percent, with its 95% interval over people."""
        right, given = self.named == self.true, self.named != ""
        counted = (right, self.is_enrolled), (given & ~right, self.is_enrolled), (given, ~self.is_enrolled)
        return {
            key: (100 * float(events[among].mean()), mean_interval(100.0 * events[among], self.true[among]))
            for key, (events, among) in zip(RATES, counted, strict=True)
        }

    def as_dict(self) -> dict[str, Any]:
        return {
            **{key: rate for key, (rate, _) in self.rates.items()},
            "intervals": {key: interval for key, (_, interval) in self.rates.items()},
            "people_enrolled": self.people_enrolled,
            "enrolled_probes": int(self.is_enrolled.sum()),
            "stranger_probes": int((~self.is_enrolled).sum()),
        }


def _evenly(indices: np.ndarray, most: int) -> np.ndarray:
    return indices if len(indices) <= most else indices[np.linspace(0, len(indices) - 1, most).astype(int)]


def measure_open_set(
    folds: Sequence[Fold], subjects: np.ndarray, vectors: np.ndarray, spreads: np.ndarray, settings: Settings, seed: int
) -> OpenSet | None:
    """In each closed-set fold, half of the people are enrolled and the others are strangers; then they swap.

    An enrolled person's probe with no walk counts as not named. A stranger's is left out. None if nobody can be probed.
    """
    found, rows, sizes = np.count_nonzero(vectors, axis=1) > 0, list[tuple[str, bool, str]](), []
    halves = [np.unique(subjects[half]) for _, half in subject_folds(subjects, 2, seed)]
    if len(halves[0]) > MAX_PEOPLE:
        halves = [np.random.default_rng(seed).permutation(halves[0])[:MAX_PEOPLE]]
    for fold in folds:
        usable = fold.gallery[found[fold.gallery]]
        for half in halves:
            gallery = np.concatenate([_evenly(usable[subjects[usable] == name], MAX_CLIPS_EACH) for name in half])
            if not len(gallery):
                continue
            enrolled = Recordings(subjects[gallery].tolist(), [""] * len(gallery), vectors[gallery])
            people, is_enrolled = enrolled.people, np.isin(subjects[fold.probes], enrolled.people)
            strangers = fold.probes[~is_enrolled & found[fold.probes]]
            probes = np.concatenate([_evenly(fold.probes[is_enrolled], MAX_PROBES), _evenly(strangers, MAX_PROBES)])
            _, decisions = Matcher.fit(settings, enrolled, enrolled.part([])).match(vectors[probes], spreads[probes])
            for probe, decision in zip(probes, decisions, strict=True):
                name = people[decision.person] if found[probe] and decision.person is not None else ""
                rows.append((subjects[probe], subjects[probe] in people, name))
            sizes.append(len(people))
    if len({is_enrolled for _, is_enrolled, _ in rows}) < 2:
        return None
    return OpenSet((min(sizes), max(sizes)), *map(np.array, zip(*rows, strict=True)))
