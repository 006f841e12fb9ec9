"""The lowest versions that the package declares must work."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
DEPENDENCIES = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
DECLARED = {requirement.name: requirement.specifier for requirement in map(Requirement, DEPENDENCIES)}


@pytest.mark.parametrize(
    ("name", "too_old"), [("av", "16.1.0"), ("opencv-python-headless", "4.10.0.82"), ("matplotlib", "3.9.4")]
)
def test_versions_that_do_not_work_are_not_allowed(name, too_old):
    assert too_old not in DECLARED[name]


def test_ci_pins_every_dependency_but_torch_to_its_lowest_version():
    assert "lowest_versions.py" in (ROOT / ".ci/run").read_text("utf-8")
    printed = subprocess.check_output([sys.executable, ROOT / ".ci/lowest_versions.py"], text=True)
    pinned = dict(line.split("==") for line in printed.splitlines())
    assert pinned.keys() == DECLARED.keys() - {"torch"}
    assert all(f">={version}" == DECLARED[name] for name, version in pinned.items())
