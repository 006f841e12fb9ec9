"""Scoring walks against enrolled people, and deciding between a name and "unknown"."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from eval.matching.gallery import Recordings
from eval.matching.open_set import MIN_STRANGERS, Decision, OpenSetRule, is_comparable, stranger_score_limit
from eval.splits import subject_folds
from gaitvideo.recognition.classify import knn
from gaitvideo.recognition.projection import Projection, ProjectionOptions
from gaitvideo.signatures.settings import Settings

# With fewer people, the gallery's mean says little about walkers in general, so signatures are not projected.
MIN_PEOPLE_TO_PROJECT = 4
# To bound the time, people are left out as strangers in at most this many folds. A large gallery uses only the first
# folds, until `MAX_FITTED_CLIPS` clips have been fitted in all, and scores at most `MAX_STRANGER_CLIPS` in each.
MAX_FOLDS = 10
MAX_FITTED_CLIPS, MAX_STRANGER_CLIPS = 3000, 300


def _projection_options(settings: Settings, projected: bool) -> ProjectionOptions:
    if not projected:
        return ProjectionOptions(0, lda=False, by_angle=True)
    options = ProjectionOptions.for_settings(settings)
    # Classic LDA on a few people has no stable scale, so only version 1 galleries still use it.
    return options if settings.version == 1 else replace(options, pca=0, by_angle=True)


@dataclass(frozen=True, eq=False)
class GalleryScorer:
    """A projection, and the projected signatures of the enrolled clips."""

    projection: Projection
    points: np.ndarray
    people: np.ndarray

    @classmethod
    def fit(cls, vectors: np.ndarray, people: np.ndarray, enrolled: np.ndarray, settings: Settings) -> "GalleryScorer":
        """Fit the projection on all rows. Probes are compared only with the rows that the mask `enrolled` marks."""
        options = _projection_options(settings, len(set(people)) >= MIN_PEOPLE_TO_PROJECT)
        projection = Projection.fit(vectors, people, options) if options.lda else Projection(options, {})
        points = projection(vectors if enrolled.all() else vectors[enrolled])
        return cls(projection, projection.pull_to_means(points, people[enrolled]), people[enrolled])

    def __call__(self, probes: np.ndarray) -> np.ndarray:
        """Return scores of shape (probes, people), with people in sorted order. The highest possible score is 1."""
        return knn(self.points, self.people, self.projection(probes))


def _score_limit(vectors: np.ndarray, people: np.ndarray, enrolled: np.ndarray, settings: Settings) -> float:
    """Estimate the score that strangers rarely exceed, by leaving people out in turn and scoring them as strangers."""
    if len(set(people)) < MIN_STRANGERS or not settings.method.ceiling:
        return math.inf
    best, strangers = [], []
    folds = subject_folds(people, min(len(set(people)), MAX_FOLDS))
    folds = [(kept, left_out) for kept, left_out in folds if enrolled[kept].any()]
    for kept, left_out in folds[: max(1, MAX_FITTED_CLIPS // len(people))]:
        left_out = left_out[:: math.ceil(len(left_out) / MAX_STRANGER_CLIPS)]
        scorer = GalleryScorer.fit(vectors[kept], people[kept], enrolled[kept], settings)
        best += scorer(vectors[left_out]).max(1).tolist()
        strangers += people[left_out].tolist()
    return stranger_score_limit(best, strangers)


@dataclass(frozen=True, eq=False)
class Matcher:
    """Everything that is fitted on a gallery. `score_limit` is infinite if there are too few people to estimate it."""

    settings: Settings
    enrolled: Recordings
    background: Recordings
    scorer: GalleryScorer
    score_limit: float

    @classmethod
    def fit(cls, settings: Settings, enrolled: Recordings, background: Recordings) -> "Matcher":
        everyone = enrolled.followed_by(background) if is_comparable(enrolled, background) else enrolled
        people = np.array(everyone.subjects)
        is_enrolled = np.arange(len(everyone)) < len(enrolled)
        scorer = GalleryScorer.fit(everyone.vectors, people, is_enrolled, settings)
        # The limit is rounded as the file stores it, so that a gallery decides alike before and after saving.
        limit = np.float32(_score_limit(everyone.vectors, people, is_enrolled, settings))
        return cls(settings, enrolled, background, scorer, float(limit))

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """The arrays that a gallery stores, and from which `restore` rebuilds the matcher."""
        limit = np.array([self.score_limit] if math.isfinite(self.score_limit) else [])
        return {**self.scorer.projection.arrays, "points": self.scorer.points, "score_limit": limit}

    @classmethod
    def restore(
        cls, settings: Settings, enrolled: Recordings, background: Recordings, arrays: dict[str, np.ndarray]
    ) -> "Matcher":
        points = arrays.pop("points")
        limit = float(arrays.pop("score_limit").min(initial=np.inf))  # An infinite limit is stored as an empty array.
        projection = Projection(_projection_options(settings, "centre" in arrays), arrays)
        if points.shape != (len(enrolled), projection(enrolled.vectors[:1]).shape[1]):
            raise ValueError("its projection does not fit its clips")
        return cls(
            settings, enrolled, background, GalleryScorer(projection, points, np.array(enrolled.subjects)), limit
        )

    def match(self, probes: np.ndarray, spreads: ArrayLike = 0) -> tuple[np.ndarray, list[Decision]]:
        """Return the scores of some signatures, as `GalleryScorer` gives them, and a decision for each signature."""
        scores = self.scorer(probes)
        rule = OpenSetRule(self.enrolled, self.background, self.settings.method.ceiling, self.score_limit)
        return scores, rule.decide(probes, scores, spreads)
