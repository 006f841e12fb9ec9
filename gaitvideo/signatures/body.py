"""The body signature: outline and flow by body region and phase of the step, with cadence and stride length."""

import numpy as np

from gaitvideo.walks.flow import crop_flow
from gaitvideo.walks.outline import pool
from gaitvideo.walks.walk import Stretch

FLOW_GRID = 9, 4
# Each part's shape and weight.
PARTS: dict[str, tuple[tuple[int, ...], float]] = {
    "mean outline": ((4, 18, 12), 0.7),
    "outline by phase": ((2, 4, 18, 12), 1.3),
    "forward flow": ((4, *FLOW_GRID), 0.5),
    "vertical flow": ((4, *FLOW_GRID), 0.7),
    "cadence": ((1,), 2.0),
    "stride": ((1,), 0.5),
}
SIZE = sum(int(np.prod(shape)) for shape, _ in PARTS.values())
TYPICAL_CADENCE, TYPICAL_STRIDE = 1.8, 0.75


def unit(values: np.ndarray) -> np.ndarray:
    return values.ravel() / (np.linalg.norm(values) + 1e-12)


def _flow_by_phase(stretch: Stretch) -> np.ndarray:
    """(4, 2, *FLOW_GRID): two harmonics of each region's velocity, taken on the outline, where flow is well defined."""
    times = stretch.track.times
    edges = stretch.outlines[:-1].sum(1, keepdims=True)
    shifts = pool(edges * crop_flow(stretch.crops), *FLOW_GRID) / (pool(edges, *FLOW_GRID) + 0.05)
    velocities = shifts / np.diff(times)[:, None, None, None]
    return stretch.rhythm.harmonics((times[:-1] + times[1:]) / 2, velocities, 2)[1:]


def body_signature(stretch: Stretch) -> np.ndarray:
    flow = _flow_by_phase(stretch)
    parts = [
        *map(unit, (stretch.shape[0], stretch.shape[1:], flow[:, 0], flow[:, 1])),
        np.log([stretch.rhythm.cadence / TYPICAL_CADENCE]),
        np.log([stretch.stride / TYPICAL_STRIDE]),
    ]
    return np.concatenate([part * weight for part, (_, weight) in zip(parts, PARTS.values(), strict=True)])


def split_signature(signature: np.ndarray) -> dict[str, np.ndarray]:
    """A body signature's parts by name, in their own shapes and without their weights."""
    ends = np.cumsum([np.prod(shape) for shape, _ in PARTS.values()])[:-1]
    return {
        name: values.reshape(shape) / weight
        for (name, (shape, weight)), values in zip(PARTS.items(), np.split(signature, ends), strict=True)
    }
