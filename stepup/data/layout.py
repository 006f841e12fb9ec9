"""Where the files of a data set lie."""

from dataclasses import dataclass
from pathlib import Path

from eval.support.errors import InputError
from eval.support.files import PathLike

TRAINING = "1 - Training"
FOOTWEAR = ("BF", "ST", "P1", "P2")
SPEEDS = ("W1", "W2", "W3", "W4")
STANDING = ("S1", "S2", "S3")
FOOTSTEP_SHAPE = (101, 75, 40)
STRIDE_SHAPE = (2, *FOOTSTEP_SHAPE)
TRIAL_TABLE = "metadata.csv"
TRIAL_ARCHIVE = "pipeline_1.npz"
# Its presence tells reports to say that their figures come from simulated people.
MARKER = "SIMULATED.txt"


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


def _folders(parent: Path) -> list[Path]:
    try:
        return sorted(child for child in parent.iterdir() if child.is_dir() and not child.name.startswith((".", "__")))
    except PermissionError:
        return []


def person_folders(parent: Path) -> list[Path]:
    return [folder for folder in _folders(parent) if folder.name.isdecimal()]


def _trials(person: Path) -> list[Trial]:
    return [
        Trial(speed, int(person.name), footwear.name.upper(), speed.name.upper())
        for footwear in _folders(person)
        for speed in _folders(footwear)
        if speed.name.upper() in SPEEDS or (speed.name.upper() not in STANDING and (speed / TRIAL_TABLE).exists())
    ]


def _training_folder(root: Path) -> Path | None:
    for folder in (root / TRAINING, root / "py", root):
        if folder.is_dir() and any(map(_trials, person_folders(folder))):
            return folder
    return None


def find_trials(dataset_root: PathLike) -> list[Trial]:
    """Every walking trial of the competition download or the public release."""
    root = Path(dataset_root)
    if not root.is_dir():
        raise InputError("is not a folder", f"Give the unpacked folder that holds '{TRAINING}'", root)
    whole = root.absolute()
    if whole.name == TRAINING and (whole.parent / REFERENCE.folder).is_dir():
        raise InputError("is one level too low", f"Use --dataset-root '{whole.parent}'", root)
    if training := _training_folder(root):
        return [trial for person in person_folders(training) for trial in _trials(person)]
    for child in _folders(root):
        if _training_folder(child):
            raise InputError("is one level too high", f"Use --dataset-root '{child}'", root)
    for parent in whole.parents[:4]:
        training = _training_folder(parent)
        if training and (whole.is_relative_to(training) or whole.name in (REFERENCE.folder, PROBE.folder)):
            above = parent.parent if parent.name == TRAINING else parent
            raise InputError("is too low, inside a data set", f"Use --dataset-root '{above}'", root)
    raise InputError(
        "holds no walking trials", f"Give the folder that holds '{TRAINING}/001/BF/W1/{TRIAL_TABLE}'", root
    )
