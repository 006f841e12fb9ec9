"""Drawn walkers for the demo and the tests. A person is a build and a gait, independent of clothes and scenery."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from eval.support.console import progress
from eval.support.files import PathLike, require_writable
from eval.support.kinds import Kind
from eval.support.tables import write_table
from gaitvideo.video.encode import write_video

# OpenCV draws lines to 1/16 of a pixel, so that slow movement is smooth.
SUBPIXEL_BITS = 4
# The range from which each trait of a `Person` is drawn.
TRAIT_RANGES = {
    "cadence": (1.6, 2.1),
    "leg": (0.46, 0.54),
    "girth": (0.11, 0.17),
    "hip_swing": (0.3, 0.44),
    "knee_bend": (0.7, 1.2),
    "knee_timing": (0.1, 0.7),
    "arm_swing": (0.1, 0.55),
    "elbow_bend": (0.1, 0.7),
    "lean": (-0.04, 0.14),
}
# A crossing starts and ends this many body heights outside the picture.
RUN_UP = 0.35

MANIFEST = Kind("manifest of drawn walkers", (".csv",))


@dataclass(frozen=True)
class Person:
    """Lengths are in body heights and angles in radians."""

    cadence: float  # steps per second
    leg: float
    girth: float
    hip_swing: float
    knee_bend: float
    knee_timing: float
    arm_swing: float
    elbow_bend: float
    lean: float

    @classmethod
    def from_seed(cls, seed: int) -> "Person":
        rng = np.random.default_rng([0, seed])
        return cls(**{trait: rng.uniform(low, high) for trait, (low, high) in TRAIT_RANGES.items()})

    @property
    def speed(self) -> float:
        return 2 * self.leg * np.sin(self.hip_swing) * self.cadence

    def limbs(self, time: float) -> list[tuple[np.ndarray, float]]:
        """Return each body part as a line of points and its thickness. x is forward of the hip, and y is the height.

        The numbers here are rough human proportions.
        """

        def chain(start: np.ndarray, *bones: tuple[float, float]) -> np.ndarray:
            steps = [(length * np.sin(angle), -length * np.cos(angle)) for length, angle in bones]
            return np.cumsum([start, *steps], axis=0)

        hip, trunk = np.zeros(2), 0.8 - self.leg
        spine = chain(hip, (trunk, np.pi - self.lean), (0.11, np.pi - 2 * self.lean))
        parts = [(spine[:2], self.girth), (spine[1:], 0.05), (spine[[2, 2]], 0.12)]
        for phase in np.pi * self.cadence * time + np.array([0, np.pi]):
            thigh = self.hip_swing * np.sin(phase) + 0.08
            shin = thigh - 0.08 - self.knee_bend * ((1 + np.cos(phase + self.knee_timing)) / 2) ** 3
            leg = chain(hip, (self.leg / 2, thigh), (self.leg / 2, shin), (0.07, shin + np.pi / 2))
            upper = -self.arm_swing * np.sin(phase)
            arm = chain(spine[1], (0.17, upper), (0.18, upper + self.elbow_bend))
            parts += [(leg[:2], 0.085), (leg[1:3], 0.06), (leg[2:], 0.04), (arm, 0.05)]
        ground = np.array([0, min(points[:, 1].min() for points, _ in parts) - 0.02])
        return [(points - ground, thickness) for points, thickness in parts]


@dataclass(frozen=True)
class Crossing:
    """One walk across the picture. `height` and `floor` are shares of the picture's height; `clothes` is a seed."""

    person: Person
    clothes: int = 0
    direction: int = 1
    start: float = 0
    height: float = 0.65
    floor: float = 0.9
    pace: float = 1

    def seconds(self, aspect: float) -> float:
        return (aspect / self.height + 2 * RUN_UP) / (self.person.speed * self.pace)

    def paint(self, picture: np.ndarray, time: float) -> None:
        rows, columns = picture.shape
        scale, elapsed = self.height * rows, (time - self.start) * self.pace
        travelled = (self.person.speed * elapsed - RUN_UP) * scale
        x = travelled if self.direction > 0 else columns - travelled
        left, right = max(0, int(x - scale / 2)), min(columns, int(x + scale / 2))
        if left >= right:
            return
        cover = np.zeros((rows, right - left), np.uint8)
        for points, thickness in self.person.limbs(elapsed + self.clothes):
            pixels = points * (self.direction * scale, -scale) + (x - left, self.floor * rows)
            line = (pixels * 2**SUBPIXEL_BITS).round().astype(np.int32)
            cv2.polylines(cover, [line], False, 255, max(1, round(thickness * scale)), cv2.LINE_AA, SUBPIXEL_BITS)
        cloth = self._cloth((np.arange(left, right) - x) / scale, self.floor * rows / scale - np.arange(rows) / scale)
        picture[:, left:right] += (cloth - picture[:, left:right]) * (cover / np.float32(255))

    def _cloth(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the grey levels of a top and trousers, each pale or dark, with random stripes."""
        rng = np.random.default_rng([1, self.clothes])
        top, trousers = rng.choice([35, 55, 205, 225], 2)
        angle, spacing, contrast = rng.uniform((0, 0.05, 5), (np.pi, 0.16, 30))
        stripes = np.sin(2 * np.pi / spacing * np.add.outer(y * np.cos(angle), x * np.sin(angle)))
        return np.where(y[:, None] > 0.5, top, trousers) + contrast * stripes


def _scenery(seed: int, size: tuple[int, int]) -> np.ndarray:
    rng = np.random.default_rng([2, seed])
    layers = [rng.normal(0, rng.uniform(3, 12), (cells, cells)).astype(np.float32) for cells in (4, 12, 40)]
    return np.sum([cv2.resize(layer, size, interpolation=cv2.INTER_CUBIC) for layer in layers], axis=0) + 130


def film(
    crossings: Sequence[Crossing],
    scenery: int = 0,
    size: tuple[int, int] = (192, 128),
    fps: float = 25,
    seconds: float | None = None,
) -> Iterator[tuple[float, np.ndarray]]:
    """Yield (seconds, grey picture) pairs, by default until the last walker has left. `size` is (width, height)."""
    if seconds is None:
        seconds = max(crossing.start + crossing.seconds(size[0] / size[1]) for crossing in crossings)
    backdrop = _scenery(scenery, size)
    for time in np.arange(0, seconds, 1 / fps).tolist():
        picture = backdrop.copy()
        for crossing in crossings:
            crossing.paint(picture, time)
        yield time, picture.clip(0, 255).astype(np.uint8)


def recording(person: int, take: int) -> Iterator[tuple[float, np.ndarray]]:
    """Film one person's walk. The take decides the clothes, scenery, distance, pace and direction."""
    rng = np.random.default_rng([3, person, take])
    clothes, scenery = rng.integers(10**6, size=2).tolist()
    height, pace = rng.uniform((0.55, 0.96), (0.75, 1.04)).tolist()
    return film([Crossing(Person.from_seed(person), clothes, (-1) ** take, height=height, pace=pace)], scenery)


def simulate(folder: PathLike, people: int = 8, takes: int = 3) -> Path:
    """Write a subfolder of videos for each drawn person, and a manifest, whose path is returned."""
    rows = [(person, take) for person in range(1, people + 1) for take in range(1, takes + 1)]
    files = [f"walker{person:02}/take{take}.mp4" for person, take in rows]
    require_writable(Path(folder, "manifest.csv"), MANIFEST)
    with progress("Drawing walkers", len(rows)) as advance:
        for file, row in zip(files, rows, strict=True):
            write_video(Path(folder, file), recording(*row))
            advance(1)
    manifest, subjects = Path(folder, "manifest.csv"), [Path(file).parent.name for file in files]
    write_table(manifest, {"file": files, "subject": subjects, "take": [take for _, take in rows]}, MANIFEST)
    return manifest
