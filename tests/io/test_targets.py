import json
import logging
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
import tifffile
import xarray as xr
from numpy.testing import assert_array_equal
from PIL import Image

import atrxr
from atrxr.io import read_boxes

from .making import frames, write_pngs, write_video

# Frame, class, top, left, bottom, right. The first two overlap, and frame 1 has no target.
BOXES = [(0, "car", 2, 3, 10, 9), (0, "person", 4, 5, 24, 32), (2, "car", 0, 0, 1, 1)]
XYWH = [
    (f, name, left, top, right - left, bottom - top) for f, name, top, left, bottom, right in BOXES
]


def boxes(stack, sensor=0):
    """List a sensor's targets like BOXES."""
    stack = stack.isel(sensor=sensor)
    names = "class", "top", "left", "bottom", "right"
    slots = np.argwhere(stack.target_bottom.values > 0).tolist()
    return [(f, *(stack[f"target_{name}"].values[f, t] for name in names)) for f, t in slots]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def voc(folder, width=32):
    for frame in (0, 1, 2, 77):
        objects = "".join(
            f"<object><name>{name}</name><bndbox><xmin>{left + 1}</xmin><ymin>{top + 1}</ymin>"
            f"<xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox></object>"
            for f, name, top, left, bottom, right in BOXES
            if f == frame
        )
        size = f"<size><width>{width}</width><height>24</height></size>"
        write(folder / f"frame_{frame}.xml", f"<annotation>{size}{objects}</annotation>")
    return folder


def yolo(folder):
    write(folder / "data.yaml", "names: [car, person]")
    for frame in (0, 2, 77):
        lines = [
            f"{int(name != 'car')} {(x + w / 2) / 32} {(y + h / 2) / 24:.6f} {w / 32} {h / 24}\n"
            for f, name, x, y, w, h in XYWH
            if f == frame
        ]
        write(folder / f"train/frame_{frame}.txt", "".join(lines))
    return folder


def coco(folder):
    content = {
        "images": [{"id": 50 - f, "file_name": f"val/frame_{f}.jpg"} for f in (0, 1, 2, 77)],
        "categories": [{"id": 7, "name": "car"}, {"id": 1, "name": "person"}],
        "annotations": [
            {"image_id": 50 - f, "category_id": 7 if name == "car" else 1, "bbox": box}
            for f, name, *box in XYWH
        ],
    }
    return write(folder / "all.json", json.dumps(content))


def table(folder):
    rows = [*XYWH, (77, "car", 1, 1, 1, 1)]
    lines = [f"frame_{f}.png,{name},{x},{y},{w},{h}\n" for f, name, x, y, w, h in rows]
    return write(folder / "boxes.csv", "file,label,x,y,w,h\n" + "".join(lines))


def mot(path):
    write(path.parent / "labels.txt", "car\nperson\n")
    lines = [
        f"{f + 1},9,{x + 1},{y + 1},{w},{h},1,{1 + (name != 'car')},1\n"
        for f, name, x, y, w, h in XYWH
    ]
    return write(path, "".join(lines))


@pytest.fixture
def folder(tmp_path):
    return write_pngs(tmp_path / "frames", frames(4))


@pytest.mark.parametrize("make", [voc, yolo, coco, table])
def test_every_format_gives_the_same_boxes(tmp_path, folder, caplog, make):
    with caplog.at_level(logging.WARNING):
        stack = atrxr.open_stack(folder, targets=make(tmp_path / "labels"))
    assert boxes(stack) == BOXES
    assert stack.target_top.dtype == "int32"
    assert stack.attrs["targets_unmatched"] == 1
    assert "labels of 1 files" in caplog.text


@pytest.mark.parametrize("make", [voc, yolo, coco, table])
def test_no_match_at_all_is_an_error(tmp_path, make):
    folder = write_pngs(tmp_path / "frames", frames(), "other_{}.png")
    with pytest.raises(ValueError, match=r"labels.*no label matches.*other_0"):
        atrxr.open_stack(folder, targets=make(tmp_path / "labels"))


def test_labels_may_lie_among_the_frames(folder):
    assert boxes(atrxr.open_stack(folder, targets=voc(folder))) == BOXES


def test_mot_for_arrays_pictures_and_video(tmp_path, folder):
    video = write_video(tmp_path / "clip.mp4", frames())
    for source in frames(), folder, video:
        assert boxes(atrxr.open_stack(source, targets=mot(tmp_path / "a/gt.txt"))) == BOXES
    mot(tmp_path / "b/clip.txt"), mot(tmp_path / "b/other.txt")
    stack = atrxr.open_stack([folder, video], targets=tmp_path / "b")
    assert boxes(stack) == [(frame + 4, *rest) for frame, *rest in BOXES]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "sep=;\n2;1;4,0;3;6;8;1;-1;-1;-1\n"),
        ("a.txt", '"2", "1", "4", "3", "6e0", "8"\n'),
        ("a.txt", "2\t1\t4\t3\t6\t8\t1\t-1\t-1\t-1\n"),
        ("frame_1.txt", "1 0,1875 0,25 0,1875 0,3333\n"),
        ("frame_1.txt", "1 0.094 0.083 0.28 0.083 0.28 0.417 0.094 0.417\n"),
    ],
)
def test_mot_and_yolo_are_told_apart(tmp_path, folder, name, text):
    ((frame, _, *box),) = boxes(atrxr.open_stack(folder, targets=write(tmp_path / name, text)))
    assert (frame, box) == (1, [2, 3, 10, 9])


def test_mot_sequences_with_the_same_names(tmp_path):
    for name in ("s1", "s2"):
        write_pngs(tmp_path / name / "img1", frames(4), "{:06}.png")
        (tmp_path / name / "img1/000000.png").unlink()
    mot(tmp_path / "s2/gt/gt.txt"), mot(tmp_path / "s2/det/det.txt")
    assert boxes(atrxr.open_stack(tmp_path, targets=tmp_path)) == [(f + 3, *r) for f, *r in BOXES]
    last = atrxr.open_stack(tmp_path / "s2/img1/000003.png", targets=tmp_path / "s2/gt/gt.txt")
    assert boxes(last) == [(0, *BOXES[2][1:])]


def test_repeated_names_are_told_apart_by_their_folders(tmp_path):
    for name in ("day", "night"):
        write_pngs(tmp_path / "images" / name, frames(3))
    write(tmp_path / "labels/day/frame_1.txt", "0 0.5 0.5 1 1")
    write(tmp_path / "labels/night/frame_2.txt", "1 0.5 0.5 1 1")
    both = atrxr.open_stack(tmp_path / "images", targets=tmp_path / "labels")
    assert [box[:2] for box in boxes(both)] == [(1, "0"), (5, "1")]
    night = atrxr.open_stack(tmp_path / "images/night", targets=tmp_path / "labels")
    assert [box[:2] for box in boxes(night)] == [(2, "1")]
    with pytest.raises(ValueError, match="fits both"):
        atrxr.open_stack(tmp_path / "images", targets=voc(tmp_path / "flat"))


@pytest.mark.parametrize(
    ("text", "origins"),
    [
        ("frame,x,y,w,h\n1,3,2,6,8\n", {}),
        ("frame,x,y,w,h\n2,4,3,6,8\n", {"box_origin": 1, "frame_origin": 1}),
        ("frame,xmin,ymin,xmax,ymax\n1,4,3,9,10\n", {"box_origin": 1}),
        ("frame,width,height,x0,y0,x1,y1\n1,32,24,3,2,9,10\n0,32,24,,,,\n", {}),
        ("Frame\tcx\tcy\tWidth (px)\tHeight (px)\n1.0\t6\t6\t6\t8", {}),
        ('\ufeffMy boxes;;\r\n\r\nH; W ;Y;X;FRAME\r\n"8";5,9;2,2;2,8;1\r\n;;;;\r\n', {}),
    ],
)
def test_csv_as_people_write_it(tmp_path, text, origins):
    stack = atrxr.open_stack(frames(), targets=write(tmp_path / "a.csv", text), **origins)
    assert boxes(stack) == [(1, "", 2, 3, 10, 9)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "1,2,3,4,5\n", "no header"),
        ("a.csv", "frame,x,y,w,h\n\n1,3,two,6,8\n", "line 3: y is 'two'"),
        ("a.csv", "frame,x,y,w,h\n1,3,2,6\n", "line 2: h"),
        ("a.csv", "frame,x,y,w,h\n1,3,2,-6,8\n", "inverts"),
        ("a.csv", "frame,x,y,w,h\n1,3,5,2,6,8\n", "more fields"),
        ("a.csv", "frame,x,y,w,h\n1,0.3,0.5,0.2,0.1\n", "fractions"),
        ("a.csv", "x,y,w,h\n3,2,6,8\n", "which frame"),
        ("a.json", '{"shapes": []}', "not COCO"),
        ("a.json", '{"annotations": [{"image_id": "frame_0"}]}', "lacks 'bbox'"),
        ("frame_0.xml", "<annotation><object>", "no element"),
        ("frame_0.txt", "0 16 12 4 4", "not YOLO"),
        ("gt.txt", "0,1,3,2,6,8", "from 1"),
    ],
)
def test_bad_labels_are_refused_by_name(tmp_path, folder, name, text, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        atrxr.open_stack(folder, targets=write(tmp_path / name, text))


def test_labels_for_another_size_are_refused(tmp_path, folder):
    with pytest.raises(ValueError, match=r"frame_0\.xml.*64×24"):
        atrxr.open_stack(folder, targets=voc(tmp_path / "labels", width=64))


def test_boxes_are_clipped_and_never_rounded_away(caplog):
    rows = [(0, -5, 20, 10, 10), (0, 7.1, 7.1, 0.2, 0.2), (0, 40, 0, 5, 5), (9, 0, 0, 5, 5)]
    stack = atrxr.open_stack(frames(), targets=pd.DataFrame(rows, columns=["frame", *"xywh"]))
    assert boxes(stack) == [(0, "", 20, 0, 24, 5), (0, "", 7, 7, 8, 8)]
    assert "1 boxes outside" in caplog.text
    assert "1 boxes of frames that are not in the stack" in caplog.text


def test_classes_are_selectable_and_digests_follow_each_frame(tmp_path, folder):
    every = atrxr.open_stack(folder, targets=table(tmp_path))
    cars = atrxr.open_stack(folder, targets=table(tmp_path), classes="car")
    assert boxes(cars) == [BOXES[0], BOXES[2]]
    assert (cars.target_digest == every.target_digest).values.tolist() == [
        [False, True, True, True]
    ]
    with pytest.raises(ValueError, match=r"'Car'.*\['car', 'person'\]"):
        atrxr.open_stack(folder, targets=table(tmp_path), classes=["Car"])


def test_detections_keep_their_scores_on_a_selection(tmp_path):
    stack = atrxr.open_stack(write_video(tmp_path / "clip.mp4", frames()))
    text = "video,frame,x,y,w,h,confidence\nclip,3,1,2,3,4,0.75\nclip,0,1,2,3,4,0.5\n"
    found = read_boxes(write(tmp_path / "a.csv", text), stack.isel(sensor=0, frame=[2, 3]))
    assert found.values.tolist() == [["sensor0", 3, 2, 1, 6, 4, "", 0.75]]


def test_coco_results_find_files_by_their_numbers(tmp_path):
    stack = atrxr.open_stack(write_pngs(tmp_path, frames(), "{:012}.png"))
    results = [
        {"image_id": n, "category_id": 1, "bbox": [1, 2, 3, 4], "score": 0.5} for n in (3, 9)
    ]
    found = read_boxes(write(tmp_path / "a.json", json.dumps(results)), stack)
    assert found.values.tolist() == [["sensor0", 3, 2, 1, 6, 4, "1", 0.5]]


def test_coco_numbers_may_be_text(tmp_path):
    stack = atrxr.open_stack(write_pngs(tmp_path, frames(), "{}.png"))
    coco = {
        "images": [{"id": "7", "file_name": "3.png", "width": "32", "height": "24"}],
        "categories": [{"id": 1, "name": "car"}],
        "annotations": [{"image_id": 7, "category_id": "1", "bbox": ["1", "2", "3", "4"]}],
    }
    found = read_boxes(write(tmp_path / "a.json", json.dumps(coco)), stack)
    assert found.values.tolist() == [["sensor0", 3, 2, 1, 6, 4, "car"]]


def masks():
    """Three frames of binary masks, and their labels."""
    labels = np.zeros((3, 24, 32), "u1")
    labels[0, 2:5, 3:9] = labels[0, 5, 9] = labels[2, 8:16, 8:16] = 1
    labels[0, 20:, 30:] = 2
    return labels > 0, labels


MASK_BOXES = [(0, "", 2, 3, 6, 10), (0, "", 20, 30, 24, 32), (2, "", 8, 8, 16, 16)]


@pytest.mark.parametrize(
    "name", ["{}.png", "{}_mask.png", "{}_pixels0.bmp", "mask_{}.tif", "{}.jpg"]
)
def test_mask_images_are_matched_by_name(tmp_path, small_chunks, name):
    binary, labels = masks()
    folder = write_pngs(tmp_path / "frames", frames(3), "Misc_{}.png")
    (tmp_path / "masks").mkdir()
    for frame, mask in (0, binary[0]), (2, binary[2]), ("1_2", binary[0]):
        Image.fromarray(mask).save(tmp_path / "masks" / name.format(f"Misc_{frame}"), quality=90)
    stack = atrxr.open_stack(folder, targets=tmp_path / "masks")
    assert boxes(stack) == MASK_BOXES
    assert_array_equal(stack.target_mask[0], labels, strict=True)
    assert stack.attrs["targets_unmatched"] == 1


def test_masks_as_arrays_or_one_stack(tmp_path):
    binary, labels = masks()
    tifffile.imwrite(
        path := tmp_path / "truth.tif", binary * np.uint8(255), photometric="minisblack"
    )
    turned = xr.DataArray(binary, dims=("frame", "y", "x")).T.chunk(frame=2)
    for given in binary, binary * 1.0, list(binary), binary[None], turned, path:
        stack = atrxr.open_stack(frames(3), targets=given)
        assert boxes(stack) == MASK_BOXES
        assert_array_equal(stack.target_mask[0], labels)


@pytest.mark.parametrize("is_small", [True, False])
def test_masks_are_read_once_unless_they_are_large(tmp_path, small_chunks, monkeypatch, is_small):
    if not is_small:
        monkeypatch.setattr("atrxr.io.labels.mask_targets.KEPT_PIXELS", 3)
    binary, labels = masks()
    folder = write_pngs(tmp_path / "frames", frames(3), "{}.png")
    truth = write_pngs(tmp_path / "masks", binary * np.uint8(255), "{}.png")
    stack = atrxr.open_stack(folder, targets=truth)
    assert_array_equal(stack.target_mask[0], labels, strict=True)
    (truth / "2.png").unlink()
    with nullcontext() if is_small else pytest.raises((OSError, ValueError), match=r"2\.png"):
        assert_array_equal(stack.target_mask[0, ::-2], labels[::-2])


def test_each_value_of_a_label_image_is_a_target():
    mask = np.zeros((24, 32), int)
    mask[:4, :4], mask[:4, 4:8], mask[9, 9] = 7, 3, 7
    assert boxes(atrxr.open_stack(frames(1), targets=mask)) == [
        (0, "", 0, 4, 4, 8),
        (0, "", 0, 0, 10, 10),
    ]


def test_no_target_is_dropped_however_many():
    mask = np.zeros((48, 64), bool)
    mask[::2, ::2] = True
    stack = atrxr.open_stack(frames(2, shape=mask.shape), targets=mask)
    assert stack.sizes["target"] == stack.target_mask[0, 1].max() == 768


def test_masks_of_another_size_or_number_are_refused(tmp_path, folder):
    with pytest.raises(ValueError, match=r"masks/frame_0\.png.*30×24"):
        atrxr.open_stack(folder, targets=write_pngs(tmp_path / "masks", frames()[..., :30]))
    with pytest.raises(ValueError, match=r"3 masks.*4 frames"):
        atrxr.open_stack(folder, targets=masks()[0])


def test_each_sensor_has_its_own_targets(tmp_path, folder):
    sources = {"a": folder, "b": frames(3), "c": frames(2)}
    stack = atrxr.open_stack(sources, targets={"a": table(tmp_path), "b": masks()[0]})
    assert [boxes(stack, sensor) for sensor in range(3)] == [BOXES, MASK_BOXES, []]
    assert stack.target_masked.values.tolist() == [False, True, False]
    assert stack.target_mask.chunks == stack.image.chunks
    assert stack.target_mask.max(["frame", "y", "x"]).values.tolist() == [0, 2, 0]


def test_real_labels(data):
    aerial = atrxr.open_stack(data / "hit-uav/JPEGImages", targets=data / "hit-uav/Annotations")
    (frame,) = np.flatnonzero(aerial.source.str.endswith("/0_100_30_0_03280.jpg"))
    assert boxes(aerial.isel(frame=[frame]))[0] == (0, "Car", 104, 197, 136, 233)
    assert (aerial.target_class == "Person").sum() == 609
    assert (aerial.target_ignored_class == "Person").sum() == 13  # marked as difficult
    clip, labels = data / "drone-ir/videos/IR_AIRPLANE_004.mp4", data / "drone-ir/boxes.csv"
    stack = atrxr.open_stack(clip, targets=labels, box_origin=1)
    assert len(boxes(stack)) == labels.read_text().count(clip.name)
    assert stack.attrs["targets_unmatched"] == 364
