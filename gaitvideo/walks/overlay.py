"""Boxes and flow drawn over the video."""

from collections.abc import Iterator

import cv2
import numpy as np

from gaitvideo.walks.flow import box, box_flow
from gaitvideo.walks.track import Track
from gaitvideo.walks.walk import Scene

SHORT_SIDE = 360
WALKING, MOVING, FLOW = (0, 200, 120), (230, 120, 0), (255, 230, 0)
ARROWS_DOWN_A_BODY = 14


def _draw_track(picture: np.ndarray, scene: Scene, track: Track, place: int, zoom: int, walking: bool) -> None:
    rows, columns = box(track, place)
    corners = (columns.start * zoom, rows.start * zoom), (columns.stop * zoom, rows.stop * zoom)
    cv2.rectangle(picture, *corners, WALKING if walking else MOVING, 2)
    if walking and place + 1 < len(track.indices):
        flow = box_flow(scene.window, track, place)
        step = max(2, len(flow) // ARROWS_DOWN_A_BODY)
        for cell in np.argwhere(np.linalg.norm(flow[::step, ::step], axis=2) > len(flow) / 200) * step:
            start = np.add(cell[::-1], (columns.start, rows.start)) * zoom
            end = start + 2 * zoom * flow[tuple(cell)]
            cv2.arrowedLine(picture, start.tolist(), end.round().astype(int).tolist(), FLOW, 1, cv2.LINE_AA, 0, 0.3)


def overlay(scene: Scene, after: float) -> Iterator[tuple[float, np.ndarray]]:
    """RGB frames later than `after`: a green box with flow where there is a walk, an orange one for other movement."""
    zoom = max(1, round(SHORT_SIDE / min(scene.window.shape)))
    layers = [(track, False) for track in scene.tracks]
    layers += [(stretch.track, True) for walk in scene.walks for stretch in walk]
    for index, frame in enumerate(scene.window.frames):
        if frame.time > after:
            picture = cv2.cvtColor(cv2.resize(frame.grey, None, fx=zoom, fy=zoom), cv2.COLOR_GRAY2RGB)
            for track, walking in layers:
                if track.indices[0] <= index <= track.indices[-1]:
                    _draw_track(picture, scene, track, index - track.indices[0], zoom, walking)
            cv2.putText(picture, f"frame {frame.number}", (6, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.5, FLOW, 1, cv2.LINE_AA)
            yield frame.time, picture
