"""Which code is an installed library's, and so known by its version, and which is the user's."""

import hashlib
import sys
import sysconfig
from functools import cache
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec
from pathlib import Path

from .. import __version__

INSTALLED = {"site-packages", "dist-packages"}


def release(module: str | None) -> str | None:
    """Return the version of the library that a module belongs to, or None if it is the user's."""
    top = (module or "__main__").partition(".")[0]
    if top == "atrxr":
        return __version__
    if top == "__main__":
        return None
    if loaded := sys.modules.get(top):
        place = getattr(loaded, "__file__", None) or next(iter(getattr(loaded, "__path__", ())), "")
    elif spec := find_spec(top):
        place = (
            spec.origin if spec.has_location else [*(spec.submodule_search_locations or ()), ""][0]
        )
    else:
        return None
    return _release(top, place)


def library_name(value: object, module: str) -> str | None:
    """Return the name under which a library's module holds an object, as `scipy.stats.norm` is."""
    if module == "builtins" or module not in sys.modules or not release(module):
        return None  # the interactive `_` is among the builtins
    return next((name for name, held in vars(sys.modules[module]).items() if held is value), None)


def compiled(module: str | None) -> bytes:
    """Return the digest of a module of the user's that is not Python source, such as Cython's."""
    file = getattr(sys.modules.get(module or ""), "__file__", None) or ""
    is_compiled = file.endswith((".so", ".pyd"))
    return hashlib.sha256(Path(file).read_bytes()).digest() if is_compiled else b""


@cache
def _release(top: str, place: str) -> str | None:
    if INSTALLED & {*Path(place).parts}:
        return " ".join(map(version, sorted({*_distributions().get(top, ())}))) or None
    is_pythons = not place or place.startswith(sysconfig.get_path("stdlib"))
    return sys.version if top in sys.stdlib_module_names and is_pythons else None


_distributions = cache(packages_distributions)
