"""Read, check, write and fuse competition zips."""

import _eval_guard  # noqa: F401
