"""Compiling every kernel before its first use.

`signatures.txt` has a line for each kernel and each set of argument types that it is called with.
The tests write that file, and fail on any call that it lacks.
"""

import os
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

from numba import types

from .jit import KERNELS

SIGNATURES = Path(__file__).with_name("signatures.txt")


def listed() -> list[str]:
    """The lines of `signatures.txt`."""
    return SIGNATURES.read_text("utf-8").splitlines()


def reached() -> list[str]:
    """A line for each signature that this process has compiled or loaded."""
    return sorted(
        f"{name} {spelt(signature)}"
        for name, kernel in KERNELS.items()
        for signature in kernel.signatures
    )


def spelt(signature: Iterable[types.Type]) -> str:
    """Types as numba's signatures spell them. Odd arrays stand out, and are best avoided."""
    return ", ".join(map(_spelt, signature))


def parsed(line: str) -> tuple[str, tuple[types.Type, ...]]:
    """The name and the signature in a line. The kernel's module is imported."""
    name, _, arguments = line.partition(" ")
    names = vars(import_module(name.partition(":")[0])) | vars(types)
    return name, eval(f"({arguments},)", names)


def compile_all(processes: int) -> str:
    """Bring all that is `listed` into the cache on disk, and return the folder that holds it."""
    modules = defaultdict(list)  # whose kernels share helpers, which a process compiles once
    for line in listed():
        modules[line.partition(":")[0]].append(line)
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        return os.path.commonpath(list(pool.map(_compile, modules.values())))


def _compile(lines: list[str]) -> str:
    for line in lines:
        name, signature = parsed(line)
        kernel = KERNELS[name]
        kernel.compile(signature)
        if kernel.stats.cache_misses and not os.access(kernel.stats.cache_path, os.W_OK):
            raise PermissionError(
                f"cannot write to {kernel.stats.cache_path}; run this as the install's owner, "
                "or set NUMBA_CACHE_DIR to a folder that can be written"
            )
    return kernel.stats.cache_path


def _spelt(kind: types.Type) -> str:
    if isinstance(kind, types.NamedTuple | types.NamedUniTuple):
        return f"BaseTuple.from_types([{spelt(kind.types)}], {kind.instance_class.__name__})"
    if isinstance(kind, types.Tuple | types.UniTuple):
        return f"BaseTuple.from_types([{spelt(kind.types)}], None)"
    if isinstance(kind, types.Array) and kind.mutable and kind.layout == "C":
        return f"{_spelt(kind.dtype)}[{':, ' * (kind.ndim - 1)}::1]"
    return "boolean" if kind == types.boolean else repr(kind)
