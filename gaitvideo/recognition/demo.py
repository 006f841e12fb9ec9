"""The whole workflow on drawn walkers, with nothing to download."""

from dataclasses import dataclass
from pathlib import Path

from eval.support.errors import InputError
from eval.support.files import PathLike, write_text
from gaitvideo.recognition.enrolment import enrol
from gaitvideo.recognition.evaluation import Evaluation, evaluate
from gaitvideo.recognition.identification import Identification, identify
from gaitvideo.video.clips import read_clips
from gaitvideo.video.simulate import simulate

MARKER = ".gaitvideo-demo"


@dataclass(frozen=True)
class Demo:
    evaluation: Evaluation
    identifications: list[Identification]
    stranger: str
    report: Path


def run_demo(output_dir: PathLike = "gaitvideo-demo") -> Demo:
    """Draw people and evaluate on them; then enrol all but one, and identify two of them and that stranger."""
    folder = Path(output_dir)
    videos, report, gallery = folder / "videos", folder / "report.html", folder / "people.gallery"
    if not (folder / MARKER).exists():
        for path in filter(Path.exists, (videos, report, gallery)):
            raise InputError("would be replaced by the demo's own", "Choose another --output-dir", path)
        write_text(folder / MARKER, "A later demo may replace videos/, report.html and people.gallery here.\n")
    clips = read_clips(simulate(videos))
    evaluation = evaluate(clips)
    evaluation.save_report(report)

    stranger, last_take = clips[-1].subject, clips[-1].column("take")
    new = [clip for clip in clips if clip.column("take") == last_take]
    gallery.unlink(missing_ok=True)
    enrol([clip for clip in clips if clip not in new and clip.subject != stranger], gallery)
    return Demo(evaluation, identify([*new[:2], new[-1]], gallery), stranger, report)
