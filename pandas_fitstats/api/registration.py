"""Importing this adds ``df.fit`` to pandas."""

import pandas as pd

from pandas_fitstats.api.accessor import FitAccessor

pd.api.extensions.register_dataframe_accessor("fit")(FitAccessor)
