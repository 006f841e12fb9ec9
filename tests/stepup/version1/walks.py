"""The data set that the files in this folder were made from. Whole numbers only, so every machine gets these bytes."""

import io
import zipfile

import numpy as np


def footstep(person, number):
    length, width, lean = np.random.RandomState(person).randint([35, 5, -6], [55, 10, 7])
    wobble = np.random.RandomState([person, number]).randint(-2, 3, 3)
    time, row, column = np.ogrid[:101, :75, :40]
    along = row - 62 + (length + wobble[0]) * time // 100
    across = column - 20 + (lean + wobble[1]) * time // 100
    left = np.maximum(0, 4 * (width + wobble[2]) ** 2 - 2 * along**2 - 4 * across**2).astype("<u2")
    return left[..., ::-1] if number % 2 else left


def stride(person, number):
    return np.stack([footstep(person, 2 * number), footstep(person, 2 * number + 1)])


def save(folder, table, lines, archive, arrays):
    folder.mkdir(parents=True)
    (folder / table).write_text("\n".join(lines) + "\n")
    with zipfile.ZipFile(folder / archive, "w") as members:
        for key, array in enumerate(arrays):
            np.save(buffer := io.BytesIO(), np.ascontiguousarray(array))
            member = zipfile.ZipInfo(f"{key}.npy")
            member.create_system = 3
            members.writestr(member, buffer.getvalue())


def write(root):
    for person in range(1, 7):
        lines = ["ParticipantID,Footwear,Speed,FootstepID,PassID,Side,Exclude"]
        lines += [f"{person},BF,W1,{number},0,{('Left', 'Right')[number % 2]},0" for number in range(8)]
        steps = [footstep(person, number) for number in range(8)]
        save(root / f"1 - Training/00{person}/BF/W1", "metadata.csv", lines, "pipeline_1.npz", steps)
    lines = ["Index,ParticipantID", *(f"{index},{101 + index // 2}" for index in range(6))]
    strides = [stride(101 + index // 2, index % 2) for index in range(6)]
    save(root / "2 - Reference", "reference_metadata.csv", lines, "reference_data.npz", strides)
    lines = ["Index,ClaimID", *(f"{index},{101 + index // 3}" for index in range(9))]
    strides = [stride(101 + index % 3, 2 + index) for index in range(9)]
    save(root / "3 - Probe", "probe_metadata.csv", lines, "probe_data.npz", strides)
    return root
