"""The API reference, and the docstrings that it is made from."""

import re
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ["stepup", "submissions", "eval", "gaitvideo"]


def exported(package):
    module = import_module(package)
    return {name: getattr(module, name) for name in module.__all__}


@pytest.mark.parametrize("package", PACKAGES)
def test_the_reference_lists_every_public_name(package):
    page = (ROOT / f"docs/api/{package}.md").read_text("utf-8")
    listed = re.findall(r"^::: \S+\.(\w+)$", page, re.MULTILINE)
    assert [name for name in exported(package) if name not in listed] == []
