"""Smaller and larger members of the built-in families, and the order in which `run` tries them."""

from itertools import pairwise

from stepup.models import compact, inception
from stepup.models.recipe import Recipe
from stepup.models.views import View


def _compact(name: str, size: tuple[int, int, int], **options: int) -> Recipe:
    return compact.RECIPE.replace(name=name, view=View("relative", size), model_options=options)


def _inception(name: str, size: tuple[int, int, int]) -> Recipe:
    # These train for far fewer steps than the published network, so their rate starts higher and falls to zero.
    return inception.RECIPE.replace(name=name, view=View("log", size), lr=3e-3, lr_gamma=None)


SIZES = {
    recipe.name: recipe
    for recipe in (
        _compact("compact-small", (16, 24, 12), stages=2, coarse=True),
        # Augmentation bends the print, which would blur the detail that this size is there to find.
        _compact("compact-fine", (6, 75, 40), channels=12, stages=4, pressure=True).replace(augment=()),
        _compact("compact-large", (24, 75, 40), channels=48, stages=4, depth=2, pressure=True),
        _inception("inception-small", (25, 25, 14)),
        _inception("inception-medium", (50, 38, 20)),
    )
}
FAMILIES = (
    ("compact-small", "compact", "compact-fine", "compact-large"),
    ("temporal", "inception-small", "inception-medium", "inception"),
)
NEXT_SIZE = {smaller: larger for family in FAMILIES for smaller, larger in pairwise(family)}
