"""Importing this adds ``df.fit`` to pandas."""

import pandas as pd

from pandas_fitstats.api.accessor import FitAccessor


class _FitAttribute:
    """Gives the accessor, and leaves ``df.fit = x`` the meaning that it has without it."""

    def __get__(self, frame: pd.DataFrame | None, owner: type | None = None) -> object:
        if frame is None:
            return FitAccessor
        return vars(frame)["fit"] if "fit" in vars(frame) else FitAccessor(frame)

    def __set__(self, frame: pd.DataFrame, value: object) -> None:
        if "fit" in frame.columns:
            frame["fit"] = value  # type: ignore[call-overload]
        else:
            vars(frame)["fit"] = value

    def __delete__(self, frame: pd.DataFrame) -> None:
        if "fit" not in vars(frame):
            raise AttributeError('To delete a column named "fit", write del df["fit"].')
        del vars(frame)["fit"]


# Registering reserves the name, and warns if another package has taken it.
pd.api.extensions.register_dataframe_accessor("fit")(FitAccessor)
pd.DataFrame.fit = _FitAttribute()  # type: ignore[attr-defined]
