"""What a fitted model sees of a frame, and its walk through trees."""
