"""Drawing footprints side by side. One image holds a whole row of them, since many small plots are slow to draw."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

# Cells without load stay white, so the outline of the foot shows.
PRESSURE_COLOURS = colormaps["viridis"].with_extremes(bad="white")
# The colours follow the root of the pressure, so that the arch shows beside the heel.
GAMMA = 0.5
# The space between two prints, as a share of one foot's width.
GAP_SHARE = 0.25


def show_pressure(axes: Axes, image: np.ndarray, top: float | None = None, **options: Any) -> Any:
    """Draw a (length, width) array with the toes at the top. `top` is the pressure that gets the brightest colour."""
    loaded = np.ma.masked_where(~(image > 0), image)
    norm = PowerNorm(GAMMA, 0, top or float(image.max(initial=0)) or 1)
    axes.grid(False)
    return axes.imshow(loaded, cmap=PRESSURE_COLOURS, norm=norm, interpolation="none", **options)


def draw_prints(
    axes: Axes,
    prints: Sequence[np.ndarray],
    titles: Sequence[str],
    room_for: int = 0,
    top: float | None = None,
    aspect: float = 1.0,
) -> Any:
    """Draw prints of shape (feet, length, width) on one colour scale, with a title under each.

    The row is as wide as `room_for` prints at least, so that several rows line up. `aspect` is a cell's length over
    its width.
    """
    feet, length, width = prints[0].shape
    step = feet * width + max(1, round(GAP_SHARE * width))
    row = np.zeros((length, step * max(room_for, len(prints))), np.float32)
    for place, one in enumerate(prints):
        row[:, place * step : place * step + feet * width] = np.hstack(list(one))
    image = show_pressure(axes, row, top, aspect=aspect)
    axes.set_xticks([place * step + (feet * width - 1) / 2 for place in range(len(prints))], titles)
    axes.set_yticks([])
    axes.tick_params(length=0, labelsize=8)
    axes.spines[:].set_visible(False)
    return image
