"""A fitted system: enrol a few strides, verify one. It is saved as `system.pt`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike

from eval.support.errors import InputError
from eval.support.files import PathLike
from stepup.data.footstep import Footstep
from stepup.data.layout import STRIDE_SHAPE
from stepup.data.metadata import some
from stepup.data.protocol import Claims
from stepup.experiment.backends import real_to_score
from stepup.experiment.choice import Choice
from stepup.experiment.member import Backend, Member
from stepup.experiment.whitening import Whitening
from stepup.hardware import Hardware, find_hardware
from stepup.models import RecipeLike, find_recipe
from stepup.models.checkpoint import describe_model, load_tensors, restore_model, save_tensors
from stepup.models.embed import embed_arrays

# Scores are margins over the fitted threshold, mapped into (0, 1), so the threshold always lands here.
THRESHOLD = 0.5

# One array for each member, with a row a stride.
Enrolment = list[np.ndarray]


class Decision(NamedTuple):
    score: float
    accepted: bool


@dataclass(frozen=True, eq=False)
class System:
    members: list[Member]
    choice: Choice
    hardware: Hardware = field(default_factory=lambda: find_hardware("cpu"))

    def margins(self, references: Sequence[np.ndarray], probes: Sequence[np.ndarray], claims: Claims) -> np.ndarray:
        """Each claim's fused score less the threshold, from each member's reduced embeddings."""
        scores = defaultdict(list)
        for member, enrolled, probed in zip(self.members, references, probes, strict=True):
            if backend := self.choice.backends.get(member.recipe.name):
                scores[member.recipe.name].append(member.scores(enrolled, probed, claims, backend))
        return self.choice.margin({name: np.mean(of_recipe, axis=0) for name, of_recipe in scores.items()})

    def enrol(self, strides: Iterable[ArrayLike]) -> Enrolment:
        """From raw strides in kPa, each (2, 101, 75, 40): left then right, not mirrored."""
        raw = [np.asarray(stride) for stride in strides]
        if not raw or any(stride.shape != STRIDE_SHAPE or stride.dtype.kind not in "uif" for stride in raw):
            cause = f"got strides of shape {some({stride.shape for stride in raw}) or 'none'}"
            raise InputError(cause, f"Enrol a list of number arrays of shape {STRIDE_SHAPE}, and verify one of them")
        try:
            feet = [Footstep(stride[side], bool(side)) for stride in raw for side in (0, 1)]
        except FloatingPointError:
            raise InputError("a stride has NaN or infinite values", "Record it again") from None
        views = {
            view: np.stack([view(foot) for foot in feet]) for view in {member.recipe.view for member in self.members}
        }
        pairs = np.arange(len(feet)).reshape(-1, 2)
        return [
            member.reduce(embed_arrays(member.model, views[member.recipe.view], pairs, self.hardware))
            for member in self.members
        ]

    def verify(self, enrolment: Enrolment, stride: ArrayLike) -> Decision:
        """The score that `run` would write for this claim, and whether it reaches the threshold of 0.5."""
        claim = Claims([np.arange(len(enrolment[0]))], np.zeros(1, int), np.zeros(1, int))
        score = float(real_to_score(self.margins(enrolment, self.enrol([stride]), claim))[0])
        return Decision(score, score >= THRESHOLD)

    def save(self, path: PathLike) -> None:
        members = [
            describe_model(member.recipe, member.model.state_dict())
            | {
                "whitening": {name: torch.from_numpy(array) for name, array in vars(member.whitening).items()},
                "cohort": torch.from_numpy(member.cohort),
            }
            for member in self.members
        ]
        save_tensors(path, "system", {"members": members, "choice": asdict(self.choice)})


def load_system(path: PathLike, device: str = "cpu", recipes: Sequence[RecipeLike] = ()) -> System:
    """Open a `system.pt`, or the one in a run's folder. `recipes` are your own, if the run had any."""
    path = Path(path) / "system.pt" if Path(path).is_dir() else path
    content, own = load_tensors(path, "system"), {recipe.name: recipe for recipe in map(find_recipe, recipes)}
    members = []
    for saved in content["members"]:
        recipe, model = restore_model(saved, own.get(saved["recipe"]["name"]), path)
        whitening = Whitening(**{name: tensor.numpy() for name, tensor in saved["whitening"].items()})
        members.append(Member(recipe, model, whitening, saved["cohort"].numpy()))
    backends = {name: Backend(**backend) for name, backend in content["choice"]["backends"].items()}
    return System(members, Choice(**content["choice"] | {"backends": backends}), find_hardware(device))
