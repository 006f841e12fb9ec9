"""Running a protocol's folds through all five classifiers."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from gaitvideo.recognition.classify import CLASSIFIERS, in_gallery_span
from gaitvideo.recognition.projection import Projection, Recipe
from gaitvideo.recognition.protocols import Fold
from gaitvideo.recognition.results import NOBODY, Result

# With more people enrolled, a probe claims to be its own person and a random choice of the others. It is still named
# from among them all. This keeps the number of claims, and so the cost of intervals, linear in the number of clips.
MAX_CLAIMS_PER_PROBE = 50
# The linear classifiers see this many of a large gallery's main directions.
MAX_LINEAR_FEATURES = 128


def _claims(is_own: np.ndarray) -> np.ndarray:
    """Which of the (probes, people) claims are made."""
    if is_own.shape[1] <= MAX_CLAIMS_PER_PROBE:
        return np.ones_like(is_own)
    lots = np.random.default_rng(0).random(is_own.shape) - is_own
    return lots < np.partition(lots, MAX_CLAIMS_PER_PROBE, axis=1)[:, [MAX_CLAIMS_PER_PROBE]]


def _score_tables(
    project: Projection, gallery: np.ndarray, people: np.ndarray, probes: np.ndarray
) -> dict[str, np.ndarray]:
    """`gallery` and `probes` are projected already."""
    few_gallery, few_probes = in_gallery_span(gallery, probes, MAX_LINEAR_FEATURES)
    return {
        name: classifier(project.pulled(gallery, people), people, probes)
        if name == "knn"
        else classifier(few_gallery, people, few_probes)
        for name, classifier in CLASSIFIERS.items()
    }


def run_protocol(
    protocol: str,
    folds: Sequence[Fold],
    subjects: np.ndarray,
    vectors: np.ndarray,
    recipe: Recipe,
    advance: Callable[[float], None],
) -> list[Result]:
    """A result for each classifier. Empty if no fold has two people to choose between."""
    found = np.count_nonzero(vectors, axis=1) > 0
    names, person = np.unique(subjects, return_inverse=True)
    scores, predicted = defaultdict[str, list[np.ndarray]](list), defaultdict[str, list[np.ndarray]](list)
    claim_clips, claimed, missed, choices, fitted_on = [], [], [], [], None
    for fold in folds:
        fitting, gallery, probes = (part[found[part]] for part in (fold.fitting, fold.gallery, fold.probes))
        enrolled, tables = np.unique(person[gallery]), {}
        if len(enrolled) > 1 and len(fitting) and len(probes):
            if fold.fitting is not fitted_on:
                project, fitted_on = Projection.fit(vectors[fitting], person[fitting], recipe), fold.fitting
                sharing = (
                    part for other in folds if other.fitting is fitted_on for part in (other.gallery, other.probes)
                )
                needed = np.unique(np.concatenate(list(sharing)))
                points = project(vectors[needed])
            gallery_points, probe_points = (points[needed.searchsorted(part)] for part in (gallery, probes))
            tables = _score_tables(project, gallery_points, person[gallery], probe_points)
            rows, columns = np.nonzero(_claims(person[probes, None] == enrolled))
            claim_clips.append(probes[rows])
            claimed.append(enrolled[columns])
            choices.append(len(enrolled))
        for name in CLASSIFIERS:
            predicted[name].append(np.full(len(fold.probes), NOBODY, names.dtype))
            if tables:
                predicted[name][-1][found[fold.probes]] = names[enrolled[tables[name].argmax(1)]]
                scores[name].append(tables[name][rows, columns].astype(float))
        missed.append(fold.probes[~(bool(tables) & found[fold.probes] & np.isin(person[fold.probes], enrolled))])
        advance(1)
    if not claimed:
        return []
    # A probe with no walk, or with no enrolled walk to match, is a genuine claim that scores under all others.
    probes, lost = np.concatenate([fold.probes for fold in folds]), np.concatenate(missed)
    clips = np.concatenate([*claim_clips, lost])
    claims = clips, subjects[clips], names[np.concatenate([*claimed, person[lost]])]
    return [
        Result(
            protocol,
            name,
            probes,
            subjects[probes],
            np.concatenate(predicted[name]),
            *claims,
            np.concatenate([*scores[name], np.full(len(lost), min(map(np.min, scores[name])) - 0.01)]),
            (min(choices), max(choices)),
        )
        for name in CLASSIFIERS
    ]
