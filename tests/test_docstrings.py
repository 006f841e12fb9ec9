"""Every public function, class and method has a docstring that describes each of its arguments."""

import inspect
import re
from importlib import import_module

import pytest

PACKAGES = ["stepup", "submissions", "eval", "gaitvideo"]


def public_callables(package):
    """Yield the name and the value of everything that a package exports, and of its classes' public methods."""
    module = import_module(package)
    for name in module.__all__:
        value = getattr(module, name)
        yield name, value
        for method in vars(value) if inspect.isclass(value) else ():
            if not method.startswith("_") and inspect.isroutine(found := getattr(value, method)) and callable(found):
                yield f"{name}.{method}", found


def what_is_missing(value):
    docstring = inspect.cleandoc(value.__doc__ or "")
    # A dataclass or a named tuple without a docstring gets its own signature as one.
    if not docstring or docstring.startswith(f"{value.__name__}("):
        return ["a docstring"]
    if inspect.isclass(value) and "__init__" in vars(value):
        docstring += "\n" + inspect.cleandoc(value.__init__.__doc__ or "")
    sections = re.findall(r"^(?:Args|Attributes):\n((?: {4}.*\n?)+)", docstring, re.MULTILINE)
    described = re.findall(r"^ {4}\**(\w+): \S", "\n".join(sections), re.MULTILINE)
    return [name for name in inspect.signature(value).parameters if name not in ("self", *described)]


@pytest.mark.parametrize("package", PACKAGES)
def test_every_argument_of_a_public_name_is_described(package):
    missing = {name: what_is_missing(value) for name, value in public_callables(package)}
    assert missing and {name: found for name, found in missing.items() if found} == {}


def test_a_missing_docstring_and_a_missing_argument_are_noticed():
    def without_docstring(): ...

    def incomplete(first, second):
        """Add `first` and `second`.

        Args:
            first: A number.

        Returns:
            second: This section does not count.
        """

    assert what_is_missing(without_docstring) == ["a docstring"]
    assert what_is_missing(incomplete) == ["second"]
