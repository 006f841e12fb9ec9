"""Cohort normalisation: judging a cosine by how close each side comes to other people."""

from collections.abc import Iterator, Sequence

import numpy as np

# This bounds the memory of the cosines between embeddings and the cohort.
COSINES_PER_PASS = 2**25
# This many cohort samples fit in a processor's cache.
COHORT_BLOCK = 4096
# For fewer embeddings, copying the cohort into oneDNN's layout takes longer than the product itself.
FEWEST_FOR_ONE_DNN = 16
# It is added to each standard deviation, so that none is zero.
SMALLEST_DEVIATION = 1e-6


def _nearest_by_sorting(embeddings: np.ndarray, cohort: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """Yield each embedding's `count` highest cosines in falling order, for a block of embeddings at a time."""
    rows = COSINES_PER_PASS // len(cohort)
    for start in range(0, len(embeddings), rows):
        cosines = embeddings[start : start + rows] @ cohort.T
        cosines.sort()
        yield cosines[:, ::-1][:, :count]


def _nearest_by_top_k(embeddings: np.ndarray, cohort: np.ndarray, count: int, device: str) -> Iterator[np.ndarray]:
    """The same for a large cohort, where torch's top-k search is several times faster, and can use a GPU."""
    import torch

    others = torch.from_numpy(cohort).to(device)
    # On a CPU, oneDNN on blocks that fit the cache is over twice as fast as a plain product.
    one_dnn = others.is_cpu and len(embeddings) >= FEWEST_FOR_ONE_DNN and torch.backends.mkldnn.is_available()
    width = COHORT_BLOCK if one_dnn else len(cohort)
    blocks = [block.to_mkldnn() if one_dnn else block for block in others.split(width)]
    rows = max(1, min(len(embeddings), COSINES_PER_PASS // len(cohort)))
    cosines = others.new_empty(rows, len(cohort))
    for part in torch.from_numpy(embeddings).to(device).split(rows):
        left = part.to_mkldnn() if one_dnn else part
        for block, columns in zip(blocks, cosines[: len(part)].split(width, 1), strict=True):
            product = torch.nn.functional.linear(left, block)
            columns.copy_(product.to_dense() if one_dnn else product)
        yield cosines[: len(part)].topk(min(count, len(cohort))).values.cpu().numpy()


def _mean_and_deviation(cosines: np.ndarray) -> np.ndarray:
    cosines = cosines.astype(np.float64)
    return np.column_stack([cosines.mean(1), cosines.std(1) + SMALLEST_DEVIATION])


def cohort_statistics(
    embeddings: np.ndarray, cohort: np.ndarray, top_k: Sequence[int], device: str = "cpu"
) -> np.ndarray:
    """The mean and standard deviation of each embedding's k highest cosines to the cohort, for all k in one pass.

    `embeddings` and `cohort` are unit rows. The result has shape (len(top_k), len(embeddings), 2).
    """
    embeddings, cohort = (rows.astype(np.float32, copy=False) for rows in (embeddings, cohort))
    if len(cohort) <= COHORT_BLOCK:
        blocks = _nearest_by_sorting(embeddings, cohort, max(top_k))
    else:
        blocks = _nearest_by_top_k(embeddings, cohort, max(top_k), device)
    return np.concatenate([[_mean_and_deviation(nearest[:, :k]) for k in top_k] for nearest in blocks], 1)


def s_norm(cosines: np.ndarray, probe: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The average of a cosine's two z-scores, given the (mean, deviation) of each side in its last axis."""
    return ((cosines - probe[..., 0]) / probe[..., 1] + (cosines - reference[..., 0]) / reference[..., 1]) / 2
