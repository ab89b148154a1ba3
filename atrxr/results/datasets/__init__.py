"""Chosen frames and their labels as a data set: YOLO, COCO or CVAT."""
