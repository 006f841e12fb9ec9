"""Pictures of signatures and of the gait cycle."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from eval.plots import COLOURS, GREY, new_figure
from gaitvideo.recognition.projection import person_means, principal_axes
from gaitvideo.signatures import body_v1, gei
from gaitvideo.signatures.afh import ANGLE_BINS, flow_histograms
from gaitvideo.signatures.body import split_signature
from gaitvideo.signatures.settings import Settings
from gaitvideo.walks.cycle import cycle_between_valleys, distance_curve
from gaitvideo.walks.stretch import Stretch

# A plot of parallel coordinates is unreadable with more axes, and the colour map has no more colours.
MAX_AXES = 8
MAX_PEOPLE = 20


def parallel_coordinates(points: np.ndarray, people: np.ndarray) -> Figure:
    """Plot one line per clip, in one colour per person, along the directions that separate people most."""
    shown = np.isin(people, np.unique(people)[:MAX_PEOPLE])
    points, people = points[shown], people[shown]
    means, person = person_means(points, people)
    _, directions = principal_axes(means - means.mean(0))
    coordinates = (points - means.mean(0)) @ directions[:MAX_AXES].T
    places = np.arange(1, coordinates.shape[1] + 1)
    figure, axes = new_figure(9.5, 4.2)
    lines = []
    for place in range(len(means)):
        colour = colormaps["tab20"](2 * place % 20 + place // 10)  # The ten strong colours first.
        style = {"linewidth": 0.9, "alpha": 0.75, "linestyle": "-", "marker": "."}
        lines.append(axes.plot(places, coordinates[person == place].T, color=colour, **style)[0])
    axes.set(xticks=places, xlabel="Direction", ylabel="Projected signature")
    names = [name[:40] for name in np.unique(people)]
    figure.legend(lines, names, loc="outside right upper", fontsize=8, edgecolor="none")
    return figure


def cycle_figure(stretch: Stretch, settings: Settings) -> Figure:
    """Plot each frame's distance from the middle frame, and mark the gait cycle that the signature uses."""
    times, rhythm = stretch.track.times, stretch.rhythm
    figure, axes = new_figure(8, 3.2)
    if settings.signature == "afh":
        times = times[:-1]
        curve = distance_curve(times, flow_histograms(stretch, settings.magnitude_bins))
        start, end = times[list(cycle_between_valleys(times, curve))]
        compared = "Flow histogram"
    else:
        curve = distance_curve(times, stretch.outlines)
        steps = rhythm.widest + np.arange(-1, stretch.steps + 1) / rhythm.cadence
        steps = steps[(steps >= times[0]) & (steps <= times[-1])]
        axes.vlines(steps, 0, 1, transform=axes.get_xaxis_transform(), color=COLOURS[1], label="Feet furthest apart")
        start, end = (times[len(times) // 2] + side / rhythm.cadence for side in (-1, 1))
        compared = "Outline"
    axes.axvspan(start, end, color=COLOURS[0], alpha=0.12, label=f"One gait cycle, {end - start:.2f} s")
    axes.axvline(times[len(times) // 2], color=GREY, linestyle=":", label="Middle frame")
    axes.plot(times, curve, marker=".")
    axes.set(xlabel="Time in the video (s)", ylabel=f"{compared}'s distance\nfrom the middle frame's")
    figure.legend(loc="outside upper center", ncols=3, fontsize=8, edgecolor="none")
    return figure


def _afh_figure(vector: np.ndarray) -> Figure:
    figure, axes = new_figure(8, 3.2)
    histogram = vector.reshape(-1, ANGLE_BINS)
    image = axes.imshow(np.sqrt(histogram), origin="lower", aspect="auto", extent=(0, 360, 0, len(histogram)))
    axes.set(xlabel="Angle (0 right, 90 down, 180 left)", ylabel="Magnitude bin", xticks=range(0, 361, 90))
    axes.grid(False)
    figure.colorbar(image, label="Square root of the share of pixels")
    return figure


def _gei_figure(vector: np.ndarray) -> Figure:
    figure, axes = new_figure(3.6, 4)
    figure.colorbar(axes.imshow(vector.reshape(gei.SHAPE), cmap="gray", vmin=0, vmax=1), label="Share of the time")
    axes.set_axis_off()
    return figure


def _plain_figure(vector: np.ndarray) -> Figure:
    figure, axes = new_figure(8, 3.2)
    axes.plot(vector)
    axes.set(xlabel="Index in the signature", ylabel="Value")
    return figure


def _body_figure(vector: np.ndarray) -> Figure:
    parts = split_signature(vector, body_v1.PARTS) if len(vector) == body_v1.SIZE else split_signature(vector)
    figure, panels = new_figure(9, 3.2, columns=5)
    panels[0].imshow(parts["mean outline"].sum(0), cmap="Greys", interpolation="bicubic", extent=(0, 2, 3, 0))
    panels[0].set_title("Mean outline", fontsize=9)
    change = parts["outline by phase"].sum(1)
    flow = np.stack([parts["forward flow"], parts["vertical flow"]], axis=1)
    x, y = np.meshgrid((np.arange(flow.shape[3]) + 0.5) / 2, (np.arange(flow.shape[2]) + 0.5) / 3)
    for quarter, (axes, title) in enumerate(zip(panels[1:], ("apart", "closing", "together", "opening"), strict=True)):
        waves = [wave(multiple * quarter * np.pi / 2) for multiple in (1, 2) for wave in (np.cos, np.sin)]
        limit = np.abs(change).max()
        picture = np.tensordot(waves[:2], change, 1)
        axes.imshow(picture, cmap="RdBu", vmin=-limit, vmax=limit, interpolation="bicubic", extent=(0, 2, 3, 0))
        axes.quiver(x, y, *np.tensordot(waves, flow, 1), angles="xy", scale_units="xy", scale=0.8, width=0.012)
        axes.set_title(f"Feet {title}", fontsize=9)
    for axes in panels:
        axes.set_axis_off()
    figure.supxlabel("Facing right. Blue: more outline than the mean; red: less. Arrows: flow about the body.", size=9)
    return figure


def signature_figure(vector: np.ndarray, settings: Settings) -> Figure:
    figures = {"afh": _afh_figure, "body": _body_figure, "gei": _gei_figure}
    return figures.get(settings.signature, _plain_figure)(vector)
