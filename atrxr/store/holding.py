"""Finding the objects that a dask graph holds."""

import gc
from collections.abc import Callable, Iterator
from types import FunctionType, ModuleType

import numpy as np


def held_by(root: object, is_leaf: Callable[[object], bool] = lambda _: False) -> Iterator[object]:
    """Yield all that can be reached from `root`, other than through modules, classes and leaves."""
    seen, stack = {}, [root]
    while stack:
        item = stack.pop()
        if id(item) not in seen and not isinstance(item, type | ModuleType):
            seen[id(item)] = item
            yield item
            if is_leaf(item):
                continue
            if isinstance(item, FunctionType):
                stack += item.__closure__, item.__defaults__, item.__kwdefaults__
            elif isinstance(item, np.ndarray):  # whose objects the collector does not follow
                columns = [item[name] for name in item.dtype.names] if item.dtype.names else [item]
                stack += (held for c in columns if c.dtype == object for held in c.flat)
            else:
                stack += gc.get_referents(item)
