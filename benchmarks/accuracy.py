"""`run` beside the reference recipe and PCA + LDA, on the same claims. Finished work in WORK_FOLDER is kept.

python benchmarks/accuracy.py CADWALK_FOLDER WORK_FOLDER [reference]

The reference recipe takes an hour or more on a CPU, so it runs only when it is named.
"""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from baselines import PcaLda

import eval
import stepup
from eval.matching.claims import prototype_cosines
from eval.support.console import format_interval
from stepup.data.archive import write_archive
from stepup.data.layout import PROBE, REFERENCE
from stepup.data.protocol import competition_claims
from stepup.data.raw import read_strides
from submissions import read_submission, read_truth

STEPS = 400
# How another floor would have recorded a stride.
FLOORS: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    "gain x 0.6, and 22% from step to step": lambda stride, rng: stride * 0.6 * rng.lognormal(0, 0.22, (2, 1, 1, 1)),
    "nothing read under 30 kPa": lambda stride, rng: stride * (stride >= 30),
    "5 kPa of noise on every cell": lambda stride, rng: (stride + 5 * rng.standard_normal(stride.shape, "f")).clip(0),
    "2 kPa of noise, and two blank columns": lambda stride, rng: (
        (stride + 2 * rng.standard_normal(stride.shape, "f")).clip(0) * (np.arange(40) >= 2)
    ),
}


def row(name: str, truth: tuple[np.ndarray, ...], scores: np.ndarray, threshold: float | None) -> None:
    labels, people, claimed = truth
    interval = eval.intervals(labels, scores, threshold or 0, people, claimed)["eer"]
    best = eval.leaderboard_metrics(labels, scores, eval.best_threshold(labels, scores))
    written = "-" if threshold is None else f"{eval.leaderboard_metrics(labels, scores, threshold)['bac']:.2f}"
    print(f"| {name} | {best['eer']:.2f} ({format_interval(interval)}) | {written} | {best['bac']:.2f} |", flush=True)


def on_another_floor(root: Path, output: Path, floor: str) -> Path:
    """The competition with only its test people's recordings changed."""
    if not output.exists():
        shutil.copytree(root, output, ignore=shutil.ignore_patterns("*_data.npz"), copy_function=shutil.copyfile)
        rng = np.random.default_rng(0)
        for part, strides in zip((REFERENCE, PROBE), stepup.load_dataset(root).competition(), strict=True):
            changed = (
                (key, FLOORS[floor](stride, rng).round().astype(np.uint16)) for key, stride in read_strides(strides)
            )
            write_archive(output / part.folder / part.archive, changed)
    return output


def competition(root: Path, truth_path: Path, work: Path, floors: bool, reference: bool) -> None:
    known, dataset = read_truth(truth_path), stepup.load_dataset(root)
    truth = known.labels, known.people, known.claimed
    references, probes = dataset.competition()
    claims = competition_claims(references, probes)

    def of_zip(name: str, path: Path) -> None:
        submission = read_submission(path)
        row(name, truth, submission.scores, submission.threshold)

    if reference:
        trained = stepup.train(root, work / "reference", resume=True)
        zips = stepup.make_submissions(root, trained.best, work / "reference-zips")
        published = next(made for made in zips if made.name != "best")
        of_zip(f"reference recipe, {published.name}", published.path)
    linear = PcaLda(dataset.training)
    row("PCA + LDA", truth, prototype_cosines(linear.embed(references), linear.embed(probes), claims), None)
    result = stepup.run(root, work / "run", steps=STEPS, use_other_probes=True)
    of_zip("run", work / "run" / "submission.zip")
    of_zip("run --use-other-probes", result.submission)
    held_out = result.estimates["fusion"]
    print(f"| run, its own folds | {held_out.metrics['eer']:.2f} ({format_interval(held_out.intervals['eer'])}) | | |")
    system = stepup.load_system(result.system)
    for number, floor in enumerate(FLOORS if floors else ()):
        parts = stepup.load_dataset(on_another_floor(root, work / f"floor{number}", floor)).competition()
        enrolled, probed = map(system.transformed, parts)
        scorer = system.scorer.adapt(enrolled, claims.enrolments)
        row(f"run; {floor}", truth, scorer.margins(enrolled, probed, claims), 0.0)


def main(cadwalk: Path, work: Path, parts: list[str]) -> None:
    if not (simulated := work / "simulated" / "data").exists():
        stepup.simulate(simulated, 32, test_people=40, footsteps=5, seed=7)
    sets = {
        "cadwalk": (cadwalk / "competition", cadwalk / "truth.csv"),
        "simulated": (simulated, simulated / "truth.csv"),
    }
    for name, (root, truth) in sets.items():
        print(f"\n| {name} | EER (95% interval) | Balanced accuracy | At the best threshold |\n|" + " --- |" * 4)
        competition(root, truth, work / name, floors=name == "cadwalk", reference="reference" in parts)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
