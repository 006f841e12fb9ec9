"""`simulate-recordings`: raw recordings of simulated people who walk over a mat."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from eval.support.console import progress
from eval.support.errors import InputError
from eval.support.files import PathLike, write_text
from stepup.data.archive import Header, write_stacked
from stepup.data.folders import new_folder
from stepup.data.layout import MARKER
from stepup.data.walkers import BAREFOOT, footstep, new_walker
from stepup.recordings.mat import Mat
from stepup.recordings.walkway import STEP_MM, place_pass, record

MAT_WIDTH_MM = 600.0
MAX_PEOPLE = MAX_WALKS = 1000
MAX_STEPS = 20
# The mat is empty for this long before the first step and after the last.
LEAD_IN_SECONDS = 0.1


def simulate_recordings(
    output_dir: PathLike,
    people: int = 8,
    *,
    walks: int = 4,
    steps: int = 4,
    cell_mm: Sequence[float] = (10, 10),
    hz: float = 100,
    seed: int = 0,
) -> list[Path]:
    """Write raw recordings of simulated barefoot people, as `001/walk1.npz`, `001/walk2.npz` and so on.

    Args:
        output_dir: A new or empty folder.
        people: How many people walk.
        walks: Recordings per person. Each is one pass, and every second one goes the other way.
        steps: Footsteps per pass. The mat is made long enough for them; 1 gives a plate.
        cell_mm: The distance between rows, and between columns, in millimetres.
        hz: Frames per second.
        seed: The same seed gives the same people and files.

    Returns:
        The files. Each holds one array of shape (frames, rows, columns), in kPa.

    Raises:
        InputError: If a size is out of range, or the folder is not empty.
    """
    if not (1 <= people <= MAX_PEOPLE and 1 <= walks <= MAX_WALKS and 1 <= steps <= MAX_STEPS):
        remedy = f"Use 1-{MAX_PEOPLE} people, 1-{MAX_WALKS} walks and 1-{MAX_STEPS} steps"
        raise InputError("a size is out of range", remedy)
    mat = Mat(cell_mm, hz)
    size_mm = np.array([steps * STEP_MM[0], MAT_WIDTH_MM])
    rows, columns = np.ceil(size_mm / mat.cell_mm).astype(int).tolist()
    names = []
    with new_folder(Path(output_dir)) as building, progress("Simulating", people) as advance:
        for person in range(1, people + 1):
            rng = np.random.default_rng([seed, person])
            walker = new_walker(rng)
            for walk in range(walks):
                sides = [bool((walk // 2 + step) % 2) for step in range(steps)]
                footsteps = [(footstep(walker, BAREFOOT, "W1", right, rng), right) for right in sides]
                placements = place_pass(footsteps, size_mm / 2, 180 * (walk % 2), LEAD_IN_SECONDS, rng)
                seconds = placements[-1].start + placements[-1].seconds + LEAD_IN_SECONDS
                header = Header((round(seconds * hz), rows, columns), False, np.dtype("<u2"))
                names.append(Path(f"{person:03}", f"walk{walk + 1}.npz"))
                write_stacked(building / names[-1], record(placements, mat, (rows, columns), seconds), header)
            advance(1)
        write_text(building / MARKER, f"Made by 'stepup simulate-recordings' with seed {seed}. Not real people.\n")
    return [Path(output_dir) / name for name in names]
