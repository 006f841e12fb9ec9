"""`demo`: simulate, run and score, with no download."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from eval import leaderboard_metrics
from eval.support.console import note
from eval.support.files import PathLike
from stepup.data.layout import MARKER
from stepup.data.simulate import simulate
from stepup.experiment.run import RunResult, run
from submissions import read_submission, read_truth


@dataclass(frozen=True)
class DemoResult:
    """What `demo` made.

    Attributes:
        run: The result of its run.
        truth: The table with the truth of the simulated claims.
        metrics: The leaderboard's figures on the simulated test people, in percent.
        data: Always "simulated", so that nobody takes the figures for real ones.
    """

    run: RunResult
    truth: Path
    metrics: dict[str, float]
    data: str = "simulated"


def demo(output_dir: PathLike | None = None, minutes: float = 1.25, device: str = "auto") -> DemoResult:
    """Simulate 48 people, make a submission with `run`, and score it.

    Args:
        output_dir: Where everything is left. By default, a new temporary folder.
        minutes: The time for the run, after simulating.
        device: "auto", "cpu", "cuda", "cuda:1" and so on.

    Raises:
        InputError: If `output_dir` holds other data or results.
    """
    folder = Path(output_dir or tempfile.mkdtemp(prefix="stepup-demo-"))
    data = folder / "data"
    if not (data / MARKER).exists():
        note(f"Simulating people in {data}")
        simulate(data, people=32, test_people=16, footsteps=5)
    result = run(data, folder / "run", minutes, device=device)
    assert result.submission
    submission, truth = read_submission(result.submission), data / "truth.csv"
    metrics = leaderboard_metrics(read_truth(truth).labels, submission.scores, submission.threshold)
    return DemoResult(result, truth, dict(metrics))
