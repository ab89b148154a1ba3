import time
from contextlib import suppress
from typing import Any

import click

from ._judging import detector_format_option
from ._options import storage_option


@click.command("view")
@click.argument("store")
@click.option(
    "-o",
    "--output",
    default="selection.csv",
    show_default=True,
    metavar="FILE",
    help="Where to save selected frames. If it exists, a number is added to the name.",
)
@click.option("--detector", metavar="PATH", help="A file or folder of detections to draw.")
@click.option("--threshold", type=float, help="The score that those must exceed.")
@detector_format_option
@click.option("--box-origin", type=click.IntRange(0, 1), help="Their number for the first pixel.")
@click.option("--frame-origin", type=click.IntRange(0, 1), help="And for the first frame.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="[default: a free one]")
@storage_option
def command(store: str, detector_format: str | None, **options: Any) -> None:
    """Look through a store's frames in a browser, and select some."""
    from .. import view

    viewer = view(store, format=detector_format, **options)
    with viewer, suppress(KeyboardInterrupt):
        tunnel = f"ssh -L {viewer.port}:127.0.0.1:{viewer.port} THIS_MACHINE"
        click.echo(f"Open {viewer.url}\nFrom another machine, first run: {tunnel}\nCtrl-C stops.")
        while True:
            time.sleep(3600)
    if viewer.unsaved:
        viewer.save()
