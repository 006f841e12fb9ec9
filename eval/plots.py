"""Figures in one house style. None touches pyplot or global settings; save one with `save_figure`."""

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
MAX_LABEL_CHARACTERS = 40
MAX_NUMBERED_CLASSES = 25
MAX_NAMED_CLASSES = 60
FIGURE_MARK = "stepup-gait figure"
FIGURE = Kind("figure", (".png", ".pdf", ".svg"), marked(FIGURE_MARK.encode()))

Systems = Mapping[str, tuple[ArrayLike, ArrayLike]]


class _PlainTextFigure(Figure):
    """Draws every label as it was typed: a name with dollar signs is not a formula."""

    def draw(self, renderer: Any) -> None:
        for text in self.findobj(Text):
            text.set_parse_math("\\mathdefault" in text.get_text())  # Matplotlib's own ticks, as on a log axis.
        super().draw(renderer)


def new_figure(width: float = 5.2, height: float = 4.2, rows: int = 1, columns: int = 1) -> tuple[Figure, Any]:
    """A figure, sized in inches, and its axes: one, or an array of them as from `subplots`."""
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
    """Write a figure as `png`, `svg` or `pdf`, the same bytes each time."""
    metadata: dict[str, Any] = {
        "png": {"Software": FIGURE_MARK},
        "svg": {"Creator": FIGURE_MARK, "Date": None},
        "pdf": {"Creator": FIGURE_MARK, "CreationDate": None},
    }
    with rc_context({"svg.hashsalt": "eval", "pdf.fonttype": 42}):
        figure.savefig(stream, format=kind, dpi=200, metadata=metadata.get(kind))


def save_figure(figure: Figure, path: PathLike) -> None:
    """Save in the format that the suffix names. Only an earlier figure saved by this function is replaced."""
    suffix = Path(path).suffix.lower()
    # Matplotlib's other formats, such as JPEG, have no room for the mark.
    with atomic_write(path, FIGURE if suffix in FIGURE.suffixes else Kind("figure", (suffix,))) as stream:
        render(figure, stream, suffix.lstrip("."))


def _short(name: object) -> str:
    text = re.sub(r"\s+", " ", str(name))
    return text if len(text) <= MAX_LABEL_CHARACTERS else f"…{text[1 - MAX_LABEL_CHARACTERS :]}"


def _legend(axes: Axes, lines: Sequence[Any], names: Sequence[str], place: Any) -> None:
    """In a corner while it is small, and under the plot once it would hide the curves."""
    style: dict[str, Any] = {"fontsize": 8, "edgecolor": "none"}
    if len(names) <= 4:
        axes.legend(lines, names, loc=place, **style)
    else:
        axes.figure.legend(lines, names, loc="outside lower center", ncols=1 + (max(map(len, names)) < 36), **style)


def _probit(percent: ArrayLike) -> Floats:
    return np.vectorize(NormalDist().inv_cdf)(np.clip(np.asarray(percent) / 100, 1e-9, 1 - 1e-9))


def _drawn_curve(labels: ArrayLike, scores: ArrayLike) -> tuple[Floats, Floats]:
    """A bounded number of points, closest at the low rates that a DET plot stretches and where it bends ties."""
    fmr, fnmr = error_curve(labels, scores)
    travelled = fmr + 100 - fnmr
    fine = np.geomspace(0.005, 100, 500)
    stops = np.union1d(np.interp(fine, fmr, travelled), np.interp(fine, fnmr[::-1], travelled[::-1]))
    stops = np.union1d(stops, travelled if len(fmr) < 3000 else np.linspace(0, 200, 500))
    return np.interp(stops, travelled, fmr), np.interp(stops, travelled, fnmr)


def det(systems: Systems) -> Figure:
    """FNMR against FMR on normal-deviate axes, with a dot at each EER. `systems` maps a name to (labels, scores)."""
    figure, axes = new_figure()
    rates = {name: eer(*system) for name, system in systems.items()}
    most_claims = max(np.size(labels) for labels, _ in systems.values())
    low, high = (0.01 if most_claims > 50_000 else 0.1), (80 if max(rates.values()) < 40 else 95)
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
    """TMR against FMR. `systems` maps a name to (labels, scores)."""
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
    """Each class's scores as a share of that class, and the threshold."""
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
    """Counts from `confusion_matrix`, shaded by each row's share."""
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
            ink = "white" if shares[row, column] > 0.55 else COLOURS[-1]
            axes.text(column, row, counts[row, column], ha="center", va="center", fontsize=8, color=ink)
    return figure
