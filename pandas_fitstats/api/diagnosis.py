"""Where a model fails, and why its score moved."""

from pandas_fitstats.api.front import Front, InMemory, Result


class Change(Front[Result]):
    pass


class Slices(InMemory):
    pass
