"""Boxes are judged as pycocotools judges them."""

import json

import imagecodecs
import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import atrxr

TWELVE = ["mean_ap", "ap_50", "ap_75", "ap_small", "ap_medium", "ap_large"]
TWELVE += ["ar_1", "ar_10", "ar_100", "ar_small", "ar_medium", "ar_large"]
FRAMES, SIDE = 12, 256


def by_peer(truth, found, images=None):
    labels = COCO(str(truth))
    job = COCOeval(labels, labels.loadRes(str(found)), "bbox")
    job.params.imgIds = images or job.params.imgIds
    job.evaluate()
    job.accumulate()
    job.summarize()
    return job.stats


def twelve(result):
    return np.nan_to_num([result[name].item() for name in TWELVE], nan=-1)


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    for number in range(FRAMES):
        (folder / f"p{number}.png").write_bytes(imagecodecs.png_encode(np.zeros((SIDE,) * 2, "u1")))
    return folder


def write_awkward(folder, seed):
    """Class 4 has only detections, 5 only labels, and 6 neither. Odd seeds use a coarse grid."""
    rng = np.random.default_rng(seed)
    ids = (rng.permutation(FRAMES) * 7 + 1).tolist()
    ids = [f"id{each}" for each in ids] if seed % 5 == 4 else ids
    step = 8 if seed % 2 else 0.01

    def on_grid(box):
        return (np.round(np.asarray(box) / step) * step).tolist()

    def box():
        return on_grid([*rng.uniform(-20, SIDE + 10, 2), *rng.choice([0, 16, 32, 40, 96, 120], 2)])

    truth, found = [], []
    for image in ids:
        own = []
        for _ in range(rng.choice([0, 2, 12])):
            near = own and rng.random() < 0.4
            bbox = on_grid(np.add(own[-1]["bbox"], [8, 0, 0, 0])) if near else box()
            kind = own[-1]["category_id"] if near else int(rng.choice([1, 1, 2, 3, 5]))
            own.append({"image_id": image, "category_id": kind, "bbox": bbox})
            own[-1]["area"] = bbox[2] * bbox[3] * rng.choice([1, 0.6])
            own[-1]["iscrowd"] = int(rng.random() < 0.15)
        truth += own
        for _ in range(rng.choice([0, 5, 30, 250])):
            bbox, kind = box(), int(rng.choice([1, 1, 1, 2, 4]))
            if own and rng.random() < 0.6:
                meant = own[rng.integers(len(own))]
                bbox = np.add(meant["bbox"], rng.normal(0, 4, 4)).clip([-99, -99, 0, 0])
                kind = meant["category_id"] if meant["category_id"] < 5 else kind
            score = round(rng.random(), 1 + seed % 3)
            found.append(
                {"image_id": image, "category_id": kind, "bbox": on_grid(bbox), "score": score}
            )
    everything = {
        "images": [
            {"id": image, "file_name": f"p{number}.png", "height": SIDE, "width": SIDE}
            for number, image in enumerate(ids)
        ],
        "categories": [{"id": number, "name": f"kind {9 - number}"} for number in range(1, 7)],
        "annotations": [each | {"id": number} for number, each in enumerate(truth, 1)],
    }
    (folder / "truth.json").write_text(json.dumps(everything))
    (folder / "found.json").write_text(json.dumps(rng.permutation(found).tolist()))
    return folder / "truth.json", folder / "found.json", ids


@pytest.mark.parametrize("seed", range(12))
def test_awkward_files(images, tmp_path, seed):
    truth, found, _ = write_awkward(tmp_path, seed)
    result = atrxr.evaluate(atrxr.open_stack(images, targets=truth), found, resamples=0)
    np.testing.assert_allclose(twelve(result), by_peer(truth, found), atol=1e-9, rtol=0)


def test_some_frames_in_another_order(images, tmp_path):
    truth, found, ids = write_awkward(tmp_path, 3)
    ds, some = atrxr.open_stack(images, targets=truth), [9, 2, 7, 4, 0, 5, 11]
    expected = by_peer(truth, found, [ids[number] for number in some])
    for stack, frames in (ds.isel(frame=some), None), (ds, some):
        result = atrxr.evaluate(stack, found, frames=frames, resamples=0)
        np.testing.assert_allclose(twelve(result), expected, atol=1e-9, rtol=0)


def test_real_detections(data):
    folder = data / "detections/hit-uav"
    ds = atrxr.open_stack(folder / "images", targets=folder / "truth.json")
    result = atrxr.evaluate(ds, [folder / "large.json", folder / "small.json"], resamples=0)
    np.testing.assert_allclose(result.mean_ap.squeeze(), [0.12424, 0.08096], atol=5e-6)
    expected = by_peer(folder / "truth.json", folder / "large.json")
    np.testing.assert_allclose(twelve(result.isel(detector=0)), expected, atol=1e-9, rtol=0)


@pytest.mark.parametrize("crowd_is_first", [True, False])
def test_a_tie_with_a_crowd_goes_by_the_order_of_the_file(images, tmp_path, crowd_is_first):
    """The best box either uses up a large target or lies on the crowd, which spares the target."""
    large = {"bbox": [0, 0, 40, 25], "area": 10_000, "iscrowd": 0}
    crowd = {"bbox": [0, 0, 24, 15], "area": 360, "iscrowd": 1}
    small = {"bbox": [99, 99, 9, 9], "area": 81, "iscrowd": 0}
    found = {0.9: [0, 0, 24, 25], 0.8: [10, 0, 30, 25], 0.7: small["bbox"]}
    labels = [crowd, large, small] if crowd_is_first else [large, crowd, small]
    same = {"image_id": 1, "category_id": 1}
    truth = {
        "images": [{"id": 1, "file_name": "p0.png"}],
        "categories": [{"id": 1, "name": "car"}],
        "annotations": [each | same | {"id": n} for n, each in enumerate(labels, 1)],
    }
    files = tmp_path / "truth.json", tmp_path / "found.json"
    files[0].write_text(json.dumps(truth))
    files[1].write_text(json.dumps([same | {"score": s, "bbox": b} for s, b in found.items()]))
    result = atrxr.evaluate(atrxr.open_stack(images, targets=files[0]), files[1], resamples=0)
    np.testing.assert_allclose(twelve(result), by_peer(*files), atol=1e-9, rtol=0)
