import time
from typing import Any

import click

from ._options import append_option, output_options, score_options, source_options
from ._printing import count, print_closing
from ._startup import importing


@click.command("score")
@output_options
@append_option
@score_options
@source_options
def command(
    stack: dict[str, Any], scoring: dict[str, Any], append: bool, output: dict[str, Any]
) -> None:
    """Score frames and write the results to a Zarr store.

    SOURCE is a file, folder, glob or URL. Several make one sensor; NAME=SOURCE names sensors.

    The same command carries on after a run that was stopped. With other metrics, it adds those.
    """
    with importing():
        from ..store import score_archive

    start = time.perf_counter()
    frames = score_archive(stack.pop("source"), reading=stack, append=append, **output, **scoring)
    print_closing("Scored", frames, time.perf_counter() - start, output)
    _print_defects(output)


def _print_defects(output: dict[str, Any]) -> None:
    from ..store import describe

    ds = describe(output["path"], output["storage_options"]).dataset
    if "n_defects" not in ds:
        return
    found = ds.n_defects.sum([dim for dim in ds.n_defects.dims if dim not in ("sensor", "frame")])
    if most := int(found.max()):
        click.echo(
            f"Left out up to {count(most, 'defective pixel')} in each of "
            f"{count(int((found > 0).sum()), 'frame')}; --keep-defects scores them."
        )
