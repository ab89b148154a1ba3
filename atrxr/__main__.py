"""The `atrxr` program. Only this owns its process: `atrxr.cli.main` may run inside another's."""

import atexit
import gc
import logging
import os

from .cli import main
from .cli._startup import OWN_PROCESS


def run() -> None:
    atexit.register(gc.freeze)  # spares the exit a collection over every module
    logging.getLogger("tifffile").addHandler(logging.NullHandler())  # its faults become our errors
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Arrow's own keeps freed memory
    main(obj=OWN_PROCESS)


if __name__ == "__main__":
    run()
