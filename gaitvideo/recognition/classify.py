"""The five classifiers.

Each takes the enrolled points, their people and the probes. It returns scores of shape (probes, people), with people in
sorted order. A higher score means a likelier match. All but `knn` expect the output of `linear_features`.
"""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from gaitvideo.recognition.projection import WithinPersonWhitening, person_means, principal_axes, rows_by_person

NEIGHBOURS = 3
# The linear classifiers see only this many principal directions of a large gallery, which bounds their time.
MAX_LINEAR_FEATURES = 128
# The features have a total variance of 1, so one light penalty per classifier suits every signature.
SVM_C, LOGISTIC_C, RIDGE_ALPHA = 10, 100, 0.1
SVM_ITERATIONS, LOGISTIC_ITERATIONS = 50, 1000
# More people are fitted in blocks, each person against their own block, so that the time is linear in the clips.
MAX_PEOPLE_FITTED_TOGETHER = 200

Classifier = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def _squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The same as scikit-learn's `euclidean_distances`, whose import would take longer than all of `identify`."""
    return np.maximum(np.einsum("ij,ij->i", a, a)[:, None] + np.einsum("ij,ij->i", b, b) - 2 * (a @ b.T), 0)


def knn(gallery: np.ndarray, people: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """Score by 1 - d²/2, averaged over each person's nearest clips. For unit vectors, that is the cosine.

    Unlike a vote among neighbours, this does not depend on who else is enrolled, so a threshold can reject strangers.
    """
    squares = _squared_distances(probes, gallery)
    _, person = np.unique(people, return_inverse=True)
    nearest = [np.sort(squares[:, clips])[:, :NEIGHBOURS].mean(1) for clips in rows_by_person(person)]
    return 1 - np.column_stack(nearest) / 2


def _principal_coordinates(
    gallery: np.ndarray, probes: np.ndarray, max_directions: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    centre = gallery.mean(0)
    gallery, probes = gallery - centre, probes - centre
    variances, axes = principal_axes(gallery, max_directions)
    basis = axes.T / np.sqrt(variances.sum()) if len(axes) else np.zeros((len(centre), 1))
    basis = basis.astype(gallery.dtype)
    return gallery @ basis, probes @ basis


def linear_features(gallery: np.ndarray, probes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Express both arrays on the gallery's principal axes, scaled so that the gallery has a total variance of 1.

    A linear model cannot use other directions, and there are far fewer of these than a signature has numbers.
    """
    # For a large gallery the first pass is approximate. The second makes the axes and the scale exact.
    return _principal_coordinates(*_principal_coordinates(gallery, probes, MAX_LINEAR_FEATURES))


def _fitted_scores(model: Any, gallery: np.ndarray, people: np.ndarray, probes: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # One clip per person is allowed here.
        scores = model.fit(gallery, people).decision_function(probes)
    return scores if scores.ndim == 2 else np.column_stack([-scores, scores])


def _log_odds(logits: np.ndarray) -> np.ndarray:
    """Return the log odds of each person against all others. Probabilities would round to 0 or 1, and so tie."""
    # For each column, sum the columns before it and those after it. Subtracting it from the total would lose precision.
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
    """Solve the problem of scikit-learn's `LinearSVC` for all people at once.

    With many people this is much faster than `LinearSVC`. See `benchmarks/video_libraries.py`.
    """
    from scipy.optimize import minimize

    # A last feature of 1 gives each person an intercept.
    gallery, probes = (np.pad(points, ((0, 0), (0, 1)), constant_values=1) for points in (gallery, probes))
    signs = np.where(people[:, None] == np.unique(people), 1, -1).astype(gallery.dtype)
    # The search converges faster in coordinates in which every direction has about the same curvature.
    curvatures, axes = np.linalg.eigh(2 * SVM_C * (gallery.T @ gallery) / math.sqrt(signs.shape[1]))
    ridge = 1 / (1 + curvatures[:, None])
    basis = axes * np.sqrt(ridge.T)
    features = gallery @ basis

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(len(basis), -1).astype(gallery.dtype)
        # An error is the signed distance from an output to its margin, or 0 if the output is beyond the margin.
        errors = signs - features @ weights
        errors *= errors * signs > 0
        penalties = ridge * weights
        loss = np.vdot(weights, penalties) / 2 + SVM_C * np.vdot(errors, errors)
        gradient = penalties - 2 * SVM_C * (features.T @ errors)
        return float(loss), gradient.ravel().astype(float)

    # Conjugate gradients are used because SciPy's L-BFGS-B spends more time on its bounds than on this loss.
    start = np.zeros(len(basis) * signs.shape[1])
    found = minimize(loss_and_gradient, start, jac=True, method="CG", options={"maxiter": SVM_ITERATIONS})
    return probes @ basis @ found.x.reshape(len(basis), -1).astype(gallery.dtype)


def svm(gallery: np.ndarray, people: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """A linear support vector machine with the squared hinge loss, for each person against the rest."""
    return _in_blocks(_svm_scores, gallery, people, probes)


def _logits(gallery: np.ndarray, people: np.ndarray, probes: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(max_iter=LOGISTIC_ITERATIONS)
    # scikit-learn takes the penalty as `alpha` from version 1.10, and as its inverse `C` before that.
    model.set_params(**{"alpha": 1 / LOGISTIC_C} if "alpha" in model.get_params() else {"C": LOGISTIC_C})
    return _fitted_scores(model, gallery, people, probes)


def logistic(gallery: np.ndarray, people: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """Multinomial logistic regression."""
    return _log_odds(_in_blocks(_logits, gallery, people, probes))


def lda(gallery: np.ndarray, people: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """One Gaussian per person, with a shared covariance. scikit-learn's LDA cannot fit one clip per person."""
    whiten = WithinPersonWhitening.fit(gallery, people)
    means, _ = person_means(gallery, people)
    return _log_odds(-_squared_distances(whiten(probes), whiten(means)) / 2)


def glr(gallery: np.ndarray, people: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """Generalised linear regression: one least-squares fit per person, with a light ridge penalty."""
    from sklearn.linear_model import RidgeClassifier

    return _fitted_scores(RidgeClassifier(alpha=RIDGE_ALPHA), gallery, people, probes)


LINEAR_CLASSIFIERS: dict[str, Classifier] = {"svm": svm, "logistic": logistic, "lda": lda, "glr": glr}
CLASSIFIERS: dict[str, Classifier] = {"knn": knn, **LINEAR_CLASSIFIERS}
