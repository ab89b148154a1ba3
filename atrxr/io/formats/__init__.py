"""One reader for each format of pixels. `readers` chooses among them."""
