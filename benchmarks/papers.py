"""The time and memory of `stepup report` and `stepup inspect`, on a simulated data set of StepUP's size.

Usage: python benchmarks/papers.py WORK_FOLDER
"""

import os
import sys
from pathlib import Path

from footsteps import data_set, process


def main(work: Path) -> None:
    os.environ.setdefault("STEPUP_CACHE", str(work / "cache"))
    data, run = ["--dataset-root", data_set(work, "full")], work / "run"
    if not (run / "held_out.pt").exists():
        process("-m", "stepup", "run", *data, "--output-dir", run, "--steps", 10)
    jobs = {
        "report, 12 members": ["report", run, "--by", "Footwear,Speed", "--output-dir", work / "tables"],
        "inspect --person": ["inspect", *data, "--person", 77, "--output", work / "person.html"],
        "inspect --probe": ["inspect", *data, "--probe", 9999, "--output", work / "probe.html"],
    }
    print("| Command | Wall time, memory | CPU time |\n| --- | --- | --- |")
    for name, command in jobs.items():
        before = os.times()
        measured = process("-m", "stepup", *command)
        after = os.times()
        seconds = after.children_user + after.children_system - before.children_user - before.children_system
        print(f"| {name} | {measured} | {seconds:.1f} s |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
