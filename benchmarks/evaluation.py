"""Evaluating boxes.

CPU time of `evaluate`, from a COCO results file and an open stack, on one thread and
without intervals. A peer loads the results, evaluates, accumulates and summarizes, with its ground
truth loaded before; its twelve numbers must equal ours. Made-up frames have 7 targets and 50
detections in 80 classes, or, when crowded, 40 and 100 in 3. In the whole job both sides also load
the ground truth; atrxr opens the pictures too, and gives intervals. Memory is the peak of a process
that opens a million pictures with 3 labels each, and evaluates 10 detections in each.
"""

import io
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import dask
import hotcoco
import imagecodecs
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute, csv
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import atrxr

from .harness import Row, data_folder, linked, peak_of, race, sized

TWELVE = ["mean_ap", "ap_50", "ap_75", "ap_small", "ap_medium", "ap_large"]
TWELVE += ["ar_1", "ar_10", "ar_100", "ar_small", "ar_medium", "ar_large"]
PEERS = {"hotcoco": (hotcoco.COCO, hotcoco.COCOeval), "pycocotools": (COCO, COCOeval)}
HEIGHT, WIDTH = 480, 640
WHOLE_JOB = """import sys, atrxr
ds = atrxr.open_stack(sys.argv[1] + "/images", targets=sys.argv[1] + "/truth.json")
print(atrxr.evaluate(ds, sys.argv[1] + "/" + sys.argv[2], resamples=0).mean_ap.item())"""


def entries(table: pd.DataFrame, *keys: str) -> Iterator[bytes]:
    """Yield COCO's list of these boxes in pieces. Arrow writes numbers far faster than Python."""
    before = {"image": '{"image_id": ', "kind": ', "category_id": ', "x": ', "bbox": ['}
    before |= dict.fromkeys("ywh", ", ") | {key: f', "{key}": ' for key in keys}
    before[keys[0]] = "]" + before[keys[0]]
    for start in range(0, len(table), 2**18):
        rows = table[start : start + 2**18]
        parts = [
            part for name in before for part in (before[name], pa.array(rows[name]).cast("string"))
        ]
        texts = compute.binary_join_element_wise(*parts, "}", "").to_pylist()
        yield ((", " if start else "[") + ", ".join(texts)).encode()
    yield b"]"


def made_up(folder: Path, frames: int, targets: int, detections: int, classes: int) -> Path:
    """Write `images`, `truth.json`, `found.json` and `found.csv`, with so many boxes a frame."""
    folder.mkdir()
    blank = imagecodecs.png_encode(np.zeros((HEIGHT, WIDTH), "u1"))
    linked(folder / "images", [blank] * 40, frames, "png")
    rng = np.random.default_rng(0)

    def scattered(each: int) -> pd.DataFrame:
        sides = np.exp(rng.uniform(np.log(8), np.log(160), (frames * each, 2)))
        corners = rng.random(sides.shape) * ([WIDTH, HEIGHT] - sides)
        table = pd.DataFrame(np.hstack([corners, sides]).round(2), columns=list("xywh"))
        table["image"] = np.repeat(np.arange(frames), each)
        return table.assign(kind=rng.integers(1, classes + 1, len(table)))

    truth, found = scattered(targets), scattered(detections)
    found["score"] = rng.beta(1, 4, len(found))
    near = np.flatnonzero(rng.random(len(found)) < min(0.6, 2 * targets / detections))
    meant = truth.iloc[near // detections * targets + rng.integers(targets, size=len(near))]
    for column, side in zip("xywh", "whwh", strict=True):
        found.loc[near, column] = (
            meant[column] + meant[side] * rng.normal(0, 0.07, len(near))
        ).array
    found.loc[near, "kind"] = meant["kind"].array
    found.loc[near, "score"] = rng.beta(3, 2, len(near))
    found = found.round(dict.fromkeys("xywh", 2) | {"score": 5})

    truth = truth.assign(id=truth.index + 1, area=truth["w"] * truth["h"], iscrowd=0)
    names = [f"{number}.png" for number in range(frames)]
    images = [
        {"id": n, "file_name": name, "height": HEIGHT, "width": WIDTH}
        for n, name in enumerate(names)
    ]
    kinds = [{"id": n, "name": f"class {n}"} for n in range(1, classes + 1)]
    head = json.dumps({"images": images, "categories": kinds})[:-1] + ', "annotations": '
    with open(folder / "truth.json", "wb") as file:
        file.writelines([head.encode(), *entries(truth, "id", "area", "iscrowd"), b"}"])
    with open(folder / "found.json", "wb") as file:
        file.writelines(entries(found, "score"))
    found["image"] = pd.Categorical.from_codes(found["image"], names)
    table = pa.Table.from_pandas(found.rename(columns={"kind": "class"}), preserve_index=False)
    csv.write_csv(table, folder / "found.csv", csv.WriteOptions(quoting_style="none"))
    return folder


def by_peer(peer: str, truth: Path, found: Path) -> Callable[[], np.ndarray]:
    load, evaluation = PEERS[peer]
    with redirect_stdout(io.StringIO()):
        labels = load(str(truth))

    def run() -> np.ndarray:
        with redirect_stdout(io.StringIO()):
            job = evaluation(labels, labels.loadRes(str(found)), "bbox")
            job.evaluate()
            job.accumulate()
            job.summarize()
        return np.array(job.stats)

    return run


def against(peer: str, what: str, folder: Path, found: str = "found.json") -> Row:
    ds = atrxr.open_stack(folder / "images", targets=folder / "truth.json")
    ours = partial(atrxr.evaluate, ds, folder / found, resamples=0)
    theirs = by_peer(peer, folder / "truth.json", folder / found)
    result = ours()
    twelve = np.nan_to_num([result[name].item() for name in TWELVE], nan=-1)
    np.testing.assert_allclose(twelve, theirs(), atol=1e-6, rtol=0)
    seconds = race({"ours": ours, peer: theirs}, 5 if peer == "hotcoco" else 1, time.process_time)
    return Row(
        f"Speed against {peer}, {result.sizes['detection']:,} detections {what}",
        seconds[peer] / seconds["ours"],
        measured=f"{seconds['ours']:.3f} s against {seconds[peer]:.3f} s",
        at_least=1,
    )


def intervals(what: str, folder: Path) -> Row:
    ds = atrxr.open_stack(folder / "images", targets=folder / "truth.json")
    run = partial(atrxr.evaluate, ds, folder / "found.json")
    seconds = race({n: partial(run, resamples=n) for n in (0, 1000)}, clock=time.process_time)
    return Row(
        f"Time with 1,000 resamples of the frames against none, {what}",
        seconds[1000] / seconds[0],
        measured=f"{seconds[1000]:.2f} s against {seconds[0]:.2f} s",
        at_most=5,
    )


def whole_job(what: str, folder: Path) -> Row:
    truth, found = folder / "truth.json", folder / "found.json"
    runners = {
        "ours": lambda: atrxr.evaluate(atrxr.open_stack(folder / "images", targets=truth), found),
        "theirs": lambda: by_peer("hotcoco", truth, found)(),
    }
    ours, theirs = race(runners, 2, time.process_time).values()
    measured = f"{ours:.2f} s against {theirs:.2f} s"
    return Row(
        f"Speed of the whole job against hotcoco's, {what}", theirs / ours, measured=measured
    )


def memory(root: Path) -> Iterator[Row]:
    frames = sized(1_000_000, 400)
    whole, tenth = (made_up(root / str(n), n, 3, 10, 80) for n in (frames, frames // 10))
    for format, name in ("COCO results", "found.json"), ("a CSV", "found.csv"):
        seconds, megabytes = peak_of("-c", WHOLE_JOB, whole, name)
        at_a_tenth, _ = peak_of("-c", WHOLE_JOB, tenth, name)
        yield Row(
            f"Peak memory for {10 * frames:,} detections from {format}",
            megabytes / 1000,
            "GB",
            f"in {seconds:.0f} s; a tenth of them in {at_a_tenth:.1f} s",
            at_most=4,
        )


def speed(root: Path) -> Iterator[Row]:
    shapes = {"in 80 classes": (5000, 7, 50, 80), "in crowded frames": (2500, 40, 100, 3)}
    for what, (frames, *shape) in shapes.items():
        folder = made_up(root / what, sized(frames, 60), *shape)
        yield against("hotcoco", what, folder)
        yield intervals(what, folder)
        yield whole_job(what, folder)
        fewer = made_up(root / f"fewer {what}", sized(frames // 10, 10), *shape)
        yield against("pycocotools", what, fewer)


def figures() -> Iterator[Row]:
    os.environ["RAYON_NUM_THREADS"] = "1"  # hotcoco's threads
    with dask.config.set(scheduler="synchronous"), TemporaryDirectory() as root:
        yield from speed(Path(root))
        yield from memory(Path(root))
        for peer in PEERS:
            yield against(peer, "on HIT-UAV", data_folder() / "detections/hit-uav", "large.json")
