import click

from ._options import storage_option


@click.command("report")
@click.argument("store")
@click.option("-o", "--output", default="report.html", show_default=True, help="The page to write.")
@click.option("--by", metavar="METRIC", help="Rank frames by this.  [default: risk, or difficulty]")
@click.option("--scale", type=int, help="Rank frames at this scale.  [default: the smallest]")
@click.option("--overwrite", is_flag=True, help="Replace a file that is not a report.")
@storage_option
def command(
    store: str,
    output: str,
    by: str | None,
    scale: int | None,
    overwrite: bool,
    storage_options: dict[str, object] | None,
) -> None:
    """Show a store's scores, and its hardest and easiest frames, on one HTML page."""
    from .. import report
    from ..io.files import redact

    report(store, output, by=by, scale=scale, overwrite=overwrite, storage_options=storage_options)
    click.echo(f"Wrote {redact(output)}")
