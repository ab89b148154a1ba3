"""Print how often `worst_slices` errs or finds: ``python -m benchmarks._slices [RUNS]``."""

import sys

import numpy as np

from atrxr.evaluation import worst_slices
from tests.evaluation.footage import footage

from .harness import sized

CLIPS = sized((8, 20, 60), (8, 9))
PLANTED = {  # by the words that a slice must hold to count as found
    "px": lambda ds: (2 * (ds.target_area < 12**2), 0),
    "Person": lambda ds: (2 * ((ds.target_area < 12**2) & (ds.target_class == "Person")), 0),
    "scr": lambda ds: (2 * (ds.scr < 1.2), 0),
    "night": lambda ds: (0, 2 * (ds.night & (ds.altitude >= 100))),
}
random = np.random.default_rng(0)


def reports(runs: int, words: str, clips: int, **settings) -> int:
    made = (footage(random, clips, **settings) for _ in range(runs))
    found = (worst_slices(each, resamples=199, seed=n, most=2) for n, each in enumerate(made))
    return sum(any(words in each for each in table["slice"]) for table in found)


def main(runs: int) -> None:
    nulls = [{"miss_rate": rate} for rate in (0.03, 0.3, 0.95)] + [{"spread": 0}, {"spread": 3}]
    nulls += [{"shuffle": "frame"}, {"shuffle": "target"}]
    false = [reports(runs, "", clips, **settings) for settings in nulls for clips in CLIPS]
    print(f"Without a bad slice, {sum(false)} of {runs * len(false)} runs report one", flush=True)
    for words, planted in PLANTED.items():
        settings = {"planted": planted, "miss_rate": 0.15, "spread": 0.7}
        found = (f"{reports(runs, words, clips, **settings)} on {clips}" for clips in CLIPS[1:])
        print(f"{words}: of {runs} runs, found by {' and '.join(found)} clips", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else sized(10, 1))
