import numpy as np
import pytest

import stepup
from eval import InputError
from stepup.data.protocol import parse_people, split_people, validation_claim_set
from stepup.data.raw import read_strides
from submissions import read_truth


def test_a_local_competition_is_valid_true_and_free_of_leaks(data, tmp_path):
    made = stepup.holdout(data, tmp_path / "local", test_people="5-8")
    assert not stepup.check_dataset(made.root, deep=True).faults
    assert (made.training_people, len(made.enrolled), len(made.distractors)) == ([1, 2, 3, 4], 3, 1)
    references, probes = stepup.load_dataset(made.root).competition()
    original = stepup.load_dataset(data).training
    rows = {stride.tobytes(): row for row, stride in read_strides(original)}
    enrolled, probed = (
        original[np.array([rows[stride.tobytes()] for _, stride in read_strides(part)])]
        for part in (references, probes)
    )
    footsteps = np.concatenate([enrolled.feet, probed.feet]).ravel()
    assert len(set(footsteps)) == len(footsteps)
    assert set(enrolled.footwear) == {"P1"} and np.array_equal(enrolled.person, references.person)
    for name in ("truth.csv", "truth.txt"):
        assert np.array_equal(read_truth(made.root / name).labels, probed.person == probes.person)
    assert (made.root / "SIMULATED.txt").exists()
    assert made.genuine / made.claims == pytest.approx(0.26, abs=0.01)


def test_the_table_of_participants_is_kept(copy, tmp_path):
    (copy / "participant_metadata.csv").write_text(text := "ParticipantID,Sex\n1,F\n")
    assert (stepup.holdout(copy, tmp_path / "local", claims=4).root / "participant_metadata.csv").read_text() == text


def test_the_enrolled_footwear_speed_and_number_are_chosen_and_recorded(data, tmp_path, cli):
    choice = ["--test-people", "5-7", "--enrol-footwear", "bf", "--enrol-speed", "W3", "--references", 1]
    assert cli("holdout", "--dataset-root", data, "--output-dir", tmp_path, *choice)[0] == 0
    original, references = (
        stepup.load_dataset(data).training.of_people([5, 6, 7]),
        stepup.load_dataset(tmp_path).references,
    )
    rows = {stride.tobytes(): row for row, stride in read_strides(original)}
    enrolled = original[np.array([rows[stride.tobytes()] for _, stride in read_strides(references)])]
    assert (enrolled.person.tolist(), set(enrolled.footwear), set(enrolled.speed)) == ([5, 6, 7], {"BF"}, {"W3"})
    truth = read_truth(tmp_path / "truth.csv")
    recorded = [set(truth.column(name)) for name in ("EnrolledFootwear", "EnrolledSpeed", "References")]
    assert recorded == [{"BF"}, {"W3"}, {"1"}]
    assert np.array_equal(truth.column("Shoe") == "same", truth.labels & (truth.column("Footwear") == "BF"))


@pytest.mark.parametrize(
    ("choice", "message"),
    [({"enrol_footwear": "boots"}, "among BF, P1, P2, ST"), ({"references": 9}, "cannot enrol 9 of .* in P1 at W1")],
)
def test_an_enrolment_that_cannot_be_met_is_refused(data, tmp_path, choice, message):
    with pytest.raises(InputError, match=message):
        stepup.holdout(data, tmp_path / "local", **choice)
    assert not list(tmp_path.iterdir())


def test_a_folder_in_use_is_left_alone(data):
    with pytest.raises(InputError, match="not empty"):
        stepup.holdout(data, data)


def test_simulation_repeats_byte_for_byte(tmp_path):
    first, second = (stepup.simulate(tmp_path / name, 1, test_people=2, footsteps=3).root for name in "ab")
    files = [path.relative_to(first) for path in first.rglob("*.*")]
    assert files and all((first / name).read_bytes() == (second / name).read_bytes() for name in files)


def test_the_last_fifteenth_validate():
    assert split_people(list(range(1, 151)))[1] == list(range(141, 151))
    assert split_people(list(range(1, 41)))[1] == [37, 38, 39, 40]
    assert parse_people("7, 1-3") == [1, 2, 3, 7]
    with pytest.raises(InputError, match="141"):
        split_people([1, 2, 3, 4], [4, 141])


def test_no_validation_probe_shares_a_footstep_with_its_references(data):
    trials = validation_claim_set(stepup.load_dataset(data).training)
    feet = trials.strides.feet
    for probe, target in zip(trials.claims.probe, trials.claims.target, strict=True):
        assert not set(feet[probe]) & set(feet[trials.claims.enrolments[target]].ravel())


def test_the_same_shoe_is_a_property_of_genuine_claims_only(data):
    truth = read_truth(data / "truth.csv")
    assert set(truth.column("Shoe")[truth.labels]) == {"same", "changed"}
    assert set(truth.column("Shoe")[~truth.labels]) == {""}
