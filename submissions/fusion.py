"""Fusing submissions for the same claims into one, with a threshold that fits the fused scores."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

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
from submissions.weights import Fusion, as_shares, fit_fusion, fit_separately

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

    What is not given is fitted on the validation claims that all inputs share, or else on each input's own. If an
    input has none, the weights are equal and the thresholds of the inputs are fused as their scores are.

    Args:
        submissions: The inputs, or their paths. All must score the same claims.
        weights: One weight per input, none negative. Only their ratios matter.
        method: `zscore`, `rank` or `logistic`. The default is `zscore`, or `rank` if `ties` is given.
        ties: The rank of tied scores: their `average`, or `ordinal` for row order.
        threshold: The threshold of the result, in [0, 1].
        dev_truth: The truth of a development set, which takes the place of the validation claims of the inputs.
        dev_scores: The scores of each input on that set, in the order of `submissions`.

    Returns:
        A submission with scores in [0, 1]. Its `provenance` says what was done, and its `notes` what could not be.

    Raises:
        InputError: The inputs are for different claims, one runs the other way, or the options do not fit together.
    """
    method = _checked_method(method, ties, weights)
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"the threshold is {threshold}", "Give one in [0, 1], where the fused scores lie")
    inputs = load_submissions(submissions)
    names = short_names(inputs)
    inputs = _in_one_order(inputs, names)
    if dev_truth is not None or dev_scores:
        developed = evidence.development_claims(dev_truth, dev_scores, inputs)
        inputs = [replace(one, validation=found) for one, found in zip(inputs, developed, strict=True)]
    inputs = [one if evidence.has_both_classes(one.validation) else replace(one, validation=None) for one in inputs]
    given = None if weights is None else _checked_shares(weights, len(inputs))
    claims = _claim_list(inputs, names)
    if method != "logistic":  # Logistic fusion gives such an input a negative weight.
        used = [place for place in range(len(inputs)) if given is None or given[place]]
        refuse_reversed([inputs[place] for place in used], [names[place] for place in used])

    scaled = [_as_ranks(one, ties == "ordinal") for one in inputs] if method == "rank" else inputs
    own = [one.validation for one in scaled if one.validation] if all(one.validation for one in scaled) else []
    shared = evidence.shared_claims(own) if own else []
    if method == "logistic" and not shared:
        raise InputError(
            "logistic fusion needs every input's scores on the same validation claims",
            "Use zips with their 'validation' folder, give --dev-truth, or use the zscore method",
        )
    fusion, weights_from = _fit(scaled, own, shared, method, given)
    validation = verdict = None
    if shared:
        validation = replace(shared[0], scores=fusion.apply(_columns(shared)))
        if validation.genuine_people >= evidence.FEWEST_PEOPLE_FOR_A_VERDICT:
            unseen = validation.scores
            if given is None:
                unseen = evidence.held_out_scores(_columns(shared), validation, method == "logistic")
            verdict = evidence.against_best_input(unseen, shared, names)
    cut, threshold_from = (math.nan, "given") if threshold is not None else _threshold(scaled, fusion, validation)

    scale_is_from_probes = method == "rank" or not own
    provenance = {
        "command": "fuse",
        "method": method,
        "ties": (ties or "average") if method == "rank" else None,
        "inputs": names,
        "weights": list(fusion.shares),
        "weights_from": weights_from,
        "threshold_from": threshold_from,
        "validation": verdict,
        "use_other_probes": scale_is_from_probes
        or any(uses_other_probes(one.provenance) for one, share in zip(inputs, fusion.shares, strict=True) if share),
    }
    scores = fusion.apply(_columns(scaled))
    to_unit_range = _unit_range_map(method, bool(own), np.append(scores, cut))
    return Submission(
        to_unit_range(scores),
        float(to_unit_range(cut)) if threshold is None else threshold,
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
    """Trial lists are put in the order of the first input."""
    lead = next((place for place, one in enumerate(inputs) if not one.keys), 0)
    return [in_order_of(one, inputs[lead].keys, names[lead]) for one in inputs]


def _claim_list(inputs: Sequence[Submission], names: Sequence[str]) -> str | None:
    """The fingerprint of the claims, after checking that no input is for other claims."""
    lead = next((place for place, one in enumerate(inputs) if one.claims), 0)
    for one in inputs:
        for fault in claim_faults(one, len(inputs[lead].scores), inputs[lead].claims, names[lead]):
            raise fault
    return inputs[lead].claims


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
        threshold=scale.carry(submission.threshold) if submission.has_threshold else math.nan,
        validation=validation and replace(validation, scores=scale.place(validation.scores)),
    )


def _fit(
    inputs: Sequence[Submission],
    own: Sequence[Validation],
    shared: Sequence[Validation],
    method: str,
    given: tuple[float, ...] | None,
) -> tuple[Fusion, str]:
    """The fusion, from the best evidence that there is, and the name of that evidence."""
    count = len(inputs)
    if shared and given is None:
        fusion = fit_fusion(_columns(shared), shared[0].labels, shared[0].genuine_people, method == "logistic")
        source = "validation"
    elif own:
        fusion, source = fit_separately([(one.labels, one.scores) for one in shared or own]), "own validation"
    else:
        means = tuple(float(one.scores.mean()) for one in inputs)
        spreads = tuple(float(one.scores.std()) if np.ptp(one.scores) else 1.0 for one in inputs)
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
    # An input chose its own threshold on more people than all share, so the shared people get only their part.
    part = fused.genuine_people / most_people
    return part * fitted + (1 - part) * carried, "validation and inputs"


def _carried_threshold(inputs: Sequence[Submission], fusion: Fusion) -> float | None:
    """The fused score of a claim that every input puts exactly on its own threshold."""
    known = np.array([one.has_threshold for one in inputs]) * fusion.shares
    if not known.any():
        return None
    thresholds = np.nan_to_num([one.threshold for one in inputs])
    return float(replace(fusion, shares=as_shares(known)).apply(thresholds))


def _unit_range_map(method: str, validated: bool, values: Floats) -> Callable[[ArrayLike], Floats]:
    """The map from fused values into [0, 1]. With validation scores it is fixed, so that no probe affects another."""
    if validated and method != "rank":
        return real_to_score
    # Z-scores of the probes are stretched linearly. Ranks are in range already, but for rounding.
    low, high = (0, 1) if method == "rank" else (np.nanmin(values), np.nanmax(values))
    return lambda fused: np.clip((np.asarray(fused) - low) / (high - low or 1), 0, 1)
