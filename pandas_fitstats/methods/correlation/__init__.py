"""``corr``: the correlation of each pair of columns."""
