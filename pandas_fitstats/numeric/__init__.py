"""From arrays of rows to moments, metrics and intervals. Nothing here knows of pandas."""
