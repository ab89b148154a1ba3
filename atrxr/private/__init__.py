"""All that atrxr uses of other libraries beyond their documented interfaces, a module for each.

When a new release of one breaks atrxr, look here first: `tests/private/` says what is relied on.
"""
