"""From a frame to moments with keys, their totals and windows, and the frame of a result."""
