"""Time `enrol`, `identify` and `evaluate` beyond decoding, as the number of clips grows.

The clips are stand-in files whose made-up signatures are already in the cache, with ten clips per person. Give the
numbers of clips as arguments. Times are CPU seconds of the library call, on as many threads as the libraries may use.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import gaitvideo
from gaitvideo.signatures import cache
from gaitvideo.signatures.signature import Passage, Signature

CLIPS_EACH = 10
DIRECTIONS = 300


def made_up_signatures(count: int) -> Iterator[np.ndarray]:
    """Yield signatures, `CLIPS_EACH` per person. As in real ones, a few directions hold most of the variance."""
    rng, size = np.random.default_rng(0), gaitvideo.Settings().method.size
    basis = rng.normal(size=(DIRECTIONS, size)) / np.arange(3, DIRECTIONS + 3)[:, None] ** 0.7
    people = rng.normal(size=(count // CLIPS_EACH + 1, DIRECTIONS))
    for number in range(count):
        walk = people[number // CLIPS_EACH] + 1.5 * rng.normal(size=DIRECTIONS)
        yield (2 + walk @ basis + 0.2 * rng.normal(size=size)).astype(np.float32)


def cached_clips(folder: Path, count: int) -> list[gaitvideo.Clip]:
    path = np.random.default_rng(0).random((20, 5))
    clips = []
    for number, vector in enumerate(made_up_signatures(count)):
        file = folder / f"{number}.mp4"
        file.write_text(str(number))
        clips.append(gaitvideo.Clip(file, f"person{number // CLIPS_EACH}"))
        passages = (Passage(vector, path),)
        signature = Signature(vector, seconds=2, cadence=110, stride=0.8, other_walkers=0, passages=passages)
        cache.save(cache.entry_for(clips[-1], gaitvideo.Settings()), signature)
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
