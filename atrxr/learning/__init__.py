"""Models of where a user's detector fails, fitted on labelled frames and kept as plain data."""
