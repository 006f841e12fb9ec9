"""The examples of docs/papers.md, in the order printed, from a simulated public release to a compiled page."""

import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs/papers.md"
# Later options win, so these shorten the printed commands.
QUICK = {"run": ["--steps", 2, "--folds", 2, "--members-at-once", 1], "train": ["--max-steps", 2, "--batch-size", 16]}


def test_the_examples_run_and_the_latex_compiles(data, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(Path(__file__).with_name("public_release.py"))["write"](data, tmp_path / "StepUP-P150")
    text = PAGE.read_text("utf-8")
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, {})
        elif language == "latex":
            Path("paper.tex").write_text(code)
        else:
            for _, command, *words in map(shlex.split, code.splitlines()):
                status, _, errors = cli(command, *words, *QUICK.get(command, ()))
                assert status == 0, errors
    made = {path.stem for folder in ("tables", "losses") for path in Path(folder).iterdir()}
    described = text[text.index("## What each table") : text.index("## A competition")]
    listed = {
        name for cell in re.findall(r"^\| (`.*?) \|", described, re.MULTILINE) for name in re.findall(r"`(\w+)`", cell)
    }
    assert listed <= made
    if not shutil.which("pdflatex"):
        pytest.skip("the examples ran, but pdflatex is not installed")
    for path in map(Path, ("paper.tex", "tables/report.tex", "losses/report.tex")):
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", path.name]
        done = subprocess.run(command, cwd=path.parent, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0 and path.with_suffix(".pdf").exists(), done.stdout[-1000:]
