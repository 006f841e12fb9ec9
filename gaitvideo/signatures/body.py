"""The body signature: outline and flow by body region and phase of the step, with cadence and stride length.

When the view changes, the parts of a body move sideways in the picture but keep their heights. So much of the weight
goes to "bands", which are grids with many rows and few columns.
"""

from collections.abc import Sequence

import numpy as np

from eval.matching.vectors import unit
from gaitvideo.walks.flow import crop_flow
from gaitvideo.walks.outline import blur, pool
from gaitvideo.walks.stretch import Stretch

# Each part's shape and weight.
Parts = dict[str, tuple[tuple[int, ...], float]]

BANDS = 36, 4
PHASE_GRID = 9, 12
FLOW_GRID = 9, 4
PARTS: Parts = {
    "mean outline": ((4, 18, 12), 0.7),
    "outline by phase": ((2, 4, *PHASE_GRID), 1.0),
    "mean bands": ((4, *BANDS), 0.7),
    "bands by phase": ((2, 4, *BANDS), 1.0),
    "swing": ((4, *BANDS), 0.8),
    "forward flow": ((4, *FLOW_GRID), 0.3),
    "vertical flow": ((4, *FLOW_GRID), 0.4),
    "cadence": ((1,), 3.0),
    "stride": ((1,), 0.5),
}
SIZE = sum(int(np.prod(shape)) for shape, _ in PARTS.values())
# In steps per second and in body heights. Dividing by them keeps the logarithms near 0.
TYPICAL_CADENCE, TYPICAL_STRIDE = 1.8, 0.75
# Silhouettes seen from the front show no stride, and the logarithm of 0 is not finite.
MIN_STRIDE = 0.3
# This is added to each region's edge strength, so that a region with almost no outline gets no flow.
EDGE_FLOOR = 0.05


def flow_by_phase(stretch: Stretch) -> np.ndarray:
    """Return two harmonics of each region's velocity, with shape (4, 2, *FLOW_GRID).

    The flow is weighted by the outline, because flow is well defined only at edges.
    """
    times = stretch.track.times
    edges = stretch.outlines[:-1].sum(1, keepdims=True)
    shifts = pool(edges * crop_flow(stretch.crops), *FLOW_GRID) / (pool(edges, *FLOW_GRID) + EDGE_FLOOR)
    velocities = shifts / np.diff(times)[:, None, None, None]
    return stretch.rhythm.harmonics((times[:-1] + times[1:]) / 2, velocities, 2)[1:]


def join_parts(maps: Sequence[np.ndarray], numbers: np.ndarray, parts: Parts) -> np.ndarray:
    """Join the maps, each scaled to length 1, and then the numbers into one vector, with the weights of `parts`."""
    values = [*(unit(part.ravel()) for part in maps), *numbers[:, None]]
    return np.concatenate([part * weight for part, (_, weight) in zip(values, parts.values(), strict=True)])


def body_signature(stretch: Stretch) -> np.ndarray:
    harmonics = blur(stretch.harmonics, sigma=1)
    flow = flow_by_phase(stretch)
    bands = pool(harmonics, *BANDS)
    amplitudes = np.hypot(harmonics[1], harmonics[2])  # How much each pixel changes during a step.
    swing = pool(blur(amplitudes, sigma=1), *BANDS)
    by_phase = pool(blur(stretch.harmonics[1:], sigma=2), *PHASE_GRID)
    maps = [stretch.shape[0], by_phase, bands[0], bands[1:], swing, flow[:, 0], flow[:, 1]]
    pace = np.log([stretch.rhythm.cadence / TYPICAL_CADENCE, max(stretch.stride, MIN_STRIDE) / TYPICAL_STRIDE])
    return join_parts(maps, pace, PARTS)


def split_signature(signature: np.ndarray, parts: Parts = PARTS) -> dict[str, np.ndarray]:
    """Split a body signature into its named parts, in their own shapes and without their weights."""
    ends = np.cumsum([np.prod(shape) for shape, _ in parts.values()])[:-1]
    return {
        name: values.reshape(shape) / weight
        for (name, (shape, weight)), values in zip(parts.items(), np.split(signature, ends), strict=True)
    }
