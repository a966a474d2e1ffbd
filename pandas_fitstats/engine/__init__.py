"""The pass over the rows, in NumPy or in compiled code."""
