"""How variables are related."""

from pandas_fitstats.api.front import Front, Result


class Relations(Front[Result]):
    pass
