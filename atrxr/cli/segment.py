import time
from typing import Any

import click

from ._options import append_option, nested_option, output_options, source_options
from ._printing import print_closing


@click.command("segment")
@output_options
@append_option
@nested_option
@source_options
def command(stack: dict[str, Any], nested: bool, append: bool, output: dict[str, Any]) -> None:
    """Cut frames into regions and write their labels to a Zarr store.

    SOURCE is a file, folder, glob or URL. Several make one sensor; NAME=SOURCE names sensors.

    The same command carries on after a run that was stopped.
    """
    from ..store import segment_archive

    start = time.perf_counter()
    source = stack.pop("source")
    frames = segment_archive(source, reading=stack, append=append, nested=nested or None, **output)
    print_closing("Segmented", frames, time.perf_counter() - start, output)
