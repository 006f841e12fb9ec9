"""The section on the models: their learning curves, the EER of each one alone, and a map of the embeddings."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stepup.experiment.report import figures
from stepup.experiment.report.document import EER, Document, with_interval
from stepup.experiment.report.held_out import HeldOut

# t-SNE takes about a second for this many strides, and the palette has this many colours.
MAPPED_STRIDES, MAPPED_PEOPLE = 400, 20
# Both are below scikit-learn's defaults, since the map has few points.
PERPLEXITY, ITERATIONS = 20, 500


def _add_learning(document: Document, folders: Sequence[HeldOut]) -> None:
    histories: dict[str, list[figures.History]] = {}
    for held in folders:
        for member in held.record.about.members:
            if member["history"]:
                name = member["recipe"] if len(folders) == 1 else f"{held.name}: {member['recipe']}"
                histories.setdefault(name, []).append(member["history"])
    if histories:
        caption = "One line per model. The last weights are used, whatever these curves show."
        document.picture("learning_curves", caption, figures.learning_curves(histories))


def _add_map(document: Document, held: HeldOut) -> None:
    from sklearn.manifold import TSNE

    record = held.record
    people = np.unique(record.person[record.fold == 0])[:MAPPED_PEOPLE]
    rows = held.shuffled[np.isin(record.person[held.shuffled], people)][:MAPPED_STRIDES]
    mapping = TSNE(perplexity=min(PERPLEXITY, (len(rows) - 1) / 2), init="random", max_iter=ITERATIONS, random_state=0)
    points = mapping.fit_transform(held.folds[0].vectors(rows))
    picture = figures.embedding_map(points, {"Person": record.person[rows], "Footwear": record.footwear[rows]})
    document.picture("embeddings", "Embeddings of some held-out people of one fold, by t-SNE.", picture)


def add_members(document: Document, folders: Sequence[HeldOut]) -> None:
    held = folders[0]
    document.heading("Models")
    _add_learning(document, folders)
    _add_map(document, held)
    if held.is_run:
        rows = [
            {"Member": one["name"], "Steps": one["steps"], "In the system": "yes" if one["used"] else "no"}
            | with_interval(EER, one["eer"][0], one["eer"][1:])
            | {"People": one["people"]}
            for one in held.record.about.members
        ]
        caption = "Each member on its own fold, with the back end that the other folds chose."
        document.table("members", caption, pd.DataFrame(rows))
