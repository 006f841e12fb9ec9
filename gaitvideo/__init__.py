"""Recognising people from the way they walk in video."""

import _eval_guard  # noqa: F401

# isort: split
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gaitvideo.recognition.annotation import draw_names
    from gaitvideo.recognition.demo import run_demo
    from gaitvideo.recognition.enrolment import enrol, remove
    from gaitvideo.recognition.evaluation import evaluate
    from gaitvideo.recognition.gallery import load_gallery
    from gaitvideo.recognition.identification import identify
    from gaitvideo.recognition.inspection import inspect
    from gaitvideo.signatures.extract import extract_signature, extract_signatures
    from gaitvideo.signatures.registry import register_signature
    from gaitvideo.signatures.settings import Settings
    from gaitvideo.video.clips import Clip, read_clips
    from gaitvideo.walks.detectors import register_detector

__all__ = [
    "Clip",
    "Settings",
    "draw_names",
    "enrol",
    "evaluate",
    "extract_signature",
    "extract_signatures",
    "identify",
    "inspect",
    "load_gallery",
    "read_clips",
    "register_detector",
    "register_signature",
    "remove",
    "run_demo",
]
# The modules are searched in this order. Each builds on earlier ones, so a name imports little that it does not need.
_MODULES = (
    "video.clips",
    "walks.detectors",
    "signatures.registry",
    "signatures.settings",
    "signatures.extract",
    "recognition.gallery",
    "recognition.identification",
    "recognition.enrolment",
    "recognition.annotation",
    "recognition.inspection",
    "recognition.evaluation",
    "recognition.demo",
)


def __getattr__(name: str) -> Any:
    """Import each name on first use, so that `--help` does not wait for OpenCV."""
    if name in __all__:
        for module in (import_module(f"gaitvideo.{module}") for module in _MODULES):
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module 'gaitvideo' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
