"""The gait cycle, found in two ways: from the rhythm of the legs, and by matching flow histograms."""

from dataclasses import dataclass

import numpy as np

from gaitvideo.walks.outline import COLUMNS, blur, pool

# The range of walking cadences, in steps per second.
MIN_CADENCE, MAX_CADENCE = 1.15, 2.9
# Cadence is searched in these steps: coarsely over the whole range, and then finely near the best value.
COARSE_STEP, FINE_STEP, FINE_RANGE = 0.04, 0.008, 0.12
# The search for any repetition, even one too fast for a walk, needs less precision. It stays below this share of the
# frame rate, because frequencies above one half cannot be measured.
FREQUENCY_STEP, MAX_SHARE_OF_FRAME_RATE = 0.08, 0.45
# The rows of a crop that show the legs, and the shins.
LEG_ROWS, SHIN_ROWS = slice(36, 68), slice(44, 66)
# This penalty keeps a harmonic small when a low frame rate samples it at nearly the same phase every time.
HARMONIC_RIDGE = 0.02
# For the flow histograms: the shortest possible step, and the width of the smoothing of their distance curve.
MIN_STEP_SECONDS = 0.3
SMOOTHING_SECONDS = 0.06


@dataclass(frozen=True)
class Rhythm:
    cadence: float  # steps per second
    widest: float  # a time at which the feet are furthest apart
    regularity: float  # the share of the legs' change that repeats with each step
    swing: float  # the size of that change, relative to the legs' mean outline

    def harmonics(self, times: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
        """Fit each of a frame's values with a mean, then a cosine and a sine for `count` multiples of the cadence.

        The fit uses times, so the result does not depend on the frame rate or on the phase at which the clip begins.
        """
        design = np.column_stack([np.ones(len(times)), _waves(times - self.widest, np.array(self.cadence), count)])
        ridge = HARMONIC_RIDGE * len(times) * np.diag([0] + [1] * 2 * count)
        solver = np.linalg.solve(design.T @ design + ridge, design.T)
        return np.tensordot(solver.astype(np.float32), values, 1)


def _waves(times: np.ndarray, cadences: np.ndarray, count: int) -> np.ndarray:
    """Return a cosine and a sine for each of `count` multiples of each cadence, along the last axis."""
    angles = 2 * np.pi * cadences[..., None] * times
    return np.stack([wave(angles * multiple) for multiple in range(1, count + 1) for wave in (np.cos, np.sin)], -1)


def _detrend(times: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Subtract the best-fitting straight line from each series."""
    trend = np.linalg.qr(np.column_stack([np.ones(len(times)), times]))[0]
    return series - trend @ (trend.T @ series)


def _valleys(curve: np.ndarray) -> np.ndarray:
    return 1 + np.flatnonzero((curve[1:-1] < curve[:-2]) & (curve[1:-1] <= curve[2:]))


def _best_cadence(times: np.ndarray, changes: np.ndarray, cadences: np.ndarray, count: int) -> tuple[float, float]:
    """Return the cadence whose harmonics explain most of `changes`, and the share that they explain.

    Only a local peak counts. In an oblique view the two legs look different, so the fit improves towards the slow end
    of the range even though the true cadence is not there.
    """
    bases = np.linalg.qr(_detrend(times, _waves(times, cadences, count)))[0]
    explained = ((bases.transpose(0, 2, 1) @ changes) ** 2).sum((1, 2)) / ((changes**2).sum() + 1e-12)
    best = max(_valleys(-explained), key=explained.item, default=explained.argmax())
    return float(cadences[best]), float(explained[best])


def _leg_series(outlines: np.ndarray) -> np.ndarray:
    """Return the strength of vertical edges in 8 x 12 regions of the legs, with one row per frame."""
    return pool(blur(outlines[:, 0, LEG_ROWS], 1.5), 8, 12).reshape(len(outlines), -1)


def strongest_frequency(times: np.ndarray, series: np.ndarray) -> tuple[float, float]:
    """Return the frequency in hertz at which (frames, values) repeat most, and the share of change that it explains.

    The search goes well beyond the cadence of any walk, as far as the frame rate allows.
    """
    elapsed = times - times[0]
    highest = np.clip(MAX_SHARE_OF_FRAME_RATE * (len(times) - 1) / elapsed[-1], MAX_CADENCE, 3 * MAX_CADENCE)
    return _best_cadence(elapsed, _detrend(elapsed, series), np.arange(MIN_CADENCE, highest, FREQUENCY_STEP), 1)


def leg_frequency(times: np.ndarray, outlines: np.ndarray) -> tuple[float, float]:
    """Return the `strongest_frequency` of the legs."""
    return strongest_frequency(times, _leg_series(outlines))


def _widest_time(elapsed: np.ndarray, outlines: np.ndarray, cadence: float) -> float:
    """Return a time at which the shins are furthest apart, by fitting one wave to their distance from the middle."""
    shins = outlines[:, 0, SHIN_ROWS].sum(1) + 1e-6
    x = np.arange(COLUMNS)
    distances = np.minimum(np.abs(x - np.average(x, weights=shins.sum(0))), COLUMNS / 4)
    spread = _detrend(elapsed, shins @ distances / shins.sum(1))
    cosine, sine = np.linalg.lstsq(_detrend(elapsed, _waves(elapsed, np.array(cadence), 1)), spread)[0]
    return float(np.arctan2(sine, cosine) / (2 * np.pi * cadence))


def find_rhythm(times: np.ndarray, outlines: np.ndarray) -> Rhythm:
    elapsed = times - times[0]
    legs = _leg_series(outlines)
    changes = _detrend(elapsed, legs)
    # The coarse search uses one harmonic. With two, half the true cadence would fit nearly as well.
    rough, _ = _best_cadence(elapsed, changes, np.arange(MIN_CADENCE, MAX_CADENCE, COARSE_STEP), 1)
    cadence, regularity = _best_cadence(elapsed, changes, rough + np.arange(-FINE_RANGE, FINE_RANGE, FINE_STEP), 2)
    widest = times[0] + _widest_time(elapsed, outlines, cadence)
    swing = np.sqrt(regularity * (changes**2).sum() / ((legs**2).sum() + 1e-12))
    return Rhythm(cadence, float(widest), regularity, float(swing))


def distance_curve(times: np.ndarray, histograms: np.ndarray) -> np.ndarray:
    """Return the smoothed Euclidean distance from each frame's histogram to that of the middle frame."""
    flat = histograms.reshape(len(times), -1)
    weights = np.exp(-0.5 * (np.subtract.outer(times, times) / SMOOTHING_SECONDS) ** 2)
    return weights @ np.linalg.norm(flat - flat[len(times) // 2], axis=1) / weights.sum(1)


def cycle_between_valleys(times: np.ndarray, curve: np.ndarray) -> tuple[int, int]:
    """Return the indices of the deepest valleys before and after the middle frame. An end replaces a missing one."""
    valleys = _valleys(curve)
    lags = times[valleys] - times[len(times) // 2]
    before, after = valleys[lags <= -MIN_STEP_SECONDS], valleys[lags >= MIN_STEP_SECONDS]
    return int(min(before, key=curve.item, default=0)), int(min(after, key=curve.item, default=len(curve) - 1))
