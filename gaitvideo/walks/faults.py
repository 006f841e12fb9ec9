"""What counts as a walk, and the true cause when something does not."""

from dataclasses import replace
from enum import Enum

import numpy as np

from gaitvideo.walks.camera import MAX_CAMERA_SPEED, camera_speed
from gaitvideo.walks.cycle import FASTEST, leg_beat
from gaitvideo.walks.outline import BODY_PIXELS, COLUMNS, blur
from gaitvideo.walks.stretch import Stretch

MIN_STEPS = 1.9
# A silhouette leaves no doubt of what moves, so one step is enough: it shows every pose of a side view.
MIN_SILHOUETTE_STEPS = 1.0
MIN_REGULARITY = 0.1
MIN_SWING = 0.1
MIN_LEGS_OVER_TRUNK = 0.8
MIN_STEADINESS = 0.5
MIN_COMPACTNESS = 0.72
# Steps times steadiness times the legs' lead over the trunk. What barely passes each test must last longer.
MIN_EVIDENCE = 2.4
MAX_STRIDE = 1.3  # body heights; beyond it the box holds only the legs, or no walker
# The travel per step over the distance between the feet. It is near 1.2 when each foot stays where it lands.
MIN_GRIP, MAX_GRIP = 0.6, 2.1
# A beat that explains this share of the change is no accident.
CLEAR_BEAT, MIN_BEAT_FRAMES = 0.25, 12
CLEAR_STEADINESS, CLEAR_COMPACTNESS, CLEAR_LEGS = 0.65, 0.85, 1.5
# A walker's height swings by less than this share with each step. Someone who jumps bends the knees more.
MAX_BOUNCE = 0.04

SIDE_VIEW = "Film at least three steps from the side with a still camera, with the whole body in view"
USE_MASKS = "or give silhouettes from a segmenter (--detector mask)"


class Fault(Enum):
    """A cause and its remedy. When a clip has several, the first of them in this list is reported."""

    NOT_SILHOUETTES = "does not show silhouettes", "Give a plain figure on a plain ground, or leave --detector out"
    MOVING_CAMERA = "was filmed with a moving camera, which pans or shakes", f"Use a tripod, {USE_MASKS}"
    SPED_UP = (
        f"seems sped up, or shows running: the legs make over {60 * FASTEST:.0f} steps a minute",
        "Give a walk at its true speed; for a folder of frames, check --fps",
    )
    FRONTAL = (
        "seems to show a frontal view: someone walks towards or away from the camera, which hides the gait cycle",
        f"Film from the side or at an angle, {USE_MASKS}",
    )
    ON_THE_SPOT = (
        "shows walking on the spot, as on a treadmill or with a camera that follows the walker",
        f"Film a walk across the picture with a still camera, {USE_MASKS}",
    )
    TOO_SHORT = "shows a walker, but for less than a full gait cycle", SIDE_VIEW
    NO_GAIT = "shows movement, but no full gait cycle: no person seems to walk in it", SIDE_VIEW
    NOBODY = "shows no person: no walker crosses the picture for a full gait cycle", SIDE_VIEW


def _steadiness(stretch: Stretch) -> float:
    """The share of the trunk's outline that is the same in every frame."""
    trunk = blur(stretch.outlines[:, :, :28].sum(1), 1.5)
    return float((trunk.mean(0) ** 2).mean() / ((trunk**2).mean() + 1e-12))


def _compactness(stretch: Stretch) -> float:
    """The share of the trunk's upright and slanting edges that lie in the middle half of the crop."""
    trunk = stretch.shape[0, [0, 1, 3], 1:8]
    return float(trunk[..., 3:9].sum() / (trunk.sum() + 1e-12))


def _legs_over_trunk(stretch: Stretch) -> float:
    change = stretch.shape[1:]
    return float(np.linalg.norm(change[..., 10:, :]) / (np.linalg.norm(change[..., :8, :]) + 1e-12))


def _grip(stretch: Stretch) -> float:
    feet, x = stretch.outlines[:, [0, 1, 3], 56:68].sum((1, 2)) ** 2 + 1e-9, np.arange(COLUMNS)
    feet /= feet.sum(1, keepdims=True)
    half_gaps = np.sqrt((feet * (x - (feet @ x)[:, None]) ** 2).sum(1))
    return float(stretch.stride / 2 / (2 * np.percentile(half_gaps, 85) / BODY_PIXELS + 1e-12))


def has_a_body(stretch: Stretch) -> bool:
    return _steadiness(stretch) >= MIN_STEADINESS and _compactness(stretch) >= MIN_COMPACTNESS


def _is_clearly_a_walker(stretch: Stretch) -> bool:
    """A stricter test, for saying that a clip shows a person although it shows no usable walk."""
    return (
        _steadiness(stretch) >= CLEAR_STEADINESS
        and _compactness(stretch) >= CLEAR_COMPACTNESS
        and _legs_over_trunk(stretch) >= CLEAR_LEGS
        and (stretch.from_silhouettes or MIN_GRIP <= _grip(stretch) <= MAX_GRIP)
    )


def _hops(stretch: Stretch) -> bool:
    height = stretch.rhythm.harmonics(stretch.track.times, stretch.track.height, 1)
    return bool(np.hypot(height[1], height[2]) > MAX_BOUNCE * height[0])


def _is_sped_up(stretch: Stretch) -> bool:
    if len(stretch.track.times) < MIN_BEAT_FRAMES:
        return False
    cadence, share = leg_beat(stretch.track.times, stretch.outlines)
    if cadence <= FASTEST or share < CLEAR_BEAT:
        return False
    return _is_clearly_a_walker(replace(stretch, rhythm=replace(stretch.rhythm, cadence=cadence)))


def _silhouette_fault(stretch: Stretch) -> Fault | None:
    """Any view will do, since the data sets hold frontal ones too, in which the legs change little."""
    if stretch.rhythm.swing < MIN_SWING / 2 or _legs_over_trunk(stretch) < MIN_LEGS_OVER_TRUNK:
        return Fault.NO_GAIT
    if not has_a_body(stretch) or _hops(stretch):
        return Fault.NO_GAIT
    if _is_sped_up(stretch):
        return Fault.SPED_UP
    return Fault.TOO_SHORT if stretch.steps < MIN_SILHOUETTE_STEPS else None


def stretch_fault(stretch: Stretch) -> Fault | None:
    """None for a walk: a full cycle of rhythmic legs under a steady trunk, on feet that grip the ground."""
    if stretch.from_silhouettes:
        return _silhouette_fault(stretch)
    if camera_speed(stretch.window, stretch.track.indices) > MAX_CAMERA_SPEED:
        return Fault.MOVING_CAMERA
    if not has_a_body(stretch):
        return Fault.NO_GAIT
    if _is_sped_up(stretch):
        return Fault.SPED_UP
    rhythm, legs = stretch.rhythm, _legs_over_trunk(stretch)
    if rhythm.regularity < MIN_REGULARITY or rhythm.swing < MIN_SWING or legs < MIN_LEGS_OVER_TRUNK:
        return Fault.NO_GAIT
    if stretch.stride > MAX_STRIDE:
        return Fault.NO_GAIT
    if stretch.steps < MIN_STEPS:
        return Fault.TOO_SHORT if stretch.steps >= 1 and _is_clearly_a_walker(stretch) else Fault.NO_GAIT
    if stretch.steps * legs * _steadiness(stretch) < MIN_EVIDENCE:
        return Fault.NO_GAIT
    if (grip := _grip(stretch)) > MAX_GRIP:  # The legs take more steps than were counted.
        return Fault.SPED_UP
    return Fault.ON_THE_SPOT if grip < MIN_GRIP else None
