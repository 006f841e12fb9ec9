"""Naming a user's own function or object after its code, so that an edit is noticed."""

import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from functools import partial
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

OWN = "own:"
LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"


def _is_library(value: Any) -> bool:
    name = value.__name__ if isinstance(value, ModuleType) else value.__module__ or ""
    if name == "__main__" or name not in sys.modules:
        return False
    file = getattr(sys.modules[name], "__file__", None)
    is_installed = not file or file.startswith(LIBRARY_FOLDERS) or "site-packages" in file
    return is_installed or name.partition(".")[0] in ("stepup", "eval")


def _names_in(code: CodeType) -> list[str]:
    inner = [name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names_in(constant)]
    return [*code.co_names, *inner]


def _used_by(function: FunctionType) -> list[Any]:
    """The values outside a function that its result may depend on."""
    names = _names_in(function.__code__)
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    used += inspect.getclosurevars(function).nonlocals.values()
    modules = [value for value in used if isinstance(value, ModuleType) and not _is_library(value)]
    used += [vars(module)[name] for module in modules for name in names if name in vars(module)]
    return [*used, function.__defaults__, *(function.__kwdefaults__ or {}).values()]


def _pieces(value: Any, seen: dict[int, Any]) -> Iterator[bytes]:
    if value is None or isinstance(value, int | float | str | bytes | slice | range | PurePath | np.generic):
        yield repr(value).encode()
        return
    if id(value) in seen:
        return
    seen[id(value)] = value  # Kept alive, so that its id is not used again.
    parts: Any = ()
    if isinstance(value, ModuleType):
        yield value.__name__.encode()
    elif isinstance(value, CodeType):
        yield value.co_code
        parts = value.co_names, value.co_consts
    elif isinstance(value, FunctionType | type) and _is_library(value):
        yield f"{value.__module__}.{value.__qualname__}".encode()
    elif isinstance(value, FunctionType):
        parts = value.__code__, *_used_by(value)
    elif isinstance(value, type):
        methods = [member for name, member in vars(value).items() if callable(member) or not name.startswith("_")]
        parts = *value.__bases__, *methods
    elif isinstance(value, MethodType):
        parts = value.__func__, value.__self__
    elif isinstance(value, partial):
        parts = value.func, value.args, *value.keywords.items()
    elif isinstance(value, tuple | list):
        parts = value
    elif isinstance(value, set | frozenset):
        parts = sorted(map(repr, value))
    elif isinstance(value, dict):
        parts = list(value.items())
    # Importing torch would double the time of `inspect`, and no tensor can exist before it is loaded.
    elif isinstance(value, np.ndarray) or ("torch" in sys.modules and sys.modules["torch"].is_tensor(value)):
        # Weights that will be trained start from random numbers, which are no part of the code.
        parts = () if getattr(value, "requires_grad", False) else [repr(value.tolist())]
    elif callable(value) or not _is_library(type(value)) or type(value).__name__.endswith("Namespace"):
        parts = type(value), getattr(value, "__name__", None), *getattr(value, "__dict__", {}).items()
    else:  # Such as a logger, whose state differs from run to run.
        parts = (type(value),)
    for part in parts:
        yield from _pieces(part, seen)


def own_name(value: Any) -> str:
    """A text such as `own:my_loss:python3.12:DIGEST`.

    The digest covers the code, the user's other code that it calls, and the values that they use. Take it before the
    code has run, since running may change those values.
    """
    digest = hashlib.sha256(b"\0".join(_pieces(value, {}))).hexdigest()[:24]
    return f"{OWN}{getattr(value, '__name__', type(value).__name__)}:{PYTHON}:{digest}"


def as_plain(setting: Any) -> Any:
    """A setting as values that a checkpoint or JSON can hold. Code is replaced by its `own_name`."""
    if isinstance(setting, tuple | list):
        return tuple(map(as_plain, setting))
    if isinstance(setting, dict):
        return {name: as_plain(inner) for name, inner in setting.items()}
    setting = setting.item() if isinstance(setting, np.generic) else setting
    return setting if setting is None or isinstance(setting, int | float | str) else own_name(setting)


def is_own_name(value: object) -> bool:
    return isinstance(value, str) and value.startswith(OWN)


def same_setting(saved: Any, now: Any) -> bool:
    """Whether two described settings agree. Compiled code differs between Python versions, so then names decide."""
    if isinstance(saved, list | tuple) and isinstance(now, list | tuple):
        return len(saved) == len(now) and all(map(same_setting, saved, now))
    if isinstance(saved, dict) and isinstance(now, dict):
        return saved.keys() == now.keys() and all(same_setting(saved[name], now[name]) for name in saved)
    if is_own_name(saved) and is_own_name(now) and saved.split(":")[2:3] != now.split(":")[2:3]:
        return bool(saved.split(":")[1] == now.split(":")[1])
    return bool(saved == now)
