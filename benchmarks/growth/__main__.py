import sys

from . import findings

for each in findings(*sys.argv[1:]):
    print(*each.rows(), sep="\n", flush=True)
