"""A simulated data set of StepUP's size, whose trials are hard links to a small pool.

Only the cost is realistic: every third person walks alike, so no accuracy can be read from it.
"""

import os
from itertools import cycle
from pathlib import Path

import numpy as np

from eval.support.tables import read_table, write_table
from stepup.data.archive import write_archive
from stepup.data.layout import FOOTWEAR, MARKER, PROBE, REFERENCE, SPEEDS, TRAINING, TRIAL_ARCHIVE, TRIAL_TABLE, Trial
from stepup.data.parallel import in_threads
from stepup.data.simulate import write_trial
from stepup.data.walkers import BAREFOOT, footstep, new_walker

POOL_PEOPLE = 3
FOOTSTEPS = 86
ENROLLED = 15


def _pool_trial(trial: Trial) -> None:
    """In float64, as the public release is."""
    write_trial(trial, FOOTSTEPS, seed=0)
    with np.load(trial.folder / TRIAL_ARCHIVE) as arrays:
        write_archive(trial.folder / "float64.npz", ((int(key), arrays[key].astype(float)) for key in arrays))


def write_full_size(root: Path, people: int = 150, claims: int = 10_000) -> None:
    pool = [
        Trial(root.with_name("pool") / f"{person}{footwear}{speed}", person, footwear, speed)
        for person in range(POOL_PEOPLE)
        for footwear in FOOTWEAR
        for speed in SPEEDS
    ]
    in_threads("Simulating", _pool_trial, [trial for trial in pool if not (trial.folder / "float64.npz").exists()])
    for trial in pool:
        table = read_table(trial.folder / TRIAL_TABLE, ["FootstepID"])
        columns = {name: table.text(name) for name in table.names}
        for person in range(trial.person + 1, people + 1, POOL_PEOPLE):
            folder = root / TRAINING / f"{person:03}" / trial.footwear / trial.speed
            # The cache would prepare identical trials only once, so each person has other footsteps excluded.
            excluded = np.random.default_rng(person).permutation(columns["Exclude"]).tolist()
            write_table(folder / TRIAL_TABLE, columns | {"ParticipantID": [person] * FOOTSTEPS, "Exclude": excluded})
            os.link(trial.folder / "float64.npz", folder / TRIAL_ARCHIVE)

    rng = np.random.default_rng(0)
    walkers = [new_walker(rng) for _ in range(ENROLLED)]
    strides = [np.stack([footstep(who, BAREFOOT, "W1", side, rng) for side in (False, True)]) for who in walkers * 10]
    walked = np.arange(claims) % ENROLLED
    claimed = np.where(rng.random(claims) < 0.2, walked, rng.integers(ENROLLED, size=claims))
    for part, named, recordings in ((REFERENCE, walked[:75], strides[:75]), (PROBE, claimed, cycle(strides[75:]))):
        write_archive(root / part.folder / part.archive, zip(range(len(named)), recordings, strict=False))
        write_table(root / part.folder / part.table, {"Index": range(len(named)), part.person_column: 1001 + named})
    write_table(root / "truth.csv", {"label": (walked == claimed).astype(int)})
    (root / MARKER).touch()
