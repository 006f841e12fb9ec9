"""How fast scoring, intervals and fusion are on generated scores, beside other libraries in the same run.

    python benchmarks/scoring.py

bob.measure and score-analysis are timed if they can be imported. To keep their pins out of your environment:

    pip install --no-deps --target rivals bob.measure score-analysis numba llvmlite pandas h5py
    PYTHONPATH=rivals python benchmarks/scoring.py
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import eval
import submissions
from eval.arrays import Flags, Floats, Indices
from eval.support.tables import write_table

Row = tuple[str, str, str]


def generated_claims(count: int, seed: int = 0) -> tuple[Flags, Floats, Indices, Indices]:
    """Labels, scores, true and claimed people: 15 enrolled, 5 strangers, 26% genuine. `seed` moves only the scores."""
    rng = np.random.default_rng(0)
    claimed = rng.integers(15, size=count)
    people = np.where(rng.random(count) < 0.22, claimed, rng.integers(20, size=count))
    labels = people == claimed
    logits = np.random.default_rng(seed + 1).normal(size=count) + 2.5 * labels - 1.25
    return labels, 1 / (1 + np.exp(-logits)), people, claimed


# What a user would write in place of `stepup score`. It gives one figure and no interval.
PLAIN_SCRIPT = """
import sys, zipfile, numpy as np
from sklearn.metrics import roc_curve
scores = np.loadtxt(zipfile.ZipFile(sys.argv[1]).open("scores.txt"))
fmr, tmr, _ = roc_curve(np.loadtxt(sys.argv[2], delimiter=",", skiprows=1, usecols=3), scores)
print(np.interp(1, fmr + tmr, fmr))
"""


def process_seconds(*arguments: object, repeats: int = 5) -> str:
    """The best wall-clock and CPU time of a Python process."""
    times = []
    for _ in range(repeats):
        before, started = os.times(), time.perf_counter()
        subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
        wall, after = time.perf_counter() - started, os.times()
        times.append(
            (wall, after.children_user + after.children_system - before.children_user - before.children_system)
        )
    wall, cpu = np.min(times, axis=0)
    return f"{wall:.2f} (CPU {cpu:.2f})"


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def with_ours(labels: Flags, scores: Floats) -> float:
    return eval.leaderboard_metrics(labels, scores, 0.5)["eer"]


def with_bob(labels: Flags, scores: Floats) -> float:
    from bob import measure  # type: ignore[import-not-found]

    impostor, genuine = np.sort(scores[~labels]), np.sort(scores[labels])
    measure.farfrr(impostor, genuine, 0.5)
    measure.farfrr(impostor, genuine, measure.far_threshold(impostor, genuine, 0.01, is_sorted=True))
    return 100 * measure.eer(impostor, genuine, is_sorted=True)


def with_score_analysis(labels: Flags, scores: Floats) -> float:
    from score_analysis import Scores  # type: ignore[import-not-found]

    both = Scores(scores[labels], scores[~labels])
    both.cm(0.5)
    both.fnr(both.threshold_at_fpr(0.01))
    return 100 * both.eer()[1]


def with_scikit_learn(labels: Flags, scores: Floats) -> float:
    from sklearn.metrics import roc_curve

    fmr, tmr, thresholds = roc_curve(labels, scores)
    np.searchsorted(-thresholds, -0.5)
    np.interp(0.01, fmr, tmr)
    return 100 * float(np.interp(1, fmr + tmr, fmr))


def metric_rows() -> Iterator[Row]:
    labels, scores, _, _ = generated_claims(10**7)
    task = "Leaderboard figures, 10^7 scores"
    ours = best_seconds(partial(with_ours, labels, scores))
    yield task, "`eval.leaderboard_metrics`", f"{ours:.3f}"
    rivals = {"bob.measure": with_bob, "score-analysis": with_score_analysis, "scikit-learn ROC": with_scikit_learn}
    sample = labels[: 10**5], scores[: 10**5]
    for name, rival in rivals.items():
        try:
            gap = abs(rival(*sample) - with_ours(*sample))  # Also a warm-up, which leaves out compilation.
        except ImportError:
            yield task, name, "not installed"
            continue
        if gap > 0.05:
            raise RuntimeError(f"{name} gives an EER {gap:.2f} points from ours")
        theirs = best_seconds(partial(rival, labels, scores), 1 if rival is with_scikit_learn else 3)
        yield task, name, f"{theirs:.3f} ({theirs / ours:.1f}x)"


def interval_rows() -> Iterator[Row]:
    for power in (4, 6):
        labels, scores, people, claimed = generated_claims(10**power)
        for unit, ids in (("people", (people, claimed)), ("claims", (None, None))):
            seconds = best_seconds(partial(eval.intervals, labels, scores, 0.5, *ids), 5 if power == 4 else 1)
            yield f"1,000 resamples over {unit}, 10^{power} claims", "`eval.intervals`", f"{seconds:.3f}"


def command_rows(folder: Path, power: int) -> Iterator[Row]:
    zips, truth, fused = [folder / "a.zip", folder / "b.zip"], folder / "truth.csv", folder / "fused.zip"
    for seed, path in enumerate(zips):
        labels, scores, people, claimed = generated_claims(10**power, seed)
        held_out = submissions.Validation(*generated_claims(10**4, seed), "generated")
        made = submissions.Submission(scores, 0.5, claims=submissions.claims_fingerprint(claimed), validation=held_out)
        submissions.write_submission(path, made)
    columns = {"Index": np.arange(len(labels)), "ClaimID": claimed, "TrueID": people, "label": labels.astype(int)}
    truth.unlink(missing_ok=True)
    write_table(truth, {name: values.tolist() for name, values in columns.items()})

    scoring, fusing = f"Score a zip with intervals, 10^{power} claims", f"Fit and fuse two zips, 10^{power} claims"
    yield scoring, "`stepup score`, whole process", process_seconds("-m", "stepup", "score", zips[0], "--truth", truth)
    yield (
        scoring,
        "A script with `loadtxt` and a ROC, no intervals",
        process_seconds("-c", PLAIN_SCRIPT, zips[0], truth),
    )
    yield scoring, "`submissions.score`", f"{best_seconds(lambda: submissions.score(zips[:1], truth)):.3f}"
    yield fusing, "`stepup fuse`, whole process", process_seconds("-m", "stepup", "fuse", *zips, "--output", fused)
    seconds = best_seconds(lambda: submissions.write_submission(fused, submissions.fuse(zips)))
    yield fusing, "`submissions.fuse`", f"{seconds:.3f}"


def import_rows() -> Iterator[Row]:
    """What `stepup score` saves by computing Student's t and isotonic regression itself."""
    for modules in ("numpy", "numpy, scipy.special", "numpy, scipy.optimize"):
        yield "Start Python", f"`import {modules}`", process_seconds("-c", f"import {modules}")


def main() -> None:
    print("| Task | With | Seconds |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        commands = (command_rows(Path(folder), power) for power in (4, 6))
        for rows in (metric_rows(), interval_rows(), *commands, import_rows()):
            for row in rows:
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
