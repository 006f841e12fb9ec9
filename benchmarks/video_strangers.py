"""How often `identify` names a stranger, for small galleries of every kind, and recognition on silhouettes.

Reads kth/ and weizmann/masks.mat under $STEPUP_TEST_DATA. Galleries are chosen at random, and strangers are probed only
in the places where the gallery was filmed, which is the hard case. Give a signature's name to measure another one.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from scipy.io import loadmat

import gaitvideo
from eval.matching.gallery import Recordings
from gaitvideo.recognition.matching import Matcher
from gaitvideo.recognition.projection import compact
from gaitvideo.video.simulate import simulate

DRAWS = 40
SIZES = 1, 2, 3, 4, 7, 10
# The shortest part of a Weizmann walk that still holds a step.
MIN_FRAMES = 17
KTH_GALLERIES = [
    *(("one place", 1), ("one place", 3), ("a place each", 1), ("a place each", 3)),
    *(("mixed places", 3), ("mixed places", 12), ("other places", 12)),
]


@dataclass(frozen=True)
class Data:
    """Vectors are zeros where no walk was found."""

    vectors: np.ndarray
    people: np.ndarray
    places: np.ndarray
    spreads: np.ndarray

    @classmethod
    def read(cls, clips: list[gaitvideo.Clip], settings: gaitvideo.Settings) -> "Data":
        outcomes, none = gaitvideo.extract_signatures(clips, settings), np.zeros(settings.method.size)
        vectors = compact(np.array([getattr(outcome, "vector", none) for outcome in outcomes])).astype(np.float32)
        places = [clip.columns.get("scenario", "") for clip in clips]
        return cls(
            vectors,
            np.array([clip.subject for clip in clips]),
            np.array(places),
            np.array([getattr(outcome, "spread", 0) for outcome in outcomes]),
        )

    def recordings(self, rows: np.ndarray) -> Recordings:
        rows = rows[self.vectors[rows].any(1)]
        return Recordings(self.people[rows].tolist(), [""] * len(rows), self.vectors[rows])


def choose_rows(
    data: Data, layout: str, each: int, names: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Return the rows that are enrolled, the same people's other rows, and the strangers' rows."""
    places, gallery, others = rng.permutation(np.unique(data.places)), [], []
    for turn, name in enumerate(names):
        allowed = {
            "one place": places[:1],
            "a place each": places[[turn % len(places)]],
            "mixed places": places,
            "other places": places[1:],
        }[layout]
        rows = rng.permutation(np.flatnonzero((data.people == name) & np.isin(data.places, allowed)))
        count = each if layout == "other places" else min(each, max(1, len(rows) - 1))
        gallery += list(rows[:count])
        others += list(rows[count:])
    probed = data.places == places[0] if layout == "other places" else np.isin(data.places, data.places[gallery])
    if layout == "other places":
        others = list(np.flatnonzero(probed & np.isin(data.people, names)))
    return np.array(gallery, int), np.array(others, int), np.flatnonzero(probed & ~np.isin(data.people, names))


def cell(data: Data, settings: gaitvideo.Settings, layout: str, each: int, size: int, background: int) -> str:
    """Return one cell of the table: the percentage of strangers who are named, and of enrolled people named rightly."""
    if size + background >= len(set(data.people)):
        return "-"
    rng, named, right = np.random.default_rng([each, size]), [], []
    for _ in range(DRAWS):
        names = rng.permutation(np.unique(data.people))
        rows, own, strangers = choose_rows(data, layout, each, names[:size], rng)
        if not (enrolled := data.recordings(rows)):
            continue
        extra = np.isin(data.people, names[size : size + background])
        strangers = strangers[~extra[strangers] & data.vectors[strangers].any(1)]
        matcher = Matcher.fit(settings, enrolled, data.recordings(np.flatnonzero(extra)))
        probes = np.concatenate([strangers, own])
        _, decisions = matcher.match(data.vectors[probes], data.spreads[probes])
        given = [None if one.person is None else enrolled.people[one.person] for one in decisions]
        named += [name is not None for name in given[: len(strangers)]]
        right += [name == true for name, true in zip(given[len(strangers) :], data.people[own], strict=True)]
    return f"{100 * np.mean(named):.1f} / " + (f"{100 * np.mean(right):.0f}" if right else "-")


def weizmann_walks(root: Path) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each walk's person, name and (frames, rows, columns) masks."""
    masks = loadmat(root / "weizmann" / "masks.mat")["original_masks"][0, 0]
    for name in masks.dtype.names:
        if "walk" in name:
            yield name.split("_")[0], name, 255 * masks[name].transpose(2, 0, 1)


def weizmann_clips(root: Path, folder: Path, most: int) -> list[gaitvideo.Clip]:
    """Each walk in up to `most` equal parts, as folders of frames."""
    for person, name, masks in weizmann_walks(root):
        for part, frames in enumerate(np.array_split(masks, min(most, len(masks) // MIN_FRAMES))):
            (clip := folder / person / f"part{part}" / name).mkdir(parents=True)
            for number, frame in enumerate(frames):
                cv2.imwrite(str(clip / f"{number}.png"), frame)
    return gaitvideo.read_clips(folder)


def main() -> None:
    root, signature = Path(os.environ["STEPUP_TEST_DATA"]), (sys.argv[1:] or ["body"])[0]
    settings = gaitvideo.Settings(version=1) if signature == "version1" else gaitvideo.Settings(signature)
    with tempfile.TemporaryDirectory() as folder:
        halves, quarters = (weizmann_clips(root, Path(folder, str(most)), most) for most in (2, 4))
        for name in ("body", "gei"):
            result = gaitvideo.evaluate(halves, gaitvideo.Settings(name), split_by="condition").result("closed-set")
            print(f"Weizmann half-clips named by {name}: {(result.true == result.predicted).sum()} of {len(halves)}")
        drawn = gaitvideo.read_clips(simulate(Path(folder, "drawn"), people=16, takes=4))
        passes = gaitvideo.read_clips(root / "kth" / "passes.csv")
        files = list({clip.file: replace(clip, first_frame=1, last_frame=None) for clip in passes}.values())
        kth, whole = Data.read(passes, settings), Data.read(files, settings)
        rows = [("KTH", kth, layout, each, 0) for layout, each in KTH_GALLERIES]
        rows += [("KTH, 6 background people", kth, *gallery, 6) for gallery in (KTH_GALLERIES[0], KTH_GALLERIES[-1])]
        rows += [("KTH, whole recordings", whole, *gallery, 0) for gallery in (KTH_GALLERIES[0], KTH_GALLERIES[4])]
        if settings.version > 1:
            rows += [("Weizmann halves", Data.read(halves, settings), "one place", 1, 0)]
            rows += [("Weizmann quarters", Data.read(quarters, settings), "one place", 3, 0)]
        rows += [("Drawn walkers", Data.read(drawn, settings), "one place", each, 0) for each in (1, 3)]
    print("\nStrangers named / enrolled people named rightly, in percent, by the number of people enrolled\n")
    print(f"| Data | Filmed in | Clips each | {' | '.join(map(str, SIZES))} |\n{'| --- ' * (3 + len(SIZES))}|")
    for name, data, layout, each, background in rows:
        cells = [cell(data, settings, layout, each, size, background) for size in SIZES]
        print(f"| {name} | {layout} | {each} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
