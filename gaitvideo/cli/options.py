"""The options that several commands share."""

import runpy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import gaitvideo
from eval.support.errors import InputError

if TYPE_CHECKING:
    from gaitvideo.signatures.settings import Settings

Source = Annotated[
    Path,
    Argument(
        metavar="MANIFEST.csv|FOLDER",
        help="A table with the columns file and subject, or a folder with one subfolder per person.",
    ),
]
Signature = Annotated[
    str | None,
    Option(
        metavar="body|gei|afh", help="Default: body. gei is the Gait Energy Image, and afh the Average Flow Histogram."
    ),
]
Detector = Annotated[
    str | None,
    Option(
        metavar="blob|yolo|mask",
        help="Default: blob, or yolo with --weights. All three recognise silhouettes, and mask accepts only those.",
    ),
]
Weights = Annotated[Path | None, Option("--weights", "--yolo-weights", help="The yolo detector's FastestDet.onnx.")]
MagnitudeBins = Annotated[int | None, Option(help="Magnitude bins of the afh signature. Default: 15.")]
GalleryFile = Annotated[Path, Option(help="The gallery file.")]
FirstFrame = Annotated[int, Option(min=1, help="Start at this frame, counted from 1.")]
LastFrame = Annotated[int | None, Option(min=1, help="Stop after this frame.")]
Workers = Annotated[int | None, Option(min=1, help="How many files to read at once. Default: one per core, up to 8.")]
Fps = Annotated[float | None, Option(help="The frame rate of folders of frames. Default: 25.")]
Plugins = Annotated[
    list[Path] | None, Option("--plugin", help="A Python file to run first, which registers signatures or detectors.")
]
Json = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]


def load_plugins(paths: list[Path] | None) -> None:
    for path in paths or []:
        if not path.is_file() or path.suffix != ".py":
            raise InputError(
                "is not a Python file", "Give the .py file that registers your signature or detector", path
            )
        runpy.run_path(str(path))


def chosen_settings(
    signature: str | None, detector: str | None, weights: Path | None, bins: int | None, usual: "Settings | None" = None
) -> "Settings":
    """Return the `usual` settings, or else the defaults, changed by the options that were given."""
    detector = detector or ("yolo" if weights else None)
    given: dict[str, Any] = {"signature": signature, "detector": detector, "weights": weights, "magnitude_bins": bins}
    return replace(usual or gaitvideo.Settings(), **{name: value for name, value in given.items() if value is not None})
