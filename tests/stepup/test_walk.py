"""From raw frames to footsteps, on walkways whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest

import stepup
from eval import InputError
from stepup.data.raw import read_footsteps
from stepup.data.walkers import BAREFOOT, footstep, new_shoe, new_walker
from stepup.recordings import readings
from stepup.recordings.frames import Recording
from stepup.recordings.listing import recordings_in
from stepup.recordings.mat import Mat
from stepup.recordings.walkway import Placement, heading, place_pass, record

MAT = Mat((10, 10), 50)
SIZE_MM = (2800, 700)
MIDDLE = (1400, 350)


def feet(count=4, seed=0, shod=False):
    rng = np.random.default_rng(seed)
    walker, shoe = new_walker(rng), new_shoe(rng) if shod else BAREFOOT
    sides = [bool((seed + step) % 2) for step in range(count)]
    return [(footstep(walker, shoe, "W1", right, rng), right) for right in sides]


def one_pass(count=4, degrees=0, start=0.1, middle=MIDDLE, seed=0, **options):
    return place_pass(feet(count, seed), middle, degrees, start, np.random.default_rng(seed), **options)


def frames_of(placements, mat=MAT, size_mm=SIZE_MM):
    return np.stack(list(record(placements, mat, tuple(np.divide(size_mm, mat.cell_mm).astype(int)))))


@pytest.fixture
def read(tmp_path):
    def call(frames, mat=MAT):
        np.save(tmp_path / "walk.npy", frames)
        return stepup.read_walk(tmp_path / "walk.npy", mat)

    return call


def summary(walk):
    return [(step.right, step.pass_id, step.excluded) for step in walk.steps]


def as_placed(placements):
    return [(placement.right, 0, None) for placement in placements]


def reasons(walk):
    return [step.excluded for step in walk.steps]


def centre_row(pressure):
    return pressure.sum(2)[5:-5] @ np.arange(75) / pressure.sum((1, 2))[5:-5]


def likeness(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


@pytest.mark.parametrize("seed", range(12))
def test_any_mat_and_direction_gives_back_the_footsteps(read, seed):
    rng = np.random.default_rng(seed)
    mat = Mat(rng.uniform(6, 13, 2), rng.uniform(30, 130), mirrored=seed % 3 == 0)
    placements = place_pass(feet(3, seed, shod=seed > 7), (950, 950), rng.uniform(0, 360), 0.1, rng)
    walk = read(frames_of(placements, mat, (1900, 1900)), mat)
    assert summary(walk) == as_placed(placements)
    for step, placed in zip(walk.steps, placements, strict=True):
        found = step.footstep()
        assert step.contact.start == pytest.approx(placed.start * mat.hz, abs=2)
        assert found.sum() == pytest.approx(placed.footstep.sum(), rel=0.08)
        assert likeness(centre_row(found), centre_row(placed.footstep)) > 0.98
        assert likeness(found.sum((1, 2)), placed.footstep.sum((1, 2))) > 0.9


def test_on_stepups_cells_pressure_is_unchanged_and_frames_repeat(read):
    print_ = np.zeros((60, 45, 15), np.uint16)
    print_[:35, 30:], print_[20:, :20] = np.arange(100, 115), np.arange(200, 215)
    frames = np.pad(print_, ((5, 5), (40, 9), (3, 30)))
    expected = np.zeros((101, 75, 40))
    expected[:, 15:60, 13:28] = print_[np.rint(np.linspace(0, 59, 101)).astype(int)]
    for recorded, mirrored in ((frames, False), (frames[:, ::-1, ::-1], False), (frames[..., ::-1], True)):
        (step,) = read(recorded, Mat((5, 5), 100, "kPa", mirrored)).steps
        assert np.array_equal(step.footstep(), expected)


@pytest.mark.parametrize("cell_mm", [(2, 2), (4, 9), (15, 15)])
def test_other_cells_keep_the_force_and_the_shape(read, cell_mm):
    placements = one_pass(1, 30, middle=(200, 200))
    mats = Mat((5, 5), 50), Mat(cell_mm, 50)
    usual, other = (read(frames_of(placements, mat, (400, 400)), mat).steps[0].footstep() for mat in mats)
    assert other.sum() == pytest.approx(usual.sum(), rel=0.03) and other.min() == 0
    assert likeness(other, usual) > 0.75


def test_a_stance_has_as_many_different_frames_as_at_100_hz(read):
    for hz in (50, 250):
        placement = replace(one_pass(1, middle=(250, 250))[0], seconds=0.6)
        (step,) = read(frames_of([placement], Mat((10, 10), hz), (500, 500)), Mat((10, 10), hz)).steps
        assert 55 <= len(np.unique(step.footstep().reshape(101, -1), axis=0)) <= 60


def test_heel_forefoot_and_lugs_stay_together_in_short_steps(read):
    mat, lugs = Mat((5, 5), 50), np.ones((75, 40), np.uint16)
    lugs[32:50] = lugs[::6] = lugs[1::6] = lugs[2::6] = lugs[:, 19:22] = 0
    placements = [replace(one, footstep=one.footstep * lugs * 2) for one in one_pass(5, step_mm=380)]
    walk = read(frames_of(placements, mat), mat)
    assert summary(walk) == as_placed(placements) and min(step.contact.length for step in walk.steps) > 210


def test_the_path_decides_the_side_when_the_prints_mislead(read):
    placements = [replace(one, footstep=one.footstep[..., ::-1]) for one in one_pass()]
    assert summary(read(frames_of(placements))) == as_placed(placements)


@pytest.mark.parametrize("seed", range(8))
def test_a_plate_gives_the_side_from_the_print(read, seed):
    placements = one_pass(1, 45 * seed, middle=(300, 300), seed=seed)
    frames = frames_of(placements, size_mm=(600, 600))
    assert summary(read(frames)) == as_placed(placements)
    assert read(frames, replace(MAT, mirrored=True)).steps[0].right != placements[0].right
    loaded = np.argwhere(frames)
    cropped = frames[tuple(map(slice, loaded.min(0), loaded.max(0) + 1))]
    assert summary(read(cropped)) == as_placed(placements)


def test_a_stated_side_is_that_of_the_first_whole_step(tmp_path):
    np.save(tmp_path / "walk.npy", frames_of(one_pass())[20:])
    for right in (False, True):
        walk = stepup.read_walk(Recording(tmp_path / "walk.npy", right=right), MAT)
        assert [step.right for step in walk.kept] == [right, not right, right]


def test_a_step_that_misses_the_mat_does_not_swap_the_later_sides(read):
    placements = one_pass(6, step_mm=450)
    del placements[2]
    assert [step.right for step in read(frames_of(placements)).steps] == [one.right for one in placements]


def test_passes_end_at_turns_and_pauses(read):
    there, again = one_pass(3), one_pass(3, 180, start=7)
    turn = Placement(*feet(2)[1], np.array([450, 350]), heading(90), there[-1].start + 0.55, 0.7)
    walk = read(frames_of([*there, turn, *one_pass(3, 180, start=turn.start + 0.55), *again]))
    assert [step.pass_id for step in walk.steps] == [0, 0, 0, 1, 2, 2, 2, 3, 3, 3]
    assert reasons(walk) == [None] * 3 + ["turning"] + [None] * 6


def test_steps_cut_in_time_or_space_are_excluded(read):
    placements = one_pass()
    frames = frames_of(placements)
    walk = read(frames[20:-15])
    assert reasons(walk) == ["cut by the start", None, None, "cut by the end"]
    assert [step.right for step in walk.steps] == [one.right for one in placements]
    assert reasons(read(frames[:, int(placements[-1].centre[0] / 10) :])) == [None] * 3 + ["cut by the edge"]
    assert reasons(read(frames[20:30])) == ["cut by the start"]


def test_standing_and_odd_steps_are_excluded(read):
    placements = one_pass(6, start=3, step_mm=350)
    standing = [Placement(*foot, np.array([2600, 250 + 200 * foot[1]]), heading(0), 0.1, 2.8) for foot in feet(2)]
    placements[2] = replace(placements[2], footstep=placements[2].footstep * 6)
    placements[4] = replace(placements[4], footstep=placements[4].footstep * (np.arange(75) < 32)[:, None])
    expected = ["standing", "standing", None, None, "outlier", None, "part of a foot", None]
    assert reasons(read(frames_of(standing + placements))) == expected


def test_a_walking_stick_does_not_break_the_strides(read):
    placements = one_pass()
    frames = frames_of(placements)
    frames[45:70, 130:133, 60:63] = 150
    walk = read(frames)
    assert summary(walk) == [*as_placed(placements), (walk.steps[-1].right, 1, "part of a foot")]
    assert len(stepup.strides_of([walk])) == 2 and len(stepup.strides_of([walk], overlapping=True)) == 3


def with_stuck_cells(frames, rng):
    frames[:, 100] += 40
    frames[:, rng.integers(280, size=30), rng.integers(70, size=30)] += 300
    return frames


def with_error_codes(frames, rng):
    frames[tuple(rng.permutation(np.argwhere(frames))[:10].T)] = 65535
    return frames


def without_sensors_in_a_corner(frames, rng):
    frames[:, :10, :10] = np.nan
    return frames


@pytest.mark.parametrize(
    "spoil",
    [
        lambda frames, rng: frames + rng.normal(0, 3, frames.shape),
        lambda frames, rng: (frames + rng.normal(20, 2, frames.shape)).astype(np.uint16),
        lambda frames, rng: frames + 200 * (rng.random(frames.shape) < 0.005),
        with_stuck_cells,
        with_error_codes,
        without_sensors_in_a_corner,
    ],
)
def test_a_faulty_floor_gives_the_same_steps(read, spoil):
    frames = frames_of(one_pass())
    clean, spoiled = read(frames), read(spoil(frames, np.random.default_rng(0)))
    assert summary(spoiled) == summary(clean) and spoiled.newtons == pytest.approx(clean.newtons, rel=0.1)
    for step, same in zip(spoiled.steps, clean.steps, strict=True):
        assert step.contact.length == pytest.approx(same.contact.length, abs=30)
        assert step.footstep().max() < 2000


@pytest.mark.parametrize(("unit", "kpa"), [("kPa", 1), ("Pa", 0.001), ("N/cm2", 10), ("MPa", 1000)])
def test_the_unit_is_found_from_the_weight(read, unit, kpa):
    frames = frames_of(one_pass())
    walk = read(frames / kpa)
    assert walk.mat.unit == unit and np.allclose(walk.steps[0].footstep(), read(frames).steps[0].footstep(), atol=0.01)


def test_a_stated_unit_is_obeyed(read):
    frames = frames_of(one_pass())
    newtons = [read(frames, replace(MAT, unit=unit)).newtons for unit in ("kPa", "2,5", "n/cm²", "N", "psi")]
    assert np.divide(newtons, newtons[0]) == pytest.approx([1, 2.5, 10, 10, 6.895], rel=1e-3)


def on_a_belt():
    frames = frames_of([replace(one, centre=one.centre * (0, 1) + (500, 0)) for one in one_pass(1)])
    sliding = np.stack([np.roll(frame, 2 * number, axis=0) for number, frame in enumerate(frames)])
    return np.concatenate([sliding, sliding[..., ::-1]])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: frames_of(one_pass(middle=(1400, 180)) + one_pass(4, 180, 0.3, (1400, 520), 1)), "two people"),
        (lambda: frames_of(one_pass(1, middle=(300, 350)) + one_pass(1, middle=(2400, 350))), "two people"),
        (on_a_belt, "slide along the sensors, as on a treadmill"),
        (lambda: frames_of(one_pass(10, step_mm=0)), "stay in one place, as on a treadmill"),
        (lambda: np.zeros((50, 40, 40)), "holds no footsteps"),
        (lambda: np.random.default_rng(0).normal(5, 2, (200, 60, 60)), "holds no footsteps"),
        (lambda: np.zeros((0, 40, 40)), "is empty"),
        (lambda: np.insert(frames_of(one_pass()), 30, np.nan, axis=0), "holds nan in frame 30"),
        (lambda: np.moveaxis(frames_of(one_pass()), 0, -1), "--frames-last"),
    ],
)
def test_what_is_not_one_walk_is_refused(read, make, cause):
    with pytest.raises(InputError, match=f"walk.npy: .*{cause}"):
        read(make())


@pytest.mark.parametrize("cell_mm", [(2, 2), (3, 3), (5, 5), (15, 15), (20, 20), (30, 30), (6, 15)])
def test_an_impossible_foot_points_to_the_cell_size(read, cell_mm):
    with pytest.raises(InputError, match="Check --cell-mm"):
        read(frames_of(one_pass()), Mat(cell_mm, 50))


def test_too_many_readings_are_refused(read, monkeypatch):
    monkeypatch.setattr(readings, "MAX_READINGS", 1000)
    with pytest.raises(InputError, match="over the limit of 1,000 readings"):
        read(frames_of(one_pass()))


def test_the_footscan_passes(real_data):
    there, back = (stepup.read_walk(real_data / f"mats/footscan_{name}.zip", Mat((7.62, 5.08), 126)) for name in "ab")
    assert reasons(there) == ["cut by the start", None, None, "cut by the end", "cut by the end"]
    assert reasons(back) == [None, "cut by the edge", None, "cut by the edge"]
    assert ["".join(step.side[0] for step in walk.steps) for walk in (there, back)] == ["LRLRL", "LRLR"]
    assert all(step.forward[0] > 0 for step in there.steps) and all(step.forward[0] < 0 for step in back.steps)


def test_each_emed_person_has_three_whole_steps_of_each_side(real_data):
    steps = [stepup.read_walk(one, Mat((5, 5), 100)).kept for one in recordings_in(real_data / "mats/emed.npz")]
    assert np.reshape([step.right for (step,) in steps], (20, 6)).sum(1).tolist() == [3] * 20


def test_real_prints_alone_give_their_side(real_data, read):
    for source in stepup.load_dataset(real_data / "cadwalk/competition").training.sources[::4]:
        for _, raw, right in list(read_footsteps(source))[:4]:
            assert [step.right for step in read(raw, Mat((5, 5), 100)).steps] == [right]
