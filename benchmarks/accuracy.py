"""`run` beside the reference recipe and PCA + LDA, on the same claims. Finished work in WORK_FOLDER is kept.

python benchmarks/accuracy.py CADWALK_FOLDER WORK_FOLDER [cadwalk] [simulated] [folds]
"""

import shutil
import sys
from pathlib import Path

import numpy as np
from altered import FLOORS
from baselines import PcaLda

import eval
import stepup
from eval.matching.claims import prototype_cosines
from stepup.data.archive import write_archive
from stepup.data.layout import PROBE, REFERENCE
from stepup.data.protocol import competition_claims, validation_trials
from stepup.data.raw import read_strides
from submissions import read_submission, read_truth

MINUTES = 5
FOLD_MINUTES = 1.5


def row(name: str, truth: tuple[np.ndarray, ...], scores: np.ndarray, threshold: float | None) -> None:
    labels, people, claimed = truth
    low, high = eval.intervals(labels, scores, threshold or 0, people, claimed)["eer"]
    best = eval.leaderboard_metrics(labels, scores, eval.best_threshold(labels, scores))
    written = "-" if threshold is None else f"{eval.leaderboard_metrics(labels, scores, threshold)['bac']:.2f}"
    print(f"| {name} | {best['eer']:.2f} ({low:.2f} to {high:.2f}) | {written} | {best['bac']:.2f} |", flush=True)


def on_another_floor(root: Path, output: Path, floor: str) -> Path:
    """The competition with only its test people's recordings changed."""
    if not output.exists():
        shutil.copytree(root, output, copy_function=shutil.copyfile)
        rng = np.random.default_rng(0)
        for part, strides in zip((REFERENCE, PROBE), stepup.load_dataset(root).competition(), strict=True):
            changed = (
                (key, FLOORS[floor](stride, rng).round().astype(np.uint16)) for key, stride in read_strides(strides)
            )
            write_archive(output / part.folder / part.archive, changed)
    return output


def competition(root: Path, truth_path: Path, work: Path, floors: bool) -> None:
    known, dataset = read_truth(truth_path), stepup.load_dataset(root)
    truth = known.labels, known.people, known.claimed
    references, probes = dataset.competition()
    claims = competition_claims(references, probes)

    def of_zip(name: str, path: Path) -> None:
        submission = read_submission(path)
        row(name, truth, submission.scores, submission.threshold)

    trained = stepup.train(root, work / "reference", resume=True)
    zips = stepup.make_submissions(root, trained.best, work / "reference-zips")
    best = next(made for made in zips if made.name != "best")
    of_zip("reference recipe, best.zip", work / "reference-zips" / "best.zip")
    of_zip(f"reference recipe, {best.name}", best.path)
    linear = PcaLda(dataset.training)
    row("PCA + LDA", truth, prototype_cosines(linear.embed(references), linear.embed(probes), claims), None)
    of_zip("run --use-other-probes", stepup.run(root, work / "run", MINUTES, use_other_probes=True).submission)
    result = stepup.run(root, work / "run", MINUTES)
    of_zip("run", result.submission)
    system = stepup.load_system(result.system)
    for number, floor in enumerate(FLOORS if floors else ()):
        parts = stepup.load_dataset(on_another_floor(root, work / f"floor{number}", floor)).competition()
        enrolled, probed = map(system.transformed, parts)
        scorer = system.scorer.adapt(enrolled, claims.enrolments)
        row(f"run; {floor}", truth, scorer.margins(enrolled, probed, claims), 0.0)


def folds(root: Path, work: Path) -> None:
    """Each quarter of the training people in turn, with every probe claimed as everyone in that quarter."""
    everyone, found = stepup.load_dataset(root).training, []
    for number, (trained, tested) in enumerate(eval.subject_folds(everyone.person, 4, seed=2)):
        data, trials = work / f"data{number}", validation_trials(everyone[tested])
        if not data.exists():
            stepup.holdout(root, data, test_people=trials.strides.people)
        system = stepup.load_system(stepup.run(data, work / f"run{number}", FOLD_MINUTES).system)
        ours = system.transformed(trials.strides)
        linear = PcaLda(everyone[trained]).embed(trials.strides)
        scores = prototype_cosines(linear, linear, trials.claims), system.scorer.margins(ours, ours, trials.claims)
        found.append((trials.labels, trials.people, trials.claimed, *scores))
    *truth, linear, ours = map(np.concatenate, zip(*found, strict=True))
    row("PCA + LDA", tuple(truth), linear, None)
    row("run", tuple(truth), ours, 0.0)


def main(cadwalk: Path, work: Path, parts: list[str]) -> None:
    for part in parts or ["cadwalk", "simulated", "folds"]:
        print(f"\n| {part} | EER (95% interval) | Balanced accuracy | At the best threshold |\n|" + " --- |" * 4)
        if part == "cadwalk":
            competition(cadwalk / "competition", cadwalk / "truth.csv", work / part, floors=True)
        elif part == "folds":
            folds(cadwalk / "competition", work / part)
        else:
            data = work / part / "data"
            if not data.exists():
                stepup.simulate(data, 32, test_people=40, footsteps=5, seed=7)
            competition(data, data / "truth.csv", work / part, floors=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
