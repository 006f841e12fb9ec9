"""Testing a system on a group of people: several galleries are drawn, and every other stride claims to be in each."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from baselines import PcaLda

import eval
import stepup
from eval.matching.claims import Claims, prototype_cosines
from eval.support.console import format_interval
from eval.support.tables import write_table
from stepup.data.archive import write_archive
from stepup.data.layout import PROBE, REFERENCE
from stepup.data.protocol import draw_references
from stepup.data.raw import read_strides
from stepup.data.strides import Strides
from stepup.experiment.system import System

GALLERIES_PER_GROUP = 6
# The others are strangers, who only make impostor claims.
ENROLLED_SHARE = 2 / 3

# Given a group's strides, it returns a function that scores claims among them. Zero is the threshold, if there is one.
Matcher = Callable[[Strides], Callable[[Claims], np.ndarray]]


def separate_strides(root: Path) -> Strides:
    strides = stepup.load_dataset(root).training
    return strides[strides.independent]


def draw_galleries(strides: Strides) -> Iterator[Claims]:
    for seed in range(GALLERIES_PER_GROUP):
        rng = np.random.default_rng(seed)
        people = rng.permutation(strides.people)[: round(len(strides.people) * ENROLLED_SHARE)]
        enrolments = [draw_references(strides, person, rng, turn=seed) for person in people]
        probes = np.setdiff1d(np.arange(len(strides)), np.concatenate(enrolments))
        yield Claims(enrolments, probes.repeat(len(people)), np.tile(np.arange(len(people)), len(probes)))


def write_gallery(root: Path, tested: Strides, claims: Claims) -> None:
    """`run` learns the size of the gallery from this. Its probes are only the references again."""
    references = tested[np.concatenate(claims.enrolments)]
    for part in (REFERENCE, PROBE):
        shutil.rmtree(root / part.folder, ignore_errors=True)
        write_archive(root / part.folder / part.archive, read_strides(references))
        columns = {"Index": range(len(references)), part.person_column: references.person.tolist()}
        write_table(root / part.folder / part.table, columns)


def system_matcher(system: System) -> Matcher:
    def of_group(strides: Strides) -> Callable[[Claims], np.ndarray]:
        embedded = system.transformed(strides)
        return lambda claims: system.scorer.adapt(embedded, claims.enrolments).margins(embedded, embedded, claims)

    return of_group


def pca_lda_matcher(training: Strides) -> Matcher:
    linear = PcaLda(training)

    def of_group(strides: Strides) -> Callable[[Claims], np.ndarray]:
        embedded = linear.embed(strides)
        return lambda claims: prototype_cosines(embedded, embedded, claims)

    return of_group


@dataclass(frozen=True)
class Result:
    """One value per claim."""

    scores: np.ndarray
    people: np.ndarray
    claimed: np.ndarray
    same_shoe: np.ndarray

    @classmethod
    def joined(cls, results: Sequence["Result"]) -> "Result":
        return cls(*(np.concatenate(column) for column in zip(*(vars(one).values() for one in results), strict=True)))

    @property
    def labels(self) -> np.ndarray:
        return self.people == self.claimed

    def eer_with_interval(self) -> str:
        interval = eval.intervals(self.labels, self.scores, 0.0, self.people, self.claimed)["eer"]
        return f"{eval.eer(self.labels, self.scores):.2f} ({format_interval(interval)})"

    def eer_in_shoe(self, same: bool) -> float:
        """Of the genuine claims in the enrolled shoe or in another, against all impostor claims."""
        chosen = ~self.labels | (self.same_shoe == same)
        return eval.eer(self.labels[chosen], self.scores[chosen])

    def threshold_cost(self) -> float:
        """The points of balanced accuracy that the threshold of zero loses against the best one in hindsight."""
        thresholds = eval.best_threshold(self.labels, self.scores), 0.0
        best, found = (eval.leaderboard_metrics(self.labels, self.scores, one)["bac"] for one in thresholds)
        return best - found


def measure(matcher: Matcher, groups: Sequence[Strides]) -> Result:
    results = []
    for strides in groups:
        score = matcher(strides)
        for claims in draw_galleries(strides):
            reference = claims.first_references[claims.target]
            same_shoe = strides.footwear[claims.probe] == strides.footwear[reference]
            results.append(Result(score(claims), strides.person[claims.probe], strides.person[reference], same_shoe))
    return Result.joined(results)
