"""Simulated soles: which parts of a shoe touch the floor, and how stiff they are.

Places are measured in lengths of the shoe. `along` runs from the toe (0) to the heel (1), and `across` is positive on
the inner side.
"""

from dataclasses import dataclass

import numpy as np

# Along the shoe, the middle of the sole there, and half of its width.
OUTLINE = np.array(
    [
        [0.00, 0.035, 0.000],
        [0.02, 0.035, 0.050],
        [0.08, 0.030, 0.105],
        [0.18, 0.015, 0.150],
        [0.30, 0.000, 0.168],
        [0.42, -0.015, 0.150],
        [0.56, -0.025, 0.118],
        [0.70, -0.015, 0.112],
        [0.86, -0.005, 0.120],
        [0.94, 0.000, 0.098],
        [0.985, 0.000, 0.050],
        [1.00, 0.000, 0.000],
    ]
)
# About one cell. An edge that crosses a cell loads it in part.
EDGE = 0.022
HEEL_MIDDLE = 0.92
RIM_WIDTH = 0.05
# The waves of stiffness also bend the grooves by this much, since no real tread is a perfect grid.
BEND = 0.07
# How often each form is drawn. They are guesses at the shoes that people bring to a laboratory.
TREADS = {"smooth": 0.35, "lugs": 0.35, "bars": 0.15, "ribs": 0.15}
HEELS = {"flat": 0.7, "block": 0.24, "stiletto": 0.06}
HOLLOW_SHARE = 0.3
RIMMED_SHARE = 0.3


@dataclass(frozen=True)
class Sole:
    width: float
    # The arch is off the floor between these two places, as far as `arch_depth` from the sole's inner edge.
    arch: tuple[float, float]
    arch_depth: float
    stiletto: bool
    # Behind this place only the rim touches. It is 1 for a solid heel.
    hollow_from: float
    rim_gain: float
    # One row per set of grooves: the distance between grooves, their angle, their phase, and the share that they take.
    grooves: np.ndarray
    # How far the grooves sweep back on both sides, like a chevron.
    sweep: float
    # One row per wave of stiffness: its frequencies along and across, its phase and its depth.
    waves: np.ndarray

    def _tread(self, along: np.ndarray, across: np.ndarray) -> np.ndarray:
        touching = np.ones_like(along)
        swept = along + self.sweep * np.abs(across)
        for pitch, angle, phase, share in self.grooves:
            turns = (swept * np.cos(angle) + across * np.sin(angle)) / pitch + phase
            touching *= _inside((np.abs(turns % 1 - 0.5) - share / 2) * pitch)
        return touching

    def contact(self, along: np.ndarray, across: np.ndarray) -> np.ndarray:
        """How readily each place passes load to the floor: 0 where the sole does not touch, and about 1 elsewhere."""
        middle, half_width = (np.interp(along, OUTLINE[:, 0], column) for column in OUTLINE.T[1:])
        across, half_width = across - middle, half_width * self.width
        depth = np.minimum(half_width - np.abs(across), np.minimum(along, 1 - along))
        in_arch = np.minimum(along - self.arch[0], self.arch[1] - along)
        in_arch = np.minimum(in_arch, across - half_width + self.arch_depth)
        in_hollow = np.minimum(along - self.hollow_from, depth - RIM_WIDTH)
        stiffness = self.waves[:, 3] @ np.sin(self.waves[:, :2] @ np.stack([along, across]) + self.waves[:, 2:3])
        tread = self._tread(along + BEND * stiffness, across + BEND * stiffness / 2)
        touching = _inside(depth) * _inside(-in_arch) * _inside(-in_hollow) * tread
        if self.stiletto:
            tip = _inside(1.5 * EDGE - np.hypot(along - HEEL_MIDDLE, across))
            touching = np.where(along > self.arch[0], tip, touching)
        return touching * np.exp(stiffness) * (1 + self.rim_gain * _inside(RIM_WIDTH - depth))


def _inside(depth: np.ndarray) -> np.ndarray:
    """The share of a cell that lies inside an edge, for a cell whose middle is `depth` inside it."""
    return np.clip(0.5 + depth / EDGE, 0, 1)


def new_sole(rng: np.random.Generator) -> Sole:
    tread, heel = (rng.choice(list(forms), p=list(forms.values())) for forms in (TREADS, HEELS))
    angles = {"smooth": (), "lugs": (0.0, np.pi / 2), "bars": (0.0,), "ribs": (np.pi / 2,)}[tread]
    tilt = rng.normal(0, 0.25)
    grooves = [[rng.uniform(0.07, 0.11), angle + tilt, rng.random(), rng.uniform(0.2, 0.4)] for angle in angles]
    waves = 6
    return Sole(
        width=rng.uniform(0.9, 1.1) * (0.85 if heel == "stiletto" else 1),
        arch=(rng.uniform(0.42, 0.52), rng.uniform(0.62, 0.74)),
        arch_depth=rng.uniform(-0.08, 0.16) if heel == "flat" else 1.0,
        stiletto=heel == "stiletto",
        hollow_from=rng.uniform(0.5, 0.78) if rng.random() < HOLLOW_SHARE else 1.0,
        rim_gain=rng.uniform(0.5, 3) if rng.random() < RIMMED_SHARE else 0.0,
        grooves=np.reshape(grooves, (-1, 4)),
        sweep=rng.uniform(-0.7, 0.7),
        waves=np.column_stack([rng.normal(0, 30, (waves, 2)), rng.uniform(0, 7, waves), rng.uniform(0, 0.2, waves)]),
    )
