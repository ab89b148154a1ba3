"""What the OME-XML of a TIFF says about its channels, depth and timing."""

from typing import NamedTuple
from xml.etree import ElementTree

# The schema's UnitsTime: the second with each SI prefix, by its power of ten, and three more.
POWERS = {"Y": 24, "Z": 21, "E": 18, "P": 15, "T": 12, "G": 9, "M": 6, "k": 3, "h": 2, "da": 1}
POWERS |= {"": 0, "d": -1, "c": -2, "m": -3, "µ": -6, "n": -9, "p": -12, "f": -15, "a": -18}
POWERS |= {"z": -21, "y": -24, "μ": -6, "u": -6}  # the last two are how µ is often typed
SECONDS = {f"{prefix}s": float(f"1e{power}") for prefix, power in POWERS.items()}
SECONDS |= {"min": 60, "h": 3600, "d": 86400}


class Ome(NamedTuple):
    names: tuple[str, ...] = ()  # of the channels that have one
    has_channels: bool = False  # more than one
    bits: int | None = None
    interval: float | None = None  # seconds between frames; 0 if their unit is unknown


def parse(text: str | None) -> Ome:
    if not text:
        return Ome()
    try:
        images = ElementTree.fromstring(text.strip()).findall("{*}Image/{*}Pixels")
    except ElementTree.ParseError as error:
        raise ValueError(f"its OME metadata is not valid XML ({error}); save it again") from None
    channels = (channel for image in images for channel in image.findall("{*}Channel"))
    bits = [int(stated) for image in images if (stated := image.get("SignificantBits"))]
    intervals = (
        float(step) * SECONDS.get(image.get("TimeIncrementUnit", "s"), 0)
        for image in images
        if (step := image.get("TimeIncrement"))
    )
    return Ome(
        tuple(name for channel in channels if (name := channel.get("Name"))),
        any(int(image.get("SizeC", 1)) > 1 for image in images),
        max(bits, default=None),
        next(intervals, None),
    )
