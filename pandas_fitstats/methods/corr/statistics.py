"""The two correlations, as metrics of variables."""

from dataclasses import replace

import numpy as np

from pandas_fitstats.stats.arranging import rearranged
from pandas_fitstats.stats.metric import Condition, Counting
from pandas_fitstats.stats.metrics import METRICS
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.terms import Term
from pandas_fitstats.stats.wide import narrow

SUBJECTS = Term("subjects", lambda rows: 1.0)  # on whose means the rows were centred


def free_rows(moments: Moments, counting: Counting) -> np.ndarray:
    """Count the rows, less one for each mean beyond the first that they were centred on."""
    return narrow(counting.size(moments) + 1.0 - moments.terms.get(SUBJECTS, 1.0))


_UNDEFINED: tuple[Condition, ...] = (
    ("too_few_rows", lambda moments, counting: free_rows(moments, counting) < 2),
    ("constant_y", lambda moments, counting: moments.syy == 0),
    ("constant_x", lambda moments, counting: moments.spp == 0),
)
METHODS = {name: replace(METRICS[name], undefined=_UNDEFINED) for name in ("pearson", "spearman")}


def flat(moments: Moments) -> Moments:
    """Lay the pairs of each group or cell end to end."""
    return moments.map(lambda values: rearranged(np.ravel, values))
