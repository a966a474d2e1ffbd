"""A result as a table, and its exports."""
