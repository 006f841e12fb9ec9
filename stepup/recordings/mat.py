"""What must be known about a mat to read its recordings."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from eval.support.errors import InputError
from eval.support.tables import parse_number

# A smaller size was probably given in centimetres. Larger cells cannot show which way a foot points.
CELL_MM_RANGE = (1.0, 30.0)
# A stance lasts about 0.7 s, so a slower mat gives too few frames of it.
HZ_RANGE = (10.0, 2000.0)
KPA_PER_UNIT = {"kPa": 1.0, "Pa": 0.001, "MPa": 1000.0, "N/cm2": 10.0, "bar": 100.0, "psi": 6.894757, "mmHg": 0.1333224}
FORCE_PER_CELL = "N"
# The highest force under a walking foot, from a small child to a heavy person who runs.
POSSIBLE_NEWTONS = (150.0, 3000.0)
# Another unit than kPa is guessed only if it gives the force of an adult. The most usual units come first.
ADULT_NEWTONS = (400.0, 1600.0)
GUESSED_UNITS = ("N/cm2", FORCE_PER_CELL, "Pa", "MPa")
# If no known unit fits, the values are scaled to give this force.
TYPICAL_NEWTONS = 800.0


@dataclass(frozen=True)
class Mat:
    """The settings of a pressure mat.

    Attributes:
        cell_mm: The distance from one row to the next, and from one column to the next, in millimetres.
        hz: Frames per second.
        unit: The unit of the values: "kPa", "Pa", "MPa", "N/cm2", "bar", "psi", "mmHg", "N" (force per cell), or the
            kPa that one unit stands for, such as "2.5". None means that it is chosen from the walker's weight.
        mirrored: True if the export shows the floor from below, so that a left foot looks like a right one.
        frames_last: True if arrays have the shape (rows, columns, frames), as is usual in MATLAB.

    Raises:
        InputError: If a setting is out of range.
    """

    cell_mm: Sequence[float]
    hz: float
    unit: str | None = None
    mirrored: bool = False
    frames_last: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "cell_mm", tuple(map(float, self.cell_mm)))
        if len(self.cell_mm) != 2 or not all(CELL_MM_RANGE[0] <= size <= CELL_MM_RANGE[1] for size in self.cell_mm):
            remedy = "Give --cell-mm two sizes in millimetres, each from {:g} to {:g}".format(*CELL_MM_RANGE)
            raise InputError(f"a cell size of {self.cell_text} mm is out of range", remedy)
        if not HZ_RANGE[0] <= self.hz <= HZ_RANGE[1]:
            remedy = "Give --hz in frames per second, from {:g} to {:g}".format(*HZ_RANGE)
            raise InputError(f"a rate of {self.hz:g} Hz is out of range", remedy)
        if self.unit is not None:
            self.kpa_per(self.unit)

    @property
    def cell_text(self) -> str:
        """The cell size as `--cell-mm` takes it, such as "7.62,5.08"."""
        return ",".join(f"{size:g}" for size in self.cell_mm)

    @property
    def cell_mm2(self) -> float:
        """The area of one cell in square millimetres."""
        return math.prod(self.cell_mm)

    def kpa_per(self, unit: str) -> float:
        """Convert a unit to kPa.

        Args:
            unit: A unit, as for the attribute `unit`.

        Returns:
            The pressure in kPa that a value of 1 stands for.

        Raises:
            InputError: If the unit is neither a known name nor a positive number.
        """
        known = KPA_PER_UNIT | {FORCE_PER_CELL: 1000 / self.cell_mm2}
        spelled = str(unit).replace("\N{SUPERSCRIPT TWO}", "2").replace("^", "").replace(" ", "").casefold()
        for name, factor in known.items():
            if name.casefold() == spelled:
                return factor
        with suppress(ValueError):
            if (factor := parse_number(spelled)) > 0:
                return factor
        raise InputError(f"'{unit}' is not a unit", f"Give --unit one of {', '.join(known)}, or the kPa per unit")

    def newtons(self, summed_values: float, unit: str) -> float:
        """Convert the values of one frame to a force.

        Args:
            summed_values: The sum of the frame's values.
            unit: Their unit, as for the attribute `unit`.

        Returns:
            The force in newtons.
        """
        return summed_values * self.kpa_per(unit) * self.cell_mm2 / 1000

    def likely_unit(self, peak_sum: float) -> str:
        """Guess the unit of a recording from the walker's weight.

        Args:
            peak_sum: The highest sum of one frame's values under a typical foot.

        Returns:
            The unit in which that sum is a plausible weight: a name, or else the kPa per unit as text.
        """
        if POSSIBLE_NEWTONS[0] <= self.newtons(peak_sum, "kPa") <= POSSIBLE_NEWTONS[1]:
            return "kPa"
        for unit in GUESSED_UNITS:
            if ADULT_NEWTONS[0] <= self.newtons(peak_sum, unit) <= ADULT_NEWTONS[1]:
                return unit
        return f"{TYPICAL_NEWTONS / self.newtons(peak_sum, 'kPa'):.2g}"


def parse_cell_mm(text: str) -> tuple[float, float]:
    """Read "7.62,5.08", "7.62x5.08", or "5" for square cells."""
    separator = "[x;\N{MULTIPLICATION SIGN}]"
    parts = re.split(separator if re.search(separator, text.lower()) else ",", text.lower())
    with suppress(ValueError):
        if len(parts) <= 2:
            return parse_number(parts[0]), parse_number(parts[-1])
    raise InputError(f"'{text}' is not a cell size", "Write --cell-mm as ROWS,COLUMNS, such as 7.62,5.08")
