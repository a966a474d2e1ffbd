"""Refusing too large a result from its keys alone, before any sums are allocated."""

import math
from collections.abc import Sequence

from pandas_fitstats.codes.combined import group, occupied
from pandas_fitstats.codes.encoding import Encoding
from pandas_fitstats.request.call import Request
from pandas_fitstats.request.limits import MAX_RESULT_ROWS


def check_size_first(encodings: Sequence[Encoding], request: Request) -> None:
    keys = [e.codes for e in (encodings if request.cluster is None else encodings[:-1])]
    at_most = min(math.prod(codes.size for codes in keys), keys[0].rows) if keys else 1
    if at_most * len(request.pairs) * len(request.metrics) <= MAX_RESULT_ROWS:
        return
    request.check_size(len(occupied(group(keys, encodings[0].codes.rows).codes)))
