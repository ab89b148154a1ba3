"""Writing results to Zarr, a block at a time, so that a run can be resumed and a store can grow.

Every run takes the same steps, which `writing.carry_out` holds together:

1. Make a `job`: the result, and all that tells it from another computation. `write` has only the
   dask graph and stamps of its `inputs`. `growing` makes the graph itself, from files.
2. Load the store's `record`, `compare` the job with it, and settle which `gaps` to try again.
   Whatever is refused is refused here, before anything is written.
3. Take the `lock`, and make or resize the arrays (`layout`), none of them `foreign`.
4. Fill in what is missing (`filling`): `batching` groups the blocks of the `grid` that lack the
   same, `graph` makes their tasks, and `run` or `cluster` runs them. The record notes each block.
5. Take away the `marks` that call arrays unfinished.

Readers get a `summary` of a store, and `whole` keeps an unfinished one from passing for a result.
Every read and write goes through a `location`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
