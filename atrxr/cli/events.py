from typing import Any

import click

from ._judging import clip_option
from ._options import cluster_options, source_options
from ._printing import print_skipped
from ._tables import WHERE, check_output, file_option, overwrite_option, print_table, save_table


@click.command("events")
@file_option
@overwrite_option
@clip_option
@cluster_options
@source_options
def command(stack: dict[str, Any], output: str | None, overwrite: bool, clip: str | None) -> None:
    """List the frozen frames, cuts, gain steps and blank frames of footage.

    SOURCE is as for `atrxr score`. Stills are footage with --clip folder.
    """
    from .. import open_stack
    from ..video.incidents import events, listed

    check_output(output, overwrite, stack.get("storage_options"))
    found = events(open_stack(**stack), clip=clip).compute()
    if output:
        save_table(listed(found, clip), output, overwrite, stack.get("storage_options"))
    else:
        print_table(listed(found, clip), ["event", *WHERE], "No events.")
    print_skipped(found)
