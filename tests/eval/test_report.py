import base64
import re

import numpy as np
import pytest

from eval import plots
from eval.report import Page

AWKWARD = '_$\\nonsense$ <b>"x"'
CLAIMS = [1, 0, 1, 0], [0.9, 0.6, 0.4, 0.1]


def test_users_names_stay_text(tmp_path):
    page = Page(AWKWARD)
    for add in (page.heading, page.paragraph, page.warning):
        add(AWKWARD)
    page.table([AWKWARD], [[AWKWARD], [(1.0, AWKWARD)]])
    own, axes = plots.new_figure()
    axes.set_title(AWKWARD)
    for figure in (plots.det({AWKWARD: CLAIMS}), plots.roc({AWKWARD: CLAIMS}), plots.confusion([[1]], [AWKWARD]), own):
        page.figure(figure, AWKWARD)
    page.save(tmp_path / "page.html")

    html = (tmp_path / "page.html").read_text("utf-8")
    assert "<b>" not in html and '"x"' not in html
    drawings = re.findall(r'src="([^,]*),([^"]*)"', html)
    assert [kind for kind, _ in drawings] == ["data:image/svg+xml;base64"] * 4
    assert all(b"_$\\nonsense$" in base64.b64decode(drawing) for _, drawing in drawings)


def test_the_drawn_roc_is_the_measured_one():
    line = plots.roc({"a": CLAIMS}).axes[0].lines[0]
    assert np.trapezoid(line.get_ydata(), line.get_xdata()) / 100 == pytest.approx(75)


@pytest.mark.parametrize(("kind", "start"), [("pdf", b"%PDF"), ("png", b"\x89PNG"), ("svg", b"<?xml")])
def test_saved_figures_are_repeatable(tmp_path, kind, start):
    for name in "ab":
        plots.save_figure(plots.histograms([1, 0], [0.5, 0.5], 0.5), tmp_path / f"{name}.{kind}")
    first, second = (path.read_bytes() for path in tmp_path.iterdir())
    assert first == second and first.startswith(start)
