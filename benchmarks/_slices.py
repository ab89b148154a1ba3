"""Print how often `worst_slices` errs or finds: ``python -m benchmarks._slices [RUNS]``."""

import sys
import time

import numpy as np

from atrxr.evaluation import worst_slices
from tests.evaluation.footage import footage

CLIPS = 8, 20, 60, 300
PLANTED = {  # by the words that a slice must hold to count as found
    "px": lambda ds: (2 * (ds.target_area < 12**2), 0),
    "Person": lambda ds: (2 * ((ds.target_area < 12**2) & (ds.target_class == "Person")), 0),
    "scr": lambda ds: (2 * (ds.scr < 1.2), 0),
    "night": lambda ds: (0, 2 * (ds.night & (ds.altitude >= 100))),
}
random = np.random.default_rng(0)


def share(runs: int, words: str, clips: int, **settings) -> str:
    made = (footage(random, clips, **settings) for _ in range(runs))
    found = (worst_slices(each, resamples=199, seed=n, most=2) for n, each in enumerate(made))
    return f"{np.mean([any(words in each for each in table['slice']) for table in found]):.1%}"


def main(runs: int) -> None:
    print(f"Runs of {runs} that report a slice, with {CLIPS} clips")
    nulls = [{"miss_rate": rate} for rate in (0.03, 0.3, 0.95)] + [{"spread": 0}, {"spread": 3}]
    for settings in *nulls, {"shuffle": "frame"}, {"shuffle": "target"}:
        print(settings, *(share(runs, "", clips, **settings) for clips in CLIPS), flush=True)
    print(f"Runs of {runs // 2} that find a planted slice")
    for words, planted in PLANTED.items():
        settings = {"planted": planted, "miss_rate": 0.15, "spread": 0.7}
        print(words, *(share(runs // 2, words, clips, **settings) for clips in CLIPS), flush=True)
    large = footage(random, 1000, length=360, planted=PLANTED["Person"])
    start = time.process_time()
    print(worst_slices(large).to_string())
    print(f"{large.present.sum().item():,} targets: {time.process_time() - start:.1f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 40)
