"""Starting quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import click

OWN_PROCESS = object()  # the context's `obj` where the command is the whole program


@contextmanager
def importing() -> Iterator[None]:
    """In our own process, keep the garbage collector from modules, as they load and ever after."""
    if click.get_current_context().obj is not OWN_PROCESS:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
