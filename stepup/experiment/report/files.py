"""Writing a report's folder. No file of an earlier report stays behind, and no file of the user's is replaced."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from eval import plots, save_table
from eval.export import CSV_TABLE, LATEX_TABLE, latex_text
from eval.report import page_kind
from eval.support.console import warn
from eval.support.errors import InputError
from eval.support.files import remove_own, require_writable, write_text
from eval.support.kinds import Kind, marked
from stepup.experiment.report.document import LATEX_MARK, REPORT_KIND, Document

PAGE = "report.html"
CLAIMS = "claims.csv"
CONTENTS = "report.json"
LATEX_REPORT = "report.tex"
METHODS = "methods.tex"
FORMAT, VERSION = "stepup-gait report", 1
LATEX_TEXT = Kind("report in LaTeX", (".tex",), marked(rb"\A" + LATEX_MARK.encode()))
KIND_BY_NAME = {
    PAGE: page_kind(REPORT_KIND),
    CLAIMS: CSV_TABLE,
    LATEX_REPORT: LATEX_TEXT,
    METHODS: LATEX_TEXT,
    CONTENTS: Kind("list of a report's files", (".json",), marked(rb'\A\{\s*"format": "' + FORMAT.encode())),
}
KIND_BY_SUFFIX = {".csv": CSV_TABLE, ".tex": LATEX_TABLE, ".pdf": plots.FIGURE, ".png": plots.FIGURE}


def require_outputs(folder: Path, names: Iterable[str] = KIND_BY_NAME) -> None:
    """Refuse a folder in which one of these files would replace another kind of file."""
    if folder.exists() and not folder.is_dir():
        raise InputError("is a file, not a folder", "Choose another --output-dir", folder)
    for name in names:
        require_writable(folder / name, KIND_BY_NAME.get(name) or KIND_BY_SUFFIX[Path(name).suffix])


def _remove_stale(folder: Path, names: list[str]) -> None:
    """Only files that the earlier report listed are removed, so the user's own tables and figures stay."""
    earlier: list[str] = []
    with suppress(OSError, ValueError, KeyError, TypeError):
        earlier = [Path(name).name for name in json.loads((folder / CONTENTS).read_text("utf-8"))["files"]]
    for path in (folder / name for name in earlier if name not in names):
        if kind := KIND_BY_SUFFIX.get(path.suffix):
            remove_own([path], kind)
        if path.exists():
            warn(f"{path} is not part of this report. It was edited, so it is kept.")


def write_folder(
    folder: Path, document: Document, claims: pd.DataFrame, methods: str, about: dict[str, Any]
) -> list[Path]:
    """Write every file of a report, and return their paths. `about` goes into `report.json`."""
    names = [*KIND_BY_NAME, *(name + suffix for name in document.tables for suffix in (".csv", ".tex"))]
    names += [name + suffix for name in document.figures for suffix in (".pdf", ".png")]
    require_outputs(folder, names)
    page = document.page()  # Draw the page first, as `run` does. Each drawing changes a figure's layout slightly.
    _remove_stale(folder, names)
    # The list goes first, so that the next report can tidy up after one that was stopped.
    contents = {"format": FORMAT, "format_version": VERSION, "files": names, **about}
    write_text(folder / CONTENTS, json.dumps(contents, indent=1), KIND_BY_NAME[CONTENTS])
    save_table(claims, folder / CLAIMS)
    for name, table in document.tables.items():
        save_table(table.frame, folder / f"{name}.csv")
        save_table(table.shown, folder / f"{name}.tex")
    for name, figure in document.figures.items():
        plots.save_figure(figure, folder / f"{name}.pdf")
        plots.save_figure(figure, folder / f"{name}.png")
    write_text(folder / METHODS, f"{LATEX_MARK}\n{latex_text(methods)}\n", LATEX_TEXT)
    write_text(folder / LATEX_REPORT, document.latex(), LATEX_TEXT)
    page.save(folder / PAGE)
    return [folder / name for name in names]
