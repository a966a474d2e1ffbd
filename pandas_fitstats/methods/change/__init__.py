"""``change``: why a score moved between two sets of rows."""
