"""Raise a clear error if a user's own `eval.py` hides our `eval` package. The user's file is not run.

Every package that needs `eval` imports this module first.
"""

from importlib.util import find_spec
from pathlib import Path


def _is_ours(origin: Path) -> bool:
    return origin.name == "__init__.py" and origin.with_name("_stepup_gait.py").is_file()


_found = find_spec("eval")
if _found and _found.origin and not _is_ours(Path(_found.origin)):
    raise ImportError(
        f"{_found.origin} hides the 'eval' package of stepup-gait. Rename it, or start Python from another folder."
    )
