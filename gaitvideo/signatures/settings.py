"""How a signature is made. Signatures can be compared only when they were made with the same settings."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from eval.support.errors import InputError
from eval.support.files import PathLike
from gaitvideo.signatures.registry import BUILT_IN_SIGNATURES, SIGNATURES, Method, signature_method
from gaitvideo.walks.detectors import BUILT_IN_DETECTORS, DETECTORS

# Galleries hold signatures and not videos, so the values of a released version must never change.
SIGNATURE_VERSION = 2
MAX_MAGNITUDE_BINS = 64


def _require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        remedy = f"Choose from {', '.join(choices)}, or load the code that registers it with --plugin"
        raise InputError(f"there is no {name} {value!r}", remedy)


@dataclass(frozen=True)
class Settings:
    """How signatures are made. Only signatures with the same settings can be compared.

    Args:
        signature: "body", "gei", "afh", or a name given to `register_signature`.
        detector: "blob", "yolo", "mask", or a name given to `register_detector`.
        weights: The path of `FastestDet.onnx`. The `yolo` detector needs it, and no other accepts it.
        magnitude_bins: The number of magnitude bins of the `afh` signature, from 1 to 64.
        version: The version of the signatures. Version 1 is only for galleries of the first release.

    Raises:
        InputError: If a name is unknown, a value is out of range, or an option does not apply.
    """

    signature: str = "body"
    detector: str = "blob"
    weights: PathLike | None = None
    magnitude_bins: int = 15
    version: int = SIGNATURE_VERSION

    @property
    def method(self) -> Method:
        """The function, size and matching constants of the signature."""
        return signature_method(self.signature, self.version, self.magnitude_bins)

    @property
    def is_built_in(self) -> bool:
        """Whether both the signature and the detector come with the package."""
        return self.signature in BUILT_IN_SIGNATURES and self.detector in BUILT_IN_DETECTORS

    def __post_init__(self) -> None:
        _require_choice("signature", self.signature, SIGNATURES)
        _require_choice("detector", self.detector, DETECTORS)
        if self.version not in range(1, SIGNATURE_VERSION + 1):
            raise InputError(f"there is no signature version {self.version!r}", "Leave the version out")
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
