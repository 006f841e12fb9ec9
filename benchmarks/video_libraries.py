"""Compare the few routines that `gaitvideo` writes itself with those of scikit-learn, SciPy and NumPy.

Times are CPU seconds on one thread, on made-up data of the sizes that `gaitvideo` uses.
"""

import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable

import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.decomposition import PCA
from sklearn.svm import LinearSVC
from video_scale import CLIPS_EACH, made_up_signatures

from gaitvideo.recognition.classify import SVM_C, linear_features, svm
from gaitvideo.recognition.projection import MAX_DIRECTIONS, principal_axes
from gaitvideo.signatures.extract import single_threaded
from gaitvideo.walks.foreground import BACKGROUND_SAMPLES, median_image
from gaitvideo.walks.outline import COLUMNS, ROWS, blur

REPEATS = 3


def compare(work: str, ours: Callable[[], object], theirs: Callable[[], object]) -> None:
    seconds = [min(timeit.repeat(call, timer=time.process_time, number=1, repeat=REPEATS)) for call in (ours, theirs)]
    print("| {} | {:.2g} | {:.2g} |".format(work, *seconds), flush=True)


def import_seconds(module: str) -> float:
    """Return the time that a new process needs to import a module, once it has NumPy."""
    code = f"import time, numpy; start = time.process_time(); import {module}; print(time.process_time() - start)"
    return float(subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"OMP_NUM_THREADS": "1"}))


def main() -> None:
    signatures = np.array(list(made_up_signatures(2000)))
    large, small = (rows - rows.mean(0) for rows in (signatures, signatures[:200]))
    people = np.arange(len(large)) // CLIPS_EACH
    features, _ = linear_features(large, large)
    rng = np.random.default_rng(0)
    frames = rng.integers(256, size=(BACKGROUND_SAMPLES, 270, 480), dtype=np.uint8)
    crops = rng.random((90, ROWS, COLUMNS), np.float32)
    # scikit-learn's default is several power iterations. One is the setting nearest to our randomised method.
    randomised = PCA(MAX_DIRECTIONS, svd_solver="randomized", iterated_power=1, n_oversamples=1, random_state=0)

    print("| Work | Ours | Library |\n| --- | ---: | ---: |")
    with single_threaded():
        compare("`PCA`, 200 clips", lambda: principal_axes(small), lambda: PCA().fit(small))
        compare("`PCA`, 2,000 clips", lambda: principal_axes(large, MAX_DIRECTIONS), lambda: randomised.fit(large))
        compare(
            "`LinearSVC`, 200 people",
            lambda: svm(features, people, features),
            lambda: LinearSVC(C=SVM_C).fit(features, people).decision_function(features),
        )
        compare("`np.median`, one background", lambda: median_image(list(frames)), lambda: np.median(frames, axis=0))
        compare("`gaussian_filter`, 90 crops", lambda: blur(crops, 3), lambda: gaussian_filter(crops, (0, 3, 3)))
    print(f"| Importing scikit-learn's `PCA` | | {import_seconds('sklearn.decomposition'):.2g} |")


if __name__ == "__main__":
    main()
