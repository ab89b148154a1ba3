"""Stores that follow an archive of files, and so can gain frames and metrics.

`archive` has the public functions, and `planning` makes their job. `remembering` gives that the
store's own arguments, and `opening` a stack in which the store's frames keep their places:
`following` tracks each file by its `identity`, and `labelling` joins new labels to the old.
"""
