"""Splits that keep the training data apart from the test data. Each split is a pair of arrays of row numbers."""

from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from eval.arrays import Flags, Indices, as_vector, require_same_length
from eval.support.errors import InputError, abbreviate

Split = tuple[Indices, Indices]


def _split(tested: Flags) -> Split:
    return np.flatnonzero(~tested), np.flatnonzero(tested)


def require_disjoint(a: Iterable[Hashable], b: Iterable[Hashable], what: str) -> None:
    """Check that the two sides of a split have no member in common.

    Args:
        a: The members of one side, such as the IDs of the training people.
        b: The members of the other side.
        what: What the error calls the members, such as "people".

    Raises:
        InputError: Some members are on both sides. The message lists the first five.
    """
    if shared := sorted(map(str, set(a) & set(b))):
        listed = abbreviate(shared)
        raise InputError(f"both sides of the split hold the same {what}: {listed}", "Keep each on one side only")


def subject_folds(subjects: ArrayLike, folds: int, seed: int = 0) -> list[Split]:
    """Split by person. Every person is tested once, and never in a fold that trains on them.

    Args:
        subjects: The person of each trial, of shape (trials,).
        folds: How many folds to make.
        seed: The seed with which people are assigned to the folds at random.

    Returns:
        The (train, test) row numbers of each fold.

    Raises:
        InputError: There are fewer than two folds, or more folds than people.
    """
    names, person = np.unique(as_vector(subjects, "subjects"), return_inverse=True)
    if not 2 <= folds <= len(names):
        raise InputError(
            f"{len(names)} people cannot be split into {folds} folds",
            "Use at least 2 folds, and at most one per person",
        )
    fold_of_person = np.random.default_rng(seed).permutation(len(names)) % folds
    return group_folds(fold_of_person[person])


def group_folds(groups: ArrayLike) -> list[Split]:
    """Leave out each group in turn, in sorted order.

    Args:
        groups: The group of each trial, such as its session, of shape (trials,).

    Returns:
        The (train, test) row numbers of each fold.

    Raises:
        InputError: There is only one group.
    """
    names, group = np.unique(as_vector(groups, "groups"), return_inverse=True)
    if len(names) < 2:
        raise InputError(f"every trial is in the group '{names[0]}'", "Split by something with at least two values")
    return [_split(group == left_out) for left_out in range(len(names))]


def gallery_probe_split(subjects: ArrayLike, groups: ArrayLike | None = None, enrol: int = 1, seed: int = 0) -> Split:
    """Enrol some groups of each person's trials, and keep the others as probes.

    Args:
        subjects: The person of each trial, of shape (trials,).
        groups: The group of each trial, such as its recording, of shape (trials,). By default, each trial is a group.
        enrol: How many groups per person to enrol. A person with two or more always keeps one as a probe.
        seed: The seed with which the enrolled groups are drawn.

    Returns:
        The (gallery, probe) row numbers.

    Raises:
        InputError: The lengths differ, `enrol` is below 1, or nobody has a second group.
    """
    subjects = as_vector(subjects, "subjects")
    groups = np.arange(len(subjects)) if groups is None else as_vector(groups, "groups")
    require_same_length(subjects=subjects, groups=groups)
    if enrol < 1:
        raise InputError(f"{enrol} groups per person would be enrolled", "Enrol at least one")
    rng, is_probe = np.random.default_rng(seed), np.ones(len(subjects), bool)
    for person in np.unique(subjects):
        own = subjects == person
        shuffled = rng.permutation(np.unique(groups[own]))
        enrolled_count = max(1, min(enrol, len(shuffled) - 1))
        is_probe[own] = ~np.isin(groups[own], shuffled[:enrolled_count])
    if not is_probe.any():
        raise InputError("nobody has a second recording to use as a probe", "Give at least two for each person")
    return _split(is_probe)
