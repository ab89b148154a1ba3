"""Reading single frames quickly, although a video must be decoded from a keyframe on."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..core.dims import swept_dims
from ..io.formats.video import THREADS
from ..io.stack import as_stack
from ..results.origins import Origins
from .listing import Listing

AHEAD, MOST_PIXELS = 32, 2**24
NEAR = np.array([0, 1, -1, 2, -2, 3, -3])
Labels = Mapping[str, object]


class Reel:
    """A listing's frames, from a `stack` or else from their files.

    A jump also reads the nearest frames, and a step beyond those reads on in its direction, so
    that most steps decode nothing.
    """

    def __init__(self, listing: Listing, origins: Origins, stack: xr.Dataset | None) -> None:
        self.listing, self.origins, self.stack = listing, origins, stack
        self._held = xr.Dataset(coords={"frame": []})
        self._chosen: Labels = {}
        self._last = 0

    def frame(self, sensor: int, position: int, labels: Labels) -> xr.Dataset:
        """One frame as `as_stack` gives it, in memory. Of the `labels`, the swept apply."""
        dims = () if self.stack is None else swept_dims(self.stack)
        swept = {dim: label for dim, label in labels.items() if dim in dims}
        chosen = swept | {"sensor": sensor}
        step, self._last, frame = position - self._last, position, self.listing.frames[position]
        if chosen != self._chosen or frame not in self._held.get_index("frame"):
            held, is_step = None, abs(step) == 1 and chosen == self._chosen
            offsets = step * np.arange(AHEAD) if is_step else NEAR
            if len(places := self._in_same_file(sensor, position, offsets)) > 1:
                with suppress(OSError, ValueError, LookupError):  # another of them may be at fault
                    held = self._read(sensor, places, swept)
            self._held = held or self._read(sensor, [position], swept)
            self._chosen = chosen
        at = self._held.get_index("frame").get_loc(frame)
        return self._held.isel(frame=slice(at, at + 1))

    def _in_same_file(self, sensor: int, position: int, offsets: NDArray[np.int_]) -> list[int]:
        """The positions at these offsets, from 0 on, as far as memory allows."""
        if "image" not in self._held or "source" not in self.listing.results.variables:
            return [position]
        places = position + offsets[: max(MOST_PIXELS // self._held["image"][0, 0].size, 1)]
        places = places[(places >= 0) & (places < self.listing.length(sensor))]
        files = self.listing.results["source"].isel(sensor=sensor, frame=places).values
        return sorted(places[files == files[0]])

    def _read(self, sensor: int, positions: list[int], swept: Labels) -> xr.Dataset:
        name, frames = self.listing.sensors[sensor], self.listing.frames[positions]
        if self.stack is None:
            lazy = self.origins.stack(name, frames)
        else:
            lazy = self.stack.sel({**swept, "sensor": [name], "frame": frames})
        token = THREADS.set(0)
        try:
            return as_stack(lazy).compute(scheduler="sync")
        finally:
            THREADS.reset(token)
