"""From the raw frames of a pressure mat to footsteps. `walk.read_walk` calls the stages in this order.

- `frames` reads a file, and `readings` keeps the values that are above the noise.
- `patches` groups the readings that touch, and `feet` joins the patches into contacts of one foot each.
- `refusals` rejects a whole recording, and `exclusions` marks single contacts that cannot be used.
- `passes` and `sides` find the direction of walking, and tell left from right.
- `normalise` turns a contact into an array of StepUP's shape.
"""
