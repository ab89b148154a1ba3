"""Zarr's event loop, and what its stores keep to themselves."""

from zarr.abc.store import Store
from zarr.core.sync import sync
from zarr.storage import MemoryStore, WrapperStore

__all__ = ["ensure_open", "memory_id", "sync", "unwrapped"]


def ensure_open(store: Store) -> None:
    """Open a store that was made without being opened, as a `ZipStore` must be."""
    sync(store._ensure_open())


def unwrapped(store: Store) -> Store:
    """Return the store inside any wrappers."""
    return unwrapped(store._store) if isinstance(store, WrapperStore) else store


def memory_id(store: MemoryStore) -> int:
    """Return a number that is the same for all stores over one dict."""
    return id(store._store_dict)
