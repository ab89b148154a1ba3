"""What the figures share."""

from matplotlib.axes import Axes

from ..core.terminal import printable


def new_axes() -> Axes:
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def plain(text: object) -> str:
    """Users' text, safe from being typeset as mathematics, and from warnings that print it."""
    return printable(str(text)).replace("$", r"\$")
