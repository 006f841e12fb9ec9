"""A fitted system: enrol a few strides, verify one. It is saved as `system.pt`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike

from eval.errors import InputError
from eval.files import PathLike
from stepup.data.footstep import Footstep
from stepup.data.layout import STRIDE_SHAPE
from stepup.data.protocol import Claims
from stepup.hardware import Hardware, find_hardware
from stepup.models import find_recipe
from stepup.models.recipe import Recipe
from stepup.scoring.backends import real_to_score
from stepup.scoring.embed import embed_arrays
from stepup.scoring.whitening import Whitening
from stepup.system.choice import Choice
from stepup.system.member import Backend, Member
from stepup.training.checkpoint import describe_recipe, load_tensors, restore_model, restore_recipe, save_tensors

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

    def enrol(self, strides: ArrayLike) -> Enrolment:
        """From raw strides in kPa, each (2, 101, 75, 40): left then right, not mirrored."""
        raw = np.asarray(strides)
        if raw.shape[1:] != STRIDE_SHAPE or not len(raw) or raw.dtype.kind not in "uif":
            cause = f"got {raw.dtype} of shape {raw.shape} as the strides"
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
        score = float(real_to_score(self.margins(enrolment, self.enrol(np.asarray(stride)[None]), claim))[0])
        return Decision(score, score >= THRESHOLD)

    def save(self, path: PathLike) -> None:
        members = [
            describe_recipe(member.recipe)
            | {
                "weights": {name: tensor.cpu() for name, tensor in member.model.state_dict().items()},
                "whitening": {name: torch.from_numpy(array) for name, array in vars(member.whitening).items()},
                "cohort": torch.from_numpy(member.cohort),
            }
            for member in self.members
        ]
        save_tensors(path, "system", {"members": members, "choice": asdict(self.choice)})


def load_system(path: PathLike, device: str = "cpu", recipes: Sequence[str | Recipe] = ()) -> System:
    """Open a `system.pt`, or the one in a run's folder. `recipes` are your own, if the run had any."""
    path = Path(path) / "system.pt" if Path(path).is_dir() else path
    content, own = load_tensors(path, "system"), {recipe.name: recipe for recipe in map(find_recipe, recipes)}
    members = []
    for saved in content["members"]:
        recipe = restore_recipe(saved, own.get(saved["recipe"]["name"]), path)
        whitening = Whitening(**{name: tensor.numpy() for name, tensor in saved["whitening"].items()})
        members.append(Member(recipe, restore_model(recipe, saved["weights"]), whitening, saved["cohort"].numpy()))
    backends = {name: Backend(**backend) for name, backend in content["choice"]["backends"].items()}
    return System(members, Choice(**content["choice"] | {"backends": backends}), find_hardware(device))
