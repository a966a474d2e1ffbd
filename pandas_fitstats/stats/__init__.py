"""Terms, moments, metrics and intervals, on arrays. Nothing here knows of pandas."""
