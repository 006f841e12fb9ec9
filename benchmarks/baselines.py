"""What our figures are set against, written plainly from the published descriptions."""

from pathlib import Path

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from torch import Tensor, nn
from torch.nn import functional

from eval.matching.vectors import unit
from stepup.data.raw import read_strides
from stepup.data.strides import Strides


def plain_footstep(footstep: np.ndarray, right: bool, size: tuple[int, int, int] = (64, 64, 32)) -> Tensor:
    volume = torch.from_numpy(footstep.astype(np.float32))
    volume = functional.interpolate((volume.flip(2) if right else volume)[None, None], size, mode="trilinear")[0, 0]
    span = volume.max() - volume.min()
    return (volume - volume.min()) / span if span else torch.zeros(size)


def plain_stride(archive: Path, left: int, right: int, whole_trial: bool) -> Tensor:
    """The winner inflates the whole trial for each stride; the organisers read two members."""
    with np.load(archive) as members:
        trial = dict(members) if whole_trial else members
        return torch.stack([plain_footstep(trial[str(left)], False), plain_footstep(trial[str(right)], True)])


class PlainReference(nn.Module):
    """The reference network in eager float32."""

    def __init__(self) -> None:
        super().__init__()
        layers, before = [], 1
        for after, k, s in ((32, 5, 2), (64, 3, 1), (128, 3, 1), (256, 3, 2)):
            middle = k**3 * before * after // (k**2 * before + k * after)
            layers += [nn.Conv3d(before, middle, (1, k, k), (1, s, s)), nn.InstanceNorm3d(middle), nn.ReLU(True)]
            layers += [nn.Conv3d(middle, after, (k, 1, 1), (s, 1, 1)), nn.InstanceNorm3d(after), nn.ReLU(True)]
            before = after
        self.backbone = nn.Sequential(*layers, nn.AdaptiveMaxPool3d(1), nn.Flatten())
        self.head = nn.Linear(512, 512)

    def forward(self, strides: Tensor) -> Tensor:
        return functional.normalize(self.head(torch.cat([self.backbone(strides[:, [side]]) for side in (0, 1)], 1)))


def plain_cohort_statistics(embeddings: np.ndarray, cohort: np.ndarray, k: int) -> np.ndarray:
    statistics = []
    for start in range(0, len(embeddings), 256):
        top = np.partition(embeddings[start : start + 256] @ cohort.T, -k, axis=1)[:, -k:]
        statistics.append(np.column_stack([top.mean(1), top.std(1) + 1e-6]))
    return np.concatenate(statistics)


def log_pressure(strides: Strides) -> np.ndarray:
    features = np.empty((len(strides), 2 * 16 * 19 * 10), np.float32)
    for row, stride in read_strides(strides):
        small = functional.adaptive_avg_pool3d(torch.from_numpy(stride.astype(np.float32)), (16, 19, 10))
        features[row] = small.log1p().flatten()
    return features


class PcaLda:
    """On downsampled log pressure. Of 50, 100 and 200 components, 50 did best on every development set."""

    def __init__(self, training: Strides) -> None:
        self.pipeline = make_pipeline(PCA(50, random_state=0), LinearDiscriminantAnalysis())
        self.pipeline.fit(log_pressure(training), training.person)

    def embed(self, strides: Strides) -> np.ndarray:
        return unit(self.pipeline.transform(log_pressure(strides)))
