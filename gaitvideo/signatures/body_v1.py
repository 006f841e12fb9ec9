"""Version 1 of the body signature. Galleries that were made with it still use it, so its numbers must not change."""

import numpy as np

from gaitvideo.signatures.body import FLOW_GRID, TYPICAL_CADENCE, TYPICAL_STRIDE, flow_by_phase, join_parts
from gaitvideo.walks.stretch import Stretch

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


def body_signature(stretch: Stretch) -> np.ndarray:
    flow = flow_by_phase(stretch)
    logarithms = np.log([stretch.rhythm.cadence / TYPICAL_CADENCE, stretch.stride / TYPICAL_STRIDE])
    return join_parts([stretch.shape[0], stretch.shape[1:], flow[:, 0], flow[:, 1]], logarithms, PARTS)
