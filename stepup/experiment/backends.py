"""Embeddings to claim scores. A score depends on its probe, its references and the cohort, and on nothing else."""

from collections.abc import Sequence

import numpy as np
import torch

from stepup.data.protocol import Claims

COSINES_PER_PASS = 2**25
COHORT_BLOCK = 4096


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def cohort_statistics(
    embeddings: np.ndarray, cohort: np.ndarray, top_k: Sequence[int], device: torch.device | str = "cpu"
) -> np.ndarray:
    """(k, embedding, 2): the mean and deviation of the k highest cosines to the cohort, for all k in one pass."""
    others = torch.from_numpy(cohort).to(device)
    # On a CPU, oneDNN on blocks that fit the cache is over twice as fast as a plain product.
    one_dnn = others.is_cpu and torch.backends.mkldnn.is_available()
    width = COHORT_BLOCK if one_dnn else len(cohort)
    blocks = [block.to_mkldnn() if one_dnn else block for block in others.split(width)]
    statistics = []
    rows = max(1, min(len(embeddings), COSINES_PER_PASS // len(cohort)))
    cosines = others.new_empty(rows, len(cohort))
    for part in torch.from_numpy(embeddings).to(device).split(rows):
        left = part.to_mkldnn() if one_dnn else part
        for block, columns in zip(blocks, cosines[: len(part)].split(width, 1), strict=True):
            columns.copy_(torch.nn.functional.linear(left, block).to_dense())
        top = cosines[: len(part)].topk(min(max(top_k), len(cohort))).values.double()
        moments = [torch.std_mean(top[:, :k], 1, correction=0) for k in top_k]
        statistics.append(torch.stack([torch.stack([mean, deviation + 1e-6], 1) for deviation, mean in moments]))
    return torch.cat(statistics, 1).cpu().numpy()


def s_norm(cosines: np.ndarray, probe: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The average of a cosine's two z-scores, given the (mean, deviation) of each side."""
    return ((cosines - probe[..., 0]) / probe[..., 1] + (cosines - reference[..., 0]) / reference[..., 1]) / 2


def prototypes(references: np.ndarray, claims: Claims) -> np.ndarray:
    return unit(np.stack([references[rows].mean(0, dtype=np.float64) for rows in claims.enrolments]))


def by_enrolment(claims: Claims) -> list[np.ndarray]:
    """The claims on each enrolment."""
    order = np.argsort(claims.target, kind="stable")
    return np.split(order, np.searchsorted(claims.target[order], np.arange(1, len(claims.enrolments))))


def prototype_cosines(references: np.ndarray, probes: np.ndarray, claims: Claims) -> np.ndarray:
    cosines = np.empty(len(claims.probe))
    for prototype, chosen in zip(prototypes(references, claims), by_enrolment(claims), strict=True):
        cosines[chosen] = probes[claims.probe[chosen]] @ prototype
    return cosines


def cosine_to_score(cosines: np.ndarray) -> np.ndarray:
    return np.clip((1 + cosines) / 2, 0, 1)


def real_to_score(values: np.ndarray) -> np.ndarray:
    """Any real number into (0, 1), in order. A logistic curve would round large ones to a tie at 1."""
    return 0.5 + np.arctan(np.asarray(values, np.float64) / 4) / np.pi


def candidate_scores(
    references: np.ndarray,
    probes: np.ndarray,
    claims: Claims,
    cohort: np.ndarray,
    top_k: Sequence[int],
    device: torch.device | str = "cpu",
) -> dict[str, np.ndarray]:
    """Scores in [0, 1] by prototype, by nearest reference, and by the mean and the max of S-norm for each k."""
    names = ["nearest", *(f"snorm_top{k}_{pool}" for k in top_k for pool in ("mean", "max"))]
    scores = {name: np.empty(len(claims.probe)) for name in names}
    of_references = cohort_statistics(references, cohort, top_k, device)
    of_probes = of_references if probes is references else cohort_statistics(probes, cohort, top_k, device)
    for rows, chosen in zip(claims.enrolments, by_enrolment(claims), strict=True):
        probed = claims.probe[chosen]
        cosines = probes[probed] @ references[rows].T.astype(np.float64)
        scores["nearest"][chosen] = cosine_to_score(cosines.max(1))
        for place, k in enumerate(top_k):
            normalised = s_norm(cosines, of_probes[place, probed, None], of_references[place, rows])
            scores[f"snorm_top{k}_mean"][chosen] = real_to_score(normalised.mean(1))
            scores[f"snorm_top{k}_max"][chosen] = real_to_score(normalised.max(1))
    return {"prototype": cosine_to_score(prototype_cosines(references, probes, claims)), **scores}
