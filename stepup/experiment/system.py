"""A fitted system: enrol a few strides, verify one. It is saved as `system.pt`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike

from eval.matching.backend import Backend, Scoring
from eval.matching.claims import Claims
from eval.matching.whitening import Whitening
from eval.support.errors import InputError
from eval.support.files import PathLike
from stepup.data.footstep import Footstep
from stepup.data.layout import STRIDE_SHAPE
from stepup.data.metadata import some
from stepup.data.strides import Strides
from stepup.experiment.choice import Choice, Pick
from stepup.experiment.rehearsal import COHORT_SHARE
from stepup.experiment.scales import THRESHOLD
from stepup.experiment.scorer import Scorer, blank_strides
from stepup.hardware import Hardware, find_hardware
from stepup.models.catalogue import RecipeLike, find_recipe
from stepup.models.checkpoint import describe_model, load_tensors, restore_model, save_tensors
from stepup.models.embed import embed_arrays, embed_blocks
from stepup.models.recipe import Recipe, StrideModel
from submissions.weights import Fusion

# One array per member, with one row per stride.
Enrolment = list[np.ndarray]


class Decision(NamedTuple):
    score: float
    accepted: bool


class Network(NamedTuple):
    recipe: Recipe
    model: StrideModel

    def transformed(self, strides: Strides, backend: Backend, hardware: Hardware) -> np.ndarray:
        """Embeddings after `backend.transform`. Only a slow model's are worth keeping in the cache."""
        blocks = embed_blocks(self.model, self.recipe.view, strides, hardware, saved=self.model.large_activations)
        return np.concatenate([backend.transform(block) for block in blocks])


@dataclass(frozen=True, eq=False)
class System:
    networks: list[Network]
    scorer: Scorer
    hardware: Hardware = field(default_factory=lambda: find_hardware("cpu"))
    # The command, settings, package versions and data fingerprint. Version 1 did not record them.
    origin: dict[str, Any] = field(default_factory=dict)

    def transformed(self, strides: Strides) -> Enrolment:
        """As `enrol`, for strides of a data set."""
        pairs = zip(self.networks, self.scorer.backends, strict=True)
        return [network.transformed(strides, backend, self.hardware) for network, backend in pairs]

    def _embed(self, strides: Iterable[ArrayLike]) -> Enrolment:
        raw = [np.asarray(stride) for stride in strides]
        if not raw or any(stride.shape != STRIDE_SHAPE or stride.dtype.kind not in "uif" for stride in raw):
            cause = f"got strides of shape {some({stride.shape for stride in raw}) or 'none'}"
            raise InputError(cause, f"Enrol a list of number arrays of shape {STRIDE_SHAPE}, and verify one of them")
        try:
            feet = [Footstep(stride[side], bool(side)) for stride in raw for side in (0, 1)]
        except FloatingPointError:
            raise InputError("a stride has NaN or infinite values", "Record it again") from None
        views = {view: np.stack([view(foot) for foot in feet]) for view in {one.recipe.view for one in self.networks}}
        pairs = np.arange(len(feet)).reshape(-1, 2)
        return [
            backend.transform(embed_arrays(model, views[recipe.view], pairs, self.hardware))
            for (recipe, model), backend in zip(self.networks, self.scorer.backends, strict=True)
        ]

    def enrol(self, strides: Iterable[ArrayLike]) -> Enrolment:
        """One person's enrolment, from strides in kPa, each (2, 101, 75, 40): left then right, not mirrored.

        Strides with a blank foot are passed over. Raises `InputError` if there is no other.
        """
        enrolment = self._embed(strides)
        if blank_strides(enrolment).all():
            raise InputError("every stride to enrol has a blank foot", "Record the person again")
        return enrolment

    def adapt(self, enrolments: Iterable[Enrolment] | Mapping[Any, Enrolment]) -> "System":
        """A copy that is fitted to these enrolled people, in place of those of the data set that made it."""
        people = list(enrolments.values() if isinstance(enrolments, Mapping) else enrolments)
        if not people:
            raise InputError("there is nobody to adapt to", "Give the result of `enrol` for each person")
        references = [np.concatenate(of_member) for of_member in zip(*people, strict=True)]
        rows = np.split(np.arange(len(references[0])), np.cumsum([len(one[0]) for one in people])[:-1])
        return replace(self, scorer=self.scorer.adapt(references, rows))

    def verify(self, enrolment: Enrolment, stride: ArrayLike) -> Decision:
        """The score that `run` would write for this claim, and whether it reaches the threshold of 0.5."""
        claim = Claims([np.arange(len(enrolment[0]))], np.zeros(1, int), np.zeros(1, int))
        score = float(self.scorer.scores(enrolment, self._embed([stride]), claim)[0])
        return Decision(score, score >= THRESHOLD)

    def save(self, path: PathLike) -> None:
        members = [
            describe_model(recipe, model.state_dict()) | backend_tensors(backend)
            for (recipe, model), backend in zip(self.networks, self.scorer.backends, strict=True)
        ]
        adapted = {"rise": self.scorer.rise, "enrolled_fmr": self.scorer.enrolled_fmr}
        content = {"members": members, "choice": asdict(self.scorer.choice), "adapted": adapted, "origin": self.origin}
        save_tensors(path, "system", content)


def backend_tensors(backend: Backend) -> dict[str, Any]:
    whitening = {name: torch.from_numpy(array) for name, array in vars(backend.whitening).items()}
    centre = None if backend.centre is None else torch.from_numpy(backend.centre)
    return {"whitening": whitening, "cohort": torch.from_numpy(backend.cohort), "centre": centre}


def restore_backend(saved: dict[str, Any]) -> Backend:
    whitening = Whitening(**{name: tensor.numpy() for name, tensor in saved["whitening"].items()})
    return Backend(whitening, saved["cohort"].numpy(), None if saved.get("centre") is None else saved["centre"].numpy())


def _restore_choice(saved: dict[str, Any]) -> Choice:
    picks = {name: Pick(Scoring(**pick["scoring"]), pick["rounds"]) for name, pick in saved["picks"].items()}
    return Choice(picks, Fusion(**saved["fusion"]), saved["threshold"], saved["usual_level"])


def _version_1_choice(saved: dict[str, Any]) -> Choice:
    picks = {
        name: Pick(Scoring(backend["shrinkage"], COHORT_SHARE if backend["s_norm"] else None), ())
        for name, backend in saved["backends"].items()
    }
    shares = tuple(saved["shares"][name] for name in picks)
    spreads = tuple(saved["shares"][name] / saved["weights"][name] for name in picks)
    return Choice(picks, Fusion((0.0,) * len(picks), spreads, shares), saved["threshold"], None)


def load_system(path: PathLike, device: str = "cpu", recipes: Sequence[RecipeLike] = ()) -> System:
    """Open a `system.pt`, or the one in a run's folder. `recipes` are those with a model or a view of your own."""
    path = Path(path) / "system.pt" if Path(path).is_dir() else path
    content, own = load_tensors(path, "system"), {recipe.name: recipe for recipe in map(find_recipe, recipes)}
    try:
        members = content["members"]
        networks = [Network(*restore_model(saved, own.get(saved["recipe"]["name"]), path)) for saved in members]
        choice = (_version_1_choice if content["format_version"] == 1 else _restore_choice)(content["choice"])
        names = [network.recipe.name for network in networks]
        scorer = Scorer(names, list(map(restore_backend, members)), choice, **content.get("adapted", {}))
    except (KeyError, TypeError) as error:
        raise InputError("lacks part of a system", "Give one that stepup wrote", path) from error
    return System(networks, scorer, find_hardware(device), content.get("origin", {}))
