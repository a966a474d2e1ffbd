"""``line`` and ``corr``: how variables are related."""
