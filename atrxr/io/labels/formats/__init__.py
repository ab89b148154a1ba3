"""One module for each format of boxes. Each gives rows of half-open edges that count from 0."""
