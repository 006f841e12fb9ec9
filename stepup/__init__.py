"""Pressure recordings to claim scores."""

import _eval_guard  # noqa: F401
