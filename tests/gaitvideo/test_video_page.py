"""Every example in docs/video.md, in the order printed."""

import re
import shlex
import subprocess
import sys
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from gaitvideo.video.simulate import Crossing, Person

PAGE = (Path(__file__).parents[2] / "docs" / "video.md").read_text("utf-8")


def draw_silhouette_tree(root):
    """Four drawn people, in the folders that CASIA-B has."""
    conditions = ["nm-01", "nm-02", "nm-03", "nm-04", "nm-05", "bg-01"]
    for seed, (turn, condition), (view, width) in product(
        range(1, 5), enumerate(conditions), [("072", 190), ("090", 200)]
    ):
        folder = root / f"00{seed}" / condition / view
        folder.mkdir(parents=True)
        for number in range(30):
            picture = np.full((80, 200), -1000, np.float32)
            Crossing(Person.from_seed(seed), height=0.8).paint(picture, 1 + turn / 10 + number / 25)
            cv2.imwrite(str(folder / f"{number}.png"), cv2.resize(255 * (picture > -450).astype(np.uint8), (width, 80)))


def test_every_example_runs(run, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    draw_silhouette_tree(Path("casia-b"))
    blocks = re.findall(r"```(sh|python)\n(.*?)```", PAGE, re.DOTALL)
    assert 2 * len(blocks) == PAGE.count("```")
    printed = ""
    for language, code in blocks:
        if code.startswith("# my_signature.py"):
            Path("my_signature.py").write_text(code)
        elif language == "python":
            exec(code, {})
            printed += capsys.readouterr().out
        else:
            for program, *arguments in map(shlex.split, code.splitlines()):
                if program == "gaitvideo":
                    status, output, errors = run(*arguments)
                else:
                    done = subprocess.run([sys.executable, "-m", program, *arguments], capture_output=True, text=True)
                    status, output, errors = done.returncode, done.stdout, done.stderr
                assert status == 0, errors
                printed += output
    assert "take1.mp4: walker03" in printed and "walker03 [('walker03'" in printed
    assert "across view; 0 of 48 clips failed" in printed and "Ann Lee" in printed
    assert all(Path(name).exists() for name in ("named.mp4", "why/cycle.png", "afh-scores/closed-set/knn.txt"))
