"""Cohort normalisation: judging a cosine by how close each side comes to other people."""

from collections.abc import Sequence

import numpy as np

COSINES_PER_PASS = 2**25
COHORT_BLOCK = 4096
# For fewer embeddings, copying the cohort into oneDNN's layout takes longer than the product itself.
FEWEST_FOR_ONE_DNN = 16


def cohort_statistics(
    embeddings: np.ndarray, cohort: np.ndarray, top_k: Sequence[int], device: str = "cpu"
) -> np.ndarray:
    """The mean and standard deviation of each embedding's k highest cosines to the cohort, for all k in one pass.

    `embeddings` and `cohort` are unit rows. The result has shape (len(top_k), len(embeddings), 2).
    """
    import torch  # Its top-k search is several times faster than NumPy's, and can use a GPU.

    others = torch.from_numpy(cohort.astype(np.float32, copy=False)).to(device)
    # On a CPU, oneDNN on blocks that fit the cache is over twice as fast as a plain product.
    one_dnn = others.is_cpu and len(embeddings) >= FEWEST_FOR_ONE_DNN and torch.backends.mkldnn.is_available()
    width = COHORT_BLOCK if one_dnn else len(cohort)
    blocks = [block.to_mkldnn() if one_dnn else block for block in others.split(width)]
    statistics = []
    rows = max(1, min(len(embeddings), COSINES_PER_PASS // len(cohort)))
    cosines = others.new_empty(rows, len(cohort))
    for part in torch.from_numpy(embeddings.astype(np.float32, copy=False)).to(device).split(rows):
        left = part.to_mkldnn() if one_dnn else part
        for block, columns in zip(blocks, cosines[: len(part)].split(width, 1), strict=True):
            product = torch.nn.functional.linear(left, block)
            columns.copy_(product.to_dense() if one_dnn else product)
        top = cosines[: len(part)].topk(min(max(top_k), len(cohort)), sorted=len(top_k) > 1).values.double()
        moments = [torch.std_mean(top[:, :k], 1, correction=0) for k in top_k]
        statistics.append(torch.stack([torch.stack([mean, deviation + 1e-6], 1) for deviation, mean in moments]))
    return torch.cat(statistics, 1).cpu().numpy()


def s_norm(cosines: np.ndarray, probe: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The average of a cosine's two z-scores, given the (mean, deviation) of each side in its last axis."""
    return ((cosines - probe[..., 0]) / probe[..., 1] + (cosines - reference[..., 0]) / reference[..., 1]) / 2
