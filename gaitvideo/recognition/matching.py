"""Scoring walks against enrolled people, and deciding between a name and "unknown"."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from eval.matching.gallery import Recordings
from eval.matching.open_set import MIN_STRANGERS, Decision, OpenSetRule, is_comparable, stranger_score_limit
from eval.splits import subject_folds
from gaitvideo.recognition.classify import knn
from gaitvideo.recognition.projection import Projection, Recipe
from gaitvideo.signatures.settings import Settings

# With fewer people, the gallery's mean says nothing about walkers at large, so signatures are compared as they are.
MIN_PEOPLE_TO_PROJECT = 4
MAX_FOLDS = 10
# A large gallery needs only some of its folds: this many clips are fitted in all, and this many scored in each fold.
MAX_FITTED_CLIPS, MAX_STRANGER_CLIPS = 3000, 300


def _recipe(settings: Settings, projected: bool) -> Recipe:
    if not projected:
        return Recipe(0, lda=False, open_set=True)
    recipe = Recipe.of(settings)
    # Classic LDA on a few people has no stable scale, so it serves only the galleries that were made with it.
    return recipe if settings.version == 1 else replace(recipe, pca=0, open_set=True)


@dataclass(frozen=True, eq=False)
class Scorer:
    """A projection, and the enrolled clips as `points` in its space."""

    projection: Projection
    points: np.ndarray
    people: np.ndarray

    @classmethod
    def fit(cls, vectors: np.ndarray, people: np.ndarray, enrolled: np.ndarray, settings: Settings) -> "Scorer":
        """Everyone fits the projection; only the rows marked as `enrolled` are scored against."""
        recipe = _recipe(settings, len(set(people)) >= MIN_PEOPLE_TO_PROJECT)
        projection = Projection.fit(vectors, people, recipe) if recipe.lda else Projection(recipe, {})
        points = projection(vectors if enrolled.all() else vectors[enrolled])
        return cls(projection, projection.pulled(points, people[enrolled]), people[enrolled])

    def __call__(self, probes: np.ndarray) -> np.ndarray:
        """(probes, people in sorted order) scores, of which 1 is the highest."""
        return knn(self.points, self.people, self.projection(probes))


def _score_limit(vectors: np.ndarray, people: np.ndarray, enrolled: np.ndarray, settings: Settings) -> float:
    """People are left out in turn and play strangers to the others."""
    if len(set(people)) < MIN_STRANGERS or not settings.method.ceiling:
        return math.inf
    best, strangers = [], []
    folds = subject_folds(people, min(len(set(people)), MAX_FOLDS))
    folds = [(kept, left_out) for kept, left_out in folds if enrolled[kept].any()]
    for kept, left_out in folds[: max(1, MAX_FITTED_CLIPS // len(people))]:
        left_out = left_out[:: math.ceil(len(left_out) / MAX_STRANGER_CLIPS)]
        best += Scorer.fit(vectors[kept], people[kept], enrolled[kept], settings)(vectors[left_out]).max(1).tolist()
        strangers += people[left_out].tolist()
    return stranger_score_limit(best, strangers)


@dataclass(frozen=True, eq=False)
class Matcher:
    """Everything that is fitted on a gallery. `score_limit` is infinite where too few people could play strangers."""

    settings: Settings
    enrolled: Recordings
    background: Recordings
    scorer: Scorer
    score_limit: float

    @classmethod
    def fit(cls, settings: Settings, enrolled: Recordings, background: Recordings) -> "Matcher":
        everyone = enrolled.followed_by(background) if is_comparable(enrolled, background) else enrolled
        data = everyone.vectors, np.array(everyone.subjects), np.arange(len(everyone)) < len(enrolled), settings
        return cls(settings, enrolled, background, Scorer.fit(*data), float(np.float32(_score_limit(*data))))

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """What `restore` needs."""
        limit = np.array([self.score_limit] if math.isfinite(self.score_limit) else [])
        return {**self.scorer.projection.arrays, "points": self.scorer.points, "score_limit": limit}

    @classmethod
    def restore(
        cls, settings: Settings, enrolled: Recordings, background: Recordings, arrays: dict[str, np.ndarray]
    ) -> "Matcher":
        points, limit = arrays.pop("points"), float(arrays.pop("score_limit").min(initial=np.inf))
        projection = Projection(_recipe(settings, "centre" in arrays), arrays)
        if points.shape != (len(enrolled), projection(enrolled.vectors[:1]).shape[1]):
            raise ValueError("its projection does not fit its clips")
        return cls(settings, enrolled, background, Scorer(projection, points, np.array(enrolled.subjects)), limit)

    def match(self, probes: np.ndarray, spreads: ArrayLike = 0) -> tuple[np.ndarray, list[Decision]]:
        """The (probes, people in sorted order) scores of some signatures, and a decision for each."""
        scores = self.scorer(probes)
        rule = OpenSetRule(self.enrolled, self.background, self.settings.method.ceiling, self.score_limit)
        return scores, rule.decide(probes, scores, spreads)
