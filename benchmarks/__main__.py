"""Run the benchmarks, each area in a fresh process, and print each figure beside its target."""

import os
import traceback
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import click

from . import _page
from .harness import TRIAL, MissingDataError, measure

AREAS = [*_page.AREAS, "faults", "shapes", "splitting"]


@click.command(help=__doc__)
@click.argument("areas", nargs=-1, type=click.Choice(AREAS))
@click.option("--write", is_flag=True, help="Measure only what docs/benchmarks.md shows; renew it.")
@click.option("--trial", is_flag=True, help="Use tiny inputs, to see that the code still runs.")
def main(areas: tuple[str, ...], write: bool, trial: bool) -> None:
    if write and trial:
        raise click.UsageError("A trial's figures mean nothing; leave out --write or --trial.")
    if trial:
        os.environ[TRIAL] = "1"
    parts, failed = ["figures"] if write else ["figures", "checks"], []
    for area in areas or (_page.AREAS if write else AREAS):
        print(f"\n{area}", flush=True)
        try:
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                rows = fresh.submit(measure, area, parts).result()
            if write and rows:
                _page.renew(area, rows)
        except MissingDataError as reason:
            print(f"skipped: {reason}")
        except Exception:
            traceback.print_exc()
            failed.append(area)
    if failed:
        raise click.ClickException(f"These areas failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
