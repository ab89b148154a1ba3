import click

from ._options import repeated, storage_option
from ._printing import count
from ._values import assignments, items, literal


@click.command("export")
@click.argument("store")
@click.option(
    "-o", "--output", required=True, metavar="FILE", help="A .csv, .parquet or .nc file or URL."
)
@repeated("--variable", "variables", parse=items, metavar="NAME[,NAME]", help="Keep only these.")
@click.option("--hardest", type=int, metavar="K", help="Only the K hardest frames.")
@click.option("--easiest", type=int, metavar="K", help="Only the K easiest frames.")
@click.option("--balanced", type=int, metavar="K", help="Only K frames, spread over difficulty.")
@click.option(
    "--by", metavar="METRIC", help="Choose frames by this.  [default: risk, or difficulty]"
)
@click.option("--gap", type=int, help="Least distance between two chosen frames of one clip.")
@repeated(
    "--at",
    parse=lambda texts: {name: literal(value) for name, value in assignments(texts).items()},
    metavar="DIMENSION=LABEL",
    help="Choose frames at this label, such as scale=5 or sensor=lwir.",
)
@click.option("--overwrite", is_flag=True, help="Replace the file.")
@storage_option
def command(
    store: str,
    output: str,
    variables: list[str] | None,
    overwrite: bool,
    storage_options: dict[str, object] | None,
    at: dict[str, object] | None,
    by: str | None,
    gap: int | None,
    **counts: int | None,
) -> None:
    """Save a store, or a choice of its frames, as CSV, Parquet or NetCDF."""
    import atrxr

    from ..io.files import redact

    choices = {name: k for name, k in counts.items() if k is not None}
    if len(choices) > 1 or (not choices and (at or by or gap)):
        raise ValueError("give just one of --hardest, --easiest and --balanced to choose frames")
    results = atrxr.store.open_finished(store, storage_options)
    for name, k in choices.items():
        results = getattr(atrxr, name)(results, k, by=by, gap=gap, **at or {})
    rows = atrxr.export(
        results, output, variables, overwrite=overwrite, storage_options=storage_options
    )
    output = redact(output)
    click.echo(f"Wrote {count(rows, 'row')} to {output}" if rows else f"Wrote {output}")
