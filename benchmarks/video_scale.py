"""Time `enrol`, `identify` and `evaluate` beyond decoding, as the number of clips grows.

The clips are stand-in files whose made-up signatures are already in the cache, with ten clips per person. Give the
numbers of clips as arguments. Times are CPU seconds of the library call, on as many threads as the libraries may use.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import gaitvideo
from gaitvideo.signatures import cache
from gaitvideo.signatures.signature import Passage, Signature

CLIPS_EACH = 10
DIRECTIONS = 300


def cached_clips(folder: Path, count: int) -> list[gaitvideo.Clip]:
    rng, settings = np.random.default_rng(0), gaitvideo.Settings()
    # As in real signatures, a few directions hold most of the variance, and people overlap.
    basis = rng.normal(size=(DIRECTIONS, settings.method.size)) / np.arange(3, DIRECTIONS + 3)[:, None] ** 0.7
    people, clips = rng.normal(size=(count // CLIPS_EACH + 1, DIRECTIONS)), []
    for number in range(count):
        person = number // CLIPS_EACH
        (file := folder / f"{number}.mp4").write_text(str(number))
        clips.append(gaitvideo.Clip(file, f"person{person}"))
        vector = 2 + (people[person] + 1.5 * rng.normal(size=DIRECTIONS)) @ basis + 0.2 * rng.normal(size=len(basis.T))
        passage = Passage(vector.astype(np.float32), rng.random((20, 5)))
        cache.save(cache.entry_for(clips[-1], settings), Signature(passage.vector, 2, 110, 0.8, 0, (passage,)))
    return clips


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def measure(folder: Path, count: int) -> list[float]:
    os.environ["STEPUP_CACHE"] = str(folder / "cache")
    clips, gallery = cached_clips(folder, count), folder / "people.gallery"
    return [
        cpu_seconds(lambda: gaitvideo.enrol(clips, gallery)),
        cpu_seconds(lambda: gaitvideo.identify(clips[0], gallery)),
        cpu_seconds(lambda: gaitvideo.evaluate(clips).rows()),
    ]


def main() -> None:
    print("| Clips | enrol | identify | evaluate, with intervals |\n| ---: | ---: | ---: | ---: |")
    for count in map(int, sys.argv[1:] or (200, 2000, 10_000)):
        with tempfile.TemporaryDirectory() as folder:
            print("| {:,} | {:.2f} | {:.2f} | {:.1f} |".format(count, *measure(Path(folder), count)), flush=True)


if __name__ == "__main__":
    main()
