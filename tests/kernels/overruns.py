"""Kernels that go one element too far. Run as a module, it prints how each ends."""

import json
import multiprocessing
import resource

import numba
import numpy as np

from atrxr.kernels.simd import LANES, load, pointer, store, total

from . import guard_pages

SIZE = 45


@numba.njit
def reads_its_argument(array, index):
    return total(load(array, index))


@numba.njit
def writes_its_own_array(_, index):
    own = np.empty(SIZE, np.uint8)
    store(own, index, 1)
    return own


@numba.njit
def reads_what_it_freed(array, index):
    return pointer(array.copy(), 0)[index]


def exit_code(kernel, side, index):
    kernel.compile((numba.uint8[::1], numba.int64))
    guard_pages.guard(side)
    arguments = np.ones(SIZE, np.uint8), index
    child = multiprocessing.get_context("fork").Process(target=kernel, args=arguments)
    child.start()
    child.join()
    return child.exitcode


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    guard_pages.install()
    last = SIZE - LANES
    within, beyond = [("before", 0), ("after", last)], [("before", -1), ("after", last + 1)]
    kernels = reads_its_argument, writes_its_own_array
    ends = {
        "within": [exit_code(kernel, *place) for kernel in kernels for place in within],
        "beyond": [exit_code(kernel, *place) for kernel in kernels for place in beyond],
        "freed": exit_code(reads_what_it_freed, "after", 0),
    }
    print(json.dumps(ends))
