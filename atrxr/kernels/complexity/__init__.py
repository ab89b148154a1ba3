"""The segmentation, the similarity of its regions, and `difficulty`."""
