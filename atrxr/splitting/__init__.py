"""Train, validation and test sets that share no clip or near-duplicate."""
