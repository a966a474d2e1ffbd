"""``line``, ``ols``, ``residuals`` and ``predict``, which all fit by the same steps.

``design`` turns x into columns of numbers, ``plan`` adds up their cross products in each group,
``solving`` fits them, and ``estimates`` gives each number with its error and its reason.

The columns are those of x and then y, the terms are the intercept and then the slopes, and the
groups or rows are the last axis of every array.
"""
