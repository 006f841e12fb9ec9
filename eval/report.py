"""One self-contained HTML page: no script, no link, and all text escaped."""

import base64
import io
import re
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from itertools import groupby

from matplotlib.figure import Figure

from eval.plots import render
from eval.support.console import format_cell
from eval.support.files import PathLike, write_text
from eval.support.kinds import Kind, marked

# Release 0.1 did not mark its pages, so those are known by how they begin.
UNMARKED_PAGE = rb'\A<!doctype html>[^\n]*\n<meta name="viewport"[^\n]*\n<title>[^\n]*\n<style>body . max-width: 1060px'


def _mark(name: str) -> str:
    return f'<meta name="generator" content="stepup-gait {escape(name)}">'


def page_kind(name: str) -> Kind:
    """The kind of the pages made by `Page(title, name)`."""
    return Kind(name, (".html", ".htm"), marked(re.escape(_mark(name)).encode() + b"|" + UNMARKED_PAGE))


class Page:
    """Add parts in reading order, then `save`. Figures that follow each other sit side by side.

    Saving replaces only an earlier page of the same `kind`.
    """

    def __init__(self, title: str, kind: str = "page") -> None:
        self.title, self.kind = title, kind
        self._parts: list[str] = []

    def extend(self, other: "Page") -> None:
        """Add all the parts of another page."""
        self._parts += other._parts

    def heading(self, text: str) -> None:
        """Start a section."""
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def paragraph(self, text: str) -> None:
        """Add plain text."""
        self._parts.append(f"<p>{escape(text)}</p>")

    def warning(self, text: str) -> None:
        """Add text in a coloured box."""
        self._parts.append(f'<p class="warning">{escape(text)}</p>')

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Floats get two decimals. A cell that is a (figure, remark) pair shows the remark in small type under it."""
        head = "".join(f"<th>{escape(str(name))}</th>" for name in header)
        body = "\n".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
        self._parts.append(
            f'<div class="table"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'
        )

    def figure(self, figure: Figure, caption: str = "") -> None:
        """Add a matplotlib figure, which is stored inside the page."""
        drawing = io.BytesIO()
        render(figure, drawing, "svg")
        source = f"data:image/svg+xml;base64,{base64.b64encode(drawing.getvalue()).decode()}"
        width = ' class="wide"' if figure.get_figwidth() > 6.5 else ""
        self._parts.append(
            f'<figure{width}><img src="{source}" alt="{escape(caption)}">'
            f"<figcaption>{escape(caption)}</figcaption></figure>"
        )

    def html(self) -> str:
        """The whole page as text."""
        sections = []
        for are_figures, parts in groupby(self._parts, lambda part: part.startswith("<figure")):
            joined = "\n".join(parts)
            sections.append(f'<div class="figures">{joined}</div>' if are_figures else joined)
        return "\n".join(
            [
                '<!doctype html><html lang="en"><head><meta charset="utf-8">',
                '<meta name="viewport" content="width=device-width, initial-scale=1">',
                _mark(self.kind),
                f"<title>{escape(self.title)}</title>",
                f"<style>{files('eval').joinpath('report.css').read_text('utf-8')}</style></head>",
                f"<body><h1>{escape(self.title)}</h1>",
                *sections,
                "</body></html>\n",
            ]
        )

    def save(self, path: PathLike) -> None:
        """Write the page. An InputError is raised if `path` holds anything but an earlier page of this kind."""
        write_text(path, self.html(), page_kind(self.kind))


def _cell(cell: object) -> str:
    if isinstance(cell, tuple):
        figure, remark = (escape(format_cell(part)) for part in cell)
        return f"<td>{figure}<small>{remark}</small></td>"
    return f"<td>{escape(format_cell(cell))}</td>"
