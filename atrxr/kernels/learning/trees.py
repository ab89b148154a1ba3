"""The sum of many decision trees."""

import numpy as np

from ..forms import Float32s, Float64s, Int32s
from ..jit import kernel


@kernel
def walk(
    rows: Float32s, trees: int, feature: Int32s, cut: Float32s, onward: Int32s, leaves: Float32s
) -> Float64s:
    """For each row, the sum of the leaves that it reaches from the first `trees` nodes.

    `onward` is a node's left child, which the right one follows. A leaf has a negative `feature`,
    and its `onward` is its row in `leaves`. Rows descend side by side, so their loads overlap.
    """
    sums = np.zeros((len(rows), leaves.shape[1]))
    nodes, owners = np.empty(32 * trees, np.uint32), np.empty(32 * trees, np.uint32)
    for start in range(0, len(rows), 32):
        walking = 0
        for root in range(trees):
            for row in range(start, min(start + 32, len(rows))):
                nodes[walking], owners[walking] = root, row
                walking += 1
        while walking:
            count, walking = walking, 0
            for i in range(count):
                node, owner = nodes[i], owners[i]
                if feature[node] < 0:
                    for k in range(leaves.shape[1]):
                        sums[owner, k] += leaves[onward[node], k]
                else:
                    nodes[walking] = onward[node] + (rows[owner, feature[node]] > cut[node])
                    owners[walking] = owner
                    walking += 1
    return sums
