"""A frame in 121 bytes, which correlate well with those of its copies.

The bytes are cosine terms of a thumbnail. Those that vary along one axis only are left out, as
stripes, gradients and level horizons are common to unrelated frames.
"""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct

from ..core.frame import Frame
from .grain import grain

CELLS, TERMS = 30, 11
LENGTH = TERMS**2
_COSINES = dct(np.eye(CELLS), axis=0, norm="ortho")
COARSE, FINE = _COSINES[1 : TERMS + 1], _COSINES[TERMS + 1 : 2 * TERMS + 1]
_ORDERS = np.arange(1, TERMS + 1) ** 2
WEIGHTS = -np.expm1(-np.add.outer(_ORDERS, _ORDERS) / 32)  # or the lowest terms outweigh the rest
MOST = int(0.9 * CELLS**2)  # a target or a line of text fills no more than the remaining cells


def signature(frame: Frame) -> NDArray[np.int8]:
    """That of the scene; of the noise if the frame shows no scene; zeros if it has neither."""
    cells = _thumbnail(frame)
    detail = cells - cv2.medianBlur(cells, 5)
    usual = np.partition(np.abs(detail), MOST, axis=None)[MOST]
    noise, step = grain(frame)
    if usual > max(noise, 2 * step):
        terms = WEIGHTS * (COARSE @ cells @ COARSE.T)
    else:
        terms = FINE @ detail.clip(-usual, usual) @ FINE.T
    largest = np.abs(terms).max()
    if not largest > max(step / 5, 1e-4 * np.abs(cells).max()):
        return np.zeros(LENGTH, np.int8)
    return np.rint(terms.ravel() * (127 / largest)).astype(np.int8)


def _thumbnail(frame: Frame) -> NDArray[np.float32]:
    """Without its rim, where a shifted copy is padded."""
    image = frame.filled
    image = image.astype(np.float32) if image.itemsize < 4 else image - float(image[0, 0])
    cells = cv2.resize(image, (CELLS + 2, CELLS + 2), interpolation=cv2.INTER_AREA)[1:-1, 1:-1]
    return (cells - cells.mean()).astype(np.float32)
