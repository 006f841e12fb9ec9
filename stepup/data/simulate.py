"""`simulate`: a data set of simulated people in the organisers' layout, with truth."""

from pathlib import Path

import numpy as np

from eval.support.errors import InputError
from eval.support.files import PathLike, write_text
from eval.support.tables import write_table
from stepup.data.archive import write_archive
from stepup.data.dataset import feet_of_edition, load_dataset
from stepup.data.folders import new_folder
from stepup.data.holdout import CLAIMS, Competition, moved, write_competition
from stepup.data.layout import FOOTWEAR, MARKER, SPEEDS, TRIAL_ARCHIVE, TRIAL_TABLE, Trial
from stepup.data.parallel import in_threads
from stepup.data.walkers import BAREFOOT, footstep, new_shoe, new_walker

FIRST_TEST_PERSON = 1001
FOOTSTEPS_PER_PASS = 5
EXCLUDED_SHARE = 0.1


def write_trial(trial: Trial, footsteps: int, seed: int) -> None:
    shoe_number = FOOTWEAR.index(trial.footwear)
    walker = new_walker(np.random.default_rng([seed, 1, trial.person]))
    owner = 0 if trial.footwear == "ST" else trial.person
    shoe = BAREFOOT if trial.footwear == "BF" else new_shoe(np.random.default_rng([seed, 2, owner, shoe_number]))
    rng = np.random.default_rng([seed, 3, trial.person, shoe_number, SPEEDS.index(trial.speed)])
    passes = np.arange(footsteps) // FOOTSTEPS_PER_PASS
    right = (np.arange(footsteps) + rng.integers(2, size=footsteps)[passes]) % 2 == 1
    excluded = rng.random(footsteps) < EXCLUDED_SHARE

    def recording(step: int) -> np.ndarray:
        pressure = footstep(walker, shoe, trial.speed, bool(right[step]), rng)
        if excluded[step]:
            pressure[:, rng.integers(20, 50) :] = 0  # Partly off the floor.
        return pressure

    write_archive(trial.folder / TRIAL_ARCHIVE, ((step, recording(step)) for step in range(footsteps)))
    columns = {
        "ParticipantID": [trial.person] * footsteps,
        "Footwear": [trial.footwear] * footsteps,
        "Speed": [trial.speed] * footsteps,
        "FootstepID": range(footsteps),
        "PassID": passes.tolist(),
        "Side": np.where(right, "Right", "Left").tolist(),
        "Exclude": excluded.astype(int).tolist(),
    }
    write_table(trial.folder / TRIAL_TABLE, columns)


def simulate(
    output_dir: PathLike,
    people: int = 24,
    *,
    test_people: int = 12,
    footsteps: int = 10,
    claims: int = CLAIMS,
    seed: int = 0,
    edition: int = 2026,
) -> Competition:
    """`people` train and `test_people` are enrolled or distract; each walks 16 trials of `footsteps`."""
    if not (1 <= people < FIRST_TEST_PERSON and 2 <= test_people <= 1000 and 2 <= footsteps <= 1000):
        raise InputError("a size is out of range", "Use 1-1000 people, 2-1000 test people and 2-1000 footsteps")
    feet = feet_of_edition(edition)
    held_out = list(range(FIRST_TEST_PERSON, FIRST_TEST_PERSON + test_people))
    with new_folder(Path(output_dir)) as building:
        everyone = building.with_name("everyone")
        trials = [
            Trial(everyone / f"{person:03}" / footwear / speed, person, footwear, speed)
            for person in [*range(1, people + 1), *held_out]
            for footwear in FOOTWEAR
            for speed in SPEEDS
        ]
        in_threads("Simulating", lambda trial: write_trial(trial, footsteps, seed), trials)
        write_text(building / MARKER, f"Made by 'stepup simulate' with seed {seed}. These are not real people.\n")
        competition = write_competition(
            load_dataset(everyone).with_feet(feet), building, held_out, claims, seed, Path.rename
        )
        return moved(competition, Path(output_dir))
