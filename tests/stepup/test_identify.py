import json
import re
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import stepup
from eval.matching.gallery import Recordings, read_gallery, write_gallery
from eval.matching.open_set import Decision
from eval.support.errors import InputError
from eval.support.kinds import describe
from gaitvideo.recognition.answers import Identification as VideoAnswer
from gaitvideo.video.clips import Clip
from stepup.recognition import enrolment, matching
from stepup.recognition.footsteps import from_rows
from stepup.recognition.gallery import FORMAT

MAT = stepup.Mat((10, 10), 50)
VERSION_1 = Path(__file__).with_name("version1")


def profile_system(data, folder, **options):
    return stepup.run(data, folder, steps=1, folds=2, recipes=["profile"], members_at_once=1, **options).system


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    root = tmp_path_factory.mktemp("training")
    stepup.simulate_recordings(root / "raw", 10, walks=3, hz=50, seed=1)
    return stepup.import_recordings(root / "raw", root / "data", MAT.cell_mm, MAT.hz).root


@pytest.fixture(scope="module")
def system(imported):
    return profile_system(imported, imported.with_name("run"))


@pytest.fixture(scope="module")
def walks(tmp_path_factory):
    """Ten people. `enrol/` has two passes of each of the first six, and `new/` a third pass of everyone."""
    root = tmp_path_factory.mktemp("walks")
    for file in stepup.simulate_recordings(root / "enrol", 10, walks=3, hz=50, seed=2):
        if file.stem == "walk3":
            (root / "new").mkdir(exist_ok=True)
            file.rename(root / "new" / f"{file.parent.name}.npz")
    (root / "others").mkdir()
    for person in range(7, 11):
        (root / "enrol" / f"{person:03}").rename(root / "others" / f"{person:03}")
    return root


@pytest.fixture(scope="module")
def six(system, walks):
    stepup.enrol(walks / "enrol", walks / "six.gallery", system, MAT)
    return walks / "six.gallery"


@pytest.fixture
def gallery(six, tmp_path):
    return shutil.copy(six, tmp_path / "people.gallery")


def names(answers):
    return [answer.name for answer in answers]


def test_enrolled_people_are_named_and_strangers_are_not(six, walks, cli):
    status, output, _ = cli("identify", walks / "new", "--gallery", six, "--json", "--top", 2)
    answers = json.loads(output)
    named = {Path(one["file"]).stem: one["name"] for one in answers if one["decision"] == "known"}
    assert status == 0 and len(named) >= 4 and all(walker == name for walker, name in named.items())
    assert [one["ranking"][0]["name"] for one in answers[:6]] == [f"{n:03}" for n in range(1, 7)]
    assert [(one["decision"], one["name"]) for one in answers[6:]] == [("unknown", None)] * 4
    assert answers[0].keys() >= VideoAnswer([], 0, Clip("a.mp4")).as_dict().keys()
    assert answers[0]["footsteps"] == 4 and len(answers[0]["ranking"]) == 2 and len(answers[0]["walkers"]) == 1
    assert describe(six) == "a footstep gallery"


@pytest.mark.parametrize("size", [1, 2, 4])
def test_a_small_gallery_turns_strangers_away_too(gallery, walks, size):
    stepup.remove([f"{n:03}" for n in range(size + 1, 7)], gallery)
    expected = [f"{n:03}" for n in range(1, size + 1)] + [None] * (10 - size)
    assert names(stepup.identify(walks / "new", gallery)) == expected


def test_claims(six, walks, cli):
    def accepted(walker, claim):
        return stepup.identify(walks / f"new/{walker}.npz", six, claim=claim)[0].accepted

    assert [accepted("001", "001"), accepted("002", "001"), accepted("009", "001")] == [True, False, False]
    assert "rejected as 001" in cli("identify", walks / "new/002.npz", "--gallery", six, "--claim", "001")[1]
    with pytest.raises(InputError, match="no enrolled person called 'Zoe'"):
        accepted("001", "Zoe")
    assert stepup.identify(walks / "new/009.npz", six, threshold=-1e9)[0].name


@pytest.mark.parametrize("edition", [2025, 2026])
def test_a_plates_single_steps(imported, system, walks, tmp_path, edition):
    if edition == 2025:
        system = profile_system(imported, tmp_path / "run", edition=2025)
    stepup.enrol(walks / "enrol", tmp_path / "g.gallery", system, MAT)
    # The same seed gives the same people. The first two steps are left feet, and the next two right ones.
    files = stepup.simulate_recordings(tmp_path / "plate", 8, walks=4, steps=1, hz=50, seed=2)
    alone = stepup.identify([file for file in files if file.stem in ("walk2", "walk3")], tmp_path / "g.gallery")
    owners = [f"{n // 2 + 1:03}" for n in range(12)]
    assert sum(one.ranking[0][0] == owner for one, owner in zip(alone, owners, strict=False)) >= 11
    assert all(one.name in (None, owner) for one, owner in zip(alone, owners, strict=False))
    assert sum(map(bool, names(alone[:12]))) >= 8 and names(alone[12:]) == [None] * 4
    (together,) = stepup.identify(files[:4], tmp_path / "g.gallery", together=True)
    assert together.name == "001" and together.as_dict()["footsteps"] == 4


def test_a_footstep_and_its_mirror_image_share_no_difference_with_other_people(six, system):
    (transformed, *_), _ = from_rows(stepup.load_gallery(six).contents.enrolled, stepup.load_system(system))
    assert transformed[:, 0].any() and not transformed[:, 1].any()


def test_the_ceiling_falls_when_all_feet_look_alike():
    rng, sides = np.random.default_rng(0), np.array([0, 1] * 4)

    def ceiling(shared, people, sides):
        vectors = rng.normal(size=(8, 400)) + shared
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return matching.find_ceiling(Recordings(list(people), [""] * 8, vectors), sides)

    for people, own_sides in (("aaaaaaaa", sides), ("aabbccdd", 0 * sides)):
        assert 0 < ceiling(2, people, own_sides) < 0.6 * ceiling(0, people, own_sides)
    assert ceiling(0, "aaaaaaaa", 0 * sides) == 0


def test_a_footstep_of_someone_else_stops_the_name(six, system):
    contents = stepup.load_gallery(six).contents
    matcher = matching.Matcher(stepup.load_system(system), contents.enrolled, contents.background)
    first, second = (np.eye(6)[0] * 9, Decision(0, 1.0)), (np.eye(6)[1] * 2, Decision(1, 1.0))
    assert matcher.combine([first, first]).name == "001" and matcher.combine([first, first, second]).name is None


def test_listing_removing_and_enrolling_again(gallery, walks, tmp_path, cli):
    renamed = shutil.copy(walks / "enrol/001/walk1.npz", tmp_path / "again.npz")
    done = json.loads(cli("enrol", renamed, walks / "new/001.npz", "--name", "001", "--gallery", gallery, "--json")[1])
    assert (done["added"], done["already_enrolled"], done["recordings"]) == (1, 1, 13)
    with pytest.raises(InputError, match="as both '001' and 'Ann'"):
        stepup.enrol(renamed, gallery, name="Ann")
    with pytest.raises(InputError, match="does not say who walked"):
        stepup.enrol(renamed, gallery)
    assert cli("remove", "002", "Nobody", "--gallery", gallery)[0] == 1
    assert cli("remove", "003", "--gallery", gallery)[0] == 0
    listed = json.loads(cli("list", "--gallery", gallery, "--json")[1])
    assert [row["name"] for row in listed] == ["001", "002", "004", "005", "006"]
    assert listed[0] == {"name": "001", "role": "enrolled", "recordings": 3, "footsteps": 12}


def test_a_manifest_and_background_people(gallery, walks, tmp_path):
    rows = [f"{file},{file.parent.name}" for file in (walks / "others").glob("*/*.npz")]
    (manifest := tmp_path / "others.csv").write_text("\n".join(["file,person", *rows]))
    assert stepup.enrol(manifest, gallery, background=True).added == 8
    assert names(stepup.identify([walks / "new/001.npz", manifest], gallery)) == ["001"] + [None] * 8


def test_bad_recordings_do_not_stop_the_others(gallery, walks, tmp_path, cli):
    np.save(empty := tmp_path / "empty.npy", np.zeros((50, 60, 40)))
    np.save(heavy := tmp_path / "heavy.npy", 10.0 * np.load(walks / "new/001.npz")["arr_0"])
    files = empty, heavy, tmp_path / "missing.npz", walks / "new/001.npz"
    status, output, errors = cli("identify", *files, "--gallery", gallery, "--json")
    assert status == 1 and [one["decision"] for one in json.loads(output)] == ["failed"] * 3 + ["known"]
    assert "no footsteps" in errors and "--unit" in errors
    assert "heavy.npy: 001" in cli("identify", heavy, "--gallery", gallery, "--unit", "0.1")[1]
    with pytest.raises(InputError, match="nobody was enrolled"):
        stepup.enrol([empty, heavy, walks / "new/007.npz"], gallery, name="Ann")


def test_a_person_who_could_not_be_enrolled_fails_the_command(gallery, walks, tmp_path, cli):
    folder = shutil.copytree(walks / "others/007", tmp_path / "people/Ann").parent
    (folder / "notes.txt").write_text("Monday")
    assert cli("enrol", folder, "--gallery", gallery)[0] == 0
    (folder / "Ben").mkdir()
    (folder / "Ben/walk.npz").write_text("cut short")
    status, _, errors = cli("enrol", folder, "--gallery", gallery)
    assert status == 1 and "walk.npz" in errors and "Ann" in stepup.load_gallery(gallery).people


def test_the_gallery_keeps_its_mat_and_its_limit(gallery, walks, cli, monkeypatch):
    before, arguments = (
        Path(gallery).read_bytes(),
        ("enrol", walks / "new/007.npz", "--name", "Ann", "--gallery", gallery),
    )
    for other in (("--hz", 60), ("--mirrored",), ("--unit", "psi"), ("--cell-mm", 9, "--hz", 50)):
        assert "read with --cell-mm 10,10 --hz 50 --unit kPa" in cli(*arguments, *other)[2]
    monkeypatch.setattr(enrolment, "MAX_FOOTSTEPS", 50)
    assert "limit of 50 footsteps" in cli(*arguments)[2] and Path(gallery).read_bytes() == before


def test_the_gallery_is_tied_to_its_system(system, walks, tmp_path):
    (tmp_path / "a").mkdir()
    stepup.enrol(walks / "enrol/001", tmp_path / "a/g.gallery", shutil.copy(system, tmp_path / "a"), MAT, name="Ann")
    moved, probe = (tmp_path / "a").rename(tmp_path / "b"), walks / "new/001.npz"
    assert names(stepup.identify(probe, moved / "g.gallery")) == ["Ann"]
    (moved / "system.pt").unlink()
    with pytest.raises(InputError, match="--system"):
        stepup.identify(probe, moved / "g.gallery")
    assert names(stepup.identify(probe, moved / "g.gallery", system=system)) == ["Ann"]
    other = stepup.load_system(system)
    other.scorer.backends[0].whitening.mean[0] += 1
    other.save(moved / "system.pt")
    with pytest.raises(InputError, match="another system"):
        stepup.identify(probe, moved / "g.gallery")
    with pytest.raises(InputError, match="another system"):
        stepup.enrol(probe, moved / "g.gallery", name="Ann")


def test_damaged_and_foreign_galleries_are_refused(gallery, system, walks):
    with pytest.raises(InputError, match="not a footstep gallery"):
        stepup.enrol(walks / "enrol", system, system, MAT)
    contents = read_gallery(gallery, FORMAT)
    write_gallery(replace(contents, facts={}), gallery, FORMAT)
    with pytest.raises(InputError, match="damaged"):
        stepup.load_gallery(gallery)
    write_gallery(contents, gallery, replace(FORMAT, version=2))
    with pytest.raises(InputError, match="later release"):
        stepup.load_gallery(gallery)


def test_enrolments_at_once_lose_nobody(system, walks, tmp_path):
    def enrol(person):
        stepup.enrol(walks / f"new/00{person}.npz", tmp_path / "g.gallery", system, MAT, name=f"P{person}")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(enrol, (1, 2, 3)))
    assert stepup.load_gallery(tmp_path / "g.gallery").people == ["P1", "P2", "P3"]


def test_a_version_1_system(walks, tmp_path):
    recipes = [VERSION_1 / "tiny.py"]
    stepup.enrol(walks / "enrol", tmp_path / "g.gallery", VERSION_1 / "run/system.pt", MAT, recipes=recipes)
    answers = stepup.identify(walks / "new", tmp_path / "g.gallery", recipes=recipes)
    assert sum(one.ranking[0][0] == Path(one.file).stem for one in answers[:6]) >= 5
    assert names(answers[6:]) == [None] * 4


def test_many_strides_get_the_scores_of_verify(system, walks, monkeypatch):
    monkeypatch.setattr("stepup.experiment.system.BATCH_SIZE", 3)
    loaded = stepup.load_system(system)
    strides = np.concatenate([stepup.strides_of([stepup.read_walk(walks / f"new/00{n}.npz", MAT)]) for n in (1, 2)])
    people = {"a": loaded.enrol(strides[:1]), "b": loaded.enrol(strides[2:]), "c": loaded.enrol(strides[1:])}
    expected = [[loaded.verify(one, stride).score for one in people.values()] for stride in strides]
    assert loaded.scores(people, iter(strides)) == pytest.approx(np.array(expected), abs=1e-5)
    with pytest.raises(InputError, match="no list of enrolments"):
        loaded.scores(people["a"], strides)


def test_the_manuals_examples_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("stepup.experiment.run.default_workers", lambda *_: 1)
    page = (Path(__file__).parents[2] / "docs/identify.md").read_text("utf-8")
    blocks = re.findall(r"```(sh|python)\n(.*?)```", page, re.DOTALL)
    assert 2 * len(blocks) == page.count("```")
    printed, variables = "", {}
    for language, code in blocks:
        if language == "python":
            exec(code, variables := {})
            continue
        for line in filter(None, code.splitlines()):
            program, *arguments = shlex.split(line, comments=True)
            status, output, errors = cli(*arguments)
            assert program == "stepup" and status == 0, errors
            printed += output
    assert "walk3.npz: Ann" in printed and "walk3.npz: unknown" in printed and "accepted as Ben" in printed
    assert variables["scores"].argmax(1).tolist() == [1, 1]
    assert names(stepup.identify("walks/002/walk1.npz", "all.gallery")) == ["002"]
    with pytest.raises(InputError, match="--dataset-root"):
        stepup.enrol("walks", "other.gallery", "mat-model/best.pt", MAT)
