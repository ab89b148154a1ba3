"""Reading single frames quickly, although a video must be decoded from a keyframe on."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import xarray as xr

from ..core.dims import swept_dims
from ..io.formats.video import THREADS
from ..results.origins import Origins
from .listing import Listing

AHEAD, MOST_PIXELS = 32, 2**24
Labels = Mapping[str, object]


class Reel:
    """A listing's frames, from a `stack` or else from their files.

    A step to a neighbour reads on in the same direction, so that the next steps decode nothing.
    """

    def __init__(self, listing: Listing, origins: Origins, stack: xr.Dataset | None) -> None:
        self.listing, self.origins, self.stack = listing, origins, stack
        self._held = xr.Dataset(coords={"frame": []})
        self._chosen: Labels = {}
        self._last = 0

    def frame(self, sensor: int, position: int, labels: Labels) -> xr.Dataset:
        """A stack of one frame, in memory. Of the `labels`, those of swept dimensions apply."""
        dims = () if self.stack is None else swept_dims(self.stack)
        swept = {dim: label for dim, label in labels.items() if dim in dims}
        chosen = swept | {"sensor": sensor}
        step, self._last, frame = position - self._last, position, self.listing.frames[position]
        if chosen != self._chosen or frame not in self._held.get_index("frame"):
            held = None
            if abs(step) == 1 and chosen == self._chosen:
                with suppress(OSError, ValueError, LookupError):  # another of them may be at fault
                    held = self._read(sensor, self._onward(sensor, position, step), swept)
            self._held = held or self._read(sensor, [position], swept)
            self._chosen = chosen
        return self._held.sel(frame=[frame])

    def _onward(self, sensor: int, position: int, step: int) -> list[int]:
        """The position, and those beyond it that are in the same file."""
        count = np.clip(MOST_PIXELS // self._held["image"][0, 0].size, 1, AHEAD)
        places = position + step * np.arange(count)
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
            return lazy.compute(scheduler="sync")
        finally:
            THREADS.reset(token)
