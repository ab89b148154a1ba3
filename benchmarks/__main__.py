"""Run the benchmarks, each area in a fresh process, and print each figure beside its target."""

import click

from . import _page
from ._running import AREAS, SCRIPTS, failures_of_runs, failures_of_trials


@click.command(help=__doc__)
@click.argument("areas", nargs=-1, type=click.Choice(AREAS + SCRIPTS))
@click.option("--write", is_flag=True, help="Measure only what docs/benchmarks.md shows; renew it.")
@click.option("--trial", is_flag=True, help="See that each area and _script runs, on tiny inputs.")
def main(areas: tuple[str, ...], write: bool, trial: bool) -> None:
    if write and trial:
        raise click.UsageError("A trial's figures mean nothing; leave out --write or --trial.")
    if not trial and (scripts := [name for name in areas if name in SCRIPTS]):
        raise click.UsageError(f"Run that script as `python -m benchmarks.{scripts[0]}`.")
    if trial:
        failed = list(failures_of_trials(areas or AREAS + SCRIPTS))
    else:
        failed = list(failures_of_runs(areas or (_page.AREAS if write else AREAS), write))
    if failed:
        raise click.ClickException(f"These failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
