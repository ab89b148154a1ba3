import cv2
import numpy as np

from atrxr.video.transforms import warped


def test_a_warp_does_not_depend_on_opencvs_threads():
    random, threads = np.random.default_rng(0), cv2.getNumThreads()
    image = random.uniform(0, 255, (512, 640)).astype("f4")
    changes = random.normal(size=(4, 3, 3)) * [[3e-3, 3e-3, 3], [3e-3, 3e-3, 3], [1e-6, 1e-6, 0]]
    results = set()
    try:
        for count in 1, 2, 8:
            cv2.setNumThreads(count)
            results.add(np.array([warped(image, np.eye(3) + each) for each in changes]).tobytes())
    finally:
        cv2.setNumThreads(threads)
    assert len(results) == 1
