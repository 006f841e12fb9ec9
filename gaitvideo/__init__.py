"""Video to signatures to decisions."""

import _eval_guard  # noqa: F401
