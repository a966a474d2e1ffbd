"""From a pandas frame to the columns and group codes that the loops read."""
