"""Whether `run` turns minutes into accuracy, and finds identity where its first models cannot see it.

    python benchmarks/growth.py WORK_FOLDER [minutes] [detail] [force]

All people are simulated. Finished work in WORK_FOLDER is kept.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from cohorts import write_trial
from galleries import Result, measure, separate_strides, system_matcher

import eval
import stepup
from eval.support.console import format_interval
from stepup.data.layout import FOOTWEAR, SPEEDS, Trial
from stepup.data.parallel import in_threads
from stepup.data.simulate import write_trial as simulate_trial
from stepup.data.soles import Sole
from stepup.data.walkers import TYPICAL_LENGTH, Shoe, Walker, footstep, new_shoe, new_walker

SEED = 21
# Test people come in groups of this size, of whom 15 are enrolled.
GROUP, GROUPS = 22, 6
# Per trial, for training people and for test people. StepUP has about 76.
TRAINING_FOOTSTEPS, TEST_FOOTSTEPS = 16, 7
# In cells of 5 mm. The first models see a foot in cells three times as wide, which blurs such ripples away.
WAVELENGTHS = (2.4, 3.2)
# How many people train, and how many footsteps each has, where people differ in only one thing.
ALIKE_PEOPLE, ALIKE_FOOTSTEPS = 60, 32


@dataclass(frozen=True)
class RippledSole:
    sole: Sole
    # One row per ripple: radians per shoe length, along and across.
    ripples: np.ndarray

    def contact(self, along: np.ndarray, across: np.ndarray) -> np.ndarray:
        pattern = np.sin(self.ripples @ np.stack([along - 0.5, across])).sum(0)
        return self.sole.contact(along, across) * np.exp(0.4 * pattern)


def only_detail(walker: Walker, shoe: Shoe, rng: np.random.Generator) -> tuple[Walker, Shoe]:
    angles, wavelengths = rng.uniform(0, np.pi, 2), rng.uniform(*WAVELENGTHS, 2) / (TYPICAL_LENGTH * shoe.growth)
    ripples = 2 * np.pi * np.column_stack([np.cos(angles), np.sin(angles)]) / wavelengths[:, None]
    return replace(walker, length=TYPICAL_LENGTH), replace(shoe, sole=RippledSole(shoe.sole, ripples))


def only_force(walker: Walker, shoe: Shoe, rng: np.random.Generator) -> tuple[Walker, Shoe]:
    return replace(walker, force=new_walker(rng).force), shoe


def write_alike(folder: Path, person: int, differ: Callable[..., tuple[Walker, Shoe]]) -> None:
    """Everyone is the same walker in the same shoe, except for what `differ` changes."""
    common, rng = np.random.default_rng(SEED), np.random.default_rng([SEED, person])
    walker, shoe = differ(new_walker(common), new_shoe(common), rng)
    steps = [footstep(walker, shoe, "W1", step % 2 == 1, rng) for step in range(ALIKE_FOOTSTEPS)]
    write_trial(folder / f"{person:03}" / "P1" / "W1", person, steps)


def write_simulated(folder: Path, person: int) -> None:
    footsteps = TRAINING_FOOTSTEPS if folder.name == "data" else TEST_FOOTSTEPS
    for footwear in FOOTWEAR:
        for speed in SPEEDS:
            simulate_trial(Trial(folder / f"{person:03}" / footwear / speed, person, footwear, speed), footsteps, SEED)


def write_people(work: Path, training: int, write: Callable[[Path, int], None]) -> None:
    if not (work / "data").exists():
        jobs = [(work / f"group{number // GROUP}", training + 1 + number) for number in range(GROUP * GROUPS)]
        jobs += [(work / "data", person) for person in range(1, training + 1)]
        in_threads("Simulating", lambda job: write(*job), jobs)


def row(work: Path, minutes: float, recipes: list[str] | None = None) -> Result:
    name = "-".join([f"run-{minutes}", *(recipes or ())])
    system = stepup.load_system(stepup.run(work / "data", work / name, minutes, recipes=recipes).system)
    result = measure(system_matcher(system), [separate_strides(work / f"group{number}") for number in range(GROUPS)])
    shares = ", ".join(f"{recipe} {share:.2f}" for recipe, share in system.scorer.choice.shares.items())
    print(f"| {work.name} | {name} | {result.eer_with_interval()} | {shares} |", flush=True)
    return result


def main(work: Path, parts: list[str]) -> None:
    print("| Data | Run | EER (95% interval) | Shares of the fusion |")
    if "minutes" in parts:
        write_people(work / "minutes", 150, write_simulated)
        short, long = (row(work / "minutes", minutes) for minutes in (2, 20))
        gain = eval.paired_difference(short.labels, (short.scores, 0), (long.scores, 0), short.people, short.claimed)
        points = gain["eer"]
        print(f"20 minutes lower the EER by {points.value:.2f} ({format_interval((points.low, points.high))})")
    for name, differ, minutes in (("detail", only_detail, 6), ("force", only_force, 1)):
        if name in parts:
            write_people(work / name, ALIKE_PEOPLE, lambda *job, differ=differ: write_alike(*job, differ))
            row(work / name, 1, ["compact"])
            row(work / name, minutes)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["minutes", "detail", "force"])
