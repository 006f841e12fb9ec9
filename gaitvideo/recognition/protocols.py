"""Splitting clips into folds: which clips fit the projection, which are enrolled, and which are probes."""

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
# Up to this many groups get a fold each. More are shared out among `MERGED_FOLDS` folds, to bound the time.
MAX_GROUP_FOLDS = 10
MERGED_FOLDS = 5

# For each column, the values that a clip may have there.
Conditions = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class ProtocolFold:
    """The indices of the clips that fit the projection, of those that are enrolled, and of the probes."""

    fitting: np.ndarray
    gallery: np.ndarray
    probes: np.ndarray

    def only(self, is_kept: np.ndarray) -> "ProtocolFold":
        """Return the fold with only the clips that this mask over all clips marks."""
        return ProtocolFold(*(clips[is_kept[clips]] for clips in (self.fitting, self.gallery, self.probes)))


def clip_groups(clips: Sequence[Clip], split_by: str | None) -> np.ndarray:
    """Return each clip's group, which a split never divides. It is the clip's file, or its value in a column."""
    if split_by is None:
        return np.array([os.path.realpath(clip.file) for clip in clips])
    cells = [clip.column(split_by) for clip in clips]
    if not all(cells):
        raise InputError(f"has nothing in the column '{split_by}'", "Fill it in", str(clips[cells.index("")]))
    return np.array([value_key(cell) for cell in cells])


def _fold_numbers(subjects: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each clip's fold number.

    If there are few groups and people share them, each group is a fold. Otherwise each person's groups are assigned to
    the folds in turn.
    """
    pairs = sorted(set(zip(groups.tolist(), subjects.tolist(), strict=True)))
    if len(set(groups)) <= MAX_GROUP_FOLDS and len(set(groups)) < len(pairs):
        return np.unique(groups, return_inverse=True)[1]
    fold: dict[str, int] = {}
    next_fold: Counter[str] = Counter()
    for group, subject in pairs:
        next_fold[subject] = fold.setdefault(group, next_fold[subject] % MERGED_FOLDS) + 1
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

    def _splits(self, clips: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the (gallery, probes) pairs that can be made from these clips."""
        for gallery, probes in group_folds(self._fold):
            gallery = np.intersect1d(gallery, clips)
            probes = np.intersect1d(probes[self.probed[probes]], clips)
            require_disjoint(self.groups[gallery], self.groups[probes], "groups")
            if len(probes):
                yield gallery, probes

    def closed_set(self) -> list[ProtocolFold]:
        return [
            ProtocolFold(gallery, gallery, probes) for gallery, probes in self._splits(np.arange(len(self.subjects)))
        ]

    def subject_disjoint(self, folds: int, seed: int) -> list[ProtocolFold]:
        """Return no folds if there are fewer than two people per fold."""
        if len(set(self.subjects)) < 2 * folds:
            return []
        return [
            ProtocolFold(fitting, gallery, probes)
            for fitting, tested in subject_folds(self.subjects, folds, seed)
            for gallery, probes in self._splits(tested)
        ]


def parse_conditions(conditions: Sequence[str]) -> dict[str, list[str]]:
    """Parse texts of the form `COLUMN=VALUE,VALUE`."""
    parsed: dict[str, list[str]] = defaultdict(list)
    for condition in conditions:
        column, _, values = condition.partition("=")
        if not column.strip() or not values.strip():
            raise InputError(f"'{condition}' names no column and values", "Write it like condition=nm-01,nm-02")
        parsed[column.strip()] += [value.strip() for value in values.split(",") if value.strip()]
    return parsed


def _matching_clips(clips: Sequence[Clip], column: str, patterns: Sequence[str]) -> np.ndarray:
    """Return a mask of the clips whose value in the column matches one of the patterns."""
    cells = [clip.column(column) for clip in clips]
    matched = set()
    for pattern in map(str, patterns):
        matching = {
            cell
            for cell in set(cells)
            if value_key(cell) == value_key(pattern) or fnmatchcase(spelling_key(cell), spelling_key(pattern))
        }
        if not matching:
            raise InputError(
                f"no clip has {column} '{pattern}'", f"Its values are: {', '.join(sorted(set(cells))):.200}"
            )
        matched |= matching
    return np.array([cell in matched for cell in cells])


class FixedSplitter(Splitter):
    """The clips that meet every condition are enrolled, and all others are probes.

    With `across`, each value of that column, such as a view, is enrolled on its own and probed with the other values.
    """

    def __init__(self, clips: Sequence[Clip], conditions: Conditions, across: str | None) -> None:
        self.subjects = np.array([clip.subject for clip in clips])
        wanted = {column: [values] if isinstance(values, str) else values for column, values in conditions.items()}
        self._enrolled = np.all([_matching_clips(clips, column, values) for column, values in wanted.items()], axis=0)
        self.groups = self._enrolled
        self._across_values = clip_groups(clips, across) if across else None
        self.probed = np.isin(self.subjects, self.subjects[~self._enrolled])
        if len(set(self.subjects[self._enrolled])) < 2 or self._enrolled.all():
            raise InputError(
                "the fixed gallery leaves nothing to tell apart", "Enrol some clips of at least two people"
            )
        if across and len(set(clip_groups(clips, across))) < 2:
            raise InputError(f"every clip has the same {across}", "Leave --across out")

    def _splits(self, clips: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        gallery, probes = clips[self._enrolled[clips]], clips[~self._enrolled[clips]]
        if self._across_values is None:
            yield gallery, probes
            return
        for value in np.unique(self._across_values[gallery]):
            yield gallery[self._across_values[gallery] == value], probes[self._across_values[probes] != value]

    def closed_set(self) -> list[ProtocolFold]:
        fitting = np.flatnonzero(self._enrolled)
        return [
            ProtocolFold(fitting, gallery, probes) for gallery, probes in self._splits(np.arange(len(self.subjects)))
        ]


def shared_footage(clips: Sequence[Clip], vectors: np.ndarray) -> dict[int, set[int]]:
    """Map each clip to the others that show some of its frames, because their ranges overlap or the file is a copy."""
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


def without_shared_footage(fold: ProtocolFold, shared: dict[int, set[int]]) -> ProtocolFold:
    """Remove clips that show a probe's frames from the gallery and the fitting. With none, return `fold` itself."""
    leaking = [other for probe in fold.probes for other in shared.get(probe, ())]
    if not np.isin(leaking, np.union1d(fold.fitting, fold.gallery)).any():
        return fold
    return ProtocolFold(np.setdiff1d(fold.fitting, leaking), np.setdiff1d(fold.gallery, leaking), fold.probes)


def make_splitter(
    clips: Sequence[Clip], split_by: str | None, enrolled: Conditions | None, across: str | None
) -> tuple[Splitter, str]:
    """Return the splitter for these options of `evaluate`, and a few words that describe it."""
    if not enrolled:
        if across:
            raise InputError("--across needs a fixed gallery", "Say which clips are enrolled, with --enrolled")
        return Splitter(clips, clip_groups(clips, split_by)), f"split by {split_by or 'recording'}"
    if split_by:
        raise InputError("a fixed gallery is not split by a column", "Give either --enrolled or --split-by")
    return FixedSplitter(clips, enrolled, across), "with a fixed gallery" + (f", across {across}" if across else "")
