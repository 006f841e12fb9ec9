"""The `gaitvideo` command. Commands parse, call and print; each imports its work late, so that start-up stays short."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import gaitvideo
from eval.support.console import note, print_json, warn
from eval.support.files import PathLike, refuse_overwrite
from gaitvideo.signatures.settings import Settings
from gaitvideo.video.clips import Clip, input_files, read_clips

app = Typer(
    help="Recognise people from the way they walk in video.",
    epilog="Example: gaitvideo demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


class SignatureChoice(StrEnum):
    body = "body"
    afh = "afh"


class DetectorChoice(StrEnum):
    blob = "blob"
    yolo = "yolo"


Source = Annotated[
    Path,
    Argument(
        metavar="MANIFEST.csv|FOLDER",
        help="A table of file, subject and optionally first_frame, last_frame; or a folder with a subfolder a person.",
    ),
]
Signature = Annotated[SignatureChoice | None, Option(help="Default: body. afh is the published flow histogram.")]
Detector = Annotated[DetectorChoice | None, Option(help="Default: blob, or yolo if --weights is given.")]
Weights = Annotated[Path | None, Option("--weights", "--yolo-weights", help="The yolo detector's FastestDet.onnx.")]
MagnitudeBins = Annotated[int | None, Option(help="Magnitude bins of the afh signature. Default: 15.")]
GalleryFile = Annotated[Path, Option(help="The gallery file.")]
FirstFrame = Annotated[int, Option(min=1, help="Start at this frame, counted from 1.")]
LastFrame = Annotated[int | None, Option(min=1, help="Stop after this frame.")]
Workers = Annotated[int | None, Option(min=1, help="Files read at once. Default: one a core, up to 8.")]
Json = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]


def _settings(
    signature: str | None, detector: str | None, weights: Path | None, bins: int | None, usual: Settings | None = None
) -> Settings:
    """The `usual` settings, changed by the options that were given."""
    detector = detector or ("yolo" if weights else None)
    given: dict[str, Any] = {
        "signature": signature and str(signature),
        "detector": detector and str(detector),
        "weights": weights,
        "magnitude_bins": bins,
    }
    return replace(usual or Settings(), **{name: value for name, value in given.items() if value is not None})


def _require_room(report: Path | None, scores: Path | None, inputs: list[PathLike]) -> None:
    """Refuse a bad output path now, and not after the long work."""
    if report:
        from gaitvideo.recognition.report import require_room_for_report

        require_room_for_report(report, inputs)
    if scores:
        from gaitvideo.recognition.results import require_room_for_scores

        require_room_for_scores(scores, inputs)


@app.command(epilog="Example: gaitvideo evaluate passes.csv --split-by scenario --report report.html")
def evaluate(
    source: Source,
    signature: Signature = None,
    detector: Detector = None,
    weights: Weights = None,
    magnitude_bins: MagnitudeBins = None,
    split_by: Annotated[
        str | None, Option(metavar="COLUMN", help="Keep each value of this column on one side. Default: each file.")
    ] = None,
    pca: Annotated[
        float | None, Option(help="Components, a share of the variance, or 0 for no PCA. Default: 5 for afh, else 0.")
    ] = None,
    lda: Annotated[bool, Option(help="Apply LDA after PCA.")] = True,
    folds: Annotated[int, Option(min=2, help="Folds of people in the subject-disjoint protocol.")] = 2,
    seed: Annotated[int, Option(min=0, help="Seed for dealing people into those folds.")] = 0,
    report: Annotated[Path | None, Option(help="Write an HTML report here.")] = None,
    save_scores: Annotated[
        Path | None, Option(help="Write scores and truth for 'stepup score' in this folder.")
    ] = None,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Measure how well labelled clips are told apart, under two protocols and five classifiers."""
    from gaitvideo.cli.printing import print_evaluation, warn_about

    settings = _settings(signature, detector, weights, magnitude_bins)
    clips = read_clips(source)
    _require_room(report, save_scores, input_files(source, clips, settings.weights))
    evaluation = gaitvideo.evaluate(
        clips, settings, split_by=split_by, pca=pca, lda=lda, folds=folds, seed=seed, workers=workers
    )
    warn_about(evaluation)
    if json:
        print_json(evaluation.rows())
    else:
        print_evaluation(evaluation)
    if save_scores:
        evaluation.save_scores(save_scores)
        note(f"Scores: {save_scores}")
    if report:
        evaluation.save_report(report)
        note(f"Report: {report}")


@app.command(epilog="Example: gaitvideo enrol walks/ --gallery people.gallery")
def enrol(
    source: Source,
    gallery: GalleryFile,
    signature: Signature = None,
    detector: Detector = None,
    weights: Weights = None,
    magnitude_bins: MagnitudeBins = None,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Add people to a gallery file. A gallery that exists keeps its signature and detector."""
    from gaitvideo.cli.printing import warn_if_crowded
    from gaitvideo.signatures.signature import NoWalkError

    refuse_overwrite(gallery, [source])
    usual = gaitvideo.load_gallery(gallery).settings if gallery.exists() else None
    done = gaitvideo.enrol(source, gallery, _settings(signature, detector, weights, magnitude_bins, usual), workers)
    for error in done.failures:
        warn(f"not enrolled: {error}")
    for clip in done.crowded:
        warn_if_crowded(clip)
    if json:
        print_json(done.as_dict())
    else:
        print(f"Clips added: {done.added}. Already enrolled: {done.already_enrolled}. Failed: {len(done.failures)}.")
        print(f"{gallery} holds {len(done.gallery.subjects)} clips of {len(done.gallery.people)} people.")
    if done.left_out:
        note(f"Error: no usable clip of {', '.join(done.left_out)}. Film them again; the others are enrolled.")
    if done.left_out or not all(isinstance(error, NoWalkError) for error in done.failures):
        raise Exit(1)


@app.command(epilog="Example: gaitvideo identify visitor.mp4 --gallery people.gallery")
def identify(
    videos: Annotated[list[Path], Argument(metavar="VIDEO...", help="One walker a video.")],
    gallery: GalleryFile,
    top: Annotated[int, Option(min=1, help="How many names to rank.")] = 5,
    threshold: Annotated[float | None, Option(help="Use this threshold instead of the gallery's.")] = None,
    weights: Weights = None,
    first_frame: FirstFrame = 1,
    last_frame: LastFrame = None,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Name the walker in each video, or say 'unknown'."""
    from gaitvideo.cli.printing import print_identifications, report_problems

    clips = [Clip(video, first_frame=first_frame, last_frame=last_frame) for video in videos]
    answers = gaitvideo.identify(clips, gallery, threshold=threshold, weights=weights, workers=workers)
    if json:
        print_json([answer.as_dict(top) for answer in answers])
    else:
        print_identifications(answers, top)
    report_problems(answers)
    if any(answer.error for answer in answers):
        raise Exit(1)


@app.command(epilog="Example: gaitvideo inspect visitor.mp4 --output-dir why/")
def inspect(
    video: Annotated[Path, Argument(metavar="VIDEO")],
    output_dir: Annotated[Path, Option(help="Where overlay.mp4, cycle.png and signature.png go.")],
    signature: Signature = None,
    detector: Detector = None,
    weights: Weights = None,
    magnitude_bins: MagnitudeBins = None,
    first_frame: FirstFrame = 1,
    last_frame: LastFrame = None,
    json: Json = False,
) -> None:
    """Show the box and flow over a video, its gait cycle and its signature."""
    clip = Clip(video, first_frame=first_frame, last_frame=last_frame)
    seen = gaitvideo.inspect(clip, output_dir, _settings(signature, detector, weights, magnitude_bins))
    if json:
        print_json(seen.as_dict())
    else:
        walk = seen.signature
        print(f"{walk.seconds:.1f} s of walking, {walk.cadence:.0f} steps a minute, stride {walk.stride:.2f} x height.")
        print(f"Other walkers: {walk.other_walkers}.", *seen.files, sep="\n")


@app.command(epilog="Example: gaitvideo demo --output-dir gaitvideo-demo")
def demo(
    output_dir: Annotated[Path, Option(help="Where the videos, gallery and report go.")] = Path("gaitvideo-demo"),
    json: Json = False,
) -> None:
    """Evaluate, enrol and identify drawn walkers. Needs no download."""
    from gaitvideo.cli.printing import print_evaluation, print_identifications, warn_about

    shown = gaitvideo.run_demo(output_dir)
    warn_about(shown.evaluation)
    if json:
        answers = [answer.as_dict() for answer in shown.identifications]
        print_json({"evaluation": shown.evaluation.rows(), "identifications": answers, "report": str(shown.report)})
    else:
        print_evaluation(shown.evaluation)
        print(f"\nNew walks, against a gallery of everyone but {shown.stranger}:")
        print_identifications(shown.identifications, top=3)
        print(f"\nThese walkers are drawn, so the figures say nothing about real people. Report: {shown.report}")
