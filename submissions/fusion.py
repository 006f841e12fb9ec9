"""Fusing submissions for the same claims into one, with a threshold that fits the fused scores."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from eval import eer, fit_threshold, paired_difference
from eval.arrays import Floats
from eval.support.errors import InputError
from eval.support.files import PathLike
from submissions.model import Submission, Validation, claim_faults
from submissions.reading import load_submissions, short_names, upload_warnings
from submissions.scales import RankScale, ZScale
from submissions.weights import count_people, fit_weights, held_out_scores

METHODS = ("rank", "zscore", "logistic")
TIES = ("average", "ordinal")


def fuse(
    submissions: Sequence[Submission | PathLike],
    weights: Sequence[float] | None = None,
    method: str | None = None,
    ties: str | None = None,
    threshold: float | None = None,
) -> Submission:
    """A weighted sum of the inputs' z-scores or ranks, in [0, 1]. The result's `provenance` says what was done.

    `method` is `zscore` unless given, or `rank` if `ties` is. When all inputs were validated on the same claims,
    the weights and threshold not given are fitted there. Otherwise weights are equal and the inputs' thresholds are
    fused as their scores are.
    """
    method = _checked_method(method, ties, weights)
    inputs = load_submissions(submissions)
    names = short_names(inputs)
    claims = _shared_claims(inputs, names)
    validations, notes = _shared_validation(inputs, names)
    for name, one in zip(names, inputs, strict=True):
        notes += [f"{name}: {note}" for note in (*one.notes, *upload_warnings(one))]
    if method == "logistic" and not validations:
        raise InputError(
            "logistic fusion needs every input's scores on the same validation claims",
            "Use zips from `stepup make-submissions`, with their 'validation' folder, or the zscore method",
        )
    scales = [RankScale(one.scores, ties == "ordinal") if method == "rank" else ZScale(one.scores) for one in inputs]
    shares = _shares([1] * len(inputs) if weights is None else weights, len(inputs))
    validation = verdict = None
    if validations:
        shared, signed = validations[0], method == "logistic"
        features = np.column_stack([scale.apply(one.scores) for scale, one in zip(scales, validations, strict=True)])
        if weights is None:
            shares = fit_weights(features, shared.labels, count_people(shared), signed)
        validation = replace(shared, scores=_blend(features.T, shares))
        unseen = held_out_scores(features, shared, signed) if weights is None else validation.scores
        verdict = None if unseen is None else _against_best_input(unseen, validations, names)

    if threshold is not None:
        if not 0 <= threshold <= 1:
            raise InputError(f"the threshold is {threshold}", "Give one in [0, 1], where the fused scores lie")
        cut, source = math.nan, "given"
    elif validation:
        cut, source = fit_threshold(validation.labels, validation.scores), "validation"
    else:
        cut, source = _carried_threshold(inputs, scales, shares), "inputs"
    provenance = {
        "method": method,
        "ties": (ties or "average") if method == "rank" else None,
        "inputs": names,
        "weights": shares.tolist(),
        "weights_from": "given" if weights is not None else "validation" if validation else "equal",
        "threshold_from": source,
        "validation": verdict,
    }
    fused = Submission(
        _blend([scale.scores for scale in scales], shares), cut, provenance, claims, validation, notes=notes
    )
    fused = _in_unit_range(fused, stretch=method != "rank")
    return fused if threshold is None else replace(fused, threshold=threshold)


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


def _shares(weights: Sequence[float], inputs: int) -> Floats:
    given = np.asarray(weights, np.float64)
    if given.shape != (inputs,):
        raise InputError(f"there are {given.size} weights for {inputs} inputs", "Give one weight an input")
    if not (given.min() >= 0 and 0 < given.sum() < math.inf):
        raise InputError(f"the weights are {given.tolist()}", "Give finite weights, none negative and not all zero")
    return given / given.sum()


def _shared_claims(inputs: Sequence[Submission], names: Sequence[str]) -> str | None:
    lead = next((place for place, one in enumerate(inputs) if one.claims), 0)
    for one in inputs:
        for fault in claim_faults(one, len(inputs[lead].scores), inputs[lead].claims, names[lead]):
            raise fault
    return inputs[lead].claims


def _shared_validation(inputs: Sequence[Submission], names: Sequence[str]) -> tuple[list[Validation], list[str]]:
    """Every input's validation scores if they are for the same claims; otherwise none, and why."""
    found = [one.validation for one in inputs if one.validation]
    if not found:
        return [], []
    if lacking := [name for name, one in zip(names, inputs, strict=True) if not one.validation]:
        return [], [f"nothing was fitted, since there are no validation scores for {', '.join(lacking)}"]
    if any(one.fingerprint != found[0].fingerprint or not np.array_equal(one.labels, found[0].labels) for one in found):
        return [], ["nothing was fitted, since the inputs were validated on different claims"]
    return found, []


def _blend(columns: Sequence[Any] | Floats, shares: Floats) -> Floats:
    """Summed in order, not by a matrix product, so that equal claims stay tied and every machine agrees."""
    return np.asarray(sum(share * column for share, column in zip(shares, columns, strict=True)))


def _carried_threshold(inputs: Sequence[Submission], scales: Sequence[RankScale | ZScale], shares: Floats) -> float:
    known = [place for place, one in enumerate(inputs) if one.has_threshold and shares[place]]
    if not known:
        raise InputError("no input has a threshold to carry over", "Give one for the fused scores, with --threshold")
    carried = [scales[place].carry(inputs[place].threshold) for place in known]
    return float(_blend(carried, shares[known] / shares[known].sum()))


def _in_unit_range(fused: Submission, stretch: bool) -> Submission:
    """Z-scores are stretched linearly to span [0, 1]; ranks are there already, but for rounding."""
    ends = [fused.scores.min(), fused.scores.max(), fused.threshold]
    low, span = (np.nanmin(ends), np.nanmax(ends) - np.nanmin(ends) or 1) if stretch else (0, 1)
    validation = fused.validation and replace(fused.validation, scores=(fused.validation.scores - low) / span)
    scores, threshold = (np.clip((values - low) / span, 0, 1) for values in (fused.scores, fused.threshold))
    return replace(fused, scores=scores, threshold=float(threshold), validation=validation)


def _against_best_input(fused: Floats, validations: Sequence[Validation], names: Sequence[str]) -> dict[str, Any]:
    shared = validations[0]
    rates = [eer(one.labels, one.scores) for one in validations]
    best = int(np.argmin(rates))
    gap = paired_difference(shared.labels, (fused, 0), (validations[best].scores, 0), shared.people, shared.claimed)[
        "eer"
    ]
    return {
        "people": count_people(shared),
        "input_eers": rates,
        "best_input": names[best],
        "fused_eer": eer(shared.labels, fused),
        "difference": gap.value,
        "interval": [gap.low, gap.high],
        "verdict": "unclear" if not gap.is_clear else "better" if gap.value < 0 else "worse",
    }
