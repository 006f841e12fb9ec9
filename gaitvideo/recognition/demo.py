"""The whole workflow on drawn walkers, with nothing to download."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from eval.support.files import PathLike, require_writable
from gaitvideo.recognition.answers import Identification
from gaitvideo.recognition.enrolment import enrol
from gaitvideo.recognition.evaluation import Evaluation, evaluate
from gaitvideo.recognition.gallery import GALLERY
from gaitvideo.recognition.identification import identify
from gaitvideo.recognition.report import require_room_for_report
from gaitvideo.video.clips import read_clips
from gaitvideo.video.simulate import simulate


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
    require_room_for_report(report, [])
    require_writable(gallery, GALLERY)
    clips = read_clips(simulate(videos))
    evaluation = evaluate(clips)
    evaluation.save_report(report)

    stranger, last_take = clips[-1].subject, clips[-1].column("take")
    new = [clip for clip in clips if clip.column("take") == last_take]
    enrolled = [clip for clip in clips if clip not in new and clip.subject != stranger]
    if not gallery.exists():
        enrol(enrolled, gallery)
    # The user may have changed that gallery since an earlier demo, so it is left alone and a fresh one answers.
    with TemporaryDirectory() as scratch:
        fresh = Path(scratch, gallery.name)
        enrol(enrolled, fresh)
        return Demo(evaluation, identify([*new[:2], new[-1]], fresh), stranger, report)
