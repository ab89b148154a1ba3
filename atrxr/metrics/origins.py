"""Which code is an installed library's, and so known by its version, and which is the user's."""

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


@cache
def _release(top: str, place: str) -> str | None:
    if INSTALLED & {*Path(place).parts}:
        return " ".join(map(version, sorted({*_distributions().get(top, ())}))) or None
    is_pythons = not place or place.startswith(sysconfig.get_path("stdlib"))
    return sys.version if top in sys.stdlib_module_names and is_pythons else None


_distributions = cache(packages_distributions)
