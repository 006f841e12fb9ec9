import numpy as np
import pandas as pd
import pytest

import eval
from eval.export import latex_table
from eval.support.tables import read_table

NAMES = ["=1+1", "007", "-45", r"[a] \input{x} 5% & <b>_$"]
FRAME = pd.DataFrame({"EER %": [1 / 3, np.nan, -2, 4], "Claims": [1, 2, 3, 4]}, pd.Index(NAMES, name="Group"))


def test_a_csv_keeps_text_digits_and_whole_numbers(tmp_path):
    eval.save_table(FRAME, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().splitlines()[:3] == ["Group,EER %,Claims", f"'=1+1,{1 / 3},1", "007,,2"]
    assert read_table(tmp_path / "a.csv", ["Group"]).text("Group") == NAMES


def test_latex_runs_none_of_the_text():
    lines = latex_table(FRAME).splitlines()
    assert lines[1:4] == [r"\begin{tabular}{lrr}", r"\toprule", r"Group & EER \% & Claims \\"]
    assert lines[5:7] == [r"=1+1 & 0.33 & 1 \\", r"007 & - & 2 \\"]
    assert lines[8] == r"{[}a{]} \textbackslash{}input\{x\} 5\% \& \textless{}b\textgreater{}\_\$ & 4.00 & 4 \\"


def test_latex_keeps_double_signs_apart_and_sets_a_remark_under_its_figure():
    row = latex_table(pd.DataFrame({"Option": ["--by \x1b!`"], "EER": [(1.0, "0 to 5%")]})).splitlines()[5]
    assert row.startswith("-{}-by !{}` & ") and r"1.00\\[-0.5ex]{\scriptsize 0 to 5\%}" in row


def test_row_numbers_are_left_out_and_levels_are_kept():
    frame = pd.DataFrame({"shoe": ["a", "a"], "speed": [1, 2], "eer": [1.0, 2.0]})
    assert "\nshoe & speed & eer " in latex_table(frame[1:])
    assert latex_table(frame.set_index(["shoe", "speed"])) == latex_table(frame)
    assert "\nshoe & eer 1 & eer 2 " in latex_table(frame.pivot(index="shoe", columns="speed"))


def test_only_our_own_tables_are_replaced_and_nothing_is_half_written(tmp_path):
    for _ in range(2):
        eval.save_table(FRAME, tmp_path / "a.csv", tmp_path / "a.tex")
    (tmp_path / "paper.tex").write_text("mine")
    with pytest.raises(eval.InputError, match="would be replaced"):
        eval.save_table(FRAME, tmp_path / "b.csv", tmp_path / "paper.tex")
    assert (tmp_path / "paper.tex").read_text() == "mine" and not (tmp_path / "b.csv").exists()
