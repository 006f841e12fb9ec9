"""The table of strides that every later stage works from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from stepup.data.archive import Archive
from stepup.data.layout import FOOTSTEP_SHAPE, STRIDE_SHAPE


@dataclass(frozen=True)
class Source:
    """Some arrays of one archive, which are read together."""

    path: Path
    keys: tuple[int, ...]
    # Whether each array is a right footstep. None means that the arrays are whole strides.
    right: tuple[bool, ...] | None = None
    # A stacked archive holds footsteps in the order of the metadata's rows, which have these IDs.
    table_ids: tuple[int, ...] = ()

    def __len__(self) -> int:
        """The number of footsteps."""
        return len(self.keys) * (2 if self.right is None else 1)

    def open(self) -> Archive:
        return Archive(self.path, STRIDE_SHAPE if self.right is None else FOOTSTEP_SHAPE)


@dataclass(frozen=True, eq=False)
class Strides:
    """A table with one row per sample: a stride, or in the 2025 edition a single footstep.

    Index it with a mask, an array of rows or a slice to get a smaller table.

    Attributes:
        sources: Where the arrays are stored. Footsteps are numbered from 0 through all sources in turn.
        feet: The numbers of each sample's footsteps, of shape (samples, 2) for left and right, or (samples, 1).
        person: The ID of each sample's person.
        footwear: The footwear of each sample, or "" if it is not known.
        speed: The speed of each sample, or "" if it is not known.
        independent: A mask of samples that share no footstep with one another, as evaluation needs.
        side: 1 for a single right footstep. 0 for a left one, and for a stride.
    """

    sources: tuple[Source, ...]
    feet: np.ndarray
    person: np.ndarray
    footwear: np.ndarray
    speed: np.ndarray
    independent: np.ndarray
    side: np.ndarray

    def __len__(self) -> int:
        return len(self.feet)

    def __getitem__(self, rows: np.ndarray | slice) -> "Strides":
        columns = ("feet", "person", "footwear", "speed", "independent", "side")
        return replace(self, **{name: getattr(self, name)[rows] for name in columns})

    @property
    def people(self) -> list[int]:
        return np.unique(self.person).tolist()

    @property
    def feet_per_sample(self) -> int:
        return self.feet.shape[1]

    @property
    def identity(self) -> np.ndarray:
        """A number per sample. Samples of the same person, and for single footsteps the same side, share it."""
        return 2 * self.person + self.side

    def of_people(self, people: Iterable[int]) -> "Strides":
        return self[np.isin(self.person, list(people))]

    def sample(self, count: int | None, seed: int = 0) -> "Strides":
        """At most `count` strides, drawn at random and kept in order."""
        if count is None or count >= len(self):
            return self
        return self[np.sort(np.random.default_rng(seed).choice(len(self), count, replace=False))]

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum([0, *map(len, self.sources)])

    def locate(self, footsteps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each footstep's source, and its place there."""
        source = np.searchsorted(self.starts, footsteps, side="right") - 1
        return source, footsteps - self.starts[source]


def pair_footsteps(
    ids: Sequence[int], passes: Sequence[int], right: Sequence[bool], excluded: Sequence[bool]
) -> list[tuple[int, int, bool]]:
    """Form a stride from every two consecutive, kept footsteps of one pass that are on opposite sides.

    Each stride is (left row, right row, independent). The independent ones share no footstep with one another.
    """
    kept = {ids[row]: row for row in range(len(ids)) if not excluded[row]}
    strides = []
    last_used = None
    for footstep in sorted(kept):
        first, second = kept[footstep], kept.get(footstep + 1)
        if second is not None and passes[first] == passes[second] and right[first] != right[second]:
            independent = first != last_used
            if independent:
                last_used = second
            strides.append((second, first, independent) if right[first] else (first, second, independent))
    return strides
