from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gaitvideo
from eval import InputError
from eval.matching.vectors import unit
from gaitvideo.recognition.matching import GalleryScorer
from gaitvideo.signatures.afh import flow_histogram
from gaitvideo.signatures.signature import NoWalkError
from gaitvideo.video.encode import write_video
from gaitvideo.video.frames import Frame, Window
from gaitvideo.video.simulate import Crossing, Person, film
from gaitvideo.walks.cycle import Rhythm, cycle_between_valleys, distance_curve
from gaitvideo.walks.foreground import Foreground, median_image
from gaitvideo.walks.outline import cut_out
from gaitvideo.walks.track import Track, smooth
from gaitvideo.walks.yolo import people_in_grid

quick = settings(derandomize=True, max_examples=30, deadline=None, database=None)
ANN, BO = Person.from_seed(1), Person.from_seed(2)


def likeness(a, b):
    return unit(a.vector) @ unit(b.vector)


@pytest.fixture(scope="module")
def ann(sign):
    return sign(film([Crossing(ANN)]))


@pytest.mark.parametrize("seed", range(4))
def test_cadence_and_stride_are_the_drawn_ones(sign, seed):
    person = Person.from_seed(seed)
    signature = sign(film([Crossing(person, clothes=seed)], seed))
    assert signature.cadence == pytest.approx(60 * person.cadence, rel=0.02)
    assert signature.stride == pytest.approx(2 * person.speed / person.cadence, rel=0.08)


@pytest.mark.parametrize("change", [{"direction": -1}, {"height": 0.45}, {"height": 0.8}, {"start": 13}])
def test_direction_distance_and_a_late_entry_change_little(sign, ann, change):
    assert likeness(sign(film([Crossing(ANN, **change)])), ann) > 0.92


def test_a_change_of_exposure_changes_little(sign, ann):
    dimming = ((time, (grey * (1 - time / 12)).astype(np.uint8)) for time, grey in film([Crossing(ANN)]))
    assert likeness(sign(dimming), ann) > 0.97


def test_the_gait_is_recognised_and_not_the_clothes_or_the_scenery(sign):
    """Each person is enrolled in one outfit and place, then probed in every other person's."""
    people = np.arange(5)
    vectors = np.array(
        [[sign(film([Crossing(Person.from_seed(one), look)], look)).vector for look in people] for one in people]
    )
    person, look = np.nonzero(people[:, None] != people)
    named = GalleryScorer.fit(vectors[people, people], people, people >= 0, gaitvideo.Settings())(
        vectors[person, look]
    ).argmax(1)
    assert (named == person).mean() >= 0.8
    assert (named == look).mean() <= 0.2


def test_a_walker_who_leaves_and_returns_is_used_both_times(sign, ann):
    both = sign(film([Crossing(ANN, start=2), Crossing(ANN, direction=-1, start=22)]))
    assert both.seconds == pytest.approx(2 * ann.seconds, rel=0.15)
    assert both.spread == pytest.approx(
        np.linalg.norm(np.subtract(*(unit(one.vector) for one in both.passages))) / 2, rel=0.2
    )
    assert ann.spread < 1e-3 and both.other_walkers == 0 and likeness(both, ann) > 0.97


@pytest.mark.parametrize("start", [0, 6])
def test_a_second_person_is_left_out(sign, ann, start):
    behind = Crossing(BO, clothes=1, direction=-1, start=start, height=0.35, floor=0.5)
    crowded = sign(film([Crossing(ANN), behind]))
    assert likeness(crowded, ann) > 0.9
    assert crowded.other_walkers >= 1


def test_two_people_in_step_are_two_walkers(sign):
    assert sign(film([Crossing(ANN), Crossing(ANN, start=1.6)])).other_walkers == 1


class Statue(Person):
    def limbs(self, time):
        return super().limbs(0.3)


@pytest.mark.parametrize(
    ("pictures", "cause"),
    [
        (lambda: film([], seconds=3), "no walker"),
        (lambda: film([], seconds=0.01), "no walker"),
        (lambda: film([Crossing(ANN, start=-1.5)], seconds=0.85), "full gait cycle"),
        (lambda: film([Crossing(Statue(**vars(ANN)))]), "movement, but no full gait cycle"),
        (lambda: film([Crossing(replace(ANN, cadence=0.7))], seconds=3), "full gait cycle"),
        (lambda: film([Crossing(ANN)], fps=4), "4.0 frames per second"),
        (
            lambda: zip(
                np.arange(75) / 25, np.random.default_rng(0).integers(256, size=(75, 90, 120), dtype="u1"), strict=True
            ),
            "no walker",
        ),
    ],
)
def test_no_walk_names_the_cause(sign, pictures, cause):
    with pytest.raises(NoWalkError, match=cause):
        sign(pictures())


def shifted(pictures, offset):
    """As a camera would see them that is `offset(time)` pixels to the right and down."""
    for time, grey in pictures:
        shift = np.column_stack([np.eye(2), np.negative(offset(time))])
        yield time, cv2.warpAffine(grey, shift, grey.shape[::-1], borderMode=cv2.BORDER_REFLECT)


def treadmill(drift=0.0):
    for time, scenery in film([], seconds=4):
        picture = scenery.astype(np.float32)
        pixels_per_second = ANN.speed * 0.65 * 128
        wide = np.full((128, 800), 130, np.float32)
        Crossing(ANN, start=-2).paint(wide, time)
        left = round((1 - drift) * pixels_per_second * time + 2 * pixels_per_second - 80)
        yield time, (picture + wide[:, left : left + 192] - 130).clip(0, 255).astype(np.uint8)


def approaching():
    for time, scenery in film([], seconds=4):
        picture, height = scenery.astype(np.float32), 0.4 + 0.1 * time
        person = replace(ANN, hip_swing=0.03, knee_bend=0.2, girth=0.2)
        crossing = Crossing(person, height=height, floor=0.1 + height)
        crossing.paint(picture, (0.75 / height + 0.35) / person.speed)
        yield time, picture.clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("pictures", "cause"),
    [
        (lambda: shifted(film([Crossing(ANN)]), lambda time: (25 * time, 0)), "moving camera"),
        (
            lambda: shifted(film([Crossing(ANN)]), lambda time: (4 * np.sin(7 * time), 3 * np.cos(9 * time))),
            "moving camera",
        ),
        (lambda: film([Crossing(ANN, pace=2)]), "sped up"),
        (lambda: film([Crossing(ANN, pace=3)]), "sped up"),
        (treadmill, "on the spot"),
        (lambda: treadmill(drift=0.3), "on the spot"),
        (approaching, "frontal view"),
        (lambda: film([], seconds=3), "no person"),
    ],
)
def test_walks_that_cannot_be_used_are_refused_with_their_cause(sign, pictures, cause):
    with pytest.raises(NoWalkError, match=cause):
        sign(pictures())


def test_a_tripod_that_trembles_is_no_moving_camera(sign, ann):
    assert likeness(sign(shifted(film([Crossing(ANN)]), lambda time: (0.5 * np.sin(7 * time), 0))), ann) > 0.97


@pytest.mark.parametrize("strength", [0.3, 0.8])
def test_a_reflection_on_a_wet_floor_is_not_body(sign, strength):
    dry = list(film([Crossing(ANN, height=0.4, floor=0.5)], size=(192, 200)))
    scenery = next(film([], size=(192, 200), seconds=1))[1].astype(float)
    wet = [(time, (grey + strength * (grey - scenery)[::-1]).clip(0, 255).astype(np.uint8)) for time, grey in dry]
    assert likeness(sign(wet), sign(dry)) > 0.95 and sign(wet).stride == pytest.approx(sign(dry).stride, rel=0.08)


def test_a_sloping_path_is_made_level():
    def crops(slope, level):
        shear = np.array([[1, 0, 0], [slope, 1, 0]])
        pictures = [cv2.warpAffine(grey, shear, (192, 180), borderValue=130) for _, grey in film([Crossing(ANN)])]
        window = Window([Frame(number, number / 25, grey) for number, grey in enumerate(pictures)])
        indices = np.arange(30, 70)
        x = (ANN.speed * indices / 25 - 0.35) * 0.65 * 128
        return cut_out(Foreground(window), Track(indices, indices / 25, x, 32 + slope * x, 115 + slope * x), level)

    flat = crops(0.0, False)
    assert np.abs(crops(0.25, True) - flat).mean() < np.abs(crops(0.25, False) - flat).mean() / 2


def test_a_registered_signature_and_detector_are_used(tmp_path):
    scenery = next(film([], seconds=1))[1]

    def find_people(grey):
        rows, columns = np.nonzero(cv2.medianBlur((cv2.absdiff(grey, scenery) > 30).view(np.uint8), 3))
        return [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]] if len(rows) else []

    gaitvideo.register_detector("contrast", find_people)
    gaitvideo.register_signature("pace", lambda stretch: [stretch.rhythm.cadence, stretch.stride], 2)
    write_video(tmp_path / "a.mp4", film([Crossing(ANN)]))
    settings = gaitvideo.Settings("pace", "contrast")
    assert gaitvideo.inspect(tmp_path / "a.mp4", tmp_path, settings).signature.vector[0] == pytest.approx(
        ANN.cadence, rel=0.03
    )
    assert gaitvideo.extract_signature(tmp_path / "a.mp4", settings).vector[0] > 1
    gaitvideo.register_signature("pace", lambda stretch: [np.nan, 1], 2)  # No cached result may hide the change.
    with pytest.raises(InputError, match="'pace' gave 1 finite numbers of 2"):
        gaitvideo.extract_signature(tmp_path / "a.mp4", settings)
    with pytest.raises(InputError, match="built in"):
        gaitvideo.register_signature("body", len, 2)


def test_flow_histogram_by_hand():
    flow = np.array([[[0.5, 0], [0, 2.5]], [[-99, 0], [0.01, -1.5]]], np.float32)
    expected = np.zeros((4, 360))
    expected[[0, 2, 3, 1], [0, 90, 180, 270]] = 0.25
    assert np.array_equal(flow_histogram(flow, 4, max_magnitude=4), expected)


def test_afh_sums_to_one_and_points_the_way_of_the_walk(sign):
    afh = sign(film([Crossing(ANN, direction=-1)]), gaitvideo.Settings("afh", magnitude_bins=10)).vector.reshape(
        10, 360
    )
    assert afh.sum() == pytest.approx(1, abs=1e-4)
    assert abs(afh[1:].sum(0).argmax() - 180) < 15


def test_the_cycle_lies_between_the_valleys_around_the_middle():
    times = np.arange(41) / 25
    # Every one of these has the same norm, so only the norm of the difference can find the cycle.
    histograms = np.column_stack([np.cos(2 * np.pi * times / 0.56), np.sin(2 * np.pi * times / 0.56)])
    assert cycle_between_valleys(times, distance_curve(times, histograms)) == (6, 34)


@quick
@given(st.floats(1.3, 2.3), st.floats(0, 1), st.integers(15, 60))
def test_harmonics_do_not_depend_on_frame_rate_or_start(cadence, start, fps):
    times = start + np.arange(3 * fps) / fps
    wave = 2 + np.cos(2 * np.pi * cadence * times) - 0.5 * np.sin(4 * np.pi * cadence * times)
    assert Rhythm(cadence, 0, 1, 1).harmonics(times, wave, 2) == pytest.approx([2, 1, 0, 0, -0.5], abs=0.05)


@quick
@given(st.integers(0, 7), st.integers(0, 99))
def test_median_image_is_the_median(half, seed):
    images = np.random.default_rng(seed).integers(256, size=(2 * half + 1, 4, 5), dtype=np.uint8)
    assert np.array_equal(median_image(list(images)), np.median(images, axis=0))


@quick
@given(st.floats(-80, 80), st.integers(2, 27))
def test_smoothing_keeps_a_line_and_drops_an_outlier(slope, place):
    times = np.arange(30) / 12
    values = slope * times + 40 * (np.arange(30) == place)
    assert smooth(times, values, times, 0.3) == pytest.approx(slope * times, abs=0.3)


def test_yolo_grid_by_hand():
    grid = np.zeros((85, 22, 22), np.float32)
    grid[[0, 5], 11, 11] = 1
    grid[[0, 5], 11, 12] = 0.8  # The same person again.
    grid[[0, 6], 3, 3] = 1  # A bicycle.
    assert people_in_grid(grid, 100, 200).tolist() == [[50, 25, 150, 75, 100]]
    assert people_in_grid(0 * grid, 100, 200).shape == (0, 5)


def test_bad_weights_are_named(tmp_path, clips):
    (tmp_path / "w.onnx").write_text("no network")
    for name, cause in ("w.onnx", "not an ONNX network"), ("none.onnx", "does not exist"):
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            gaitvideo.extract_signatures(clips, gaitvideo.Settings(detector="yolo", weights=tmp_path / name))


@pytest.mark.parametrize(
    "options",
    [
        {"signature": "hog"},
        {"version": 3},
        {"detector": "yolo"},
        {"weights": "w"},
        {"magnitude_bins": 9},
        {"signature": "afh", "magnitude_bins": 10**6},
    ],
)
def test_settings_that_cannot_apply_are_refused(options):
    with pytest.raises(InputError):
        gaitvideo.Settings(**options)


def test_a_reflection_that_is_not_there_costs_no_walk(sign, ann, monkeypatch):
    def at_the_hips(_, track):
        return replace(track, bottom=track.top + track.height / 2)

    monkeypatch.setattr("gaitvideo.walks.walk.without_reflection", at_the_hips)
    assert np.array_equal(sign(film([Crossing(ANN)])).vector, ann.vector)
