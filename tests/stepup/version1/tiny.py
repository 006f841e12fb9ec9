"""The recipe that trained the files in this folder."""

import torch

import stepup


class Tiny(stepup.FootModel):
    def __init__(self, size):
        super().__init__(size)
        self.layer = torch.nn.Linear(96, 8)

    def foot(self, footsteps):
        return self.layer(footsteps.flatten(1))


RECIPE = stepup.Recipe("tiny", Tiny, stepup.View("relative", (4, 6, 4)), batch_size=8, lr=1e-2, strides_per_person=2)
