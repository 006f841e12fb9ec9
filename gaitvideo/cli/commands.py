"""The subcommands of `gaitvideo`. They only parse, call and print. Imports are late, so that start-up is fast."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import gaitvideo
from eval.matching.enrolment import counts_text
from eval.support.console import note, print_json, print_table, warn
from eval.support.errors import InputError
from eval.support.files import PathLike, refuse_overwrite
from gaitvideo.cli.options import (
    Detector,
    FirstFrame,
    Fps,
    GalleryFile,
    Json,
    LastFrame,
    MagnitudeBins,
    Plugins,
    Signature,
    Source,
    Weights,
    Workers,
    chosen_settings,
    load_plugins,
)
from gaitvideo.video.clips import Clip, input_files, read_clips

app = Typer(
    help="Recognise people from the way they walk in video.",
    epilog="Example: gaitvideo demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _require_outputs_writable(report: Path | None, scores: Path | None, inputs: list[PathLike]) -> None:
    """Refuse a bad output path now, and not after the long work."""
    if report:
        from gaitvideo.recognition.report import require_report_writable

        require_report_writable(report, inputs)
    if scores:
        from gaitvideo.recognition.saved_scores import require_scores_writable

        require_scores_writable(scores, inputs)


@app.command(epilog="Example: gaitvideo evaluate passes.csv --split-by scenario --report report.html")
def evaluate(
    source: Source,
    signature: Signature = None,
    detector: Detector = None,
    weights: Weights = None,
    magnitude_bins: MagnitudeBins = None,
    split_by: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Probe each value of this column against the others. Default: each file."),
    ] = None,
    enrolled: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=VALUES", help="A fixed gallery, such as condition=nm-01,nm-02. Other clips are probes."),
    ] = None,
    across: Annotated[
        str | None,
        Option(metavar="COLUMN", help="With --enrolled: enrol each value alone, such as a view, and probe the others."),
    ] = None,
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Give figures for each value of this column.")
    ] = None,
    pca: Annotated[
        float | None,
        Option(help="A number of components, a share of the variance, or 0 for no PCA. Default: 5 for afh, else 0."),
    ] = None,
    lda: Annotated[bool, Option(help="Apply LDA after PCA.")] = True,
    folds: Annotated[int, Option(min=2, help="The number of folds of people in the subject-disjoint protocol.")] = 2,
    seed: Annotated[int, Option(min=0, help="The seed for assigning people to those folds.")] = 0,
    report: Annotated[Path | None, Option(help="Write an HTML report here.")] = None,
    save_scores: Annotated[
        Path | None, Option(help="Write scores and truth for 'stepup score' in this folder.")
    ] = None,
    fps: Fps = None,
    plugins: Plugins = None,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Measure how well the people in labelled clips are recognised, under two protocols and with five classifiers."""
    from gaitvideo.cli.printing import print_evaluation, warn_about
    from gaitvideo.recognition.protocols import parse_conditions

    load_plugins(plugins)
    settings = chosen_settings(signature, detector, weights, magnitude_bins)
    clips = read_clips(source, fps)
    _require_outputs_writable(report, save_scores, input_files(source, clips, settings.weights))
    evaluation = gaitvideo.evaluate(
        clips,
        settings,
        split_by=split_by,
        enrolled=parse_conditions(enrolled or []),
        across=across,
        by=by or (),
        pca=pca,
        lda=lda,
        folds=folds,
        seed=seed,
        workers=workers,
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


def _refuse_range(has_own_ranges: bool, first_frame: int, last_frame: int | None) -> None:
    if has_own_ranges and (first_frame > 1 or last_frame):
        raise InputError("a frame range was given for a list of clips", "Put each clip's range in the manifest")


@app.command(epilog="Example: gaitvideo enrol walks/ --gallery people.gallery")
def enrol(
    source: Source,
    gallery: GalleryFile,
    name: Annotated[str | None, Option(help="Enrol one video or folder of frames under this name.")] = None,
    background: Annotated[
        bool, Option("--background", help="Add these people as examples of strangers. They are never named.")
    ] = False,
    first_frame: FirstFrame = 1,
    last_frame: LastFrame = None,
    signature: Signature = None,
    detector: Detector = None,
    weights: Weights = None,
    magnitude_bins: MagnitudeBins = None,
    fps: Fps = None,
    plugins: Plugins = None,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Add people to a gallery file. A gallery that exists keeps its signature and detector."""
    from gaitvideo.cli.printing import warn_if_crowded
    from gaitvideo.signatures.signature import NoWalkError

    load_plugins(plugins)
    refuse_overwrite(gallery, [source])
    _refuse_range(name is None, first_frame, last_frame)
    usual = gaitvideo.load_gallery(gallery).settings if gallery.exists() else None
    settings = chosen_settings(signature, detector, weights, magnitude_bins, usual)
    clips = source if name is None else Clip(source, name, first_frame, last_frame)
    done = gaitvideo.enrol(clips, gallery, settings, workers, name=name, background=background, fps=fps)
    if background and not done.uses_background:
        warn("the background is not used yet. It needs two or more people, filmed like the enrolled ones.")
    for error in done.failures:
        warn(f"not enrolled: {error}")
    for clip in done.crowded:
        warn_if_crowded(clip)
    if json:
        print_json(done.as_dict())
    else:
        print(counts_text(done, "Clips"))
        print(f"Enrolled in {gallery}: people {len(done.gallery.people)}, clips {len(done.gallery.subjects)}.")
    if done.left_out:
        note(f"Error: no usable clip of {', '.join(done.left_out)}. Film them again; the others are enrolled.")
    if done.left_out or not all(isinstance(error, NoWalkError) for error in done.failures):
        raise Exit(1)


@app.command(epilog="Example: gaitvideo identify visitor.mp4 --gallery people.gallery")
def identify(
    videos: Annotated[
        list[Path], Argument(metavar="VIDEO...", help="Videos, folders of frames, or manifests with a file column.")
    ],
    gallery: GalleryFile,
    top: Annotated[int, Option(min=1, help="How many names to rank.")] = 5,
    threshold: Annotated[
        float | None, Option(help="Name the best match if it scores above this. Strangers may then be named.")
    ] = None,
    overlay: Annotated[
        Path | None, Option(help="Draw the names on the video: an .mp4 file for one clip, or a folder.")
    ] = None,
    weights: Weights = None,
    first_frame: FirstFrame = 1,
    last_frame: LastFrame = None,
    fps: Fps = None,
    plugins: Plugins = None,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Name every walker in each video, or say 'unknown'."""
    from gaitvideo.cli.printing import print_identifications, report_problems
    from gaitvideo.recognition.identification import MANIFEST_SUFFIXES, clips_to_identify

    load_plugins(plugins)
    clips = clips_to_identify(videos, fps)
    _refuse_range(any(video.suffix.lower() in MANIFEST_SUFFIXES for video in videos), first_frame, last_frame)
    if first_frame > 1 or last_frame:
        clips = [replace(clip, first_frame=first_frame, last_frame=last_frame) for clip in clips]
    if overlay:
        from gaitvideo.recognition.annotation import named_video_paths

        named_video_paths(clips, overlay)  # A bad path is refused before the long work.
    answers = gaitvideo.identify(clips, gallery, threshold=threshold, weights=weights, workers=workers)
    if json:
        print_json([answer.as_dict(top) for answer in answers])
    else:
        print_identifications(answers, top)
    report_problems(answers)
    if overlay:
        for path in gaitvideo.draw_names(answers, overlay):
            note(f"Video with names: {path}")
    if any(answer.error for answer in answers):
        raise Exit(1)


def _print_people(rows: list[dict[str, Any]], json: bool) -> None:
    if json:
        print_json(rows)
    else:
        print_table(["Name", "Role", "Clips"], [list(row.values()) for row in rows])


@app.command("list", epilog="Example: gaitvideo list --gallery people.gallery")
def list_people(gallery: GalleryFile, plugins: Plugins = None, json: Json = False) -> None:
    """List the people in a gallery."""
    load_plugins(plugins)
    _print_people(gaitvideo.load_gallery(gallery).listing(), json)


@app.command(epilog="Example: gaitvideo remove Ann --gallery people.gallery")
def remove(
    names: Annotated[list[str], Argument(metavar="NAME...")],
    gallery: GalleryFile,
    plugins: Plugins = None,
    json: Json = False,
) -> None:
    """Remove people from a gallery, and list who is left."""
    load_plugins(plugins)
    _print_people(gaitvideo.remove(names, gallery).listing(), json)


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
    fps: Fps = None,
    plugins: Plugins = None,
    json: Json = False,
) -> None:
    """Show the box and flow over a video, its gait cycle and its signature."""
    load_plugins(plugins)
    clip = Clip(video, first_frame=first_frame, last_frame=last_frame, fps=fps)
    seen = gaitvideo.inspect(clip, output_dir, chosen_settings(signature, detector, weights, magnitude_bins))
    if json:
        print_json(seen.as_dict())
    else:
        walk = seen.signature
        pace = f"{walk.cadence:.0f} steps per minute, stride {walk.stride:.2f} x height"
        print(f"{walk.seconds:.1f} s of walking, {pace}.")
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
