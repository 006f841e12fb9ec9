"""The pictures of one sample: a stride, or a single footstep."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from eval import plots
from stepup.data.footstep import Footstep
from stepup.data.layout import FOOTSTEP_SHAPE
from stepup.experiment.inspection.measures import CELL_CM, centre_of_pressure, force
from stepup.experiment.prints import draw_prints, show_pressure
from stepup.models.views import View

# The pressures of each foot, by its side: "Left" or "Right".
Feet = Mapping[str, np.ndarray]

# The views of the built-in models. They are repeated here because importing a recipe loads torch, which takes seconds.
VIEWS = {
    "reference, starter": View("minmax", (64, 64, 32)),
    "compact, timing, profile": View("relative", (16, 24, 12)),
    "temporal, kinetics": View("relative", (24, 16, 8)),
    "inception": View("log", FOOTSTEP_SHAPE),
}
# Percentages of the stance at which frames are shown.
ROLL_AT = (3, 10, 25, 40, 55, 70, 85, 97)
VIEW_AT = (15, 50, 85)
# The path of the centre of pressure has a dot every this many frames.
FRAMES_PER_DOT = 10


def _frames(volume: np.ndarray, percentages: Sequence[int]) -> np.ndarray:
    return volume[[round(percent / 100 * (len(volume) - 1)) for percent in percentages]]


def peak_and_path(feet: Feet) -> Figure:
    """The peak pressure of each foot, with the path of its centre of pressure."""
    figure, axes = plots.new_figure(5.2, 4.2)
    peak = np.hstack([pressure.max(axis=0) for pressure in feet.values()])
    length, width = FOOTSTEP_SHAPE[1:]
    image = show_pressure(axes, peak, extent=(0, peak.shape[1] * CELL_CM, length * CELL_CM, 0))
    for place, pressure in enumerate(feet.values()):
        down, across = ((centre_of_pressure(pressure) + np.array([0.5, 0.5 + place * width])) * CELL_CM).T
        style = {"marker": "o", "markevery": FRAMES_PER_DOT, "markersize": 3.5, "markerfacecolor": "white"}
        axes.plot(across, down, color="red", linestyle="-", linewidth=1.3, **style)
    axes.set_xticks((np.arange(len(feet)) + 0.5) * width * CELL_CM, list(feet))
    axes.set(ylabel="Toe to heel (cm)")
    figure.colorbar(image, label="Peak pressure (kPa)")
    return figure


def forces(curves: Mapping[str, np.ndarray], width: float = 5.2, height: float = 4.2) -> Figure:
    """Force over time, with one line per named footstep."""
    figure, axes = plots.new_figure(width, height)
    lines = [axes.plot(np.linspace(0, 100, len(one)), force(one), linewidth=1.6)[0] for one in curves.values()]
    axes.set(xlabel="Stance (%)", ylabel="Force (N)", xlim=(0, 100), ylim=(0, None))
    axes.legend(lines, list(curves), loc="lower center", fontsize=8, frameon=False)
    return figure


def side_by_side(prints: Sequence[np.ndarray], titles: Sequence[str]) -> Figure:
    """Draw prints in one row. Each is in kPa, of shape (feet, length, width)."""
    figure, axes = plots.new_figure(10, float(np.clip(18 / (len(prints) * len(prints[0])), 1.4, 2.6)))
    figure.colorbar(draw_prints(axes, prints, titles), label="kPa", fraction=0.03, pad=0.01)
    return figure


def roll(feet: Feet) -> Figure:
    frames = np.stack([_frames(pressure, ROLL_AT) for pressure in feet.values()], axis=1)
    return side_by_side(list(frames), [f"{percent}%" for percent in ROLL_AT])


def views(side: str, pressure: np.ndarray) -> Figure:
    """Three frames of one footstep in the view of each built-in recipe."""
    footstep = Footstep(pressure, right=side == "Right")
    figure, panels = plots.new_figure(10, 2, columns=len(VIEWS))
    length, width = FOOTSTEP_SHAPE[1:]
    for axes, (recipes, view) in zip(panels, VIEWS.items(), strict=True):
        seen = view(footstep).astype(np.float32)
        aspect = (length / view.size[1]) / (width / view.size[2])
        titles = [f"{percent}%" for percent in VIEW_AT]
        draw_prints(axes, list(_frames(seen, VIEW_AT)[:, None]), titles, top=float(seen.max()), aspect=aspect)
        axes.set_title(f"{recipes}\n{view.name}, {' x '.join(map(str, view.size))}", fontsize=9)
    return figure
