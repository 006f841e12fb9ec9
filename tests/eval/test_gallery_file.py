import json
import threading
import time
import zipfile

import numpy as np
import pytest

from eval import InputError
from eval.matching.gallery import (
    GalleryContents,
    GalleryFormat,
    Recordings,
    add_recordings,
    read_gallery,
    remove_people,
    update_gallery,
    write_gallery,
)

FORM = GalleryFormat("test-gallery", 3, "test gallery", "tester", max_recordings=6)
EMPTY = GalleryContents(Recordings.none(4), Recordings.none(4), {"cell_mm": [5, 5]})


def recordings(*names, seed=0):
    vectors = np.random.default_rng(seed).normal(size=(len(names), 4))
    return Recordings(list(names), [f"{name}.npy" for name in names], vectors)


def add(path, new, **options):
    return update_gallery(path, FORM, lambda contents: add_recordings(contents, new, path, **options), EMPTY)[1]


def test_everything_that_is_written_is_read_back(tmp_path):
    contents = GalleryContents(
        recordings("Zoë", "007"), recordings("=x", seed=1), {"hz": 100}, {"axes": np.eye(2), "none": np.empty((0, 4))}
    )
    write_gallery(contents, tmp_path / "g", FORM)
    back = read_gallery(tmp_path / "g", FORM)
    assert back.facts == {"hz": 100} and back.listing() == contents.listing()
    assert back.enrolled.sources == ["Zoë.npy", "007.npy"]
    assert back.background.vectors == pytest.approx(contents.background.vectors)
    assert back.arrays["axes"].tolist() == [[1, 0], [0, 1]] and back.arrays["none"].shape == (0, 4)


def test_people_are_added_once_listed_and_removed(tmp_path):
    add(path := tmp_path / "g", recordings("Ann", "ann ", "Bo"))
    add(path, recordings("ANN"))
    assert add(path, recordings("Cy", seed=1), background=True).listing() == [
        {"name": "Ann", "role": "enrolled", "recordings": 2},
        {"name": "Bo", "role": "enrolled", "recordings": 1},
        {"name": "Cy", "role": "background", "recordings": 1},
    ]
    before, after = update_gallery(path, FORM, lambda contents: remove_people(contents, ["aNN", "cy"], path))
    assert after.enrolled.subjects == ["Bo"] and not after.background and after.facts == EMPTY.facts
    assert before.enrolled.vectors[0].tobytes() not in path.read_bytes()
    update_gallery(path, FORM, lambda contents: remove_people(contents, ["Bo"], path))
    assert read_gallery(path, FORM).enrolled.vectors.shape == (0, 4)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda path: add(path, recordings("Bo")), "as both '007' and 'Bo'"),
        (lambda path: add(path, recordings("7", seed=1)), "one person or two"),
        (lambda path: add(path, recordings("007", seed=1), background=True), "both as enrolled and as background"),
        (lambda path: add(path, recordings(*"abcdef", seed=1)), "limit of 6"),
        (lambda path: update_gallery(path, FORM, lambda old: remove_people(old, ["007", "x"], path)), "nobody called"),
    ],
)
def test_a_refused_change_changes_nothing(tmp_path, change, cause):
    add(path := tmp_path / "g", recordings("007"))
    before = path.read_bytes()
    with pytest.raises(InputError, match=cause):
        change(path)
    assert path.read_bytes() == before


def test_removing_from_a_missing_gallery_makes_no_file(tmp_path):
    with pytest.raises(InputError, match=r"does not exist.*tester enrol"):
        update_gallery(tmp_path / "g", FORM, lambda contents: contents)
    assert not list(tmp_path.iterdir())


def test_two_updates_at_once_both_count(tmp_path):
    def slowly(new):
        update_gallery(tmp_path / "g", FORM, lambda old: time.sleep(0.1) or add_recordings(old, new, "g"), EMPTY)

    threads = [threading.Thread(target=slowly, args=[recordings(name, seed=ord(name))]) for name in "ab"]
    for step in threading.Thread.start, threading.Thread.join:
        list(map(step, threads))
    assert read_gallery(tmp_path / "g", FORM).enrolled.people == ["a", "b"]


@pytest.mark.parametrize(
    ("header", "cause"),
    [({"format": "test-gallery", "version": 4}, "later release"), ({"format": "other"}, "another format"), ([], "dam")],
)
def test_other_headers_are_refused(tmp_path, header, cause):
    with zipfile.ZipFile(tmp_path / "g", "w") as archive:
        archive.writestr("gallery.json", json.dumps(header))
    with pytest.raises(InputError, match=cause):
        read_gallery(tmp_path / "g", FORM)
