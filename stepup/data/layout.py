"""The names of a data set's files and folders, and the shapes of its arrays."""

from dataclasses import dataclass
from pathlib import Path

TRAINING = "1 - Training"
# Barefoot, the standard shoe, and two pairs of the person's own shoes.
FOOTWEAR = ("BF", "ST", "P1", "P2")
# W1 is the person's preferred speed.
SPEEDS = ("W1", "W2", "W3", "W4")
# The public release also has trials of standing people, which are not used.
STANDING = ("S1", "S2", "S3")
# Time, toe to heel, and width.
FOOTSTEP_SHAPE = (101, 75, 40)
STRIDE_SHAPE = (2, *FOOTSTEP_SHAPE)
# The feet in one sample, by the edition of the competition: a footstep in 2025, a stride in 2026.
FEET = {2025: 1, 2026: 2}
SIDES = ("Left", "Right")
TRIAL_TABLE = "metadata.csv"
TRIAL_ARCHIVE = "pipeline_1.npz"
# If a data set has this file, reports say that their figures come from simulated people.
MARKER = "SIMULATED.txt"


def sample_shape(feet: int) -> tuple[int, ...]:
    return STRIDE_SHAPE if feet == 2 else FOOTSTEP_SHAPE


@dataclass(frozen=True)
class TestPart:
    """The reference or the probe folder."""

    folder: str
    table: str
    archive: str
    person_column: str


REFERENCE = TestPart("2 - Reference", "reference_metadata.csv", "reference_data.npz", "ParticipantID")
PROBE = TestPart("3 - Probe", "probe_metadata.csv", "probe_data.npz", "ClaimID")


@dataclass(frozen=True)
class Trial:
    """The folder of one person's footsteps in one footwear at one speed."""

    folder: Path
    person: int
    footwear: str
    speed: str
