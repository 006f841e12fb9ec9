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
from gaitvideo.recognition.report import require_report_writable
from gaitvideo.video.clips import read_clips
from gaitvideo.video.simulate import simulate


@dataclass(frozen=True)
class Demo:
    """The result of `run_demo`.

    Attributes:
        evaluation: The evaluation of all the drawn walkers.
        identifications: The answers for new walks of two enrolled people and of the stranger.
        stranger: The name of the person who was not enrolled.
        report: The path of the HTML report.
    """

    evaluation: Evaluation
    identifications: list[Identification]
    stranger: str
    report: Path


def run_demo(output_dir: PathLike = "gaitvideo-demo") -> Demo:
    """Draw eight walkers and evaluate them. Then enrol all but one, and identify two of them and the stranger.

    Args:
        output_dir: The folder for `videos/`, `report.html` and `people.gallery`.

    Returns:
        The evaluation and the answers. The walkers are drawn, so the figures say nothing about real people.

    Raises:
        InputError: If an output cannot be written, or would replace another kind of file.
    """
    folder = Path(output_dir)
    videos, report, gallery = folder / "videos", folder / "report.html", folder / "people.gallery"
    require_report_writable(report, [])
    require_writable(gallery, GALLERY)
    clips = read_clips(simulate(videos))
    evaluation = evaluate(clips)
    evaluation.save_report(report)

    stranger, last_take = clips[-1].subject, clips[-1].column("take")
    new = [clip for clip in clips if clip.column("take") == last_take]
    enrolled = [clip for clip in clips if clip not in new and clip.subject != stranger]
    if not gallery.exists():
        enrol(enrolled, gallery)
    # The user may have changed that gallery since an earlier demo, so it is left alone and a new one is used.
    with TemporaryDirectory() as scratch:
        fresh = Path(scratch, gallery.name)
        enrol(enrolled, fresh)
        return Demo(evaluation, identify([*new[:2], new[-1]], fresh), stranger, report)
