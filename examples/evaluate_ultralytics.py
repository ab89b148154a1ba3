"""From the folders that Ultralytics writes to the table for a paper, comparing two models.

With real models, the runs come from a command such as

    yolo predict model=old.pt source=data/images/val save_txt=True save_conf=True conf=0.001

AP needs both settings: `save_conf` for the scores, and a low `conf` for the whole curve.
"""

from pathlib import Path

import numpy as np
from PIL import Image

import atrxr
from atrxr import demo, evaluation, plot

HEIGHT, WIDTH = 128, 160
CLASSES = ["drone", "vehicle"]
random = np.random.default_rng(0)


def write(path, rows):
    """A line for each box: class, centre and size as fractions of the frame, and any score."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if len(rows):  # a picture without boxes gets no file
        np.savetxt(path, rows, "%g")


def pretend_to_detect(labels, error):
    """Move each box by about `error` pixels, miss some, and add a false one."""
    found = labels[random.random(len(labels)) > error / 5]
    found[:, 1:3] += random.normal(0, error, (len(found), 2)) / (WIDTH, HEIGHT)
    false = [random.integers(2), *random.uniform(0.1, 0.9, 2), 0.05, 0.05, random.uniform(0, 0.6)]
    return np.vstack([np.column_stack([found, random.uniform(0.3, 1, len(found))]), false])


# A data set and two runs, in Ultralytics' layout. Pictures are named for their flight.
Path("data/images/val").mkdir(parents=True, exist_ok=True)
Path("data/data.yaml").write_text(f"val: images/val\nnames: {CLASSES}\n")
for flight in range(12):
    scene = demo.scene(frames=5, shape=(HEIGHT, WIDTH), seed=flight)
    for frame, boxes in scene.boxes.groupby("frame"):
        name = f"flight{flight}_{frame}"
        Image.fromarray(scene.images["mwir"][frame]).save(f"data/images/val/{name}.png")
        sides = np.column_stack([boxes.x + boxes.w / 2, boxes.y + boxes.h / 2, boxes.w, boxes.h])
        labels = np.column_stack([boxes.label.map(CLASSES.index), sides / ([WIDTH, HEIGHT] * 2)])
        write(f"data/labels/val/{name}.txt", labels)
        write(f"runs/detect/old/labels/{name}.txt", pretend_to_detect(labels, error=1))
        write(f"runs/detect/new/labels/{name}.txt", pretend_to_detect(labels, error=0.5))

# With your own folders, start here. The command line does the same:
#   atrxr evaluate data/images/val --targets data/labels/val --pattern '{flight}_{n:d}'
#       --clip flight --detector runs/detect/old --detector runs/detect/new -o table.md -o plots.png
ds = atrxr.open_stack("data/images/val", targets="data/labels/val", pattern="{flight}_{n:d}")
result = atrxr.evaluate(ds, {"old": "runs/detect/old", "new": "runs/detect/new"}, clip="flight")

print(evaluation.as_text(result))
Path("table.md").write_text(evaluation.as_text(result, markdown=True), "utf-8")
plot.precision_recall(result).figure.savefig("precision_recall.png")
