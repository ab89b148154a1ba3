from ..io.labelling import coco, pictures, write


def test_detect_says_how_it_joined_labels_and_detections(run, tmp_path):
    folder = pictures(tmp_path / "port", "1.png", "2.png", "3.png")
    truth = write(tmp_path / "a.json", coco({1: "1.png"}, [{"image_id": 1, "bbox": [4, 4, 3, 3]}]))
    command = "detect", folder, "--targets", truth, "--rule", "iou", "--detector"
    found = write(tmp_path / "b.csv", "file,label,x,y,w,h\n1,ship,5,5,3,3\n")
    said = run(*command, found, "--box-origin", "1", "--any-class")
    assert "cover only 1 of 3 frames" in said and "1.00" in said
    tracked = write(tmp_path / "port.txt", "5,5,3,3\n")
    said = run(*command, tracked, "--detector-format", "vot", "--box-origin", "1")
    assert "matched without them" in said and "1.00" in said


def test_validate_may_match_without_classes(run, tmp_path):
    folder = pictures(tmp_path / "port", *(f"{n}.png" for n in range(5)))
    rows = "file,label,x,y,w,h\n" + "".join(f"{n},{{0}},5,5,3,3\n" for n in range(5))
    truth, found = (write(tmp_path / f"{name}.csv", rows.format(name)) for name in ("boat", "ship"))
    options = "--metric", "tir", "--resamples", "10", "--any-class"
    assert "tir" in run("validate", folder, "--targets", truth, "--detector", found, *options)
