"""What several commands print."""

from typing import TYPE_CHECKING, Any

import click

from ..core.terminal import printable

if TYPE_CHECKING:
    import xarray as xr

MOST_LISTED = 20


def count(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 frame" or "1,200 frames"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def frame_count(ds: "xr.Dataset | xr.DataArray") -> int:
    """Return the number of frames that exist, over all sensors."""
    return int(((ds.height > 0) | (ds.coords.get("source", "") != "")).sum())


def print_closing(verb: str, frames: int, seconds: float, output: dict[str, Any]) -> None:
    """Say what a run has done, and which frames of its store were skipped."""
    from ..store import describe

    summary = describe(output["path"], output["storage_options"])
    if frames:
        speed = f"in {seconds:.1f} s ({frames / seconds:,.1f} a second)"
        click.echo(f"{verb} {count(frames, 'frame')} {speed}: {summary.name}")
    print_skipped(summary.dataset)


def print_skipped(ds: "xr.Dataset") -> None:
    """List the files that have unreadable frames."""
    if "status" not in ds.variables or "source" not in ds.variables:
        return
    unreadable = (ds.status == 1).values
    if unreadable.any():
        files = list(dict.fromkeys(ds.source.broadcast_like(ds.status).values[unreadable]))
        frames = count(int(unreadable.sum()), "unreadable frame")
        click.echo(f"Skipped {frames} in {count(len(files), 'file')}:")
        for file in files[:MOST_LISTED]:
            click.echo(f"  {printable(file)}")
        if len(files) > MOST_LISTED:
            click.echo("  ... and the others that have status 1 in the store")
