import click

from ._options import storage_option


@click.command("report")
@click.argument("store")
@click.option("-o", "--output", default="report.html", show_default=True, help="The page to write.")
@click.option("--by", metavar="METRIC", help="Rank frames by this.  [default: risk, or difficulty]")
@click.option("--scale", type=int, help="Rank frames at this scale.  [default: the smallest]")
@click.option("--clip", metavar="NAME", help="The coordinate that tells clips apart.")
@click.option("--overwrite", is_flag=True, help="Replace a file that is not a report.")
@storage_option
def command(
    store: str,
    output: str,
    by: str | None,
    scale: int | None,
    clip: str | None,
    overwrite: bool,
    storage_options: dict[str, object] | None,
) -> None:
    """Explain scores or an evaluation on one HTML page, with pictures."""
    from .. import report
    from ..io.files import redact

    report(
        store,
        output,
        by=by,
        scale=scale,
        clip=clip,
        overwrite=overwrite,
        storage_options=storage_options,
    )
    click.echo(f"Wrote {redact(output)}")
