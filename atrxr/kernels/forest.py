"""Union-find: sets as trees, in which each node notes its parent and a root is its own."""

from .forms import Memory
from .jit import helper


@helper
def find_root(parent: Memory, node: int) -> int:
    """The root of a node's tree. This halves the path to it."""
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@helper
def join(parent: Memory, a: int, b: int) -> bool:
    """Unite two sets under the lower root, and say whether they were apart."""
    a, b = find_root(parent, a), find_root(parent, b)
    parent[max(a, b)] = min(a, b)
    return a != b
