"""Save a pandas DataFrame for a spreadsheet or a paper. Text is escaped, so it never runs as a formula or command."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from eval.support.console import format_cell
from eval.support.files import PathLike, require_writable, write_text
from eval.support.kinds import Kind, marked
from eval.support.tables import write_rows

if TYPE_CHECKING:
    from pandas import DataFrame

LATEX_MARK = "% stepup-gait table"
CSV_TABLE = Kind("result table", (".csv",))
LATEX_TABLE = Kind("LaTeX table", (".tex",), marked(rb"\A" + LATEX_MARK.encode()))
# The escaping in pandas covers only the first ten of these signs. Without escaping, `<`, `>` and `|` print as other
# signs, and `[` and `*` change the meaning of a line break before them.
LATEX_ESCAPES = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        **{sign: f"{{{sign}}}" for sign in "[]*"},
        **{chr(code): None for code in (*range(32), 127)},  # LaTeX stops at a control character.
    }
)
# LaTeX joins these into one sign, so that the option --by would print with a dash.
LIGATURE = re.compile(r"-(?=-)|[!?`](?=`)|'(?=')|,(?=,)")


def _rows(frame: "DataFrame") -> list[list[object]]:
    """The header and the rows, with None for a missing value. An index is kept unless it only numbers the rows."""
    index = frame.index
    has_index = any(name is not None for name in index.names) or index.dtype.kind not in "iu"
    header: list[object] = ["" if name is None else name for name in index.names] if has_index else []
    header += [" ".join(map(str, name)).strip() if isinstance(name, tuple) else name for name in frame.columns]
    flat = frame.reset_index(allow_duplicates=True) if has_index else frame
    return [header, *flat.astype(object).where(flat.notna(), None).to_numpy().tolist()]


def latex_text(text: str) -> str:
    """Escape text so that LaTeX prints it as it was typed, on one line."""
    return LIGATURE.sub(r"\g<0>{}", " ".join(text.split()).translate(LATEX_ESCAPES))


def _latex_cell(cell: object) -> str:
    if not isinstance(cell, tuple):
        return latex_text(format_cell(cell))
    figure, remark = map(_latex_cell, cell)
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{figure}\\[-0.5ex]{{\scriptsize {remark}}}\end{{tabular}}"


def latex_table(frame: "DataFrame") -> str:
    r"""Return a `tabular` environment for `\input`. It needs the LaTeX package `booktabs`. Floats get two decimals.

    A cell that is a (figure, remark) pair shows the remark in small type under the figure.
    """
    header, *rows = (" & ".join(map(_latex_cell, row)) + r" \\" for row in _rows(frame))
    alignment = "l" + "r" * (len(_rows(frame.head(0))[0]) - 1)
    lines = [LATEX_MARK, rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def save_table(frame: "DataFrame", *paths: PathLike) -> None:
    """Save a table as CSV, as LaTeX, or as both.

    For example, `save_table(frame, "by_shoe.csv", "by_shoe.tex")` writes both.

    Args:
        frame: The table. Its index is saved too, unless it only numbers the rows.
        *paths: The files to write. A name that ends in `.tex` gets a LaTeX `tabular` with two decimals, which needs
            the package `booktabs`. Any other name gets CSV with every digit.

    Raises:
        InputError: A path has the suffix of another format, or holds a file that this function did not write.
    """
    kinds = [LATEX_TABLE if Path(path).suffix.lower() == ".tex" else CSV_TABLE for path in paths]
    for path, kind in zip(paths, kinds, strict=True):
        require_writable(path, kind)
    for path, kind in zip(paths, kinds, strict=True):
        if kind is LATEX_TABLE:
            write_text(path, latex_table(frame), kind)
        else:
            write_rows(path, _rows(frame), kind)
