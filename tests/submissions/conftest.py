import zipfile

import numpy as np
import pytest

from submissions import Submission, Validation


@pytest.fixture
def make_zip(tmp_path):
    def make(members, method=zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(path := tmp_path / "made.zip", "w", method) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return path

    return make


@pytest.fixture
def systems():
    """Draws the true labels and one validated submission for each separation, with independent noise."""

    def draw(*separations, people=10, seed=0):
        rng = np.random.default_rng(seed)
        claimed = rng.integers(people, size=2000)
        true = np.where(rng.random(2000) < 0.2, claimed, rng.integers(people, size=2000))
        labels, made = rng.random(4000) < 0.26, []
        for separation in separations:
            tested, held_out = (rng.normal(0.3 + 0.04 * separation * own, 0.04) for own in (labels, true == claimed))
            validation = Validation(true == claimed, held_out, true, claimed, "held out")
            made.append(Submission(tested, 0.3 + 0.02 * separation, validation=validation))
        return labels, made

    return draw
