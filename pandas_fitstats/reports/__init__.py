"""From a tally to what the user sees: the tidy frame, a table or a plot."""
