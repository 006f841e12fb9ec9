import ast
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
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


def import_graph(root, packages):
    """Map each module to those of our modules that it imports, even inside a function or only for type checking."""
    paths = [path for package in packages for path in (root / package).rglob("*.py")]
    modules = {".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path for path in paths}
    graph = {}
    for module, path in modules.items():
        imported = set()
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                # `from a import b` needs the module `a.b` if there is one, and otherwise `a`.
                inner = (f"{node.module}.{alias.name}" for alias in node.names)
                imported |= {name if name in modules else node.module for name in inner}
        graph[module] = imported & modules.keys()
    return graph


def test_no_modules_import_each_other_in_a_cycle():
    graph = import_graph(ROOT, FORBIDDEN)
    assert "eval.curve" in graph["eval.verification"]
    TopologicalSorter(graph).prepare()  # A CycleError lists the modules.


def test_a_cycle_is_found_even_inside_a_function(tmp_path):
    (tmp_path / "ours").mkdir()
    (tmp_path / "ours" / "a.py").write_text("from ours import b")
    (tmp_path / "ours" / "b.py").write_text("def later():\n    from ours.a import name")
    with pytest.raises(CycleError):
        TopologicalSorter(import_graph(tmp_path, ["ours"])).prepare()
