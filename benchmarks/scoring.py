"""Time `score`, `fuse`, `check` and the metrics on generated scores, beside other libraries in the same run.

    python benchmarks/scoring.py

It takes under two minutes. bob.measure and score-analysis are timed if they can be imported. These lines install them
without changing the versions in your environment:

    pip install --no-deps --target rivals bob.measure score-analysis numba llvmlite pandas h5py
    PYTHONPATH=rivals python benchmarks/scoring.py
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np

import eval
import submissions
from eval.arrays import Flags, Floats, Indices
from eval.support.tables import write_table

Row = Sequence[str]
Result = TypeVar("Result")

# The usual size is that of the competition's probe set.
SIZES = {"Small, 10^3": 10**3, "Usual, 10^4": 10**4, "Ten times, 10^5": 10**5, "10^6": 10**6}
VALIDATION_CLAIMS = 10**4
REPEATS = 3
# Libraries join the points of a ROC curve in different ways. A larger gap, in percentage points, is a fault.
EER_TOLERANCE = 0.05

# What a user might write in place of `stepup score`. Each script checks nothing, and prints the EER with no interval.
LOAD = """
import sys, zipfile, numpy as np
scores = np.loadtxt(zipfile.ZipFile(sys.argv[1]).open("scores.txt"))
labels = np.loadtxt(sys.argv[2], delimiter=",", skiprows=1, usecols=3)
"""
SCIKIT_LEARN_ROC = """
from sklearn.metrics import roc_curve
fmr, tmr, _ = roc_curve(labels, scores)
"""
NUMPY_ROC = """
ordered = labels[np.argsort(-scores)]
fmr, tmr = np.cumsum(1 - ordered) / (1 - ordered).sum(), np.cumsum(ordered) / ordered.sum()
"""
PRINT_EER = "print(100 * np.interp(1, fmr + tmr, fmr))"
SCRIPTS = {
    "Script: `loadtxt` and scikit-learn's ROC, EER only": LOAD + SCIKIT_LEARN_ROC + PRINT_EER,
    "Script: `loadtxt` and a ROC in NumPy, EER only": LOAD + NUMPY_ROC + PRINT_EER,
}
# These times show what it would cost `score` and `fuse` to call a library in place of a few lines of their own.
IMPORTS = {
    "numpy": "Every command",
    "scipy.special": "SciPy's Student's t",
    "scipy.optimize": "SciPy's isotonic regression, and the minimiser that `fuse` uses",
    "sklearn.linear_model": "scikit-learn's logistic regression",
}


def generated_claims(count: int, seed: int = 0) -> tuple[Flags, Floats, Indices, Indices]:
    """Return labels, scores, true people and claimed people. `seed` changes only the scores.

    There are 15 enrolled people and 5 strangers, and 26% of the claims are genuine.
    """
    rng = np.random.default_rng(0)
    claimed = rng.integers(15, size=count)
    people = np.where(rng.random(count) < 0.22, claimed, rng.integers(20, size=count))
    labels = people == claimed
    logits = np.random.default_rng(seed + 1).normal(size=count) + 2.5 * labels - 1.25
    return labels, 1 / (1 + np.exp(-logits)), people, claimed


def run_python(*arguments: object) -> str:
    """Run a new Python process and return what it printed."""
    # An installed package has its bytecode on disk, so the first run must be allowed to write it.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True, env=environment).stdout


def timed(work: Callable[[], Result], repeats: int = REPEATS) -> tuple[float, Result]:
    """Return the shortest wall-clock time of `work` in seconds, and its result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


def best_seconds(work: Callable[[], object], repeats: int = REPEATS) -> float:
    return timed(work, repeats)[0]


def require_same_eer(name: str, theirs: float, ours: float) -> None:
    if abs(theirs - ours) > EER_TOLERANCE:
        raise RuntimeError(f"{name} gives an EER of {theirs:.2f}, and we give {ours:.2f}")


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
    """Time the leaderboard's figures on 10^7 scores in memory."""
    labels, scores, _, _ = generated_claims(10**7)
    ours = best_seconds(partial(with_ours, labels, scores))
    yield "`eval.leaderboard_metrics`", f"{ours:.3f}"
    rivals = {"bob.measure": with_bob, "score-analysis": with_score_analysis, "scikit-learn ROC": with_scikit_learn}
    sample = labels[: 10**5], scores[: 10**5]
    for name, rival in rivals.items():
        try:
            require_same_eer(name, rival(*sample), with_ours(*sample))  # This also keeps compilation out of the time.
        except ImportError:
            yield name, "not installed"
            continue
        theirs = best_seconds(partial(rival, labels, scores), 1 if rival is with_scikit_learn else REPEATS)
        yield name, f"{theirs:.3f} ({theirs / ours:.1f}x)"


def write_inputs(folder: Path, count: int) -> tuple[list[Path], Path]:
    """Write two zips like those of `make-submissions`, and their truth."""
    zips, truth = [folder / "a.zip", folder / "b.zip"], folder / "truth.csv"
    for seed, path in enumerate(zips):
        labels, scores, people, claimed = generated_claims(count, seed)
        validation = submissions.Validation(*generated_claims(VALIDATION_CLAIMS, seed + len(zips)), "generated")
        submissions.write_submission(path, submissions.Submission(scores, 0.5, validation=validation, claimed=claimed))
    columns = {"Index": np.arange(count), "ClaimID": claimed, "TrueID": people, "label": labels.astype(int)}
    write_table(truth, {name: values.tolist() for name, values in columns.items()})
    return zips, truth


def time_commands(folder: Path, count: int) -> dict[str, str]:
    """Time each task on `count` claims. A command's cell is the whole process, then the library call."""
    zips, truth = write_inputs(folder, count)
    fused = folder / "fused.zip"

    def both_ways(arguments: Sequence[object], call: Callable[[], object]) -> str:
        process = best_seconds(partial(run_python, "-m", "stepup", *arguments))
        return f"{process:.2f} / {best_seconds(call):.3f}"

    def fuse() -> None:
        submissions.write_submission(fused, submissions.fuse(zips))

    cells = {
        "`check` of a zip": both_ways(["check", zips[0]], partial(submissions.review_submission, zips[0])),
        "`fuse` of two zips, fitting the weights": both_ways(["fuse", *zips, "--output", fused], fuse),
        "`score`, with intervals": both_ways(
            ["score", zips[0], "--truth", truth], partial(submissions.score, zips[:1], truth)
        ),
    }
    labels, scores, people, claimed = generated_claims(count)
    for name, script in SCRIPTS.items():
        seconds, printed = timed(partial(run_python, "-c", script, zips[0], truth))
        require_same_eer(name, float(printed), eval.eer(labels, scores))
        cells[name] = f"{seconds:.2f}"
    for unit, ids in (("people", (people, claimed)), ("claims", (None, None))):
        seconds = best_seconds(partial(eval.intervals, labels, scores, 0.5, *ids))
        cells[f"`eval.intervals`, 1,000 resamples of {unit}"] = f"{seconds:.3f}"
    return cells


def command_rows() -> Iterator[Row]:
    columns = []
    for count in SIZES.values():
        with tempfile.TemporaryDirectory() as folder:
            columns.append(time_commands(Path(folder), count))
    for task in columns[0]:
        yield task, *(column[task] for column in columns)


def import_rows() -> Iterator[Row]:
    for module, use in IMPORTS.items():
        yield f"`{module}`", use, f"{best_seconds(partial(run_python, '-c', f'import {module}')):.2f}"


def print_markdown(header: Row, rows: Iterable[Row]) -> None:
    for row in chain([header, ["---"] * len(header)], rows):
        print(f"| {' | '.join(row)} |", flush=True)
    print()


def main() -> None:
    print_markdown(["Seconds for this many claims, as command / library call", *SIZES], command_rows())
    print_markdown(["The leaderboard's figures on 10^7 scores", "Seconds"], metric_rows())
    print_markdown(["Starting Python and importing", "Needed for", "Seconds"], import_rows())


if __name__ == "__main__":
    main()
