"""``slices``: the search for the segments in which a model does worst."""
