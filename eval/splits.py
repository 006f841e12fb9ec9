"""Splits that keep what is fitted apart from what is tested. Each is a pair of index arrays."""

from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from eval.arrays import Flags, Indices, as_vector, require_same_length
from eval.support.errors import InputError

Split = tuple[Indices, Indices]


def _split(tested: Flags) -> Split:
    return np.flatnonzero(~tested), np.flatnonzero(tested)


def require_disjoint(a: Iterable[Hashable], b: Iterable[Hashable], what: str) -> None:
    """Refuse two collections that overlap. `what` names their members, such as "people"."""
    if shared := sorted(map(str, set(a) & set(b))):
        more = f" and {len(shared) - 5} more" if len(shared) > 5 else ""
        raise InputError(
            f"both sides of the split hold the same {what}: {', '.join(shared[:5])}{more}", "Keep each on one side only"
        )


def subject_folds(subjects: ArrayLike, folds: int, seed: int = 0) -> list[Split]:
    """(train, test) for each fold. Every person is tested once, and never in a fold that trains on them."""
    names, person = np.unique(as_vector(subjects, "subjects"), return_inverse=True)
    if not 2 <= folds <= len(names):
        raise InputError(
            f"{len(names)} people cannot be split into {folds} folds", "Use at least 2 folds, and at most one a person"
        )
    return group_folds((np.random.default_rng(seed).permutation(len(names)) % folds)[person])


def group_folds(groups: ArrayLike) -> list[Split]:
    """(train, test), leaving out each group in turn, in sorted order."""
    names, group = np.unique(as_vector(groups, "groups"), return_inverse=True)
    if len(names) < 2:
        raise InputError(f"every trial is in the group '{names[0]}'", "Split by something with at least two values")
    return [_split(group == left_out) for left_out in range(len(names))]


def gallery_probe_split(subjects: ArrayLike, groups: ArrayLike | None = None, enrol: int = 1, seed: int = 0) -> Split:
    """(gallery, probe): `enrol` of each person's groups, such as recordings, are enrolled and the others are probes.

    Without `groups`, each trial is its own. A person with too few groups keeps one as a probe, if they have two.
    """
    subjects = as_vector(subjects, "subjects")
    groups = np.arange(len(subjects)) if groups is None else as_vector(groups, "groups")
    require_same_length(subjects=subjects, groups=groups)
    if enrol < 1:
        raise InputError(f"{enrol} groups a person would be enrolled", "Enrol at least one")
    rng, is_probe = np.random.default_rng(seed), np.ones(len(subjects), bool)
    for person in np.unique(subjects):
        own = subjects == person
        shuffled = rng.permutation(np.unique(groups[own]))
        is_probe[own] = ~np.isin(groups[own], shuffled[: max(1, min(enrol, len(shuffled) - 1))])
    if not is_probe.any():
        raise InputError("nobody has a second recording to use as a probe", "Give at least two for each person")
    return _split(is_probe)
