"""The labelled claims on which a fusion is fitted and judged."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from eval import eer, paired_difference, subject_folds
from eval.arrays import Floats, Indices
from eval.support.errors import InputError
from eval.support.files import PathLike, fingerprint
from submissions.model import Submission, Validation
from submissions.reading import load_submissions
from submissions.truth import Truth, read_truth
from submissions.weights import as_shares, fit_fusion, fit_separately

FOLDS = 5
# With fewer people, leaving one out would leave too few to fit on.
FEWEST_PEOPLE_FOR_A_VERDICT = 3


def has_both_classes(validation: Validation | None) -> bool:
    return validation is not None and bool(validation.labels.any()) and not validation.labels.all()


def development_claims(
    dev_truth: Truth | PathLike | None, dev_scores: Sequence[Submission | PathLike], inputs: Sequence[Submission]
) -> list[Validation]:
    """The scores of each input on a labelled development set. An InputError says what does not fit."""
    if dev_truth is None or len(dev_scores) != len(inputs):
        raise InputError(
            f"there are {len(dev_scores)} development score files for {len(inputs)} inputs"
            if dev_truth is not None
            else "the development scores have no truth",
            "Give --dev-truth once, and --dev-scores once per input, in the order of the inputs",
        )
    truth = dev_truth if isinstance(dev_truth, Truth) else read_truth(dev_truth)
    known = [ids for ids in (truth.people, truth.claimed) if ids is not None]
    # Claims without IDs count as one person's. The fit is then cautious, and there is no verdict.
    ids = known or [np.full(len(truth.labels), "unknown")]
    name = fingerprint(truth.labels.tolist(), truth.claims)
    dev_inputs = [truth.match(one) for one in load_submissions(dev_scores)]
    for dev_input, one in zip(dev_inputs, inputs, strict=True):
        if dev_input.scores.min() > one.scores.max() or dev_input.scores.max() < one.scores.min():
            cause = f"has scores on another scale than {one.path or 'its input'}: their ranges do not overlap"
            raise InputError(
                cause, "Give the development scores of each input, in the order of the inputs", dev_input.path
            )
    return [Validation(truth.labels, one.scores, ids[0], ids[-1], name) for one in dev_inputs]


def shared_claims(validations: Sequence[Validation]) -> list[Validation]:
    """Keep the validation claims that every input has, in one order. The list is empty if none can be fitted on."""
    first = validations[0]
    keys = [one.keys for one in validations if one.keys is not None]
    if len(keys) == len(validations) and not all(np.array_equal(own, keys[0]) for own in keys):
        common = reduce(np.intersect1d, keys)
        if not len(common):
            return []
        validations = [
            _subset(one, np.intersect1d(own, common, return_indices=True)[1])
            for one, own in zip(validations, keys, strict=True)
        ]
    elif len(keys) < len(validations) and any(one.fingerprint != first.fingerprint for one in validations):
        return []
    agree = all(np.array_equal(one.labels, validations[0].labels) for one in validations)
    return list(validations) if agree and has_both_classes(validations[0]) else []


def _subset(whole: Validation, rows: Indices) -> Validation:
    assert whole.keys is not None
    keys = whole.keys[rows]
    name = fingerprint(keys.tolist())
    return Validation(whole.labels[rows], whole.scores[rows], whole.people[rows], whole.claimed[rows], name, keys)


def held_out_scores(columns: Floats, validation: Validation, signed: bool) -> Floats:
    """Fuse each validation claim with weights that were fitted without the person who made it.

    Args:
        columns: The validation scores, of shape (claims, inputs).
        validation: The labels and people of those claims.
        signed: As for `fit_fusion`.
    """
    fused, people = np.empty(len(columns)), validation.genuine_people
    common_scale = fit_separately([(validation.labels, column) for column in columns.T])
    for others, tested in subject_folds(validation.people, min(FOLDS, people)):
        claims_a_tested_person = np.isin(validation.claimed[others], validation.people[tested])
        fitted = others[~claims_a_tested_person]
        shares = as_shares(np.ones(columns.shape[1]))
        if len(fitted):  # With many strangers, all enrolled people can fall into one fold.
            shares = fit_fusion(columns[fitted], validation.labels[fitted], people, signed).shares
        fused[tested] = replace(common_scale, shares=shares).apply(columns[tested])
    return fused


def against_best_input(fused: Floats, shared: Sequence[Validation], names: Sequence[str]) -> dict[str, Any]:
    """Compare the EER of fused validation scores with that of the best input, on the same claims."""
    claims = shared[0]
    rates = [eer(one.labels, one.scores) for one in shared]
    best = int(np.argmin(rates))
    gaps = paired_difference(claims.labels, (fused, 0), (shared[best].scores, 0), claims.people, claims.claimed)
    gap = gaps["eer"]
    direction = "better" if gap.value < 0 else "worse"
    return {
        "people": claims.genuine_people,
        "input_eers": rates,
        "best_input": names[best],
        "fused_eer": eer(claims.labels, fused),
        "difference": gap.value,
        "interval": [gap.low, gap.high],
        "verdict": direction if gap.is_clear else "unclear",
    }
