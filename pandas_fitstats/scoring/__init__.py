"""From a frame to a tally of moments, and from that to totals, windows and the tidy result."""
