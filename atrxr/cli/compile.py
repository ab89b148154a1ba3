import time

import click

MOST_PROCESSES = 8  # each takes a few hundred megabytes, and more would wait for the longest kernel


@click.command("compile")
def command() -> None:
    """Compile all kernels ahead, for a container image or a cluster's install.

    They are for this kind of processor, unless NUMBA_CPU_NAME and NUMBA_CPU_FEATURES name another.
    They are kept in the install, or in NUMBA_CACHE_DIR, where any user can read them.
    """
    from dask.system import CPU_COUNT

    from ..kernels import ahead

    click.echo(f"Compiling {len(ahead.listed())} kernels, but for those that are there already...")
    start = time.perf_counter()
    folder = ahead.compile_all(min(CPU_COUNT, MOST_PROCESSES))
    click.echo(f"Done in {time.perf_counter() - start:.0f} s: {folder}")
