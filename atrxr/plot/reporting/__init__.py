"""The report: one self-contained HTML page, whose size does not grow with the archive."""
