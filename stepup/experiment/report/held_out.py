"""The held-out people of a `run` or `train` folder, ready to be enrolled and probed in new ways."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from eval.matching.claims import Claims, claims_among, prototype_cosines
from eval.support.errors import InputError
from eval.support.files import PathLike, file_digest
from stepup.experiment.member import EMBEDDINGS
from stepup.experiment.plan import read_plan_file
from stepup.experiment.recording import embeddings_digest
from stepup.experiment.rehearsal import RehearsedGallery, with_strangers
from stepup.experiment.scorer import Scorer
from stepup.experiment.system import restore_backend, restore_choice
from stepup.models.checkpoint import load_tensors
from stepup.training.record import RECORD_FILE, Record, load_record
from submissions.scales import real_to_score

# Each new way of enrolling is probed with at most this many strides per person. More would hardly narrow the intervals.
PROBES_PER_PERSON = 32
RUN_AGAIN = "Give its 'stepup run' command again. Finished members are not trained again"
TRAIN_AGAIN = "Give its 'stepup train' command again with --resume. Finished epochs are not trained again"


@dataclass(frozen=True, eq=False)
class FoldModels:
    """The embeddings of one fold's strides, by members that never saw them: one array per member."""

    first_row: int
    embeddings: list[np.ndarray]
    # With the choices that the other folds made. None for a training, which is scored by plain cosines.
    scorer: Scorer | None

    def take(self, rows: np.ndarray) -> list[np.ndarray]:
        return [own[rows - self.first_row] for own in self.embeddings]

    def scores(self, rows: np.ndarray, claims: Claims, sides: np.ndarray, size: int) -> np.ndarray:
        """The scores of claims that point into `rows`, after adapting as to a gallery of `size` enrolments."""
        pools = self.take(rows)
        if self.scorer is None:
            return prototype_cosines(pools[0], pools[0], claims)
        # As in a rehearsal, the claims among the references are scored in the same pass, which halves the work.
        gallery = RehearsedGallery(np.arange(len(claims)), claims, claims_among(claims.enrolments, sides), sides)
        backends = [
            one.adapt(own, claims.enrolments, size, sides) for one, own in zip(self.scorer.backends, pools, strict=True)
        ]
        margins = replace(self.scorer, backends=backends).margins(pools, pools, gallery.all_claims)
        choice, (margins, among) = self.scorer.choice, np.split(margins, [len(claims)])
        return real_to_score(margins - choice.rise(among + choice.threshold, len(claims.enrolments)))

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        """One row per stride, in which every member takes part by its recipe's share."""
        if self.scorer is None:
            return self.take(rows)[0]
        picks, scorer = self.scorer.choice.picks, self.scorer
        members = zip(scorer.recipes, scorer.backends, scorer.member_weights, self.take(rows), strict=True)
        return np.hstack(
            [weight * backend.vectors(own, picks[name].scoring.shrinkage) for name, backend, weight, own in members]
        )


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The saved record of one folder. A row is one held-out stride of that record."""

    name: str
    folder: Path
    record: Record

    @property
    def is_run(self) -> bool:
        return self.record.about.command == "run"

    @cached_property
    def sides(self) -> int:
        """How many enrolments a person needs: one for strides, and one per side for single footsteps."""
        return int(self.record.side.max()) + 1

    @property
    def system(self) -> str:
        return next(iter(self.record.scores))

    @property
    def scores(self) -> np.ndarray:
        return self.record.scores[self.system]

    @cached_property
    def people(self) -> np.ndarray:
        """Who made each claim."""
        return self.record.person[self.record.claims.probe]

    @cached_property
    def claimed(self) -> np.ndarray:
        return self.record.person[self.record.claims.first_references][self.record.claims.target]

    @cached_property
    def labels(self) -> np.ndarray:
        return self.people == self.claimed

    @cached_property
    def shuffled(self) -> np.ndarray:
        """All rows in a fixed random order. The rows that the run used as probes come first."""
        order = np.random.default_rng(0).permutation(len(self.record.person))
        return order[np.argsort(~np.isin(order, self.record.claims.probe), kind="stable")]

    @cached_property
    def is_probe(self) -> np.ndarray:
        """Which strides probe the new enrolments. References are taken from the other end of `shuffled`."""
        drawn = self.shuffled[np.isin(self.shuffled, self.record.claims.probe)]
        chosen = np.zeros(len(self.shuffled), bool)
        for person in np.unique(self.record.person):
            chosen[drawn[self.record.person[drawn] == person][:PROBES_PER_PERSON]] = True
        return chosen

    @cached_property
    def galleries(self) -> list[np.ndarray]:
        """Groups of people who are enrolled together. Each lies in one fold, and has about the competition's size."""
        groups = []
        for fold in np.unique(self.record.fold):
            people = np.random.default_rng(0).permutation(np.unique(self.record.person[self.record.fold == fold]))
            count = np.clip(round(len(people) / self.record.about.gallery_people), 1, len(people) // 2)
            groups += np.array_split(people, count)
        return groups

    @cached_property
    def folds(self) -> list[FoldModels]:
        if self.record.embeddings is not None:
            return [FoldModels(0, [self.record.embeddings], None)]
        return [self._load_fold(number, saved) for number, saved in enumerate(self.record.about.folds)]

    def _load_fold(self, number: int, fold: dict[str, Any]) -> FoldModels:
        embeddings, backends = [], []
        for member in fold["members"]:
            path = self.folder / "members" / member["name"] / "embeddings.pt"
            if not path.is_file():
                raise InputError("is missing", f"Copy the whole folder of the run. Or: {RUN_AGAIN}", path)
            saved = load_tensors(path, EMBEDDINGS)
            embeddings.append(saved["held_out"].numpy())
            backends.append(restore_backend(saved))
            if embeddings_digest(embeddings[-1]) != member["digest"]:
                raise InputError("has changed since the run last finished", RUN_AGAIN, path)
        scorer = Scorer([member["recipe"] for member in fold["members"]], backends, restore_choice(fold["choice"]))
        return FoldModels(int(np.searchsorted(self.record.fold, number)), embeddings, scorer)

    def score_gallery(self, people: Sequence[Sequence[np.ndarray]], probes: np.ndarray) -> np.ndarray:
        """Enrol some people of one fold together, as a run would, and score every probe against each of them.

        `people` holds the rows of each person's references, side by side, and `probes` holds other rows. A single
        footstep meets only the references of its own side. The result has the shape (probes, people).
        """
        enrolments = [rows for person in people for rows in person]
        references = np.concatenate(enrolments)
        fold = self.folds[self.record.fold[references[0]]]
        places = np.split(np.arange(len(references)), np.cumsum([len(rows) for rows in enrolments])[:-1])
        probe, person = np.indices((len(probes), len(people))).reshape(2, -1)
        target = person * self.sides + self.record.side[probes][probe]
        rows = np.r_[references, probes]
        identities = 2 * self.record.person[rows] + self.record.side[rows]
        claims = with_strangers(Claims(places, len(references) + probe, target), identities, rows - fold.first_row)
        sides, size = np.tile(np.arange(self.sides), len(people)), self.record.about.gallery_people * self.sides
        return fold.scores(rows, claims, sides, size).reshape(len(probes), len(people))


def _without_record(folder: Path) -> InputError:
    if (plan := folder / "plan.json").is_file():
        if read_plan_file(plan)["format_version"] > 1:
            return InputError("holds a run that has not finished", RUN_AGAIN, folder)
        remedy = (
            f"Copy the folder, and give 'stepup run' the copy as --output-dir, with its --dataset-root and "
            f"--plan {plan}. That trains nothing, but scores the copy anew"
        )
        return InputError("holds a run of release 0.1, which saved no embeddings", remedy, folder)
    if (folder / "last.pt").is_file() and not (folder / "embeddings.pt").exists():
        return InputError("holds a training that was stopped, or one of release 0.1", TRAIN_AGAIN, folder)
    inside = sorted(str(path.parent) for path in folder.glob(f"*/{RECORD_FILE}"))
    if (folder.parent / RECORD_FILE).is_file() and folder.is_file():
        inside = [str(folder.parent)]
    remedy = "Give the --output-dir of 'stepup run' or 'stepup train'" + (f", such as {inside[0]}" if inside else "")
    return InputError("is not the folder of a run or a training" if folder.exists() else "is missing", remedy, folder)


def _names(folders: Sequence[Path]) -> list[str]:
    """The shortest ends of the paths that tell the folders apart."""
    parts = [Path(os.path.abspath(folder)).parts for folder in folders]  # noqa: PTH100 (a link keeps its own name)
    depth = 1
    while len({one[-depth:] for one in parts}) < len(parts) and depth < max(map(len, parts)):
        depth += 1
    return ["/".join(one[-depth:]) for one in parts]


def open_folders(paths: Sequence[PathLike]) -> list[HeldOut]:
    """Open the folders of runs or trainings. If one is incomplete, the InputError says which command completes it."""
    folders = [Path(path) for path in paths]
    if not folders:
        raise InputError("no folder was named", "Give the --output-dir of 'stepup run' or 'stepup train'")
    for place, folder in enumerate(folders):
        if not (folder / RECORD_FILE).is_file():
            raise _without_record(folder)
        if any(folder.samefile(earlier) for earlier in folders[:place]):
            raise InputError("is named twice", "Name each folder once", folder)
    found = [HeldOut(name, folder, load_record(folder)) for name, folder in zip(_names(folders), folders, strict=True)]
    for one in found:
        last = one.folder / "last.pt"
        if not one.is_run and last.is_file() and file_digest(last) != one.record.about.checkpoint:
            raise InputError("has changed since the training last finished", TRAIN_AGAIN, last)
    return found
