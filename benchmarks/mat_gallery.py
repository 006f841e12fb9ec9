"""How well `stepup enrol` and `stepup identify` name people from a plate's single steps, and how fast `verify` is.

    python benchmarks/mat_gallery.py SYSTEM EMED_NPZ [--both-feet]
    python benchmarks/mat_gallery.py SYSTEM CAD_WALK_FOLDER --develop

Each of 20 people has six steps. The first four are enrolled and the last two probed; a stranger probes with all six.
`--both-feet` enrols the first two steps of each foot instead.
`--develop` lays steps of CAD WALK's last 20 training people on a simulated coarse plate, and does not use the emed
people. SYSTEM must not have been trained on the people measured.
"""

import io
import json
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from mats import Floor, save_walk

import stepup
from stepup.cli import app
from stepup.data.raw import read_strides
from stepup.recognition import identification

PEOPLE, STEPS, ENROLLED_STEPS = 20, 6, 4
SIZES = (1, 2, 5, 10, 15, 20)
COARSE_PLATE = Floor(stepup.Mat((12.7, 12.7), 60), steps=1)
TIMED_STRIDES = 50

Steps = dict[str, list[Path]]


def command(*words: object) -> Any:
    """Run a command line in this process, and return its JSON."""
    with redirect_stdout(io.StringIO()) as output:
        app([*map(str, words), "--json"], standalone_mode=False)
    return json.loads(output.getvalue())


def cache_repeated_work() -> None:
    """Every gallery has the same system and the same probes, so each is read only once."""
    load, loaded = identification.linked_system, {}

    def load_once(link: Any, *others: Any) -> Any:
        if link.key not in loaded:
            loaded[link.key] = load(link, *others)
        return loaded[link.key]

    identification.linked_system = load_once
    identification.embed_walk = cache(identification.embed_walk)


def emed_steps(archive: str, work: Path) -> Steps:
    steps: Steps = {}
    with np.load(archive) as arrays:
        for key in sorted(arrays.files):
            np.save(work / f"{key}.npy", arrays[key])
            steps.setdefault(key.partition("_")[0], []).append(work / f"{key}.npy")
    return steps


def development_steps(cad_walk: str, work: Path) -> Steps:
    training = stepup.load_dataset(Path(cad_walk, "competition")).training
    rng = np.random.default_rng(0)
    steps: Steps = {}
    for person in training.people[-PEOPLE:]:
        strides = training[np.flatnonzero(training.independent & (training.person == person))[: STEPS // 2]]
        feet = [(stride[side], bool(side)) for _, stride in read_strides(strides) for side in (0, 1)]
        steps[str(person)] = [work / f"{person}_{number}.npz" for number in range(STEPS)]
        for path, foot in zip(steps[str(person)], feet, strict=True):
            save_walk(path, [foot], COARSE_PLATE, rng)
    return steps


def alternating_feet(files: list[Path], mat: stepup.Mat) -> list[Path]:
    """Order the files: the first step of each foot, then the second of each, and so on."""
    sides = [stepup.read_walk(file, mat).steps[0].side for file in files]
    return [files[place] for place in sorted(range(len(files)), key=lambda place: sides[:place].count(sides[place]))]


def count_answers(steps: Steps, people: list[str], everyone: Path) -> Counter[str]:
    """Keep only these people in a copy of the gallery, identify every probe, and count the kinds of answers."""
    gallery = shutil.copyfile(everyone, everyone.with_name("some.gallery"))
    counts: Counter[str] = Counter()
    if strangers := [name for name in steps if name not in people]:
        command("remove", *strangers, "--gallery", gallery)
    owners = {str(file): name for name in steps for file in steps[name][ENROLLED_STEPS if name in people else 0 :]}
    for answer in command("identify", *owners, "--gallery", gallery):
        owner, name = owners[answer["file"]], answer["name"]
        if owner in people:
            first = [entry["name"] for entry in answer["ranking"][:1]] == [owner]
            counts.update(enrolled=1, first=first, right=name == owner, wrong=name not in (owner, None))
        elif answer["decision"] != "failed":
            counts.update(strangers=1, named=name is not None)
    return counts


def accuracy(system: str, steps: Steps, mat: stepup.Mat, work: Path) -> None:
    rows = [f"{file.name},{name}" for name, files in steps.items() for file in files[:ENROLLED_STEPS]]
    manifest, everyone = work / "enrol.csv", work / "everyone.gallery"
    manifest.write_text("\n".join(["file,person", *rows]))
    settings = "--system", system, "--cell-mm", mat.cell_text, "--hz", mat.hz
    command("enrol", manifest, "--gallery", everyone, *settings)
    print("| People enrolled | Ranked first | Named rightly | Named wrongly | Strangers named |")
    for size in SIZES:
        # Everyone is enrolled at least once at each size. The last gallery wraps round.
        circle = [*steps, *steps]
        galleries = [circle[start : start + size] for start in range(0, len(steps), size)]
        counts = sum((count_answers(steps, people, everyone) for people in galleries), Counter[str]())
        shares = [f"{counts[key] / counts['enrolled']:.0%}" for key in ("first", "right", "wrong")]
        named, strangers = counts["named"], counts["strangers"]
        of_strangers = f"{named / strangers:.1%} ({named} of {strangers:,})" if strangers else ""
        print(f"| {size} | {' | '.join(shares)} | {of_strangers} |", flush=True)


def speed(path: str, steps: Steps, mat: stepup.Mat) -> None:
    system, files = stepup.load_system(path), next(iter(steps.values()))
    if system.feet == 2:
        strides = stepup.strides_of([stepup.read_walk(file, mat) for file in files], overlapping=True)
        enrolment, seconds = system.enrol(strides), []
        for _ in range(TIMED_STRIDES):
            started = time.process_time()
            system.verify(enrolment, strides[0])
            seconds.append(time.process_time() - started)
        started = time.process_time()
        system.scores([enrolment] * 100, [strides[0]] * 100)
        many = time.process_time() - started
        print(f"CPU time: verify {1000 * np.median(seconds):.1f} ms; 100 strides against 100 people {many:.2f} s")


def main(system: str, data: str, *flags: str) -> None:
    cache_repeated_work()
    with tempfile.TemporaryDirectory() as scratch:
        work, develop = Path(scratch), "--develop" in flags
        steps = development_steps(data, work) if develop else emed_steps(data, work)
        mat = COARSE_PLATE.mat if develop else stepup.Mat((5, 5), 100)
        if "--both-feet" in flags:
            steps = {name: alternating_feet(files, mat) for name, files in steps.items()}
        accuracy(system, steps, mat, work)
        speed(system, steps, mat)


if __name__ == "__main__":
    main(*sys.argv[1:])
