"""Matplotlib figures in one style. They do not use pyplot or change global settings. Save one with `save_figure`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.typing import ArrayLike

from eval.arrays import Floats
from eval.curve import Curve
from eval.support.files import PathLike, atomic_write
from eval.support.kinds import Kind, marked
from eval.verification import eer, error_curve

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
LINE_STYLES = ("-", "--", ":", "-.")
GREY = "#8a919c"
DET_TICKS = (0.01, 0.1, 1, 5, 20, 50, 80, 95)
# A DET plot reaches down to 0.01% only with this many claims, since fewer cannot show such a low rate.
CLAIMS_FOR_LOWEST_RATES = 50_000
# From this EER in percent, a DET plot reaches up to 95%, so that the curve stays in view.
HIGH_EER = 40
# A curve with fewer corners than this is drawn through all of them. Others are thinned, to keep the files small.
MAX_EXACT_CORNERS = 3000
THINNED_POINTS = 500
# Beyond these limits, text would overlap or hide the curves.
MAX_LABEL_CHARACTERS = 40
MAX_LEGEND_ENTRIES_INSIDE = 4
MAX_TWO_COLUMN_CHARACTERS = 35
MAX_NUMBERED_CLASSES = 25
MAX_NAMED_CLASSES = 60
# A cell of a confusion matrix with a larger share than this is dark, so its number is white.
DARK_CELL_SHARE = 0.55
# Matplotlib's code for TrueType fonts in a PDF. Many publishers refuse its default, Type 3.
TRUETYPE = 42
FIGURE_MARK = "stepup-gait figure"
FIGURE = Kind("figure", (".png", ".pdf", ".svg"), marked(FIGURE_MARK.encode()))

Systems = Mapping[str, tuple[ArrayLike, ArrayLike]]


class _PlainTextFigure(Figure):
    """A figure that draws every label as it was typed, so that a name with dollar signs is not read as a formula."""

    def draw(self, renderer: Any) -> None:
        for text in self.findobj(Text):
            text.set_parse_math("\\mathdefault" in text.get_text())  # Matplotlib's own ticks, as on a log axis.
        super().draw(renderer)


def new_figure(width: float = 5.2, height: float = 4.2, rows: int = 1, columns: int = 1) -> tuple[Figure, Any]:
    """Make an empty figure in the style of the other plots.

    Args:
        width: The width in inches.
        height: The height in inches.
        rows: How many rows of axes it has.
        columns: How many columns of axes it has.

    Returns:
        The figure and its axes. Several axes come in an array, as from matplotlib's `subplots`.
    """
    figure = _PlainTextFigure(figsize=(width, height), layout="constrained")
    grid = figure.subplots(rows, columns)
    for axes in figure.axes:
        axes.set_prop_cycle(color=COLOURS * len(LINE_STYLES), linestyle=np.repeat(LINE_STYLES, len(COLOURS)).tolist())
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(GREY)
        axes.tick_params(color=GREY, labelsize=9)
        axes.grid(color="#e6e8ec", linewidth=0.7)
        axes.set_axisbelow(True)
    return figure, grid


def render(figure: Figure, stream: Any, kind: str) -> None:
    """Write a figure to an open file. The same figure always gives the same bytes.

    Args:
        figure: The figure.
        stream: A file that is open for writing bytes.
        kind: The format: `png`, `svg` or `pdf`.
    """
    metadata: dict[str, Any] = {
        "png": {"Software": FIGURE_MARK},
        "svg": {"Creator": FIGURE_MARK, "Date": None},
        "pdf": {"Creator": FIGURE_MARK, "CreationDate": None},
    }
    with rc_context({"svg.hashsalt": "eval", "pdf.fonttype": TRUETYPE}):
        figure.savefig(stream, format=kind, dpi=200, metadata=metadata.get(kind))


def save_figure(figure: Figure, path: PathLike) -> None:
    """Save a figure.

    Args:
        figure: The figure.
        path: The file to write. Its suffix, such as `.pdf`, `.png` or `.svg`, sets the format.

    Raises:
        InputError: The file cannot be written, or `path` holds a file that this function did not write.
    """
    suffix = Path(path).suffix.lower()
    # Matplotlib's other formats, such as JPEG, have no place for the mark by which we know our own files.
    with atomic_write(path, FIGURE if suffix in FIGURE.suffixes else Kind("figure", (suffix,))) as stream:
        render(figure, stream, suffix.lstrip("."))


def _short(name: object) -> str:
    text = re.sub(r"\s+", " ", str(name))
    return text if len(text) <= MAX_LABEL_CHARACTERS else f"…{text[1 - MAX_LABEL_CHARACTERS :]}"


def _legend(axes: Axes, lines: Sequence[Any], names: Sequence[str], corner: Any) -> None:
    """Put a short legend in a corner. A long one would hide the curves, so it goes under the plot."""
    style: dict[str, Any] = {"fontsize": 8, "edgecolor": "none"}
    if len(names) <= MAX_LEGEND_ENTRIES_INSIDE:
        axes.legend(lines, names, loc=corner, **style)
    else:
        columns = 2 if max(map(len, names)) <= MAX_TWO_COLUMN_CHARACTERS else 1
        axes.figure.legend(lines, names, loc="outside lower center", ncols=columns, **style)


def _probit(percent: ArrayLike) -> Floats:
    """Convert rates to normal deviates. 0% and 100% would be infinite, so they are moved slightly inwards."""
    return np.vectorize(NormalDist().inv_cdf)(np.clip(np.asarray(percent) / 100, 1e-9, 1 - 1e-9))


def _drawn_curve(labels: ArrayLike, scores: ArrayLike) -> tuple[Floats, Floats]:
    """Choose the FMR and FNMR of the points to draw.

    The points lie closest at low rates. A DET plot stretches those rates, and turns straight lines there into curves.
    """
    fmr, fnmr = error_curve(labels, scores)
    position = fmr + 100 - fnmr  # This rises from 0 to 200 along the curve.
    low_rates = np.geomspace(min(DET_TICKS) / 2, 100, THINNED_POINTS)
    at_low_fmr = np.interp(low_rates, fmr, position)
    at_low_fnmr = np.interp(low_rates, fnmr[::-1], position[::-1])
    elsewhere = position if len(fmr) < MAX_EXACT_CORNERS else np.linspace(0, 200, THINNED_POINTS)
    drawn = np.unique(np.concatenate([at_low_fmr, at_low_fnmr, elsewhere]))
    return np.interp(drawn, position, fmr), np.interp(drawn, position, fnmr)


def det(systems: Systems) -> Figure:
    """Draw DET curves: the FNMR against the FMR on normal-deviate axes, with a dot at each EER.

    Args:
        systems: The (labels, scores) of each system, by its name. Both are as for `eval.eer`, of shape (claims,).

    Returns:
        The figure.

    Raises:
        InputError: The lengths differ, a class has no claim, or a score is not finite.
    """
    figure, axes = new_figure()
    rates = {name: eer(*system) for name, system in systems.items()}
    most_claims = max(np.size(labels) for labels, _ in systems.values())
    low = 0.01 if most_claims > CLAIMS_FOR_LOWEST_RATES else 0.1
    high = 80 if max(rates.values()) < HIGH_EER else 95
    lines = []
    for name, system in systems.items():
        lines += axes.plot(*map(_probit, _drawn_curve(*system)), linewidth=1.6)
        rate = _probit(np.clip(rates[name], low, high))  # An EER of zero lies at infinity; it is shown in the corner.
        axes.plot(rate, rate, marker="o", markersize=4.5, color=lines[-1].get_color(), linestyle="none")
    limits = _probit([low, high]) + np.array([-0.05, 0])
    axes.plot(limits, limits, color=GREY, linewidth=0.7, linestyle=":")
    ticks = [tick for tick in DET_TICKS if low <= tick <= high]
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(_probit(ticks), [f"{tick:g}" for tick in ticks])
    axes.set(xlim=limits, ylim=limits, xlabel="False match rate (%)", ylabel="False non-match rate (%)")
    _legend(axes, lines, [f"{_short(name)} (EER {rate:.2f})" for name, rate in rates.items()], "upper right")
    return figure


def roc(systems: Systems) -> Figure:
    """Draw ROC curves: the true match rate against the false match rate.

    Args:
        systems: The (labels, scores) of each system, by its name. Both are as for `eval.eer`, of shape (claims,).

    Returns:
        The figure.

    Raises:
        InputError: The lengths differ, a class has no claim, or a score is not finite.
    """
    figure, axes = new_figure()
    lines = []
    for system in systems.values():
        fmr, fnmr = _drawn_curve(*system)
        lines += axes.plot(fmr, 100 - fnmr, linewidth=1.6)
    axes.plot([0, 100], [0, 100], color=GREY, linewidth=0.7, linestyle=":")
    axes.set(xlim=(-1, 100), ylim=(0, 101), xlabel="False match rate (%)", ylabel="True match rate (%)")
    _legend(axes, lines, list(map(_short, systems)), "lower right")
    return figure


def histograms(labels: ArrayLike, scores: ArrayLike, threshold: float | None = None) -> Figure:
    """Draw a histogram of the scores of each class, in percent of that class.

    Args:
        labels: 1 for a genuine claim and 0 for an impostor claim, of shape (claims,).
        scores: The score of each claim, of shape (claims,). Higher means more alike.
        threshold: A score to mark with a vertical line.

    Returns:
        The figure.

    Raises:
        InputError: The lengths differ, a class has no claim, or a score is not finite.
    """
    curve = Curve(labels, scores)
    figure, axes = new_figure(height=3)
    bins = int(np.clip(2 * np.sqrt(len(curve.genuine)), 15, 60))
    edges = np.histogram_bin_edges(np.asarray(scores, np.float64), bins)
    for name, side, colour in (("Impostor", curve.impostor, COLOURS[1]), ("Genuine", curve.genuine, COLOURS[0])):
        share = 100 * np.histogram(side, edges)[0] / len(side)
        axes.stairs(share, edges, fill=True, color=colour, alpha=0.55, label=f"{name} ({len(side):,})")
    if threshold is not None:
        axes.axvline(threshold, color=COLOURS[-1], linestyle="--", linewidth=1.2, label=f"Threshold {threshold:.4g}")
    axes.set(xlabel="Score", ylabel="Share of the class (%)")
    figure.legend(loc="outside upper center", ncols=3, fontsize=8, frameon=False)
    return figure


def confusion(matrix: ArrayLike, names: Sequence[object]) -> Figure:
    """Draw a confusion matrix. Each cell is shaded by its share of its row.

    Args:
        matrix: Counts from `eval.confusion_matrix`, of shape (classes, classes).
        names: The name of each class, in the order of the rows.

    Returns:
        The figure.
    """
    counts = np.asarray(matrix)
    side = float(np.clip(2 + 0.28 * len(counts), 4.2, 10))
    figure, axes = new_figure(side, side)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    axes.grid(False)
    named = range(0, len(counts), (len(counts) - 1) // MAX_NAMED_CLASSES + 1)
    axes.set_xticks(named, [_short(names[place]) for place in named], rotation=90)
    axes.set_yticks(named, [_short(names[place]) for place in named])
    axes.set(xlabel="Predicted", ylabel="True")
    if len(counts) <= MAX_NUMBERED_CLASSES:
        for row, column in np.argwhere(counts):
            ink = "white" if shares[row, column] > DARK_CELL_SHARE else COLOURS[-1]
            axes.text(column, row, counts[row, column], ha="center", va="center", fontsize=8, color=ink)
    return figure
