"""Former names, until the regressions use the new ones."""

from pandas_fitstats.inference.estimate import StandardError

Spread = StandardError
StandardError.upright = StandardError.without_skew  # type: ignore[attr-defined]
StandardError.few = StandardError.too_few  # type: ignore[attr-defined]
StandardError.freedom = StandardError.df  # type: ignore[attr-defined]
