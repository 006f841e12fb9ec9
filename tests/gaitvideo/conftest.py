import json
import sys
from unittest.mock import patch

import pytest

import gaitvideo
from gaitvideo import cli
from gaitvideo.signatures.registry import SIGNATURES
from gaitvideo.signatures.walkers import summarise
from gaitvideo.video.frames import Frame
from gaitvideo.video.simulate import simulate
from gaitvideo.walks.blobs import find_blobs
from gaitvideo.walks.detectors import DETECTORS
from gaitvideo.walks.walk import find_scenes


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    """Six drawn people, three takes each."""
    return simulate(tmp_path_factory.mktemp("walks") / "vidéos de marche", people=6, takes=3)


@pytest.fixture(scope="session")
def clips(manifest):
    return gaitvideo.read_clips(manifest)


@pytest.fixture(scope="session")
def sign():
    """The signature of (seconds, picture) pairs, without a file in between."""

    def sign(pictures, settings=None):
        frames = (Frame(number, time, grey) for number, (time, grey) in enumerate(pictures, 1))
        return summarise(find_scenes(frames, find_blobs), gaitvideo.Clip("drawn"), settings or gaitvideo.Settings())

    return sign


@pytest.fixture(autouse=True)
def own_registries():
    with patch.dict(SIGNATURES), patch.dict(DETECTORS):
        yield


@pytest.fixture
def run(monkeypatch, capsys):
    """Run the command; gives its status, its output (parsed after --json) and its messages."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["gaitvideo", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        out, err = capsys.readouterr()
        return stop.value.code, json.loads(out) if "--json" in arguments and out else out, err

    return run
