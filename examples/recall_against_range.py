"""At what multiple of its range does a detector's recall on your footage fall to a half?

Run it as it is on the demo's footage, or give it FOOTAGE and LABELS of your own.
"""

import sys

import numpy as np
from scipy import ndimage

import atrxr


def my_detector(frame):
    """Rows of xmin, ymin, xmax, ymax and score. A trained network would stand here."""
    response = ndimage.gaussian_filter(frame, 1.5) - ndimage.gaussian_filter(frame, 4)
    y, x = np.nonzero((response == ndimage.maximum_filter(response, 9)) & (response > 2))
    return np.column_stack([x - 2, y - 2, x + 3, y + 3, response[y, x] / (response[y, x] + 10)])


if len(sys.argv) > 1:
    ds = atrxr.open_stack(sys.argv[1], targets=sys.argv[2])
else:
    scene = atrxr.demo.scene()
    ds = atrxr.open_stack(scene.images["mwir"], targets=scene.boxes)

# Shrinking averages the footage's own noise away, so sigma puts a sensor's noise back.
farther = atrxr.imaging.degrade(ds, r=[1, 1.5, 2, 3, 4, 6, 8, 12], blur=0.5, sigma=2)
found = atrxr.detect.find_boxes(farther, my_detector)
result = atrxr.evaluate(farther, found, rule="centroid", distance=5, threshold=0.5).isel(sensor=0)
print(result[["recall", "recall_low", "recall_high"]].reset_coords(drop=True).to_pandas().round(2))

recall, r = result.recall.values, result.r.values
if (falls := np.flatnonzero((recall[:-1] >= 0.5) & (recall[1:] < 0.5))).size:
    around = [falls[0] + 1, falls[0]]
    half = np.interp(0.5, recall[around], r[around])
    print(f"Recall falls to a half at {half:.1f} times the range.")
else:
    print("Recall does not fall through a half at these ranges.")
