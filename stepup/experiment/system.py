"""A fitted system: enrol a few strides, verify one. It is saved as `system.pt`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike

from eval.matching.backend import Backend, Scoring
from eval.matching.claims import Claims
from eval.matching.plda import Plda
from eval.matching.whitening import Whitening
from eval.support.errors import InputError, abbreviate
from eval.support.files import PathLike
from stepup.data.footstep import Footstep
from stepup.data.layout import sample_shape
from stepup.data.metadata import IS_RIGHT
from stepup.data.strides import Strides
from stepup.experiment.choice import Choice, Pick
from stepup.experiment.rehearsal import COHORT_SHARE
from stepup.experiment.scales import THRESHOLD
from stepup.experiment.scorer import Scorer, blank_strides
from stepup.hardware import Hardware, find_hardware
from stepup.models.catalogue import RecipeLike, find_recipe
from stepup.models.checkpoint import describe_model, load_tensors, restore_model, save_tensors, weights_key
from stepup.models.embed import BATCH_SIZE, embed_arrays, embed_blocks
from stepup.models.recipe import Recipe, StrideModel
from submissions.weights import Fusion

BACKEND_ARRAYS = ("cohort", "centre", "enrolled", "enrolled_sides")


class Enrolment(NamedTuple):
    """One person's references."""

    # One array per member, with one row per sample.
    transformed: list[np.ndarray]
    # 1 for a single right footstep, otherwise 0.
    sides: np.ndarray

    def rows_for(self, side: int) -> np.ndarray:
        """The references that a probe is compared with: those of its side or, if there are none, all."""
        return np.flatnonzero((self.sides == side) | (side not in self.sides))

    def part(self, rows: np.ndarray) -> "Enrolment":
        return Enrolment([own[rows] for own in self.transformed], self.sides[rows])


Enrolments = Iterable[Enrolment] | Mapping[Any, Enrolment]


def joined(enrolments: Sequence[Enrolment]) -> Enrolment:
    """All their samples, in order."""
    transformed = [np.concatenate(own) for own in zip(*(one.transformed for one in enrolments), strict=True)]
    return Enrolment(transformed, np.concatenate([one.sides for one in enrolments]))


def rows_by_side(people: Sequence[Enrolment]) -> tuple[list[np.ndarray], np.ndarray]:
    """The rows of `joined(people)` for each side that each person has, and that side."""
    identities = np.concatenate([2 * number + one.sides for number, one in enumerate(people)])
    enrolled = np.unique(identities)
    return [np.flatnonzero(identities == identity) for identity in enrolled], enrolled % 2


def every_claim(people: Sequence[Enrolment], probe_sides: np.ndarray) -> Claims:
    """Each probe claimed as each person, probe by probe. The references are the rows of `joined(people)`."""
    sides, side_of_probe = np.unique(probe_sides, return_inverse=True)
    starts = np.cumsum([0, *(len(one.sides) for one in people[:-1])])
    rows = [start + one.rows_for(side) for side in sides for start, one in zip(starts, people, strict=True)]
    targets = side_of_probe[:, None] * len(people) + np.arange(len(people))
    return Claims(rows, np.arange(len(probe_sides)).repeat(len(people)), targets.ravel())


def _as_list(enrolments: Enrolments) -> list[Enrolment]:
    people = list(enrolments.values() if isinstance(enrolments, Mapping) else enrolments)
    if not people or not all(isinstance(one, Enrolment) for one in people):
        raise InputError("no list of enrolments was given", "Give a list with the result of `enrol` for each person")
    return people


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
    """Everything that is needed to score new claims. Get one from `load_system` or `fit_system`.

    Attributes:
        networks: The recipe and the model of each member.
        scorer: The members' back ends, their fusion and the threshold.
        hardware: Where the models run.
        origin: The command, settings, package versions and data fingerprint. It is empty for format version 1.
    """

    networks: list[Network]
    scorer: Scorer
    hardware: Hardware = field(default_factory=lambda: find_hardware("cpu"))
    origin: dict[str, Any] = field(default_factory=dict)

    @property
    def feet(self) -> int:
        """Feet per sample: 2, or 1 for a system of the 2025 edition."""
        return self.networks[0].recipe.feet

    def transformed(self, strides: Strides) -> list[np.ndarray]:
        """Return each member's embeddings of some samples, in the form that its back end scores.

        Args:
            strides: Samples of a data set, such as `load_dataset(root).probes`.
        """
        pairs = zip(self.networks, self.scorer.backends, strict=True)
        return [network.transformed(strides, backend, self.hardware) for network, backend in pairs]

    def _sides(self, sides: Iterable[str] | None, count: int) -> np.ndarray:
        if self.feet == 2:
            return np.zeros(count, int)
        names = [str(side).casefold() for side in (() if sides is None else sides)]
        if len(names) != count or not set(names) <= IS_RIGHT.keys():
            raise InputError("this system compares single footsteps by side", 'Give "Left" or "Right" for each')
        return np.array([IS_RIGHT[name] for name in names], int)

    @cached_property
    def _first_alike(self) -> list[int]:
        """For each member, the first with the same network. A recipe that needs no training has one for all folds."""
        keys = [(recipe.name, recipe.view, weights_key(model.state_dict())) for recipe, model in self.networks]
        return [keys.index(key) for key in keys]

    def _embed_batch(self, samples: list[ArrayLike], sides: Iterable[str] | None) -> Enrolment:
        raw, shape = [np.asarray(sample) for sample in samples], sample_shape(self.feet)
        if not raw or any(sample.shape != shape or sample.dtype.kind not in "uif" for sample in raw):
            cause = f"got samples of shape {abbreviate({sample.shape for sample in raw}) or 'none'}"
            raise InputError(cause, f"Enrol a list of number arrays of shape {shape}, and verify one of them")
        right = self._sides(sides, len(raw))
        try:
            feet = [
                Footstep(foot, bool(side + place))
                for sample, side in zip(raw, right, strict=True)
                for place, foot in enumerate(sample.reshape(self.feet, *shape[-3:]))
            ]
        except FloatingPointError:
            raise InputError("a sample has NaN or infinite values", "Record it again") from None
        views = {view: np.stack([view(foot) for foot in feet]) for view in {one.recipe.view for one in self.networks}}
        places = np.arange(len(feet)).reshape(-1, self.feet)
        # It saves time on small networks. Not on a GPU, where weights that are moved in this mode could never train.
        with torch.inference_mode(not self.hardware.is_gpu):
            embeddings = {
                number: embed_arrays(model, views[recipe.view], places, self.hardware)
                for number, (recipe, model) in enumerate(self.networks)
                if number in self._first_alike
            }
        members = zip(self._first_alike, self.scorer.backends, strict=True)
        return Enrolment([backend.transform(embeddings[number]) for number, backend in members], right)

    def _embed(self, samples: Iterable[ArrayLike], sides: Iterable[str] | None) -> Enrolment:
        """Embed one batch at a time, so that the raw samples are never all in memory."""
        samples, sides = iter(samples), iter(() if sides is None else sides)
        batches: list[Enrolment] = []
        while (batch := list(islice(samples, BATCH_SIZE))) or not batches:
            batches.append(self._embed_batch(batch, islice(sides, len(batch))))
        self._sides(sides, 0)  # No side may be left over.
        return joined(batches)

    def enrol(self, strides: Iterable[ArrayLike], sides: Iterable[str] | None = None) -> Enrolment:
        """Return one person's enrolment, for `verify`, `scores` and `adapt`. Samples with a blank foot are ignored.

        Args:
            strides: Arrays in kPa of shape (2, 101, 75, 40): left then right, not mirrored. A system of the 2025
                edition takes footsteps of shape (101, 75, 40).
            sides: "Left" or "Right" for each sample, if the system takes single footsteps.

        Raises:
            InputError: If a sample has a wrong shape or values that are not finite, or if every sample is blank.
        """
        enrolment = self._embed(strides, sides)
        if blank_strides(enrolment.transformed).all():
            raise InputError("every sample to enrol has a blank foot", "Record the person again")
        return enrolment

    def adapt(self, enrolments: Enrolments) -> "System":
        """Return a copy that is fitted to other enrolled people than those of the data set that made it.

        Args:
            enrolments: The result of `enrol` for each person, in a list or as the values of a dictionary.
        """
        people = _as_list(enrolments)
        rows, sides = rows_by_side(people)
        return replace(self, scorer=self.scorer.adapt(joined(people).transformed, rows, sides=sides))

    def scores(
        self, enrolments: Enrolments, strides: Iterable[ArrayLike], sides: Iterable[str] | None = None
    ) -> np.ndarray:
        """Score many strides against many people. Each stride is embedded only once.

        Args:
            enrolments: The result of `enrol` for each person, in a list or as the values of a dictionary.
            strides: Arrays in kPa, as for `enrol`. They are read 128 at a time, so a generator may give any number.
            sides: "Left" or "Right" for each sample, if the system takes single footsteps.

        Returns:
            An array of shape (strides, people) with the scores that `verify` gives: from 0 to 1, accepted from 0.5.

        Raises:
            InputError: If there is no person or no stride, or a stride has a wrong shape or values that are not finite.
        """
        people, probes = _as_list(enrolments), self._embed(strides, sides)
        scores = self.scorer.scores(joined(people).transformed, probes.transformed, every_claim(people, probes.sides))
        return scores.reshape(-1, len(people))

    def verify(self, enrolment: Enrolment, stride: ArrayLike, side: str | None = None) -> Decision:
        """Score one claim, exactly as `run` does for its zip.

        Args:
            enrolment: The result of `enrol` for the claimed person.
            stride: The probe, in the form that `enrol` takes.
            side: "Left" or "Right", if the system takes single footsteps.

        Returns:
            The score from 0 to 1, and whether it reaches the threshold of 0.5.
        """
        score = self.scores([enrolment], [stride], None if side is None else [side]).item()
        return Decision(score, score >= THRESHOLD)

    def save(self, path: PathLike) -> None:
        """Write the system to a file.

        Args:
            path: It must end in `.pt`. Only an earlier system is replaced.
        """
        members = [
            describe_model(recipe, model.state_dict()) | backend_tensors(backend)
            for (recipe, model), backend in zip(self.networks, self.scorer.backends, strict=True)
        ]
        adapted = {"rise": self.scorer.rise, "enrolled_fmr": self.scorer.enrolled_fmr}
        content = {"members": members, "choice": asdict(self.scorer.choice), "adapted": adapted, "origin": self.origin}
        save_tensors(path, "system", content)


def _as_tensors(arrays: Mapping[str, np.ndarray | None]) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items() if array is not None}


def _as_arrays(tensors: Mapping[str, torch.Tensor | None]) -> dict[str, Any]:
    return {name: tensor.numpy() for name, tensor in tensors.items() if tensor is not None}


def backend_tensors(backend: Backend) -> dict[str, Any]:
    parts = {name: _as_tensors(vars(part)) for name in ("whitening", "plda") if (part := getattr(backend, name))}
    return parts | _as_tensors({name: getattr(backend, name) for name in BACKEND_ARRAYS})


def restore_backend(saved: dict[str, Any]) -> Backend:
    plda = Plda(**_as_arrays(saved["plda"])) if "plda" in saved else None
    arrays = _as_arrays({name: saved.get(name) for name in BACKEND_ARRAYS})
    return Backend(Whitening(**_as_arrays(saved["whitening"])), plda=plda, **arrays)


def restore_choice(saved: dict[str, Any]) -> Choice:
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
    """Open a saved system.

    Args:
        path: A `system.pt`, or the folder of a run.
        device: "auto", "cpu", "cuda", "cuda:1" and so on.
        recipes: The recipes that have a model or a view of your own, if any.

    Raises:
        InputError: If the file is no system, or one of your own recipes is missing or has been edited.
    """
    path = Path(path) / "system.pt" if Path(path).is_dir() else path
    content, own = load_tensors(path, "system"), {recipe.name: recipe for recipe in map(find_recipe, recipes)}
    try:
        members = content["members"]
        networks = [Network(*restore_model(saved, own.get(saved["recipe"]["name"]), path)) for saved in members]
        choice = (_version_1_choice if content["format_version"] == 1 else restore_choice)(content["choice"])
        names = [network.recipe.name for network in networks]
        scorer = Scorer(names, list(map(restore_backend, members)), choice, **content.get("adapted", {}))
    except (KeyError, TypeError) as error:
        raise InputError("lacks part of a system", "Give one that stepup wrote", path) from error
    return System(networks, scorer, find_hardware(device), content.get("origin", {}))
