"""Verify people from the pressure of their footsteps.

Each name is imported when it is first used, so that scoring a zip never waits for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import _eval_guard  # noqa: F401

if TYPE_CHECKING:
    from stepup.data.check import check_dataset as check_dataset
    from stepup.data.dataset import load_dataset as load_dataset
    from stepup.data.holdout import holdout as holdout
    from stepup.data.lookup import read_footstep as read_footstep
    from stepup.data.raw import read_strides as read_strides
    from stepup.data.simulate import simulate as simulate
    from stepup.experiment.demo import demo as demo
    from stepup.experiment.export import embed as embed
    from stepup.experiment.inspection.build import inspect as inspect
    from stepup.experiment.make import infer as infer
    from stepup.experiment.make import make_submissions as make_submissions
    from stepup.experiment.report.build import report as report
    from stepup.experiment.run import run as run
    from stepup.experiment.single_model import fit_system as fit_system
    from stepup.experiment.system import System as System
    from stepup.experiment.system import load_system as load_system
    from stepup.experiment.tuning.tune import tune as tune
    from stepup.models.catalogue import find_recipe as find_recipe
    from stepup.models.checkpoint import load_checkpoint as load_checkpoint
    from stepup.models.recipe import FootModel as FootModel
    from stepup.models.recipe import Recipe as Recipe
    from stepup.models.recipe import StrideModel as StrideModel
    from stepup.models.views import View as View
    from stepup.recognition.enrolment import enrol as enrol
    from stepup.recognition.gallery import load_gallery as load_gallery
    from stepup.recognition.gallery import remove as remove
    from stepup.recognition.identification import identify as identify
    from stepup.recordings.importing import import_recordings as import_recordings
    from stepup.recordings.listing import find_recordings as find_recordings
    from stepup.recordings.mat import Mat as Mat
    from stepup.recordings.simulate import simulate_recordings as simulate_recordings
    from stepup.recordings.trial import strides_of as strides_of
    from stepup.recordings.walk import read_walk as read_walk
    from stepup.training.train import train as train

_HOMES = {
    "FootModel": "models.recipe",
    "Mat": "recordings.mat",
    "Recipe": "models.recipe",
    "StrideModel": "models.recipe",
    "System": "experiment.system",
    "View": "models.views",
    "check_dataset": "data.check",
    "demo": "experiment.demo",
    "embed": "experiment.export",
    "enrol": "recognition.enrolment",
    "find_recipe": "models.catalogue",
    "find_recordings": "recordings.listing",
    "fit_system": "experiment.single_model",
    "holdout": "data.holdout",
    "identify": "recognition.identification",
    "import_recordings": "recordings.importing",
    "infer": "experiment.make",
    "inspect": "experiment.inspection.build",
    "load_checkpoint": "models.checkpoint",
    "load_dataset": "data.dataset",
    "load_gallery": "recognition.gallery",
    "load_system": "experiment.system",
    "make_submissions": "experiment.make",
    "read_footstep": "data.lookup",
    "read_strides": "data.raw",
    "read_walk": "recordings.walk",
    "report": "experiment.report.build",
    "remove": "recognition.gallery",
    "run": "experiment.run",
    "simulate": "data.simulate",
    "simulate_recordings": "recordings.simulate",
    "strides_of": "recordings.trial",
    "tune": "experiment.tuning.tune",
    "train": "training.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("eval.support.origin").package_version()
    if name not in _HOMES:
        raise AttributeError(f"module 'stepup' has no attribute '{name}'")
    return getattr(import_module(f"stepup.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
