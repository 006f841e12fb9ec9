"""Scoring walks against enrolled people, and the threshold under which a walker is unknown."""

import numpy as np

from eval import subject_folds
from gaitvideo.recognition.classify import knn
from gaitvideo.recognition.projection import Projection, Recipe, unit_rows
from gaitvideo.signatures.settings import SignatureName

# With fewer people, the gallery's mean says nothing about walkers at large, so signatures are compared as they are.
MIN_PEOPLE_TO_PROJECT = 4
PLAIN_THRESHOLD = 0.85
STRANGERS_ACCEPTED = 0.05
MAX_FOLDS = 10


def _scores(gallery: np.ndarray, people: np.ndarray, probes: np.ndarray, recipe: Recipe | None) -> np.ndarray:
    project = unit_rows if recipe is None else Projection(gallery, people, recipe)
    return knn(project(gallery), people, project(probes))


def _recipe(people: np.ndarray, signature: SignatureName) -> Recipe | None:
    return Recipe.of(signature) if len(set(people)) >= MIN_PEOPLE_TO_PROJECT else None


def match(gallery: np.ndarray, people: np.ndarray, probes: np.ndarray, signature: SignatureName) -> np.ndarray:
    """(probes, people in sorted order) scores, of which 1 is the highest."""
    return _scores(gallery, people, probes, _recipe(people, signature))


def stranger_threshold(gallery: np.ndarray, people: np.ndarray, signature: SignatureName) -> float:
    """Each person in turn is taken out and plays a stranger; the threshold is above all but 5% of their best scores."""
    recipe, count = _recipe(people, signature), len(set(people))
    if count < 2:
        return PLAIN_THRESHOLD
    best = [
        _scores(gallery[kept], people[kept], gallery[strangers], recipe).max(1)
        for kept, strangers in subject_folds(people, min(count, MAX_FOLDS))
    ]
    threshold = float(np.quantile(np.concatenate(best), 1 - STRANGERS_ACCEPTED, method="higher"))
    return threshold if recipe else max(threshold, PLAIN_THRESHOLD)
