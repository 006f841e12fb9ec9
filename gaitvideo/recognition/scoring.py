"""Scoring the folds of a protocol with all five classifiers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from gaitvideo.recognition.classify import CLASSIFIERS, LINEAR_CLASSIFIERS, knn, linear_features
from gaitvideo.recognition.projection import Projection, ProjectionOptions
from gaitvideo.recognition.protocols import ProtocolFold
from gaitvideo.recognition.results import NOBODY, Result

# With more people enrolled, a probe claims to be its own person and a random choice of the others. It is still
# identified among all of them. This keeps the number of claims, and so the time for intervals, linear in the clips.
MAX_CLAIMS_PER_PROBE = 50
# A probe that cannot be scored gets a score this far below the lowest real one, so that every threshold rejects it.
FAILURE_MARGIN = 0.01


@dataclass(frozen=True)
class _ScoredFold:
    """The outcome of one fold. Clips and people are given by index, and the dictionaries are keyed by classifier."""

    probes: np.ndarray
    enrolled: np.ndarray
    predicted: dict[str, np.ndarray]
    claim_clips: np.ndarray
    claimed: np.ndarray
    scores: dict[str, np.ndarray]


def _choose_claims(is_genuine: np.ndarray) -> np.ndarray:
    """Return a mask of the (probes, people) claims that are made. It includes every genuine claim."""
    if is_genuine.shape[1] <= MAX_CLAIMS_PER_PROBE:
        return np.ones_like(is_genuine)
    ranks = np.random.default_rng(0).random(is_genuine.shape) - is_genuine
    return ranks < np.partition(ranks, MAX_CLAIMS_PER_PROBE, axis=1)[:, [MAX_CLAIMS_PER_PROBE]]


def _score_fold(
    fold: ProtocolFold, person: np.ndarray, projection: Projection, gallery: np.ndarray, probes: np.ndarray
) -> _ScoredFold:
    """`gallery` and `probes` are the projected signatures of the fold's clips."""
    people = person[fold.gallery]
    tables = {"knn": knn(projection.pull_to_means(gallery, people), people, probes)}
    gallery, probes = linear_features(gallery, probes)
    tables |= {name: classifier(gallery, people, probes) for name, classifier in LINEAR_CLASSIFIERS.items()}
    enrolled = np.unique(people)
    rows, columns = np.nonzero(_choose_claims(person[fold.probes, None] == enrolled))
    return _ScoredFold(
        probes=fold.probes,
        enrolled=enrolled,
        predicted={name: enrolled[table.argmax(1)] for name, table in tables.items()},
        claim_clips=fold.probes[rows],
        claimed=enrolled[columns],
        scores={name: table[rows, columns].astype(float) for name, table in tables.items()},
    )


def _score_folds(
    folds: Sequence[ProtocolFold], person: np.ndarray, vectors: np.ndarray, options: ProjectionOptions
) -> Iterator[_ScoredFold | None]:
    """Score each fold, or give None if it has nothing to compare. Clips without a signature are left out."""
    has_signature = np.asarray(vectors.any(1))
    # Consecutive folds that are fitted on the same clips share one projection.
    for _, group in groupby(folds, key=lambda fold: fold.fitting.tobytes()):
        sharing = list(group)
        projection = None
        needed = np.unique(np.concatenate([clips for fold in sharing for clips in (fold.gallery, fold.probes)]))
        for planned in sharing:
            fold = planned.only(has_signature)
            if len(set(person[fold.gallery])) < 2 or not len(fold.fitting) or not len(fold.probes):
                yield None
                continue
            if projection is None:
                projection = Projection.fit(vectors[fold.fitting], person[fold.fitting], options)
                points = projection(vectors[needed])
            gallery, probes = points[needed.searchsorted(fold.gallery)], points[needed.searchsorted(fold.probes)]
            yield _score_fold(fold, person, projection, gallery, probes)


def _unmatched_probes(fold: ProtocolFold, scored: _ScoredFold | None, person: np.ndarray) -> np.ndarray:
    """Return the probes without a genuine score: those that show no walk, and those whose person has none enrolled."""
    if scored is None:
        return fold.probes
    return fold.probes[~(np.isin(fold.probes, scored.probes) & np.isin(person[fold.probes], scored.enrolled))]


def _predicted_names(fold: ProtocolFold, scored: _ScoredFold | None, classifier: str, names: np.ndarray) -> np.ndarray:
    predicted = np.full(len(fold.probes), NOBODY, names.dtype)
    if scored is not None:
        predicted[np.isin(fold.probes, scored.probes)] = names[scored.predicted[classifier]]
    return predicted


def run_protocol(
    protocol: str,
    folds: Sequence[ProtocolFold],
    subjects: np.ndarray,
    vectors: np.ndarray,
    options: ProjectionOptions,
    advance: Callable[[float], None],
) -> list[Result]:
    """Return one result per classifier, or none if no fold has two people to choose between."""
    names, person = np.unique(subjects, return_inverse=True)
    outcomes = []
    for fold, outcome in zip(folds, _score_folds(folds, person, vectors, options), strict=True):
        outcomes.append((fold, outcome))
        advance(1)
    scored = [outcome for _, outcome in outcomes if outcome is not None]
    if not scored:
        return []

    probes = np.concatenate([fold.probes for fold in folds])
    # Each unmatched probe counts as a genuine claim with the lowest score.
    unmatched = np.concatenate([_unmatched_probes(fold, outcome, person) for fold, outcome in outcomes])
    claim_clips = np.concatenate([*(fold.claim_clips for fold in scored), unmatched])
    claimed = names[np.concatenate([*(fold.claimed for fold in scored), person[unmatched]])]
    claim_people = subjects[claim_clips]
    gallery_sizes = [len(fold.enrolled) for fold in scored]

    def result(classifier: str) -> Result:
        predicted = [_predicted_names(fold, outcome, classifier, names) for fold, outcome in outcomes]
        scores = np.concatenate([fold.scores[classifier] for fold in scored])
        return Result(
            protocol=protocol,
            classifier=classifier,
            probes=probes,
            true=subjects[probes],
            predicted=np.concatenate(predicted),
            claim_clips=claim_clips,
            claim_people=claim_people,
            claimed=claimed,
            scores=np.concatenate([scores, np.full(len(unmatched), scores.min() - FAILURE_MARGIN)]),
            choices=(min(gallery_sizes), max(gallery_sizes)),
        )

    return [result(classifier) for classifier in CLASSIFIERS]
