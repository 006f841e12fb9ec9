"""The gait cycle, found in two ways: from the rhythm of the legs, and by matching flow histograms."""

from dataclasses import dataclass

import numpy as np

from gaitvideo.walks.outline import COLUMNS, blur, pool

SLOWEST, FASTEST = 1.15, 2.9  # steps a second
LEG_ROWS, SHIN_ROWS = slice(36, 68), slice(44, 66)
MIN_STEP_SECONDS = 0.3
SMOOTHING_SECONDS = 0.06


@dataclass(frozen=True)
class Rhythm:
    cadence: float  # steps a second
    widest: float  # a time at which the feet are furthest apart
    regularity: float  # the share of the legs' change that repeats with each step
    swing: float  # the size of that change, beside the legs' mean outline

    def harmonics(self, times: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
        """Fit each of a frame's values with a mean, then a cosine and a sine for `count` multiples of the cadence.

        Being fitted to times, the result does not depend on the frame rate or on where in a step the clip begins.
        """
        design = np.column_stack([np.ones(len(times)), _waves(times - self.widest, np.array(self.cadence), count)])
        # The ridge tames a harmonic that a low frame rate samples at nearly the same phase every time.
        ridge = 0.02 * len(times) * np.diag([0] + [1] * 2 * count)
        solver = np.linalg.solve(design.T @ design + ridge, design.T)
        return np.tensordot(solver.astype(np.float32), values, 1)


def _waves(times: np.ndarray, cadences: np.ndarray, count: int) -> np.ndarray:
    angles = 2 * np.pi * cadences[..., None] * times
    return np.stack([wave(angles * multiple) for multiple in range(1, count + 1) for wave in (np.cos, np.sin)], -1)


def _detrend(times: np.ndarray, series: np.ndarray) -> np.ndarray:
    trend = np.linalg.qr(np.column_stack([np.ones(len(times)), times]))[0]
    return series - trend @ (trend.T @ series)


def _valleys(curve: np.ndarray) -> np.ndarray:
    return 1 + np.flatnonzero((curve[1:-1] < curve[:-2]) & (curve[1:-1] <= curve[2:]))


def _best_cadence(times: np.ndarray, changes: np.ndarray, cadences: np.ndarray, count: int) -> tuple[float, float]:
    """The cadence whose harmonics explain most of `changes`, and the share that they explain.

    Only a peak counts. From an angle the two legs look different, and the fit climbs towards the slow end of the range.
    """
    bases = np.linalg.qr(_detrend(times, _waves(times, cadences, count)))[0]
    explained = ((bases.transpose(0, 2, 1) @ changes) ** 2).sum((1, 2)) / ((changes**2).sum() + 1e-12)
    best = max(_valleys(-explained), key=explained.item, default=explained.argmax())
    return float(cadences[best]), float(explained[best])


def _leg_series(outlines: np.ndarray) -> np.ndarray:
    return pool(blur(outlines[:, 0, LEG_ROWS], 1.5), 8, 12).reshape(len(outlines), -1)


def strongest_beat(times: np.ndarray, series: np.ndarray) -> tuple[float, float]:
    """The frequency, in hertz, at which (frames, values) repeat most, and the share of their change that it explains.

    The search goes well beyond the pace of any walk, as far as the frame rate allows.
    """
    elapsed = times - times[0]
    highest = np.clip(0.45 * (len(times) - 1) / elapsed[-1], FASTEST, 3 * FASTEST)
    return _best_cadence(elapsed, _detrend(elapsed, series), np.arange(SLOWEST, highest, 0.08), 1)


def leg_beat(times: np.ndarray, outlines: np.ndarray) -> tuple[float, float]:
    """`strongest_beat` of the legs."""
    return strongest_beat(times, _leg_series(outlines))


def find_rhythm(times: np.ndarray, outlines: np.ndarray) -> Rhythm:
    upright, elapsed, legs = outlines[:, 0], times - times[0], _leg_series(outlines)
    changes = _detrend(elapsed, legs)
    # One harmonic first: with two, half the true cadence fits nearly as well.
    rough, _ = _best_cadence(elapsed, changes, np.arange(SLOWEST, FASTEST, 0.04), 1)
    cadence, regularity = _best_cadence(elapsed, changes, rough + np.arange(-0.12, 0.12, 0.008), 2)

    shins, x = upright[:, SHIN_ROWS].sum(1) + 1e-6, np.arange(COLUMNS)
    reach = np.minimum(np.abs(x - np.average(x, weights=shins.sum(0))), COLUMNS / 4)
    spread = _detrend(elapsed, shins @ reach / shins.sum(1))
    cosine, sine = np.linalg.lstsq(_detrend(elapsed, _waves(elapsed, np.array(cadence), 1)), spread)[0]
    widest = times[0] + np.arctan2(sine, cosine) / (2 * np.pi * cadence)
    swing = np.sqrt(regularity * (changes**2).sum() / ((legs**2).sum() + 1e-12))
    return Rhythm(cadence, float(widest), regularity, float(swing))


def distance_curve(times: np.ndarray, histograms: np.ndarray) -> np.ndarray:
    """d(t): the smoothed L2 distance from each frame's histogram to the middle frame's."""
    flat = histograms.reshape(len(times), -1)
    weights = np.exp(-0.5 * (np.subtract.outer(times, times) / SMOOTHING_SECONDS) ** 2)
    return weights @ np.linalg.norm(flat - flat[len(times) // 2], axis=1) / weights.sum(1)


def cycle_between_valleys(times: np.ndarray, curve: np.ndarray) -> tuple[int, int]:
    """The best valley on each side of the middle frame's own. A side that has none gives its last frame."""
    valleys = _valleys(curve)
    lags = times[valleys] - times[len(times) // 2]
    before, after = valleys[lags <= -MIN_STEP_SECONDS], valleys[lags >= MIN_STEP_SECONDS]
    return int(min(before, key=curve.item, default=0)), int(min(after, key=curve.item, default=len(curve) - 1))
