"""Print the lowest version of each dependency that pyproject.toml allows, torch aside, as pins for pip."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
for requirement in project["dependencies"]:
    if not requirement.startswith("torch>"):
        print(requirement.replace(">=", "=="))
