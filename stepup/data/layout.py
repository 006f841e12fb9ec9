"""Where the files of a data set lie."""

from dataclasses import dataclass
from pathlib import Path

TRAINING = "1 - Training"
FOOTWEAR = ("BF", "ST", "P1", "P2")
SPEEDS = ("W1", "W2", "W3", "W4")
STANDING = ("S1", "S2", "S3")
FOOTSTEP_SHAPE = (101, 75, 40)
STRIDE_SHAPE = (2, *FOOTSTEP_SHAPE)
# The feet in one sample, by the edition of the competition: a footstep in 2025, a stride in 2026.
FEET = {2025: 1, 2026: 2}
SIDES = ("Left", "Right")
TRIAL_TABLE = "metadata.csv"
TRIAL_ARCHIVE = "pipeline_1.npz"
# Its presence tells reports to say that their figures come from simulated people.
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
    folder: Path
    person: int
    footwear: str
    speed: str
