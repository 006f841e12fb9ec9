import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import stepup
from stepup.cli import main


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Eight training people and four test people, under an awkward name. Never changed: see `copy`."""
    return stepup.simulate(tmp_path_factory.mktemp("sets") / "données de marche", 8, test_people=4, footsteps=4).root


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """Six training people and nine claims, which never change from release to release."""
    return runpy.run_path(Path(__file__).parent / "version1/walks.py")["write"](tmp_path_factory.mktemp("small"))


@pytest.fixture
def copy(data, tmp_path):
    return shutil.copytree(data, tmp_path / "copy")


@pytest.fixture(scope="session")
def checkpoint(data, tmp_path_factory):
    return stepup.train(data, tmp_path_factory.mktemp("model"), "compact", epochs=2, batch_size=16).best


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run `stepup` in this process, and give its status, output and error output."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["stepup", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def spawn():
    def call(*arguments, **options):
        return subprocess.Popen([sys.executable, "-m", "stepup", *map(str, arguments)], text=True, **options)

    return call
