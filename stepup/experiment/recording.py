"""The record that `run` leaves for a report."""

import hashlib
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from eval import eer, intervals
from stepup.data.dataset import Dataset
from stepup.data.protocol import ClaimSet
from stepup.experiment.choice import Choice
from stepup.experiment.ensemble import Ensemble
from stepup.experiment.estimate import FUSION
from stepup.experiment.member import FinishedMember
from stepup.experiment.results import Outcome
from stepup.experiment.rounds import ENDINGS
from stepup.experiment.scales import THRESHOLD
from stepup.hardware import Hardware
from stepup.models.checkpoint import with_weights
from stepup.models.embed import embed_strides
from stepup.models.recipe import Recipe
from stepup.training.all_pairs import mean_of_folds, measure_all_pairs, paired_rows
from stepup.training.record import Measured, RecordSummary, make_record, save_record


def embeddings_digest(held_out: np.ndarray) -> str:
    """Ties a record to the very embeddings that its choices were made on."""
    return hashlib.sha256(held_out.tobytes()).hexdigest()


def _is_used(one: FinishedMember, choice: Choice) -> bool:
    pick = choice.picks.get(one.member.recipe)
    return pick is not None and one.member.round in pick.rounds


def _all_pairs(one: FinishedMember, recipe: Recipe, claim_set: ClaimSet, hardware: Hardware) -> Measured | None:
    """The saved embeddings are whitened, so the plain ones are made again. A slow model's come from the cache."""
    model, rows = with_weights(recipe, one.weights), paired_rows(claim_set)
    if model.large_activations:
        embeddings = embed_strides(model, recipe.view, claim_set.strides, hardware)[rows]
    else:
        embeddings = embed_strides(model, recipe.view, claim_set.strides[rows], hardware, saved=False)
    return measure_all_pairs(embeddings, claim_set.strides[rows])


def _all_pairs_by_recipe(ensemble: Ensemble, outcome: Outcome, hardware: Hardware) -> dict[str, Measured]:
    """In each fold, for the round of the recipe that the other folds rank first."""
    found: dict[str, list[Measured]] = {}
    for one in ensemble.in_order():
        name, fold = one.member.recipe, one.member.fold
        if one.member.round == outcome.unseen[fold][name].picks[name].rounds[0]:
            claim_set = outcome.folds[fold].rehearsal.claim_set
            if measured := _all_pairs(one, ensemble.recipes[name], claim_set, hardware):
                found.setdefault(name, []).append(measured)
    return {name: mean_of_folds(folds) for name, folds in found.items()}


def _describe_member(one: FinishedMember, outcome: Outcome) -> dict[str, Any]:
    member, claim_set = one.member, outcome.folds[one.member.fold].rehearsal.claim_set
    scoring = outcome.unseen[member.fold][member.recipe].picks[member.recipe].scoring
    scores = one.embedded.rehearsed[scoring][: len(claim_set.labels)]
    ends = intervals(claim_set.labels, scores, 0.0, claim_set.people, claim_set.claimed)["eer"]
    return {
        "name": member.name,
        "recipe": member.recipe,
        "steps": member.trained_steps,
        "history": one.history,
        "used": _is_used(one, outcome.scorer.choice),
        "people": len(claim_set.strides.people),
        "eer": [eer(claim_set.labels, scores), *ends],
    }


def _describe_fold(ensemble: Ensemble, fold: int, choice: Choice) -> dict[str, Any]:
    members = [
        {"name": one.member.name, "recipe": one.member.recipe, "digest": embeddings_digest(one.embedded.held_out)}
        for one in ensemble.in_order()
        if one.member.fold == fold and _is_used(one, choice)
    ]
    return {"choice": asdict(choice), "members": members}


def record_run(dataset: Dataset, ensemble: Ensemble, outcome: Outcome, hardware: Hardware) -> None:
    """Save `held_out.pt`. Only the main process calls this."""
    plan, choice, size = ensemble.plan, outcome.scorer.choice, outcome.folds[0].rehearsal.size
    settings: dict[str, Any] = {"folds": len(plan.folds), "held-out people": sum(map(len, plan.folds))}
    # Only the training data decides the held-out results, and `train` records the same fingerprint.
    settings["data"] = plan.data
    # With minutes, the steps differ from seed to seed, and are no setting of the user's.
    settings |= {"minutes": plan.timing.minutes, "steps": None}
    if not plan.timing.minutes:
        # Folds differ a little in size, and with the seed. So do their steps, for a recipe that counts epochs.
        counted = [one for one in plan.members if one.fold == 0 and ensemble.recipes[one.recipe].epochs is None]
        settings["steps"] = ", ".join(f"{one.recipe} {one.trained_steps}" for one in counted) or None
    about = RecordSummary(
        command="run",
        origins=plan.origins,
        recipes=plan.recipes,
        seed=plan.seed,
        settings=settings,
        members=[_describe_member(one, outcome) for one in ensemble.in_order()],
        all_pairs=_all_pairs_by_recipe(ensemble, outcome, replace(hardware, rank=0, world=1)),
        gallery_people=size.people,
        references=size.references,
        threshold=THRESHOLD,
        folds=[_describe_fold(ensemble, fold, unseen[FUSION]) for fold, unseen in enumerate(outcome.unseen)],
        shares={name: (choice.shares[name], str(pick.scoring)) for name, pick in choice.picks.items()},
        enrolled_fmr=outcome.scorer.enrolled_fmr,
        ending=ENDINGS.get(plan.timing.ended or ""),
    )
    scores = {name: outcome.held_out[name].scores for name in (FUSION, *outcome.held_out)}
    claim_set = [fold.rehearsal.claim_set for fold in outcome.folds]
    save_record(make_record(about, dataset.root, dataset.training, claim_set, scores), ensemble.folder)
