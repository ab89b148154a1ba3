"""Computing a lazy result a run of frames at a time."""

from collections.abc import Iterator
from contextlib import nullcontext

import xarray as xr

from ..core.progress import progress
from .abreast import LANE, computed

FEWEST, MOST = 256, 4096  # frames in a batch
MOST_BYTES = 2**23


def batches(ds: xr.Dataset, title: str) -> Iterator[tuple[slice, xr.Dataset]]:
    """Each run of frames with its computed part of `ds`, cut between chunks and with progress."""
    total, start, stop = ds.sizes["frame"], 0, 0
    length = min(max(total // 50, FEWEST), MOST, MOST_BYTES * total // max(ds.nbytes, 1))
    chunks = next((v.chunksizes["frame"] for v in ds.values() if "frame" in v.chunksizes), None)
    silent = nullcontext(lambda count: None)  # the first of jobs abreast shows the progress of all
    with silent if LANE.get().number else progress(title, total, "frames") as advance:
        for size in chunks or [1] * total:
            stop += size
            if stop - start >= length or stop == total:
                yield slice(start, stop), computed(ds.isel(frame=slice(start, stop)))
                advance(stop - start)
                start = stop
