"""Kernels for footage."""
