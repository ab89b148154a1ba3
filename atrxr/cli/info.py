from typing import Any

import click

from ._options import storage_option
from ._printing import count, print_skipped


@click.command("info")
@click.argument("store")
@storage_option
def command(store: str, storage_options: dict[str, Any] | None) -> None:
    """Show what a store holds and how far it is."""
    from ..core.dims import frames_that_exist
    from ..store import describe
    from ..store.marks import UNFINISHED

    summary = describe(store, storage_options)
    ds = summary.dataset
    if summary.finished:
        click.echo(f"{summary.name}: finished")
    else:
        share = 100 * summary.blocks_done // max(summary.blocks, 1)
        blocks = f"{summary.blocks_done:,} of {count(summary.blocks, 'block')}"
        click.echo(f"{summary.name}: unfinished, {share}% written ({blocks})")
        click.echo("The command that began it carries on with it.")
    if not ds.attrs:
        return
    click.echo(f"Written by: atrxr {ds.attrs['atrxr_version']}, format {ds.attrs['atrxr_format']}")
    click.echo("Dimensions: " + ", ".join(f"{dim} {size:,}" for dim, size in ds.sizes.items()))
    if "height" in ds.coords and "sensor" in ds.height.dims:
        exists = frames_that_exist(ds).variable
        lengths = exists.sum([dim for dim in exists.dims if dim != "sensor"]).values.tolist()
        sizes = zip(ds.sensor.values, lengths, strict=True)
        click.echo("Sensors:    " + ", ".join(f"{s} ({count(n, 'frame')})" for s, n in sizes))
    if "scale" in ds.coords:
        click.echo("Scales:     " + ", ".join(map(str, ds.scale.values.ravel())))
    for key in ("reading", "parameters"):
        if ds.attrs.get(key, "{}") != "{}":
            click.echo(f"{key.capitalize() + ':':11} {ds.attrs[key]}")
    click.echo("Variables:")
    width = max((len(str(name)) for name in ds.data_vars), default=0)
    for name, variable in ds.data_vars.items():
        dims, title = ", ".join(map(str, variable.dims)), variable.attrs.get("long_name", "")
        state = " [unfinished]" * (UNFINISHED in variable.attrs)
        click.echo(f"  {name:{width}}  {variable.dtype} ({dims})  {title}{state}".rstrip())
    print_skipped(ds)
