"""What a user's function computes, in a form that gives dask the same token in every run.

A pickle will not do. That of a notebook's function holds the name of a temporary file, and that of
an imported one only its name, so that an edited metric would resume the old one's store.

All that the function can reach is digested instead: code, globals, closures, classes, objects, and
the attributes of the user's modules that any of this names. An installed library counts by its
version. What cannot be followed gives a fingerprint that never comes again.
"""

import copyreg
import dis
import hashlib
import os
import threading
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from importlib.util import resolve_name
from types import CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
from dask.tokenize import tokenize

from .origins import compiled, library_name, release

ATOMS = {type(None), bool, int, float, complex, str, bytes, type(...)}
LOCKS = type(threading.Lock()), type(threading.RLock())
ARRAY_LIBRARIES = "pandas", "xarray", "dask"
# What Python and its decorators note on a class, beside what it computes.
BOOKKEEPING = {
    "__dict__", "__weakref__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl",
    "__annotations__", "__annotate_func__", "__annotations_cache__", "__orig_bases__",
    "__dataclass_fields__", "__dataclass_params__",
}  # fmt: skip
# Code that uses one of these may reach any global or attribute, or depends on files or settings.
LOOKUPS = {"getattr", "attrgetter", "methodcaller", "vars", "globals", "__dict__"}
BLIND = {"eval", "exec", "__import__", "import_module"}
READERS = {"open", "load", "loadtxt", "genfromtxt", "fromfile", "memmap", "imread", "loadmat"}
READERS |= {"read_text", "read_bytes", "read_csv", "open_dataset", "open_dataarray"}
SETTINGS = {"environ", "getenv"}


class Unprovable(Exception):
    """Something in reach may differ in another run without showing it."""


def fingerprint(value: object) -> object:
    """Return what stands for a function, a detector or any other argument in a dask token."""
    if type(value) in ATOMS:
        return value
    try:
        return _Reach().digest(value)
    except Exception:  # each object that cannot be taken apart has an error of its own
        return uuid.uuid4().hex


@dataclass(frozen=True)
class Fingerprinted:
    """A user's function, which dask knows by its fingerprint."""

    function: Callable[..., object]

    def __call__(self, *args: object) -> object:
        return self.function(*args)

    def __dask_tokenize__(self) -> object:
        return fingerprint(self.function)


class _Reach:
    """A walk over all that a value can reach."""

    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self.seen: dict[int, tuple[int, object]] = {}  # it keeps them alive, so no id is reused
        self.names: set[str] = set()  # of the globals and attributes in the user's code
        self.texts: set[str] = set()
        self.namespaces: dict[int, dict[str, Any]] = {}  # the globals of the user's code
        self.modules: list[ModuleType] = []  # the user's, where they are held as values

    def digest(self, value: object) -> str:
        self.add(value)
        done: set[tuple[int, str]] = set()
        while left := [(id(s), n, s[n]) for s, n in self._attributes() if (id(s), n) not in done]:
            done.update(each[:2] for each in left)
            self.add([each[1:] for each in left])
        if self.names & SETTINGS:
            self.add(sorted(item for item in os.environ.items() if item[0] in self.texts))
        if self.names & READERS:
            self.add(self._files())
        return self.hash.hexdigest()

    def add(self, value: object) -> None:
        kind = type(value)
        if kind in ATOMS:
            if isinstance(value, str):
                self.texts.add(value)
            self.hash.update(f"{value!a},".encode())
        elif id(value) in self.seen:
            self.hash.update(f"#{self.seen[id(value)][0]},".encode())
        else:
            if kind not in (tuple, frozenset, CodeType):  # the compiler shares these as it likes
                self.seen[id(value)] = len(self.seen), value
            self.hash.update(f"{kind.__name__}(".encode())
            for part in self._parts(value):
                self.add(part)
            self.hash.update(b")")

    def _parts(self, value: Any) -> Any:
        """Return the things that a value consists of."""
        kind = type(value)
        if kind in (list, tuple):
            return value
        if kind in (dict, MappingProxyType):
            return list(value.items())
        if kind in (set, frozenset):
            return sorted(value, key=repr)
        if kind is CodeType:
            shape = value.co_argcount, value.co_kwonlyargcount, value.co_varnames
            return value.co_code, value.co_exceptiontable, value.co_names, value.co_consts, shape
        if kind is FunctionType:
            return self._function(value)
        if kind is MethodType:
            return value.__func__, value.__self__
        if kind is CellType:
            return [value.cell_contents] if value != CellType() else []
        if isinstance(value, ModuleType):
            return self._module(value)
        if isinstance(value, type):
            return _class(value)
        return _object(value)

    def _function(self, function: FunctionType) -> Iterator[object]:
        module, code = function.__globals__.get("__name__"), function.__code__
        if version := release(module):
            yield module, code.co_qualname, version
            if "<locals>" not in code.co_qualname:  # else it may have been made from the user's
                return
        else:
            yield code
            self.namespaces[id(function.__globals__)] = function.__globals__
            yield from self._used(code, function.__globals__)
        yield function.__closure__, function.__defaults__, function.__kwdefaults__, vars(function)

    def _used(self, code: CodeType, scope: dict[str, Any]) -> Iterator[object]:
        """Yield the globals that code reads, and the modules that it imports."""
        self.names.update(code.co_names)
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for place, step in enumerate(steps):
            is_global = step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
            if step.argval == "import_module" or (is_global and step.argval in BLIND):
                raise Unprovable
            if is_global and step.argval in scope:
                yield step.argval, scope[step.argval]
            elif step.opname == "IMPORT_NAME":
                level, members = (each.argval for each in steps[place - 2 : place])
                name = resolve_name("." * level + step.argval, scope.get("__package__"))
                yield from _imported(name, members or ())
            elif isinstance(step.argval, CodeType):
                yield from self._used(step.argval, scope)

    def _module(self, module: ModuleType) -> tuple[object, ...]:
        if version := release(module.__name__):
            return module.__name__, version
        self.modules.append(module)
        return module.__name__, compiled(module.__name__)

    def _attributes(self) -> Iterator[tuple[dict[str, Any], str]]:
        """Yield the members of the user's modules that code or text in reach may mean."""
        scopes = [*map(vars, self.modules)]
        scopes += self.namespaces.values() if "globals" in self.names else []
        for scope in scopes:
            for name in sorted(scope):
                is_public = not name.startswith("__")
                if (
                    name in self.names
                    or name == "__getattr__"
                    or (is_public and self.names & LOOKUPS)
                ):
                    yield scope, name

    def _files(self) -> list[tuple[str, int, int]]:
        """Return the size and time of each file that text in reach names, here or by the code."""
        sources = [scope.get("__file__") for scope in self.namespaces.values()]
        folders = {os.getcwd(), *(os.path.dirname(source) for source in sources if source)}
        named = {os.path.join(folder, text) for folder in folders for text in self.texts}
        if not (files := sorted(filter(os.path.isfile, named - {*sources}))):
            raise Unprovable
        return [(file, os.path.getsize(file), os.stat(file).st_mtime_ns) for file in files]


def _imported(name: str, members: tuple[str, ...]) -> Iterator[object]:
    """Yield what an import statement inside a function gives. No library is loaded for it."""
    if version := release(name):
        yield name, version
    else:
        yield __import__(name, fromlist=members), import_module(name)


def _class(kind: type) -> tuple[object, ...]:
    if version := release(kind.__module__):
        return kind.__module__, kind.__qualname__, version
    members = {name: member for name, member in vars(kind).items() if name not in BOOKKEEPING}
    return kind.__qualname__, kind.__bases__, type(kind), members, compiled(kind.__module__)


def _object(value: Any) -> tuple[object, ...]:
    kind = type(value)
    if isinstance(value, staticmethod | classmethod):
        return kind, value.__func__
    if isinstance(value, property):
        return kind, value.fget, value.fset
    if isinstance(value, cached_property):
        return kind, value.func
    if isinstance(value, LOCKS):
        return ()
    if isinstance(value, os.PathLike) and release(kind.__module__):
        return (os.fspath(value),)
    if (
        kind in (np.ndarray, np.memmap) or isinstance(value, np.generic)
    ) and not value.dtype.hasobject:
        return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest()
    module = kind.__module__ if isinstance(kind.__module__, str) else "builtins"  # as in Cython
    if module.partition(".")[0] in ARRAY_LIBRARIES:
        return (tokenize(value, ensure_deterministic=True),)
    if release(module) and "__wrapped__" in (state := getattr(value, "__dict__", {})):
        # numba's functions and caches, whose state is what they have compiled or seen so far
        return kind, state["__wrapped__"], state.get("targetoptions"), state.get("otypes")
    for home in ("numpy", "scipy.special") if kind is np.ufunc else (module,):
        if name := library_name(value, home):
            return home, name, release(home)
    reduce = copyreg.dispatch_table.get(kind)
    parts = reduce(value) if reduce else value.__reduce_ex__(4)
    if not isinstance(parts, str):
        return kind, *(list(part) if isinstance(part, Iterator) else part for part in parts)
    home = getattr(value, "__module__", "")  # it is known by name, as compiled functions are
    if not (origin := release(home) or compiled(home)):
        raise Unprovable
    return home, parts, origin
