"""Who fits the projection, who is enrolled and who is probed, fold by fold."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from eval import InputError, group_folds, require_disjoint, subject_folds
from eval.support.names import spelling_key, value_key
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
        return np.array([os.path.realpath(clip.file) for clip in clips])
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
    """Each group of clips is probed in turn against the other groups."""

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


def parse_conditions(conditions: Sequence[str]) -> dict[str, list[str]]:
    """`COLUMN=VALUE,VALUE` texts as a mapping."""
    parsed: dict[str, list[str]] = defaultdict(list)
    for condition in conditions:
        column, _, values = condition.partition("=")
        if not column.strip() or not values.strip():
            raise InputError(f"'{condition}' names no column and values", "Write it like condition=nm-01,nm-02")
        parsed[column.strip()] += [value.strip() for value in values.split(",") if value.strip()]
    return parsed


def _chosen(clips: Sequence[Clip], column: str, patterns: Sequence[str]) -> np.ndarray:
    cells, matched = [clip.column(column) for clip in clips], set()
    for pattern in map(str, patterns):
        fitting = {
            cell
            for cell in set(cells)
            if value_key(cell) == value_key(pattern) or fnmatchcase(spelling_key(cell), spelling_key(pattern))
        }
        if not fitting:
            raise InputError(
                f"no clip has {column} '{pattern}'", f"Its values are: {', '.join(sorted(set(cells))):.200}"
            )
        matched |= fitting
    return np.array([cell in matched for cell in cells])


class FixedSplitter(Splitter):
    """The clips that meet every condition are enrolled, and all others are probes.

    With `across`, each value of that column, such as a view, is enrolled on its own and probed with the other values.
    """

    def __init__(self, clips: Sequence[Clip], conditions: Mapping[str, Sequence[str]], across: str | None) -> None:
        self.subjects = np.array([clip.subject for clip in clips])
        wanted = {column: [values] if isinstance(values, str) else values for column, values in conditions.items()}
        self._enrolled = np.all([_chosen(clips, column, values) for column, values in wanted.items()], axis=0)
        self.groups = self._enrolled
        self._sides = clip_groups(clips, across) if across else None
        self.probed = np.isin(self.subjects, self.subjects[~self._enrolled])
        if len(set(self.subjects[self._enrolled])) < 2 or self._enrolled.all():
            raise InputError(
                "the fixed gallery leaves nothing to tell apart", "Enrol some clips of at least two people"
            )
        if across and len(set(clip_groups(clips, across))) < 2:
            raise InputError(f"every clip has the same {across}", "Leave --across out")

    def _within(self, people: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        gallery, probes = people[self._enrolled[people]], people[~self._enrolled[people]]
        if self._sides is None:
            yield gallery, probes
            return
        for side in np.unique(self._sides[gallery]):
            yield gallery[self._sides[gallery] == side], probes[self._sides[probes] != side]

    def closed_set(self) -> list[Fold]:
        fitting = np.flatnonzero(self._enrolled)
        return [Fold(fitting, gallery, probes) for gallery, probes in self._within(np.arange(len(self.subjects)))]


def shared_footage(clips: Sequence[Clip], vectors: np.ndarray) -> dict[int, set[int]]:
    """For each clip, the others that show some of its frames: overlapping ranges, or a copy of the file."""
    same_file, same_vector = defaultdict(list), defaultdict(list)
    for index, (clip, vector) in enumerate(zip(clips, vectors, strict=True)):
        same_file[os.path.realpath(clip.file)].append(index)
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
