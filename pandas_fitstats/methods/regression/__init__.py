"""``ols`` and ``residuals``, and the least squares on which ``line`` stands too.

In this package the columns are those of x and then y, the terms are the intercept and then the
slopes, and the groups or rows are the last axis of every array.
"""
