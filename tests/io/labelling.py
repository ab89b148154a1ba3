"""Small sets of pictures and labels, and what a stack makes of them."""

import json

import numpy as np
from PIL import Image

from atrxr import detect

HEIGHT, WIDTH = 40, 80


def pictures(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.full((HEIGHT, WIDTH), 9, "u1")).save(folder / name)
    return folder


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def coco(images, notes, categories=((1, "boat"), (2, "buoy"))):
    return {
        "images": [{"id": number, "file_name": name} for number, name in images.items()],
        "categories": [{"id": number, "name": name} for number, name in categories],
        "annotations": [{"id": n, "category_id": 1} | note for n, note in enumerate(notes, 1)],
    }


def corners(stack):
    """Each target of the first sensor as (frame, left, top, right, bottom)."""
    edges = [stack[f"target_{edge}"].values[0] for edge in ("left", "top", "right", "bottom")]
    return [(f, *(edge[f, t] for edge in edges)) for f, t in np.argwhere(edges[2]).tolist()]


def tally(stack, detector, rule="iou", above=0, **options):
    """The number of targets, of those detected, and of false alarms."""
    counts = detect.count_detections(stack, detector, rule=rule, thresholds=[above], **options)
    counts = counts.compute()
    return tuple(int(counts[name].sum()) for name in ("present", "detected", "false_alarms"))
