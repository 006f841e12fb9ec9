"""The five classifiers. Each gives a (probes, people) array of scores, people in sorted order, higher for likelier."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from gaitvideo.recognition.projection import Whitening, person_means, principal_axes

NEIGHBOURS = 3
SVM_PENALTY = 10
SVM_ITERATIONS = 50
# More people are fitted in blocks, each person against their own block, so that the cost grows only with the clips.
MAX_PEOPLE_FITTED_TOGETHER = 200

Classifier = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def _squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.maximum(np.einsum("ij,ij->i", a, a)[:, None] + np.einsum("ij,ij->i", b, b) - 2 * (a @ b.T), 0)


def knn(gallery: np.ndarray, people: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """1 - d²/2, averaged over each person's k nearest clips. Between unit vectors that is the cosine.

    Unlike a vote, this does not depend on who else is enrolled, so one threshold can turn strangers away.
    """
    squares = _squared_distances(probes, gallery)
    person = np.unique(people, return_inverse=True)[1]
    own_clips = np.split(np.argsort(person), np.bincount(person).cumsum()[:-1])
    nearest = [np.sort(squares[:, columns])[:, :NEIGHBOURS].mean(1) for columns in own_clips]
    return 1 - np.column_stack(nearest) / 2


def in_gallery_span(gallery: np.ndarray, probes: np.ndarray, most: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Coordinates in the gallery's own span, at unit scale: all that a linear model can use, in far fewer numbers.

    With `most`, a large gallery gives only its main directions.
    """
    centre = gallery.mean(0)
    gallery, probes = gallery - centre, probes - centre
    variances, axes = principal_axes(gallery, most)
    basis = axes.T / np.sqrt(variances.sum()) if len(axes) else np.zeros((len(centre), 1))
    basis = basis.astype(gallery.dtype)
    return gallery @ basis, probes @ basis


def _fitted_scores(model: Any, gallery: np.ndarray, people: np.ndarray, probes: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # One clip a person is no mistake here.
        scores = model.fit(gallery, people).decision_function(probes)
    return scores if scores.ndim == 2 else np.column_stack([-scores, scores])


def _log_odds(logits: np.ndarray) -> np.ndarray:
    """Each person against the rest. Probabilities would round to 0 and 1, and tie."""
    edge = np.full((len(logits), 1), -np.inf)
    before = np.logaddexp.accumulate(np.hstack([edge, logits[:, :-1]]), axis=1)
    after = np.logaddexp.accumulate(np.hstack([edge, logits[:, :0:-1]]), axis=1)[:, ::-1]
    return logits - np.logaddexp(before, after)


def _in_blocks(classifier: Classifier, gallery: np.ndarray, people: np.ndarray, probes: np.ndarray) -> np.ndarray:
    names = np.unique(people)
    blocks = np.array_split(names, math.ceil(len(names) / MAX_PEOPLE_FITTED_TOGETHER))
    members = (np.isin(people, block) for block in blocks)
    return np.hstack([classifier(gallery[rows], people[rows], probes) for rows in members])


def _svm_scores(gallery: np.ndarray, people: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """The problem of scikit-learn's `LinearSVC`, solved for everyone at once, which is several times as fast."""
    from scipy.optimize import minimize

    gallery, probes = (np.pad(points, ((0, 0), (0, 1)), constant_values=1) for points in (gallery, probes))
    signs = np.where(people[:, None] == np.unique(people), 1, -1).astype(gallery.dtype)
    # The weights are sought in coordinates in which every direction has about the same curvature.
    curvatures, axes = np.linalg.eigh(2 * SVM_PENALTY * (gallery.T @ gallery) / math.sqrt(signs.shape[1]))
    ridge = 1 / (1 + curvatures[:, None])
    basis = axes * np.sqrt(ridge.T)
    features = gallery @ basis

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(len(basis), -1).astype(gallery.dtype)
        shortfalls = np.maximum(1 - signs * (features @ weights), 0)
        value = np.vdot(weights, ridge * weights) / 2 + SVM_PENALTY * np.vdot(shortfalls, shortfalls)
        return float(value), (ridge * weights - 2 * SVM_PENALTY * (features.T @ (signs * shortfalls))).ravel().astype(
            float
        )

    # SciPy's own L-BFGS-B spends longer on its bounds than on this loss, so conjugate gradients are used.
    found = minimize(
        loss, np.zeros(len(basis) * signs.shape[1]), jac=True, method="CG", options={"maxiter": SVM_ITERATIONS}
    )
    return probes @ basis @ found.x.reshape(len(basis), -1).astype(gallery.dtype)


def svm(gallery: np.ndarray, people: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """Linear, with the squared hinge loss, and each person against the rest."""
    gallery, probes = in_gallery_span(gallery, probes)
    return _in_blocks(_svm_scores, gallery, people, probes)


def _logits(gallery: np.ndarray, people: np.ndarray, probes: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(max_iter=1000)
    # One penalty, under the name that scikit-learn gives it: `alpha` from version 1.10, `C` before.
    model.set_params(**{"alpha": 0.01} if "alpha" in model.get_params() else {"C": 100})
    return _fitted_scores(model, gallery, people, probes)


def logistic(gallery: np.ndarray, people: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """Multinomial logistic regression."""
    gallery, probes = in_gallery_span(gallery, probes)
    return _log_odds(_in_blocks(_logits, gallery, people, probes))


def lda(gallery: np.ndarray, people: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """Gaussians with one shrunk covariance. scikit-learn's cannot be fitted to one clip a person."""
    gallery, probes = in_gallery_span(gallery, probes)
    whiten = Whitening.fit(gallery, people)
    return _log_odds(-_squared_distances(whiten(probes), whiten(person_means(gallery, people)[0])) / 2)


def glr(gallery: np.ndarray, people: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """Generalised linear regression: one least-squares fit a person, with a light ridge."""
    from sklearn.linear_model import RidgeClassifier

    gallery, probes = in_gallery_span(gallery, probes)
    return _fitted_scores(RidgeClassifier(alpha=0.1), gallery, people, probes)


CLASSIFIERS: dict[str, Classifier] = {method.__name__: method for method in (knn, svm, logistic, lda, glr)}
