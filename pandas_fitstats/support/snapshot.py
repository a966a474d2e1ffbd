"""A frame as it is now, for what notes the places of its rows and reads them later."""

import pandas as pd

_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


def snapshot(frame: pd.DataFrame) -> pd.DataFrame:
    """Give a copy that no later edit reaches. Before pandas 3, a shallow copy shares edits."""
    return frame.copy(deep=not _COPIES_ON_WRITE)
