"""VOT and OTB: one target, and one line for each frame."""

from collections.abc import Iterator

from .lines import numbers
from .rows import Row, around, around_runs, box


def read(text: str, origin: int) -> Iterator[Row]:
    """A line is a rectangle, a polygon or a mask, or NaN or a code where there is no box."""
    for frame, line in enumerate(text.strip().splitlines()):
        yield {"frame": frame}
        values = numbers(line.removeprefix("m").lower().replace("nan", "0"))
        if line.startswith("m") and len(values) > 4:
            x, y, width, height = _around_mask(*map(int, values))
        elif len(values) == 4:
            x, y, width, height = values
        elif len(values) > 4 and len(values) % 2 == 0:
            x, y, width, height = around(values[::2], values[1::2])
        elif len(values) == 1:
            continue
        else:
            raise ValueError(
                f"line {frame + 1} is not VOT's rectangle, polygon or mask: {line[:60]!r}"
            )
        if width or height:
            yield box(x - origin, y - origin, width, height, "") | {"frame": frame, "track": 1}


def _around_mask(x: int, y: int, width: int, _: int, *runs: int) -> tuple[float, ...]:
    """Runs go along the rows of a rectangle, and are in turn outside and inside the mask."""
    top, left, rows, columns = around_runs(runs, width)
    return x + left, y + top, columns, rows
