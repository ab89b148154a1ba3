"""Loops of the other metrics: over pixels, regions, edges and targets."""
