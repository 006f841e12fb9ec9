"""A report as one self-contained HTML file. It has no scripts or links, and all its text is escaped."""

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

# Release 0.1 did not mark its pages, so we recognise them by how they begin.
UNMARKED_PAGE = rb'\A<!doctype html>[^\n]*\n<meta name="viewport"[^\n]*\n<title>[^\n]*\n<style>body . max-width: 1060px'
# A figure that is wider than this, in inches, gets a row of its own.
WIDE_FIGURE_INCHES = 6.5


def _mark(name: str) -> str:
    return f'<meta name="generator" content="stepup-gait {escape(name)}">'


def page_kind(name: str) -> Kind:
    """The kind of the pages made by `Page(title, name)`."""
    return Kind(name, (".html", ".htm"), marked(re.escape(_mark(name)).encode() + b"|" + UNMARKED_PAGE))


class Page:
    """An HTML page. Add its parts in reading order, and then call `save`.

    Figures that follow each other are shown side by side.

    Args:
        title: The title of the page.
        kind: A name for this kind of page. Saving replaces only an earlier page of the same kind.
    """

    def __init__(self, title: str, kind: str = "page") -> None:
        self.title, self.kind = title, kind
        self._parts: list[str] = []

    def extend(self, other: "Page") -> None:
        """Add all the parts of another page.

        Args:
            other: The page to copy from. Its title is left out.
        """
        self._parts += other._parts

    def heading(self, text: str) -> None:
        """Start a section.

        Args:
            text: The heading of the section.
        """
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def paragraph(self, text: str) -> None:
        """Add a paragraph.

        Args:
            text: Plain text. HTML in it is shown as typed.
        """
        self._parts.append(f"<p>{escape(text)}</p>")

    def warning(self, text: str) -> None:
        """Add a paragraph in a coloured box.

        Args:
            text: Plain text.
        """
        self._parts.append(f'<p class="warning">{escape(text)}</p>')

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Add a table.

        Args:
            header: The name of each column.
            rows: The cells of each row. A float gets two decimals, and None is shown as a dash. A (value, remark) pair
                shows the remark in small type under the value.
        """
        head = "".join(f"<th>{escape(str(name))}</th>" for name in header)
        body = "\n".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
        self._parts.append(
            f'<div class="table"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'
        )

    def figure(self, figure: Figure, caption: str = "") -> None:
        """Add a figure, which is stored inside the page.

        Args:
            figure: A matplotlib figure.
            caption: The text under the figure.
        """
        drawing = io.BytesIO()
        render(figure, drawing, "svg")
        source = f"data:image/svg+xml;base64,{base64.b64encode(drawing.getvalue()).decode()}"
        width = ' class="wide"' if figure.get_figwidth() > WIDE_FIGURE_INCHES else ""
        self._parts.append(
            f'<figure{width}><img src="{source}" alt="{escape(caption)}">'
            f"<figcaption>{escape(caption)}</figcaption></figure>"
        )

    def html(self) -> str:
        """Join the parts that were added.

        Returns:
            The whole page as HTML text.
        """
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
        """Write the page.

        Args:
            path: The file to write.

        Raises:
            InputError: The file cannot be written, or `path` holds anything but an earlier page of this kind.
        """
        write_text(path, self.html(), page_kind(self.kind))


def _cell(cell: object) -> str:
    if isinstance(cell, tuple):
        figure, remark = (escape(format_cell(part)) for part in cell)
        return f"<td>{figure}<small>{remark}</small></td>"
    return f"<td>{escape(format_cell(cell))}</td>"
