import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FORBIDDEN = {
    "eval": {"submissions", "stepup", "gaitvideo", "cv2", "av"},
    "submissions": {"stepup", "gaitvideo", "torch"},
    "stepup": {"gaitvideo", "cv2", "av"},
    "gaitvideo": {"stepup", "submissions", "torch"},
}
FOLDER_ORDER = {
    "eval": ["support", "matching"],
    "stepup": ["data", "recordings", "models", "training", "experiment", "recognition", "cli"],
    "gaitvideo": ["video", "walks", "signatures", "recognition", "cli"],
}


def imports(path):
    names = set()
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names |= {alias.name for alias in node.names} if isinstance(node, ast.Import) else {node.module or ""}
    return names


@pytest.mark.parametrize("package", FORBIDDEN)
def test_imports_run_one_way(package):
    imported = {name.partition(".")[0] for path in (ROOT / package).rglob("*.py") for name in imports(path)}
    assert "numpy" in imported and not imported & FORBIDDEN[package]


@pytest.mark.parametrize("package", ["stepup", "submissions", "gaitvideo"])
def test_a_users_eval_file_is_named_and_not_run(package, tmp_path):
    (tmp_path / "eval.py").write_text("open('ran', 'w')")
    result = subprocess.run([sys.executable, "-c", f"import {package}"], cwd=tmp_path, capture_output=True, text=True)
    assert "eval.py hides" in result.stderr and not (tmp_path / "ran").exists()


def test_checking_a_data_set_needs_no_torch():
    code = "import sys, stepup.cli, stepup; stepup.check_dataset, stepup.holdout; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("package", FOLDER_ORDER)
def test_folders_import_only_earlier_ones(package):
    order = FOLDER_ORDER[package]
    for place, folder in enumerate(order):
        later = tuple(f"{package}.{name}" for name in order[place + 1 :])
        paths = list((ROOT / package / folder).rglob("*.py"))
        assert paths and not [(path.name, name) for path in paths for name in imports(path) if name.startswith(later)]


def test_only_the_cohort_search_of_eval_uses_torch():
    assert [path.name for path in (ROOT / "eval").rglob("*.py") if "torch" in imports(path)] == ["cohort.py"]
