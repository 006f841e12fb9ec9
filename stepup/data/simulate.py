"""`simulate`: a data set of simulated people in the organisers' layout, with truth."""

from pathlib import Path

import numpy as np

from eval.support.errors import InputError
from eval.support.files import PathLike, write_text
from eval.support.tables import write_table
from stepup.data.archive import write_archive
from stepup.data.dataset import feet_of_edition, load_dataset
from stepup.data.folders import new_folder
from stepup.data.holdout import CLAIMS, Competition, with_root, write_competition
from stepup.data.layout import FOOTWEAR, MARKER, SPEEDS, TRIAL_ARCHIVE, TRIAL_TABLE, Trial
from stepup.data.parallel import in_threads
from stepup.data.walkers import BAREFOOT, footstep, new_shoe, new_walker

MAX_PEOPLE = MAX_FOOTSTEPS = 1000
FIRST_TEST_PERSON = MAX_PEOPLE + 1
FOOTSTEPS_PER_PASS = 5
EXCLUDED_SHARE = 0.1
# An excluded footstep is partly off the floor: it is cut off at a row in this range.
CUT_ROWS = (20, 50)
# Separate random streams keep a person the same in every trial, and a shoe the same at every speed.
WALKER_STREAM, SHOE_STREAM, TRIAL_STREAM = 1, 2, 3


def write_trial(trial: Trial, footsteps: int, seed: int) -> None:
    shoe_number = FOOTWEAR.index(trial.footwear)
    walker = new_walker(np.random.default_rng([seed, WALKER_STREAM, trial.person]))
    owner = 0 if trial.footwear == "ST" else trial.person  # Everyone wears the same standard shoe.
    shoe_rng = np.random.default_rng([seed, SHOE_STREAM, owner, shoe_number])
    shoe = BAREFOOT if trial.footwear == "BF" else new_shoe(shoe_rng)
    rng = np.random.default_rng([seed, TRIAL_STREAM, trial.person, shoe_number, SPEEDS.index(trial.speed)])
    passes = np.arange(footsteps) // FOOTSTEPS_PER_PASS
    right = (np.arange(footsteps) + rng.integers(2, size=footsteps)[passes]) % 2 == 1
    excluded = rng.random(footsteps) < EXCLUDED_SHARE

    def recording(step: int) -> np.ndarray:
        pressure = footstep(walker, shoe, trial.speed, bool(right[step]), rng)
        if excluded[step]:
            pressure[:, rng.integers(*CUT_ROWS) :] = 0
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
    """Write a data set of simulated people in the organisers' layout, with its truth.

    Args:
        output_dir: A new or empty folder.
        people: The number of training people, from 1 to 1,000.
        test_people: The number of further people, from 2 to 1,000. A quarter of them are distractors, and the others
            are enrolled.
        footsteps: The number of footsteps in each of a person's 16 trials, from 2 to 1,000.
        claims: The largest number of claims. There are fewer if the test people have too few strides.
        seed: The same seed gives the same data set.
        edition: 2025 for single footsteps as references and probes, or 2026 for strides.

    Returns:
        The paths of the data set and its truth, and who has which role.

    Raises:
        InputError: If a number is out of range, or `output_dir` is not empty.
    """
    if not (1 <= people <= MAX_PEOPLE and 2 <= test_people <= MAX_PEOPLE and 2 <= footsteps <= MAX_FOOTSTEPS):
        remedy = f"Use 1-{MAX_PEOPLE} people, 2-{MAX_PEOPLE} test people and 2-{MAX_FOOTSTEPS} footsteps"
        raise InputError("a size is out of range", remedy)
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
        dataset = load_dataset(everyone).with_feet(feet)
        competition = write_competition(dataset, building, held_out, claims, seed, transfer=Path.rename)
        return with_root(competition, Path(output_dir))
