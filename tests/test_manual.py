"""The examples in the README and the manual, in order, on tiny simulated data. The video page has a test of its own."""

import re
import shlex
import sys
from pathlib import Path

import pytest

import stepup
import submissions
from gaitvideo.cli import app as gaitvideo_app
from stepup.cli import app, main
from stepup.experiment import demo, growth, rounds

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
QUICK_REFERENCE = ["--max-steps", "1", "--sample-size", "24,20,20", "--batch-size", "8"]
QUICK_SEARCH = ["--trials", "2", "--steps", "3"]


def blocks(page):
    return re.findall(r"```(sh|python|toml)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def run_line(line, monkeypatch):
    words = shlex.split(line, comments=True)
    if words[:1] == ["stepup"]:
        slow = words[1] == "train" and "--recipe" not in words
        monkeypatch.setattr(sys, "argv", words + QUICK_REFERENCE * slow + QUICK_SEARCH * (words[1] == "tune"))
        with pytest.raises(SystemExit) as stopped:
            main()
        assert stopped.value.code == 0, line


@pytest.fixture
def quick(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(rounds, "USUAL_PASSES", 1)
    monkeypatch.setattr(growth, "NEGLIGIBLE_ERROR", 1)
    monkeypatch.setattr("stepup.experiment.run.default_workers", lambda *_: 1)


@pytest.mark.parametrize("page", ["README.md", "docs/footsteps.md", "docs/own-parts.md"])
def test_footstep_examples_run(page, quick, monkeypatch):
    stepup.simulate("data", 8, test_people=3, footsteps=3)
    for language, code in blocks(page):
        if language == "sh":
            for line in code.splitlines():
                run_line(line, monkeypatch)
        elif named := re.match(r"# (\w+\.(py|toml))\n", code):
            Path(named[1]).write_text(code)
        else:
            exec(code, {})
    assert list(Path().glob("*/submission.zip"))


def run_every_example(page, monkeypatch):
    """Run a page from top to bottom. No line is skipped, and no block sees the variables of another."""
    found = blocks(page)
    assert 2 * len(found) == (ROOT / page).read_text("utf-8").count("```")
    for language, code in found:
        if language == "python":
            exec(code, {})
            continue
        for line in code.splitlines():
            assert line.startswith("stepup "), line
            run_line(line, monkeypatch)


def test_the_examples_of_the_metrics_page_run(quick, monkeypatch):
    run_every_example("docs/metrics.md", monkeypatch)
    assert {"by_age.csv", "by_age.tex", "det.pdf", "experiment.html"} <= {path.name for path in Path().iterdir()}


def test_the_examples_of_the_submissions_page_run(quick, monkeypatch):
    run_every_example("docs/submissions.md", monkeypatch)
    alone, fitted, by_rank = submissions.score(["a.zip", "fitted.zip", "winner.zip"], "truth.csv")
    assert fitted["eer"] < alone["eer"] < 10 and by_rank["eer"] < 10


def test_the_demo_says_that_it_is_simulated(quick, monkeypatch, capsys):
    monkeypatch.setattr(demo, "simulate", lambda folder, **_: stepup.simulate(folder, 4, test_people=2, footsteps=3))
    run_line("stepup demo --output-dir demo", monkeypatch)
    assert "simulated test people" in capsys.readouterr().out and Path("demo/run/submission.zip").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_help_shows_an_example():
    for command in (*app.registered_commands, *gaitvideo_app.registered_commands):
        assert "Example" in f"{command.callback.__doc__} {command.epilog}", command.callback
