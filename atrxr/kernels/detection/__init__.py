"""Detectors' filters, and the counting of what they find."""
