"""How well and how fast `stepup import` works, on walkways assembled from real footsteps.

    python benchmarks/mats.py CAD_WALK_FOLDER WORK_FOLDER [steps] [eer] [same-mat] [speed] [--develop]

CAD_WALK_FOLDER holds `competition` and `truth.csv`. With no part named, all run. `eer` trains on the prepared steps,
and `same-mat` on the training people after they have walked over the same coarse mat. `--develop` uses a competition
held out of the training people, and leaves the test people alone. It needs Linux or macOS, and 2 GB of disk.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import eval
import stepup
from eval.support.console import note
from eval.support.tables import read_table
from stepup.data.archive import Header, write_archive, write_stacked
from stepup.data.layout import PROBE, REFERENCE, TRAINING, TRIAL_ARCHIVE, TRIAL_TABLE
from stepup.data.raw import read_strides
from stepup.recordings.mat import Mat
from stepup.recordings.walkway import STEP_MM, Placement, place_pass, record
from submissions import read_submission, read_truth


@dataclass(frozen=True)
class Floor:
    """A simulated mat, and how people walk over it. `steps` is the number of footsteps per pass."""

    mat: Mat
    steps: int = 4
    kpa_per_unit: float = 1.0
    noise_kpa: float = 0.0
    along_columns: bool = False


FLOORS = {
    "5 mm, 100 Hz": Floor(Mat((5, 5), 100)),
    "7.62 x 5.08 mm, 126 Hz, N/cm2": Floor(Mat((7.62, 5.08), 126), kpa_per_unit=10),
    "8.5 mm, 200 Hz, mirrored, crosswise": Floor(Mat((8.5, 8.5), 200, mirrored=True), along_columns=True),
    "10 mm, 50 Hz, 3 kPa of noise": Floor(Mat((10, 10), 50), noise_kpa=3),
    "12.7 mm, 60 Hz, two steps": Floor(Mat((12.7, 12.7), 60), steps=2),
    "7 mm, 100 Hz, one step": Floor(Mat((7, 7), 100), steps=1),
}
WIDTH_MM = 640
# `same-mat` measures only the mats whose cells are at least this large.
COARSE_MM = 10
# An imported step matches a true one if they land within this time of each other.
MATCH_SECONDS = 0.1


def distinct_strides(root: Path) -> tuple[list[np.ndarray], dict[str, list[int]]]:
    """The references and probes, each once, and for each archive the place of each of its strides among them."""
    strides, places, index = [], {}, {}
    for part in (REFERENCE, PROBE):
        with np.load(root / part.folder / part.archive) as archive:
            index[part.archive] = []
            for key in range(len(archive)):
                stride = archive[str(key)]
                if (place := places.setdefault(hash(stride.tobytes()), len(strides))) == len(strides):
                    strides.append(stride)
                index[part.archive].append(place)
    return strides, index


def people_of_strides(root: Path, truth: Path, index: dict[str, list[int]]) -> dict[int, int]:
    enrolled = read_table(root / REFERENCE.folder / REFERENCE.table, ["ParticipantID"]).integers("ParticipantID")
    probed = read_table(truth, ["TrueID"]).integers("TrueID")
    return dict(zip(index[REFERENCE.archive] + index[PROBE.archive], enrolled + probed, strict=True))


def save_walk(
    path: Path, feet: list[tuple[np.ndarray, bool]], floor: Floor, rng: np.random.Generator
) -> list[Placement]:
    size_mm = np.array([floor.steps * STEP_MM[0], WIDTH_MM])[:: -1 if floor.along_columns else 1]
    degrees = 90 * floor.along_columns + 180 * rng.integers(2) + rng.normal(0, 1.5)
    placements = place_pass(feet, size_mm / 2, degrees, 0.1, rng)
    frames = np.stack(list(record(placements, floor.mat, tuple((size_mm / floor.mat.cell_mm).astype(int)))))
    if floor.noise_kpa:
        frames = (frames + floor.noise_kpa * rng.standard_normal(frames.shape, np.float32)).clip(0)
    write_stacked(path, frames / floor.kpa_per_unit, Header(frames.shape, False, np.dtype("<f4")))
    return placements


def save_walks(strides: list[np.ndarray], people: dict[int, int], floor: Floor, folder: Path) -> dict[str, list]:
    """Save everyone's strides as walks. Return, for each file, the ((stride, side), placement) of each step."""
    rng, truth = np.random.default_rng(0), {}
    for person in sorted(set(people.values())):
        slots = [(place, side) for place, owner in people.items() if owner == person for side in (0, 1)]
        for start in range(0, len(slots), floor.steps):
            walked, name = slots[start : start + floor.steps][:: rng.choice([-1, 1])], f"{person}/{start}.npz"
            feet = [(strides[place][side], bool(side)) for place, side in walked]
            truth[name] = list(zip(walked, save_walk(folder / name, feet, floor, rng), strict=True))
    return truth


def through_import(
    strides: list[np.ndarray], people: dict[int, int], floor: Floor, work: Path
) -> tuple[np.ndarray, int, int]:
    """The strides after a walk and an import, how many steps were kept with the right side, and how many invented."""
    truth, mat = save_walks(strides, people, floor, work / "raw"), floor.mat
    result = stepup.import_recordings(work / "raw", work / "imported", mat.cell_mm, mat.hz, mirrored=mat.mirrored)
    note(f"Unit {result.mat.unit}; excluded {result.excluded}; refused {list(map(str, result.skipped))}")

    imported, correct, invented = np.zeros((len(strides), *strides[0].shape), np.uint16), 0, 0
    for path in (work / "imported").rglob(TRIAL_TABLE):
        table, footsteps = read_table(path, ["Recording"]), np.load(path.with_name(TRIAL_ARCHIVE))["arr_0"]
        rows = table.text("Recording"), table.integers("StartFrame"), table.text("Side"), table.flags("Exclude")
        for name, frame, found_side, excluded, footstep in zip(*rows, footsteps, strict=True):
            near = [entry for entry in truth[name] if abs(entry[1].start - frame / mat.hz) < MATCH_SECONDS]
            if not near:
                invented += not excluded
                continue
            truth[name].remove(near[0])
            place, side = near[0][0]
            # A step that is lost, excluded or on the wrong side stays empty, so that it counts against the EER too.
            if not excluded and found_side == ("Left", "Right")[side]:
                imported[place, side], correct = footstep.round(), correct + 1
    shutil.rmtree(work)
    return imported, correct, invented


def equal_error_rate(root: Path, truth: Path, output: Path) -> float:
    stepup.run(root, output, 1, recipes=["profile"])
    return eval.eer(read_truth(truth).labels, read_submission(output / "submission.zip").scores)


def write_imported_training(root: Path, floor: Floor, folder: Path, work: Path) -> None:
    training = stepup.load_dataset(root).training
    training = training[training.independent]
    strides = dict(read_strides(training))
    save_walks([strides[row] for row in range(len(training))], dict(enumerate(training.person.tolist())), floor, work)
    stepup.import_recordings(work, folder, floor.mat.cell_mm, floor.mat.hz, mirrored=floor.mat.mirrored)
    shutil.rmtree(work)


def accuracy(root: Path, truth: Path, work: Path, parts: set[str]) -> None:
    strides, index = distinct_strides(root)
    people = people_of_strides(root, truth, index)
    print(f"{2 * len(strides)} footsteps of {len(set(people.values()))} people")
    if "eer" in parts:
        print(f"Directly prepared: EER {equal_error_rate(root, truth, work / 'direct'):.2f}%", flush=True)
    for number, (name, floor) in enumerate(FLOORS.items()):
        same_mat = "same-mat" in parts and min(floor.mat.cell_mm) >= COARSE_MM
        if not same_mat and not parts & {"steps", "eer"}:
            continue
        imported, correct, invented = through_import(strides, people, floor, work / "walkway")
        line = f"{name}: {correct / (2 * len(strides)):.1%} kept with the right side, {invented} invented"
        if "eer" in parts or same_mat:
            copy = work / f"competition{number}"
            for part in (REFERENCE, PROBE):
                write_archive(
                    copy / part.folder / part.archive, enumerate(imported[row] for row in index[part.archive])
                )
                shutil.copyfile(root / part.folder / part.table, copy / part.folder / part.table)
        if "eer" in parts:
            (copy / TRAINING).symlink_to((root / TRAINING).resolve())
            line += f", EER {equal_error_rate(copy, truth, work / f'run{number}'):.2f}%"
            (copy / TRAINING).unlink()
        if same_mat:
            write_imported_training(root, floor, copy / TRAINING, work / "walkway")
            line += f", trained on this mat {equal_error_rate(copy, truth, work / f'same{number}'):.2f}%"
        print(line, flush=True)


def stepup_sized_trial(strides: list[np.ndarray], seconds: float) -> Iterator[np.ndarray]:
    """Passes of five steps, there and back, on StepUP's floor of 720 x 240 cells."""
    rng, placements = np.random.default_rng(0), []
    for number, start in enumerate(np.arange(0.5, seconds - 4, 5)):
        feet = [(strides[(number + step) % len(strides)][step % 2], bool(step % 2)) for step in range(5)]
        placements += place_pass(feet, (1800, 600), 180 * number, start, rng)
    return record(placements, Mat((5, 5), 100), (720, 240), seconds)


def speed(root: Path, work: Path) -> None:
    strides = distinct_strides(root)[0][:5]
    for seconds in (9, 90, 600):
        raw, output = work / f"trial{seconds}", work / f"imported{seconds}"
        header = Header((100 * seconds, 720, 240), False, np.dtype("<u2"))
        write_stacked(raw / "001" / "trial.npz", stepup_sized_trial(strides, seconds), header)
        command = [sys.executable, "-m", "stepup", "import", raw, "--output-dir", output]
        command += ["--cell-mm", "5,5", "--hz", "100"]
        # Linux counts the memory that a parent had when it forked, so a small process starts the one that is measured.
        measure = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        measure += "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used.ru_maxrss, used[0] + used[1])"
        started = time.perf_counter()
        printed = subprocess.run(
            [sys.executable, "-c", measure, *command], check=True, capture_output=True, text=True
        ).stdout
        wall = time.perf_counter() - started
        memory, cpu = map(float, printed.split()[-2:])
        gigabytes = memory / (1e9 if sys.platform == "darwin" else 1e6)
        print(f"{header.shape}: {wall:.1f} s ({seconds / wall:.0f}x real time), {cpu:.1f} s of CPU, {gigabytes:.2f} GB")
        print(f"  {printed.splitlines()[0]}", flush=True)


def main(cad_walk: str, work_folder: str, *parts: str) -> None:
    with tempfile.TemporaryDirectory(dir=work_folder) as scratch:
        work, chosen = Path(scratch), set(parts) - {"--develop"} or {"steps", "eer", "same-mat", "speed"}
        root, truth = Path(cad_walk, "competition"), Path(cad_walk, "truth.csv")
        if "--develop" in parts:
            held_out = stepup.holdout(root, work / "held out", test_people="26-40")
            root, truth = held_out.root, held_out.truth
        if chosen - {"speed"}:
            accuracy(root, truth, work, chosen)
        if "speed" in chosen:
            speed(root, work)


if __name__ == "__main__":
    main(*sys.argv[1:])
