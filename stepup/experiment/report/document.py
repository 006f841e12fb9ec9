"""A report's content in reading order, and its two forms: a web page and a LaTeX document."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from eval import format_interval
from eval.bootstrap import estimate
from eval.export import latex_text
from eval.report import Page

REPORT_KIND = "footstep report"
# The column for each of the leaderboard's metrics. Two more columns, ending in " low" and " high", hold its interval.
METRICS = {
    "eer": "EER %",
    "fnmr@fmr1": "FNMR at 1% FMR",
    "fmr": "FMR %",
    "fnmr": "FNMR %",
    "bac": "Balanced accuracy %",
}
EER = METRICS["eer"]
LATEX_MARK = "% stepup-gait report"
LATEX_START = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx}
% Shrinks a table or a figure that would not fit on the page.
\newcommand{\fit}[1]{\sbox0{#1}%
  \ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi
  \ifdim\dimexpr\ht0+\dp0>.85\textheight\sbox0{\resizebox*{!}{.85\textheight}{\usebox0}}\fi\usebox0}
\newcommand{\shown}[2]{\par\medskip\noindent\begin{minipage}{\linewidth}\centering\fit{#1}\par\smallskip
  \small #2\end{minipage}\par\medskip}
\setlength{\parindent}{0pt}\setlength{\parskip}{4pt}\sloppy\raggedbottom
\begin{document}"""


def with_interval(column: str, value: float | None, ends: Sequence[float] | None) -> dict[str, float]:
    """The three cells for a value and its interval. An unknown value is NaN."""
    low, high = ends or (np.nan, np.nan)
    return {column: np.nan if value is None else value, f"{column} low": low, f"{column} high": high}


@dataclass(frozen=True, eq=False)
class Scored:
    """Claims with their scores. Every array has the shape (claims,)."""

    people: np.ndarray
    claimed: np.ndarray
    scores: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Scored":
        return Scored(self.people[rows], self.claimed[rows], self.scores[rows])

    def cells(self, keys: Sequence[str] = ("eer",), threshold: float = 0.0) -> dict[str, Any]:
        """One row of a table: the metrics in `keys` with their intervals, and the counts of people and claims."""
        labels = self.people == self.claimed
        genuine_people = len(np.unique(self.people[labels]))
        found = None
        if 0 < labels.sum() < len(labels):
            (found,) = estimate(labels, [(self.scores, threshold)], self.people, self.claimed)
        cells: dict[str, Any] = {}
        for key in keys:
            ends = found.interval(key) if found and genuine_people > 1 else None
            cells |= with_interval(METRICS[key], found.measured[key] if found else None, ends)
        return cells | {"People": genuine_people, "Genuine": int(labels.sum()), "Impostor": int((~labels).sum())}


def as_shown(frame: pd.DataFrame) -> pd.DataFrame:
    """Format a table for reading. A value and its interval share one cell, and counts get thousands separators."""
    columns: dict[str, list[Any]] = {}
    ends = {f"{name} {end}" for name in frame for end in ("low", "high") if f"{name} low" in frame}
    for name in (name for name in frame if name not in ends):
        cells = [None if pd.isna(cell) else cell for cell in frame[name].tolist()]
        if f"{name} low" in frame:
            pairs = zip(frame[f"{name} low"], frame[f"{name} high"], strict=True)
            remarks = [format_interval(None if np.isnan(pair[0]) else pair) for pair in pairs]
            cells = [None if cell is None else (cell, remark) for cell, remark in zip(cells, remarks, strict=True)]
        elif name in ("Genuine", "Impostor", "Claims", "Probes", "Steps"):
            cells = [f"{cell:,}" if isinstance(cell, int) else cell for cell in cells]
        columns[name] = cells
    return pd.DataFrame(columns, dtype=object)


@dataclass(frozen=True)
class Text:
    # The method of `Page` that adds it: "heading", "paragraph" or "warning".
    style: str
    text: str


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    caption: str
    # The numbers, for CSV and for Python, and the same table laid out for reading.
    frame: pd.DataFrame
    shown: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Picture:
    name: str
    caption: str
    figure: Figure


@dataclass
class Document:
    """The parts of a report, in reading order."""

    title: str
    parts: list[Text | Table | Picture] = field(default_factory=list)

    def heading(self, text: str) -> None:
        self.parts.append(Text("heading", text))

    def paragraph(self, text: str) -> None:
        self.parts.append(Text("paragraph", text))

    def warning(self, text: str) -> None:
        self.parts.append(Text("warning", text))

    def table(self, name: str, caption: str, frame: pd.DataFrame, shown: pd.DataFrame | None = None) -> None:
        """Add a table. `name` names its files. `shown` is its form for reading, by default from `as_shown`."""
        self.parts.append(Table(name, caption, frame, as_shown(frame) if shown is None else shown))

    def picture(self, name: str, caption: str, figure: Figure) -> None:
        self.parts.append(Picture(name, caption, figure))

    @property
    def tables(self) -> dict[str, Table]:
        return {part.name: part for part in self.parts if isinstance(part, Table)}

    @property
    def figures(self) -> dict[str, Figure]:
        return {part.name: part.figure for part in self.parts if isinstance(part, Picture)}

    @property
    def warnings(self) -> list[str]:
        return [part.text for part in self.parts if isinstance(part, Text) and part.style == "warning"]

    def page(self) -> Page:
        page = Page(self.title, REPORT_KIND)
        for part in self.parts:
            if isinstance(part, Text):
                getattr(page, part.style)(part.text)
            elif isinstance(part, Table):
                page.paragraph(part.caption)
                page.table(list(part.shown), part.shown.to_numpy().tolist())
            else:
                page.figure(part.figure, part.caption)
        return page

    def latex(self) -> str:
        """A document that reads each table and figure from its own file, in the same folder."""
        commands = {"heading": r"\section*", "paragraph": "", "warning": r"\textbf"}
        lines = [LATEX_MARK, LATEX_START, rf"{{\LARGE {latex_text(self.title)}\par}}"]
        for part in self.parts:
            if isinstance(part, Text):
                lines.append(f"{commands[part.style]}{{{latex_text(part.text)}}}\n")
                continue
            if isinstance(part, Table):
                content = rf"\input{{{part.name}.tex}}"
            else:
                content = rf"\includegraphics[scale=.8]{{{part.name}.pdf}}"
            lines.append(rf"\shown{{{content}}}{{{latex_text(part.caption)}}}" + "\n")
        return "\n".join([*lines, r"\end{document}", ""])
