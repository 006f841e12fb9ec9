"""Simulated people in the public release's form: stacked archives, more columns, and a table of participants."""

import numpy as np

from eval.support.tables import read_table, write_table
from stepup.data.archive import Header, write_stacked
from stepup.data.layout import FOOTSTEP_SHAPE, MARKER, TRAINING, TRIAL_ARCHIVE, TRIAL_TABLE

SHOES = ("Athletic", "=1+1 & <b>50%_$", "Boot, work", "N/A")


def write(simulated, root, dtype=np.uint16):
    """Convert the training people of a data set from `simulate`."""
    for table in sorted((simulated / TRAINING).glob(f"*/*/*/{TRIAL_TABLE}")):
        folder, rows = root / table.parent.relative_to(simulated / TRAINING), read_table(table, ["FootstepID"])
        with np.load(table.with_name(TRIAL_ARCHIVE)) as arrays:
            steps = [arrays[key] for key in rows.text("FootstepID")]
        write_stacked(folder / TRIAL_ARCHIVE, steps, Header((len(steps), *FOOTSTEP_SHAPE), False, np.dtype(dtype)))
        lengths = [int(step.any(axis=(0, 2)).sum()) for step in steps]
        write_table(folder / TRIAL_TABLE, {name: rows.text(name) for name in rows.names} | {"FootLength": lengths})
    people = sorted(int(folder.name) for folder in root.iterdir())
    participants = {
        "ParticipantID": [f"{person:03}" for person in people],
        "Sex ": [("Female", "Male ")[person % 2] for person in people],
        "Age": [19 + person * 7 % 50 for person in people],
        "Weight (Kg)": [50.5 + person * 11 % 45 for person in people],
        "Shoe1Category": [SHOES[person % len(SHOES)] for person in people],
    }
    write_table(root / "participant_metadata.csv", participants)
    (root / MARKER).touch()
    return root
