"""Only `atrxr.private` uses what other libraries do not document."""

import ast
import re
from pathlib import Path

import pytest

import atrxr

ROOT = Path(atrxr.__file__).parent
LIBRARIES = r"(numba|dask|distributed|zarr|xarray|scipy)\b"
INNER = (
    r"(numba|dask|zarr|xarray)\.core\b|numba\.(np|cpython|misc)\b|dask\.array\.(core|overlap)\b"
    r"|xarray\.(conventions|coding|namedarray|structure|backends\.[a-z])|.*\._[a-z]"
)
# Their homes look private, but numba's guide to extensions and dask's reference document them.
DOCUMENTED = {
    "numba.core.cgutils",
    "dask.array.core.normalize_chunks",
    "dask.array.overlap.overlap",
    "dask.array.overlap.trim_overlap",
}
NAMED_TUPLE = {"_asdict", "_fields", "_make", "_replace"}
FSSPEC_ASYNC = {"_find", "_info", "_pipe_file", "_rm_file"}  # fsspec marks its coroutines so
ALIASES = {"xr": "xarray", "da": "dask.array"}


def names_in(tree):
    """Yield the dotted names that a module imports or spells out."""
    stems = {node.value for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute) and node not in stems:
            first, _, rest = ast.unparse(node).partition(".")
            if re.fullmatch(r"[\w.]+", rest):
                yield f"{ALIASES.get(first, first)}.{rest}"


def private_uses(source):
    tree = ast.parse(source)
    inner = {name for name in names_in(tree) if re.match(f"(?={LIBRARIES})({INNER})", name)}
    own = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    attributes = {
        node.attr
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self"
    }
    underscored = {name for name in attributes if re.match("_[a-z]", name)}
    return (inner - DOCUMENTED) | (underscored - own - NAMED_TUPLE - FSSPEC_ASYNC)


def test_no_other_module_uses_private_parts():
    outside = (path for path in ROOT.rglob("*.py") if path.parent != ROOT / "private")
    uses = {str(path.relative_to(ROOT)): private_uses(path.read_bytes()) for path in outside}
    assert {path: names for path, names in uses.items() if names} == {}


@pytest.mark.parametrize(
    "source",
    [
        "from zarr.core.sync import sync",
        "from dask import _task_spec",
        "import xarray.backends.zarr",
        "xr.core.indexing.LazilyIndexedArray(a)",
        "array.variable._in_memory",
    ],
)
def test_private_parts_would_be_seen(source):
    assert private_uses(source)
