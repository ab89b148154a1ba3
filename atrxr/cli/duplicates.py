from typing import Any

import click

from ._judging import clip_option
from ._options import cluster_options, source_options
from ._tables import WHERE, check_output, file_option, overwrite_option, print_table, save_table

SHOWN = [*WHERE[:4], *(f"other_{name}" for name in WHERE[:4]), "share", "similarity"]


@click.command("duplicates")
@file_option
@overwrite_option
@click.option("--groups", is_flag=True, help="Save each frame's group instead of the pairs.")
@click.option("--similarity", default=0.8, show_default=True, help="The least, from 0.5 to 1.")
@clip_option
@cluster_options
@source_options
def command(
    stack: dict[str, Any], output: str | None, overwrite: bool, groups: bool, **options: Any
) -> None:
    """List the clips and stills that are near copies of others, in whole or in part.

    SOURCE is as for `atrxr score`.
    """
    from .. import open_stack, video

    if groups and not output:
        raise ValueError("--groups needs a file to save them in; give -o")
    check_output(output, overwrite, stack.get("storage_options"))
    found = video.duplicates(open_stack(**stack), **options)
    if output:
        table = found.group if groups else found.clips
        save_table(table, output, overwrite, stack.get("storage_options"))
    else:
        print_table(found.clips, SHOWN, "No clips overlap.")
