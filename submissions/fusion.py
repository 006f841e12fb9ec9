"""Fuse submissions for the same claims into one, with a threshold that fits the fused scores."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eval import fit_threshold
from eval.arrays import Floats
from eval.support.errors import InputError
from eval.support.files import PathLike
from submissions import evidence
from submissions.direction import refuse_reversed
from submissions.model import Submission, Validation, claim_faults
from submissions.provenance import uses_other_probes
from submissions.reading import in_order_of, load_submissions, short_names, upload_warnings
from submissions.scales import RankScale, real_to_score
from submissions.truth import Truth
from submissions.weights import Fusion, as_shares, fit_fusion, fit_separately, spread_or_one

METHODS = ("rank", "zscore", "logistic")
TIES = ("average", "ordinal")


def fuse(
    submissions: Sequence[Submission | PathLike],
    weights: Sequence[float] | None = None,
    method: str | None = None,
    ties: str | None = None,
    threshold: float | None = None,
    dev_truth: Truth | PathLike | None = None,
    dev_scores: Sequence[Submission | PathLike] = (),
) -> Submission:
    """Fuse submissions into a weighted sum of their z-scores or ranks.

    Weights and a threshold that are not given are fitted on the validation claims that all inputs share. If they share
    none, each input's own validation claims set its weight. If an input has none at all, the weights are equal.
    Without shared claims, the thresholds of the inputs are fused in the same way as their scores.

    Args:
        submissions: The inputs, or their paths. All must score the same claims.
        weights: One weight per input, none negative. Only their ratios matter.
        method: `zscore`, `rank` or `logistic`. The default is `zscore`, or `rank` if `ties` is given.
        ties: The rank of tied scores: their `average`, or `ordinal` for row order.
        threshold: The threshold of the result, in [0, 1].
        dev_truth: The truth of a development set, which takes the place of the validation claims of the inputs.
        dev_scores: The scores of each input on that set, in the order of `submissions`.

    Returns:
        A submission with scores in [0, 1]. Its `provenance` records how it was made, and its `notes` hold warnings.

    Raises:
        InputError: A file cannot be read, the inputs are for different claims, one has reversed scores, or the options
            do not fit together.
    """
    method = _checked_method(method, ties, weights)
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"the threshold is {threshold}", "Give one in [0, 1], where the fused scores lie")
    inputs = load_submissions(submissions)
    names = short_names(inputs)
    inputs = _with_usable_validation(_in_one_order(inputs, names), dev_truth, dev_scores)
    given_shares = None if weights is None else _checked_shares(weights, len(inputs))
    claims = _claim_list(inputs, names)
    if method != "logistic":  # Logistic fusion gives a reversed input a negative weight.
        used = [index for index in range(len(inputs)) if given_shares is None or given_shares[index]]
        refuse_reversed([inputs[index] for index in used], [names[index] for index in used])

    scaled = [_as_ranks(one, ties == "ordinal") for one in inputs] if method == "rank" else inputs
    own, shared = _validation_claims(scaled, method)
    fusion, weights_from = _fit(scaled, own, shared, method, given_shares)
    validation = replace(shared[0], scores=fusion.apply(_columns(shared))) if shared else None
    verdict = validation and _verdict(validation, shared, names, method, is_fitted=given_shares is None)
    if threshold is None:
        fused_threshold, threshold_from = _threshold(scaled, fusion, validation)
    else:
        fused_threshold, threshold_from = math.nan, "given"  # A given threshold is already on the final scale.

    scale_is_from_probes = method == "rank" or not own
    weighted = [one for one, share in zip(inputs, fusion.shares, strict=True) if share]
    provenance = {
        "command": "fuse",
        "method": method,
        "ties": (ties or "average") if method == "rank" else None,
        "inputs": names,
        "weights": list(fusion.shares),
        "weights_from": weights_from,
        "threshold_from": threshold_from,
        "validation": verdict,
        "use_other_probes": scale_is_from_probes or any(uses_other_probes(one.provenance) for one in weighted),
    }
    scores = fusion.apply(_columns(scaled))
    to_unit_range = _unit_range_map(method, bool(own), np.append(scores, fused_threshold))
    return Submission(
        to_unit_range(scores),
        float(to_unit_range(fused_threshold)) if threshold is None else threshold,
        provenance,
        claims,
        validation and replace(validation, scores=to_unit_range(validation.scores)),
        notes=_notes(inputs, names),
        claimed=next((one.claimed for one in inputs if one.claimed is not None), None),
    )


def _checked_method(method: str | None, ties: str | None, weights: Sequence[float] | None) -> str:
    method = method or ("rank" if ties else "zscore")
    if method not in METHODS:
        raise InputError(f"there is no fusion method {method!r}", f"Use one of: {', '.join(METHODS)}")
    if ties not in (None, *TIES):
        raise InputError(f"there is no tie rule {ties!r}", f"Use one of: {', '.join(TIES)}")
    if ties == "ordinal" and method != "rank":
        raise InputError(f"{method} fusion has no ranks to break ties in", "Leave out the tie rule, or fuse by rank")
    if weights is not None and method == "logistic":
        raise InputError("logistic fusion fits its own weights", "Leave out the weights, or use the zscore method")
    return method


def _checked_shares(weights: Sequence[float], inputs: int) -> tuple[float, ...]:
    given = np.asarray(weights, np.float64)
    if given.shape != (inputs,):
        raise InputError(f"there are {given.size} weights for {inputs} inputs", "Give one weight per input")
    if not (given.min() >= 0 and 0 < given.sum() < math.inf):
        raise InputError(f"the weights are {given.tolist()}", "Give finite weights, none negative and not all zero")
    return as_shares(given)


def _in_one_order(inputs: Sequence[Submission], names: Sequence[str]) -> list[Submission]:
    """Put all trial lists in the order of the first. A mix of trial lists and plain lists raises an InputError."""
    leader = next((index for index, one in enumerate(inputs) if not one.keys), 0)
    return [in_order_of(one, inputs[leader].keys, names[leader]) for one in inputs]


def _with_usable_validation(
    inputs: Sequence[Submission], dev_truth: Truth | PathLike | None, dev_scores: Sequence[Submission | PathLike]
) -> list[Submission]:
    """Use the development set as validation claims if there is one. Drop validation claims that lack a class."""
    validations = [one.validation for one in inputs]
    if dev_truth is not None or dev_scores:
        validations = [*evidence.development_claims(dev_truth, dev_scores, inputs)]
    return [
        replace(one, validation=validation if evidence.has_both_classes(validation) else None)
        for one, validation in zip(inputs, validations, strict=True)
    ]


def _validation_claims(inputs: Sequence[Submission], method: str) -> tuple[list[Validation], list[Validation]]:
    """Return each input's own validation claims, and those that all share. Both are empty if an input has none."""
    own = [one.validation for one in inputs if one.validation]
    if len(own) < len(inputs):
        own = []
    shared = evidence.shared_claims(own) if own else []
    if method == "logistic" and not shared:
        raise InputError(
            "logistic fusion needs every input's scores on the same validation claims",
            "Use zips with their 'validation' folder, give --dev-truth, or use the zscore method",
        )
    return own, shared


def _verdict(
    fused: Validation, shared: Sequence[Validation], names: Sequence[str], method: str, is_fitted: bool
) -> dict[str, Any] | None:
    """Compare the fusion with its best input. Fitted weights are judged only on people whom they were not fitted on."""
    if fused.genuine_people < evidence.FEWEST_PEOPLE_FOR_A_VERDICT:
        return None
    scores = evidence.held_out_scores(_columns(shared), fused, method == "logistic") if is_fitted else fused.scores
    return evidence.against_best_input(scores, shared, names)


def _claim_list(inputs: Sequence[Submission], names: Sequence[str]) -> str | None:
    """The fingerprint of the claims, after checking that no input is for other claims."""
    leader = next((index for index, one in enumerate(inputs) if one.claims), 0)
    for one in inputs:
        for fault in claim_faults(one, len(inputs[leader].scores), inputs[leader].claims, names[leader]):
            raise fault
    return inputs[leader].claims


def _notes(inputs: Sequence[Submission], names: Sequence[str]) -> list[str]:
    named = list(zip(names, inputs, strict=True))
    notes = [f"{name}: {note}" for name, one in named for note in (*one.notes, *upload_warnings(one))]
    lacking = [name for name, one in named if not one.validation]
    if 0 < len(lacking) < len(inputs):
        notes.insert(
            0,
            f"nothing was fitted, since there are no validation scores for {', '.join(lacking)}; "
            "--dev-truth fits the weights on claims of your own",
        )
    return notes


def _columns(inputs: Sequence[Submission] | Sequence[Validation]) -> Floats:
    return np.column_stack([one.scores for one in inputs])


def _as_ranks(submission: Submission, ordinal: bool) -> Submission:
    """The scores, threshold and validation scores on the scale of the probes' ranks."""
    scale, validation = RankScale(submission.scores, ordinal), submission.validation
    return replace(
        submission,
        scores=scale.ranks,
        threshold=scale.threshold_rank(submission.threshold) if submission.has_threshold else math.nan,
        validation=validation and replace(validation, scores=scale.ranks_of(validation.scores)),
    )


def _fit(
    inputs: Sequence[Submission],
    own: Sequence[Validation],
    shared: Sequence[Validation],
    method: str,
    given: tuple[float, ...] | None,
) -> tuple[Fusion, str]:
    """Fit the fusion on the best claims that are available, and say where its weights come from."""
    count = len(inputs)
    if shared and given is None:
        fusion = fit_fusion(_columns(shared), shared[0].labels, shared[0].genuine_people, method == "logistic")
        source = "validation"
    elif own:
        fusion, source = fit_separately([(one.labels, one.scores) for one in shared or own]), "own validation"
    else:
        means = tuple(float(one.scores.mean()) for one in inputs)
        spreads = tuple(spread_or_one(one.scores) for one in inputs)
        fusion, source = Fusion(means, spreads, as_shares(np.ones(count))), "equal"
    if method == "rank":  # Ranks are added as they are, so the spreads move into the weights.
        fusion = Fusion((0.0,) * count, (1.0,) * count, as_shares(fusion.slopes) if own else fusion.shares)
    return (fusion, source) if given is None else (replace(fusion, shares=given), "given")


def _threshold(inputs: Sequence[Submission], fusion: Fusion, fused: Validation | None) -> tuple[float, str]:
    """The threshold on the fused scale, and where it comes from."""
    carried = _carried_threshold(inputs, fusion)
    if fused is None:
        if carried is None:
            raise InputError(
                "no input has a threshold to carry over", "Give one for the fused scores, with --threshold"
            )
        return carried, "inputs"
    fitted = fit_threshold(fused.labels, fused.scores)
    most_people = max(one.validation.genuine_people for one in inputs if one.validation)
    if carried is None or fused.genuine_people == most_people:
        return fitted, "validation"
    # An input set its threshold on more people than are shared, so the fitted one counts only in proportion.
    shared_part = fused.genuine_people / most_people
    return shared_part * fitted + (1 - shared_part) * carried, "validation and inputs"


def _carried_threshold(inputs: Sequence[Submission], fusion: Fusion) -> float | None:
    """The fused score of a claim that every input puts exactly on its own threshold."""
    weights = np.array([one.has_threshold for one in inputs]) * fusion.shares
    if not weights.any():
        return None
    thresholds = np.nan_to_num([one.threshold for one in inputs])
    return float(replace(fusion, shares=as_shares(weights)).apply(thresholds))


def _unit_range_map(method: str, validated: bool, values: Floats) -> Callable[[ArrayLike], Floats]:
    """The map from fused values into [0, 1]. With validation scores it is fixed, so that no probe affects another."""
    if validated and method != "rank":
        return real_to_score
    # Z-scores of the probes are stretched linearly. Ranks are already in range, apart from rounding errors.
    low, high = (0, 1) if method == "rank" else (np.nanmin(values), np.nanmax(values))
    return lambda fused: np.clip((np.asarray(fused) - low) / (high - low or 1), 0, 1)
