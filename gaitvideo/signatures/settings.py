"""How a signature is made. Signatures can be compared only when they were made with the same settings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from eval.support.errors import InputError
from eval.support.files import PathLike

# Galleries hold signatures and not videos, so a released signature must keep its numbers: give a better one a new name.
SIGNATURE_VERSION = 1
MAX_MAGNITUDE_BINS = 64

SignatureName = Literal["body", "afh"]
DetectorName = Literal["blob", "yolo"]


def _require_choice(name: str, value: object, choices: object) -> None:
    if value not in get_args(choices):
        raise InputError(f"there is no {name} {value!r}", f"Choose from {', '.join(get_args(choices))}")


@dataclass(frozen=True)
class Settings:
    """`weights` is the ONNX file of the `yolo` detector; `magnitude_bins` belongs to the `afh` signature."""

    signature: SignatureName = "body"
    detector: DetectorName = "blob"
    weights: PathLike | None = None
    magnitude_bins: int = 15

    def __post_init__(self) -> None:
        _require_choice("signature", self.signature, SignatureName)
        _require_choice("detector", self.detector, DetectorName)
        if self.detector == "yolo" and self.weights is None:
            raise InputError(
                "the yolo detector needs weights",
                "Give --weights FastestDet.onnx, from github.com/dog-qiuqiu/FastestDet",
            )
        if self.detector != "yolo" and self.weights is not None:
            raise InputError("only the yolo detector takes weights", "Add --detector yolo, or leave --weights out")
        if not isinstance(self.magnitude_bins, int) or not 1 <= self.magnitude_bins <= MAX_MAGNITUDE_BINS:
            raise InputError(f"{self.magnitude_bins} magnitude bins were asked for", f"Give 1 to {MAX_MAGNITUDE_BINS}")
        if self.signature != "afh" and self.magnitude_bins != Settings.magnitude_bins:
            raise InputError("only the afh signature has magnitude bins", "Add --signature afh, or leave them out")
        if self.weights is not None:
            object.__setattr__(self, "weights", str(Path(self.weights).absolute()))
