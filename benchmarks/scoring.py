"""How fast scoring, intervals and fusion are on generated scores, beside other libraries in the same run.

    python benchmarks/scoring.py

bob.measure and score-analysis are timed if they can be imported. To keep their pins out of your environment:

    pip install --no-deps --target rivals bob.measure score-analysis numba llvmlite pandas h5py
    PYTHONPATH=rivals python benchmarks/scoring.py
"""

import shutil
import subprocess
import sysconfig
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
        submissions.write_submission(path, submissions.Submission(scores, 0.5, validation=held_out))
    columns = {"Index": np.arange(len(labels)), "ClaimID": claimed, "TrueID": people, "label": labels.astype(int)}
    write_table(truth, {name: values.tolist() for name, values in columns.items()})

    program = shutil.which("stepup", path=sysconfig.get_path("scripts")) or "stepup"
    run = partial(subprocess.run, check=True, capture_output=True)
    scoring, fusing = f"Score a zip with intervals, 10^{power} claims", f"Fit and fuse two zips, 10^{power} claims"
    jobs: list[tuple[str, str, Callable[[], object]]] = [
        (scoring, "`stepup score`, whole process", lambda: run([program, "score", zips[0], "--truth", truth])),
        (scoring, "`submissions.score`", lambda: submissions.score(zips[:1], truth)),
        (fusing, "`stepup fuse`, whole process", lambda: run([program, "fuse", *zips, "--output", fused])),
        (fusing, "`submissions.fuse`", lambda: submissions.write_submission(fused, submissions.fuse(zips))),
    ]
    for task, tool, work in jobs:
        yield task, tool, f"{best_seconds(work, 3 if power == 4 else 1):.3f}"


def main() -> None:
    print("| Task | With | Seconds |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        for rows in (metric_rows(), interval_rows(), command_rows(Path(folder), 4), command_rows(Path(folder), 6)):
            for row in rows:
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
