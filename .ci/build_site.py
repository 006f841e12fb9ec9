"""Build the manual as a site in build/site, and fail on any warning."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
# The `docs_dir` of mkdocs.yml. It cannot be the root itself, because Zensical would then read all of .venv.
PAGES = ROOT / "build/pages"

# The pages keep their relative places, so the same links work in the files and on the site.
shutil.rmtree(PAGES, ignore_errors=True)
shutil.copytree(ROOT / "docs", PAGES / "docs")
for name in ("README.md", "CHANGELOG.md"):
    shutil.copy(ROOT / name, PAGES)

command = [sys.executable, "-m", "zensical", "build", "--clean", "--strict"]
build = subprocess.run(command, cwd=ROOT, stderr=subprocess.PIPE, text=True)
# --strict fails on a broken link, but only prints a warning about a faulty docstring.
warnings = build.stderr.replace("No issues found", "").strip()
if build.returncode or warnings:
    sys.exit(warnings or build.returncode)
print(f"Open {ROOT / 'build/site/index.html'}")
