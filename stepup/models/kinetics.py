"""Fixed features with no training: the total force, the centre of pressure and its spread, over the stance.

They sum over the whole foot, so a sole's pattern changes them little.
"""

import torch
from torch import Tensor

from stepup.data.layout import FOOTSTEP_SHAPE
from stepup.models import temporal
from stepup.models.layers import force_curve
from stepup.models.recipe import FootModel, Recipe

# Weights per floor cell of 5 mm, along and across the foot. They give each curve about the same spread between people.
CENTRE_WEIGHTS = (0.02, 0.06)
SPREAD_WEIGHTS = (0.012, 0.04)
# A frame with less than this share of the mean force says little about where the pressure is.
FAINT_FRAME = 0.003


class Kinetics(FootModel):
    def foot(self, footsteps: Tensor) -> Tensor:
        pressure = footsteps.square()
        curves = [force_curve(footsteps).sqrt()]
        for axis, profile in enumerate((pressure.sum(3), pressure.sum(2))):
            centre, spread = _centre_and_spread(profile, FOOTSTEP_SHAPE[1 + axis])
            curves += [CENTRE_WEIGHTS[axis] * centre, SPREAD_WEIGHTS[axis] * spread]
        return torch.cat(curves, 1)


def _centre_and_spread(profile: Tensor, cells: int) -> tuple[Tensor, Tensor]:
    """For loads of shape (footsteps, time, places), both per frame, in floor cells from the mean centre."""
    places = torch.arange(profile.shape[2], device=profile.device) * cells / profile.shape[2]
    force = profile.sum(2)
    middle = (profile * places).sum((1, 2)) / (force.sum(1) + 1e-12)
    offsets = (places - middle[:, None])[:, None]
    divisor = force + FAINT_FRAME * force.mean(1, keepdim=True) + 1e-12
    centre = (profile * offsets).sum(2) / divisor
    return centre, ((profile * (offsets - centre[..., None]).square()).sum(2) / divisor).sqrt()


RECIPE = Recipe("kinetics", Kinetics, temporal.RECIPE.view, epochs=0)
