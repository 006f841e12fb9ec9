"""Reading the arrays of footsteps and strides from their archives."""

from collections.abc import Iterator

import numpy as np

from stepup.data.layout import sample_shape
from stepup.data.strides import Source, Strides


def read_footsteps(source: Source) -> Iterator[tuple[int, np.ndarray, bool]]:
    """Yield (place in the source, footstep, is it a right foot)."""
    archive = source.open()
    keys = source.keys
    if archive.stacked:
        archive.match_rows(source.table_ids)
        keys = tuple(map(source.table_ids.index, keys))
    places = {key: place for place, key in enumerate(keys)}
    for key, recording in archive.read(list(places)):
        place = places[key]
        if source.right is None:
            yield 2 * place, recording[0], False
            yield 2 * place + 1, recording[1], True
        else:
            yield place, recording, source.right[place]


def read_strides(strides: Strides) -> Iterator[tuple[int, np.ndarray]]:
    """Read the recordings of some samples, one archive at a time.

    Args:
        strides: Samples of a data set, such as `load_dataset(root).training`.

    Yields:
        The row of a sample, and its pressures in kPa. A stride has the shape (2, 101, 75, 40): left then right, not
        mirrored. A single footstep has the shape (101, 75, 40). The rows may come in any order.

    Raises:
        InputError: If an archive is damaged.
    """
    sources, places = strides.locate(strides.feet)
    for source in np.unique(sources):
        rows = np.flatnonzero(sources[:, 0] == source)
        wanted = set(places[rows].flat)
        feet = {place: foot for place, foot, _ in read_footsteps(strides.sources[source]) if place in wanted}
        for row in rows:
            sample = np.stack([feet[place] for place in places[row]])
            yield int(row), sample.reshape(sample_shape(strides.feet_per_sample))
