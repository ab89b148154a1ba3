"""Stores that follow an archive of files, and so can gain frames and metrics."""
