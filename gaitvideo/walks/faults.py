"""Deciding whether a stretch shows a walk, and naming the cause when it does not.

The limits here are empirical. They were chosen with the KTH recordings.
"""

from dataclasses import replace
from enum import Enum

import numpy as np

from gaitvideo.walks.camera import MAX_CAMERA_SPEED, camera_speed
from gaitvideo.walks.cycle import MAX_CADENCE, leg_frequency
from gaitvideo.walks.outline import BODY_PIXELS, COLUMNS, blur
from gaitvideo.walks.stretch import Stretch

# A gait cycle has two steps. Slightly fewer are accepted, because the cadence is only an estimate.
MIN_STEPS = 1.9
# With silhouettes it is certain what moves, so one step is enough. It shows every pose of a side view.
MIN_SILHOUETTE_STEPS = 1.0
# The least values for a walk. `Rhythm` explains the first two, and the functions below the others.
MIN_REGULARITY = 0.1
MIN_SWING = 0.1
MIN_LEGS_OVER_TRUNK = 0.8
MIN_STEADINESS = 0.5
MIN_COMPACTNESS = 0.72
# The least product of steps, steadiness and legs over trunk. A stretch that barely passes each test must be longer.
MIN_EVIDENCE = 2.4
# In body heights. With a longer stride, the box holds only the legs, or no walker.
MAX_STRIDE = 1.3
# The range of `_step_ratio`. It is near 1.2 when each foot stays where it lands.
MIN_STEP_RATIO, MAX_STEP_RATIO = 0.6, 2.1
# A frequency is taken as real if it explains this share of the change, in at least this many frames.
MIN_PERIODIC_SHARE, MIN_PERIODIC_FRAMES = 0.25, 12
# Stricter limits, for telling the user that a clip without a usable walk does show a person.
CLEAR_STEADINESS, CLEAR_COMPACTNESS, CLEAR_LEGS = 0.65, 0.85, 1.5
# A walker's height changes by less than this share with each step. Someone who jumps bends the knees more.
MAX_BOUNCE = 0.04

# The orientations of an outline other than the horizontal one, which floors and shadows also have.
NOT_HORIZONTAL = [0, 1, 3]
# The rows of a crop that show the head and trunk, and the feet.
TRUNK_ROWS, FOOT_ROWS = slice(28), slice(56, 68)

SIDE_VIEW = "Film at least three steps from the side with a still camera, with the whole body in view"
USE_MASKS = "or give silhouettes from a segmenter (--detector mask)"


class Fault(Enum):
    """A cause and its remedy. When a clip has several, the first of them in this list is reported."""

    NOT_SILHOUETTES = "does not show silhouettes", "Give a plain figure on a plain ground, or leave --detector out"
    MOVING_CAMERA = "was filmed with a moving camera, which pans or shakes", f"Use a tripod, {USE_MASKS}"
    SPED_UP = (
        f"seems sped up, or shows running: the legs make over {60 * MAX_CADENCE:.0f} steps per minute",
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
    """Return the share of the trunk's outline that is the same in every frame."""
    trunk = blur(stretch.outlines[:, :, TRUNK_ROWS].sum(1), 1.5)
    return float((trunk.mean(0) ** 2).mean() / ((trunk**2).mean() + 1e-12))


def _compactness(stretch: Stretch) -> float:
    """Return the share of the trunk's vertical and slanting edges that lie in the middle half of the crop."""
    trunk = stretch.shape[0, NOT_HORIZONTAL, 1:8]
    return float(trunk[..., 3:9].sum() / (trunk.sum() + 1e-12))


def _legs_over_trunk(stretch: Stretch) -> float:
    """Return how much the lower part of the outline changes with each step, divided by how much the upper part does."""
    change = stretch.shape[1:]
    return float(np.linalg.norm(change[..., 10:, :]) / (np.linalg.norm(change[..., :8, :]) + 1e-12))


def _step_ratio(stretch: Stretch) -> float:
    """Return the distance travelled per step, divided by the distance between the feet when they are far apart."""
    feet = stretch.outlines[:, NOT_HORIZONTAL, FOOT_ROWS].sum((1, 2)) ** 2 + 1e-9
    feet /= feet.sum(1, keepdims=True)
    x = np.arange(COLUMNS)
    half_gaps = np.sqrt((feet * (x - (feet @ x)[:, None]) ** 2).sum(1))
    wide_gap = 2 * np.percentile(half_gaps, 85) / BODY_PIXELS  # The maximum would be too noisy.
    return float(stretch.stride / 2 / (wide_gap + 1e-12))


def has_a_body(stretch: Stretch) -> bool:
    return _steadiness(stretch) >= MIN_STEADINESS and _compactness(stretch) >= MIN_COMPACTNESS


def _is_clearly_a_walker(stretch: Stretch) -> bool:
    """A stricter test, for saying that a clip shows a person although it shows no usable walk."""
    return (
        _steadiness(stretch) >= CLEAR_STEADINESS
        and _compactness(stretch) >= CLEAR_COMPACTNESS
        and _legs_over_trunk(stretch) >= CLEAR_LEGS
        and (stretch.from_silhouettes or MIN_STEP_RATIO <= _step_ratio(stretch) <= MAX_STEP_RATIO)
    )


def _hops(stretch: Stretch) -> bool:
    height = stretch.rhythm.harmonics(stretch.track.times, stretch.track.height, 1)
    return bool(np.hypot(height[1], height[2]) > MAX_BOUNCE * height[0])


def _is_sped_up(stretch: Stretch) -> bool:
    if len(stretch.track.times) < MIN_PERIODIC_FRAMES:
        return False
    cadence, share = leg_frequency(stretch.track.times, stretch.outlines)
    if cadence <= MAX_CADENCE or share < MIN_PERIODIC_SHARE:
        return False
    return _is_clearly_a_walker(replace(stretch, rhythm=replace(stretch.rhythm, cadence=cadence)))


def _silhouette_fault(stretch: Stretch) -> Fault | None:
    """Accept any view. Data sets include frontal views, in which the legs change little."""
    if stretch.rhythm.swing < MIN_SWING / 2 or _legs_over_trunk(stretch) < MIN_LEGS_OVER_TRUNK:
        return Fault.NO_GAIT
    if not has_a_body(stretch) or _hops(stretch):
        return Fault.NO_GAIT
    if _is_sped_up(stretch):
        return Fault.SPED_UP
    return Fault.TOO_SHORT if stretch.steps < MIN_SILHOUETTE_STEPS else None


def stretch_fault(stretch: Stretch) -> Fault | None:
    """Return None for a walk: a full cycle of rhythmic legs under a steady trunk, with feet that do not slide."""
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
    if (step_ratio := _step_ratio(stretch)) > MAX_STEP_RATIO:  # The legs take more steps than were counted.
        return Fault.SPED_UP
    return Fault.ON_THE_SPOT if step_ratio < MIN_STEP_RATIO else None
