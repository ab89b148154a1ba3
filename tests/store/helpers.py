import errno

import dask.array as da
import numpy as np
import xarray as xr
from zarr.storage import LocalStore

CHUNKS = (7, 12, 1, 30, 5, 16, 9, 20)  # irregular, as between a video's keyframes


class Touch:
    """Shows each block to a hook, which changes no value and so is no part of its token."""

    def __init__(self, hook):
        self.hook = hook

    def __call__(self, block):
        if self.hook:
            self.hook(block)
        return block

    def __dask_tokenize__(self):
        return "touch"


def results(hook=None):
    """Return a lazy Dataset shaped like scores. `hook` sees each chunk as it is computed."""
    base = da.from_array(np.arange(600.0).reshape(2, 100, 3), (1, CHUNKS, 3))
    value = base.map_blocks(Touch(hook), name="value", meta=np.empty((0, 0, 0)))
    dims = ("sensor", "frame", "scale")
    source = np.array([[f"{sensor}/{i}.png" for i in range(100)] for sensor in "ab"], object)
    return xr.Dataset(
        {
            "value": (dims, value, {"units": "1"}),
            "count_": (dims[:2], value[..., 0].astype(np.int32) % 7),
        },
        {
            "sensor": ["a", "b"],
            "frame": range(100),
            "scale": [3, 5, 9],
            "source": (dims[:2], source),
        },
        {"parameters": "{}"},
    )


def assert_holds(store, ds):
    back = xr.open_zarr(store)
    assert back.attrs["atrxr_state"] == "finished"
    xr.testing.assert_equal(back.load(), ds.compute())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class FullDisk(LocalStore):
    """Takes `room` writes or deletions, and fails all that follow."""

    room = 0

    def _use(self):
        FullDisk.room -= 1
        if FullDisk.room < 0:
            raise OSError(errno.ENOSPC, "No space left on device")

    async def _set(self, *args, **kwargs):
        self._use()
        await super()._set(*args, **kwargs)

    async def delete_dir(self, prefix):
        self._use()
        await super().delete_dir(prefix)


def cut_short(tmp_path, prepare, attempt, step=1):
    """Yield stores in which `attempt` ran out of disk, at every `step`-th write in turn."""
    for room in range(0, 1000, step):
        path = tmp_path / f"{room}.zarr"
        prepare(path)
        FullDisk.room = room
        try:
            attempt(FullDisk(path))
        except OSError as error:
            assert error.errno == errno.ENOSPC
            yield path
        else:
            assert room > 10
            return
