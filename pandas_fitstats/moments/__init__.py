"""The state that sums up a set of rows, its merge, and wide numbers. It knows no pandas."""
