"""How each of a frame's detections stands to the others."""

import numpy as np

from ..forms import Float64s
from ..jit import kernel

RIVALRY = 8


@kernel
def rivalry(scores: Float64s, boxes: Float64s, classes: Float64s) -> Float64s:
    """`RIVALRY` numbers for each box (a centre, a height and a width), of which the best is first.

    They are its greatest overlap with a better box; the scores, by overlap, of the better and of
    the worse ones; those, by nearness, of the better ones and of all; how near the nearest is; and
    how unlike the confident ones it is in size, and how like them in class.
    """
    rows = np.zeros((len(scores), RIVALRY))
    areas, confidence = np.empty(len(scores)), 1e-9
    for i in range(len(scores)):
        areas[i], confidence = boxes[i, 2] * boxes[i, 3], confidence + scores[i] ** 2
    usual = 0.0
    for i in range(len(scores)):
        usual += np.log(areas[i]) * scores[i] ** 2 / confidence
    for i in range(len(scores)):
        row, side = rows[i], np.sqrt(areas[i])
        for j in range(len(scores)):
            row[7] += (classes[i] == classes[j]) * scores[j] ** 2 / confidence
            if j == i:
                continue
            down, across = abs(boxes[i, 0] - boxes[j, 0]), abs(boxes[i, 1] - boxes[j, 1])
            tall = min((boxes[i, 2] + boxes[j, 2]) / 2 - down, boxes[i, 2], boxes[j, 2])
            wide = min((boxes[i, 3] + boxes[j, 3]) / 2 - across, boxes[i, 3], boxes[j, 3])
            shared = max(tall, 0) * max(wide, 0)
            overlap = shared / (areas[i] + areas[j] - shared)
            near = side / (side + np.sqrt(down * down + across * across))
            if j < i:
                row[0] = max(row[0], overlap)
                row[1] += overlap * scores[j]
                row[3] += near**3 * scores[j]
            else:
                row[2] += overlap * scores[j]
            row[4] += near * scores[j] ** 2
            row[5] = max(row[5], near)
        row[6] = abs(np.log(areas[i]) - usual) / 2
    return rows
