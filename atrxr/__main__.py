"""The `atrxr` program. Only this owns its process: `atrxr.cli.main` may run inside another's."""

import atexit
import gc
import logging
import os
import sys

from .cli import main


def run() -> None:
    _spare_modules()
    logging.getLogger("tifffile").addHandler(logging.NullHandler())  # its faults become our errors
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Arrow's own keeps freed memory
    main()


def _spare_modules() -> None:
    """Keep the garbage collector from going over imported modules again and again, and at exit."""
    modules = 0

    def freeze_after_imports(phase: str, _: object) -> None:
        nonlocal modules
        if phase == "stop" and modules != len(sys.modules):
            modules = len(sys.modules)
            gc.freeze()

    gc.callbacks.append(freeze_after_imports)
    atexit.register(gc.freeze)


if __name__ == "__main__":
    run()
