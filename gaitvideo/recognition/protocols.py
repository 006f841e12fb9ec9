"""Who fits the projection, who is enrolled and who is probed, fold by fold."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from eval import InputError, group_folds, require_disjoint, subject_folds
from eval.support.names import value_key
from gaitvideo.video.clips import Clip

SUBJECT_DISJOINT, CLOSED_SET = "subject-disjoint", "closed-set"
MAX_GROUP_FOLDS = 10
DEALT_FOLDS = 5


@dataclass(frozen=True)
class Fold:
    """Indices of clips."""

    fitting: np.ndarray
    gallery: np.ndarray
    probes: np.ndarray


def clip_groups(clips: Sequence[Clip], split_by: str | None) -> np.ndarray:
    """What must stay on one side of a split: each clip's recording, or its value in a column."""
    if split_by is None:
        return np.array([str(clip.path.resolve()) for clip in clips])
    cells = [clip.column(split_by) for clip in clips]
    if not all(cells):
        raise InputError(f"has nothing in the column '{split_by}'", "Fill it in", str(clips[cells.index("")]))
    return np.array([value_key(cell) for cell in cells])


def _fold_numbers(subjects: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A fold for each group while groups are few and shared; otherwise each person's groups are dealt round."""
    pairs = sorted(set(zip(groups.tolist(), subjects.tolist(), strict=True)))
    if len(set(groups)) <= MAX_GROUP_FOLDS and len(set(groups)) < len(pairs):
        return np.unique(groups, return_inverse=True)[1]
    fold: dict[str, int] = {}
    dealt: Counter[str] = Counter()
    for group, subject in pairs:
        dealt[subject] = fold.setdefault(group, dealt[subject] % DEALT_FOLDS) + 1
    return np.array([fold[group] for group in groups])


class Splitter:
    def __init__(self, clips: Sequence[Clip], groups: np.ndarray) -> None:
        self.subjects, self.groups = np.array([clip.subject for clip in clips]), groups
        self._fold = _fold_numbers(self.subjects, groups)
        folds_of = Counter(subject for subject, _ in set(zip(self.subjects, self._fold, strict=True)))
        # Someone seen in one group only can be enrolled, but never probed.
        self.probed = np.array([folds_of[subject] > 1 for subject in self.subjects])
        if len(folds_of) < 2 or not self.probed.any():
            raise InputError(
                "there is nothing to tell apart" if len(folds_of) < 2 else "nobody is in two recordings or groups",
                "Give at least two people, each in two recordings or in two groups of --split-by",
            )

    def _within(self, people: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for gallery, probes in group_folds(self._fold):
            gallery, probes = np.intersect1d(gallery, people), np.intersect1d(probes[self.probed[probes]], people)
            require_disjoint(self.groups[gallery], self.groups[probes], "groups")
            if len(probes):
                yield gallery, probes

    def closed_set(self) -> list[Fold]:
        return [Fold(gallery, gallery, probes) for gallery, probes in self._within(np.arange(len(self.subjects)))]

    def subject_disjoint(self, folds: int, seed: int) -> list[Fold]:
        """Empty when there are under two people for each fold."""
        if len(set(self.subjects)) < 2 * folds:
            return []
        return [
            Fold(fitting, gallery, probes)
            for fitting, tested in subject_folds(self.subjects, folds, seed)
            for gallery, probes in self._within(tested)
        ]


def shared_footage(clips: Sequence[Clip], vectors: np.ndarray) -> dict[int, set[int]]:
    """For each clip, the others that show some of its frames: overlapping ranges, or a copy of the file."""
    same_file, same_vector = defaultdict(list), defaultdict(list)
    for index, (clip, vector) in enumerate(zip(clips, vectors, strict=True)):
        same_file[clip.path.resolve()].append(index)
        if vector.any():
            same_vector[hash(vector.tobytes())].append(index)
    shared: dict[int, set[int]] = defaultdict(set)
    for copies in same_vector.values():
        for index in copies:
            shared[index].update(set(copies) - {index})
    for indices in same_file.values():
        indices.sort(key=lambda index: clips[index].first_frame)
        for place, early in enumerate(indices):
            for late in indices[place + 1 :]:
                if clips[late].first_frame > (clips[early].last_frame or np.inf):
                    break
                shared[early].add(late)
                shared[late].add(early)
    return shared
