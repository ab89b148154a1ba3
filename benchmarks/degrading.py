"""Degrading footage

Demo frames of 640×512 in memory go to half the size, with a blur of 0.5 and noise, on one thread.
The whole call of `degrade` is timed, up to its computed chunks. By hand, each frame goes through
OpenCV's `GaussianBlur` and `resize`, and gets NumPy's noise, but is not searched for defects.
pybsm's `SystemOTFSimulator` has its point spread function cached.
"""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import dask
import numpy as np

import atrxr

from .harness import Row, peak_of, pictures, race, sized

PYBSM = "ATRXR_PYBSM_PYTHON"  # an interpreter that has pybsm, which needs an older numba
SIMULATION = """
import time, numpy as np
from pybsm.simulation import Scenario, Sensor, SystemOTFSimulator

band = np.array([0.5e-6, 0.66e-6])
sensor = Sensor(name="", D=0.02, f=0.05, p_x=12e-6, opt_trans_wavelengths=band, int_time=0.01)
scenario = Scenario(name="", ihaze=1, altitude=1000, ground_range=0)
image = np.random.default_rng(0).integers(0, 256, (512, 640), "uint8")
simulator = SystemOTFSimulator(sensor=sensor, scenario=scenario, add_noise=True)
seconds = []
for _ in range(6):
    start = time.process_time()
    noisy = simulator.simulate_image(image, gsd=1000 * 12e-6 / 0.05 / 2)[2]
    seconds.append(time.process_time() - start)
assert noisy.shape == (256, 320), noisy.shape
print(min(seconds))
"""
STUDY = """
import sys, dask, atrxr
farther = atrxr.imaging.degrade(sys.argv[1], r=[1, 1.5, 2, 3, 4], blur=0.5, sigma=[0, 1, 2, 4, 8])
with dask.config.set(scheduler="synchronous"):
    atrxr.write(atrxr.score(farther, "gray_std"), sys.argv[2])
"""


def by_hand(frames: np.ndarray, randn: bool = False) -> list[np.ndarray]:
    random, results = np.random.default_rng(0), []
    for frame in frames:
        blurred = cv2.GaussianBlur(frame.astype("float32"), (0, 0), 1)
        half = cv2.resize(blurred, (320, 256), interpolation=cv2.INTER_AREA)
        if randn:
            half += cv2.randn(np.empty_like(half), 0, 4)
        else:
            half += 4 * random.standard_normal(half.shape, "float32")
        results.append(half)
    return results


def figures() -> Iterator[Row]:
    cv2.setNumThreads(1)
    frames = np.tile(atrxr.demo.scene(4, (512, 640)).images["mwir"], (sized(100, 1), 1, 1))
    ds = atrxr.open_stack(frames)

    def ours() -> object:
        image = atrxr.imaging.degrade(ds, r=2, blur=0.5, sigma=4).image
        return dask.persist(image.data, scheduler="synchronous")

    peers = {"hand": lambda: by_hand(frames), "randn": lambda: by_hand(frames, randn=True)}
    seconds = race({"ours": ours, **peers}, clock=time.process_time)
    own, hand, randn = (1000 * each / len(frames) for each in seconds.values())
    measured = f"{own:.2f} against {hand:.2f} ms a frame"
    yield Row("`degrade`, against OpenCV and NumPy by hand", hand / own, "×", measured, at_least=1)
    measured = f"{own:.2f} against {randn:.2f} ms a frame"
    yield Row("The same, with noise from OpenCV's `randn`", randn / own, "×", measured, at_least=1)
    if python := os.environ.get(PYBSM):
        alone = os.environ | {"PYTHONPATH": "", "OMP_NUM_THREADS": "1"}
        alone = {name: value for name, value in alone.items() if not name.startswith("NUMBA")}
        peer = 1000 * float(subprocess.check_output([python, "-c", SIMULATION], env=alone))
        measured = f"{own:.2f} against {peer:.0f} ms a frame"
        yield Row("`degrade`, against pybsm's `simulate_image`", peer / own, "×", measured, 10)


def checks() -> Iterator[Row]:
    peaks = []
    with tempfile.TemporaryDirectory() as folder:
        for count in sized(1000, 40), sized(10_000, 41):
            frames = pictures(Path(folder, str(count)), (48, 64), count)
            peaks.append(peak_of("-c", STUDY, frames, f"{frames}.zarr")[1])
    what = "Memory of 5 ranges × 5 noises over 10,000 frames of 64×48, against 1,000"
    measured = f"{peaks[1]:.0f} against {peaks[0]:.0f} MB"
    yield Row(what, peaks[1] / peaks[0], "×", measured, at_most=1.2)
