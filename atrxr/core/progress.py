"""The progress bar that long jobs share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .terminal import printable


@contextmanager
def progress(title: str, total: int, unit: str, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar on standard error, or is silent off a terminal."""
    if not sys.stderr.isatty():
        yield lambda count: None
        return

    from rich import console, text
    from rich import progress as bars

    class Rate(bars.ProgressColumn):
        def render(self, task: bars.Task) -> text.Text:
            return text.Text(f"{task.speed:,.0f} {unit}/s" if task.speed else "")

    columns = bars.BarColumn(), bars.MofNCompleteColumn(), Rate()
    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        *columns,
        bars.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        transient=True,
        speed_estimate_period=600,
    ) as bar:
        task = bar.add_task(printable(title), total=total, completed=done)
        yield lambda count: bar.advance(task, count)
