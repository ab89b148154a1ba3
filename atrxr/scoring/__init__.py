"""The public calls that run metrics over a stack: `score`, `segment`, `regions` and their kin."""
