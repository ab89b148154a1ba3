"""What every layer stands on: a frame, its targets, and the engine that runs a function of one
frame over a stack and over a grid of arguments. It knows nothing of files or of any metric."""
