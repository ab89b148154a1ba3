"""The attributes that tell any reader which of a store's arrays lack values."""

import json
from typing import Any

import xarray as xr

from .layout import METADATA
from .location import Location
from .record import FORMAT, Record

UNFINISHED = "atrxr_unfinished"  # its value is the store's name


def lacking(record: Record) -> set[str]:
    """Return the arrays that lack values. `status` is written with the first of the others."""
    names = record.unfinished()
    return names | {"status"} if record.recipe and len(names) == len(record.graphs) else names


def marked(ds: xr.Dataset, names: set[str], location: Location) -> xr.Dataset:
    """Return a result whose named variables say that they are unfinished."""
    ds = ds.copy()
    for name in names & ds.variables.keys():
        ds.variables[name].attrs[UNFINISHED] = location.name
    return ds


def mark(location: Location, names: set[str], finished: bool) -> None:
    """Mark the named arrays of a store as unfinished and no others, and then the store itself."""
    root = _load(location, METADATA)
    members = root["consolidated_metadata"]["metadata"]
    changed = {}
    for name, member in members.items():
        if (UNFINISHED in member.get("attributes", {})) != (name in names):
            # The array's own metadata may be ahead of the copy, or gone, if a run was cut short.
            own = json.loads(location.get(f"{name}/{METADATA}") or json.dumps(member))
            for node in own, member:
                node.setdefault("attributes", {}).pop(UNFINISHED, None)
                node["attributes"] |= {UNFINISHED: location.name} if name in names else {}
            changed[f"{name}/{METADATA}"] = json.dumps(own).encode()
    location.put_all(changed)
    state = "finished" if finished else "unfinished"
    root["attributes"] |= {"atrxr_state": state, "atrxr_format": FORMAT}
    location.put(METADATA, json.dumps(root).encode())


def _load(location: Location, key: str) -> dict[str, Any]:
    if (content := location.get(key)) is None:
        raise FileNotFoundError(f"{location} has lost its {key}; use --overwrite")
    return json.loads(content)
