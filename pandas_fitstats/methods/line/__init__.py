"""``line``: the least-squares line of one column on another."""
