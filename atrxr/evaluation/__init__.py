"""Judging detectors on labelled frames: matching, counts, curves, and what predicts them."""
