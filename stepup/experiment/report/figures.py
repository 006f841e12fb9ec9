"""The kinds of figure that only this report draws."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from eval import plots
from eval.support.console import format_interval

# A cell that is darker than this share of the colour scale gets white text.
DARK_SHARE = 0.55
# Each value on an axis gets its own tick if there are at most this many.
MOST_TICKS = 12

History = Sequence[Mapping[str, float]]


def heat_map(frame: pd.DataFrame, rows: str, columns: str, value: str) -> Figure:
    """Draw the column `value` as a grid. `frame` has one row per pair of values in `rows` and `columns`."""
    down, across = (list(dict.fromkeys(frame[name])) for name in (rows, columns))
    values, lows, highs = (frame[value + end].to_numpy().reshape(len(down), -1) for end in ("", " low", " high"))
    figure, axes = plots.new_figure(max(5.2, 1.6 + 0.8 * len(across)), max(3.8, 1.2 + 0.55 * len(down)))
    top = max(float(np.nanmax(values)), 1.0)
    image = axes.imshow(values, cmap="Oranges", vmin=0, vmax=top, aspect="auto", interpolation="none")
    for (row, column), rate in np.ndenumerate(values):
        ink = {"color": "white" if rate > DARK_SHARE * top else "black", "ha": "center"}
        axes.text(column, row, "no claims" if np.isnan(rate) else f"{rate:.1f}", va="bottom", fontsize=10, **ink)
        if not np.isnan(low := lows[row, column]):
            axes.text(
                column, row + 0.08, format_interval((low, highs[row, column]), decimals=1), va="top", fontsize=7, **ink
            )
    axes.set_xticks(range(len(across)), across)
    axes.set_yticks(range(len(down)), down)
    axes.set(xlabel=columns, ylabel=rows)
    axes.grid(False)
    figure.colorbar(image, label=value)
    return figure


def curve(frame: pd.DataFrame, across: str, value: str, top: float | None = None) -> Figure:
    """A rate against a whole number, with its interval as a band."""
    figure, axes = plots.new_figure(height=3.4)
    low, high = frame[f"{value} low"], frame[f"{value} high"]
    if len(frame) > 1:
        axes.fill_between(frame[across], low, high, color=plots.COLOURS[0], alpha=0.15, linewidth=0)
    else:
        axes.vlines(frame[across], low, high, color=plots.COLOURS[0], alpha=0.4)
    axes.plot(frame[across], frame[value], marker="o", markersize=4, linewidth=1.6, clip_on=False)
    if len(frame) <= MOST_TICKS:
        axes.set_xticks(frame[across])
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel=across, ylabel=value, ylim=(0 if top is None else None, top))
    return figure


def learning_curves(histories: Mapping[str, Sequence[History]]) -> Figure:
    """One colour per name, and one line per history."""
    figure, (loss, error) = plots.new_figure(10, 3.2, columns=2)
    lines = {}
    for number, (name, own) in enumerate(histories.items()):
        turn, colour = divmod(number, len(plots.COLOURS))
        style = {"color": plots.COLOURS[colour], "linestyle": plots.LINE_STYLES[turn % len(plots.LINE_STYLES)]}
        for history in own:
            steps = [row["step"] for row in history]
            for axes, key in ((loss, "loss"), (error, "val_eer")):
                values = [row[key] for row in history]
                (lines[name],) = axes.plot(steps, values, marker="o", markersize=3, linewidth=1, **style)
    loss.set(xlabel="Step", ylabel="Training loss", xlim=(0, None))
    error.set(xlabel="Step", ylabel="Held-out EER (%), plain cosine", xlim=(0, None), ylim=(0, None))
    figure.legend(lines.values(), lines, loc="outside right upper", fontsize=8, frameon=False)
    return figure


def embedding_map(points: np.ndarray, groups: Mapping[str, np.ndarray]) -> Figure:
    """Draw points of shape (points, 2) in two panels, each coloured by one of the two `groups`."""
    figure, panels = plots.new_figure(10, 4, columns=2)
    many = colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)])
    for axes, (title, values) in zip(panels, groups.items(), strict=True):
        names = np.unique(values)
        palette = plots.COLOURS if len(names) <= len(plots.COLOURS) else many
        for number, name in enumerate(names):
            axes.scatter(*points[values == name].T, s=12, color=palette[number % len(palette)], label=str(name))
        axes.set(xticks=[], yticks=[])
        axes.legend(title=title, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8, frameon=False)
    return figure
