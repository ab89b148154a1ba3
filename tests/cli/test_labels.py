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
