"""One module for each family of metrics, which registers them as it is imported."""
