"""A call's arguments, checked once for every front end and before any data is read."""
