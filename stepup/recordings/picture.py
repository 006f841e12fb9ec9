"""A recording drawn from above, one panel per pass, with its steps boxed and labelled."""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from eval.plots import COLOURS, new_figure
from stepup.recordings.trial import Row

LEFT, RIGHT, EXCLUDED = COLOURS[0], COLOURS[1], "#667080"
MAT_COLOUR = (0.93, 0.94, 0.95, 1.0)
PAGE_INCHES = 10.5
# The scale at which a label fits above a foot, and the one at which a small plate is drawn.
SMALLEST_INCHES_PER_MM, LARGEST_INCHES_PER_MM = 0.0013, 0.004
# Room around each panel, for labels that reach over the mat's edge.
MARGIN_INCHES = 0.2
# A plate is drawn as it is stored. Anything longer is a walkway.
LONGEST_PLATE_MM = 700.0
NARROWEST_PANEL_INCHES = 1.2


class _Layout:
    """The size and the orientation of a recording's panels. A walkway is turned so that it lies across the page."""

    def __init__(self, rows: Sequence[Row]) -> None:
        contact = rows[0].step.contact
        self.shape, self.mat = contact.readings.shape[1:], contact.mat
        down, across = np.multiply(self.shape, self.mat.cell_mm)
        self.turned = down > max(across, LONGEST_PLATE_MM)
        wide, high = (down, across) if self.turned else (across, down)
        self.scale = min(LARGEST_INCHES_PER_MM, (PAGE_INCHES - 2 * MARGIN_INCHES) / wide)
        if rows[0].step.pass_id != rows[-1].step.pass_id:  # Several panels side by side keep the page short.
            half_page = (PAGE_INCHES / 2 - 2 * MARGIN_INCHES) / wide
            self.scale = min(self.scale, half_page) if half_page >= SMALLEST_INCHES_PER_MM else self.scale
        self.width, self.height = wide * self.scale, high * self.scale

    def image(self, cells: np.ndarray) -> np.ndarray:
        from_above = cells[:, ::-1] if self.mat.mirrored else cells
        return np.rot90(from_above) if self.turned else from_above

    def points(self, rows: Sequence[float], columns: Sequence[float]) -> np.ndarray:
        """(x, y) in inches from the panel's top left corner, for places counted in cells from the mat's corner."""
        down, across = np.divide(rows, self.shape[0]), np.divide(columns, self.shape[1])
        across = 1 - across if self.mat.mirrored else across
        shares = (down, 1 - across) if self.turned else (across, down)
        return np.column_stack(shares) * (self.width, self.height)


def _draw_pass(axes: Axes, rows: Sequence[Row], layout: _Layout, corner: np.ndarray) -> None:
    peaks = np.zeros(math.prod(layout.shape), np.float32)
    for row in rows:
        np.maximum.at(peaks, row.step.contact.cells, row.step.contact.peak_values())
    colours = colormaps["magma_r"].with_extremes(under=MAT_COLOUR)
    box = (corner[0], corner[0] + layout.width, corner[1] + layout.height, corner[1])
    # The square root keeps light pressure visible beside the peaks.
    shades = np.sqrt(layout.image(peaks.reshape(layout.shape)) / peaks.max())
    axes.imshow(shades, colours, vmin=1e-6, vmax=1, extent=box, interpolation="none")
    for row in rows:
        step = row.step
        top, bottom, left, right = step.contact.box
        outline = corner + layout.points(
            [top, top, bottom + 1, bottom + 1, top], [left, right + 1, right + 1, left, left]
        )
        colour = EXCLUDED if step.excluded else RIGHT if step.right else LEFT
        style = "dashed" if step.excluded else "solid"
        axes.add_collection(LineCollection([outline], colors=colour, linewidths=1, linestyles=style), autolim=False)
        (x, y), (x_end, y_end) = outline.min(0), outline.max(0)
        axes.text((x + x_end) / 2, y - 0.02, _label(row, layout), color=colour, size=8, ha="center", va="bottom")
        if step.excluded:
            axes.text((x + x_end) / 2, y_end + 0.03, step.excluded, color=colour, size=7, ha="center", va="top")


def _label(row: Row, layout: _Layout) -> str:
    down, right = row.step.forward
    x, y = (down, -right) if layout.turned else (right, down)
    arrow = ("→" if x > 0 else "←") if abs(x) > abs(y) else ("↓" if y > 0 else "↑")
    return f"{row.footstep_id} {row.step.side[0]} {arrow}"


def draw_recording(rows: Sequence[Row]) -> Figure:
    """The peak pressures of one recording. Each box shows the FootstepID, the side and where the toes point."""
    rows = sorted(rows, key=lambda row: row.step.pass_id)
    passes = [list(walked) for _, walked in groupby(rows, lambda row: row.step.pass_id)]
    layout = _Layout(rows)
    panel = np.array([max(layout.width, NARROWEST_PANEL_INCHES), layout.height]) + 2 * MARGIN_INCHES
    across = max(1, min(len(passes), int(PAGE_INCHES / panel[0] + 1e-6)))
    width, height = panel * (across, math.ceil(len(passes) / across))
    figure, axes = new_figure(width, height)
    figure.set_layout_engine("none")
    axes.set_position((0, 0, 1, 1))
    axes.set_axis_off()
    for number, walked in enumerate(passes):
        _draw_pass(axes, walked, layout, panel * (number % across, number // across) + MARGIN_INCHES)
    axes.set(xlim=(0, width), ylim=(height, 0))
    return figure
