"""The organisers' 2026 baseline: the reference network with three narrower blocks."""

from stepup.models import reference


class StarterNet(reference.ReferenceNet):
    blocks = ((16, 5, 2), (32, 3, 1), (64, 3, 1))
    pooled_side = 2
    smallest_side = 13


RECIPE = reference.RECIPE.replace(name="starter", model=StarterNet)
