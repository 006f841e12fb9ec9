"""Simulated people vary as real ones do, and their soles leave gaps."""

import numpy as np
import pytest
from scipy import ndimage

from stepup.data.walkers import BAREFOOT, footstep, new_shoe, new_walker


def test_force_and_length_have_the_spreads_of_real_steps():
    rng = np.random.default_rng(0)

    def force_and_length(walker):
        step = footstep(walker, BAREFOOT, "W1", False, rng)
        return step.sum((1, 2)).max(), np.ptp(np.flatnonzero(step.any((0, 2)))) + 1

    walkers = [new_walker(rng) for _ in range(120)]
    logs = np.log([[force_and_length(walker) for _ in range(4)] for walker in walkers])
    within = logs.var(1, ddof=1).mean(0)
    assert np.sqrt(within) == pytest.approx([0.23, 0.03], rel=0.2)
    assert np.sqrt(logs.mean(1).var(0) - within / 4) == pytest.approx([0.30, 0.08], rel=0.2)


def test_soles_range_from_one_piece_to_many_lugs_and_all_carry_the_walker():
    rng = np.random.default_rng(0)
    walker = new_walker(rng)
    steps = [footstep(walker, new_shoe(rng), "W1", False, rng) for _ in range(60)]
    pieces = [ndimage.label(step.any(0))[1] for step in steps]
    assert min(pieces) == 1 and max(pieces) > 15
    forces = [step.sum((1, 2)).max() / walker.force for step in steps]
    assert min(forces) > 0.4 and np.median(forces) == pytest.approx(1.05, abs=0.15)
