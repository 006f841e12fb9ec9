"""Boxes, names and flow drawn over a frame."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np

from gaitvideo.video.frames import Frame

# Small frames are enlarged to about this many pixels, so that the labels can be read.
OVERLAY_SHORT_SIDE = 360
GREEN, ORANGE, YELLOW = (0, 200, 120), (230, 120, 0), (255, 230, 0)
ARROW_ROWS = 14
# Flow under 1/200 of the box's height is noise, and gets no arrow.
MIN_ARROW_SHARE = 1 / 200
FONT_PIXELS = 16
MAX_LABEL_CHARACTERS = 30


@dataclass(frozen=True)
class Mark:
    """A box in a frame's pixels. `flow` is (rows, columns, 2) displacements inside the box."""

    rows: slice
    columns: slice
    colour: tuple[int, int, int]
    label: str = ""
    flow: np.ndarray | None = None


@cache
def _font() -> Any:
    """Load Matplotlib's font, because OpenCV's has no accented letters."""
    from matplotlib import get_data_path
    from PIL import ImageFont

    return ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf", FONT_PIXELS)


def _draw_label(picture: np.ndarray, mark: Mark, zoom: int) -> None:
    from PIL import Image, ImageDraw

    text = unicodedata.normalize("NFC", mark.label)[:MAX_LABEL_CHARACTERS]
    tag = Image.new("RGB", (min(picture.shape[1], round(_font().getlength(text)) + 8), FONT_PIXELS + 6), mark.colour)
    ImageDraw.Draw(tag).text((4, 1), text, "black", _font())
    left = min(mark.columns.start * zoom, picture.shape[1] - tag.width)
    top = min(max(0, mark.rows.start * zoom - tag.height), picture.shape[0] - tag.height)
    picture[top : top + tag.height, left : left + tag.width] = np.asarray(tag)


def _draw_flow(picture: np.ndarray, flow: np.ndarray, corner: tuple[int, int], zoom: int) -> None:
    step = max(2, len(flow) // ARROW_ROWS)
    is_moving = np.linalg.norm(flow[::step, ::step], axis=2) > MIN_ARROW_SHARE * len(flow)
    for cell in np.argwhere(is_moving) * step:
        start = np.add(cell[::-1], corner) * zoom
        end = start + 2 * zoom * flow[tuple(cell)]
        cv2.arrowedLine(picture, start.tolist(), end.round().astype(int).tolist(), YELLOW, 1, cv2.LINE_AA, 0, 0.3)


def draw(frame: Frame, marks: Iterable[Mark]) -> np.ndarray:
    """Return the frame as an enlarged RGB picture, with its number and the marks."""
    zoom = max(1, round(OVERLAY_SHORT_SIDE / min(frame.grey.shape)))
    picture = cv2.cvtColor(cv2.resize(frame.grey, None, fx=zoom, fy=zoom), cv2.COLOR_GRAY2RGB)
    cv2.putText(picture, f"frame {frame.number}", (6, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.5, YELLOW, 1, cv2.LINE_AA)
    for mark in marks:
        corner = mark.columns.start, mark.rows.start
        far_corner = mark.columns.stop * zoom, mark.rows.stop * zoom
        cv2.rectangle(picture, (corner[0] * zoom, corner[1] * zoom), far_corner, mark.colour, 2)
        if mark.flow is not None:
            _draw_flow(picture, mark.flow, corner, zoom)
        if mark.label:
            _draw_label(picture, mark, zoom)
    return picture
