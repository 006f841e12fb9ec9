"""The error of a model on people whom it is not trained on, by plain cosines."""

import numpy as np

from eval import eer
from eval.matching.claims import prototype_cosines
from stepup.data.protocol import validation_claim_set
from stepup.data.strides import Strides
from stepup.hardware import Hardware
from stepup.models.embed import embed_rows
from stepup.models.prepared import Prepared
from stepup.models.recipe import Recipe, StrideModel

# Ten StepUP people have about 5,500 separate strides. Pairs grow with the square, so more than this are sampled.
MOST_PAIRED_STRIDES = 8000


def all_pairs_eer(embeddings: np.ndarray, people: np.ndarray, sides: np.ndarray | None = None) -> float:
    """The EER in percent of the cosines of all pairs of unit (strides, features) rows, as the organisers report it.

    With `sides`, only pairs of one side count.
    """
    pairs = np.tri(len(people), k=-1, dtype=bool)
    if sides is not None and sides.any():
        pairs &= sides[:, None] == sides
    return eer((people[:, None] == people)[pairs], (embeddings @ embeddings.T)[pairs])


class Validator:
    def __init__(self, strides: Strides, recipe: Recipe, hardware: Hardware, all_pairs: bool) -> None:
        self.recipe, self.hardware, self.all_pairs = recipe, hardware, all_pairs
        self.claim_set, separate = validation_claim_set(strides), strides[strides.independent]
        paired = separate.sample(MOST_PAIRED_STRIDES) if all_pairs else self.claim_set.strides
        # Each stride is embedded once, whichever measure needs it. The number of its left foot identifies it.
        in_claims, in_pairs = (np.isin(separate.feet[:, 0], one.feet[:, 0]) for one in (self.claim_set.strides, paired))
        needed = in_claims | in_pairs
        self.prepared = Prepared(separate[needed], recipe.view)
        self.in_claims, self.in_pairs = in_claims[needed], in_pairs[needed]

    def __call__(self, model: StrideModel) -> dict[str, float] | None:
        """`val_eer`, and `all_pairs_eer` if it was asked for. None if the model gives NaN."""
        strides = self.prepared.strides
        batch_size = max(1, self.recipe.batch_size // self.hardware.world)
        embeddings = embed_rows(model, self.prepared, np.arange(len(strides)), self.hardware, batch_size)
        if not np.isfinite(embeddings).all():
            return None
        claimed = embeddings[self.in_claims]
        measured = {"val_eer": eer(self.claim_set.labels, prototype_cosines(claimed, claimed, self.claim_set.claims))}
        if self.all_pairs:
            rows = self.in_pairs
            measured["all_pairs_eer"] = all_pairs_eer(embeddings[rows], strides.person[rows], strides.side[rows])
        return measured
