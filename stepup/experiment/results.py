"""From a run's finished members to its zips, its system and its report."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eval import fit_threshold
from eval.matching.claims import Claims
from eval.support.files import fingerprint, is_own
from stepup.data.protocol import ClaimSet, competition_claims
from stepup.experiment.choice import Choice, Fold, choose, pooled_labels
from stepup.experiment.ensemble import Ensemble
from stepup.experiment.estimate import FUSION, WITH_OTHER_PROBES, Figures, as_validation, figures, unseen_choices
from stepup.experiment.member import FinishedMember
from stepup.experiment.other_probes import margins_from_batch
from stepup.experiment.scales import THRESHOLD
from stepup.experiment.scorer import Scorer, Transformed, fitted_alone, warn_of_blanks
from stepup.experiment.system import Network, System
from stepup.hardware import Hardware
from stepup.models.checkpoint import with_weights
from submissions import Submission, Validation, read_submission, write_submission
from submissions.provenance import submission_kind
from submissions.scales import real_to_score

SUBMISSION, OTHER_PROBES_SUBMISSION = "submission.zip", "submission-other-probes.zip"
REPORT, SYSTEM = "report.html", "system.pt"


@dataclass(frozen=True)
class Outcome:
    """What a run found. The held-out scores of each recipe and of the fusion are by choices made on other folds."""

    folds: list[Fold]
    scorer: Scorer
    held_out: dict[str, Validation]
    estimates: dict[str, Figures]
    # For each fold, those choices.
    unseen: list[dict[str, Choice]]


def _chosen(fitted: Sequence[FinishedMember], choice: Choice) -> tuple[list[FinishedMember], Scorer]:
    picks = choice.picks
    used = [one for one in fitted if one.member.recipe in picks and one.member.round in picks[one.member.recipe].rounds]
    return used, Scorer([one.member.recipe for one in used], [one.embedded.backend for one in used], choice)


def _by_fold(
    used: Sequence[FinishedMember], folds: list[Fold], choice: Choice
) -> Iterator[tuple[Scorer, Transformed, ClaimSet]]:
    for number, fold in enumerate(folds):
        own, scorer = _chosen([one for one in used if one.member.fold == number], choice)
        yield scorer, [one.embedded.held_out for one in own], fold.rehearsal.claim_set


def _from_batch(scorer: Scorer, pools: Transformed, claims: Claims) -> np.ndarray:
    return margins_from_batch(lambda refined: scorer.margins(pools, pools, refined), claims)


def _held_out_with_other_probes(fitted: Sequence[FinishedMember], fold: Fold, choice: Choice) -> np.ndarray:
    used, scorer = _chosen(fitted, choice)
    pools, margins = [one.embedded.held_out for one in used], np.empty(len(fold.rehearsal.labels))
    for gallery in fold.rehearsal.galleries:
        adapted = scorer.adapt(pools, gallery.claims.enrolments, fold.rehearsal.enrolments, gallery.sides)
        margins[gallery.places] = _from_batch(adapted, pools, gallery.claims)
    return margins


def _rehearse_other_probes(
    fitted: Sequence[FinishedMember], folds: list[Fold], choices: list[Choice]
) -> tuple[np.ndarray, float]:
    """Each fold's margins over a threshold that the other folds set, and the threshold that all of them set."""
    margins = [
        _held_out_with_other_probes([one for one in fitted if one.member.fold == index], fold, choices[index])
        for index, fold in enumerate(folds)
    ]
    unseen = []
    for index, own in enumerate(margins):
        others = np.concatenate(margins[:index] + margins[index + 1 :])
        unseen.append(own - fit_threshold(pooled_labels(folds[:index] + folds[index + 1 :]), others))
    return np.concatenate(unseen), fit_threshold(pooled_labels(folds), np.concatenate(margins))


def _remove_outdated(path: Path, provenance: dict[str, Any]) -> None:
    kind = submission_kind("run")
    if is_own(path, kind) and read_submission(path).provenance.get("plan") != provenance["plan"]:
        path.unlink()


def write_results(ensemble: Ensemble, hardware: Hardware, use_other_probes: bool) -> Outcome:
    """Choose on the held-out people, adapt to the enrolled ones, and write the zips and `system.pt`."""
    fitted, folds, folder = ensemble.in_order(), ensemble.folds(), ensemble.folder
    claim_sets, choices = [fold.rehearsal.claim_set for fold in folds], [unseen_choices(folds, fold) for fold in folds]
    margins = {
        name: np.concatenate([unseen[name].margins_on(fold) for fold, unseen in zip(folds, choices, strict=True)])
        for name in choices[0]
    }
    if use_other_probes:
        margins[WITH_OTHER_PROBES], threshold = _rehearse_other_probes(fitted, folds, [one[FUSION] for one in choices])
    held_out = {name: as_validation(claim_sets, real_to_score(values)) for name, values in margins.items()}

    used, scorer = _chosen(fitted, choose(folds))
    if not ensemble.competition:
        scorer = fitted_alone(scorer, _by_fold(used, folds, scorer.choice))
    plan_key = fingerprint([asdict(member) for member in ensemble.plan.members], ensemble.origin["data"])
    provenance = ensemble.origin | {"plan": plan_key, "shares": scorer.choice.shares, "seed": ensemble.plan.seed}
    for name in (SUBMISSION, OTHER_PROBES_SUBMISSION):
        _remove_outdated(folder / name, provenance)
    if ensemble.competition:
        claims, claimed = competition_claims(*ensemble.competition), ensemble.competition[1].person
        references, probes = [one.embedded.references for one in used], [one.embedded.probes for one in used]
        warn_of_blanks(references, probes)
        scorer = scorer.adapt(
            references, claims.enrolments, sides=ensemble.competition[0].side[claims.first_references]
        )
        zips = {SUBMISSION: (FUSION, scorer.scores(references, probes, claims))}
        if use_other_probes:
            pools = [np.concatenate(sides) for sides in zip(references, probes, strict=True)]
            pooled = Claims(claims.enrolments, claims.probe + len(references[0]), claims.target)
            found = scorer.to_scores(_from_batch(scorer, pools, pooled) - threshold, references, probes, claims)
            zips[OTHER_PROBES_SUBMISSION] = WITH_OTHER_PROBES, found
        for name, (system, scores) in zips.items():
            recorded = provenance | {"use_other_probes": system != FUSION, "enrolled_fmr": scorer.enrolled_fmr}
            made = Submission(scores, THRESHOLD, recorded, validation=held_out[system], claimed=claimed)
            write_submission(folder / name, made)

    recipes = [ensemble.recipes[one.member.recipe] for one in used]
    networks = [Network(recipe, with_weights(recipe, one.weights)) for recipe, one in zip(recipes, used, strict=True)]
    people = sorted({person for strides in ensemble.training for person in strides.people})
    System(networks, scorer, hardware, ensemble.origin | {"people": people}).save(folder / SYSTEM)
    return Outcome(
        folds, scorer, held_out, {name: figures(validation) for name, validation in held_out.items()}, choices
    )
