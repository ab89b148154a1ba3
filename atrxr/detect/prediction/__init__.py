"""The detection rate that each frame's clutter allows, predicted and measured by implanting."""
